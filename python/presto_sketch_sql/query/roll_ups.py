"""A roll-up may have several rows for a key, and holds states and not bytes. Some queries need one row for each key."""

from dataclasses import replace

from .. import text
from ..datatypes import SKETCHES, Type
from ..syntax import tree
from ..table.sketches import on_route
from ..target import Column
from .scope import Field, Scope

IGNORE_REPEATS = ("min", "max", "bool_and", "bool_or", "every", "approx_distinct", "approx_set")
# Stops at a key that had several rows in the source. The load 0 is that of other writers.
GUARD = (
    "throwIf(sum(arraySum((_id, _rows) -> _rows * (_id != 0), _stored._load.1, _stored._load.2)) > 1, "
    "'this query needs the rows that the roll-up has merged into one key; import the table with no key')"
)


class NeedsOneRowForEachKey(Exception):
    """The query does more with a roll-up than merge its rows further."""


def measure_in(node: tree.Node | None, scope: Scope) -> Field | None:
    """The measure that the node names, perhaps with a cast to a sketch."""
    while isinstance(node, tree.Call) and node.name == "cast" and node.to and _keeps_its_form(node.to):
        node = node.arguments[0]
    found = scope.find(node) if isinstance(node, tree.Name) else None
    return found[0] if found and found[0].measure and not found[1] else None


def _keeps_its_form(to: Type) -> bool:
    """A cast to P4HyperLogLog changes the bytes, which a state cannot take."""
    return to.is_sketch and not (to.name == "hyperloglog" and to.detail)


def showing(column: Field, scope: Scope) -> Scope:
    return replace(scope, fields=[replace(column, measure=None)])


def for_aggregate(node: tree.Call, scope: Scope) -> tuple[Scope, bool]:
    """Lets an aggregate see its measure, if it does what the table's merges do. Also tells whether that is states."""
    if not any(it.measure for it in scope.fields):
        return scope, False
    found = measure_in(node.arguments[0] if len(node.arguments) == 1 and not node.is_distinct else None, scope)
    if not found or not (measure := found.measure):
        if node.is_distinct or node.name in IGNORE_REPEATS:
            return scope, False
        raise NeedsOneRowForEachKey
    is_union = node.name in ("merge", "merge_set_digest") and (measure.is_state or "Union" in (measure.merged_by or ""))
    # The table's min and max of floats do not treat NaN as Trino's do.
    if not is_union and (node.name != measure.merged_by or measure.type.is_float and node.name != "sum"):
        raise NeedsOneRowForEachKey
    return showing(found, scope), measure.is_state


def merged(column: Column, of: Type, route: str) -> tuple[str, str]:
    """The aggregate that gives one key's value, and its name."""
    name = on_route(f"presto{SKETCHES[of.name]}UnionMerge", route) if column.is_state else column.merged_by
    return f"{name}(_stored.{text.identifier(column.name)})", text.identifier(column.name)


def by_key(table: str, columns: list[Column], measures: list[tuple[str, str]], counts_rows: bool) -> str:
    """One row for each key, which is the source's own row unless that had several."""
    keys = [text.identifier(it.name) for it in columns if it.is_key]
    conditions = ["count() > 0"] * (not keys)
    if counts_rows:
        conditions.append(f"NOT {GUARD}")
        # ClickHouse may test a later condition on a measure first, and so drop the row that would have stopped it.
        measures = [(f"({sql}, {GUARD}).1", name) for sql, name in measures]
    items = keys + [f"{sql} AS {name}" for sql, name in measures]
    lines = [f"SELECT {', '.join(items) or 1}", f"FROM {table} AS _stored"]
    lines += [f"GROUP BY {', '.join(keys)}"] * bool(keys) + [f"HAVING {' AND '.join(conditions)}"] * bool(conditions)
    return text.subquery("\n".join(lines))
