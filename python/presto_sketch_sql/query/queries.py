"""SELECT, WITH, unions, ORDER BY and LIMIT."""

from dataclasses import dataclass, field, replace

from .. import text
from ..refusal import Refusal, Unfit
from ..syntax import tree
from ..table import clauses
from ..table.entry import Context, Key
from ..values import Value, as_key
from ..widening import common_type, widened
from . import roll_ups, subqueries
from .draft import Draft, Output, sorting
from .expressions import Expressions, is_aggregate, is_of_many_rows
from .grouping import grouped, place_of
from .roll_ups import NeedsOneRowForEachKey
from .scope import Field, Scope
from .sources import Sources

# What a query uses to keep rows from an expression that would fail on them.
GUARDS = ("and", "or", "case", "if", "coalesce")


@dataclass(frozen=True)
class Queries:
    context: Context
    # The queries of WITH that can be named here, each with its name in ClickHouse.
    named: dict[str, tuple[str, Draft]] = field(default_factory=dict)

    def __call__(self, query: tree.Query, merges_further: bool = False) -> Draft:
        """With `merges_further`, the query that reads it takes a roll-up's rows as they are stored."""
        if merges_further and isinstance(query.body, tree.Select) and _keeps_each_row(query.body, query):
            return self._select(query.body, query, merges_further=True, passes_measures=True)
        own, definitions = self, []
        for source in query.named:
            clauses.admit(self.context, "WITH", source.start)
            assert isinstance(source.of, tree.Query)
            draft = own(source.of).renamed(source.columns, source.start)
            name = self._name_for(source.alias)
            definitions.append(f"{text.identifier(name)} AS {text.subquery(draft.sql(draft.inner_names()))}")
            own = replace(own, named=own.named | {source.alias: (name, draft)})
        draft = own._body(query)
        if query.limit is not None or query.offset:
            draft.limit = self._limit(query)
        return replace(draft, named=definitions + draft.named)

    def _name_for(self, wanted: str) -> str:
        context, find_table = self.context, self.context.target.find_table
        is_taken = wanted in context.query_names | context.table_names or find_table and find_table("", wanted)
        name = context.fresh(wanted) if is_taken else wanted
        context.query_names.add(name)
        return name

    def _limit(self, query: tree.Query) -> str:
        for name, is_there in [
            ("LIMIT", query.limit is not None),
            ("OFFSET", query.offset),
            ("WITH TIES", query.keeps_ties),
        ]:
            if is_there:
                clauses.admit(self.context, name, query.start)
        if query.keeps_ties and query.offset:
            raise Refusal("WITH TIES after OFFSET", start=query.start)
        words = [f"LIMIT {query.limit}"] * (query.limit is not None) + [f"OFFSET {query.offset}"] * bool(query.offset)
        return " ".join(words + ["WITH TIES"] * query.keeps_ties)

    def _body(self, query: tree.Query) -> Draft:
        body = query.body
        if isinstance(body, tree.Select):
            try:
                return self._select(body, query, merges_further=not body.joins)
            except NeedsOneRowForEachKey:
                return self._select(body, query, merges_further=False)
        draft = self._combined(body) if isinstance(body, tree.Combination) else self(body)
        if isinstance(body, tree.Query) and (query.order or query.limit is not None or query.offset):
            draft = draft.wrapped(self.context)
        return self._ordered(draft, query, self._expressions(Scope()))

    def _expressions(self, scope: Scope) -> Expressions:
        def subquery(node: tree.Subquery, outer: Expressions, is_filter: bool) -> Value:
            return subqueries.translated(node, outer, is_filter, self, lambda it: self._sources(it, False).scope)

        return Expressions(self.context, scope, subquery)

    def _sources(self, query: tree.Query, merges_further: bool) -> Sources:
        assert isinstance(query.body, tree.Select)
        sources = Sources(self.context, query, self.named, self, self._expressions, merges_further)
        sources.add(query.body)
        return sources

    def _select(
        self, select: tree.Select, query: tree.Query, merges_further: bool, passes_measures: bool = False
    ) -> Draft:
        later = [node for it in (*select.items, *select.windows, *query.order) for node in it.walk()]
        is_grouped = bool(select.group or select.having) or any(map(is_aggregate, later))
        drops_repeats = is_grouped or select.is_distinct and not any(map(is_of_many_rows, later))
        sources = self._sources(query, merges_further and (drops_repeats or passes_measures))
        items, scope = _expanded(select.items, sources.scope)
        rows = replace(self._expressions(scope), windows=dict(zip(select.window_names, select.windows, strict=True)))
        lines, after = list(sources.lines), rows
        if select.where:
            clauses.admit(self.context, "WHERE", select.where.start)
            condition = rows.condition(select.where)
            lines.append(f"WHERE {condition.sql}")
            # ClickHouse merges a filter with that of a subquery. And in PREWHERE, 25.8 computes both branches of `if`.
            has_guard = any(isinstance(it, tree.Call) and it.name in GUARDS for it in select.where.walk())
            if condition.may_fail and (has_guard or not sources.is_one_table):
                self.context.settings["optimize_move_to_prewhere"] = 0
            if condition.may_fail and not has_guard and not sources.is_one_table:
                self.context.settings["query_plan_merge_filters"] = 0
        if is_grouped:
            clause, after = grouped(select, [it.value for it in items], rows)
            lines += [clause] * bool(clause)
            is_repeatable = not any(isinstance(it, tree.Subquery) for it in select.walk())
            if sources.is_one_table and is_repeatable and not after.has_grouping_sets:
                rest = "\n".join(lines)
                after = replace(after, for_each_group=lambda item: text.with_columns(f"SELECT {item}\n{rest}", set()))
        # With no aggregate, 25.8 leaves out the grand total.
        conditions = ["count() >= 0"] * (after.has_grouping_sets and after.may_have_no_rows)
        if select.having:
            clauses.admit(self.context, "HAVING", select.having.start)
            conditions.append(str(after.condition(select.having)))
        lines += [f"HAVING {' AND '.join(conditions)}"] * bool(conditions)
        outputs = [_output(it, after, passes_measures) for it in items]
        # The query that reads it would not know that a key has several rows.
        if passes_measures and any(it.measure for it in scope.fields) and not any(it.measure for it in outputs):
            raise NeedsOneRowForEachKey
        if is_grouped and not any(line.startswith("GROUP BY") for line in lines) and not any(map(is_aggregate, later)):
            raise Refusal("GROUP BY () or HAVING with no aggregate", start=select.start)
        draft = Draft(outputs, lines, has_one_source=not select.joins, is_distinct=select.is_distinct)
        if select.is_distinct:
            clauses.admit(self.context, "DISTINCT", select.start)
            draft.outputs = [self._as_key(it, "DISTINCT") for it in outputs]
        return self._ordered(draft, query, after)

    def _ordered(self, draft: Draft, query: tree.Query, after: Expressions) -> Draft:
        after = replace(after, nearer=(draft.scope(),))
        for sort in query.order:
            clauses.admit(self.context, "ORDER BY", sort.start)
            place = place_of(sort.key, len(draft.outputs))
            value = after(sort.key) if place is None else draft.outputs[place].value
            key = Key(value, sort.is_descending, sort.nulls_come_first, self.context.target.engine)
            try:
                sorting(key)
            except Unfit as cause:
                raise Refusal("ORDER BY", str(cause), sort.start) from None
            draft.order.append(key)
        return draft

    def _as_key(self, output: Output, clause: str) -> Output:
        try:
            return output._replace(value=as_key(output.value, self.context.target.engine))
        except Unfit as cause:
            raise Refusal(clause, str(cause), output.start) from None

    def _combined(self, combination: tree.Combination) -> Draft:
        operator, zone = combination.operator.upper(), self.context.target.zone
        clauses.admit(self.context, operator, combination.start)
        operator = operator.replace("VALUES", "UNION ALL")
        drafts = [self(it) for it in combination.parts]
        drafts = [it.wrapped(self.context) if it.is_distinct else it for it in drafts]
        if len({len(it.outputs) for it in drafts}) > 1:
            raise Refusal(operator, "its queries have different numbers of columns", combination.start)
        united = []
        for place, first in enumerate(drafts[0].outputs):
            column = [it.outputs[place].value for it in drafts]
            if not (of := common_type([it.type for it in column], zone)) or of.name == "time text":
                raise Refusal(
                    operator, f"a column has {' and '.join(dict.fromkeys(str(it.type) for it in column))}", first.start
                )
            try:
                column = [widened(it, of, zone) for it in column]
            except Unfit as cause:
                raise Refusal(operator, str(cause), first.start) from None
            if any(it.absent for it in column):
                column = [replace(it, absent=it.absent or "false") for it in column]
            for draft, value in zip(drafts, column, strict=True):
                output = draft.outputs[place]._replace(value=value)
                draft.outputs[place] = output if operator == "UNION ALL" else self._as_key(output, operator)
            united.append(first._replace(value=_any_of(column)))
        names = Draft(united).inner_names()
        texts = [it.sql(names) for it in drafts]
        texts = [
            text.subquery(sql) if it.passes or it.order or it.limit or it.named else sql
            for it, sql in zip(drafts, texts, strict=True)
        ]
        sql, alias = f"\n{operator}\n".join(texts), self.context.fresh("q")
        fields = Draft(united).fields("", alias)
        result = Draft([it._replace(value=own.value) for it, own in zip(united, fields, strict=True)])
        result.clauses = [f"FROM {text.subquery(sql)} AS {alias}"]
        result.passes = (sql, [(name, it.value.sql) for name, it in zip(names, fields, strict=True)])
        return result


