"""GROUP BY."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, combinations

from ..refusal import Refusal, Unfit
from ..syntax import tree
from ..table import clauses
from ..values import Value, as_key
from .expressions import Expressions

MOST_SETS = 2048


def place_of(node: tree.Node, count: int) -> int | None:
    """The output that a number in GROUP BY or ORDER BY stands for."""
    if not (isinstance(node, tree.Literal) and node.kind == "number" and node.text.isdigit()):
        return None
    if not 1 <= int(node.text) <= count:
        raise Refusal("a column's number", f"the query has no column {node.text}", node.start)
    return int(node.text) - 1


def grouped(select: tree.Select, items: list[tree.Node], rows: Expressions) -> tuple[str, Expressions]:
    """The clause, and how to translate what comes after it."""

    def value(node: tree.Node) -> Value:
        place = place_of(node, len(items))
        return rows(node if place is None else items[place])

    # CUBE and ROLLUP are written out. Of no rows, ClickHouse's would give no grand total.
    sets: list[list[Value]] = [[]]
    for element in select.group:
        clauses.admit(rows.context, element.kind.upper() or "GROUP BY", element.start)
        parts = [[value(node) for node in part] for part in element.sets]
        sizes = range(len(parts), -1, -1)
        if element.kind == "cube" and 2 ** len(parts) > MOST_SETS or len(sets) > MOST_SETS:
            raise Refusal("GROUP BY", "it has too many grouping sets", element.start)
        choices: list[Sequence[list[Value]]] = [[part] for part in parts]
        if element.kind == "cube":
            choices = [some for size in sizes for some in combinations(parts, size)]
        elif element.kind == "rollup":
            choices = [parts[:size] for size in sizes]
        sets = [[*keys, *chain(*choice)] for keys in sets for choice in choices]
    has_sets = len(sets) > 1
    try:
        keys = {it.sql: _key(as_key(it, rows.context.target.engine), has_sets) for it in chain(*sets)}
    except Unfit as cause:
        raise Refusal("GROUP BY", str(cause), select.group[0].start) from None
    written = [", ".join(dict.fromkeys(keys[it.sql].sql for it in own)) for own in sets]
    clause = f"GROUPING SETS ({', '.join(f'({it})' for it in written)})" if has_sets else written[0]
    after = replace(rows, keys=keys, has_grouping_sets=has_sets, may_have_no_rows=not all(sets))
    return clause and f"GROUP BY {clause}", after


def _key(key: Value, has_sets: bool) -> Value:
    if has_sets and key.type.is_nested:
        raise Unfit(f"a total cannot have NULL for a {key.type}")
    # A total has its keys' defaults, so they must be Nullable. And ClickHouse would take a number for a column's place.
    if has_sets:
        return replace(key.having(f"toNullable(materialize({key}))"), is_never_null=False)
    return key.having(f"toInt64({key})") if key.type.is_integer and key.constant is not None else key
