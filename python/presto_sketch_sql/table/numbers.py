"""Arithmetic and mathematics. ClickHouse's integers wrap around and its decimals truncate, where Trino's do not."""

import math
import operator
from dataclasses import replace

from ..datatypes import DOUBLE, MAX_DIGITS, REAL, Type, common, decimal, whole_digits
from ..refusal import Unfit
from ..values import Value, double, exact, fits, integer
from ..widening import scaled
from .entry import Call, Group, stopping

GROUP = Group("Numbers")
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
# The double just below a half. Adding it and rounding down takes halves up, and no smaller fraction.
ALMOST_HALF = 0.49999999999999994


def narrowed(call: Call, sql: str, of: Type) -> str:
    """An integer of any width as one of this type, or an error."""
    if call.is_tried:
        return f"accurateCastOrNull({sql}, '{of.held_as(is_nullable=False)}')"
    return f"accurateCast({sql}, '{of.held_as()}')"


def _integers(call: Call, a: Value, b: Value) -> Value:
    of, operation = common(a.type, b.type) or a.type, OPERATIONS[call.name]
    ends = [operation(x, y) for x in a.bounds for y in b.bounds]
    span = (min(ends), max(ends))
    if not fits(span, of):
        return Value(narrowed(call, f"toInt128({a}) {call.name} {b}", of), of)
    if a.constant is not None and b.constant is not None:
        return integer(span[0], of)
    # Two unsigned operands would give an unsigned result, which mixes with no bigint.
    left = f"toInt64({a})" if min(a.bounds[0], b.bounds[0]) >= 0 and not a.sql.startswith("toInt64(") else str(a)
    return Value(f"{left} {call.name} {b}", of, span=span)


def _quotient(call: Call, a: Value, b: Value) -> Value:
    of, size = common(a.type, b.type) or a.type, max(map(abs, a.bounds))
    call.may_fail = not b.constant
    divisor = _divisor(call, a, b, str(b))
    # ClickHouse computes in the dividend's width, and with no sign if the divisor has none.
    sql = f"intDiv(toInt64({a}), toInt64({divisor}))"
    if call.name == "%":
        # 25.8 loses the sign if the divisor is a signed constant and a power of two.
        rest = (
            f"toInt64({a}) % {b}" if 0 < (b.constant or 0) < 2**31 else f"{a} - intDiv(toInt128({a}), {divisor}) * {b}"
        )
        return Value(f"toInt64({rest})", of, span=(-size, size - (not fits((0, size), of))))
    if fits((0, size), of) or b.constant not in (None, -1):
        return Value(sql, of, span=(-size, size) if fits((0, size), of) else None)
    return Value(sql if of.name == "bigint" else narrowed(replace(call, is_tried=False), sql, of), of)


def rescaled(call: Call, sql: str, given: Type, to: Type) -> Value:
    """`sql` is a decimal that is wide enough for `given`, whose precision may be over 38. Halves go away from zero."""
    if to.scale < given.scale:
        sql, given = f"round({sql}, {to.scale})", Type("decimal", whole_digits(given) + 1 + to.scale, to.scale)
    value = Value(sql, given)
    result = scaled(value, to.precision or 0, to.scale)
    if whole_digits(given) > whole_digits(to):
        limit = f"toDecimal256('1{'0' * whole_digits(to)}', 0)"
        result = call.failing(f"abs({value}) >= {limit}", f"a value does not fit {to}", result)
    return Value(result, to)


def _decimals(call: Call, a: Value, b: Value) -> Value:
    x, y = a.type, b.type
    scale = x.scale + y.scale if call.name == "*" else max(x.scale, y.scale)
    whole = whole_digits(x) + whole_digits(y) if call.name == "*" else max(whole_digits(x), whole_digits(y)) + 1
    if scale > MAX_DIGITS:
        raise Unfit("the result has too many digits")
    sql = f"{scaled(a, whole + scale, x.scale)} {call.name} {scaled(b, whole + scale, y.scale)}"
    if whole + scale <= MAX_DIGITS:
        return Value(sql, decimal(whole + scale, scale))
    return rescaled(call, sql, Type("decimal", whole + scale, scale), decimal(MAX_DIGITS, scale))


def _divisor(call: Call, a: Value, b: Value, sql: str) -> str:
    """ClickHouse also fails on NULL divided by zero."""
    if call.is_tried or b.constant or a.is_never_null:
        return f"nullIf({sql}, 0)" if call.is_tried else sql
    return f"if(isNull({a}), NULL, {sql})"


