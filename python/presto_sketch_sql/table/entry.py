"""One entry of the table, and what its rule is given."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..datatypes import Type
from ..refusal import Refusal, Unfit
from ..syntax.tokens import PLACEHOLDER
from ..target import ENGINES, OLDEST, Target
from ..text import COLUMN, operand, quoted
from ..values import Value
from ..widening import widened

Rule = Callable[..., "str | Value"]
R = TypeVar("R", bound=Rule)


@dataclass(frozen=True, eq=False)
class Entry:
    group: str
    name: str
    # The words of `matching.py`.
    parameters: tuple[str, ...]
    result: str
    # ClickHouse's SQL with {0} for the first argument, or a function of the call and the arguments.
    rule: str | Rule
    # "scalar", "aggregate", "window" or "clause".
    kind: str = "scalar"
    # How it is written, if not as a function.
    form: str = ""
    # The first ClickHouse on which it is right.
    oldest: tuple[int, int] = OLDEST
    engines: tuple[str, ...] = ENGINES
    # Unless this is set, a NULL argument makes the result NULL.
    sees_nulls: bool = False
    is_exact: bool = True
    # Which of "distinct", "order" and "ignore nulls" its rule heeds.
    heeds: tuple[str, ...] = ()

    def spelled(self, arguments: list[str]) -> str:
        if self.name == "cast":
            return f"CAST({arguments[0]} AS {self.result})"
        if self.kind == "clause":
            return self.name
        if not self.form:
            return f"{self.name}({', '.join(arguments)})"
        return self.form.format(*arguments, rest=", ".join(arguments[1:]), all=", ".join(arguments))

    def __str__(self) -> str:
        return self.spelled([it.replace("...", "…") for it in self.parameters])


class Group:
    """Entries that the manual lists together.

    Of those with one name, the first that fits is taken. Of stacked decorators, the lowest is the first.
    """

    def __init__(self, title: str, kind: str = "scalar") -> None:
        self.title, self.kind = title, kind
        self.entries: list[Entry] = []

    def add(self, names: str, signatures: str, rule: str | Rule, **options: Any) -> None:
        """Names are separated by commas. Signatures are such as "varchar, int -> varchar; varchar -> varchar"."""
        options.setdefault("kind", self.kind)
        for name, signature in itertools.product(names.split(", "), signatures.split("; ")):
            parameters, result = signature.split("->")
            words = tuple(filter(None, parameters.strip().split(", ")))
            self.entries.append(Entry(self.title, name, words, result.strip(), rule, **options))

    def rule(self, names: str, signatures: str, **options: Any) -> Callable[[R], R]:
        def register(rule: R) -> R:
            self.add(names, signatures, rule, **options)
            return rule

        return register


@dataclass
class Context:
    """What the parts of one statement share."""

    target: Target
    used: set[Entry] = field(default_factory=set)
    settings: dict[str, int] = field(default_factory=dict)
    # What `--unproven` let through, by its place.
    unproven: dict[int | None, Refusal] = field(default_factory=dict)
    has_placeholder: bool = False
    has_array_join: bool = False
    has_join: bool = False
    # Whether it calls an aggregate that ends in By.
    has_keyed_form: bool = False
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    # The names of ClickHouse's tables and of WITH queries, which must not hide each other.
    table_names: set[str] = field(default_factory=set)
    query_names: set[str] = field(default_factory=set)
    # In small letters, what a table's alias would hide in ClickHouse.
    source_names: set[str] = field(default_factory=set)
    # For each schema and table, the catalog as it was written, or "".
    catalogs: dict[tuple[str, str], str] = field(default_factory=dict)

    def fresh(self, stem: str) -> str:
        return f"_{stem}{next(self.numbers)}"

    def admit(self, entry: Entry) -> None:
        target = self.target
        if target.version < entry.oldest:
            raise Unfit("it needs ClickHouse {}.{} or later".format(*entry.oldest))
        if entry.engines != ENGINES and target.engine not in entry.engines:
            way_out = "" if target.engine else "; say which engine with --engine"
            raise Unfit(f"it is proven only for {entry.engines[0].title()}{way_out}")
        self.used.add(entry)


@dataclass
class Over:
    """A window. Its parts are SQL, with their keywords."""

    partition: str
    order: str
    frame: str

    def __str__(self) -> str:
        return f" OVER ({' '.join(filter(None, (self.partition, self.order, self.frame)))})"


@dataclass
class Key:
    value: Value
    is_descending: bool
    nulls_come_first: bool
    engine: str | None

    def ranks(self) -> list[str]:
        """What must ascend or descend before the value does, for floats to come in the engine's order."""
        if not self.value.type.is_float and self.value.type.name != "unknown":
            return []
        if self.nulls_come_first and self.engine is None:
            raise Unfit("Presto and Trino differ in where NULLS FIRST puts NaN; say which with --engine")
        is_least = self.nulls_come_first and self.engine == "trino"
        return [f"{self.value} {'=' if is_least else '!='} {self.value}"]

    def ties(self) -> list[str]:
        """What sorts equal values. For Presto -0 is less than 0."""
        is_needed = self.value.type.is_float and self.engine == "presto"
        return [f"1 / {self.value} > 0"] * is_needed


