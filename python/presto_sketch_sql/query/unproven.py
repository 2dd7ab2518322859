"""`--unproven`: what the table lacks is left to sqlglot, which spells it for ClickHouse and may change its meaning."""

import re
from typing import TYPE_CHECKING

from ..datatypes import BOOLEAN, UNKNOWN, Type
from ..refusal import Refusal
from ..syntax import tree
from ..table import BY_NAME
from ..table.entry import Call, Context
from ..values import Value
from . import tables

if TYPE_CHECKING:
    from sqlglot import exp

# Even unproven, these would only be nonsense.
NEVER = ("a template", "an unfinished statement")


def call(refusal: Refusal, node: tree.Call, given: Call, arguments: list[Value]) -> Value:
    """One call, whose arguments keep their own translations. Raises `refusal` unless that is allowed."""
    is_plain = not (given.order or given.filter or given.is_distinct or given.ignores_nulls)
    has_sketch = any(it.type.is_sketch or it.type.name == "function" for it in arguments) or bool(
        node.to and node.to.is_sketch
    )
    if not given.context.target.allows_unproven or not is_plain or has_sketch:
        raise refusal from None
    entries = BY_NAME.get(node.name, [])
    if entries and entries[0].group == "Sketches":
        raise refusal from None
    is_text = [isinstance(it.constant, str) for it in arguments]
    names = [
        "'" + it.constant.replace("'", "''") + "'" if is_text[place] else f"_argument{place}_"
        for place, it in enumerate(arguments)
    ]
    if node.to:
        sql = f"{'TRY_CAST' if node.name == 'try_cast' else 'CAST'}({names[0]} AS {node.to})"
    elif entries and entries[0].form and node.name not in ("case", "and", "or"):
        sql = entries[0].spelled(names)
    else:
        sql = f"{node.name}({', '.join(names)})"
    sql = _spelled(_read(sql, refusal), refusal)
    # sqlglot writes some names in capitals, which ClickHouse does not know.
    sql = node.name + sql[len(node.name) :] if not node.to and sql.startswith(f"{node.name.upper()}(") else sql
    given.context.unproven[refusal.start] = refusal
    sql = re.sub(r"_argument(\d+)_", lambda it: str(arguments[int(it[1])]), sql) + str(given.over or "")
    is_test = bool(entries) and all(it.result == "boolean" for it in entries)
    return Value(sql, _plain(node.to) if node.to else BOOLEAN if is_test else UNKNOWN)


def _plain(of: Type) -> Type:
    return UNKNOWN if not of.can_be_held else Type(of.name) if of.name == "varchar" else of


def statement(refusal: Refusal, sql: str, context: Context) -> tuple[str, bool]:
    """A whole query with no sketch in it, and whether it has ORDER BY. Raises `refusal` unless that is allowed."""
    if not context.target.allows_unproven or refusal.subject in NEVER:
        raise refusal from None
    from sqlglot import exp

    query = _read(sql, refusal)
    sketchy = {name for name, entries in BY_NAME.items() if entries[0].group == "Sketches"}
    # ClickHouse has functions of some of these names, which count in other ways.
    if not isinstance(query, exp.Query) or sketchy & {*re.findall(r"(\w+)\s*\(", sql.lower())}:
        raise refusal from None
    for table in query.find_all(exp.Table):
        if any(source[-1] == table.name.lower() for source in context.target.new_names):
            _rename(table, refusal, context)
        elif table.db.lower() == (context.target.schema or "").lower():
            table.set("db", None)
            table.set("catalog", None)
    whole = Refusal(f"{refusal.subject}, and so the whole query,", refusal.cause, refusal.start)
    context.unproven = {whole.start: whole}
    return _spelled(query, refusal), bool(query.args.get("order"))


def _rename(table: "exp.Table", refusal: Refusal, context: Context) -> None:
    from sqlglot import exp

    if any(it.alias.lower() == table.name.lower() for it in table.root().find_all(exp.CTE)):
        raise refusal from None
    database, name = tables.locate(tree.Name(refusal.start or 0, [it.name for it in table.parts]), context)
    table.replace(exp.table_(name, db=database or None, alias=table.alias_or_name))


def _read(sql: str, refusal: Refusal) -> "exp.Expr":
    # It takes longer to import than most translations take.
    import sqlglot

    try:
        return sqlglot.parse_one(sql, read="trino")
    except (sqlglot.errors.SqlglotError, ValueError):
        raise refusal from None


def _spelled(expression: "exp.Expr", refusal: Refusal) -> str:
    from sqlglot.errors import ErrorLevel, SqlglotError

    try:
        return expression.sql("clickhouse", unsupported_level=ErrorLevel.RAISE, comments=False)
    except SqlglotError:
        raise refusal from None
