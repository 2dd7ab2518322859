"""What a ClickHouse server says of its functions and tables."""

import functools
import re
from dataclasses import replace

from .clickhouse import Client
from .datatypes import BIGINT, HELD_AS, MAX_DIGITS, SKETCHES, UNKNOWN, VARBINARY, VARCHAR, Type, decimal
from .target import Column, Table, Target
from .text import identifier, quoted
from .zones import NAMES_OF_UTC

SAME = ("tinyint", "smallint", "integer", "bigint", "real", "double", "boolean", "varchar", "date", "uuid")
# For each of ClickHouse's types: Trino's, and how to read a column as that.
READINGS = {HELD_AS[name]: (Type(name), "{}") for name in SAME} | {
    "UInt8": (Type("smallint"), "{}"),
    "UInt16": (Type("integer"), "{}"),
    "UInt32": (BIGINT, "{}"),
    "UInt64": (BIGINT, "accurateCast({}, 'Nullable(Int64)')"),
    "Date": (Type("date"), "toDate32({})"),
}
READ_OTHER_TABLES = ("View", "MaterializedView", "Merge", "Buffer")


class Server:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.find_table = functools.cache(self._find_table)

    def described(self, target: Target) -> Target:
        if (route := self._route()) is None:
            raise ValueError("the server has none of our functions; run `presto-sketch install-functions`")
        takes_keys = bool(self.client.texts("SELECT name FROM system.functions WHERE name = 'prestoHLLUnionBy'"))
        return replace(target, route=route, version=self._version(), find_table=self.find_table, takes_keys=takes_keys)

    def _route(self) -> str | None:
        sql = "SELECT name, is_aggregate FROM system.functions WHERE name IN ('prestoHLLUnion', 'prestoHLLUniqMerge')"
        found = {name: is_aggregate for name, is_aggregate in self.client.texts(sql)}
        if "prestoHLLUnion" in found:
            return "patched" if found["prestoHLLUnion"] == "1" else "helper"
        return "sql" if found else None

    def _version(self) -> tuple[int, int]:
        year, month, *_ = self.client.texts("SELECT version()")[0][0].split(".")
        return int(year), int(month)

    @functools.cached_property
    def zone(self) -> str:
        return self.client.texts("SELECT timezone()")[0][0]

    def check(self, sql: str, only_syntax: bool = False) -> None:
        """Raises the server's error if it cannot plan the query."""
        self.client.run(f"EXPLAIN {'AST ' * only_syntax}{sql}")

    def _find_table(self, database: str, name: str) -> Table | None:
        """Presto's names have no letter case. Of several that fit, only the one that is spelled so is taken."""
        place = f"lowerUTF8(database) = {quoted(database.lower())}" if database else "database = currentDatabase()"
        sql = "SELECT database, name, engine, engine_full FROM system.tables"
        found = self.client.texts(f"{sql} WHERE lowerUTF8(name) = {quoted(name.lower())} AND {place}")
        found = [it for it in found if len(found) == 1 or it[1] == name and database in ("", it[0])]
        if not found:
            return None
        own_database, own_name, engine, definition = found[0]
        rows = self.client.texts(f"""SELECT name, type, comment FROM system.columns
            WHERE database = {quoted(own_database)} AND table = {quoted(own_name)} ORDER BY position""")
        counts_rows = any(row[0] == "_load" and "sumMap" in row[1] for row in rows)
        rows = [row for row in rows if row[0] != "_load"]
        merges = any("AggregateFunction(" in row[1] for row in rows)
        is_roll_up = "AggregatingMergeTree" in engine
        if engine == "Distributed":
            shard_database, shard_name = re.findall(r"'((?:[^'\\]|\\.)*)'", definition)[1:3]
            is_itself = (shard_database or own_database, shard_name) == (own_database, own_name)
            shard = None if is_itself else self.find_table(shard_database, shard_name)
            is_roll_up = shard.is_roll_up if shard else merges
        table = Table(
            database and own_database, own_name, [self._column(*row) for row in rows], is_roll_up, counts_rows
        )
        if merges and engine in READ_OTHER_TABLES:
            return replace(table, problem="it shows a roll-up's rows before they are merged; query the roll-up itself")
        return replace(table, has_array_join=engine == "View" and self._has_array_join(own_database, own_name))

    def _has_array_join(self, database: str, view: str) -> bool:
        plan = f"EXPLAIN actions = 1 SELECT count() FROM {identifier(database)}.{identifier(view)}"
        return any("ARRAY JOIN" in line for line, *_ in self.client.texts(plan))

    def _column(self, name: str, held_as: str, comment: str) -> Column:
        wrapper = re.fullmatch(r"(Simple)?AggregateFunction\((?:\d+, )?(\w+(?:\(.*?\))?), (.*)\)", held_as, re.DOTALL)
        is_simple, function, held_as = wrapper.groups() if wrapper else (None, "", held_as)
        is_state = bool(wrapper and not is_simple)
        of, reading = (UNKNOWN, "{}") if is_state else self._reading(_bare(held_as))
        if (kind := _kind(function, comment)) and (is_state or of == VARCHAR):
            of = Type(kind, detail="stored")
        elif of == VARCHAR and comment.lower().startswith("varbinary"):
            of = VARBINARY
        is_nullable = "Nullable(" in held_as or of.is_sketch
        return Column(name, of, _bare(held_as), reading, is_nullable, is_state, function if is_simple else None)

    def _reading(self, held_as: str) -> tuple[Type, str]:
        name, _, inner = held_as.removesuffix(")").partition("(")
        parts = _split(inner)
        if name == "Decimal" and int(parts[0]) <= MAX_DIGITS:
            return decimal(int(parts[0]), int(parts[1])), "{}"
        if name.startswith("Enum"):
            return VARCHAR, "toString({})"
        if name in ("DateTime", "DateTime64"):
            digits = int(parts.pop(0)) if name == "DateTime64" else 0
            # In another zone, nothing tells whether Trino's column had the instant or the clock's reading.
            if digits <= 6 and (parts[0].strip("'") if parts else self.zone).upper() in NAMES_OF_UTC:
                return Type("timestamp"), "{}" if digits == 6 and parts else "toDateTime64({}, 6, 'UTC')"
        if name in ("Array", "Map", "Tuple"):
            named = [re.fullmatch(r"(?:(\w+|`[^`]*`) )?([A-Z].*)", it, re.DOTALL) for it in parts]
            items = [self._reading(_bare(it[2])) if it else (UNKNOWN, "") for it in named]
            if all(reading == "{}" for _, reading in items):
                fields = tuple((it[1] or "").strip("`").lower() for it in named if it and name == "Tuple")
                return Type(
                    "row" if name == "Tuple" else name.lower(), parts=tuple(of for of, _ in items), fields=fields
                ), "{}"
        return READINGS.get(held_as, (UNKNOWN, "{}"))


def _bare(held_as: str) -> str:
    wrapper = re.fullmatch(r"(?:Nullable|LowCardinality)\((.*)\)", held_as, re.DOTALL)
    return _bare(wrapper[1]) if wrapper else held_as


def _split(arguments: str) -> list[str]:
    parts, depth = [""], 0
    for letter in arguments:
        depth += (letter == "(") - (letter == ")")
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [it.strip() for it in parts if it]


def _kind(function: str, comment: str) -> str | None:
    """From a state's function, or from the comment that an import writes."""
    if function.startswith("uniqCombined64StateOrDefault"):
        return "hyperloglog"
    by_type = re.match(r"(?:presto|trino)(K?HLL|(?:Set|T|Q)Digest)", function)
    by_comment = re.search(r"Presto ([\w-]+)s\b", comment)
    written = by_comment[1].lower().replace("-", "") if by_comment else ""
    return next(
        (kind for kind, short in SKETCHES.items() if (short == by_type[1] if by_type else kind == written)), None
    )
