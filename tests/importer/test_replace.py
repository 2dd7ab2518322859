"""--replace and the flags that go with it, and the options that shape a new table."""

import shutil
import signal
import subprocess

import pytest

from cli import (
    EXECUTABLE,
    FORCE,
    counts,
    dated,
    days,
    hll,
    ids,
    load,
    presto_sketch,
    refusal,
    tables,
    target,
    through,
    write_csv,
)
from engines import fresh_database
from relay import INSERT, Relay

pytestmark = pytest.mark.sampled(5)

OLD, NEW = {1: range(10), 2: range(10, 20), 3: range(20, 30)}, {1: range(3), 2: range(10, 14)}
BY_DAY, SUMS = ["--partition-by", "day"], ["--key", "day", "--sum", "n"]
REPLACE = ["--replace"]


def sizes(db, table="t"):
    return dict(db.rows(f"SELECT day, sum(n) FROM {table} GROUP BY day"))


@pytest.mark.parametrize("shape", [[], SUMS], ids=["rows", "sums"])
@pytest.mark.parametrize("key", ["day", "intDiv(day, 10)", "tuple()"])
def test_only_the_sources_days_are_restated(each, tmp_path, shape, key):
    load(each, *days(tmp_path, OLD), *shape, "--partition-by", key)
    days(tmp_path, NEW)
    one = [tmp_path / "day=1", "--hll", "hll", *shape]
    for flags in [], ["--dry-run"]:
        said = refusal(each, *one, *flags)
        assert "day=1: 10 rows would go, and 3 would come\nTo replace them, add --replace:" in said
    plan = load(each, *one, *REPLACE, "--dry-run")
    assert (counts(plan), plan["days_replaced"]) == ((3, 0, 0), ["day=1"]) and sizes(each)[1] == 10
    runs = [load(each, *one, *REPLACE) for _ in range(2)]
    assert [(*counts(run), run["rows_deleted"]) for run in [plan, *runs]] == [(3, 0, 0, 10)] * 2 + [(0, 3, 0, 0)]
    assert sizes(each) == {1: 3, 2: 10, 3: 10}
    summary = load(each, *days(tmp_path, {4: [40]}), *shape, *REPLACE)
    assert (counts(summary), summary["days_replaced"], summary["days_added"]) == ((5, 13, 0), ["day=2"], ["day=4"])
    assert sizes(each) == {1: 3, 2: 4, 3: 10, 4: 1} and tables(each) == ["_presto_ledger_t", "t"]


def test_a_new_table_is_partitioned_by_the_month_of_its_folders(db, tmp_path):
    for day in ["2024-01-31", "2024-02-01", "2024-02-02"]:
        write_csv(tmp_path / f"dt={day}/f", ["id", "hll"], [[1, ""], [2, ""]])
    load(db, tmp_path, "--hll", "hll")
    write_csv(tmp_path / "dt=2024-02-01/f", ["id", "hll"], [[3, ""]])
    load(db, tmp_path / "dt=2024-02-01", "--hll", "hll", *REPLACE)
    assert db.rows("SELECT _partition_id, sum(id) FROM t GROUP BY 1 ORDER BY 1") == [["202401", 3], ["202402", 6]]


def test_the_day_is_the_one_that_is_named(db, tmp_path):
    load(db, *dated(tmp_path / "a", {1: [1, 2], 2: [3]}), "--replace-by", "dt")
    assert load(db, *dated(tmp_path / "b", {2: [4], 3: [5]}), *REPLACE, "--days=all")["days_replaced"] == [
        "dt=2024-03-02"
    ]
    assert ids(db) == [1, 2, 4, 5]
    by_id = [*dated(tmp_path / "c", {9: [4]}), "--replace-by", "ID"]
    assert "told days apart by 'dt'" in refusal(db, *by_id, *REPLACE, "--days=all")
    summary = load(db, *by_id, *FORCE)
    assert summary["days_replaced"] == ["id=4"] and db.value("SELECT toString(dt) FROM t WHERE id = 4") == "2024-03-09"
    assert "which the source lacks" in refusal(db, tmp_path / "c", "--hll", "hll", "--replace-by", "day")
    assert "told days apart by 'id'" in refusal(db, write_csv(tmp_path / "d", ["hll"], [[""]]), "--hll", "hll")


def test_a_table_that_is_one_day(each, tmp_path):
    path = write_csv(tmp_path / "f", ["id", "hll"], [[1, ""], [2, ""]])
    load(each, path, "--hll", "hll", *REPLACE, "--replace-by", "")
    each.raw("ALTER TABLE t ADD INDEX small id TYPE minmax, ADD PROJECTION p (SELECT id, count() GROUP BY id)")
    each.raw("INSERT INTO t (id) VALUES (99)")
    write_csv(path, ["id", "hll"], [[3, ""]])
    assert "the whole table: 2 rows would go" in refusal(each, path, "--hll", "hll")
    load(each, path, "--hll", "hll", *REPLACE)
    assert ids(each) == [3, 99]


