"""FROM: tables, subqueries and joins."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .. import text
from ..datatypes import UNKNOWN
from ..refusal import Refusal
from ..syntax import tree
from ..table import clauses
from ..table.entry import Context
from ..target import Table
from ..values import Value
from . import roll_ups, tables
from .draft import Draft, Output
from .expressions import Expressions
from .scope import Field, Scope
from .unnest import array_join


@dataclass
class Sources:
    """The FROM clause of one SELECT."""

    context: Context
    # The whole query, which tells what it uses.
    query: tree.Query
    # Each query of WITH, with its name here.
    named: dict[str, tuple[str, Draft]]
    # Takes a subquery, and `merges_further`.
    translate: Callable[[tree.Query, bool], Draft]
    expressions: Callable[[Scope], Expressions]
    # Whether a roll-up's rows may be read as they are stored.
    merges_further: bool = False
    scope: Scope = field(default_factory=Scope)
    lines: list[str] = field(default_factory=list)
    is_one_table: bool = False
    aliases: set[str] = field(default_factory=set)

    def add(self, select: tree.Select) -> None:
        self.aliases = {it.alias for it in select.items if it.alias}
        if select.source is None:
            return
        # For each source, whether an outer join may leave a row without it.
        kinds = ["", *(it.kind for it in select.joins)]
        is_optional = [
            it in ("left", "full") or bool({"right", "full"} & {*kinds[place + 1 :]}) for place, it in enumerate(kinds)
        ]
        if isinstance(select.source.of, tree.Unnest):
            self.lines.append("FROM system.one AS _one")
            self._unnest(tree.Join(select.start, "cross", select.source), select.source.of, is_optional[0])
        else:
            sql, self.scope = self._source(select.source, is_optional[0])
            self.lines.append(f"FROM {sql}")
        for join, may_be_missing in zip(select.joins, is_optional[1:], strict=True):
            clauses.admit(self.context, f"{join.kind.upper()} JOIN", join.start)
            if isinstance(join.source.of, tree.Unnest):
                self._unnest(join, join.source.of, may_be_missing)
            else:
                self._join(join, may_be_missing)
        self.is_one_table &= not select.joins

    def _alias(self, wanted: str, columns: list[str], own_name: str = "") -> str:
        """ClickHouse would take `a.b` for a field of a column or an alias `a`, and an alias for a table of its name."""
        taken = self.aliases | {*columns} | {it.name for it in self.scope.fields}
        taken |= self.context.source_names - {own_name}
        alias = wanted if wanted and wanted not in taken and "." not in wanted else self.context.fresh("t")
        self.aliases.add(alias)
        return alias

    def _is_used(self, name: str) -> bool:
        """It may err towards yes."""
        nodes, name = list(self.query.walk()), name.lower()
        if any(isinstance(it, tree.Star | tree.Subquery) or isinstance(it, tree.Source) and it.columns for it in nodes):
            return True
        is_named = any(isinstance(it, tree.Name) and name in it.lowered for it in nodes)
        return is_named or any(isinstance(it, tree.Join) and name in it.using for it in nodes)

    def _source(self, source: tree.Source, is_optional: bool) -> tuple[str, Scope]:
        if isinstance(source.of, tree.Query):
            draft = self.translate(source.of, self.merges_further).renamed(source.columns, source.start)
            return self._subquery(draft, source.alias, is_optional)
        assert isinstance(source.of, tree.Name)
        sql, scope = self._named(source, source.of)
        if is_optional and scope.open_tables:
            self.context.settings["join_use_nulls"] = 1
        if not is_optional or scope.open_tables:
            return sql, scope
        usable = [it for it in scope.fields if not it.problem]
        used = [it for it in usable if self._is_used(it.name)] or usable[:1]
        outputs = [Output(it.name, it.value, source.start) for it in used]
        theirs = source.alias or source.of.lowered[-1]
        sql, optional = self._subquery(Draft(outputs, [f"FROM {sql}"]), theirs, is_optional)
        return sql, optional + Scope([it for it in scope.fields if it.problem])

    def _subquery(self, draft: Draft, theirs: str, is_optional: bool) -> tuple[str, Scope]:
        if is_optional:
            draft = replace(draft, outputs=[it._replace(value=self._optional(it.value)) for it in draft.outputs])
        alias = self._alias(theirs, draft.inner_names())
        sql = text.subquery(draft.sql(draft.inner_names()))
        return f"{sql} AS {text.identifier(alias)}", Scope(draft.fields(theirs, alias))

    def _optional(self, value: Value) -> Value:
        """A missing row has its types' defaults. 25.8 takes few conditions with the setting that makes those NULL."""
        if value.type.is_nested:
            return replace(value, absent=value.absent or "false")
        is_state = value.type.is_sketch and self.context.target.route == "sql"
        return value if is_state else replace(value.having(f"toNullable({value})"), is_never_null=False)

    def _named(self, source: tree.Source, of: tree.Name) -> tuple[str, Scope]:
        theirs = source.alias or of.lowered[-1]
        if len(of.parts) == 1 and of.lowered[0] in self.named:
            name, draft = self.named[of.lowered[0]]
            alias = self._alias(theirs, draft.inner_names(), name)
            sql, scope = text.identifier(name), Scope(draft.fields(theirs, alias))
        else:
            table = tables.find(of, self.context)
            if not table.database and table.name in self.context.query_names:
                raise Refusal(f"the table {table.name}", "a WITH query has its name too", of.start)
            if table.problem:
                raise Refusal(f"the table {table.name}", table.problem, of.start)
            self.context.table_names.add(table.name)
            self.context.has_array_join |= table.has_array_join
            alias = self._alias(theirs, [it.name for it in table.columns or []], "" if table.database else table.name)
            sql, scope = self._table(table, theirs, alias)
        if source.columns:
            if len(source.columns) != len(scope.fields):
                raise Refusal(
                    "a list of column names", f"the table has {len(scope.fields)} known columns", source.start
                )
            scope.fields = [replace(it, name=name) for it, name in zip(scope.fields, source.columns, strict=True)]
        return sql if sql == text.identifier(alias) else f"{sql} AS {text.identifier(alias)}", scope

    def _table(self, table: Table, theirs: str, alias: str) -> tuple[str, Scope]:
        sql, route = tables.written(table.database, table.name), self.context.target.route
        self.is_one_table = not table.is_roll_up
        if table.columns is None:
            return sql, Scope(open_tables={theirs: alias})
        nodes = list(self.query.walk())
        casts = [(it.arguments[0], it.to) for it in nodes if isinstance(it, tree.Call) and it.to and it.to.is_sketch]
        kinds = {name.lowered[-1]: to for name, to in casts if isinstance(name, tree.Name)}
        fields, measures = [], []
        for column in table.columns:
            name, of, problem = column.name.lower(), column.type, ""
            if column.is_state and not of.is_sketch:
                of = replace(kinds[name], detail="stored") if name in kinds else UNKNOWN
            value = Value(
                column.reading.format(text.column(alias, column.name)), of, is_never_null=not column.is_nullable
            )
            if column.is_state and (of == UNKNOWN or not table.is_roll_up):
                problem = "it holds states, which are read only from a roll-up, and with a cast to their kind of sketch"
            elif not of.can_be_held:
                problem = f"its type, {column.held_as}, has no proven match in Trino"
            elif route == "sql" and of.is_sketch and not (column.is_state and of.name == "hyperloglog"):
                problem = "sketches as bytes need the helper; or import HyperLogLogs with --key, to store states"
            is_measure = table.is_roll_up and not column.is_key and not problem
            if is_measure and self._is_used(name):
                measures.append(roll_ups.merged(column, of, route))
            fields.append(Field(theirs, name, value, problem, column if is_measure and self.merges_further else None))
        if table.is_roll_up and not any(it.measure for it in fields):
            sql = roll_ups.by_key(sql, table.columns, measures, table.counts_rows)
        return sql, Scope(fields)

    def _join(self, join: tree.Join, is_optional: bool) -> None:
        left, (sql, right) = self.scope, self._source(join.source, is_optional)
        tests = _equalities(join, left, right)
        equalities = [self._using(join, name, left, right) for name in join.using]
        condition = " AND ".join(map(str, equalities))
        if join.on:
            condition = self.expressions(left + right).condition(join.on).sql
        for test in tests:
            if any(self.expressions(left + right)(it).type.is_float for it in test.arguments):
                raise Refusal("a join on equal floats", "ClickHouse compares their bits", test.start)
        if join.on and not tests:
            condition = f"{_zero(left, join)} = {_zero(right, join)} AND {text.operand(condition)}"
        # Without ALL, a setting would say how many matches a row may have.
        kind = join.kind.upper()
        self.context.has_join = True
        self.lines.append(f"{kind} ALL JOIN {sql} ON {condition}" if condition else f"CROSS JOIN {sql}")
        shared = [self._shared(join, name, left, right) for name in join.using]
        both = left + right
        others = [replace(it, needs_table=True) if it.name.lower() in join.using else it for it in both.fields]
        self.scope = replace(both, fields=shared + others)

    def _sides(self, join: tree.Join, name: str, left: Scope, right: Scope) -> list[Value]:
        return [self.expressions(side)(tree.Name(join.start, [name])) for side in (left, right)]

    def _using(self, join: tree.Join, name: str, left: Scope, right: Scope) -> Value:
        clauses.admit(self.context, "USING", join.start)
        sides = self._sides(join, name, left, right)
        if any(it.type.is_float for it in sides):
            raise Refusal("a join on equal floats", "ClickHouse compares their bits", join.start)
        return self.expressions(left).apply(tree.Call(join.start, "=", [], "USING"), sides)

    def _shared(self, join: tree.Join, name: str, left: Scope, right: Scope) -> Field:
        node = tree.Call(join.start, "coalesce", [], "USING")
        return Field("", name, self.expressions(left).apply(node, self._sides(join, name, left, right)))

    def _unnest(self, join: tree.Join, unnest: tree.Unnest, is_optional: bool) -> None:
        clause, added = array_join(join, unnest, self.expressions(self.scope), is_optional)
        self.lines.append(clause)
        self.scope += added


