"""What a ClickHouse server says of its functions and tables."""

import functools
import re

from sqlglot import exp
from sqlglot.errors import SqlglotError

from .clickhouse import Client
from .kinds import KINDS, Sketch
from .target import Column, Table

# sqlglot's Trino knows these by other names.
PRESTOS = {exp.DType.DATE32: exp.DType.DATE, exp.DType.DATETIME64: exp.DType.TIMESTAMP}


class Server:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.find_table = functools.cache(self._find_table)

    def route(self) -> str | None:
        sql = "SELECT name, is_aggregate FROM system.functions WHERE name IN ('prestoHLLUnion', 'prestoHLLUniqMerge')"
        found = {name: is_aggregate == "1" for name, is_aggregate in self.client.texts(sql)}
        if "prestoHLLUnion" in found:
            return "patched" if found["prestoHLLUnion"] else "helper"
        return "sql" if found else None

    def check(self, sql: str) -> None:
        """Raises the server's error if it cannot analyse the query."""
        self.client.rows(f"EXPLAIN QUERY TREE {sql}")

    def _find_table(self, database: str, name: str) -> Table | None:
        """Presto's names have no letter case. Of several that fit, only the one in small letters is taken."""
        sql = f"""SELECT database, name, engine, engine_full FROM system.tables WHERE lower(name) = {_text(name)}
            AND if({_text(database)} = '', database = currentDatabase(), lower(database) = {_text(database)})"""
        found = self.client.texts(sql)
        found = [it for it in found if len(found) == 1 or it[1] == name and database in ("", it[0])]
        if not found:
            return None
        own_database, own_name, engine, definition = found[0]
        sql = f"""SELECT name, type, comment FROM system.columns
            WHERE database = {_text(own_database)} AND table = {_text(own_name)}
            AND name != '_load' ORDER BY position"""
        rows = self.client.texts(sql)
        is_roll_up = "AggregatingMergeTree" in engine
        if engine == "Distributed":
            shard_database, shard_name = re.findall(r"'((?:[^'\\]|\\.)*)'", definition)[1:3]
            shard = self.find_table(shard_database.lower(), shard_name.lower()) if shard_name != own_name else None
            is_roll_up = bool(shard and shard.is_roll_up)
        columns = {row[0].lower(): _column(*row) for row in rows}
        return Table(database and own_database, own_name, columns, is_roll_up)


def _text(text: str) -> str:
    return exp.Literal.string(text).sql("clickhouse")


def _column(name: str, type_name: str, comment: str) -> Column:
    wrapper = re.fullmatch(r"(Simple)?AggregateFunction\((?:\d+, )?(\w+(?:\(.*?\))?), (.*)\)", type_name, re.DOTALL)
    is_simple, function, type_name = wrapper.groups() if wrapper else (None, "", type_name)
    is_state = bool(wrapper and not is_simple)
    by_type = re.match(r"(?:presto|trino)(K?HLL|(?:Set|T|Q)Digest)", function)
    by_comment = re.search(r"Presto ([\w-]+)s\b", comment)
    kind = by_type[1] if by_type else KINDS.get(by_comment[1].lower().replace("-", "")) if by_comment else None
    kind = "HLL" if function.startswith("uniqCombined64StateOrDefault") else kind
    data_type = exp.DataType.build("unknown") if is_state else _prestos_type(type_name)
    if kind and (is_state or data_type.is_type("text")):
        data_type = Sketch(kind, "stored").as_type()
    return Column(name, data_type, is_state, function if is_simple else None)


def _prestos_type(type_name: str) -> exp.DataType:
    try:
        parsed = exp.DataType.build(re.sub(r"^LowCardinality\((.*)\)$", r"\1", type_name), dialect="clickhouse")
    except SqlglotError:
        return exp.DataType.build("unknown")
    if parsed.this in PRESTOS:
        return exp.DataType.build(PRESTOS[parsed.this])
    return exp.DataType.build("bigint") if parsed.is_type(*exp.DataType.INTEGER_TYPES) else parsed
