"""New and existing tables, bad rows, precisions, names and secrets."""

import html
import json
import os
import pty
import subprocess

import pytest

from cli import (
    BOTH,
    EXECUTABLE,
    EXPECTED,
    EXPORTS,
    assert_gives_prestos_answers,
    assert_holds_the_export,
    exported,
    hll,
    load,
    presto_sketch,
    refusal,
    target,
    write_csv,
)
from harness.clickhouse import Server

pytestmark = pytest.mark.sampled(5)

PARQUET = EXPORTS / "presto-gzip.parquet"


@pytest.mark.parametrize("query", EXPECTED["queries"][1:], ids=lambda query: ",".join(query["group_by"]))
def test_roll_up(db, query):
    for _ in range(2):
        summary = load(db, PARQUET, *BOTH, "--key", ",".join(query["group_by"]))
    assert summary["exactly_once"] and db.rows(summary["next_query"]) == [[10036, 6252]]
    db.raw("OPTIMIZE TABLE t FINAL")
    assert db.value("SELECT count() FROM t") == len(query["result"])
    assert_gives_prestos_answers(db, query, suffix="Merge")


def test_columns_of_bytes_that_merge_by_themselves(db, tmp_path):
    [query] = [query for query in EXPECTED["queries"] if query["group_by"] == ["flag"]]
    db.raw("""CREATE TABLE t (flag String, hll SimpleAggregateFunction(prestoHLLUnion, String),
        khll SimpleAggregateFunction(prestoKHLLUnion, String)) ENGINE = AggregatingMergeTree ORDER BY flag""")
    for added in [36, 0]:
        summary = load(db, PARQUET, *BOTH, "--key", "flag")
        assert summary["exactly_once"] and summary["rows_added"] == added and not summary["warnings"][4:]
    assert db.rows(summary["next_query"]) == [[10036, 6252]]
    db.raw("OPTIMIZE TABLE t FINAL")
    assert db.value("SELECT count() FROM t") == len(query["result"])
    assert_gives_prestos_answers(db, query)
    exported(db, tmp_path / "out")
    load(db, tmp_path / "out", *BOTH, table="back")
    assert_gives_prestos_answers(db, query, "back")

    coarse = write_csv(tmp_path / "coarse", ["flag", "hll", "khll"], [["A", hll(db, 9, 0.26), ""]])
    assert "mixed precisions" in refusal(db, coarse, *BOTH)
    assert "name it with one of --hll, --khll, --setdigest" in refusal(db, coarse, "--hll", "hll")
    assert "column hll is SimpleAggregateFunction(prestoHLLUnion" in refusal(db, coarse, "--khll", "hll,khll")

    db.raw("""CREATE TABLE folds (flag String, hll SimpleAggregateFunction(prestoHLLUnion(0.046), String))
        ENGINE = MergeTree ORDER BY flag""")
    fine = write_csv(tmp_path / "fine", ["flag", "hll"], [["A", hll(db, 9000)], ["A", hll(db, 9000, 0.01)]])
    assert [load(db, fine, "--hll", "hll", table="folds")["rows_added"] for _ in range(2)] == [2, 0]
    assert db.rows("SELECT hex(hll) FROM folds") == [[hll(db, 9000, 0.046).hex().upper()]] * 2