def test_a_roll_up_that_drops_the_day(each, tmp_path):
    source = [*days(tmp_path, {1: [1, 2]}), "--key", "id", "--sum", "n"]
    load(each, *source)
    days(tmp_path, {2: [2, 3]})
    assert "keeps no column of the folders" in refusal(each, *source)
    assert counts(load(each, *source, "--append")) == (2, 2, 0)
    days(tmp_path, {2: [3]})
    assert "Only a stated day is replaced" in refusal(each, *source, *REPLACE)
    source += ["--replace-by", "day"]
    assert "would also remove day=1" in refusal(each, tmp_path / "day=2", *source[1:], *FORCE)
    load(each, *source, *REPLACE)
    assert each.rows("SELECT id, n FROM t FINAL ORDER BY id") == [[1, 1], [2, 1], [3, 1]]


@pytest.mark.parametrize("shape", [BY_DAY, SUMS], ids=["rows", "sums"])
def test_a_day_that_left_the_source(each, tmp_path, shape):
    source = [*days(tmp_path / "in", OLD), *shape]
    load(each, *source)
    load(each, *days(tmp_path / "elsewhere", {4: [40]}), *shape)
    shutil.rmtree(tmp_path / "in/day=1")
    for flags in [], REPLACE:
        assert load(each, *source, *flags)["warnings"][-1].endswith("--delete: day=1")
    assert load(each, tmp_path / "in/day=2", *source[1:], *REPLACE, "--delete")["days_deleted"] == []
    assert load(each, *source, *REPLACE, "--delete")["days_deleted"] == ["day=1"]
    assert sizes(each) == {2: 10, 3: 10, 4: 1}
    assert counts(load(each, *days(tmp_path / "in", {1: [1]}), *shape)) == (1, 20, 0)


def test_a_restated_day_gives_its_own_count(db, tmp_path):
    for start, count in [(0, 4000), (3000, 5000)]:
        write_csv(tmp_path / "day=1/f", ["hll"], [[hll(db, count, start=start)]])
        load(db, tmp_path, "--hll", "hll", "--key", "day", *REPLACE)
    assert bytes.fromhex(db.value("SELECT hex(prestoHLLUnionMerge(hll)) FROM t")) == hll(db, 5000, start=3000)


def test_a_bad_row_replaces_nothing(db, tmp_path):
    source = days(tmp_path / "in", OLD)
    load(db, *source, *BY_DAY)
    rows = [[id, 1, "AgwAAA=="] for id in range(20_000)]
    path = write_csv(tmp_path / "in/day=1/f", ["id", "n", "hll"], [*rows, [0, 1, "bad"]])
    assert "row 20001" in refusal(db, *source, *REPLACE)
    assert "were rejected" in refusal(db, *source, *REPLACE, "--rejects", tmp_path / "bad")
    write_csv(path, ["id", "n", "hll"], [[0, 1, "bad"]])
    assert "were rejected" in refusal(db, *source, *REPLACE, "--delete", "--rejects", tmp_path / "bad")
    db.raw("ALTER TABLE t ADD CONSTRAINT small CHECK id < 100")
    assert "VIOLATED_CONSTRAINT" in refusal(db, *days(tmp_path / "in", {1: [100]}), *REPLACE)
    assert sizes(db) == {1: 10, 2: 10, 3: 10} and tables(db) == ["_presto_ledger_t", "t"]


def test_materialized_views(each, tmp_path):
    source = [*days(tmp_path, OLD), *BY_DAY]
    each.raw(load(each, *source, "--dry-run")["ddl"])
    each.raw(
        "CREATE TABLE `a .b` (n UInt64, day UInt8, note String DEFAULT 'x') ENGINE = SummingMergeTree ORDER BY day"
    )
    each.raw("CREATE MATERIALIZED VIEW v TO `a .b` AS SELECT assumeNotNull(day) AS day, count() AS n FROM t GROUP BY 1")
    each.raw("CREATE MATERIALIZED VIEW next ORDER BY () AS SELECT day, n FROM `a .b`")
    views = lambda: [sizes(each, "`a .b`"), sizes(each, "next")]  # noqa: E731
    load(each, *source)
    days(tmp_path, {1: NEW[1]})
    assert "The materialized views v would keep the old rows" in refusal(each, *source, *REPLACE)
    assert load(each, *source, *FORCE)["warnings"][-1].endswith("left stale: v")
    assert views() == [{1: 10, 2: 10, 3: 10}] * 2


