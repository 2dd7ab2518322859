"""Subqueries in expressions."""

from collections.abc import Callable
from dataclasses import replace

from .. import text
from ..datatypes import BOOLEAN, UNKNOWN
from ..refusal import Refusal, Unfit
from ..syntax import tree
from ..table import clauses
from ..values import Value
from ..widening import common_type, widened
from .draft import Draft
from .expressions import Expressions, is_aggregate
from .scope import Scope
from .sources import conjuncts, is_within

Translate = Callable[[tree.Query], Draft]


def translated(
    node: tree.Subquery,
    outer: Expressions,
    is_filter: bool,
    translate: Translate,
    scope_of: Callable[[tree.Query], Scope],
) -> Value:
    name = {"scalar": "(SELECT …)", "in": "IN (SELECT …)", "exists": "EXISTS"}[node.kind]
    clauses.admit(outer.context, name, node.start)
    try:
        if node.kind == "exists":
            return _exists(node.query, outer, translate, scope_of)
        draft = translate(node.query)
        if len(draft.outputs) != 1:
            raise Unfit("it has several columns")
        if node.sought:
            return _in(outer(node.sought), draft, outer, is_filter)
        value = draft.outputs[0].value
        if value.type.is_nested or value.type.is_sketch and outer.context.target.route == "sql":
            raise Unfit(f"it gives a {value.type} that may be NULL")
        return replace(value.having(text.subquery(draft.sql(["_value"], is_last=True))), is_never_null=False)
    except Unfit as cause:
        raise Refusal(name, str(cause), node.start) from None


def _alike(sought: list[Value], draft: Draft, outer: Expressions) -> tuple[list[Value], Draft]:
    """Both sides with the same types."""
    zone = outer.context.target.zone
    draft = draft.wrapped(outer.context) if draft.is_distinct else draft
    values, outputs = [], []
    for value, output in zip(sought, draft.outputs, strict=True):
        of = common_type([value.type, output.value.type], zone)
        if not of or not of.is_ordered or of.is_float:
            raise Unfit(
                "it depends on types, which only --url can tell"
                if value.type == UNKNOWN
                else f"it looks for {value.type} among {output.value.type}"
            )
        values.append(widened(value, of, zone))
        outputs.append(output._replace(value=widened(output.value, of, zone)))
    return values, replace(draft, outputs=outputs)


def _in(sought: Value, draft: Draft, outer: Expressions, is_filter: bool) -> Value:
    """ClickHouse's ignores a NULL in the subquery, and gives NULL for a NULL even if the subquery has no rows."""
    [sought], draft = _alike([sought], draft, outer)
    rows = text.subquery(draft.sql(["_value"]))
    sql = f"{sought} IN {rows}"
    if is_filter:
        return Value(sql, BOOLEAN)
    nulls = text.subquery(f"SELECT maxOrNull(isNull(_value)) FROM {rows}")
    return Value(f"multiIf(isNull({nulls}), false, {sql}, true, isNull({sought}) OR {nulls}, NULL, false)", BOOLEAN)


def _exists(
    query: tree.Query, outer: Expressions, translate: Translate, scope_of: Callable[[tree.Query], Scope]
) -> Value:
    """Equalities with the outer query become IN, since 25.8 runs few correlated subqueries."""
    select = query.body
    pairs, others = [], []
    is_plain = isinstance(select, tree.Select) and not (select.group or select.having or query.named or query.offset)
    if isinstance(select, tree.Select) and is_plain and query.limit != 0 and not any(map(is_aggregate, select.walk())):
        inner = scope_of(query)
        for test in conjuncts(select.where):
            sides = test.arguments if isinstance(test, tree.Call) and test.name == "=" else []
            ours = [it for it in sides if is_within(it, inner)]
            theirs = [
                it
                for it in sides
                if is_within(it, outer.scope)
                and not any(isinstance(name, tree.Name) and inner.find(name) for name in it.walk())
            ]
            if ours and theirs:
                pairs.append((ours[0], theirs[0]))
            else:
                others.append(test)
    if not pairs:
        draft = translate(query)
        return Value(text.subquery(f"SELECT count() > 0 FROM {text.subquery(draft.sql(draft.inner_names()))}"), BOOLEAN)
    assert isinstance(select, tree.Select)
    where = tree.Call(query.start, "and", others, "AND") if others[1:] else next(iter(others), None)
    keys = replace(select, items=[tree.Item(it.start, it, None) for it, _ in pairs], where=where, is_distinct=False)
    sought, draft = _alike([outer(it) for _, it in pairs], translate(tree.Query(query.start, keys)), outer)
    rows = text.subquery(draft.sql([f"_value{place}" for place in range(len(pairs))]))
    present = "".join(f"isNotNull({it}) AND " for it in sought)
    return Value(f"{present}ifNull(({', '.join(it.sql for it in sought)}) IN {rows}, false)", BOOLEAN)
