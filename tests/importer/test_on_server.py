"""--on-server must leave the table, and say, what a plain import would."""

import re
import shutil
import subprocess

import pytest

from cli import BOTH, EXECUTABLE, EXPORTS, counts, exported, hll, ids, load, presto_sketch, refusal, through
from engines import PATCHED
from harness import GOLDEN
from harness.clickhouse import NEWEST, Server
from harness.s3 import SECRET
from model import SEEDS, SUMS, Bucket, Model
from relay import Relay

pytestmark = pytest.mark.sampled(5)

ON = "--on-server"


def put(db, store, key, select):
    return store.put(
        f"{store.prefix}/{key}", db.raw(f"{select} FORMAT Parquet", output_format_parquet_string_as_string=0)
    )


def days(db, store, ids_by_day):
    for day, numbers in ids_by_day.items():
        select = f"SELECT arrayJoin({list(numbers)})::Int32 AS id, 1::Int32 AS n, unhex('020C010042342021') AS hll"
        put(db, store, f"dt=2024-03-0{day}/f", select)
    return [f"s3://lake/{store.prefix}", "--hll", "hll", "--partition-by", "dt"]


@pytest.mark.parametrize("options", [[], ["--key", "dt,flag", "--sum", "n"], ["--key", "dt", "--fold", "10"]])
def test_the_same_table_and_summary(both, store, options):
    source = [store.put(f"{store.prefix}/f", (EXPORTS / "presto-gzip.parquet").read_bytes()), *BOTH, *options]
    plain, on_server = load(both, *source, table="u"), load(both, *source, ON)
    same = ["rows", "rows_added", "rows_already_there", "columns", "exactly_once", "sources"]
    assert [on_server[key] for key in same] == [plain[key] for key in same]
    assert on_server["ddl"] == plain["ddl"].replace("`u`", "`t`")
    assert counts(load(both, *source, ON)) == (0, plain["rows"], 0)
    merge, total = "Merge" * bool(options), "sum(n)" if "--fold" not in options else "1"
    unions = f"hex(prestoHLLUnion{merge}(hll)), hex(prestoKHLLUnion{merge}(khll))"
    answers = f"SELECT dt, {total}, {unions} FROM {{}} GROUP BY 1 ORDER BY 1"
    assert both.rows(answers.format("t")) == both.rows(answers.format("u"))


@pytest.mark.parametrize("options", [[], ["--key", "k"]])
def test_set_digests_keep_their_counts(both, db, store, options):
    rows = "SELECT 1::Int32 AS k, prestoSetDigest(number % 9000) AS d FROM numbers(18005) GROUP BY intDiv(number, 9000)"
    source = [put(db, store, "f", rows), "--setdigest", "d", *options]
    assert load(both, *source, ON)["columns"] == load(both, *source, table="u")["columns"]
    assert counts(load(both, *source, ON)) == (0, 3, 0)
    expected = db.value("SELECT hex(prestoSetDigest(number % 9000)) FROM numbers(18005)")
    assert both.value(f"SELECT hex(prestoSetDigestUnion{'Merge' * bool(options)}(d)) FROM t") == expected


@pytest.mark.parametrize("options", [[], ["--key", "k"]])
def test_percentile_digests_keep_their_bytes(both, db, store, options):
    rows = """SELECT toInt32(number % 3) AS k, trinoTDigest(number % 77) AS d, prestoQDigest(0.1)(number) AS q
        FROM numbers(18000) GROUP BY k ORDER BY k SETTINGS max_threads = 1"""
    source = [put(db, store, "f", rows), "--tdigest", "d", "--qdigest", "q", *options]
    assert load(both, *source, ON)["columns"] == load(both, *source, table="u")["columns"]
    stored = "k, prestoTDigestUnionMerge(d), prestoQDigestUnionMerge(q)" if options else "k, any(d), any(q)"
    assert both.raw(f"SELECT {stored} FROM t GROUP BY k ORDER BY k") == db.raw(rows)


def test_a_column_of_bytes_that_merges_by_itself(db, store):
    source = [store.put(f"{store.prefix}/f", (EXPORTS / "presto-gzip.parquet").read_bytes()), "--hll", "hll"]
    for table, route in [("t", [ON]), ("u", [])]:
        db.raw(f"""CREATE TABLE {table} (flag String, hll SimpleAggregateFunction(prestoHLLUnion(0.046), String))
            ENGINE = AggregatingMergeTree ORDER BY flag""")
        assert [load(db, *source, "--key", "flag", *route, table=table)["rows_added"] for _ in range(2)] == [36, 0]
    assert db.raw("SELECT * FROM t FINAL ORDER BY flag") == db.raw("SELECT * FROM u FINAL ORDER BY flag") != b""


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [SUMS, []], ids=["sums", "rows"])
@pytest.mark.sampled(10)
def test_the_life_of_a_table(each, store, options, seed):
    """Each run is with or without --on-server."""
    options = [*options, "--partition-by", "day"]
    Model(each, Bucket(each, store), f"bucket {options} {seed}", options, without=["save", "restore"]).run()


