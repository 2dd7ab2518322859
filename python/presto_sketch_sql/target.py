"""What a translation knows of the server and of the engine."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .datatypes import Type
from .zones import NOT_GIVEN

ROUTES = ("patched", "helper", "sql")
ENGINES = ("presto", "trino")
OLDEST = (25, 8)


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    # ClickHouse's type, without Nullable, LowCardinality or SimpleAggregateFunction.
    held_as: str
    # How to read `{}` as the type that a translation expects.
    reading: str = "{}"
    is_nullable: bool = True
    is_state: bool = False
    # The function of a SimpleAggregateFunction.
    merged_by: str | None = None

    @property
    def is_key(self) -> bool:
        return not self.is_state and not self.merged_by


@dataclass(frozen=True)
class Table:
    # Empty for the default one.
    database: str
    name: str
    # None if there is no server to ask.
    columns: list[Column] | None
    is_roll_up: bool = False
    # Whether its hidden column tells how many of the source's rows each row stands for.
    counts_rows: bool = False
    has_array_join: bool = False
    # Why no query may read it, if so.
    problem: str = ""


@dataclass(frozen=True)
class Target:
    route: str
    engine: str | None = None
    version: tuple[int, int] = OLDEST
    # The time zone of the engine's sessions.
    zone: str = NOT_GIVEN
    # The catalog and the schema whose tables are in ClickHouse's default database.
    catalog: str | None = None
    schema: str | None = None
    # Takes a database, or "", and a name. With none, a sketch column holds bytes, or on the route "sql" states.
    find_table: Callable[[str, str], Table | None] | None = None
    # ClickHouse's name for each catalog, schema and table that `presto-sketch.toml` has.
    new_names: dict[tuple[str, ...], str] = field(default_factory=dict)
    allows_unproven: bool = False
    # False for functions that an earlier release installed, which lack the aggregates that end in By.
    takes_keys: bool = True
    # With no `catalog`: for each schema and table, the catalog that the queries so far have named.
    catalogs_seen: dict[tuple[str, str], str] = field(default_factory=dict)