def divided(call: Call, a: Value, b: Value, to: Type) -> Value:
    """ClickHouse truncates at the dividend's scale, so one more digit there tells how to round."""
    digits = whole_digits(a.type) + b.type.scale + to.scale + 2
    if digits > 76:
        raise Unfit("the result has too many digits")
    divisor = _divisor(call, a, b, scaled(b, b.type.precision or 0, b.type.scale))
    sql = f"round({scaled(a, digits, to.scale + 1)} / {divisor}, {to.scale})"
    return rescaled(call, sql, Type("decimal", digits - 2, to.scale), to)


def _decimal_quotient(call: Call, a: Value, b: Value) -> Value:
    x, y = a.type, b.type
    scale = max(x.scale, y.scale)
    call.may_fail = not b.constant
    if call.name == "/":
        return divided(call, a, b, decimal(whole_digits(x) + y.scale + scale, scale))
    digits = max(whole_digits(x), whole_digits(y)) + scale
    divisor = _divisor(call, a, b, scaled(b, digits, scale))
    to = decimal(min(whole_digits(x), whole_digits(y)) + scale, scale)
    return rescaled(call, f"{scaled(a, digits, scale)} % {divisor}", to, to)


for _sign in "+-*/%":
    _form = f"{{0}} {_sign} {{1}}"
    GROUP.add(_sign, "int, int -> int", _integers if _sign in OPERATIONS else _quotient, form=_form)
    GROUP.add(_sign, "decimal, decimal -> decimal", _decimals if _sign in OPERATIONS else _decimal_quotient, form=_form)
    if _sign != "%":
        GROUP.add(_sign, "real, real -> real", f"toFloat32({_form})", form=_form)
        GROUP.add(_sign, "double, double -> double", _form, form=_form)


@GROUP.rule("mod", "int, int -> int")
def _mod(call: Call, a: Value, b: Value) -> Value:
    call.name = "%"
    # Unlike the operator's, its division by zero is an error that `try` does not catch.
    return _quotient(replace(call, is_tried=False) if call.is_tried else call, a, b)


@GROUP.rule("%", "double, #divisor -> double", form="{0} % {1}")
def _double_remainder(call: Call, a: Value, b: Value) -> str:
    """ClickHouse's own is inexact, so the whole part is divided as an integer."""
    if a.type != DOUBLE or not 0 < b.constant < 2**31:
        raise Unfit("the divisor must be a positive integer")
    rest = f"(toInt64(floor(abs({a}))) % {b} + (abs({a}) - floor(abs({a}))))"
    sql = f"if(isFinite({a}), if({a} < 0 OR 1 / {a} < 0, -{rest}, {rest}), {a} - {a})"
    return stopping(f"isFinite({a}) AND abs({a}) > 9e18", "the remainder of a double over 9e18 is not translated", sql)


@GROUP.rule("negate", "int -> int", form="-{0}")
@GROUP.rule("abs", "int -> int")
def _integer_sign(call: Call, value: Value) -> Value:
    size = max(map(abs, value.bounds))
    if not fits((0, size), value.type):
        return Value(narrowed(call, f"{call.name}(toInt128({value}))", value.type), value.type)
    return Value(f"toInt64({call.name}(toInt64({value})))", value.type, span=(-size, size))


@GROUP.rule("negate", "float -> float; decimal -> decimal", form="-{0}")
def _negate(call: Call, value: Value) -> str | Value:
    if value.constant is not None and value.type != REAL:
        return double(-value.constant) if value.type == DOUBLE else exact(value.constant.copy_negate(), value.type)
    return f"-{value}"


GROUP.add("abs", "float -> float; decimal -> decimal", "abs({0})")
GROUP.add("sign", "int -> int", "sign({0})")
GROUP.add("sign", "float -> float", "if(isNaN({0}) OR {0} = 0, {0}, sign({0}))")
GROUP.add("sign", "decimal -> decimal", lambda call, value: Value(f"toDecimal64(sign({value}), 0)", decimal(1, 0)))
GROUP.add("floor, ceil, ceiling, round", "int -> int", lambda call, value: value)
GROUP.add("floor", "float -> float", "floor({0})")
GROUP.add("ceil, ceiling", "float -> float", "ceil({0})")
GROUP.add("truncate", "float -> float", "trunc({0})")


@GROUP.rule("floor, ceil, ceiling, round, truncate", "decimal -> decimal")
def _whole_decimal(call: Call, value: Value) -> Value:
    of = value.type
    digits = max(whole_digits(of), 1) if call.name == "truncate" else whole_digits(of) + min(of.scale, 1)
    sql = f"{call.name}({scaled(value, (of.precision or 0) + 1, of.scale)})"
    return rescaled(call, sql, decimal(digits, 0), decimal(digits, 0))


@GROUP.rule("round", "int, #places -> int")
def _round_integer(call: Call, value: Value, places: Value) -> str | Value:
    if places.constant >= 0 or not call.is_trino("how they round integers"):
        return value
    if places.constant < -18:
        raise Unfit("it rounds to too many places")
    return narrowed(call, f"toInt128(round(toDecimal128({value}, 0), {places}))", value.type)


