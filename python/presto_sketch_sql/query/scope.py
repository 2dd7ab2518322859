"""The columns that an expression can name."""

from __future__ import annotations

from dataclasses import dataclass, field

from .. import text
from ..datatypes import UNKNOWN
from ..refusal import Refusal
from ..syntax.tree import Name
from ..target import Column
from ..values import Value


@dataclass(frozen=True)
class Field:
    # The table's name in Trino's query, in small letters. A column of USING has none.
    table: str
    name: str
    value: Value
    # Why it cannot be used, if so.
    problem: str = ""
    # Set where it is a measure of a roll-up whose rows are read as they are stored.
    measure: Column | None = None
    # Whether only the table's name reaches it, as after USING.
    needs_table: bool = False


@dataclass
class Scope:
    fields: list[Field] = field(default_factory=list)
    # The tables whose columns are not known: each one's name in Trino's query, and in ours.
    open_tables: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(values: dict[str, Value]) -> Scope:
        return Scope([Field("", name, value) for name, value in values.items()])

    def find(self, name: Name) -> tuple[Field, list[str]] | None:
        """The column, and the fields of a row that follow it."""
        parts = name.lowered
        for place in reversed(range(min(len(parts), 4))):
            table, column = parts[place - 1] if place else None, parts[place]
            found = [it for it in self.fields if it.name.lower() == column]
            found = [it for it in found if (it.table == table if table else not it.needs_table)]
            if not found:
                tables = [own for theirs, own in self.open_tables.items() if table in (theirs, None)]
                found = [Field("", column, Value(text.column(own, column), UNKNOWN)) for own in tables]
            if found[1:]:
                raise Refusal("an ambiguous column", f"put its table's name before {name.parts[place]}", name.start)
            if found:
                return found[0], parts[place + 1 :]
        return None

    def __add__(self, other: Scope) -> Scope:
        return Scope(self.fields + other.fields, self.open_tables | other.open_tables)