def test_a_refreshable_view_follows_a_replaced_day(db, tmp_path):
    load(db, *days(tmp_path, OLD))
    db.raw("CREATE MATERIALIZED VIEW v REFRESH EVERY 1 DAY ORDER BY () AS SELECT day, count() AS n FROM t GROUP BY 1")
    assert load(db, *days(tmp_path, NEW), *REPLACE)["warnings"] == []
    for statement in "SYSTEM WAIT VIEW v", "SYSTEM REFRESH VIEW v", "SYSTEM WAIT VIEW v":
        db.raw(statement)
    assert sizes(db, "v") == {1: 3, 2: 4, 3: 10}


@pytest.mark.parametrize(
    ("key", "marker", "first"),
    [("day", INSERT, 10), ("day", b"REPLACE PARTITION", 3), ("0", b"DELETE IN", 10), ("0", b"ATTACH PARTITION", 3)],
)
def test_the_next_run_finishes_what_a_kill_left(each, tmp_path, key, marker, first):
    load(each, *days(tmp_path, OLD), "--partition-by", "day" if key == "day" else "intDiv(day, 10)")
    source = days(tmp_path, NEW)
    with Relay(each.url, 1, "answering", lambda: importer.kill(), marker) as relay:
        importer = subprocess.Popen([EXECUTABLE, "import", *source, *REPLACE, *through(relay, each)])
        importer.wait()
    # A mutation may or may not have ended by now.
    assert sizes(each).get(1) in ([first, None] if marker == b"DELETE IN" else [first]) and len(tables(each)) == 3
    if first == 3:
        assert "A --replace of these days was cut off" in refusal(each, *source)
    load(each, *source, *REPLACE)
    assert sizes(each) == {1: 3, 2: 4, 3: 10} and tables(each) == ["_presto_ledger_t", "t"]


def test_old_rows_do_not_come_back_with_a_restart(own_server, tmp_path):
    db = fresh_database(own_server)
    load(db, *days(tmp_path / "in", OLD), *BY_DAY)
    with Relay(db.url, 1, "answering", lambda: own_server.restart(signal.SIGKILL), b"REPLACE PARTITION") as relay:
        presto_sketch("import", *days(tmp_path / "in", NEW), *REPLACE, *through(relay, db))
    own_server.restart(signal.SIGKILL)
    assert sizes(db) == {1: 3, 2: 4, 3: 10}


def test_a_reader_sees_a_partitions_old_rows_or_the_new(db, tmp_path, export):
    load(db, write_csv(tmp_path / "f", ["id", "hll"], [[1, ""]]), "--hll", "hll", "--replace-by", "")
    importer, seen = subprocess.Popen([EXECUTABLE, "import", *export, *FORCE, *target(db)]), set()
    while importer.poll() is None:
        seen.add(db.value("SELECT count() FROM t"))
    assert importer.returncode == 0 and seen | {db.value("SELECT count() FROM t")} == {1, 40_000}


@pytest.mark.parametrize("text", ["day) ORDER BY id --", "day; DROP TABLE t", "day), key(id", "day) FROM key(t"])
def test_a_partition_key_stays_an_expression(db, tmp_path, text):
    said = refusal(db, *days(tmp_path, NEW), "--partition-by", text, status=2)
    assert "is not an expression" in said and tables(db) == []


@pytest.mark.parametrize("output", ["Parquet", "CSVWithNames"])
def test_lists_of_sketch_columns_of_which_old_files_lack_one(db, tmp_path, output):
    (tmp_path / "old").write_bytes(db.raw(f"SELECT 1 AS day, hex(prestoHLL(1)) AS a FORMAT {output}"))
    (tmp_path / "recent").write_bytes(db.raw(f"SELECT 2 AS day, hex(prestoHLL(1)) AS a, a AS b FORMAT {output}"))
    [warning] = load(db, tmp_path, "--hll", "a,b")["warnings"]
    assert f"{tmp_path}/old" in warning
    assert db.rows("SELECT day, prestoHLLCardinality(a), b IS NULL FROM t ORDER BY day") == [[1, 1, 1], [2, 1, 0]]
    assert "has no column c" in refusal(db, tmp_path, "--hll", "a,b,c", table="u")


def test_a_sketch_column_with_a_comma_in_its_name(db, tmp_path):
    path = write_csv(tmp_path / "f", ["day", "users, daily"], [[1, hll(db, 7)]])
    assert db.rows(load(db, path, "--hll", "users, daily")["next_query"]) == [[7]]


def test_sums_of_narrow_types_do_not_overflow(each, tmp_path):
    select = "SELECT 1 AS k, toInt8(100) AS a, toDecimal32(9999999.5, 2) AS b, '' AS hll FROM numbers(300)"
    (tmp_path / "f").write_bytes(each.raw(f"{select} FORMAT Parquet"))
    load(each, tmp_path / "f", "--hll", "hll", "--key", "k", "--sum", "a,b")
    assert each.rows("SELECT a, toString(b) FROM t FINAL") == [[30_000, "2999999850"]]
