"""Trino's implicit conversions. ClickHouse would choose other types, so each is written out."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from . import zones
from .datatypes import DATE, DOUBLE, NULL, REAL, VARBINARY, Type, common, whole_digits
from .refusal import Unfit
from .text import operand
from .values import Value, double, exact, moment, null, width, without_empty


def common_type(types: Sequence[Type], zone: str) -> Type | None:
    """`zone` is the session's, which a time takes if it mixes with one that has a zone."""
    if any(it.name == "timestamptz" for it in types):
        types = [zoned(it, zone) if it.name in ("date", "timestamp") else it for it in types]
    result: Type | None = NULL
    for it in types:
        result = result and common(result, it)
    return result


def zoned(of: Type, zone: str) -> Type:
    return Type("timestamptz", 0 if of == DATE else of.precision, detail=zone)


def widened(value: Value, to: Type, zone: str) -> Value:
    of = value.type
    if of == to:
        return value
    if of == NULL:
        return null(to)
    if to.name == "decimal":
        return _as_decimal(value, to)
    if to.is_float:
        return _as_float(value, to)
    if to == VARBINARY:
        return replace(without_empty(value), type=to)
    if to.name in ("timestamp", "timestamptz") and of.name != to.name:
        zone = zone if to.name == "timestamptz" else "UTC"
        zones.check_is_given(zone)
        if zone != "UTC" and of.name == "timestamp" and of.precision is None:
            raise Unfit(
                "outside UTC it matters whether Trino's column had a time zone; if not, cast it to timestamp(6)"
            )
        if value.constant:
            return moment(zones.instant_of(value.constant, zone), to)
        return value.having(zones.to_instant(as_timestamp(value.sql) if of == DATE else value.sql, zone), to)
    if to.is_nested:
        return _nested(value, to, zone)
    return replace(value, type=to)


def as_timestamp(date: str) -> str:
    return f"toDateTime64({operand(date)}, 6, 'UTC')"


def scaled(value: Value, digits: int, scale: int) -> str:
    """As a decimal with room for `digits` digits, since ClickHouse computes in the width of the operands."""
    start = f"toDecimal{width(digits)}("
    if value.constant is not None:
        return f"{start}'{Decimal(value.constant):f}', {scale})"
    is_done = value.sql.startswith(start) and value.sql.endswith(f", {scale})") and str(value) == value.sql
    return value.sql if is_done else f"{start}{value}, {scale})"


def _as_decimal(value: Value, to: Type) -> Value:
    if value.constant is not None:
        return exact(Decimal(value.constant), to)
    if whole_digits(value.type) > whole_digits(to):
        # Trino fails on a value that does not fit, and so does this cast.
        return value.having(f"CAST({value} AS {to.held_as()})", to)
    return replace(value.having(scaled(value, to.precision or 0, to.scale), to), span=None)


def _as_float(value: Value, to: Type) -> Value:
    of = value.type
    if to == DOUBLE and value.constant is not None and of != REAL:
        return double(float(value.constant))
    # Trino rounds a long decimal once, and ClickHouse twice.
    is_exact = value.is_exact and (of.name != "decimal" or (of.precision or 0) <= (18 if to == DOUBLE else 7))
    sql = f"toFloat{64 if to == DOUBLE else 32}({value})"
    return replace(value.having(sql, to), is_exact=is_exact, span=None)


def _nested(value: Value, to: Type, zone: str) -> Value:
    if value.type.parts == to.parts or all(it == NULL for it in value.type.parts) and to.name != "map":
        return value.having(value.sql if value.type.parts == to.parts else f"CAST({value} AS {to.held_as()})", to)
    if to.name == "array":
        item = widened(Value("_item", value.type.parts[0]), to.parts[0], zone)
        sql = value.sql if item.sql == "_item" else f"arrayMap(_item -> {item.sql}, {value})"
        return replace(value.having(sql, to), is_exact=value.is_exact and item.is_exact)
    if to.name == "row":
        parts = [Value(f"tupleElement({value}, {place})", it) for place, it in enumerate(value.type.parts, 1)]
        parts = [widened(part, it, zone) for part, it in zip(parts, to.parts, strict=True)]
        return value.having(f"tuple({', '.join(it.sql for it in parts)})", to)
    if all(a == b or a.is_integer and b.is_integer for a, b in zip(value.type.parts, to.parts, strict=True)):
        return value.having(value.sql, to)
    raise Unfit(f"it needs a {value.type} as a {to}")
