"""What `compare` passes, with a real ClickHouse and a coordinator that gives the answers that it is told to."""

import http.server
import json
import re
import threading

import pytest

from cli import presto_sketch_sql

MEDIAN = "value_at_quantile(tdigest_agg(100), 0.5)"
PAIRS = "(VALUES (1, 'a'), (1, 'b'), (2, 'c')) v (k, s)"
BIGINT, TEXT = "bigint", "varchar"
# A query, the engine's columns and rows, and the outcome with a tolerance of 2%.
CASES = [
    ("SELECT 1 AS Users", {"Users": BIGINT}, [[1]], "equal"),
    ("SELECT 1 AS users", {"Users": BIGINT}, [[1]], "different"),
    ("SELECT 1 AS a", {"a": BIGINT, "b": BIGINT}, [[1, 2]], "failed"),
    ("SELECT 1 AS a", {"a": BIGINT}, [[1], [1]], "different"),
    ("SELECT '' AS a", {"a": TEXT}, [[None]], "different"),
    ("SELECT 1.5 AS a", {"a": BIGINT}, [[1]], "different"),
    (
        "SELECT TIMESTAMP '2024-01-01 00:00:00.001' AS a",
        {"a": "timestamp(3)"},
        [["2024-01-01 00:00:00.010"]],
        "different",
    ),
    (f"SELECT * FROM {PAIRS}", {"k": BIGINT, "s": TEXT}, [[2, "c"], [1, "b"], [1, "a"]], "equal"),
    (f"SELECT * FROM {PAIRS} ORDER BY k", {"k": BIGINT, "s": TEXT}, [[1, "b"], [1, "a"], [2, "c"]], "equal"),
    (f"SELECT * FROM {PAIRS} ORDER BY k", {"k": BIGINT, "s": TEXT}, [[1, "a"], [1, "b"], [2, "c"]], "equal"),
    (f"SELECT * FROM {PAIRS} ORDER BY k", {"k": BIGINT, "s": TEXT}, [[2, "c"], [1, "a"], [1, "b"]], "different"),
    (f"SELECT k FROM {PAIRS} ORDER BY s", {"k": BIGINT}, [[1], [2], [1]], "different"),
    ("SELECT 1 AS a WHERE false", {"a": BIGINT}, [], "empty"),
    ("SELECT max(1) AS a WHERE false", {"a": BIGINT}, [[None]], "empty"),
    (f"SELECT 202400 AS month, {MEDIAN} AS p", {"month": BIGINT, "p": "double"}, [[202400, 101.0]], "equal"),
    (f"SELECT 202400 AS month, {MEDIAN} AS p", {"month": BIGINT, "p": "double"}, [[202401, 100.0]], "different"),
    (f"SELECT p * 2 AS p FROM (SELECT {MEDIAN} AS p)", {"p": "double"}, [[202.0]], "equal"),
    (f"SELECT {MEDIAN} AS p", {"p": "double"}, [[103.0]], "different"),
    (f"SELECT IF({MEDIAN} > 1, 202400) AS month", {"month": BIGINT}, [[202401]], "different"),
    (f"SELECT max_by(202400, p) AS month FROM (SELECT {MEDIAN} AS p)", {"month": BIGINT}, [[202401]], "different"),
    ("SELECT 100e0 AS p", {"p": "double"}, [[100.1]], "different"),
    ("SELECT hour(from_unixtime(0)) AS h", {"h": BIGINT}, [[9]], "equal"),
    ("INSERT INTO nowhere SELECT 1 AS a", {"a": BIGINT}, [[1]], "equal"),
    ("SELECT rand()", None, None, "refused"),
    ("SELECT '{{ x }}'", None, None, "refused"),
]


