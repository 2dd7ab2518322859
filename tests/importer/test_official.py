"""presto-sketch import into an official server, with no flag."""

import http.server
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest

from cli import (
    BOTH,
    EXPECTED,
    EXPORTS,
    assert_gives_prestos_answers,
    assert_holds_the_export,
    hll,
    load,
    presto_sketch,
    refusal,
    target,
    write_csv,
)
from engines import ERRORS
from harness.clickhouse import Client

pytestmark = pytest.mark.sampled(5)

EXPORT = EXPORTS / "presto-gzip.parquet"
BY_DAY = EXPECTED["queries"][1]


@pytest.fixture(scope="module")
def server(with_helper):
    return with_helper


def column(db, name="hll", table="t"):
    where = f"database = currentDatabase() AND table = '{table}' AND name = '{name}'"
    return db.rows(f"SELECT type, comment FROM system.columns WHERE {where}")[0]


def test_plain(db):
    for _ in range(2):
        summary = load(db, EXPORT, *BOTH)
    assert summary["warnings"] == [] and db.rows(summary["next_query"])[0][0] == 10036
    assert "prestoHLLUnionBy(" in summary["next_query"] and "prestoKHLLUnionBy(" in summary["next_query"]
    assert_holds_the_export(db)
    for query in EXPECTED["queries"]:
        assert_gives_prestos_answers(db, query)


def test_plain_before_the_helper_is_there(bare):
    summary = load(bare, EXPORT, *BOTH)
    [warning] = summary["warnings"]
    assert "install-functions" in warning and bare.value(summary["next_query"]) == summary["rows"]
    assert_holds_the_export(bare)


def test_roll_up(db):
    for _ in range(2):
        summary = load(db, EXPORT, *BOTH, "--key", "dt")
    assert summary["exactly_once"] and db.rows(summary["next_query"])[0][0] == 10036
    assert_gives_prestos_answers(db, BY_DAY, suffix="Merge")
    db.raw("OPTIMIZE TABLE t FINAL")
    assert db.value("SELECT count() FROM t") == 4
    assert_gives_prestos_answers(db, BY_DAY, suffix="Merge")
    kind, comment = column(db)
    assert kind == "AggregateFunction(uniqCombined64StateOrDefault(14), UInt64)" and "prestoHLLUniqMerge" in comment
    assert "prestoHLLCardinality(prestoHLLUnionMerge(" in summary["next_query"]


def test_roll_up_with_sql_alone(bare):
    summary = load(bare, EXPORT, "--hll", "hll", "--key", "dt,flag,band")
    assert bare.value(summary["next_query"]) == 10036 and "install-functions" not in str(summary["warnings"])
    counts = """SELECT toString(dt), prestoHLLUniqCardinality(prestoHLLUniqMerge(hll))
        FROM t GROUP BY dt ORDER BY dt"""
    assert bare.rows(counts) == [[row["dt"], row["hll_cardinality"]] for row in BY_DAY["result"]]


def file_of(patched, path, *precisions):
    rows = [[index, hll(patched, 3000, ERRORS[precision])] for index, precision in enumerate(precisions)]
    return [write_csv(path, ["k", "hll"], [*rows, [99, b"\2\14\0\0"], [99, ""]]), "--hll", "hll", "--key", "k"]


@pytest.mark.parametrize(("precision", "kind"), [(8, "(12), Int64"), (11, "(13), UInt64"), (16, "(18), UInt64")])
def test_the_type_follows_the_precision(patched, db, tmp_path, precision, kind):
    source = file_of(patched, tmp_path / "f", precision)
    assert kind in load(db, *source, "--dry-run")["ddl"] and db.rows("SHOW TABLES") == []
    load(db, *source)
    assert kind in column(db)[0]
    assert bytes.fromhex(db.value("SELECT hex(prestoHLLUnionMerge(hll)) FROM t")) == hll(
        patched, 3000, ERRORS[precision]
    )


