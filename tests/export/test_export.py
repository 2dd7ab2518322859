"""presto-sketch export, read back by ClickHouse and by the importer."""

import pytest

from cli import (
    BOTH,
    EXPECTED,
    EXPORTS,
    assert_gives_prestos_answers,
    assert_holds_the_export,
    exported,
    load,
    target,
    through,
    verified,
    write_csv,
)
from cli import presto_sketch as run
from harness.clickhouse import Server
from relay import Relay

SOURCE = EXPORTS / "presto-gzip.parquet"


@pytest.mark.parametrize("options", [[], ["--partition-by", "dt,flag"]])
def test_plain_columns(each, tmp_path, options):
    load(each, SOURCE, *BOTH, table="u")
    summary = exported(each, tmp_path / "out", *options, table="u")
    assert summary["rows"] == len(EXPECTED["rows"]) and '"hll" varbinary' in summary["presto"][0]
    load(each, tmp_path / "out", *BOTH)
    assert_holds_the_export(each)


def test_only_some_days(each, tmp_path):
    each.raw("CREATE TABLE u ORDER BY dt AS SELECT toDate('2024-02-28') + number AS dt, number AS n FROM numbers(5)")
    for name, options, total in [
        ("from", ["--partition-by", "dt", "--days", "2024-03-01.."], 2 + 3 + 4),
        ("named", ["--days", "dt=..2024-02-29,dt=2024-03-03"], 0 + 1 + 4),
    ]:
        assert exported(each, tmp_path / name, *options, table="u")["rows"] == 3
        load(each, tmp_path / name, table=name)
        assert each.value(f"SELECT sum(n) FROM `{name}`") == total
    assert "--days" in run("export", *target(each, "u"), "--to", tmp_path / "x", "--days", "2024-03-01", status=2)[1]


def test_states(both, db, tmp_path):
    load(both, SOURCE, *BOTH, "--key", "dt", "--sum", "n", table="u")
    assert exported(both, tmp_path, table="u")["rows"] == both.value("SELECT uniqExact(dt) FROM u")
    load(db, tmp_path, *BOTH)
    assert_gives_prestos_answers(db, next(it for it in EXPECTED["queries"] if it["group_by"] == ["dt"]))


def test_states_within_maps_arrays_and_tuples(both, db, tmp_path):
    """An official server has other types of states than a patched one."""
    both.raw("""CREATE VIEW u AS SELECT map('few', few, 'many', many) AS m, [[zips]] AS a,
            CAST((7, few), 'Tuple(n Int8, users ' || toTypeName(few) || ')') AS p
        FROM (SELECT prestoHLLState(number % 5) AS few, prestoHLLState(number) AS many,
            prestoKHLLState(number % 9, number) AS zips FROM numbers(9000))""")
    assert '"m" map(varchar, varbinary)' in exported(both, tmp_path, table="u")["presto"][0]
    load(db, tmp_path, "--hll", "m,p", "--khll", "a")
    few, many, zips = "prestoHLL(number % 5)", "prestoHLL(number)", "prestoKHLL(number % 9, number)"
    assert db.rows("SELECT hex(m['few']), hex(m['many']), hex(a[1][1]), p.n, hex(p.users) FROM t") == db.rows(
        f"SELECT hex({few}), hex({many}), hex({zips}), 7, hex({few}) FROM numbers(9000)"
    )


def test_values_that_look_like_an_exception(both, tmp_path):
    texts = ["__exception__", "__exception__\r\nCode: 241. DB::Exception: no memory. (version 25.8.2.1)\n"]
    source = [write_csv(tmp_path / "f", ["note", "hll"], [[text, ""] for text in texts]), "--hll", "hll"]
    for table, options in [("t", []), ("u", ["--key", "note"])]:
        load(both, *source, *options, table=table)
        assert verified(both, *source, *options, table=table)["equal"]
    exported(both, tmp_path / "out")
    load(both, tmp_path / "out", "--hll", "hll", table="back")
    assert both.value("SELECT arraySort(groupArray(note)) FROM back") == texts


