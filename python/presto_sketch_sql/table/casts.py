"""CAST and TRY_CAST. A typed literal, such as DATE '2024-01-31', is a cast of its text."""

import re
from dataclasses import replace
from decimal import Decimal

from ..datatypes import DATE, DOUBLE, NULL, REAL, UNKNOWN, VARBINARY, VARCHAR, Type, common, whole_digits
from ..refusal import Unfit
from ..text import quoted
from ..values import Value, double, exact, fits, integer, moment, string, without_empty
from ..widening import scaled, zoned
from . import time_parsing
from .entry import Call, Group, stopping
from .numbers import decimal_text, half_up, narrowed, rescaled
from .time_formats import as_text
from .times import clock, micros

GROUP = Group("Casts")
DECIMAL = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
FLOAT = DECIMAL + "([eE][+-]?[0-9]+)?"

GROUP.add("cast", "null -> any", lambda call, value: call.widened(value, call.to))


def _from_text(call: Call, text: Value, pattern: str, doubtful: str, sql: str) -> str:
    """Trino reads what fits `pattern`, and fails on what fits neither. Rarer spellings stop the query."""
    is_plain = f"match({text}, {quoted(f'^(?:{pattern})$')})"
    if not call.is_tried:
        return call.failing(f"NOT {is_plain}", f"a text is not a plain {call.to}", sql)
    is_rare = f"NOT {is_plain} AND match({text}, {quoted(doubtful)})"
    return stopping(is_rare, f"a text is not a plain {call.to}", f"if({is_plain}, {sql}, NULL)")


@GROUP.rule("cast", "int -> int")
def _integer(call: Call, value: Value) -> str | Value:
    return replace(value, type=call.to) if fits(value.bounds, call.to) else narrowed(call, value.sql, call.to)


GROUP.add("cast", "boolean -> int", lambda call, value: Value(f"toInt8({value})", call.to, span=(0, 1)))


@GROUP.rule("cast", "float -> int")
def _float_to_integer(call: Call, value: Value) -> str:
    # NaN is what 0e0 / 0 gives.
    call.may_fail = value.constant is None
    wide = call.widened(value, DOUBLE)
    if call.to.name == "bigint" and value.type == DOUBLE:
        return narrowed(call, half_up(wide), call.to)
    # The engines give 0 for some of these, and fail for others. 25.8 may convert before it has tested.
    sql = narrowed(call, f"if(isFinite({value}), {half_up(wide)}, NULL)", call.to)
    return stopping(f"NOT abs({value}) < 9e18", f"a cast of NaN or infinity to {call.to} is not translated", sql)


@GROUP.rule("cast", "decimal -> int")
def _decimal_to_integer(call: Call, value: Value) -> str:
    rounded = f"round({scaled(value, (value.type.precision or 0) + 1, value.type.scale)})"
    return narrowed(call, f"toInt128({rounded})", call.to)


@GROUP.rule("cast", "varchar -> int")
def _text_to_integer(call: Call, text: Value) -> str | Value:
    if re.fullmatch("[+-]?[0-9]{1,9}", text.constant or "") and fits((int(text.constant),) * 2, call.to):
        return integer(int(text.constant), call.to)
    sql = narrowed(call, f"toInt128OrNull({text})", call.to)
    return _from_text(call, text, "[+-]?[0-9]{1,38}", r"^[+-]?\p{Nd}+$", sql)


@GROUP.rule("cast", "boolean -> float; int -> float; float -> float; decimal -> float")
def _float(call: Call, value: Value) -> Value:
    return call.widened(replace(value, constant=None) if value.type.name == "boolean" else value, call.to)


@GROUP.rule("cast", "varchar -> float")
def _text_to_float(call: Call, text: Value) -> str | Value:
    if re.fullmatch(FLOAT, text.constant or ""):
        return call.widened(double(float(text.constant)), call.to)
    call.context.settings["precise_float_parsing"] = 1
    sql = f"toFloat{32 if call.to == REAL else 64}OrNull(replaceRegexpOne(trimBoth({text}), '^[+]', ''))"
    plain = rf" *({DECIMAL}([eE][+-]?[0-2]?[0-9])?|NaN|-?Infinity) *"
    return _from_text(call, text, plain, rf"^[\x00- ]*({FLOAT}[dDfF]?|[+-]?(NaN|Infinity|0[xX].*))[\x00- ]*$", sql)


