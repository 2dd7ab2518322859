"""Compares two engines' answers, cell by cell. Rows may come in any order."""

import base64
import datetime
import json
import math
import struct
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Any, NamedTuple

from sqlglot import exp

from .dialects import PrestoSketches

# The order of adding changes the last digits of a float.
FLOAT_TOLERANCE = 1e-9
MISSING = "no row"


class Difference(NamedTuple):
    column: str
    theirs: Any
    ours: Any
    row: tuple[Any, ...]


def compare(
    columns: list[tuple[str, str]], theirs: Sequence[Sequence[Any]], ours: Sequence[Sequence[Any]], tolerance: float
) -> tuple[int, list[Difference]]:
    """How many cells are equal, and the others. `columns` has the names and Presto's types."""
    types = [exp.DataType.build(type_name, dialect=PrestoSketches) for _, type_name in columns]
    sides = [Counter(tuple(map(_value, _whole(row, len(types)), types)) for row in rows) for rows in (theirs, ours)]
    common = sides[0] & sides[1]
    equal, differences = common.total() * len(columns), []
    for row, other in zip_longest(*(sorted((side - common).elements(), key=_order) for side in sides)):
        missing = [MISSING] * len(columns)
        for (name, _), a, b in zip(columns, row or missing, other or missing, strict=True):
            if row and other and _are_same(a, b, tolerance):
                equal += 1
            else:
                differences.append(Difference(name, a, b, row or other))
    return equal, differences


def _whole(row: Sequence[Any], width: int) -> Sequence[Any]:
    if len(row) != width:
        raise ValueError(f"one answer has {width} columns, and the other {len(row)}")
    return row


def _value(cell: Any, of: exp.DataType) -> Any:
    """The same value from either client, in a form that has a hash."""
    if cell is None:
        return None
    if of.is_type("array", "map", "struct"):
        cell, parts = json.loads(cell) if isinstance(cell, str) else cell, of.expressions
        if of.is_type("map"):
            return tuple(
                sorted(((_value(k, parts[0]), _value(v, parts[1])) for k, v in dict(cell).items()), key=_order)
            )
        items = list(cell.values() if isinstance(cell, dict) else cell)
        types = parts * len(items) if of.is_type("array") else [it.args.get("kind") or it for it in parts]
        return tuple(map(_value, _whole(items, len(types)), types))
    if of.is_type("varbinary") or of.this == exp.DType.HLLSKETCH:
        # ClickHouse's "no sketch" is NULL in Presto.
        return base64.b64decode(cell) if isinstance(cell, str) else cell or (b"" if of.is_type("varbinary") else None)
    cell = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell
    if of.is_type("float", "double"):
        number = struct.unpack("f", struct.pack("f", float(cell)))[0] if of.is_type("float") else float(cell)
        return "NaN" if math.isnan(number) else number
    if of.is_type(*exp.DataType.NUMERIC_TYPES):
        return Decimal(cell) if isinstance(cell, str) else cell
    if of.is_type("date", "timestamp", "timestamptz"):
        return _moment(cell)
    return cell in (True, "true", "1") if of.is_type("boolean") else str(cell)


def _moment(cell: Any) -> str:
    """As text with no needless zeros, in UTC unless it names another zone."""
    text = str(cell.replace(tzinfo=None) if isinstance(cell, datetime.datetime) else cell).removesuffix(" UTC")
    return (text.rstrip("0").rstrip(".") if "." in text else text).removesuffix(" 00:00:00")


def _order(cell: Any) -> Any:
    """So that rows which differ in a count still pair up by their keys."""
    if isinstance(cell, tuple):
        return 2, sorted(map(_order, cell), key=lambda it: it[0] == 3)
    return (3, cell) if isinstance(cell, int | float | Decimal) else (1, repr(cell))


def _are_same(a: Any, b: Any, tolerance: float) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(_are_same(*pair, tolerance) for pair in zip(a, b, strict=True))
    if a == b or not all(isinstance(it, int | float | Decimal) for it in (a, b)):
        return bool(a == b)
    tolerance = max(tolerance, FLOAT_TOLERANCE * (isinstance(a, float) or isinstance(b, float)))
    return tolerance > 0 and math.isclose(a, b, rel_tol=tolerance)
