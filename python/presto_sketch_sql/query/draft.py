"""A translated SELECT whose columns can still be renamed or converted."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .. import text
from ..refusal import Refusal, Unfit
from ..table.entry import Context, Key
from ..target import Column
from ..values import Value
from .scope import Field, Scope


class Output(NamedTuple):
    # None if Trino gives it no name.
    name: str | None
    value: Value
    start: int
    # See `Field.measure`.
    measure: Column | None = None


def sorting(key: Key, name: str = "") -> str:
    """Both engines put NULL last. `name` is the output that has the key's value, if there is one."""
    value = key.value
    if not value.type.is_ordered and value.type.name not in ("unknown", "interval"):
        raise Unfit(f"it sorts by {value.type}")
    direction = " DESC" * key.is_descending + " NULLS FIRST" * key.nulls_come_first
    key = replace(key, value=value.having(name)) if name else key
    # ClickHouse puts NaN next to NULL, which is right for a plain ascending order.
    ranks = key.ranks() if direction else []
    return ", ".join(text.operand(it) + direction for it in [*ranks, key.value.sql, *key.ties()])


def carried(value: Value) -> str:
    """As a column. Only in a Variant can an array, a map or a tuple be NULL."""
    if not value.absent:
        return value.sql
    if not value.type.can_be_held:
        raise Unfit(f"it is a {value.type} that may be NULL")
    held = value.type.held_as()
    return f"if({value.absent}, NULL, CAST(CAST({value} AS {held}) AS Variant({held})))"


@dataclass
class Draft:
    outputs: list[Output]
    # From FROM to HAVING.
    clauses: list[str] = field(default_factory=list)
    has_one_source: bool = True
    is_distinct: bool = False
    named: list[str] = field(default_factory=list)
    order: list[Key] = field(default_factory=list)
    limit: str = ""
    # The SQL of a union that this only selects from, and the outputs that would leave it unchanged.
    passes: tuple[str, list[tuple[str, str]]] | None = None

    def sql(self, names: list[str], is_last: bool = False) -> str:
        items = [(name, self._carried(it)) for name, it in zip(names, self.outputs, strict=True)]
        if self.passes and self.passes[1] == items and not (self.order or self.limit or self.named or is_last):
            return self.passes[0]
        plain = {
            name
            for name, sql in items
            if self.has_one_source
            and text.with_columns(sql, set()) == text.identifier(name)
            and text.COLUMN.fullmatch(sql)
        }
        aliases = {text.identifier(name) for name in names if name not in plain}
        written = [sql if name in plain else f"{sql} AS {text.identifier(name)}" for name, sql in items]
        head = "SELECT" + " DISTINCT" * self.is_distinct
        is_short = sum(map(len, written)) < 100 and not any("\n" in it for it in written)
        lines = ["WITH " + ", ".join(self.named)] * bool(self.named)
        lines.append(
            f"{head} {', '.join(written)}"
            if is_short
            else f"{head}\n  " + ",\n  ".join(it.replace("\n", "\n  ") for it in written)
        )
        lines += self.clauses
        by_sql = {sql: text.identifier(name) for name, sql in items}
        # ClickHouse would take a number for a column's place.
        if keys := [sorting(it, by_sql.get(it.value.sql, "")) for it in self.order if it.value.constant is None]:
            lines.append("ORDER BY " + ", ".join(keys))
        lines += [self.limit] * bool(self.limit)
        return text.with_columns("\n".join(lines), aliases if self.has_one_source else None)

    @staticmethod
    def _carried(output: Output) -> str:
        try:
            return carried(output.value)
        except Unfit as cause:
            raise Refusal("a column", str(cause), output.start) from None

    def inner_names(self) -> list[str]:
        """Names that differ, for a query that another reads."""
        names: list[str] = []
        for place, output in enumerate(self.outputs):
            names.append(f"_col{place}" if not output.name or output.name in names else output.name)
        return names

    def fields(self, table: str, own_table: str) -> list[Field]:
        """Its columns, as the query that reads it sees them."""
        fields = []
        for name, output in zip(self.inner_names(), self.outputs, strict=True):
            column = text.column(own_table, name)
            value = output.value.having(column)
            if value.absent:
                sql = f"variantElement({column}, {text.quoted(value.type.held_as())})"
                value = replace(value, sql=sql, absent=f"isNull({column})")
            fields.append(Field(table, output.name or "", value, measure=output.measure))
        return fields

    def wrapped(self, context: Context) -> Draft:
        """A query that only reads this one."""
        alias = context.fresh("q")
        outputs = [it._replace(value=own.value) for it, own in zip(self.outputs, self.fields("", alias), strict=True)]
        return Draft(outputs, [f"FROM {text.subquery(self.sql(self.inner_names()))} AS {alias}"])

    def renamed(self, names: list[str], start: int) -> Draft:
        if names and len(names) != len(self.outputs):
            raise Refusal("a list of column names", f"the query has {len(self.outputs)} columns", start)
        outputs = [it._replace(name=name) for it, name in zip(self.outputs, names, strict=False)]
        return replace(self, outputs=outputs or self.outputs)

    def scope(self) -> Scope:
        """For ORDER BY, where the outputs come before the columns."""
        outputs = {((it.name or "").lower(), it.value.sql): it for it in self.outputs if it.name}
        return Scope([Field("", it.name or "", it.value) for it in outputs.values()])
