"""The nodes of a statement. `start` is an offset in its text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields

from ..datatypes import Type


@dataclass(eq=False)
class Node:
    start: int

    def walk(self) -> Iterator[Node]:
        """Itself and all that is below it, but not what is inside another query."""
        yield self
        for it in fields(self):
            value = getattr(self, it.name)
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, Node) and not isinstance(child, Query):
                    yield from child.walk()


@dataclass(eq=False)
class Literal(Node):
    """`kind` is "number", "string", "null", "true", "false" or "binary"."""

    kind: str
    text: str = ""


@dataclass(eq=False)
class Name(Node):
    parts: list[str]

    @property
    def lowered(self) -> list[str]:
        return [part.lower() for part in self.parts]


@dataclass(eq=False)
class Sort(Node):
    key: Node
    is_descending: bool
    nulls_come_first: bool


@dataclass(eq=False)
class Bound(Node):
    """`side` is such as "preceding" or "current row"."""

    side: str
    offset: Node | None = None


@dataclass(eq=False)
class Window(Node):
    base: str = ""
    partition: list[Node] = field(default_factory=list)
    order: list[Sort] = field(default_factory=list)
    unit: str = ""
    bounds: list[Bound] = field(default_factory=list)


@dataclass(eq=False)
class Call(Node):
    """A function, an operator or a cast. `name` is the table's, and `written` the user's."""

    name: str
    arguments: list[Node]
    written: str
    to: Type | None = None
    is_distinct: bool = False
    order: list[Sort] = field(default_factory=list)
    filter: Node | None = None
    ignores_nulls: bool = False
    window: Window | None = None


@dataclass(eq=False)
class Lambda(Node):
    parameters: list[str]
    body: Node


@dataclass(eq=False)
class Subquery(Node):
    """`kind` is "scalar", "exists" or "in"."""

    kind: str
    query: Query
    sought: Node | None = None


@dataclass(eq=False)
class Star(Node):
    table: str = ""


@dataclass(eq=False)
class Item(Node):
    value: Node
    alias: str | None


@dataclass(eq=False)
class Unnest(Node):
    values: list[Node]
    has_ordinality: bool


@dataclass(eq=False)
class Source(Node):
    of: Name | Query | Unnest
    alias: str = ""
    columns: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Join(Node):
    kind: str
    source: Source
    on: Node | None = None
    using: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Grouping(Node):
    """One element of GROUP BY. `kind` is "", "cube", "rollup" or "grouping sets"."""

    kind: str
    sets: list[list[Node]]


@dataclass(eq=False)
class Select(Node):
    items: list[Item]
    is_distinct: bool = False
    source: Source | None = None
    joins: list[Join] = field(default_factory=list)
    where: Node | None = None
    group: list[Grouping] = field(default_factory=list)
    having: Node | None = None
    windows: list[Window] = field(default_factory=list)
    window_names: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Combination(Node):
    """`operator` is such as "union all", or "values" for the union of its rows."""

    operator: str
    parts: list[Query]


@dataclass(eq=False)
class Query(Node):
    body: Select | Combination | Query
    named: list[Source] = field(default_factory=list)
    order: list[Sort] = field(default_factory=list)
    offset: int = 0
    limit: int | None = None
    keeps_ties: bool = False


@dataclass(eq=False)
class Statement(Node):
    """`verb` is "" for a plain query."""

    query: Query
    verb: str = ""
    table: Name | None = None
    # The names that follow FROM or JOIN anywhere in it, in small letters.
    sources: set[str] = field(default_factory=set)
    columns: list[str] = field(default_factory=list)
