"""Values that a reader or an older server could change with no error. Each arrives as it was, or is refused."""

import io
import json
import math
import os
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cli import load, presto_sketch, refusal, tables, verified, write_csv
from harness import GOLDEN

S = "AgwBAEI0ICE="
SKETCH = bytes.fromhex("020C010042342021")


@pytest.fixture(params=["here", pytest.param("on server", marks=pytest.mark.services)])
def parquet(request, tmp_path):
    """Writes columns beside a sketch, and gives the arguments that import them by one of the two routes."""

    def write(**columns):
        file, count = io.BytesIO(), len(next(iter(columns.values())))
        pq.write_table(pa.table({**columns, "users": [SKETCH] * count}), file)
        if request.param == "here":
            (tmp_path / "f").write_bytes(file.getvalue())
            return [tmp_path / "f", "--hll", "users"]
        store = request.getfixturevalue("store")
        return [store.put(f"{store.prefix}/f", file.getvalue()), "--hll", "users", "--on-server", "--null-as-empty"]

    return write


def is_old(db):
    return db.value("SELECT version()").startswith("25.")


def test_the_first_and_the_last_year(both, parquet):
    last, first = datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1)
    within = pa.array([[("k", {"at": [first]})]], pa.map_(pa.string(), pa.struct({"at": pa.list_(pa.timestamp("us"))})))
    for name, values, text in [
        ("until", [last], "9999-12-31 23:59:59.999999"),
        ("early", [datetime(1899, 12, 31, 23, 59, 59, 500000)], "1899-12-31 23:59:59.500000"),
        ("within", within, "{'k':(['0001-01-01 00:00:00.000000'])}"),
        ("day", [date(9999, 12, 31)], "9999-12-31"),
    ]:
        source = parquet(**{name: values})
        if is_old(both):
            assert name in refusal(both, *source, table=name) and tables(both) == []
        else:
            load(both, *source, table=name)
            assert both.value(f"SELECT toString({name}) FROM {name}") == text
            assert verified(both, *source, table=name)["equal"]
    load(both, *parquet(at=[datetime(1900, 1, 1), datetime(2299, 12, 31, 23, 59, 59, 999999)]))
    assert both.value("SELECT toString(max(at)) FROM t") == "2299-12-31 23:59:59.999999"


def test_nan_in_the_least_and_the_greatest(both, parquet):
    values = [math.nan, 2.5, 9.0, math.nan]
    source = [*parquet(k=[1, 1, 1, 2], low=values, high=values), "--key", "k", "--min", "low", "--max", "high"]
    if is_old(both):
        assert "add --types 'low Nullable(Float64)'" in refusal(both, *source) and tables(both) == []
        source += ["--types", "low Nullable(Float64), high Nullable(Float64)"]
    load(both, *source)
    of_only_nan = None if is_old(both) else "nan"
    assert both.rows("SELECT low, high FROM t FINAL ORDER BY k") == [[2.5, 9], [of_only_nan] * 2]
    assert verified(both, *source)["equal"]


@pytest.mark.sampled(2)
def test_both_zeros_are_one_key(both, parquet):
    zeros = [-0.0, 0.0, math.nan, -math.nan]
    source = [*parquet(k=zeros, ks=[[it] for it in zeros], n=[1, 2, 4, 8]), "--key", "k,ks", "--sum", "n"]
    load(both, *source)
    assert both.rows("SELECT n FROM t FINAL ORDER BY n") == [[3], [12]] and verified(both, *source)["equal"]
    both.raw("ALTER TABLE t UPDATE n = 0 WHERE k = 0", mutations_sync=2)
    assert not verified(both, *source, status=1)["equal"]