@pytest.mark.parametrize("count", [1, 2], ids=["read again", "staged"])
@pytest.mark.sampled(10)
def test_a_file_larger_than_a_block(db, store, count):
    rows = 600 * count
    select = f"SELECT number::Int32 AS id, repeat(leftPad('', 1000, 'x'), 1000) AS note, '' AS hll FROM numbers({rows})"
    source = [
        put(db.using(max_block_size=10, output_format_parquet_row_group_size=50), store, "f", select),
        "--hll",
        "hll",
    ]
    with Relay(db.url, 2, "instead", marker=b", _load)") as relay:
        presto_sketch("import", *source, ON, *through(relay, db), "--retries", 0, status=1)
    added, there, _ = counts(load(db, *source, ON))
    assert 0 < added == rows - there < rows and ids(db) == list(range(rows)) and len(db.rows("SHOW TABLES")) == 2


@pytest.mark.parametrize("first", [[], [ON]])
def test_each_route_knows_the_others_rows(db, store, first):
    load(db, *days(db, store, {1: range(5)}), *first)
    source = days(db, store, {2: range(5, 8)})
    assert counts(load(db, *source, *[ON] * (not first))) == (3, 5, 0)
    assert counts(load(db, *source, *first)) == (0, 8, 0) and ids(db) == list(range(8))


@pytest.mark.parametrize("options", [[], ["--key", "dt,id", "--sum", "n"]])
@pytest.mark.parametrize("moment", ["sent", "instead"])
def test_a_kill(db, store, options, moment):
    source = [*days(db, store, {1: range(5), 2: range(5, 9)}), ON, *options]
    with Relay(db.url, 1, moment, lambda: process.kill(), marker=b", _load)") as relay:
        process = subprocess.Popen([EXECUTABLE, "import", *source, *through(relay, db)])
        assert process.wait() == -9
    load(db, *source)
    assert ids(db) == list(range(9)) and db.value("SELECT sum(n) FROM t") == 9


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 AS n, unhex('020C0900') AS hll", "bad, column hll: malformed"),
        ("300 AS n, '' AS hll", "bad, column n: 300 does not fit UInt8"),
        ("-1 AS n, '' AS hll", "column n: -1 does not fit"),
        ("1.5 AS n, '' AS hll", "column n: 1.5 does not fit"),
        ("NULL::Nullable(Int8) AS n, '' AS hll", "column n: NULL does not fit"),
        ("'1' AS n, '' AS hll", "without --on-server"),
    ],
)
def test_a_bad_row_stops_it_before_anything_is_written(each, store, row, cause):
    each.raw("CREATE TABLE t (n UInt8, hll String) ORDER BY ()")
    put(each, store, "a good", "SELECT 1 AS n, '' AS hll")
    put(each, store, "bad", f"SELECT {row}")
    assert cause in refusal(each, f"s3://lake/{store.prefix}", "--hll", "hll", ON)
    assert each.value("SELECT count() FROM t") == 0


def test_files_that_differ_and_have_odd_names(db, store):
    for number, (folder, error) in enumerate([("k=it's %2A", 0.01625), ("k=__HIVE_DEFAULT_PARTITION__", 0.023)]):
        later = f", [{number}] AS later, toDateTime64(9.5, 3, 'UTC') AS at" * number
        put(db, store, f"{folder}/a,b", f"SELECT unhex('{hll(db, 9, error).hex()}') AS hll{later}")
    store.put(f"{store.prefix}/_SUCCESS", b"not Parquet")
    source = [f"s3://lake/{store.prefix}", "--hll", "hll", "--null-as-empty"]
    assert "mixed precisions" in refusal(db, *source, "--key", "k", ON)
    load(db, *source, "--fold", 11, ON)
    load(db, *source, "--fold", 11, table="u")
    assert db.raw("SELECT * FROM t ORDER BY k") == db.raw("SELECT * FROM u ORDER BY k")


def test_a_file_on_disk_is_refused(db):
    assert "only Parquet on S3" in refusal(db, EXPORTS / "presto-gzip.parquet", *BOTH, ON)


def test_materialized_views_see_the_rows(each, store):
    load(each, *days(each, store, {1: [1]}))
    each.raw("CREATE MATERIALIZED VIEW v ORDER BY () AS SELECT id FROM t")
    load(each, *days(each, store, {2: [2, 3]}), ON)
    assert ids(each, "v") == [2, 3]