@GROUP.rule("cast", "decimal -> decimal")
def _decimal(call: Call, value: Value) -> Value:
    of = value.type
    if common(of, call.to) == call.to and whole_digits(of) <= whole_digits(call.to):
        return call.widened(value, call.to)
    return rescaled(call, scaled(value, (of.precision or 0) + 1, of.scale), of, call.to)


def _digits(call: Call, text: str) -> str:
    """One more digit than is kept tells how to round."""
    given = Type("decimal", 76, call.to.scale + 1)
    return rescaled(call, f"toDecimal256OrNull({text}, {given.scale})", given, call.to).sql


@GROUP.rule("cast", "double -> decimal")
def _double_to_decimal(call: Call, value: Value) -> str:
    """Trino rounds the shortest digits that stand for the double, and not its exact value."""
    sql = _digits(call, f"toString(if(abs({value}) < 1e-39, 0, {value}))")
    return call.failing(f"NOT abs({value}) < 1e37", f"a value does not fit {call.to}", sql)


@GROUP.rule("cast", "varchar -> decimal")
def _text_to_decimal(call: Call, text: Value) -> str | Value:
    if re.fullmatch(DECIMAL, text.constant or ""):
        return _decimal(call, exact(Decimal(text.constant)))
    plain = r"[+-]?([0-9]{1,37}(\.[0-9]*)?|\.[0-9]+)"
    return _from_text(call, text, plain, r"^[+-]?[\p{Nd}.]+([eE][+-]?\p{Nd}+)?$", _digits(call, text.sql))


GROUP.add("cast", "boolean -> boolean", lambda call, value: value)
GROUP.add("cast", "int -> boolean; float -> boolean; decimal -> boolean", "{0} != 0")


@GROUP.rule("cast", "varchar -> boolean")
def _text_to_boolean(call: Call, text: Value) -> str:
    is_other = f"lower({text}) NOT IN ('true', 't', '1', 'false', 'f', '0')"
    return call.failing(is_other, "a text is not a boolean", f"lower({text}) IN ('true', 't', '1')")


@GROUP.rule("cast", "varchar -> varchar")
def _text(call: Call, text: Value) -> Value:
    length = call.to.precision
    return text if length is None else text.having(f"substringUTF8({text}, 1, {length})")


@GROUP.rule("cast", "boolean -> varchar; int -> varchar; decimal -> varchar; time -> varchar; uuid -> varchar")
def _to_text(call: Call, value: Value) -> Value:
    of = value.type
    result = Value(f"toString({value})", VARCHAR)
    if of.is_integer and value.constant is not None:
        result = string(str(value.constant))
    elif of.name == "boolean":
        result = Value(f"toString(toBool({value}))", VARCHAR)
    elif of.name == "decimal":
        result = Value(decimal_text(value.sql, of.scale), VARCHAR)
    elif of.name in ("timestamp", "timestamptz"):
        result = as_text(call, value, " ")
    if (length := call.to.precision) is None:
        return replace(result, is_never_null=value.is_never_null)
    # Trino lets a boolean's text outgrow its type.
    is_outgrown = of.name == "boolean" and length < len("false")
    if result.type != VARCHAR or is_outgrown or not call.is_trino("a cast to a short varchar"):
        raise Unfit("cast to varchar with no length")
    return Value(
        call.failing(f"length({result}) > {length}", f"a value does not fit varchar({length})", result.sql), VARCHAR
    )


@GROUP.rule("cast", "varbinary -> varbinary; sketch -> varbinary")
def _bytes(call: Call, value: Value) -> Value:
    # With SQL alone a sketch stays a state, which only a roll-up's column or a cast back takes.
    if call.context.target.route == "sql" and value.type.is_sketch:
        return replace(value, type=replace(value.type, detail="stored"))
    return replace(without_empty(value), type=VARBINARY)