def test_an_exception_after_some_rows(both, tmp_path):
    both.raw("""CREATE VIEW t AS SELECT 'Code: 1. DB::Exception: data' AS note, throwIf(number = 900000, 'late') AS x
        FROM numbers(1000000)""")
    said = run("export", *target(both), "--to", tmp_path, "--text", "note", status=1)[1]
    assert "answered 200: Code: 395. DB::Exception: late" in said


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


def test_a_column_of_only_nulls(db, tmp_path):
    (tmp_path / "f").write_text('{"id": 1, "note": null, "users": null}')
    load(db, tmp_path / "f", "--hll", "users")
    assert '"note" varchar,\n    "users" varbinary' in exported(db, tmp_path / "a")["presto"][0]
    db.raw("ALTER TABLE t ADD COLUMN later Nullable(String)")
    assert "column later: it holds only NULLs" in run("export", *target(db), "--to", tmp_path / "b", status=1)[1]
    for flag, type_name in [("--hll", "varbinary"), ("--text", "varchar")]:
        assert f'"later" {type_name}' in exported(db, tmp_path / flag, flag, "later")["presto"][0]


def test_profiles_that_cut_answers_short_or_allow_no_setting(tmp_path):
    cuts = "max_result_rows = 1000, result_overflow_mode = 'break', max_block_size = 1000"
    reads = "max_rows_to_read = 50000, read_overflow_mode = 'break'"
    with Server(tmp_path / "server") as server:
        db = server.using(database="default")
        db.raw("CREATE TABLE t (k UInt32, s AggregateFunction(prestoHLLUnion, String), m Map(String, String)) "
               "ENGINE = AggregatingMergeTree ORDER BY k")  # fmt: skip
        db.raw("SYSTEM STOP MERGES t")
        for _ in range(2):
            db.raw("INSERT INTO t SELECT number AS k, prestoHLLUnionState((SELECT prestoHLL(1))), "
                   "map('a', (SELECT prestoHLL(1))) FROM numbers(100000) GROUP BY k")  # fmt: skip
        for number, (settings, cause) in enumerate(
            [
                ("readonly = 1", None),
                ("limit = 10", None),
                (cuts, "Limit for result exceeded"),
                (f"{cuts}, readonly = 1", "of the 100000 rows"),
                (reads, "TOO_MANY_ROWS"),
                (f"{reads}, readonly = 1", "holds read_overflow_mode at break"),
            ]
        ):
            db.raw(f"CREATE USER u{number} SETTINGS {settings}")
            db.raw(f"GRANT SELECT ON t TO u{number}")
            folder, user = tmp_path / str(number), ["--user", f"u{number}"]
            said = run("export", *target(db), "--to", folder, *user, status=int(bool(cause)))
            assert (cause or "Exported 100,000 rows") in "".join(said)
            assert (folder / "_SUCCESS").exists() == (not cause)
        assert "holds read_overflow_mode" in run("import", SOURCE, *BOTH, *target(db, "u"), *user, status=1)[1]
        assert load(db, tmp_path / "0", "--hll", "s,m", table="back")["columns"][1]["sparse"] == 100000


def test_it_asks_for_progress_and_no_compression(db, tmp_path):
    db.raw("CREATE VIEW t AS SELECT 1 AS n")
    with Relay(db.url, 1, "instead", marker=b"FORMAT ArrowStream") as relay:
        run("export", *through(relay, db), "--to", tmp_path, "--retries", 0, status=1)
    assert b"send_progress_in_http_headers=1" in relay.withheld and b"accept-encoding" not in relay.withheld.lower()


def test_an_answer_after_many_progress_headers(db, tmp_path):
    """As many as eight hours of work would give."""
    db.raw("CREATE VIEW t AS SELECT 1 AS n")
    progress = b'X-ClickHouse-Progress: {"read_rows":"1","read_bytes":"8","elapsed_ns":"20000000000"}\r\n' * 1500
    rows = db.raw("SELECT 1::Int16 AS n FORMAT ArrowStream")
    answer = b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n%s" % (progress, len(rows), rows)
    with Relay(db.url, 1, "instead", marker=b"FORMAT ArrowStream", answer=answer) as relay:
        assert "Exported 1 rows" in run("export", *through(relay, db), "--to", tmp_path)[0]
    assert relay.tripped
