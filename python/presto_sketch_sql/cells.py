"""Compares two engines' answers, cell by cell."""

import base64
import json
import math
import re
import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import zip_longest
from typing import Any, NamedTuple

from .datatypes import TIMES, Type
from .query.statements import Translation
from .syntax.expressions import Expressions

# The order of adding changes the last digits of a float.
FLOAT_TOLERANCE = 1e-9
MISSING = "no row"

Row = tuple[Any, ...]


class Difference(NamedTuple):
    column: str
    theirs: Any
    ours: Any
    row: Row


class Answer(NamedTuple):
    names: list[str]
    rows: Sequence[Sequence[Any]]


@dataclass
class Comparison:
    equal: int = 0
    differences: list[Difference] = field(default_factory=list)
    # Whether both answers have no rows, or only NULLs.
    is_empty: bool = False


def type_named(name: str) -> Type:
    try:
        return Expressions(name, 0, len(name)).type()
    except ValueError:
        return Type(name)


def of_translation(
    translation: Translation,
    columns: Sequence[Sequence[str]],
    rows: Sequence[Sequence[Any]],
    ours: Answer,
    tolerance: float,
) -> Comparison:
    """`columns` has the engine's names and types. The tolerance is only for values that come from digests."""
    tolerances = [tolerance * it.value.is_from_digest for it in translation.outputs or []] or [0] * len(columns)
    theirs = Answer([name for name, _ in columns], rows)
    return compare(theirs, ours, [type_named(of) for _, of in columns], tolerances, translation.order)


def compare(
    theirs: Answer, ours: Answer, types: list[Type], tolerances: list[float], order: Sequence[int | None] = ()
) -> Comparison:
    """`order` has the column of each key of ORDER BY, or None for a key that is no column."""
    if len(theirs.names) != len(ours.names):
        raise ValueError(f"one answer has {len(theirs.names)} columns, and the other {len(ours.names)}")
    a, b = ([tuple(map(_value, row, types)) for row in side.rows] for side in (theirs, ours))
    result = _compare_rows(a, b, theirs.names, tolerances)
    result.is_empty = not result.differences and all(cell is None for row in a for cell in row)
    if order and not result.differences:
        result.differences += _misplaced(a, b, order, tolerances)
    for place, (name, other) in enumerate(zip(theirs.names, ours.names, strict=True), 1):
        if name != other:
            result.differences.append(Difference(f"the name of column {place}", name, other, ()))
    return result


def _compare_rows(theirs: list[Row], ours: list[Row], names: list[str], tolerances: list[float]) -> Comparison:
    sides = [Counter(theirs), Counter(ours)]
    common = sides[0] & sides[1]
    result = Comparison(common.total() * len(names))

    def exact_cells_first(row: Row) -> Any:
        """So that rows which differ in a measure still pair up by their keys."""
        cells = zip(row, tolerances, strict=True)
        return sorted(((bool(loose) + _looseness(cell), _rank(cell)) for cell, loose in cells), key=lambda it: it[0])

    for row, other in zip_longest(*(sorted((side - common).elements(), key=exact_cells_first) for side in sides)):
        missing = [MISSING] * len(names)
        for name, tolerance, a, b in zip(names, tolerances, row or missing, other or missing, strict=True):
            if row and other and _are_same(a, b, tolerance):
                result.equal += 1
            else:
                result.differences.append(Difference(name, a, b, row or other))
    return result


def _misplaced(
    theirs: list[Row], ours: list[Row], order: Sequence[int | None], tolerances: list[float]
) -> list[Difference]:
    """Rows whose keys are equal may come in any order. If a key is not shown, nothing tells which those are."""
    columns = range(len(tolerances)) if None in order else [it for it in order if it is not None]
    for number, (row, other) in enumerate(zip(theirs, ours, strict=True), 1):
        if not all(_are_same(row[it], other[it], tolerances[it]) for it in columns):
            doubt = " (if rows tie, select the keys of ORDER BY)" if None in order else ""
            return [Difference(f"the order at row {number}{doubt}", row, other, ())]
    return []


def _value(cell: Any, of: Type) -> Any:
    """The same value from either server, in a form that has a hash. ClickHouse's cells are bytes."""
    if cell is None:
        return None
    if of.is_nested and not isinstance(cell, bytes):
        cell = json.loads(cell) if isinstance(cell, str) else cell
        if of.name == "map":
            pairs = cell.items() if isinstance(cell, dict) else cell
            return tuple(sorted(((_value(k, of.parts[0]), _value(v, of.parts[1])) for k, v in pairs), key=_rank))
        items = list(cell.values() if isinstance(cell, dict) else cell)
        return tuple(
            map(
                _value,
                items,
                of.parts if of.name == "row" and len(items) == len(of.parts) else of.parts[:1] * len(items),
            )
        )
    if of.name == "varbinary" or of.is_sketch:
        return base64.b64decode(cell) if isinstance(cell, str) else cell
    text = cell.decode(errors="surrogateescape") if isinstance(cell, bytes) else cell
    try:
        return _single(text, of)
    except (ArithmeticError, TypeError, ValueError):
        return str(text)


def _single(cell: Any, of: Type) -> Any:
    if of.is_float:
        number = struct.unpack("f", struct.pack("f", float(cell)))[0] if of.name == "real" else float(cell)
        return "NaN" if math.isnan(number) else number
    if of.is_integer or of.name == "decimal":
        exact = Decimal(str(cell))
        return int(exact) if exact == int(exact) else exact
    if of.name == "boolean":
        return {"true": True, "false": False}.get(cell, cell)
    if of.name in TIMES:
        # The reading of the clock. A translated column has the zone of the engine's.
        digits = re.match(r"([-\d]+(?: [\d:]+)?)(\.\d+)?", cell)
        return digits[1] + (digits[2] or "").rstrip("0").rstrip(".") if digits else cell
    return str(cell)


def _looseness(cell: Any) -> int:
    """Texts and dates are likely to be keys, integers less so, and floats least."""
    return 2 * isinstance(cell, float) + isinstance(cell, int | Decimal)


def _rank(cell: Any) -> Any:
    if isinstance(cell, tuple):
        return 2, [_rank(it) for it in cell]
    if isinstance(cell, float):
        return 3, float(f"{cell:.7g}")
    return (3, cell) if isinstance(cell, int | Decimal) else (1, repr(cell))


def _are_same(a: Any, b: Any, tolerance: float) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(_are_same(x, y, tolerance) for x, y in zip(a, b, strict=True))
    if a == b or not all(isinstance(it, int | float | Decimal) for it in (a, b)):
        return bool(a == b)
    tolerance = max(tolerance, FLOAT_TOLERANCE * isinstance(a, float))
    return tolerance > 0 and math.isclose(a, b, rel_tol=tolerance)
