"""Which of ClickHouse's tables a name in Trino's query means."""

from .. import text
from ..refusal import Refusal
from ..syntax.tree import Name
from ..table.entry import Context
from ..target import Table, Target


def locate(name: Name, context: Context) -> tuple[str, str]:
    """ClickHouse's database, or "" for the default one, and the table's name."""
    target = context.target
    if len(name.parts) > 3:
        raise Refusal(".".join(name.parts), "a table's name has at most three parts", name.start)
    catalog, schema, table = ["", "", *name.lowered][-3:]
    if new_name := _new_name(name, target):
        return "", new_name
    database = "" if schema == (target.schema or "").lower() else schema
    for source, new_name in target.new_names.items():
        if not database and new_name.lower() == table:
            cause = f"ClickHouse's {new_name} is from {'.'.join(source)}"
            raise Refusal(f"the table {'.'.join(name.parts)}", cause, name.start)
    if target.catalog and catalog not in ("", target.catalog.lower()):
        cause = f"ClickHouse has no catalogs, and its tables are those of {target.catalog}"
        raise Refusal(f"a table in the catalog {catalog}", cause, name.start)
    if not target.catalog:
        here = context.catalogs.setdefault((database, table), catalog)
        earlier = catalog and target.catalogs_seen.setdefault((database, table), catalog)
        if catalog != here or catalog != earlier:
            cause = f"{table} may be two tables; say with --catalog whose tables ClickHouse has"
            raise Refusal("a table of one name in two catalogs", cause, name.start)
    return database, table


def _new_name(name: Name, target: Target) -> str | None:
    """A part that neither the query nor the session gives may be anything, as long as only one table fits."""
    session = [(it or "").lower() for it in (target.catalog, target.schema)]
    parts = [*session[: 3 - len(name.parts)], *name.lowered]
    fitting = [it for it in target.new_names if all(part in ("", own) for part, own in zip(parts, it, strict=True))]
    if fitting[1:]:
        cause = f"it may be {' or '.join('.'.join(it) for it in fitting)}; give --catalog and --schema"
        raise Refusal(f"the table {'.'.join(name.parts)}", cause, name.start)
    return target.new_names[fitting[0]] if fitting else None


def find(name: Name, context: Context) -> Table:
    database, own_name = locate(name, context)
    if context.target.find_table is None:
        return Table(database, own_name, None)
    if table := context.target.find_table(database, own_name):
        return table
    way_out = f"; if it is in --database, add --schema {database}" if database else ""
    raise Refusal(f"the table {'.'.join(name.parts)}", f"the server has none of that name{way_out}", name.start)


def written(database: str, name: str) -> str:
    return ".".join(map(text.identifier, filter(None, (database, name))))
