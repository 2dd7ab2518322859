"""Seeded tables of odd names, types and values, and one form in which to compare two readings of them."""

import math
import uuid
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from engines import IS_THOROUGH

SEEDS = range(20 if IS_THOROUGH else 1)
SKETCH = bytes.fromhex("020C010042342021")
NAMES = ["a b", "é", "select", "it's", "1st", "from", "50%", "a-b", "東京", "x?", "{y}", "count()", "a/b", "k=v"]
PLAIN_NAMES = [f"c{number}" for number in range(len(NAMES))]
# Hive refuses these.
ODDER_NAMES = ["a.b", "back`tick", 'x"y', "a\\b", "a,b", "a:b", "Upper", "null"]
TEXTS = [
    "",
    " ",
    " x ",
    "NULL",
    "null",
    "007",
    "1.10",
    "true",
    "2024-03-01",
    "é",
    "東京",
    "😀",
    "it's",
    '27" tv',
    '"a"',
]
TEXTS += [
    "a,b",
    "a;b",
    "a\tb",
    "a\nb",
    "a\r",
    "a\r\nb",
    "CORP\\bob",
    "ends\\",
    "\\\\",
    "a/b",
    "100%",
    "%41",
    "a+b",
    "k=v",
]
TEXTS += ["video.metadata", "x-manifest.csv", "x_$folder$", "_hidden", ".", "..", "__exception__", "[1]", "{}", "*"]
MOMENTS = [datetime(1900, 1, 2), datetime(1969, 12, 31, 23, 59, 59), datetime(2024, 3, 31, 2, 30, 0, 1000)]
MOMENTS += [datetime(2261, 12, 31, 23, 59, 59, 999000)]
FLOATS = [0.0, -0.0, 1.5, -(2.0**-126), 2.0**127, math.nan, math.inf, -math.inf]
VALUES = {
    pa.string(): [*TEXTS, "\\N", "a\0b"],
    pa.binary(): [b"", b"\0", b"\xff\xfe", b"\\N", b"a" * 16],
    pa.bool_(): [True, False],
    pa.int32(): [0, -(2**31), 2**31 - 1],
    pa.int64(): [0, 20240301, 2**53 + 1, -(2**63), 2**63 - 1],
    pa.float32(): FLOATS,
    pa.float64(): [*FLOATS, 0.1, 5e-324, 1.7976931348623157e308],
    pa.decimal128(9, 2): [Decimal("0.10"), Decimal("-9999999.99")],
    pa.decimal128(38, 10): [Decimal("1e-10"), Decimal("9" * 28 + "." + "9" * 10)],
    pa.date32(): [date(1970, 1, 1), date(2024, 2, 29), date(2149, 6, 6)],
    pa.timestamp("us"): MOMENTS,
}
# What only Parquet's files take.
MORE_VALUES = {
    pa.int8(): [-128, 127],
    pa.uint32(): [0, 2**32 - 1],
    pa.uint64(): [0, 2**64 - 1],
    pa.binary(3): [b"\0\0\0", b"ab\0"],
    pa.decimal256(60, 5): [Decimal("-" + "9" * 55 + ".00001")],
    pa.timestamp("ms", "Asia/Seoul"): [moment.replace(tzinfo=timezone.utc) for moment in MOMENTS],
    pa.time64("us"): [time(0), time(8, 30, 15, 250000), time(23, 59, 59, 999999)],
    pa.uuid(): [uuid.UUID(int=0).bytes, uuid.UUID(int=2**128 - 2).bytes],
}


def nested_type(rng, names=NAMES, depth=2):
    def inner():
        return nested_type(rng, names, depth - 1) if depth > 1 and rng.random() < 0.5 else rng.choice([*VALUES])

    kind = rng.choice(["list", "map", "struct"])
    if kind == "struct":
        return pa.struct({name: inner() for name in rng.sample(names, 2)})
    return pa.list_(inner()) if kind == "list" else pa.map_(pa.string(), inner())


def odd_schema(rng, types, names=(*NAMES, *ODDER_NAMES)):
    columns = zip(rng.sample(names, len(names)), rng.sample(types, len(types)), strict=False)
    return pa.schema([("id", pa.int64()), *columns, ("users", pa.binary())])


def odd_value(rng, of):
    if rng.random() < 0.1:
        return None
    if pa.types.is_struct(of):
        return {field.name: odd_value(rng, field.type) for field in of}
    if pa.types.is_map(of):
        return [(key, odd_value(rng, of.item_type)) for key in rng.sample(TEXTS, rng.randrange(3))]
    if pa.types.is_nested(of):
        return [odd_value(rng, of.value_type) for _ in range(rng.randrange(3))]
    plain = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(of, of)
    return rng.choice((VALUES | MORE_VALUES)[plain])


def odd_rows(rng, schema, ids=range(100)):
    rows = [{it.name: odd_value(rng, it.type) for it in schema} | {"id": id, "users": SKETCH} for id in ids]
    return pa.Table.from_pylist(rows, schema)


def comparable(value, of):
    """`of` is the writer's type. A NULL array, map or tuple is loaded as empty, and a few types as text."""
    if pa.types.is_struct(of):
        return [comparable((value or {}).get(field.name), field.type) for field in of]
    if pa.types.is_map(of):
        return {comparable(key, of.key_type): comparable(item, of.item_type) for key, item in value or []}
    if pa.types.is_nested(of):
        return [comparable(item, of.value_type) for item in value or []]
    if isinstance(value, bytes) and pa.types.is_time(of):
        return time(*map(int, value[:8].split(b":")), int(value[9:].ljust(6, b"0")))
    if isinstance(value, str | uuid.UUID):
        return str(value).encode()
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=timezone.utc)
    # This tells -0 from 0, and makes NaN equal itself.
    return repr(value) if isinstance(value, float) else value


def assert_holds(db, rows, table="t"):
    """`rows` is what the source's writer reads back."""
    settings = {"output_format_parquet_string_as_string": 0}
    ours = pq.read_table(pa.BufferReader(db.raw(f"SELECT * FROM {table} ORDER BY id FORMAT Parquet", **settings)))
    theirs = sorted(rows.to_pylist(), key=lambda row: row["id"])
    assert sorted(ours.column_names) == sorted(rows.column_names), ours.column_names
    assert len(ours) == len(theirs) > 0, (len(ours), len(theirs))
    for our_row, their_row in zip(ours.to_pylist(), theirs, strict=True):
        for field in rows.schema:
            our_value, their_value = (comparable(row[field.name], field.type) for row in (our_row, their_row))
            assert our_value == their_value, (their_row["id"], field, our_value, their_value)