@GROUP.rule("cast", "time -> date")
@GROUP.rule("date", "time -> date")
def to_date(call: Call, value: Value) -> Value:
    if value.type == DATE or value.constant and value.type.name == "timestamp":
        return (
            value
            if value.type == DATE
            else moment(value.constant.replace(hour=0, minute=0, second=0, microsecond=0), DATE)
        )
    return Value(f"toDate32({clock(call, value)})", DATE)


@GROUP.rule("cast", "time -> timestamp; time -> timestamptz")
def _time(call: Call, value: Value) -> Value:
    of, to = value.type, call.to
    if to.name == "timestamptz":
        value = call.widened(value, of if of.name == "timestamptz" else zoned(of, call.zone))
    elif of == DATE:
        value = call.widened(value, to)
    # Presto keeps the instant, and Trino the reading of the clock.
    elif of.name == "timestamptz" and (of.detail == "UTC" or call.is_trino("a cast from a time with a zone")):
        value = value.having(clock(call, value))
    to = replace(to, detail=value.type.detail if to.name == "timestamptz" else "")
    precision = 3 if call.context.target.engine == "presto" else value.type.precision
    if precision is not None and precision <= (to.precision or 0) or to.precision == 6:
        return replace(value, type=to)
    step = 10 ** (6 - (to.precision or 0))
    later = f"{micros(value.sql)} + {step // 2}"
    return value.having(f"fromUnixTimestamp64Micro({later} - positiveModulo({later}, {step}), 'UTC')", to)


@GROUP.rule("cast", "varchar -> date; varchar -> timestamp; varchar -> timestamptz")
@GROUP.rule("date", "varchar -> date")
def _text_to_time(call: Call, text: Value) -> Value:
    if call.to == DATE:
        return time_parsing.parsed(call, text, time_parsing.DATE_TEXT, DATE)
    return _time(call, time_parsing.timestamp(call, text))


@GROUP.rule("cast", "sketch -> sketch; varbinary -> sketch; unknown -> sketch")
def _sketch(call: Call, value: Value) -> Value:
    of, to = value.type, call.to
    if of.is_sketch and of.name != to.name:
        raise Unfit(f"this holds sketches of the kind {of}, not {to}")
    if call.context.target.route == "sql" and (of == VARBINARY or to.detail == "dense" and of.detail != "stored"):
        raise Unfit("sketches as bytes need the helper; or import with --key, to store states")
    if to.detail == "dense" and of.is_sketch and of.detail != "stored":
        return value.having(f"prestoHLLToDense({value})", to)
    return replace(value, type=to, constant=None)


@GROUP.rule("cast", "array -> array; map -> map; row -> row; unknown -> array; unknown -> map")
def _nested(call: Call, value: Value) -> Value:
    """Only where no value changes."""
    to, of = call.to, value.type
    if _is_of_sketches(of, to):
        return replace(value, type=to)
    is_plain = all(it.precision is None or it.name == "decimal" for it in to.parts) and to.can_be_held
    if of == UNKNOWN or not is_plain or replace(common(of, to) or NULL, fields=to.fields) != to:
        raise Unfit(f"it changes the values of {of}")
    return call.widened(value, to)


def _is_of_sketches(of: Type, to: Type) -> bool:
    if to.name == "row" or not to.parts[-1].is_sketch:
        return False
    return (
        of == UNKNOWN
        or of.parts[:-1] == to.parts[:-1]
        and of.parts[-1].name in ("varchar", "varbinary", to.parts[-1].name)
    )


def literal(call: Call, text: Value) -> Value | None:
    """The literals whose own digits tell their type. The others are casts."""
    if call.to.name == "decimal":
        if not re.fullmatch(DECIMAL, text.constant or ""):
            raise Unfit("its text must be a plain number")
        return exact(Decimal(text.constant))
    return time_parsing.timestamp(call, text) if call.to.name == "timestamp" else None
