"""What follows OVER."""

from collections.abc import Callable
from dataclasses import replace

from ..datatypes import BIGINT, DATE, TIMES
from ..refusal import Refusal, Unfit
from ..syntax import tree
from ..table import clauses
from ..table.entry import Context, Key, Over, stopping
from ..table.times import DAY, INTERVAL, micros
from ..values import Value, as_key, limits
from .draft import sorting

Translate = Callable[[tree.Node], Value]


def over(window: tree.Window, named: dict[str, tree.Window], context: Context, translate: Translate) -> Over:
    clauses.admit(context, "OVER", window.start)
    window = _resolved(window, dict(named), context)
    engine = context.target.engine
    try:
        partition = [as_key(_peer(translate(it), engine), engine) for it in window.partition]
        keys = [Key(translate(it.key), it.is_descending, it.nulls_come_first, engine) for it in window.order]
        frame = ""
        if window.unit:
            clauses.admit(context, window.unit.upper(), window.start)
            offsets = [translate(it.offset) if it.offset else None for it in window.bounds]
            bounds = [
                _bound(it.side, offset, window.unit, keys) for it, offset in zip(window.bounds, offsets, strict=True)
            ]
            frame = f"{window.unit.upper()} BETWEEN {' AND '.join(bounds)}"
        if window.unit == "range" and any(it.offset for it in window.bounds):
            order = _range_key(keys[0], window, context)
        else:
            order = ", ".join(sorting(replace(it, value=_varying(_peer(it.value, engine)))) for it in keys)
    except Unfit as cause:
        raise Refusal("OVER", str(cause), window.start) from None
    columns = ", ".join(_varying(it).sql for it in partition)
    return Over(columns and f"PARTITION BY {columns}", order and f"ORDER BY {order}", frame)


def _peer(value: Value, engine: str | None) -> Value:
    """Presto sorts -0 before 0 in a window, and yet ranks them alike."""
    if not value.type.is_float:
        return value
    if engine == "presto":
        message = "-0 in a window is translated only for Trino"
        value = value.having(stopping(f"{value} = 0 AND 1 / {value} < 0", message, value.sql))
    return as_key(value, "trino")


def _varying(value: Value) -> Value:
    return value if value.constant is None else value.having(f"materialize({value})")


def _resolved(window: tree.Window, named: dict[str, tree.Window], context: Context) -> tree.Window:
    if not window.base:
        return window
    clauses.admit(context, "WINDOW", window.start)
    if window.base not in named:
        raise Refusal("an unknown window", start=window.start)
    base = _resolved(named.pop(window.base), named, context)
    framed = window if window.unit else base
    return tree.Window(window.start, "", base.partition, window.order or base.order, framed.unit, framed.bounds)


def _bound(side: str, offset: Value | None, unit: str, keys: list[Key]) -> str:
    if offset is None:
        return side.upper()
    of = keys[0].value.type if len(keys) == 1 else None
    if offset.constant is not None and offset.type.is_integer and (unit == "rows" or of and of.is_integer):
        size = offset.constant
    elif offset.constant is not None and offset.type == INTERVAL and of == DATE and offset.constant % DAY == 0:
        size = offset.constant // DAY
    elif (
        offset.constant is not None
        and offset.type == INTERVAL
        and of
        and of.name in TIMES[1:]
        and offset.constant % 1000 == 0
    ):
        size = offset.constant // 1000
    else:
        raise Unfit("a frame's offset must be a constant: an integer, or days over a date, or seconds over a time")
    if not 0 <= size < 2**31 - 1:
        raise Unfit("a frame's offset is negative or too large")
    return f"{size} {side.upper()}"


def _range_key(key: Key, window: tree.Window, context: Context) -> str:
    """ClickHouse applies an offset of 32 bits in the key's own type. A NULL becomes a value far from all others."""
    value, far = key.value, limits(BIGINT)[key.is_descending == key.nulls_come_first]
    sql = f"toInt64(toInt32({value}))" if value.type == DATE else f"toInt64({value})"
    if value.type.name in TIMES[1:]:
        # Seconds, with a fraction that a double holds exactly.
        fraction = f"positiveModulo({micros(value.sql)}, 1000000)"
        sql = f"intDiv({micros(value.sql)} - {fraction}, 1000000) + {fraction} / {2**20}"
    start, end = (it.side for it in window.bounds)
    if not value.is_never_null and (start == "following" or end == "preceding"):
        clauses.admit(context, clauses.RANGE_APART, window.start)
    elif not value.is_never_null:
        sql = f"ifNull({sql}, to{'Float' if value.type.name in TIMES[1:] else 'Int'}64({far}))"
    return sorting(replace(key, value=Value(sql, BIGINT)))
