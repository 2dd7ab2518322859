"""A whole statement: a query whose answer a client sees, a view, or an INSERT."""

from dataclasses import dataclass, replace

from .. import text, zones
from ..datatypes import BOOLEAN, SKETCHES, Type
from ..refusal import Refusal, Unfit
from ..syntax import tree
from ..syntax.queries import parse
from ..table import clauses
from ..table.entry import Context, Entry
from ..table.sketches import on_route
from ..target import Column, Table, Target
from ..values import Value, without_empty
from . import tables, unproven
from .draft import Draft, Output
from .expressions import Expressions
from .queries import Queries
from .scope import Scope


@dataclass
class Translation:
    sql: str
    # The same without INSERT or CREATE VIEW.
    query: str
    context: Context
    # None where `--unproven` let the whole statement through.
    outputs: list[Output] | None = None
    # For each key of ORDER BY, its column if it is one.
    order: tuple[int | None, ...] = ()

    @property
    def used(self) -> set[Entry]:
        return self.context.used


def translate(source: str, target: Target, start: int = 0, end: int | None = None) -> Translation:
    """Raises a Refusal, whose place is an offset in `source`."""
    context, end = Context(target), len(source) if end is None else end
    try:
        return _statement(parse(source, start, end), context)
    except RecursionError:
        raise Refusal("a statement that is nested so deeply", start=start) from None
    except Refusal as refusal:
        sql, is_ordered = unproven.statement(refusal, source[start:end], context)
        return Translation(sql, sql, context, order=(None,) * is_ordered)


def _statement(statement: tree.Statement, context: Context) -> Translation:
    context.source_names = statement.sources | {it.lower() for it in context.target.new_names.values()}
    draft = Queries(context)(statement.query)
    places = {it.value.sql: place for place, it in enumerate(draft.outputs)}
    order = tuple(places.get(it.value.sql) for it in draft.order)
    outputs, head = draft.outputs, ""
    if statement.table and statement.verb == "insert into":
        clauses.admit(context, "INSERT", statement.start)
        table = tables.find(statement.table, context)
        columns = _inserted_columns(statement, table, draft)
        names = ", ".join(text.identifier(it.name) for it in columns)
        head = f"INSERT INTO {tables.written(table.database, table.name)} ({names})\n"
        query = _rows_for(columns, draft, context)
    else:
        if statement.table:
            clauses.admit(context, "CREATE VIEW", statement.start)
            head = f"{statement.verb.upper()} {tables.written(*tables.locate(statement.table, context))} AS\n"
        shown = replace(draft, outputs=[_shown(it, context, is_view=bool(head)) for it in outputs])
        query = shown.sql(_names(outputs), is_last=True)
    # A join's filter can make ClickHouse call the helper before WHERE, and the aggregate then fails.
    if context.has_join and context.has_keyed_form and context.target.version >= (25, 10):
        context.settings["enable_join_runtime_filters"] = 0
    settings = ", ".join(f"{name} = {value}" for name, value in context.settings.items())
    query = text.tidied(query) + (f"\nSETTINGS {settings}" if settings else "")
    return Translation(head + query, query, context, outputs, order)


def _names(outputs: list[Output]) -> list[str]:
    names = [it.name or f"_col{place}" for place, it in enumerate(outputs)]
    first: dict[str, str] = {}
    for name, output in zip(names, outputs, strict=True):
        if first.setdefault(name, output.value.sql) != output.value.sql:
            raise Refusal(
                "a second column of one name", f"ClickHouse allows only one {name}; give it an alias", output.start
            )
    return names


