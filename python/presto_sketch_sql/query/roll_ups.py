"""A roll-up may have several rows for a key, and holds states and not bytes. Trino's table has one row for each key."""

from dataclasses import replace

from .. import text
from ..datatypes import SKETCHES, Type
from ..syntax import tree
from ..table.sketches import on_route
from ..target import Column
from .scope import Scope


class NeedsOneRowForEachKey(Exception):
    """The query does more with a roll-up than merge its rows further."""


def for_aggregate(node: tree.Call, scope: Scope) -> tuple[Scope, bool]:
    """Lets an aggregate see its measure, if it does what the table's merges do. Also tells whether that is states."""
    if not any(it.measure for it in scope.fields):
        return scope, False
    argument = node.arguments[0] if len(node.arguments) == 1 and not node.is_distinct else None
    while isinstance(argument, tree.Call) and argument.name == "cast" and argument.to and argument.to.is_sketch:
        argument = argument.arguments[0]
    found = scope.find(argument) if isinstance(argument, tree.Name) else None
    if not found or not (measure := found[0].measure):
        raise NeedsOneRowForEachKey
    is_union = node.name in ("merge", "merge_set_digest") and (measure.is_state or "Union" in (measure.merged_by or ""))
    # The table's min and max of floats do not treat NaN as Trino's do.
    if not is_union and (node.name != measure.merged_by or measure.type.is_float and node.name != "sum"):
        raise NeedsOneRowForEachKey
    return replace(scope, fields=[replace(found[0], measure=None)]), measure.is_state


def merged(column: Column, of: Type, route: str) -> str:
    """The aggregate that gives one key's value."""
    name = on_route(f"presto{SKETCHES[of.name]}UnionMerge", route) if column.is_state else column.merged_by
    return f"{name}(_stored.{text.identifier(column.name)}) AS {text.identifier(column.name)}"


def by_key(table: str, columns: list[Column], measures: list[str]) -> str:
    keys = [text.identifier(it.name) for it in columns if it.is_key]
    grouping = f"\nGROUP BY {', '.join(keys)}" if keys else "\nHAVING count() > 0"
    return text.subquery(f"SELECT {', '.join(keys + measures) or 1}\nFROM {table} AS _stored{grouping}")
