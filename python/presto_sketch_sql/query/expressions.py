"""Translates expressions, each through an entry of the table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Protocol

from .. import table, values, zones
from ..datatypes import BIGINT, BOOLEAN, INTEGER, NULL, UNKNOWN, VARBINARY, VARCHAR, Type
from ..refusal import Refusal, Unfit
from ..syntax import tree
from ..syntax.tokens import PLACEHOLDER
from ..table import casts, clauses, conditions, matching
from ..table.entry import Call, Context, Entry, Key
from ..text import quoted
from ..values import Value
from . import frames, roll_ups, unproven
from .scope import Scope

# With SQL alone a sketch is a state, which only these and our own functions take.
TAKE_STATES = ("cast", "array", "array_agg")


class Subqueries(Protocol):
    def __call__(self, node: tree.Subquery, outer: Expressions, is_filter: bool) -> Value: ...


def is_aggregate(node: tree.Node) -> bool:
    entries = table.BY_NAME.get(node.name, []) if isinstance(node, tree.Call) and not node.window else []
    return any(it.kind == "aggregate" for it in entries)


def is_of_many_rows(node: tree.Node) -> bool:
    return isinstance(node, tree.Call) and (is_aggregate(node) or bool(node.window) or node.name == "grouping")


@dataclass(frozen=True)
class Expressions:
    context: Context
    scope: Scope
    subqueries: Subqueries
    windows: dict[str, tree.Window] = field(default_factory=dict)
    # After GROUP BY: each key by its SQL over the rows. Only these and aggregates can then be used.
    keys: dict[str, Value] | None = None
    has_grouping_sets: bool = False
    may_have_no_rows: bool = True
    for_each_group: Callable[[str], str] | None = None
    # Those of ORDER BY and of lambdas, which hide the columns.
    nearer: tuple[Scope, ...] = ()
    is_tried: bool = False

    def __call__(self, node: tree.Node, is_filter: bool = False) -> Value:
        """With `is_filter`, NULL and false have the same effect."""
        if (key := self._key(node)) is not None:
            return key
        match node:
            case tree.Literal():
                return self._literal(node)
            case tree.Name():
                return self._name(node)
            case tree.Call():
                return self._call(node, is_filter)
            case tree.Subquery() if not self.is_tried:
                return self.subqueries(node, self, is_filter)
            case tree.Lambda():
                return Value("", Type("function"), lambda *types: self._lambda(node, types))
        raise Refusal("this expression", start=node.start)

    def condition(self, node: tree.Node) -> Value:
        value = self(node, is_filter=True)
        if value.type not in (BOOLEAN, UNKNOWN, NULL):
            raise Refusal(f"a condition of {value.type}", start=node.start)
        return value

    def over_rows(self) -> Expressions:
        """For what is computed before GROUP BY."""
        return replace(self, keys=None, nearer=(), is_tried=False)

    def _key(self, node: tree.Node) -> Value | None:
        if not self.keys or self.is_tried and not isinstance(node, tree.Name) or isinstance(node, tree.Lambda):
            return None
        for it in node.walk():
            if is_of_many_rows(it) or isinstance(it, tree.Name) and any(scope.find(it) for scope in self.nearer):
                return None
        is_constant = not any(isinstance(it, tree.Name) for it in node.walk())
        return None if is_constant else self.keys.get(self.over_rows()(node).sql)

    def _literal(self, node: tree.Literal) -> Value:
        written = node.text
        try:
            if node.kind == "number" and "e" in written.lower():
                return values.double(float(written))
            if node.kind == "number":
                return values.exact(Decimal(written)) if "." in written else values.integer(int(written))
            if node.kind == "binary":
                return Value(f"unhex('{bytes.fromhex(written).hex()}')", VARBINARY, is_never_null=True)
        except (Unfit, ValueError) as cause:
            raise Refusal(f"{written:.40}", str(cause), node.start) from None
        if node.kind != "string":
            return values.null(NULL) if node.kind == "null" else values.boolean(node.kind == "true")
        placeholders = PLACEHOLDER.findall(written)
        if any(quoted(it) != f"'{it}'" for it in placeholders):
            raise Refusal("a template", "its placeholder has a quote, a backslash or a line break", node.start)
        self.context.has_placeholder |= bool(placeholders)
        # What a placeholder will be is not known, so it is no constant.
        return Value(quoted(written), VARCHAR, None if placeholders else written, is_never_null=True)

    def _name(self, node: tree.Name) -> Value:
        near = next(filter(None, (scope.find(node) for scope in self.nearer)), None)
        if not (found := near or self.scope.find(node)):
            cause = f"no table here has {'.'.join(node.parts)}. If it is an outer query's, write a join"
            raise Refusal("an unknown column", cause, node.start)
        column, members = found
        if column.measure:
            raise roll_ups.NeedsOneRowForEachKey
        if column.problem:
            raise Refusal(f"the column {column.name}", column.problem, node.start)
        value = column.value
        if self.keys is not None and not near:
            if value.sql not in self.keys:
                raise Refusal(f"the column {column.name}", "it is not in GROUP BY or in an aggregate", node.start)
            value = self.keys[value.sql]
        for member in members:
            value = self.apply(tree.Call(node.start, "field", [], f".{member}"), [value, values.string(member)])
        return value

    def _lambda(self, node: tree.Lambda, types: tuple[Type, ...]) -> tuple[str, Value]:
        if len(types) != len(node.parameters) or any(isinstance(it, tree.Subquery) for it in node.walk()):
            raise Unfit("its lambda has a subquery, or another number of parameters")
        names = [f"_x{len(self.nearer)}{'abc'[place]}" for place in range(len(types))]
        own = Scope.of(
            {theirs: Value(ours, of) for theirs, ours, of in zip(node.parameters, names, types, strict=True)}
        )
        return f"({', '.join(names)}) -> ", replace(self, nearer=(own, *self.nearer))(node.body)

    def _call(self, node: tree.Call, is_filter: bool) -> Value:
        arguments = node.arguments
        if node.name == "try" and len(arguments) == 1:
            clauses.admit(self.context, "TRY", node.start)
            return replace(replace(self, is_tried=True)(arguments[0]), is_never_null=False)
        if node.name == "grouping":
            return self._grouping(node)
        if is_aggregate(node):
            return self._aggregate(node)
        if written_out := _of_rows(node):
            return self(written_out, is_filter)
        node = _without_json(node, self.is_tried)
        arguments = node.arguments
        if node.name not in table.BY_NAME and not node.to and not self.context.target.allows_unproven:
            raise Refusal(node.written, table.WAYS_OUT.get(node.name, ""), node.start)
        if node.window:
            plain = replace(self, is_tried=False)
            over = frames.over(node.window, self.windows, self.context, plain)
            return plain.apply(node, [plain(it) for it in arguments], over=over, **plain._clauses(node))
        is_filter = is_filter and node.name in ("and", "or")
        return self.apply(node, [self(it, is_filter) for it in arguments], **self._clauses(node))

    def _clauses(self, node: tree.Call) -> dict[str, Any]:
        if node.filter:
            clauses.admit(self.context, "FILTER", node.start)
        if node.window and (node.is_distinct or node.order):
            raise Refusal(node.written, "over a window it takes no DISTINCT or ORDER BY", node.start)
        order = [
            Key(self(it.key), it.is_descending, it.nulls_come_first, self.context.target.engine) for it in node.order
        ]
        return {"order": order, "filter": node.filter and self.condition(node.filter)}

    def _aggregate(self, node: tree.Call) -> Value:
        if self.keys is None:
            raise Refusal(node.written, "an aggregate cannot be used here", node.start)
        scope, takes_states = roll_ups.for_aggregate(node, self.scope)
        rows = replace(self.over_rows(), scope=scope)
        options = self.over_rows()._clauses(node)
        options |= {"takes_states": takes_states, "group_keys": list(self.keys.values())}
        if not any(isinstance(it, tree.Subquery) for it in node.walk()):
            options["for_each_group"] = self.for_each_group
        arguments = [_protected(rows(it), options["filter"]) for it in node.arguments]
        return rows.apply(node, arguments, may_have_no_rows=self.may_have_no_rows, **options)

    def _grouping(self, node: tree.Call) -> Value:
        clauses.admit(self.context, "GROUPING", node.start)
        keys = [(self.keys or {}).get(self.over_rows()(it).sql) for it in node.arguments]
        if not keys or None in keys:
            raise Refusal(node.written, "its arguments must be keys of GROUP BY", node.start)
        if not self.has_grouping_sets:
            return Value("0", INTEGER, 0, (0, 0))
        sql = f"toInt64(grouping({', '.join(it.sql for it in keys if it)}))"
        return Value(sql, INTEGER if len(keys) < 32 else BIGINT, span=(0, 2 ** len(keys) - 1))

    def apply(self, node: tree.Call, arguments: list[Value], **options: Any) -> Value:
        is_tried = self.is_tried or node.name == "try_cast"
        call = Call(self.context, node.name, node.to or UNKNOWN, is_tried, **options)
        call.is_distinct, call.ignores_nulls = node.is_distinct, node.ignores_nulls
        try:
            if node.name == "literal" and (literal := casts.literal(call, arguments[0])):
                return literal
            arguments = conditions.with_dates(call, arguments)
            entry, types = self._entry(node, arguments)
            self._check(entry, arguments)
            result = matching.apply(entry, call, arguments, types)
        except Unfit as cause:
            subject = f"{node.written} to {node.to}" if node.name.endswith("cast") else node.written
            return unproven.call(Refusal(subject, str(cause), node.start), node, call, arguments)
        return replace(result, is_never_null=False) if is_tried else result

    def _entry(self, node: tree.Call, arguments: list[Value]) -> tuple[Entry, list[Type]]:
        entries, to = table.BY_NAME.get(node.name, []), node.to
        if to:
            entries = [
                it for it in table.BY_NAME["cast"] if it.result in (to.name, "any") or matching.is_of(it.result, to)
            ]
        zone, engine = self.context.target.zone, self.context.target.engine
        fitting = [(it, types) for it in entries if (types := matching.fitted(it, arguments, zone)) is not None]
        if fitting:
            return next((it for it in fitting if engine in it[0].engines), fitting[0])
        raise Unfit(_mismatch(node, entries, arguments))

    def _check(self, entry: Entry, arguments: list[Value]) -> None:
        target, types = self.context.target, [it.type for it in arguments]
        if self.is_tried and (entry.sees_nulls or "function" in entry.parameters or entry.result.startswith("array")):
            raise Unfit("inside try it might hide an error")
        is_ours = entry.group == "Sketches" or entry.name in TAKE_STATES
        if target.route == "sql" and not is_ours and any(it.is_sketch for it in types):
            raise Unfit("with SQL alone a sketch can only be merged and counted; this needs the helper")
        has_time = any(it.name.startswith("timestamp") for it in types) or entry.result.startswith("timestamp")
        if has_time and target.zone != "UTC" and target.engine != "trino":
            zones.check_is_given(target.zone)
            raise Unfit("outside UTC, timestamps are proven only for Trino")


def _of_rows(node: tree.Call) -> tree.Node | None:
    """A test of rows for equality, such as `(a, b) IN ((1, 2), (3, 4))`, as tests of their fields."""
    rows = [it.arguments for it in node.arguments if isinstance(it, tree.Call) and it.name == "row"]
    if node.name not in ("=", "<>", "in") or len(rows) != len(node.arguments) or len({*map(len, rows)}) != 1:
        return None

    def joined(name: str, parts: list[tree.Node]) -> tree.Node:
        return tree.Call(node.start, name, parts, node.written) if parts[1:] or name == "not" else parts[0]

    tests = [joined("and", [joined("=", [*pair]) for pair in zip(rows[0], row, strict=True)]) for row in rows[1:]]
    return joined("not", tests) if node.name == "<>" else joined("or", tests)


def _without_json(node: tree.Call, is_tried: bool) -> tree.Call:
    """A json value has no translation of its own, but some calls of `json_extract` together with their caller have."""
    inner = node.arguments[0] if len(node.arguments) == 1 else None
    if not isinstance(inner, tree.Call) or inner.name != "json_extract":
        return node
    if node.name == "json_array_length":
        return replace(node, name="json_array_length of json_extract", arguments=inner.arguments)
    if node.name == "cast" and node.to and (node.to.is_integer or node.to == VARCHAR) and not is_tried:
        return replace(node, arguments=[replace(inner, name="cast of json_extract")])
    return node


def _protected(argument: Value, condition: Value | None) -> Value:
    """An aggregate's argument, which is not computed for rows that FILTER or its own CASE leaves out."""
    if not argument.may_fail or argument.type.is_nested:
        return argument
    # Without `identity`, 25.8 would move the condition into the aggregate, and compute every row.
    return argument.having(f"identity(if({condition}, {argument}, NULL))" if condition else f"identity({argument})")


def _mismatch(node: tree.Call, entries: list[Entry], arguments: list[Value]) -> str:
    types = [it.type for it in arguments]
    if not entries and not node.to:
        return table.WAYS_OUT.get(node.name, "")
    if UNKNOWN in types:
        return "it depends on a type that is not known; give --url, or cast a sketch to its type"
    if Type("time text") in types:
        return "a column does not tell its digits of a second; cast the timestamp to timestamp(3) first"
    given = f"it is given ({', '.join(map(str, types))})"
    forms = list(dict.fromkeys(f"({', '.join(it.parameters)})".replace("#", "constant ") for it in entries))
    return given if node.to or len(forms) > 4 else f"{given}, and takes {' or '.join(forms)}"
