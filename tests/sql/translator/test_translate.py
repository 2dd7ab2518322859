"""`presto-sketch-sql translate` with no Presto. test_cases.py compares its answers with the engines'."""

import os
import re
import subprocess
import sys

import pytest

import in_process  # noqa: F401
from cli import TRANSLATOR, load, presto_sketch_sql
from documents import code_blocks
from engines import PATCHED, fresh_database
from harness import TOOLS
from harness.clickhouse import NEWEST, QueryError
from presto_sketch_sql.clickhouse import Client
from presto_sketch_sql.query.statements import translate
from presto_sketch_sql.refusal import Refusal
from presto_sketch_sql.server import Server
from presto_sketch_sql.target import Target

UNION = "merge(CAST(h AS HyperLogLog))"


def flat(sql):
    return " ".join(sql.split()).replace("( ", "(").replace(" )", ")")


def command(sql, *options, status=0):
    output, error = presto_sketch_sql("translate", *options, stdin=sql, status=status)
    assert not (status and output)
    return error if status else flat(output)


def on(db):
    return ["--url", db.url, "--database", db.settings["database"]]


def translated(sql, db, **options):
    server = Server(Client(db.url, db.settings["database"], None, "", None))
    return translate(sql, server.described(Target("", **{"engine": "trino"} | options))).sql


@pytest.mark.parametrize(
    ("presto", "patched", "helper"),
    [
        ("cardinality(approx_set(x, 0.01))", "prestoHLL(0.01)(x)", "prestoHLLWith(x, 0.01)"),
        ("APPROX_DISTINCT(1, 0.01)", "prestoApproxDistinct(0.01)(1)", "prestoApproxDistinctWith(1, 0.01)"),
        ("tdigest_agg(1, 2)", "prestoTDigest(1.0, 2)", "prestoTDigestByWith(1.0, 0, 2, 100)"),
        ("qdigest_agg(1, 2, 0.1)", "prestoQDigest(0.1)(1, 2)", "prestoQDigestByWith(1, 0, 2, 0.1)"),
        ("empty_approx_set(0.01)", "prestoHLLEmpty(0.01)", "prestoHLLEmptyWith(0.01)"),
        (f"{UNION} OVER ()", "prestoHLLUnion(h) OVER ()", "prestoHLLUnionOf(groupArray(h) OVER ())"),
        (f"{UNION} FILTER (WHERE c)", "prestoHLLUnion(if(c, h, NULL))", "prestoHLLUnionBy(if(c, h, NULL), 0)"),
        ("cardinality(CAST(m AS map(varchar, KHyperLogLog))['a'])", *["prestoKHLLCardinality("] * 2),
        ("quantile_at_value(CAST(qdigest AS qdigest(real)), 1)", *["prestoQDigestRank(qdigest, 1.0, 'real')"] * 2),
    ],
)
def test_each_routes_spelling(presto, patched, helper):
    for route, expected in [("patched", patched), ("helper", helper)]:
        assert expected in translate(f"SELECT {presto} FROM t", Target(route, "presto")).sql


@pytest.mark.parametrize(
    ("rest", "takes_keys", "expected"),
    [
        ("GROUP BY a", True, "prestoHLLUnionBy(h, a)"),
        (
            "GROUP BY GROUPING SETS ((a), (b))",
            True,
            "By(h, tuple(toNullable(materialize(a)), toNullable(materialize(b))))",
        ),
        ("CROSS JOIN UNNEST(ARRAY[1]) u(x) GROUP BY x", True, "prestoHLLUnion("),
        ("GROUP BY a", False, "prestoHLLUnion(h)"),
    ],
)
def test_a_union_gets_all_the_keys_where_that_is_right(rest, takes_keys, expected):
    assert expected in translate(f"SELECT {UNION} FROM t {rest}", Target("helper", "trino", takes_keys=takes_keys)).sql