def test_other_precisions_never_reach_a_column(patched, db, tmp_path):
    def source(*precisions):
        return file_of(patched, tmp_path / "f", *precisions)

    assert "add --fold 9" in refusal(db, *source(12, 9)) and db.rows("SHOW TABLES") == []
    load(db, *source(12, 9), "--fold", "9")
    assert "precision 9 (512 buckets) in the table" in refusal(db, *source(10))
    assert "import into a new table" in refusal(db, *source(8))
    db.raw("TRUNCATE TABLE t")
    assert "need AggregateFunction(uniqCombined64StateOrDefault(14), UInt64)" in refusal(db, *source(12))
    db.raw(
        """CREATE TABLE u (k Int64, hll AggregateFunction(uniqCombined64(14), UInt64))
        ENGINE = AggregatingMergeTree ORDER BY k"""
    )
    assert "add --fold 12" in refusal(db, *source(13), table="u")
    assert "import into a new table" in refusal(db, *source(13), "--fold", "11", table="u")
    assert db.value("SELECT (SELECT count() FROM t) + (SELECT count() FROM u)") == 0


@pytest.mark.parametrize("precision", [8, 12])
def test_a_table_of_bare_states_still_takes_imports(patched, db, tmp_path, precision):
    kind = {8: "(12), Int64", 12: "(14), UInt64"}[precision]
    db.raw(f"""CREATE TABLE t (k Int64, hll AggregateFunction(uniqCombined64{kind}))
        ENGINE = AggregatingMergeTree ORDER BY k""")
    assert "would count NULL" in refusal(db, *file_of(patched, tmp_path / "f", precision))
    sketch = hll(patched, 3000, ERRORS[precision])
    summary = load(db, write_csv(tmp_path / "f", ["k", "hll"], [[1, sketch], [2, ""]]), "--hll", "hll", "--key", "k")
    assert db.value(summary["next_query"]) == patched.value(f"SELECT prestoHLLCardinality(unhex('{sketch.hex()}'))")
    presto_sketch("migrate", *target(db))
    assert db.rows("SELECT hex(prestoHLLUnionMerge(hll)) FROM t GROUP BY k ORDER BY k") == [
        [sketch.hex().upper()],
        [""],
    ]


def test_a_column_that_clickhouse_hashed_is_refused(patched, db, tmp_path):
    db.raw("""CREATE TABLE t ENGINE = AggregatingMergeTree ORDER BY k
        AS SELECT toInt64(1) AS k, uniqCombined64State(14)(number) AS hll FROM numbers(9)""")
    assert "ClickHouse hashed itself" in refusal(db, *file_of(patched, tmp_path / "f", 12))


def test_a_misfit_names_this_servers_type(db):
    db.raw("CREATE TABLE t (dt Date, hll String) ENGINE = AggregatingMergeTree ORDER BY dt")
    assert "make it AggregateFunction(uniqCombined64StateOrDefault(14)" in refusal(
        db, EXPORT, "--hll", "hll", "--key", "dt"
    )


def test_another_state_layout_stops_the_import(bare):
    """No release has another layout, so a relay changes one register in the real server's answer."""

    source = [EXPORTS / "presto-gzip.parquet", "--hll", "hll", "--key", "dt"]

    class Altering(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            sql = self.rfile.read(int(self.headers["Content-Length"])).decode()
            answer = Client(bare.url).raw(sql, **dict(parse_qsl(urlsplit(self.path).query)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer.replace(b'["03', b'["03F', 1) if "MergeState" in sql else answer)

    with http.server.HTTPServer(("127.0.0.1", 0), Altering) as relay:
        threading.Thread(target=relay.serve_forever).start()
        url = f"http://127.0.0.1:{relay.server_port}"
        try:
            _, said = presto_sketch(
                "import", *source, "--url", url, "--table", f"{bare.settings['database']}.t", status=1
            )
        finally:
            relay.shutdown()
    assert "lays out uniqCombined64StateOrDefault(14) states differently" in said and bare.rows("SHOW TABLES") == []
