"""presto-sketch export, read back by ClickHouse and by the importer. tests/compose has Presto and Trino read it."""

import pytest

from cli import BOTH, EXPECTED, EXPORTS, assert_gives_prestos_answers, assert_holds_the_export, exported, load, target
from cli import presto_sketch as run

SOURCE = EXPORTS / "presto-gzip.parquet"


@pytest.mark.parametrize("options", [[], ["--partition-by", "dt,flag"]])
def test_plain_columns(each, tmp_path, options):
    load(each, SOURCE, *BOTH, table="u")
    summary = exported(each, tmp_path / "out", *options, table="u")
    assert summary["rows"] == len(EXPECTED["rows"]) and '"hll" varbinary' in summary["presto"][0]
    load(each, tmp_path / "out", *BOTH)
    assert_holds_the_export(each)


def test_states(both, db, tmp_path):
    load(both, SOURCE, *BOTH, "--key", "dt", "--sum", "n", table="u")
    assert exported(both, tmp_path, table="u")["rows"] == both.value("SELECT uniqExact(dt) FROM u")
    load(db, tmp_path, *BOTH)
    assert_gives_prestos_answers(db, next(it for it in EXPECTED["queries"] if it["group_by"] == ["dt"]))


def test_an_approx_distinct_state_is_its_count(db, tmp_path):
    db.raw("CREATE TABLE u ORDER BY () AS SELECT prestoApproxDistinctState(number) AS n, '' AS s FROM numbers(7)")
    assert '"n" bigint' in exported(db, tmp_path, table="u")["presto"][0]
    load(db, tmp_path, "--hll", "s")
    assert db.value("SELECT n FROM t") == 7


def test_no_sketch_is_null(db, tmp_path):
    db.raw("CREATE TABLE u ORDER BY () AS SELECT '' AS a, prestoHLLUnionState('') AS b")
    exported(db, tmp_path, "--hll", "a", table="u")
    structure = "'a Nullable(String), b Nullable(String)'"
    assert db.rows(
        f"SELECT * FROM format(Parquet, {structure}, unhex('{next(tmp_path.glob('part*')).read_bytes().hex()}'))"
    ) == [[None, None]]


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ("if(number < 9000, prestoHLLEmpty(), 'junk') AS s", [], "column s, after"),
        ("number AS n, '' AS k", ["--partition-by", "k"], "would read as NULL"),
        ("number AS n, 1.5 AS k", ["--partition-by", "k"], "a partition must be"),
        ("uniqState(number) AS u", [], "--skip"),
        ("arrayReduce('groupArrayState', ['text']) AS u", [], "--skip"),
        ("1 AS a, 2 AS A", [], "two columns"),
        ("number AS n, throwIf(number = 900000, 'late') AS x", [], "late"),
    ],
)
def test_a_failure_leaves_no_file(db, tmp_path, columns, options, cause):
    db.raw(f"CREATE VIEW t AS SELECT {columns} FROM numbers(1000000)")
    assert cause in run("export", *target(db), "--to", tmp_path, *options, status=1)[1]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_nanoseconds_are_text_in_utc(db, tmp_path):
    db.raw("CREATE VIEW u AS SELECT [toDateTime64('2024-03-01 09:00:00.000000001', 9, 'Asia/Tokyo')] AS at, '' AS s")
    exported(db, tmp_path, table="u")
    load(db, tmp_path, "--hll", "s")
    assert db.value("SELECT at[1] FROM t") == "2024-03-01 00:00:00.000000001"