@pytest.mark.parametrize(
    ("route", "sql", "place", "message"),
    [
        ("helper", "Word_Stem('a')", "Word", "Word_Stem is not translated"),
        ("helper", "extract(Century FROM now())", "extract", "extract(Century FROM …) is not translated"),
        ("helper", "length(1)", "length", "it is given (integer), and takes (varchar) or (varbinary)"),
        ("helper", "cardinality(h)", "cardinality", "a type that is not known"),
        ("helper", "1 + merge(h)", "merge", "a type that is not known"),
        ("helper", "x / 7", "/", "give --url"),
        ("helper", "sum(x)", "sum", "give --url"),
        ("helper", "approx_distinct(x)", "approx", "only --url can tell"),
        ("helper", "tdigest_agg(1)", "tdigest_agg", "say which engine with --engine"),
        ("helper", "from_unixtime(1)", "from", "say which with --engine"),
        ("helper", "approx_set(x) OVER ()", "approx_set", "over a window"),
        ("helper", "approx_set(exp(1))", "approx_set", "last bit"),
        ("helper", "destructure_tdigest(CAST(x AS tdigest))", "destructure", "is not translated"),
        ("helper", "hash_counts(approx_set(x))", "hash_counts", "takes (setdigest)"),
        ("helper", "approx_percentile(1, 0.5)", "approx_percentile", "proven only for Trino"),
        ("helper", r"regexp_like('a', '\bx')", "regexp", r"its pattern has \b"),
        ("helper", "date_format(now(), '%U')", "date_format", "its format has %U"),
        ("helper", "DATE '0001-01-01'", "DATE", "1900 to 2299"),
        ("helper", "count(*) OVER (ORDER BY x GROUPS 1 PRECEDING)", "GROUPS", "GROUPS is not translated"),
        ("helper", "1 + {{ x }}", "{{", "a template is not translated"),
        ("helper", '"${x}"', '"', "a template is not translated"),
        ("helper", "1 + :x", ":x", "a template is not translated"),
        ("helper", "'{{ f('a') }}'", "'", "a template is not translated"),
        ("sql", "approx_distinct(1)", "approx_distinct", "needs the helper"),
        ("sql", f"coalesce({UNION}, {UNION})", "coalesce", "needs the helper"),
        ("patched", "CAST(1 AS Nonsense)", "CAST", "CAST to nonsense is not translated"),
    ],
)
def test_it_points_at_what_it_refuses(route, sql, place, message):
    with pytest.raises(Refusal, match=re.escape(message)) as refusal:
        translate(f"SELECT {sql} FROM t", Target(route, zone="UTC"))
    assert refusal.value.start == len("SELECT ") + sql.index(place)


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        ("trino", "current_date"),
        ("trino", "now()"),
        ("trino", "hour(from_unixtime(0))"),
        ("trino", "to_unixtime(TIMESTAMP '2024-03-01 00:00:00')"),
        ("trino", "CAST(from_unixtime(0) AS varchar)"),
        ("trino", "DATE '2024-03-01' < now()"),
        ("trino", "from_iso8601_timestamp('2024-03-01T00:00:00') AT TIME ZONE 'UTC'"),
        ("trino", "now() AT TIME ZONE 'UTC' UNION ALL SELECT DATE '2024-03-01'"),
        ("presto", "hour(from_unixtime(0))"),
    ],
)
def test_no_time_zone_is_assumed(engine, sql):
    with pytest.raises(Refusal, match="give that with --time-zone"):
        translate(f"SELECT {sql}", Target("helper", engine))
    assert translate(f"SELECT {sql}", Target("helper", engine, zone="UTC")).sql


def test_only_some_times_need_a_zone(db):
    sql = "SELECT hour(from_unixtime(0) AT TIME ZONE 'Asia/Tokyo'), hour(TIMESTAMP '2024-03-01 05:00:00')"
    assert db.rows(command(sql, *on(db), "--engine=trino")[:-1]) == [[9, 5]]
    sql = "SELECT hour(from_unixtime(0))"
    assert "--time-zone" in command(sql, *on(db), "--engine=trino", status=1)
    assert db.rows(command(sql, *on(db), "--engine=trino", "--time-zone=Asia/Tokyo")[:-1]) == [[9]]