@pytest.mark.parametrize(
    ("cell", "readings"),
    [
        (r"CORP\bob", {"tsv": "CORP\bob", "none": r"CORP\bob", '"': r"CORP\bob", "\\": r"CORP\bob"}),
        ('"27"" tv"', {"tsv": '"27"" tv"', "none": '"27"" tv"', '"': '27" tv'}),
        ('"a\tb\nc"', {'"': "a\tb\nc"}),
        (r'"27\" tv"', {"none": r'"27\" tv"', "\\": '27" tv'}),
    ],
)
@pytest.mark.sampled(2)
def test_a_tsv_that_can_be_read_in_two_ways(db, tmp_path, cell, readings):
    (tmp_path / "f").write_text(f"a\tusers\nplain\t{S}\n{cell}\t{S}\n")
    source = [tmp_path / "f", "--hll", "users"]
    said = refusal(db, *source, "--rejects", tmp_path / "rejects")
    assert "line 3" in said and "--escape tsv" in said and tables(db) == []
    for number, (escape, value) in enumerate(readings.items()):
        load(db, *source, "--escape", escape, table=f"t{number}")
        assert db.rows(f"SELECT a FROM t{number} WHERE a != 'plain'") == [[value]]


def test_a_tsv_with_one_reading_needs_no_flag(db, tmp_path):
    """Trino's client breaks a varbinary's hex into lines, and pandas prints bytes as Python does."""
    sketches = [r"02 0c 01 00\n42 34 20 21", repr(SKETCH)]
    rows = [
        f"{text}\tCORP\\bob\t{sketch}\n" for text, sketch in zip([r"C:\dir", '"blue" jeans'], sketches, strict=True)
    ]
    (tmp_path / "f").write_text("a\tunused\tusers\n" + "".join(rows))
    load(db, tmp_path / "f", "--hll", "users", "--skip", "unused")
    expected = [['"blue" jeans', SKETCH.hex()], [r"C:\dir", SKETCH.hex()]]
    assert db.rows("SELECT a, lower(hex(users)) FROM t ORDER BY a") == expected
    assert presto_sketch("merge", tmp_path / "f", "--column", "users")[0] == S + "\n"
    assert "escapes nothing" in refusal(db, tmp_path / "f", "--hll", "users", "--escape", "tsv", table="u")


@pytest.mark.parametrize("path", [b"k=\xff/f", b"k=a/\xff", b"k=%FF/f"])
def test_a_path_that_is_not_utf8(db, tmp_path, path):
    write_csv(tmp_path / os.fsdecode(path), ["users"], [[S]])
    assert "is not UTF-8; rename" in refusal(db, tmp_path, "--hll", "users")


def test_athenas_files_are_passed_over_and_a_users_are_not(db, tmp_path):
    write_csv(tmp_path / "cargo-manifest.csv", ["users"], [[S]])
    (tmp_path / "q-manifest.csv").write_text("s3://lake/q/part-0\n")
    (tmp_path / "q.csv.metadata").write_bytes(b"\x0a\x1b20240301_000000_00001_abcde")
    assert load(db, tmp_path, "--hll", "users")["rows"] == 1


def test_the_way_out_of_a_column_that_cannot_be_decoded(db):
    source = [GOLDEN / "inputs/old-decimal.orc", "--hll", "users"]
    assert "column amount: it is a decimal of Hive 0.11" in refusal(db, *source)
    assert load(db, *source, "--skip", "amount")["rows"] == 2


def test_the_sketches_of_apache_datasketches_are_named(db, tmp_path):
    recorded = json.loads((GOLDEN / "datasketches.json").read_text())
    cases = [(family, bytes.fromhex(sketch)) for family, sketches in recorded.items() for sketch in sketches]
    source = write_csv(tmp_path / "f", ["users"], [[sketch] for _, sketch in cases])
    for flag in "--hll", "--khll", "--setdigest", "--tdigest", "--qdigest":
        load(db, source, flag, "users", "--rejects", tmp_path / flag, table=flag[2:])
        for (family, _), line in zip(cases, (tmp_path / flag).read_text().splitlines(), strict=True):
            assert f"but a sketch of Apache DataSketches ({family})" in line