class Coordinator(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"nodeVersion": {"version": "434"}}')

    def do_POST(self):
        self.server.session = [self.headers[f"X-Trino-{it}"] for it in ("User", "Catalog", "Schema")]
        sql = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.asked.append(sql)
        columns, rows = ({"zone": TEXT}, [["Asia/Tokyo"]]) if "current_timezone" in sql else self.server.answers.pop(0)
        self.send_response(200)
        self.end_headers()
        page = {"columns": [{"name": name, "type": of} for name, of in columns.items()], "data": rows}
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def coordinator():
    with http.server.HTTPServer(("127.0.0.1", 0), Coordinator) as server:
        server.url, server.asked, server.answers = f"http://127.0.0.1:{server.server_port}", [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def compare(db, coordinator, tmp_path):
    def compare(cases, *options, status):
        coordinator.answers = [(columns, rows) for _, columns, rows, _ in cases if columns]
        (tmp_path / "all.sql").write_text(";\n".join(sql for sql, *_ in cases))
        addresses = ["--url", db.url, "--presto-url", coordinator.url]
        report, _ = presto_sketch_sql("compare", tmp_path, *addresses, *options, status=status)
        assert all(sql.startswith("SELECT") for sql in coordinator.asked)
        return report

    return compare


def test_names_order_emptiness_and_tolerance(compare):
    report = json.loads(compare(CASES, "--json", "--tolerance=0.02", status=1))
    outcomes = [(CASES[it["line"] - 1][0], it["outcome"]) for it in report["queries"]]
    assert outcomes == [(sql, outcome) for sql, _, _, outcome in CASES]
    assert (report["passed"], report["time_zone"]) == (False, "Asia/Tokyo")
    [name] = report["queries"][1]["differences"]
    assert name == {"column": "the name of column 1", "presto": "Users", "clickhouse": "users", "row": ""}


def test_the_file_of_sync_stands_for_every_flag(db, coordinator, tmp_path, monkeypatch):
    db.raw("CREATE TABLE Hive_daily ENGINE = Memory AS SELECT 1 AS n")
    db.raw("CREATE TABLE daily ENGINE = Memory AS SELECT 2 AS n")
    db.raw("CREATE TABLE files ENGINE = Memory AS SELECT 3 AS n")
    file = f"""clickhouse = {{ url = "{db.url}", user = "default", database = "{db.settings["database"]}" }}
        presto = {{ url = "{coordinator.url}", user = "ann", catalog = "hive", schema = "stats" }}
        table = [
            {{ name = "Hive_daily", from = "hive.stats.daily", day = "dt", hll = ["users"] }},
            {{ name = "daily", from = 'lake."my.Stats".daily' }},
            {{ name = "files", source = "lake/files" }},
        ]"""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "presto-sketch.toml").write_text(file)
    sql = """SELECT daily.n, b.n AS b, c.n AS c, hour(from_unixtime(0)) AS h
        FROM daily, LAKE."my.stats".daily b, hive.stats.files c"""
    assert db.rows(presto_sketch_sql("translate", stdin=sql)[0].rstrip(";\n")) == [[1, 2, 3, 9]]
    (tmp_path / "one.sql").write_text(sql)
    coordinator.answers.append((dict.fromkeys("nbch", BIGINT), [[1, 2, 3, 9]]))
    assert "4 cells are equal" in presto_sketch_sql("compare", "one.sql")[0]
    assert coordinator.session == ["ann", "hive", "stats"]
    loose = presto_sketch_sql("translate", "--unproven", stdin="SELECT daily.n FROM daily INTERSECT ALL SELECT 1")[0]
    assert db.rows(loose.rstrip(";\n")) == [[1]]

    (tmp_path / "presto-sketch.toml").rename("other.toml")
    offline = ["translate", "--config=other.toml", "--route=sql"]
    assert "FROM Hive_daily" in presto_sketch_sql(*offline, stdin="SELECT n FROM stats.daily")[0]
    error = presto_sketch_sql(*offline, "--schema=old", stdin="SELECT n FROM daily", status=1)[1]
    assert "ClickHouse's daily is from lake.my.stats.daily" in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[clickhouse]\nurl = ", "line 2|end of document"),
        ("[clickhouse]\nurl = 'http://me:hidden@localhost'", "must not hold a user or a password"),
        ("[[table]]\nname = 'a'\nfrom = 'daily'", "is not catalog.schema.table"),
        ("[table]\nname = 'a'", "as the section"),
    ],
)
def test_a_wrong_file_is_wrong_usage(tmp_path, text, message):
    (tmp_path / "wrong.toml").write_text(text)
    error = presto_sketch_sql("translate", "--route=sql", "--config", tmp_path / "wrong.toml", status=2)[1]
    assert re.search(f"wrong.toml: .*({message})", error) and "hidden" not in error


def test_an_empty_answer_passes_only_when_asked(compare):
    cases = [CASES[0], *(it for it in CASES if it[3] == "empty")]
    report = compare(cases, status=1)
    assert "2 of 3 queries prove nothing" in report and "1 cells are equal, and 0 differ" in report
    assert "2 of 3 queries prove nothing" in compare(cases, "--allow-empty", status=0)