def test_bytes_are_not_counted_as_characters(both):
    both.raw("CREATE TABLE t (marked String COMMENT 'varbinary', unmarked String) ENGINE = Memory")
    both.raw("INSERT INTO t VALUES ('é', unhex('8080'))")
    assert both.rows(translated("SELECT length(marked), length(from_utf8(marked)) FROM t", both)) == [[2, 1]]
    for call in ("length(unmarked)", "substr(unmarked, 2)", "substr(unmarked, -1)", "reverse(unmarked)"):
        with pytest.raises(QueryError, match="the comment varbinary"):
            both.raw(translated(f"SELECT {call} FROM t", both))


def test_a_join_of_the_two_zeros_stops_for_presto(both):
    both.raw("CREATE TABLE t ENGINE = Memory AS SELECT arrayJoin([0., -0., 1.]) AS x")
    sql = "SELECT count(*) FROM t a, t b WHERE a.x = b.x"
    assert both.value(translated(sql, both)) == 5
    with pytest.raises(QueryError, match="add 0 to both sides"):
        both.raw(translated(sql, both, engine="presto"))
    assert both.value(translated(sql.replace(".x", ".x + 0"), both, engine="presto")) == 5


def test_files_as_they_are_saved(tmp_path):
    error = command("SELECT ';';\n-- é\nSELECT a,\n\tRand()\nFROM t", "--route=sql", status=1)
    assert error == f"error: <stdin>:4:2: Rand is not translated\n{' ' * 12}Rand()\n{' ' * 12}^\n"
    (tmp_path / "a.sql").write_bytes("\ufeff-- A title\r\nselect 'it''s; \\é' A ;;\r\n\r\nSELECT 2\r\n".encode())
    assert command("", tmp_path / "a.sql", "--route=sql") == r"SELECT 'it''s; \\é' AS A; SELECT 2 AS _col0;"
    (tmp_path / "a.sql").write_bytes("SELECT 'é'".encode("cp1252"))
    assert "a.sql: 'utf-8' codec" in command("", tmp_path / "a.sql", "--route=sql", status=1)
    assert "only queries, INSERT and CREATE VIEW" in command("DROP TABLE t", "--route=sql", status=1)
    assert "there is no query" in command("-- nothing", "--route=sql", status=1)
    assert "  split_part(varchar, 'separator', int)\n" in presto_sketch_sql("list")[0]