@dataclass
class Call:
    context: Context
    name: str
    # The type that a cast asks for, or that the entry gives.
    to: Type
    # Inside `try`, where an error is NULL.
    is_tried: bool = False
    # A rule sets this. See `Value.may_fail`.
    may_fail: bool = False
    is_distinct: bool = False
    order: list[Key] = field(default_factory=list)
    filter: Value | None = None
    ignores_nulls: bool = False
    over: Over | None = None
    may_have_no_rows: bool = True
    # For an aggregate that is not over a window: the keys of its GROUP BY.
    group_keys: list[Value] = field(default_factory=list)
    # Whether the argument is a roll-up's column of states.
    takes_states: bool = False
    # Gives a query for an aggregate's value in each group, if the rows can be read twice.
    for_each_group: Callable[[str], str] | None = None

    @property
    def engine(self) -> str | None:
        return self.context.target.engine

    @property
    def zone(self) -> str:
        return self.context.target.zone

    def is_trino(self, difference: str) -> bool:
        if self.context.target.engine is None:
            raise Unfit(f"Presto and Trino differ in {difference}; say which with --engine")
        return self.context.target.engine == "trino"

    def widened(self, value: Value, to: Type) -> Value:
        return widened(value, to, self.zone)

    def failing(self, condition: str, message: str, sql: str) -> str:
        """Fails where Trino does."""
        self.may_fail = True
        return f"if({condition}, NULL, {sql})" if self.is_tried else stopping(condition, message, sql)

    def aggregate(self, name: str, *arguments: object, only: str = "", or_null: bool = True) -> str:
        """With the call's DISTINCT, FILTER and OVER. Of no rows, ClickHouse's would give a default and not NULL."""
        conditions = [operand(it) for it in (self.filter and self.filter.sql, only) if it]
        name += "Distinct" * (self.is_distinct and name != "uniqExact")
        name += "OrNull" * (or_null and bool(self.may_have_no_rows or conditions))
        texts = [str(it) for it in arguments] + [" AND ".join(conditions)] * bool(conditions)
        return f"{name}{'If' * bool(conditions)}({', '.join(texts)}){self.over or ''}"


def is_template(sql: str) -> bool:
    """Whether it has a placeholder, and will be a constant once that is filled in."""
    return bool(PLACEHOLDER.search(sql)) and not COLUMN.search(sql)


def stopping(condition: str, message: str, sql: str, of: str = "") -> str:
    """Fails the query for a row that has no right answer. `of` is the input, if `sql` does not show it."""
    # ClickHouse does not fold throwIf into a constant, so a filter on a placeholder would read every partition.
    if is_template(of or sql):
        return f"if(toUInt8(if({condition}, {quoted(message)}, '0')), NULL, {sql})"
    # The cast drops LowCardinality, whose dictionary has values that no row has.
    return f"if(throwIf(CAST(ifNull({condition}, 0) AS UInt8), {quoted(message)}), NULL, {sql})"
