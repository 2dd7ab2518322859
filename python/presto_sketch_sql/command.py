"""`presto-sketch-sql`. Exit status: 0, 1 for a difference, a refusal or an error, and 2 for wrong usage."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from . import comparing, config, listing, translating, web, zones
from .clickhouse import Client
from .engine import Engine
from .refusal import Unfit
from .server import Server
from .target import ENGINES, ROUTES, Target
from .translator import Translator


def _checked(read: Callable[[str], object]) -> Callable[[str], object]:
    """argparse would repeat a wrong value, which may hold a password."""

    def checked(text: str) -> object:
        try:
            return read(text)
        except (Unfit, ValueError) as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


def _share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise ValueError("give a share from 0 to below 1, such as 0.02")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    address = _checked(web.address)
    parser = argparse.ArgumentParser(prog="presto-sketch-sql", description="Presto and Trino queries for ClickHouse.")
    commands = parser.add_subparsers(dest="command", required=True)
    translate = commands.add_parser("translate", help="write the statements for a ClickHouse server")
    translate.add_argument("files", nargs="*", type=Path, metavar="FILE", help="or a folder; default: standard input")
    translate.add_argument("--out", type=Path, metavar="FOLDER", help="write a file for each, and go on past refusals")
    where = translate.add_mutually_exclusive_group()
    where.add_argument("--url", type=address, help="ClickHouse's HTTP address")
    where.add_argument("--route", choices=ROUTES, help="with no --url: the kind of server to write for")
    compare = commands.add_parser("compare", help="run the queries on both sides, and compare the answers")
    compare.add_argument("files", nargs="+", type=Path, metavar="FILE", help="or a folder")
    compare.add_argument("--url", type=address, help="ClickHouse's HTTP address; default: http://localhost:8123")
    compare.add_argument("--tolerance", type=_checked(_share), default=0, help="for values from digests, such as 0.02")
    compare.add_argument("--allow-empty", action="store_true", help="pass a query whose answers are both empty or NULL")
    compare.add_argument("--json", action="store_true", help="print the results as JSON")
    commands.add_parser("list", help="print every construct that is translated, with its types")
    for command in (translate, compare):
        add = command.add_argument
        add("--config", type=Path, metavar="FILE", help=f"addresses and tables' new names; default: {config.DEFAULT}")
        add("--database", help="ClickHouse's database, if not the user's default")
        add("--user", default=os.environ.get("CLICKHOUSE_USER"), help="the password is in CLICKHOUSE_PASSWORD")
        add("--ca-file", help="PEM certificates to trust for ClickHouse")
        add("--presto-url", type=address, help="the coordinator of Presto or Trino, which tells its kind and time zone")
        add("--presto-user", default=os.environ.get("PRESTO_USER"), help="the password is in PRESTO_PASSWORD")
        add("--presto-ca-file", help="PEM certificates to trust for the coordinator")
        add("--engine", choices=ENGINES, help="the engine that the queries were written for")
        add("--time-zone", type=_checked(zones.known), help="that of their sessions; default: that of --presto-url")
        add("--catalog", help="the queries' catalog")
        add("--schema", help="the queries' schema, whose tables are now in --database")
        add("--unproven", action="store_true", help="let through what is not proven, with a warning for each")
    return parser


def _options() -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args()
    if options.command == "list":
        return options
    try:
        file = config.read(options.config)
    except ValueError as error:
        parser.error(str(error))
    options.new_names = file.new_names
    for name, value in file.options.items():
        # --route asks no server.
        if getattr(options, name) is None and not (name.endswith("url") and getattr(options, "route", None)):
            setattr(options, name, value)
    if options.command == "compare":
        options.url = options.url or "http://localhost:8123"
        if not options.presto_url:
            parser.error(f"compare needs --presto-url, or {config.DEFAULT}")
    if options.command == "translate":
        if not options.url and not options.route:
            parser.error(f"translate needs --url, --route or {config.DEFAULT}")
        if options.out and not options.files:
            parser.error("--out needs files or a folder")
    return options


def _engine(options: argparse.Namespace) -> Engine | None:
    """None if translate has been told all that it would ask."""
    if not options.presto_url or options.command == "translate" and options.engine and options.time_zone:
        return None
    session = (options.catalog, options.schema, options.time_zone)
    try:
        engine = Engine(options.presto_url, options.engine, options.presto_user, options.presto_ca_file, *session)
        options.time_zone = options.time_zone or engine.zone()
    except OSError as error:
        way_out = "; with --engine and --time-zone it is not asked" * (options.command == "translate")
        raise OSError(f"{error}{way_out}") from None
    return engine


def _translator(options: argparse.Namespace, engine: Engine | None) -> Translator:
    target = Target(
        route=getattr(options, "route", None) or "",
        engine=engine.name if engine else options.engine,
        zone=options.time_zone or zones.NOT_GIVEN,
        catalog=options.catalog,
        schema=options.schema,
        new_names=options.new_names,
        allows_unproven=options.unproven,
    )
    if target.route:
        return Translator(target, None)
    password = os.environ.get("CLICKHOUSE_PASSWORD", "")
    server = Server(Client(options.url, options.database, options.user, password, options.ca_file))
    return Translator(server.described(target), server)


def main() -> int:
    options = _options()
    try:
        if options.command == "list":
            print(listing.in_full())
            return 0
        engine = _engine(options)
        translator = _translator(options, engine)
        if engine and options.command == "compare":
            return comparing.run(
                options.files, translator, engine, options.tolerance, options.allow_empty, options.json
            )
        if options.out:
            return translating.to_folder(options.files, translator, options.out)
        return translating.to_output(options.files, translator)
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