def test_a_folder_goes_on_past_refusals(db, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "in/out"
    (folder / "team").mkdir(parents=True)
    (folder / "a.sql").write_text(
        "-- Title\nSELECT 1 AS n /* a /* b */;\nSELECT rand();\n-- Next\nSELECT 2 AS n -- two\n-- End"
    )
    (folder / "team/a.sql").write_text("SELECT\n RAND(); SELECT {{ x }}")
    (folder / "team/b.sql").write_bytes(b"\xff")
    for _ in range(2):
        summary, errors = presto_sketch_sql("translate", folder, "--out", out, *on(db), status=1)
        assert summary.splitlines() == [
            f"Translated 2 of 6 statements, into {out}. These stopped the rest:",
            "     2  rand: a.sql:3, team/a.sql:1",
            "     1  a file that cannot be read: team/b.sql",
            "     1  a template: team/a.sql:2",
        ]
    assert f"{folder}/team/a.sql:2:2: RAND is not translated" in errors
    first, second, last = (out / "a.sql").read_text().split(";\n\n", 2)
    assert first == "-- Title\n--  a /* b\nSELECT 1 AS n" and db.value(first) == 1
    assert second == "-- REFUSED: rand is not translated\n-- SELECT rand()"
    assert last == "-- Next\n-- two\nSELECT 2 AS n;\n\n-- End\n"
    assert all(line.startswith("--") for line in (out / "team/a.sql").read_text().splitlines() if line)
    assert "would overwrite" in command("", folder, "--out", folder, *on(db), status=1)
    assert "would both become" in command("", folder / "a.sql", folder / "team/a.sql", "--out", out, *on(db), status=1)


def test_unproven_warns_of_each(db):
    sql = "SELECT sinh(0) + 1 AS a, 7 / 2 AS b, cardinality(approx_set(1)) AS c;\nSELECT 1 AS a INTERSECT ALL SELECT 1"
    assert "sinh is not translated" in command(sql, *on(db), status=1)
    output, warnings = presto_sketch_sql("translate", "--unproven", *on(db), stdin=sql)
    assert [db.rows(it) for it in output.removesuffix(";\n").split(";\n")] == [[[1, 3, 1]], [[1]]]
    assert re.findall(r"warning: <stdin>:(.*?) is not proven", warnings) == [
        "1:8: sinh",
        "1:16: +",
        "2:15: INTERSECT ALL, and so the whole query,",
    ]
    for sql, cause in [("SELECT no_such(1)", "the server cannot run"), ("SELECT {{ x }}", "a template")]:
        assert cause in command(sql, "--unproven", *on(db), status=1)


def test_a_placeholder_in_a_string_is_kept(both):
    both.raw("""CREATE TABLE t ENGINE = MergeTree PARTITION BY dt ORDER BY dt
        AS SELECT toDate32('2024-02-25') + number AS dt, toString(number) AS s FROM numbers(9)""")
    for since in ["DATE '{{ ds }}' - INTERVAL '${n}' DAY", "date_add('day', -1, date_parse('{{ ds }}', '%Y-%m-%d'))"]:
        sql = command(f"SELECT max(s) FROM t WHERE dt >= {since} AND s <> '%(s)s'", *on(both), "--time-zone=UTC")
        sql = sql.removesuffix(";").replace("${n}", "1").replace("%(s)s", "8")
        assert both.value(sql.replace("{{ ds }}", "2024-03-03")) == "7"
        assert both.rows(f"EXPLAIN ESTIMATE {sql}".replace("{{ ds }}", "2024-03-03"))[0][2] <= 3
        with pytest.raises(QueryError):
            both.raw(sql.replace("{{ ds }}", "2024-02-30"))


def test_the_server_tells_kinds_states_and_names(both):
    state = both.value("SELECT toTypeName(prestoHLLState(1))")
    both.raw(f"""CREATE TABLE Daily (K UInt8, Users {state}, n SimpleAggregateFunction(sum, Int64))
        ENGINE = AggregatingMergeTree ORDER BY K""")
    both.raw("SYSTEM STOP MERGES Daily")
    for start in (0, 5):
        both.raw(f"INSERT INTO Daily SELECT 1, prestoHLLState(number), 1 FROM numbers({start}, 10)")
    both.raw("""CREATE TABLE raw (z String COMMENT 'Presto KHyperLogLogs.', tags Array(String), ip IPv4,
        local DateTime('Asia/Tokyo'), pair Tuple(a Int8, `b c` Nullable(String))) ENGINE = Memory""")
    both.raw("INSERT INTO raw (z, tags) SELECT prestoKHLL(number, 1), ['a'] FROM numbers(7)")
    union = "SELECT k, cardinality(merge(CAST(users AS HyperLogLog))), sum(n) FROM daily GROUP BY 1"
    for sql, expected in [
        (union, [[1, 15, 2]]),
        ("SELECT k, grouping(k), sum(n) FROM daily GROUP BY ROLLUP (k) ORDER BY k", [[1, 0, 2], [None, 1, 2]]),
        ("SELECT k, sum(n) FROM daily WHERE k = 9 GROUP BY CUBE (k)", [[None, None]]),
        ("SELECT k, cardinality(CAST(USERS AS HyperLogLog)), n FROM hive.stats.DAILY WHERE n = 2", [[1, 15, 2]]),
        ("SELECT count(*), (SELECT max(n) FROM daily WHERE daily.k = 1) FROM daily", [[1, 2]]),
        ("SELECT sum(k), sum(n), sum(DISTINCT n), sum(n) FILTER (WHERE n > 1) FROM daily", [[1, 2, 2, 2]]),
        ("SELECT k, n FROM raw LEFT JOIN daily ON true", [[1, 2]]),
        ("WITH daily AS (SELECT z, tags FROM raw) SELECT cardinality(z), cardinality(tags) FROM daily", [[7, 1]]),
        ('SELECT pair.a, raw.pair."b c" FROM raw', [[0, None]]),
    ]:
        assert both.rows(translated(sql, both, schema="stats")) == expected
    assert translated(union, both).count("SELECT") == 1
    for sql, options, cause in [
        ("SELECT merge(CAST(z AS HyperLogLog)) FROM raw", {}, "of the kind khyperloglog, not hyperloglog"),
        ("SELECT ip FROM raw", {}, "IPv4, has no proven match"),
        ("SELECT hour(local) FROM raw", {}, "has no proven match"),
        ("SELECT 1 FROM hive.stats.daily", {}, "add --schema stats"),
        ("SELECT 1 FROM hive.stats.raw, lake.stats.raw b", {"schema": "stats"}, "one name in two catalogs"),
        ("SELECT 1 FROM raw, lake.stats.raw b", {"schema": "stats"}, "one name in two catalogs"),
        ("SELECT 1 FROM lake.stats.raw", {"schema": "stats", "catalog": "hive"}, "in the catalog lake"),
    ]:
        with pytest.raises(Refusal, match=cause):
            translated(sql, both, **options)


def test_two_files_cannot_name_two_catalogs():
    assert "two catalogs" in command("SELECT 1 FROM a.s.t; SELECT 1 FROM b.s.t", "--route=sql", status=1)


@pytest.mark.parametrize("version", [PATCHED, NEWEST])
def test_a_subquery_passes_a_roll_ups_rows_on_only_if_they_are_merged_further(start_engine, version):
    db = fresh_database(start_engine(version))
    state = db.value("SELECT toTypeName(prestoHLLState(1))")
    db.raw(f"""CREATE TABLE daily (k Int8, users {state}, n SimpleAggregateFunction(sum, Int64))
        ENGINE = AggregatingMergeTree ORDER BY k""")
    db.raw("SYSTEM STOP MERGES daily")
    for start in (0, 4):
        db.raw(
            f"INSERT INTO daily SELECT number % 2 AS k, prestoHLLState(number), 5 FROM numbers({start}, 8) GROUP BY k"
        )
    count = "cardinality(merge(CAST(users AS HyperLogLog)))"
    for sql, answer, groups_first in [
        (f"SELECT {count}, sum(n) FROM (SELECT *, k + 1 AS j FROM daily) WHERE j = 1", [6, 10], False),
        (
            "SELECT cardinality(merge(s)) FROM (SELECT * FROM (SELECT CAST(users AS HyperLogLog) s FROM daily))",
            [12],
            False,
        ),
        ("SELECT count(*) FROM (SELECT k FROM daily)", [2], True),
        (f"SELECT {count}, count(*) FROM (SELECT * FROM daily)", [12, 2], True),
        (f"SELECT {count} FROM (SELECT * FROM daily WHERE n > 5)", [12], True),
        (f"SELECT {count} FROM (SELECT * FROM daily ORDER BY k LIMIT 1)", [6], True),
        ("SELECT sum(m), max(m) FROM (SELECT n AS m FROM daily)", [20, 10], True),
        ("SELECT sum(m) FROM (SELECT n * n AS m FROM daily)", [200], True),
        ("SELECT sum(n) FROM (SELECT DISTINCT n FROM daily)", [10], True),
        ("SELECT sum(r) FROM (SELECT n, row_number() OVER () AS r FROM daily)", [3], True),
        ("SELECT cardinality(merge(CAST(users AS P4HyperLogLog))) FROM daily", [12], True),
    ]:
        ours = translated(sql, db)
        assert (db.rows(ours), "_stored" in ours) == ([answer], groups_first), sql


@pytest.mark.parametrize("version", [PATCHED, NEWEST])
def test_a_roll_up_of_repeated_keys_answers_as_its_source_or_stops(start_engine, version, tmp_path):
    db = fresh_database(start_engine(version))
    (tmp_path / "f.csv").write_text("k,n,top,s\n1,150,1,020c0000\n1,150,2,020c0000\n2,7,3,020c0000\n")
    load(db, tmp_path / "f.csv", "--key", "k", "--sum", "n", "--max", "top", "--hll", "s", table="daily")
    for sql, answer in [
        ("SELECT cardinality(CAST(s AS HyperLogLog)) FROM daily WHERE k = 2", [[0]]),
        ("SELECT sum(n), max(top), max(k), count(DISTINCT k), approx_distinct(k) FROM daily", [[307, 3, 2, 2, 2]]),
        ("SELECT DISTINCT k FROM daily ORDER BY k", [[1], [2]]),
        ("SELECT count(*), max(n) FROM daily WHERE k = 2", [[1, 7]]),
    ]:
        assert db.rows(translated(sql, db)) == answer, sql
    for sql in ["count(*) FROM daily", "max(n) FROM daily", "k FROM daily WHERE n < 200", "DISTINCT n FROM daily"]:
        with pytest.raises(QueryError, match="the roll-up has merged into one key"):
            db.raw(translated(f"SELECT {sql}", db))

    db.raw("CREATE VIEW raw AS SELECT * FROM daily")
    db.raw("CREATE TABLE several AS daily ENGINE = Merge(currentDatabase(), '^daily$')")
    for name in ["raw", "several"]:
        with pytest.raises(Refusal, match="before they are merged"):
            translated(f"SELECT count(*) FROM {name}", db)
    for select in [
        "k, n, top FROM daily WHERE k = 2",
        "k, sum(n) AS n, max(top) AS top FROM daily WHERE k = 2 GROUP BY k",
    ]:
        db.raw(translated(f"CREATE OR REPLACE VIEW v AS SELECT {select}", db))
        assert db.rows(translated("SELECT count(*), max(n), max(top) FROM v", db)) == [[1, 7, 3]]


def test_a_view_that_repeats_rows_gets_no_key(start_engine):
    db = fresh_database(start_engine(NEWEST))
    db.raw("CREATE TABLE t ENGINE = Memory AS SELECT toInt64(number) AS x, range(number) AS a FROM numbers(4)")
    for name, rest in [("plain", ""), ("joined", "ARRAY JOIN a"), ("called", "WHERE arrayJoin(a) < 9")]:
        db.raw(f"CREATE VIEW {name} AS SELECT x FROM t {rest}")
        sql = translated(f"SELECT value_at_quantile(qdigest_agg(x), 0) FROM {name}", db)
        assert (db.value(sql), "By(" in sql) == ((1, False) if rest else (0, True))


@pytest.mark.parametrize("version", ["25.8", NEWEST])
def test_a_union_with_a_key_that_is_filtered_and_then_joined(start_engine, version):
    db = fresh_database(start_engine(version))
    db.raw("""CREATE TABLE t ENGINE = Log AS
        SELECT toInt64(number) AS id, id % 2 AS k, prestoHLL(id) AS h FROM numbers(8) GROUP BY id""")
    united = f"SELECT k, {UNION} AS u FROM t WHERE id > 2 GROUP BY k"
    sql = translated(f"SELECT cardinality(u) FROM ({united}) a JOIN (SELECT max(k) AS k FROM t) b ON a.k = b.k", db)
    assert "By(" in sql and db.value(sql) == 3
    if version == NEWEST:
        with pytest.raises(QueryError, match="under a JOIN enable_join_runtime_filters = 0"):
            db.raw(sql.partition("SETTINGS")[0])


@pytest.mark.parametrize("engine", [(PATCHED,), (NEWEST,), (NEWEST, False)])
def test_the_building_job_fills_a_roll_up(start_engine, engine):
    db = fresh_database(start_engine(*engine))
    state = db.value("SELECT toTypeName(prestoHLLState(1))")
    db.raw("CREATE TABLE visits ENGINE = Memory AS SELECT toInt64(number) AS id, toInt32(id % 2) AS k FROM numbers(20)")
    db.raw(f"""CREATE TABLE daily (k Int8, users {state}, n SimpleAggregateFunction(sum, Int64),
        _load UInt64 MATERIALIZED 0) ENGINE = AggregatingMergeTree ORDER BY k""")
    users = "CAST(approx_set(id) AS varbinary)"
    for sql in [
        f"INSERT INTO daily SELECT k, {users}, count(*) FROM visits WHERE id < 12 GROUP BY k, id % 3",
        f"INSERT INTO daily (n, users, k) (SELECT count(*), {users}, k FROM visits WHERE id >= 8 GROUP BY k)",
        "CREATE OR REPLACE VIEW v AS SELECT k, cardinality(CAST(users AS HyperLogLog)) AS users, n FROM daily",
    ]:
        db.raw(translated(sql, db))
    assert db.rows(translated("SELECT * FROM v ORDER BY k", db)) == [[0, 10, 12], [1, 10, 12]]
    for sql in [
        f"SELECT k, {users} FROM visits GROUP BY k",
        f"SELECT count(*) AS n, {users}, k FROM visits GROUP BY k",
    ]:
        with pytest.raises(Refusal, match="does not line up"):
            translated(f"INSERT INTO daily {sql}", db)
    for key in ("NULL", "300"):
        with pytest.raises(QueryError):
            db.raw(translated(f"INSERT INTO daily SELECT {key}, {users}, 1 FROM visits", db))


def test_bytes_need_the_helper(start_engine):
    db = fresh_database(start_engine(NEWEST, False))
    db.raw("CREATE TABLE t (h String COMMENT 'Presto HyperLogLogs.') ENGINE = Memory")
    assert "need the helper" in command(f"SELECT cardinality({UNION}) FROM t", *on(db), status=1)


def test_sqlglot_finds_the_dialects():
    [code] = code_blocks("translating.md", "In sqlglot", "python")
    code += """
tree = sqlglot.parse_one("SELECT value_at_quantile(CAST(q AS qdigest(real)), 1) AS n FROM t", "presto_sketches")
print(tree.limit(3).sql("clickhouse_sketches, route=patched"))
for query, more in [("x / 2", ""), ("current_date", ""), ("current_date", ", time_zone=Asia/Tokyo")]:
    try:
        [sql] = sqlglot.transpile(f"SELECT {query} FROM t", "presto_sketches", f"clickhouse_sketches, route=sql{more}")
        print("Asia/Tokyo" in sql)
    except sqlglot.UnsupportedError:
        print("refused")"""
    env = os.environ | {"PYTHONPATH": f"{TRANSLATOR}:{TOOLS}/clients"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).splitlines() == [
        "SELECT toInt64(prestoHLLCardinality(prestoHLLUnionBy(users, 0))) AS n FROM daily",
        "SELECT prestoQDigestQuantile(q, 1.0, 'real') AS n FROM t LIMIT 3",
        "refused",
        "refused",
        "True",
    ]


@pytest.mark.parametrize(
    ("rest", "is_bounded"),
    [
        ("FILTER (WHERE y % 2 = 0) FROM t WHERE x > 9", True),
        ("AS x FROM t GROUP BY x % 2, y > 50 ORDER BY min(t.y)", True),
        ("FROM t WHERE x < 0", True),
        ("FROM t GROUP BY ROLLUP (g) ORDER BY g", False),
        ("FROM t WHERE x IN (SELECT y FROM t)", False),
        ("FROM (SELECT * FROM t LIMIT 99999)", False),
    ],
)
def test_a_khll_takes_two_passes_on_an_official_server(start_engine, db, rest, is_bounded):
    official, answers = fresh_database(start_engine(NEWEST)), []
    for each in (db, official):
        each.raw(
            "CREATE TABLE t ENGINE = Memory AS SELECT toInt64(number) AS x, x AS y, x % 2 AS g FROM numbers(20000)"
        )
        sql = translated(f"SELECT khyperloglog_agg(x, y) {rest}", each, engine="presto")
        assert ("prestoKHLLBounded" in sql) == (is_bounded and each is official)
        answers.append(each.raw(sql))
    assert answers[0] == answers[1]
