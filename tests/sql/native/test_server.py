"""What needs more than a script of SQL: restarts, memory limits, and the function catalogue."""

import json
import re

import pytest

from engines import NATIVE
from golden_cases import cases, column, literal, sketch
from harness.clickhouse import QueryError, Server

# Each makes states that hold far more outside ClickHouse's arena than in it.
HUNGRY = {
    "prestoHLLUnion": "prestoHLLUnion((SELECT prestoHLL(0.0040625)(number) FROM numbers(100000)))",
    "prestoHLL": "prestoHLLArray(range(600))",
    "prestoKHLLUnion": "prestoKHLLUnion((SELECT prestoKHLL(number, 1) FROM numbers(10000)))",
    "prestoKHLL": "prestoKHLLArray(range(600), range(600))",
    "prestoSetDigestUnion": "prestoSetDigestUnion((SELECT prestoSetDigest(number) FROM numbers(10000)))",
    "prestoSetDigest": "prestoSetDigestArray(range(600))",
    "prestoTDigest": "prestoTDigestArray(range(600))",
    "prestoTDigestUnion": "prestoTDigestUnion((SELECT prestoTDigest(1000)(number) FROM numbers(100000)))",
    "prestoQDigest": "prestoQDigestArray(range(600))",
    "prestoQDigestUnion": "prestoQDigestUnion((SELECT prestoQDigest(number) FROM numbers(600)))",
    "prestoApproxDistinct": "toString(prestoApproxDistinctArray(range(600)))",
}


@pytest.mark.parametrize("aggregate", HUNGRY)
def test_memory_limit_stops_the_query(db, aggregate):
    sql = f"SELECT sum(length(s)) FROM (SELECT {HUNGRY[aggregate]} AS s FROM numbers({{}}) GROUP BY number)"
    limited = db.using(max_memory_usage=100_000_000, max_bytes_ratio_before_external_group_by=0, max_block_size=100)
    assert limited.value(sql.format(200)) > 0
    with pytest.raises(QueryError, match=r"would use (9\d|1[0-2]\d)\.\d+ MiB") as refusal:
        limited.raw(sql.format(100_000))
    assert refusal.value.code == "MEMORY_LIMIT_EXCEEDED"


def test_many_khll_groups_spill_within_the_limit(db):
    sql = """SELECT count(), min(n), max(n) FROM (SELECT prestoKHLLCardinality(prestoKHLL(number, number)) AS n
             FROM numbers(20000000) GROUP BY intDiv(number, 1000))"""
    limited = db.using(max_memory_usage=150_000_000, max_bytes_ratio_before_external_group_by=0, max_threads=1)
    with pytest.raises(QueryError, match="MEMORY_LIMIT_EXCEEDED"):
        limited.raw(sql)
    assert limited.rows(sql, max_bytes_before_external_group_by=50_000_000) == [[20000, 1000, 1000]]


def test_states_survive_a_restart(tmp_path):
    with Server(tmp_path) as server:
        server.raw("""CREATE TABLE t (k UInt8, h AggregateFunction(prestoHLL(0.01), UInt64),
            hu AggregateFunction(prestoHLLUnion, String), x AggregateFunction(prestoKHLL(64, 16), UInt64, UInt64),
            xu AggregateFunction(prestoKHLLUnion, String)) ENGINE = AggregatingMergeTree ORDER BY k""")
        server.raw("CREATE TABLE source (n UInt64) ENGINE = Null")
        server.raw("""CREATE MATERIALIZED VIEW feed TO t AS SELECT n < 100 AS k, prestoHLLState(0.01)(n) AS h,
            prestoHLLUnionState(arrayReduce('prestoHLL', [n])) AS hu, prestoKHLLState(64, 16)(n, n) AS x,
            prestoKHLLUnionState(arrayReduce('prestoKHLL', [n], [n])) AS xu FROM source GROUP BY k""")
        server.raw("INSERT INTO source SELECT * FROM numbers(30000)")
        server.restart()
        server.raw("INSERT INTO source SELECT * FROM numbers(20000, 30000)")
        server.raw("OPTIMIZE TABLE t FINAL")
        server.restart()
        stored = "prestoHLLMerge(h), prestoHLLUnionMerge(hu), prestoKHLLMerge(x), prestoKHLLUnionMerge(xu)"
        direct = "prestoHLL(0.01)(n), prestoHLL(n), prestoKHLL(64, 16)(n, n), prestoKHLL(n, n)"
        expected = server.raw(f"WITH number AS n SELECT {direct} FROM numbers(50000)")
        assert server.raw(f"SELECT {stored} FROM t") == expected