def test_existing_table_is_matched_by_name(db):
    db.raw("""CREATE TABLE t (khll AggregateFunction(prestoKHLL, Int64, Int64), n UInt16, band Nullable(UInt8),
        hll String, flag Enum('A', 'N', 'R'), DT Date, dt Date ALIAS DT, source LowCardinality(String) DEFAULT 'presto')
        ENGINE = MergeTree PARTITION BY DT ORDER BY flag""")
    for _ in range(2):
        summary = load(db, PARQUET, *BOTH)
    assert (summary["warnings"], summary["rows_already_there"]) == ([], 36)
    assert_holds_the_export(db, "(SELECT dt, flag, band, n, nullIf(hll, '') AS hll, "
                            "nullIf(finalizeAggregation(khll), '') AS khll FROM t)")  # fmt: skip
    assert db.rows("SELECT DISTINCT source FROM t") == [["presto"]]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("n UInt8, hll String", 'row 1, column n: "696" does not fit UInt8'),
        ("band UInt8, hll String", "row 3, column band: NULL does not fit UInt8"),
        ("flag Date, hll String", 'column flag: "A" does not fit Date'),
        ("flag Nullable(UUID), hll String", "stores NULL for a value that does not fit"),
        ("day Date", "has no column hll, and the source has none for day. If one was renamed"),
        ("dt Date", "has no column hll"),
        ("hll UInt64", "must be String or AggregateFunction(prestoHLLUnion, String)"),
        ("hll AggregateFunction(prestoKHLLUnion, String)", "must be String or"),
        ("hll AggregateFunction(uniqCombined64(12), UInt64)", "first run `presto-sketch migrate`"),
    ],
)
def test_table_that_does_not_fit(db, columns, cause):
    db.raw(f"CREATE TABLE t ({columns}) ENGINE = MergeTree ORDER BY ()")
    lacking = [name for name in ["dt", "flag", "band", "n", "khll"] if name != columns.split()[0]]
    assert cause in refusal(db, PARQUET, "--hll", "hll", "--skip", ",".join(lacking))
    assert db.value("SELECT count() FROM t") == 0


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("Date", "2149-06-06", "1969-12-31"),
        ("Date32", "1900-01-01", "2024-01-31 10:00:00"),
        ("DateTime('UTC')", "2024-01-31 10:00:00", "2024-01-31 10:00:00.5"),
        ("Decimal(5, 2)", "-1.25", "1.255"),
        ("Decimal(5, 2)", "-1.25", "1e-3"),
        ("DateTime64(1, 'UTC')", "2024-01-31 10:00:00.5", "2024-01-31 10:00:00.55"),
        ("DateTime64(8, 'UTC')", "2024-01-31 10:00:00.12345678", "2024-01-31 10:00:00.123456789"),
        ("Int8", "-128", "1.5"),
        ("Decimal(50, 2)", "-1.25", "1.255"),
        ("Float32", "-inf", "1e300"),
        ("Float32", "0.1", "1234567.89"),
        ("Float32", "1.5", "1e-60"),
        ("Array(Float64)", "[0.30000000000000004]", "[900719925474099.93]"),
        ("DateTime('UTC')", "2024-01-31 10:00:00", "2024-01-31 10:00:00 +01:00 or so"),
        ("Array(UInt8)", "[1,2]", "[256]"),
        ("Array(UInt8)", "[1,2]", "[1.7]"),
        ("Array(UInt8)", "[]", "[null]"),
        ("Array(Array(UInt8))", "[[1],[]]", "[1]"),
    ],
)
def test_no_value_is_clamped_or_rounded(db, tmp_path, kind, good, bad):
    db.raw(f"CREATE TABLE t (v {kind}, hll String) ENGINE = MergeTree ORDER BY ()")
    path = write_csv(tmp_path / "f", ["v", "hll"], [[good, ""], [bad, ""]])
    assert load(db, path, "--hll", "hll", "--rejects", tmp_path / "bad")["rejected"] == 1
    assert db.rows("SELECT toString(v) FROM t") == [[good]]


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("Array(Nullable(UInt8))", "[1, NULL]", "[300, NULL]"),
        ("Array(Date)", "[toDate32('2024-01-31')]", "[toDate32('1960-01-01')]"),
        ("Map(UInt8, String)", "map(1, 'a')", "map(300, 'b')"),
        ("Tuple(a UInt8, b String)", "(1, 'a')::Tuple(A Int32, b String)", "(-1, 'b')::Tuple(A Int32, b String)"),
        ("Float32", "inf", "1e300"),
        ("Float32", "0.1", "1234567.89"),
        ("Array(Float64)", "[toDecimal128('1.25', 2)]", "[toDecimal128('900719925474099.93', 2)]"),
    ],
)
def test_no_typed_value_is_clamped(db, tmp_path, kind, good, bad):
    """The bad row follows a batch's end, so it is in a slice of a chunk."""
    db.raw(f"CREATE TABLE t (v {kind}, hll String) ENGINE = MergeTree ORDER BY ()")
    select = f"SELECT if(number = 8001, {bad}, {good}) AS v, '' AS hll FROM numbers(8003) FORMAT Parquet"
    assert "row 8002, column v" in refusal(db, "-", "--hll", "hll", stdin=db.raw(select))
    assert load(db, "-", "--hll", "hll", "--rejects", tmp_path / "bad", stdin=db.raw(select))["rejected"] == 1
    assert db.raw("SELECT v, count() FROM t GROUP BY v") == db.raw(f"SELECT {good}, 8002")