def _shown(output: Output, context: Context, is_view: bool) -> Output:
    """As Trino's client would see it. A view's types also tell later translations what its columns are."""
    value, of = output.value, output.value.type
    try:
        if of.name == "time text":
            raise Unfit("a column does not tell its digits of a second; cast the timestamp to timestamp(3) first")
        if not of.can_be_held and of.name != "unknown" or any(_has_zone(it) for it in of.parts):
            raise Unfit("ClickHouse has no such type")
        if of.is_sketch and context.target.route == "sql":
            raise Unfit("sketches as bytes need the helper")
        if is_view and (value.absent or _has_zone(of)):
            raise Unfit("a view's column cannot keep its zone, or be a NULL array or map")
        if _has_zone(of) and zones.fixed_seconds(of.detail) is not None:
            raise Unfit("ClickHouse has no zone for an offset; cast it to timestamp")
    except Unfit as cause:
        raise Refusal(f"a result of {of}", str(cause), output.start) from None
    if _has_zone(of):
        value = value.having(f"toTimeZone({value}, {text.quoted(of.detail)})")
    elif is_view and (of.is_integer or of.name == "decimal"):
        value = value.having(f"CAST({value} AS {of.held_as()})")
    elif of == BOOLEAN and value.constant is None:
        value = value.having(f"toBool({value})")
    return output._replace(value=without_empty(value))


def _has_zone(of: Type) -> bool:
    return of.name == "timestamptz" and of.detail != "UTC" or any(map(_has_zone, of.parts))


def _inserted_columns(statement: tree.Statement, table: Table, draft: Draft) -> list[Column]:
    if table.columns is None:
        raise Refusal("INSERT", "it depends on the table's types; give --url", statement.start)
    by_name = {it.name.lower(): it for it in table.columns}
    names = [it.lower() for it in statement.columns] or list(by_name)
    if missing := [it for it in names if it not in by_name]:
        raise Refusal("INSERT", f"ClickHouse's table has no column {missing[0]}", statement.start)
    given = [(it.name or "").lower() for it in draft.outputs]
    # An import may have left out or reordered columns, and nothing here knows Trino's order.
    is_shuffled = any(own in by_name and own != name for own, name in zip(given, names, strict=False))
    if len(given) != len(names) or is_shuffled and not statement.columns:
        cause = f"its query does not line up with ({', '.join(names)}); list the table's columns after its name"
        raise Refusal("INSERT", cause, statement.start)
    return [by_name[it] for it in names]


def _rows_for(columns: list[Column], draft: Draft, context: Context) -> str:
    # Otherwise a NULL for a column that cannot hold one would become its default.
    context.settings["insert_null_as_default"] = 0
    has_states = any(it.is_state for it in columns)
    draft = draft.wrapped(context) if has_states or draft.is_distinct else draft
    outputs, keys = [], []
    for column, output in zip(columns, draft.outputs, strict=True):
        try:
            value = _stored(column, output, context)
            if column.is_state:
                union = on_route(f"presto{SKETCHES[value.type.name]}UnionState", context.target.route)
                value = value.having(f"{union}({value})")
            elif has_states and column.merged_by:
                value = value.having(f"{column.merged_by}({value})")
            else:
                keys.append(value.sql)
        except Unfit as cause:
            raise Refusal(f"INSERT into {column.name}", str(cause), output.start) from None
        outputs.append(output._replace(value=value))
    # Only an aggregate makes a state, so the rows are merged here as the table would merge them.
    grouping = [f"GROUP BY {', '.join(keys)}" if keys else "HAVING count() > 0"] * has_states
    return replace(draft, outputs=outputs, clauses=draft.clauses + grouping).sql(
        [it.name for it in columns], is_last=True
    )


def _stored(column: Column, output: Output, context: Context) -> Value:
    """Trino casts a value to its column's type."""
    value, to = output.value, column.type
    if value.absent or not to.can_be_held or column.reading != "{}" and to.name not in ("varchar", "bigint"):
        raise Unfit(f"a column of {column.held_as} cannot take every {value.type}")
    if to.name == "varchar" and (value.type.name == "varbinary" or value.type.is_sketch) or to.name == "timestamp":
        to = Type("timestamp", 6) if to.name == "timestamp" else Type("varbinary")
    if to.is_sketch and value.type.name == "qdigest":
        to = value.type
    cast = tree.Call(output.start, "cast", [], "a cast", to)
    expressions = Expressions(context, Scope(), None)  # type: ignore[arg-type]
    value = value if value.type == to else expressions.apply(cast, [value])
    if value.type.is_sketch and not column.is_state:
        if context.target.route == "sql":
            raise Unfit("sketches as bytes need the helper")
        return without_empty(value) if column.is_nullable else value.having(f"ifNull({value}, '')")
    return value
