"""`presto-sketch-sql`. Exit status: 0, 1 for a difference or an error, and 2 for wrong usage."""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import TokenType

from . import cells, web
from .clickhouse import Client
from .dialects import PrestoSketches, translate
from .engine import Engine
from .server import Server
from .target import ENGINES, ROUTES, Target, Untranslatable

FAILURES = (OSError, ValueError)
DIFFERENCES_SHOWN = 5


def _address(url: str) -> str:
    try:
        return web.address(url)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="presto-sketch-sql", description="Presto and Trino queries for ClickHouse.")
    commands = parser.add_subparsers(dest="command", required=True)
    translating = commands.add_parser("translate", help="print the queries for a ClickHouse server")
    translating.add_argument("files", nargs="*", type=Path, metavar="FILE", help="default: standard input")
    where = translating.add_mutually_exclusive_group(required=True)
    where.add_argument("--url", type=_address, help="ClickHouse's HTTP address")
    where.add_argument("--route", choices=ROUTES, help="with no --url: the kind of server to write for")
    comparing = commands.add_parser("compare", help="run the queries on both sides, and compare the answers")
    comparing.add_argument("folder", type=Path, help="a folder of .sql files, or one file")
    comparing.add_argument("--url", type=_address, default="http://localhost:8123", help="ClickHouse's HTTP address")
    comparing.add_argument("--presto-url", type=_address, required=True, help="the coordinator of Presto or Trino")
    comparing.add_argument(
        "--presto-user", default=os.environ.get("PRESTO_USER"), help="the password is in PRESTO_PASSWORD"
    )
    comparing.add_argument("--presto-ca-file", help="PEM certificates to trust for the coordinator")
    comparing.add_argument("--catalog", help="the queries' catalog")
    comparing.add_argument("--tolerance", type=float, default=0, help="the relative difference to allow, such as 0.02")
    for command in (translating, comparing):
        command.add_argument("--engine", choices=ENGINES, help="the engine that the queries were written for")
        command.add_argument("--schema", help="the Presto schema whose tables are now in --database")
        command.add_argument("--database", help="ClickHouse's database, if not the user's default")
        command.add_argument(
            "--user", default=os.environ.get("CLICKHOUSE_USER"), help="the password is in CLICKHOUSE_PASSWORD"
        )
        command.add_argument("--ca-file", help="PEM certificates to trust for ClickHouse")
    return parser


class Statement:
    """One of a file's queries."""

    def __init__(self, file: str, text: str, start: int, end: int) -> None:
        self.file, self.text, self.start, self.sql = file, text, start, text[start:end]
        self.place = f"{Path(file).name}:{text.count(chr(10), 0, start) + 1}"

    def translated(self, target: Target, server: Server | None) -> str:
        try:
            [query] = PrestoSketches().parse(self.sql)
            sql = translate(query, target) if query else ""
        except Untranslatable as error:
            raise ValueError(self._pointing(error.start or 0, str(error))) from None
        except ParseError as error:
            first = error.errors[0]
            start = sum(map(len, self.sql.splitlines(keepends=True)[: first["line"] - 1])) + first["col"]
            raise ValueError(self._pointing(start - len(first["highlight"]), first["description"])) from None
        except SqlglotError as error:
            raise ValueError(self._pointing(0, str(error))) from None
        try:
            if server:
                server.check(sql)
        except web.ServerError as error:
            raise ValueError(self._pointing(0, f"ClickHouse refuses its translation: {error!s:.600}")) from None
        return sql

    def _pointing(self, offset: int, cause: str) -> str:
        *earlier, before = self.text[: self.start + max(offset, 0)].split("\n")
        line = self.text.split("\n")[len(earlier)]
        indent = " " * len(before.expandtabs())
        return f"{self.file}:{len(earlier) + 1}:{len(before) + 1}: {cause}\n    {line.expandtabs()}\n    {indent}^"


def _statements(path: Path | None) -> Iterator[Statement]:
    file = str(path or "<stdin>")
    try:
        text = (path.read_bytes() if path else sys.stdin.buffer.read()).decode("utf-8-sig").replace("\r\n", "\n")
        tokens = PrestoSketches().tokenize(text)
    except (UnicodeError, SqlglotError) as error:
        raise ValueError(f"{file}: {error}") from None
    for is_end, group in groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON):
        if not is_end:
            own = list(group)
            yield Statement(file, text, own[0].start, own[-1].end + 1)


def _connect(options: argparse.Namespace, engine: str | None) -> tuple[Target, Server | None]:
    if not options.url:
        return Target(options.route, engine, options.schema), None
    password = os.environ.get("CLICKHOUSE_PASSWORD", "")
    server = Server(Client(options.url, options.database, options.user, password, options.ca_file))
    if (route := server.route()) is None:
        raise ValueError("the server has none of our functions; run `presto-sketch install-functions`")
    return Target(route, engine, options.schema, server.find_table), server


def _translate(options: argparse.Namespace) -> int:
    """Prints nothing unless every query is translated."""
    target, server = _connect(options, options.engine)
    queries, errors = [], []
    for statement in (it for path in options.files or [None] for it in _statements(path)):
        try:
            queries.append(f"-- {statement.place}\n" * (len(options.files) > 1) + statement.translated(target, server))
        except ValueError as error:
            errors.append(str(error))
    if errors or not queries:
        raise ValueError("\nerror: ".join(errors) or "there is no query")
    print(";\n\n".join(queries) + ";")
    return 0


def _compare(options: argparse.Namespace) -> int:
    found = sorted(it for it in options.folder.rglob("*") if it.suffix.lower() == ".sql")
    statements = [it for path in (found if options.folder.is_dir() else [options.folder]) for it in _statements(path)]
    if not statements:
        raise ValueError(f"{options.folder} has no .sql file with a query")
    presto = (options.presto_user, options.presto_ca_file, options.catalog, options.schema)
    engine = Engine(options.presto_url, options.engine, *presto)
    target, server = _connect(options, engine.name)
    assert server
    name, width = engine.name.title(), max(len(it.place) for it in statements)
    print(f"{'Query':{width}}  {'Equal':>9}  {'Different':>9}  {name:>9}  ClickHouse")
    all_equal = all_different = failed = 0
    for statement in statements:
        try:
            sql, start = statement.translated(target, server), time.monotonic()
            (columns, theirs), middle = engine.rows(statement.sql), time.monotonic()
            ours, end = server.client.rows(sql)[1], time.monotonic()
            equal, differences = cells.compare(columns, theirs, ours, options.tolerance)
        except FAILURES as error:
            print(f"{statement.place:{width}}  failed: {error}", flush=True)
            failed += 1
            continue
        times = f"{middle - start:7.2f} s  {end - middle:8.2f} s"
        print(f"{statement.place:{width}}  {equal:9,}  {len(differences):9,}  {times}", flush=True)
        for column, a, b, row in differences[:DIFFERENCES_SHOWN]:
            print(f"    {column}: {a!s:.80} in {name}, {b!s:.80} in ClickHouse, in the row {row!s:.160}")
        all_equal, all_different = all_equal + equal, all_different + len(differences)
    print(f"{all_equal:,} cells are equal, and {all_different:,} differ. {failed} of {len(statements)} queries failed.")
    return int(bool(all_different or failed))


def main() -> int:
    options = _parser().parse_args()
    try:
        return _translate(options) if options.command == "translate" else _compare(options)
    except FAILURES as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