def test_a_fraction_is_rounded_once_its_type_is_named(db, tmp_path):
    db.raw("CREATE TABLE t (v Array(Float32), hll String) ENGINE = MergeTree ORDER BY ()")
    path = write_csv(tmp_path / "f", ["v", "hll"], [["[0.100000001, 1234567.89]", ""]])
    assert "name the column's type in --types" in refusal(db, path, "--hll", "hll")
    load(db, path, "--hll", "hll", "--types", "v Array(Float32)")
    assert db.value("SELECT toString(v) FROM t") == "[0.1,1234567.9]"


def test_a_tuple_with_other_fields(db):
    db.raw("CREATE TABLE t (v Tuple(a Int8), hll String) ENGINE = MergeTree ORDER BY ()")
    data = db.raw("SELECT CAST(tuple(1), 'Tuple(b Int8)') AS v, '' AS hll FORMAT Parquet")
    assert "MODIFY COLUMN `v` Tuple(`a` Int8, `b` Nullable(Int8))" in refusal(db, "-", "--hll", "hll", stdin=data)


@pytest.mark.parametrize(("kind", "text"), [("IPv6", "2001:db8::aa:bbb"), ("Int128", "1234567890123456")])
def test_sixteen_characters_are_text(db, tmp_path, kind, text):
    db.raw(f"CREATE TABLE t (v {kind}, hll String) ENGINE = MergeTree ORDER BY ()")
    load(db, write_csv(tmp_path / "f", ["v", "hll"], [[text, ""]]), "--hll", "hll")
    assert db.value("SELECT toString(v) FROM t") == text


@pytest.mark.parametrize(
    ("engine", "extra", "cause"),
    [
        ("AggregatingMergeTree", [], "make it AggregateFunction(prestoHLLUnion, String)"),
        ("SummingMergeTree", ["--key", "dt"], "make it AggregateFunction(prestoHLLUnion, String)"),
        ("ReplacingMergeTree", ["--key", "dt"], "--key needs an AggregatingMergeTree"),
    ],
)
def test_engine_that_would_drop_sketches(db, engine, extra, cause):
    db.raw(f"CREATE TABLE t (dt Date, hll String) ENGINE = {engine} ORDER BY dt")
    assert cause in refusal(db, PARQUET, "--hll", "hll", *extra)
    assert db.value("SELECT count() FROM t") == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--key", "dt,flag"], "--key is dt, flag, but"),
        (["--key", "flag"], "merges rows by its sorting key, dt"),
        (["--skip", "band,n,khll"], "would keep only one value of column flag"),
    ],
)
def test_a_dimension_outside_the_sorting_key(db, options, cause):
    db.raw("""CREATE TABLE t (dt Date, flag String, hll AggregateFunction(prestoHLLUnion, String))
        ENGINE = AggregatingMergeTree ORDER BY dt""")
    for flags in [], ["--replace", "--force", "--days", "all"]:
        assert cause in refusal(db, PARQUET, "--hll", "hll", *options, *flags)
    assert db.value("SELECT count() FROM t") == 0