def test_no_secret_reaches_the_servers_logs(store, tmp_path):
    with Server(tmp_path, config="<logger><level>trace</level></logger><query_log/>") as server:
        db = server.using(database="default")
        source = [*days(db, store, {1: [1]}), ON]
        assert SECRET not in str(load(db, *source))
        db.raw("SYSTEM FLUSH LOGS")
        logged = db.text("SELECT * FROM system.query_log") + (tmp_path / "server.log").read_text(errors="replace")
    assert "[HIDDEN]" in logged and SECRET not in logged


def test_a_session_token_goes_only_to_a_server_that_hides_it(start_engine, tmp_path):
    shutil.copytree(GOLDEN / "lakes/delta/_delta_log", tmp_path / "_delta_log")
    for version, is_warned in [(PATCHED, True), (NEWEST, False)]:
        env = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret-key", "AWS_SESSION_TOKEN": "session-token"}
        said = refusal(start_engine(version).using(database="default"), tmp_path, "--hll", "hll", env=env)
        assert ("might log AWS_SESSION_TOKEN" in said) == is_warned


def test_columns_with_sparks_default_names(db, store, tmp_path):
    source = put(db, store, "f", "SELECT 'key' AS _1, unhex('020C010042342021') AS _2")
    load(db, source, "--hll", "_2", ON)
    exported(db, tmp_path)
    load(db, tmp_path, "--hll", "_2", table="u")
    assert db.rows("SELECT _1, hex(_2) FROM u") == [["key", "020C010042342021"]]
    assert "--columns" in refusal(db, source, "--hll", "b", "--columns", "a,b", ON, status=2)


def test_columns_whose_names_start_with_an_underscore(db, store):
    source = put(db, store, "f", "SELECT 1 AS _id, 2 AS _day, 3 AS _hash, 4 AS _key, 5 AS _rows, '' AS hll")
    options = ["--hll", "hll", "--replace-by", "_id", "--partition-by", "_id", "--replace", ON]
    load(db, source, *options)
    put(db, store, "f", "SELECT 1 AS _id, 6 AS _day, 7 AS _hash, 8 AS _key, 9 AS _rows, '' AS hll")
    assert load(db, source, *options)["days_replaced"] == ["_id=1"]
    assert db.rows("SELECT * EXCEPT hll FROM t") == [[1, 6, 7, 8, 9]]


def test_columns_that_change_and_the_least_and_greatest(both, db, store):
    put(db, store, "day=1/f", "SELECT tuple(1)::Tuple(a Int8) AS p, 1.5::Decimal(2, 1) AS d, '' AS hll")
    put(db, store, "day=2/f", "SELECT ('x', 300)::Tuple(b String, a Int32) AS p, 10.25::Decimal(4, 2) AS d, '' AS hll")
    source = [f"s3://lake/{store.prefix}", "--hll", "hll", ON, "--null-as-empty"]
    load(both, *source)
    put(db, store, "day=3/f", "SELECT 1 AS k, number AS low, number AS high, '' AS hll FROM numbers(5, 3)")
    assert "lack the column d, p" in refusal(both, *source, "--add-columns")
    assert counts(load(both, *source, "--add-columns", "--force", "--days", "all")) == (3, 2, 0)
    rows = both.rows("SELECT p.a, p.b, toString(d), low FROM t ORDER BY day, low LIMIT 2")
    assert rows == [[1, None, "1.5", None], [300, "x", "10.25", None]]
    source[0] += "/day=3"
    load(both, *source, "--key", "k", "--min", "low", "--max", "high", table="u")
    assert both.rows("SELECT low, high FROM u FINAL") == [[5, 7]]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("inputs/writer-zone.parquet", "in another way or zone"),
        ("inputs/map-of-sketches.parquet", "does not validate the sketches within"),
        ("typed/int96-nanoseconds.parquet", "09:00:00.123456789 does not fit"),
        ("typed/int96-2280.parquet", "verflow|does not fit|out of"),
    ],
)
def test_what_the_server_would_change(both, store, path, cause):
    source = store.put(f"{store.prefix}/f", (GOLDEN / path).read_bytes())
    assert re.search(cause, refusal(both, source, "--hll", "users", ON))


def test_hives_times(both, store):
    load(both, store.put(f"{store.prefix}/f", (GOLDEN / "typed/int96.parquet").read_bytes()), "--hll", "users", ON)
    assert both.rows("SELECT at FROM t ORDER BY at") == [
        ["1960-01-02 03:04:05.000006"],
        ["2200-01-01 00:00:00.000000"],
        [None],
    ]
