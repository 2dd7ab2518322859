"""A translated expression, and what is known of its values."""

import datetime
import math
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from .datatypes import BIGINT, BOOLEAN, DATE, DOUBLE, INTEGER, INTEGER_BITS, TIMES, VARCHAR, Type, decimal
from .refusal import Unfit
from .text import operand, quoted

EPOCH = datetime.datetime(1970, 1, 1)
# 1900 to 2299, which is all that 25.8 holds.
DAYS = (-25567, 120529)
YEARS = "the years 1900 to 2299"


@dataclass(frozen=True)
class Value:
    """In ClickHouse it has the type that `Type.held_as` names, but a number may be narrower and a boolean a UInt8."""

    sql: str
    type: Type
    constant: Any = None
    # The least and the greatest integer, or day, where that is narrower than the type. It saves checks for overflow.
    span: tuple[int, int] | None = None
    is_never_null: bool = False
    # ClickHouse's arrays, maps and tuples cannot be NULL. Where this condition holds, Trino's is.
    absent: str = ""
    # False if a float's last bit may differ from the engine's.
    is_exact: bool = True
    is_from_digest: bool = False
    # Whether it fails on ordinary data, as a division does, so that a query may well keep some rows from it.
    may_fail: bool = False

    def __str__(self) -> str:
        return operand(self.sql)

    def having(self, sql: str, of: Type | None = None) -> "Value":
        """The same values, written in another way."""
        return replace(self, sql=sql, type=of or self.type, constant=None)

    @property
    def bounds(self) -> tuple[int, int]:
        return self.span or limits(self.type)


def limits(of: Type) -> tuple[int, int]:
    half = 2 ** (INTEGER_BITS.get(of.name, 64) - 1)
    return DAYS if of.name in TIMES else (-half, half - 1)


def fits(span: tuple[int, int], of: Type) -> bool:
    low, high = limits(of)
    return low <= span[0] and span[1] <= high


def null(of: Type) -> Value:
    if of.is_nested and of.can_be_held:
        return Value(f"defaultValueOfTypeName({quoted(of.held_as())})", of, absent="true")
    return Value(f"CAST(NULL AS {of.held_as()})" if of.can_be_held and of.name != "null" else "NULL", of)


def boolean(truth: bool) -> Value:
    return Value(str(truth).lower(), BOOLEAN, truth, is_never_null=True)


def string(text: str) -> Value:
    return Value(quoted(text), VARCHAR, text, is_never_null=True)


def integer(number: int, of: Type | None = None) -> Value:
    span = (number, number)
    of = of or (INTEGER if fits(span, INTEGER) else BIGINT)
    if not fits(span, of):
        raise Unfit(f"{number} is too large for {of}")
    # A larger one would be a UInt64, which mixes with no signed type.
    return Value(str(number) if number < 2**32 else f"toInt64({number})", of, number, span, is_never_null=True)


def double(number: float) -> Value:
    sql = repr(number) if math.isfinite(number) else str(number)
    return Value(sql, DOUBLE, number, is_never_null=True)


def exact(number: Decimal, of: Type | None = None) -> Value:
    _, digits, exponent = number.as_tuple()
    scale = -int(exponent)
    if of is None and max(len(digits), scale) > 38:
        raise Unfit("a decimal has at most 38 digits")
    of = of or decimal(max(len(digits), scale), scale)
    sql = f"toDecimal{width(of.precision or 0)}('{number:f}', {of.scale})"
    return Value(sql, of, number, is_never_null=True)


def width(digits: int) -> int:
    """The bits of a decimal that holds so many digits."""
    return 64 if digits <= 18 else 128 if digits <= 38 else 256


def moment(when: datetime.datetime, of: Type) -> Value:
    """`when` is in UTC if the type has a zone."""
    day = (when - EPOCH).days
    if not fits((day, day), DATE):
        raise Unfit(f"ClickHouse 25.8 holds only {YEARS}")
    sql = f"toDate32('{when.date()}')" if of == DATE else f"toDateTime64('{when}', 6, 'UTC')"
    return Value(sql, of, when, (day, day), is_never_null=True)


def without_empty(value: Value) -> Value:
    """No sketch is '' or NULL here, and NULL in Presto."""
    if not value.type.is_sketch or value.sql.startswith("nullIf("):
        return value
    return replace(value.having(f"nullIf({value}, '')"), is_never_null=False)


def as_key(value: Value, engine: str | None) -> Value:
    """For GROUP BY and DISTINCT. ClickHouse compares bits, where the engines have one NaN, and Trino one zero."""
    of = value.type
    if of.is_float:
        if engine is None:
            raise Unfit("Presto and Trino differ in whether -0 is 0; say which with --engine")
        sql = f"if(isNaN({value}), nan, {value}{' + 0' * (engine == 'trino')})"
        return value.having(sql if of == DOUBLE else f"toFloat32({sql})")
    has_plain_parts = all(it.is_ordered and not it.is_float for it in of.parts)
    is_plain = of.is_ordered or of.name in ("unknown", "uuid") or of.name in ("array", "row") and has_plain_parts
    if of.detail == "stored":
        return without_empty(value)
    if not is_plain or value.absent:
        raise Unfit(f"values of {of} cannot be compared" + " if they may be NULL" * is_plain)
    return value