def test_the_hidden_columns_name_is_taken(db, tmp_path):
    path = write_csv(tmp_path / "f", ["_load", "hll"], [[7, ""]])
    assert "add --skip _load" in refusal(db, path, "--hll", "hll")
    db.raw("CREATE TABLE t (_load String, hll String) ORDER BY ()")
    assert "has a column _load of its own" in refusal(db, path, "--hll", "hll", "--skip", "_load")


def test_surprises_are_named(db, tmp_path):
    db.raw("CREATE TABLE t (dt Date, hll String) ENGINE = ReplacingMergeTree ORDER BY dt")
    path = write_csv(tmp_path / "f", ["hll"], [[hll(db, 1)]])
    [engine, unfilled] = load(db, path, "--hll", "hll", "--append")["warnings"]
    assert "keeps one sketch per key" in engine and unfilled.endswith("zero, empty or NULL: dt")


def test_dry_run(db, tmp_path):
    output, _ = presto_sketch("import", PARQUET, *BOTH, *target(db), "--order-by", "flag,dt", "--dry-run")
    assert "Checked 36 rows" in output and db.rows("SHOW TABLES") == []
    db.raw(output.split(";")[0])
    assert db.value("SELECT sorting_key FROM system.tables WHERE database = currentDatabase()") == "flag, dt"
    path = write_csv(tmp_path / "f", ["hll"], [[hll(db, 9)]] * 3000 + [["AgwBAA=="]])
    assert "row 3001 (line 3002), column hll: malformed" in refusal(db, path, "--hll", "hll", "--dry-run", table="u")


def test_bad_rows_are_named_set_aside_and_mended(db, tmp_path):
    good = [hll(db, count) for count in (1, 2, 3, 4)]
    rows = [[1, 'a "b"', good[0]], [2, "c,\nd", good[1][:-1]], [3, "", good[2]], [4, "é", "A!"]]
    path, rejects = write_csv(tmp_path / "in/dt=2024-01-31/f", ["id", "note", "hll"], rows), tmp_path / "bad"
    assert f"{path}, row 2 (line 3), column hll: malformed HyperLogLog: truncated" in refusal(db, path, "--hll", "hll")
    for _ in range(2):
        summary = load(db, tmp_path / "in", "--hll", "hll", "--rejects", rejects)
        assert (summary["rows"], summary["rejected"]) == (2, 2)

    lines = [json.loads(line) for line in rejects.read_text().splitlines()]
    assert ["truncated" in lines[0]["_rejected"]["cause"], "base64" in lines[1]["_rejected"]["cause"]] == [True, True]
    rejects.write_text("\n".join(json.dumps(line | {"hll": good[int(line["id"]) - 1].hex()}) for line in lines))
    assert "among the sources" in refusal(db, rejects, "--hll", "hll", "--rejects", rejects, status=2)
    assert "--append" in refusal(db, rejects, "--hll", "hll")
    load(db, rejects, "--hll", "hll", "--append")
    stored = db.rows("SELECT id, note, prestoHLLCardinality(hll), dt FROM t ORDER BY id")
    assert stored == [[number, note, number, "2024-01-31"] for number, note, _ in rows]


