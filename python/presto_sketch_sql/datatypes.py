"""Trino's types, which of them mix, and how ClickHouse holds each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64}
TIMES = ("date", "timestamp", "timestamptz")
# Each with the word that the names of our functions have for it.
SKETCHES = {
    "hyperloglog": "HLL",
    "khyperloglog": "KHLL",
    "setdigest": "SetDigest",
    "tdigest": "TDigest",
    "qdigest": "QDigest",
}
MAX_DIGITS = 38
HELD_AS = {name: f"Int{bits}" for name, bits in INTEGER_BITS.items()} | dict.fromkeys(SKETCHES, "String")
HELD_AS |= {"boolean": "Bool", "real": "Float32", "double": "Float64", "varchar": "String", "varbinary": "String"}
HELD_AS |= {"date": "Date32", "timestamp": "DateTime64(6, 'UTC')", "timestamptz": "DateTime64(6, 'UTC')"}
HELD_AS |= {"uuid": "UUID", "null": "Nothing"}


@dataclass(frozen=True)
class Type:
    name: str
    # A decimal's digits, a time's digits of a second, or a cast's length of text. A column does not tell its time's.
    precision: int | None = None
    scale: int = 0
    # What an array, a map or a row holds.
    parts: tuple[Type, ...] = ()
    fields: tuple[str, ...] = ()
    # A time's zone if every row has the same. Of a sketch: "stored" for a column that is not yet cast, "dense" for a
    # P4HyperLogLog, or the type of a q-digest's values.
    detail: str = ""

    @property
    def is_integer(self) -> bool:
        return self.name in INTEGER_BITS

    @property
    def is_float(self) -> bool:
        return self.name in ("real", "double")

    @property
    def is_sketch(self) -> bool:
        return self.name in SKETCHES

    @property
    def is_nested(self) -> bool:
        return self.name in ("array", "map", "row")

    @property
    def is_ordered(self) -> bool:
        """Whether it is a single value that both engines sort alike, apart from NaN."""
        return self.name == "decimal" or self.name in HELD_AS and not self.is_sketch and self.name != "uuid"

    @property
    def can_be_held(self) -> bool:
        return all(it.can_be_held for it in self.parts) if self.is_nested else self.name in (*HELD_AS, "decimal")

    def held_as(self, is_nullable: bool = True) -> str:
        """ClickHouse's type."""
        if self.is_nested:
            parts = [it.held_as(self.name != "map" or place > 0) for place, it in enumerate(self.parts)]
            return f"{'Tuple' if self.name == 'row' else self.name.title()}({', '.join(parts)})"
        name = f"Decimal({self.precision}, {self.scale})" if self.name == "decimal" else HELD_AS[self.name]
        return f"Nullable({name})" if is_nullable or self.name == "null" else name

    def __str__(self) -> str:
        if self.parts:
            return f"{self.name}({', '.join(map(str, self.parts))})"
        if self.name == "decimal":
            return f"decimal({self.precision}, {self.scale})"
        return "timestamp with time zone" if self.name == "timestamptz" else self.name


NULL, UNKNOWN, BOOLEAN = Type("null"), Type("unknown"), Type("boolean")
INTEGER, BIGINT, REAL, DOUBLE = Type("integer"), Type("bigint"), Type("real"), Type("double")
VARCHAR, VARBINARY, DATE = Type("varchar"), Type("varbinary"), Type("date")


def decimal(precision: int, scale: int) -> Type:
    return Type("decimal", min(precision, MAX_DIGITS), scale)


def array(item: Type) -> Type:
    return Type("array", parts=(item,))


def named(name: str, parts: Sequence[tuple[str, Type | int]], written: str) -> Type:
    """The type that a cast or a literal names."""
    numbers = [part for _, part in parts if isinstance(part, int)]
    types = tuple(part for _, part in parts if isinstance(part, Type))
    name = {"int": "integer", "timestamp with time zone": "timestamptz"}.get(name, name)
    if name == "decimal":
        precision, scale = [*numbers, 0][:2] if numbers else (MAX_DIGITS, 0)
        return decimal(precision, scale) if scale <= precision <= MAX_DIGITS else Type(written)
    if name in ("timestamp", "timestamptz"):
        return Type(name, [*numbers, 3][0]) if max(numbers, default=0) <= 6 else Type(written)
    if name == "varchar":
        return Type(name, numbers[0] if numbers else None)
    if name == "p4hyperloglog":
        return Type("hyperloglog", detail="dense")
    if name == "tdigest" and types in ((), (DOUBLE,)):
        return Type(name)
    if name == "qdigest":
        return Type(name, detail=types[0].name if types else "")
    if types and len(types) == {"array": 1, "map": 2, "row": len(types)}.get(name):
        return Type(name, parts=types, fields=tuple(field for field, _ in parts) if name == "row" else ())
    return Type(written.lower() if parts or name in ("array", "map", "row") else name)


def as_decimal(of: Type) -> Type:
    return decimal(len(str(2 ** (INTEGER_BITS[of.name] - 1))), 0) if of.is_integer else of


def whole_digits(of: Type) -> int:
    return (of.precision or 0) - of.scale


def common(a: Type, b: Type) -> Type | None:
    """The type to which Trino widens both, if there is one and it is known."""
    names = {a.name, b.name}
    if "null" in names:
        return b if a == NULL else a
    if a == b:
        return None if a == UNKNOWN else a
    if a.is_integer and b.is_integer:
        return max(a, b, key=lambda it: INTEGER_BITS[it.name])
    if names <= {*INTEGER_BITS, "decimal"}:
        scale = max(a.scale, b.scale)
        return decimal(max(whole_digits(as_decimal(a)), whole_digits(as_decimal(b))) + scale, scale)
    if names <= {*INTEGER_BITS, "decimal", "real", "double"}:
        return DOUBLE if "double" in names else REAL
    if names <= {*TIMES}:
        digits = [it.precision for it in (a, b) if it != DATE]
        precision = None if None in digits else max(filter(None, digits), default=0)
        return Type(max(names, key=TIMES.index), precision, detail=a.detail if a.detail == b.detail else "")
    if a.name == b.name and a.is_nested and len(a.parts) == len(b.parts):
        parts = tuple(filter(None, map(common, a.parts, b.parts)))
        return replace(a, parts=parts) if len(parts) == len(a.parts) else None
    if a.name == b.name and a.is_sketch and (a.name != "qdigest" or "stored" in (a.detail, b.detail)):
        return Type(a.name, detail=(b if a.detail == "stored" else a).detail if a.name == "qdigest" else "")
    # A String column may have been either, and a sketch in a column was a varbinary.
    if all(it.name in ("varchar", "varbinary") or it.detail == "stored" for it in (a, b)):
        return VARBINARY
    return None