def decimal_text(sql: str, places: int) -> str:
    """`sql` is a decimal with no more digits than that. With no places, toDecimalString would end in a point."""
    return f"toDecimalString({sql}, {places})" if places else f"toString({sql})"


def half_up(value: Value) -> str:
    """ClickHouse takes a float's half to the even side, and Trino away from zero."""
    return f"sign({value}) * floor(abs({value}) + {ALMOST_HALF})"


@GROUP.rule("round", "float -> float; float, #places -> float")
def _round_float(call: Call, value: Value, places: Value | None = None) -> str:
    sql = half_up(call.widened(value, DOUBLE))
    if places and places.constant:
        if abs(places.constant) > 22:
            raise Unfit("it rounds to too many places")
        factor = 10.0**places.constant
        size = f"abs({value}) * {factor}"
        sql = f"if(isInfinite({size}), {value}, sign({value}) * floor({size} + {ALMOST_HALF}) / {factor})"
    if call.engine != "trino":
        # Presto stops at the greatest bigint.
        is_large = f"isFinite({value}) AND abs({value}) > {9e18 / 10.0 ** (places.constant if places else 0)}"
        sql = stopping(is_large, "round of so large a number is translated only for Trino", sql)
    return f"toFloat32({sql})" if value.type == REAL else sql


@GROUP.rule("round, truncate", "decimal, #places -> decimal")
def _round_decimal(call: Call, value: Value, places: Value) -> Value:
    of = value.type
    if places.constant < 0:
        raise Unfit("it rounds a decimal to tens or more")
    to = decimal((of.precision or 0) + (call.name == "round"), of.scale)
    return Value(f"{call.name}({scaled(value, to.precision or 0, of.scale)}, {places})", to)


@GROUP.rule("power, pow", "double, double -> double", is_exact=False)
def _power(call: Call, base: Value, exponent: Value) -> str:
    """C gives 1 for 1 or -1 to an exponent that is not finite, and Java NaN."""
    sql = f"pow({base}, {exponent})"
    if exponent.constant is not None and math.isfinite(exponent.constant):
        return sql
    return f"if(abs({base}) = 1 AND NOT isFinite({exponent}), nan, {sql})"


GROUP.add("sqrt", "double -> double", "sqrt({0})")
# Some builds of ClickHouse have an exp and a log that are right to only nine digits.
GROUP.add("exp", "double -> double", "pow(e(), {0})", is_exact=False)
_LN = f"if({{0}} BETWEEN 0.5 AND 9e15, log1p({{0}} - 1), log2({{0}}) * {math.log(2)})"
GROUP.add("ln", "double -> double", _LN, is_exact=False)
GROUP.add("log2", "double -> double", f"{_LN} / {math.log(2)}", is_exact=False)
_LOG = f"{_LN.replace('{0}', '{1}')} / {_LN}"
GROUP.add("log", "double, double -> double", _LOG, is_exact=False, engines=("trino",))
for _name in ("log10", "cbrt", "sin", "cos", "tan", "asin", "acos", "atan", "degrees", "radians"):
    GROUP.add(_name, "double -> double", f"{_name}({{0}})", is_exact=False)
GROUP.add("atan2", "double, double -> double", "atan2({0}, {1})", is_exact=False)
for _name, _number in [("pi", math.pi), ("e", math.e), ("nan", math.nan), ("infinity", math.inf)]:
    GROUP.add(_name, "-> double", lambda call, number=_number: double(number))
GROUP.add("is_nan", "double -> boolean", "isNaN({0})")
GROUP.add("is_finite", "double -> boolean", "isFinite({0})")
GROUP.add("is_infinite", "double -> boolean", "isInfinite({0})")
for _name in ("and", "or", "xor"):
    GROUP.add(f"bitwise_{_name}", "int, int -> bigint", f"bit{_name.title()}(toInt64({{0}}), toInt64({{1}}))")
GROUP.add("bitwise_not", "int -> bigint", "bitNot(toInt64({0}))")


@GROUP.rule("width_bucket", "double, double, double, #count -> bigint")
def _width_bucket(call: Call, value: Value, low: Value, high: Value, count: Value) -> str:
    if None in (low.constant, high.constant) or not -math.inf < low.constant < high.constant < math.inf:
        raise Unfit("its bounds must be constants that ascend")
    if count.constant <= 0:
        raise Unfit("it needs a bucket")
    bucket = f"accurateCastOrNull(floor({count} * ({value} - {low}) / ({high} - {low}) + 1), 'Int64')"
    sql = f"multiIf({value} < {low}, 0, {value} >= {high}, toInt64({count}) + 1, {bucket})"
    return call.failing(f"isNaN({value})", "width_bucket of NaN", sql)
