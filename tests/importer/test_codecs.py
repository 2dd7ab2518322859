"""A column of HyperLogLogs is left uncompressed only where LZ4 would save little."""

import pytest

from cli import load

pytestmark = pytest.mark.sampled(5)

# 1,000 dense sketches each: of values of their own, and of ten keys whose values hardly change in a hundred days.
UNRELATED = "range(number * 3000, number * 3000 + 3000)"
SLOW = "range(number % 10 * 3000 + intDiv(number, 10), number % 10 * 3000 + 3000)"


def source(db, path, values, first_day=0, rows=1000):
    columns = (
        f"toDate32({first_day} + intDiv(number, 10)) AS dt, number % 10 AS k, arrayReduce('prestoHLL', {values}) AS s"
    )
    path.write_bytes(db.raw(f"SELECT {columns} FROM numbers({rows}) FORMAT Parquet"))
    return [path, "--hll", "s"]


def codec(db):
    return db.value(
        "SELECT compression_codec FROM system.columns WHERE database = currentDatabase() AND table = 't' AND name = 's'"
    )


def size_over_lz4s(db):
    key = db.value("SELECT sorting_key FROM system.tables WHERE database = currentDatabase() AND name = 't'")
    db.raw(f"CREATE TABLE lz4 ENGINE = MergeTree ORDER BY ({key}) SETTINGS allow_nullable_key = 1 AS SELECT * FROM t")
    sizes = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase() AND table = '{}'"
    return db.value(sizes.format("t")) / db.value(sizes.format("lz4"))


@pytest.mark.parametrize(
    ("values", "rows", "options", "expected"),
    [
        (UNRELATED, 1000, [], "CODEC(NONE)"),
        (UNRELATED, 1000, ["--key", "dt,k"], "CODEC(NONE)"),
        (SLOW, 1000, [], ""),
        ("range(intDiv(number, 500) * 3000, intDiv(number, 500) * 3000 + 3000)", 1000, [], ""),
        # The rows of other days will come between these.
        (UNRELATED, 1000, ["--order-by", "k,dt"], ""),
        # Too few to tell.
        (UNRELATED, 10, [], ""),
    ],
)
def test_a_new_table(db, tmp_path, values, rows, options, expected):
    arguments = source(db, tmp_path / "f", values, rows=rows)
    assert ("CODEC(NONE)" in str(load(db, *arguments, *options, "--dry-run"))) == bool(expected)
    assert load(db, *arguments, *options)["warnings"] == []
    assert codec(db) == expected and size_over_lz4s(db) < 2


def test_the_sample_is_in_the_tables_order(db, tmp_path):
    values = "range(number % 100 * 3000, number % 100 * 3000 + 3000)"
    rows = f"SELECT number % 100 AS k, arrayReduce('prestoHLL', {values}) AS s FROM numbers(1000)"
    (tmp_path / "f").write_bytes(db.raw(f"{rows} FORMAT Parquet"))
    for options, expected in [([], "CODEC(NONE)"), (["--order-by", "k"], "")]:
        db.raw("DROP TABLE IF EXISTS t SYNC")
        load(db, tmp_path / "f", "--hll", "s", *options)
        assert codec(db) == expected


def test_a_users_own_codec_stays(db, tmp_path):
    db.raw("CREATE TABLE t (dt Date32, k UInt8, s String CODEC(NONE)) ENGINE = MergeTree ORDER BY dt")
    load(db, *source(db, tmp_path / "f", SLOW))
    assert codec(db) == "CODEC(NONE)"