@pytest.mark.parametrize(
    ("kind", "name"), [("HLL", "hll_build/long-string/50000"), ("KHLL", "khll_build/bigint-varchar/above")]
)
def test_history_and_live_rows_share_a_column(db, kind, name):
    """Presto's answer is for all the rows. Here two thirds arrive as a sketch, and two thirds as rows."""
    case = cases(name.split("/")[0])[name]
    recipe = case["input"]
    rows, arguments = recipe["rows"], ", ".join(column(recipe, part) for part in "xy" if part in recipe)
    db.raw(f"""CREATE TABLE t (k UInt8, s AggregateFunction(presto{kind}Union, String))
               ENGINE = AggregatingMergeTree ORDER BY k""")
    history = f"SELECT presto{kind}({arguments}) AS imported FROM numbers({rows * 2 // 3})"
    live = f"SELECT 1, presto{kind}State({arguments}) FROM numbers({rows // 3}, {rows - rows // 3})"
    answer = f"SELECT presto{kind}Cardinality(presto{kind}UnionMerge(s)), count() FROM t"
    db.raw(f"INSERT INTO t SELECT 1, presto{kind}UnionState(imported) FROM ({history})")
    db.raw(f"INSERT INTO t {live}")
    db.raw("OPTIMIZE TABLE t FINAL")
    assert db.rows(answer) == [[case["answers"]["cardinality"], 1]]

    # The same rows again, in the very bytes that Presto wrote, are nobody new.
    db.raw(f"INSERT INTO t SELECT 1, presto{kind}UnionState({literal(sketch(case))})", max_query_size=10**7)
    db.raw("OPTIMIZE TABLE t FINAL")
    assert db.rows(answer) == [[case["answers"]["cardinality"], 1]]


def test_every_function_is_listed_and_each_example_is_true(server):
    columns = "name, is_aggregate, alias_to, description, syntax, examples, categories"
    sql = f"SELECT {columns} FROM system.functions WHERE {NATIVE}"
    entries = [json.loads(line) for line in server.raw(f"{sql} FORMAT JSONEachRow").splitlines()]
    assert sum(1 for entry in entries if entry["alias_to"]) == 11
    assert sum(1 for entry in entries if entry["is_aggregate"] and not entry["alias_to"]) == 31
    scalars = [entry for entry in entries if not entry["is_aggregate"] and not entry["alias_to"]]
    assert len(scalars) == 40
    for entry in scalars:
        assert entry["description"] and entry["name"] in entry["syntax"] and entry["categories"] == "Other"
        query, result = re.findall(r"```\w+[^\n]*\n(.*?)\n```", entry["examples"], re.DOTALL)
        assert server.text(query) == result


def test_the_shipped_configuration_keeps_users_and_a_query_log(tmp_path):
    with Server(tmp_path) as server:
        server.raw("CREATE USER analyst IDENTIFIED BY 'secret'")
        server.raw("GRANT SELECT ON default.* TO analyst")
        server.restart()
        assert server.value("SELECT currentUser()", user="analyst", password="secret", query_id="first") == "analyst"
        server.raw("SYSTEM FLUSH LOGS")
        assert server.rows("SELECT DISTINCT user FROM system.query_log WHERE query_id = 'first'") == [["analyst"]]


def test_a_query_does_not_read_the_files_of_sql_functions(server):
    """If it did, every query would pay for each function that is installed."""
    stray = server.folder / "clickhouse-data/user_defined/function_stray.sql"
    assert list(stray.parent.glob("function_*.sql"))
    stray.write_text("CREATE FUNCTION stray AS () -> 1")
    try:
        with pytest.raises(QueryError, match="UNKNOWN_FUNCTION"):
            server.raw("SELECT stray()")
    finally:
        stray.unlink()