def conjuncts(node: tree.Node | None) -> list[tree.Node]:
    if isinstance(node, tree.Call) and node.name == "and":
        return [it for argument in node.arguments for it in conjuncts(argument)]
    return [node] if node else []


def is_within(node: tree.Node, scope: Scope) -> bool:
    """Whether it has columns, and all are of this scope."""
    names = [it for it in node.walk() if isinstance(it, tree.Name)]
    return bool(names) and all(map(scope.find, names))


def _equalities(join: tree.Join, left: Scope, right: Scope) -> list[tree.Call]:
    """The conditions that ClickHouse can take as keys."""
    tests = [it for it in conjuncts(join.on) if isinstance(it, tree.Call) and it.name == "="]
    orders = ((left, right), (right, left))
    return [
        it for it in tests if any(is_within(it.arguments[0], a) and is_within(it.arguments[1], b) for a, b in orders)
    ]


def _zero(scope: Scope, join: tree.Join) -> str:
    """A key that is the same in every row of one side. 25.8 cannot join with no key."""
    plain = [it.value for it in scope.fields if not it.problem and not it.value.type.is_sketch]
    if not plain:
        raise Refusal("a join with no equality", "one side has no known column other than sketches", join.start)
    return f"ifNull(length(toString({plain[0]})), 0) * 0"