def test_mixed_precisions(db, tmp_path):
    write_csv(tmp_path / "in/0", ["k", "hll"], [[1, hll(db, 9000)], [1, bytes([2, 5, 0, 0])]])
    write_csv(tmp_path / "in/1", ["k", "hll"], [[1, hll(db, 9000, 0.023, start=5000)]])
    source = [tmp_path / "in", "--hll", "hll"]
    summary = load(db, *source)
    assert "mixed precisions" in summary["warnings"][0] and "--fold 11" in summary["warnings"][0]
    assert summary["columns"][0]["precisions"] == {"11": 1, "12": 1}

    assert "add --fold 11" in refusal(db, *source, "--key", "k", table="states")
    assert "folding only goes down" in refusal(db, *source, "--key", "k", "--fold", "12", table="states")
    assert db.value("EXISTS states") == 0
    load(db, *source, "--key", "k", "--fold", "11", table="states")
    assert bytes.fromhex(db.value("SELECT hex(prestoHLLUnionMerge(hll)) FROM states")) == hll(db, 14000, 0.023)
    assert "in the table" in refusal(db, tmp_path / "in/0", "--hll", "hll", table="states")

    db.raw("""CREATE TABLE folds (k Int8, hll AggregateFunction(prestoHLLUnion(0.046), String))
              ENGINE = AggregatingMergeTree ORDER BY k""")
    load(db, *source, table="folds")
    assert bytes.fromhex(db.value("SELECT hex(finalizeAggregation(hll)) FROM folds FINAL")) == hll(db, 14000, 0.046)


@pytest.mark.parametrize("extra", [[], ["--key", "Дата 日"]])
def test_names_stay_names(db, tmp_path, extra):
    table, names = "t`; DROP TABLE x; -- 'é\\", ["Дата 日", "a\"b' FORMAT `c`\\", "x.y&z=1"]
    path = write_csv(tmp_path / "f", names, [["v", hll(db, 7), hll(db, 8)]])
    for _ in range(2):
        summary = load(db, path, "--hll", names[1], "--hll", names[2], *extra, table=table)
    stored = db.rows("SELECT table, name FROM system.columns WHERE database = currentDatabase() AND table LIKE 't%'")
    assert stored == [[table, name] for name in [*names, "_load"]]
    assert db.rows(summary["next_query"]) == [[7, 8]]


def test_table_name_with_its_database(db):
    presto_sketch("import", PARQUET, *BOTH, "--url", db.url, "--table", f"{db.settings['database']}.t")
    assert_holds_the_export(db)


def test_passwords_never_show(tmp_path):
    secret = "pä ss:&word"
    (tmp_path / "password").write_text(secret + "\n")
    user = f"<users><me><password>{html.escape(secret)}</password><profile>default</profile></me></users>"
    with Server(tmp_path, config=user) as server:
        command = ["import", PARQUET, *BOTH, "--table", "t", "--user", "me", "--url"]
        said = [
            *presto_sketch(*command, server.url, env={"CLICKHOUSE_PASSWORD": secret}),
            *presto_sketch(*command, server.url, "--password-file", tmp_path / "password"),
            *presto_sketch(*command, server.url, env={"CLICKHOUSE_PASSWORD": secret + "!"}, status=1),
            *presto_sketch(*command, server.url.replace("//", "//me:word@"), status=2),
            *presto_sketch("import", "--help", env={"CLICKHOUSE_PASSWORD": secret}),
        ]
        assert server.value("SELECT count() FROM t") == 36
    assert "Authentication failed" in said[5] and "CLICKHOUSE_PASSWORD" in said[7]
    assert not any(part in "".join(said) for part in ["ss:&word", "me:word"])


@pytest.mark.parametrize(
    "arguments",
    [
        [PARQUET, "--force"],
        ["--hll", "hll"],
        [PARQUET, "--hll", "hll", "--khll", "HLL"],
        [PARQUET, *BOTH, "--fold", "3"],
    ],
)
def test_wrong_usage(db, arguments):
    assert refusal(db, *arguments, status=2).startswith("error")


def test_progress_shows_only_on_a_terminal(db):
    ours, theirs = pty.openpty()
    command = [EXECUTABLE, "import", PARQUET, *BOTH, *target(db)]
    subprocess.run(command, stdout=theirs, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"/36 rows" in os.read(ours, 65536)
    assert presto_sketch(*command[1:])[1] == ""