def _keeps_each_row(select: tree.Select, query: tree.Query) -> bool:
    """Whether it only picks and computes columns, and filters."""
    has_more = select.joins or select.group or select.having or select.is_distinct or query.named or query.order
    is_cut = query.limit is not None or query.offset
    return not (has_more or is_cut or any(is_of_many_rows(node) for it in select.items for node in it.walk()))


def _output(item: tree.Item, translate: Expressions, passes_measures: bool) -> Output:
    if not (passes_measures and (column := roll_ups.measure_in(item.value, translate.scope))):
        return Output(_name_of(item), translate(item.value), item.start)
    value = replace(translate, scope=roll_ups.showing(column, translate.scope))(item.value)
    return Output(_name_of(item), value, item.start, column.measure)


def _any_of(values: list[Value]) -> Value:
    spans = [it.span for it in values if it.span]
    return replace(
        values[0],
        span=(min(it[0] for it in spans), max(it[1] for it in spans)) if len(spans) == len(values) else None,
        is_never_null=all(it.is_never_null for it in values),
        is_exact=all(it.is_exact for it in values),
        is_from_digest=any(it.is_from_digest for it in values),
    )


def _name_of(item: tree.Item) -> str | None:
    return item.alias or (item.value.parts[-1] if isinstance(item.value, tree.Name) else None)


def _expanded(items: list[tree.Item], scope: Scope) -> tuple[list[tree.Item], Scope]:
    """Writes out each star. Its columns get names of their own, since theirs may be missing or repeated."""
    result: list[tree.Item] = []
    added: list[Field] = []
    for item in items:
        star = item.value
        if not isinstance(star, tree.Star):
            result.append(item)
            continue
        if any(star.table in ("", it) for it in scope.open_tables):
            raise Refusal("*", "the table's columns are not known; give --url", star.start)
        columns = [it for it in scope.fields if not it.needs_table and star.table in ("", it.table)]
        if not columns:
            raise Refusal("*", "it stands for no column", star.start)
        for column in columns:
            table = f"*{len(added)}"
            added.append(replace(column, table=table, needs_table=True))
            result.append(tree.Item(star.start, tree.Name(star.start, [table, column.name]), None))
    return result, scope + Scope(added)
