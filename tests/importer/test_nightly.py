"""One command keeps a table equal to a live Trino's, as Trino changes it."""

import pytest

import lakes
from cli import load, refusal
from engines import fresh_database
from harness.clickhouse import Server

ROWS = """SELECT orderkey AS id, '{}' AS note, CAST(approx_set(partkey) AS varbinary) AS hll,
    DATE '2024-02-28' + (orderkey % 4) * INTERVAL '1' DAY AS dt FROM tpch.tiny.lineitem WHERE {} GROUP BY orderkey"""


@pytest.fixture(scope="module")
def beside(lake, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("nightly"), config=f"<user_files_path>{lake}/</user_files_path>") as server:
        yield server


@pytest.mark.sampled(2)
@pytest.mark.parametrize("route", ["hive", "query", "iceberg", "iceberg on server"])
def test_a_table_follows_trinos(cluster, beside, lake, route):
    db, name = fresh_database(beside), route.replace(" ", "_")
    catalog = "iceberg" if "iceberg" in route else "hive"
    table, trino, folder = (
        f"{catalog}.nightly_{name}.t",
        cluster.trino,
        lake / ("hive" if catalog == "hive" else "") / f"nightly_{name}",
    )

    def night(**expected):
        [root] = folder.glob("t*")
        source = ["--presto-url", trino.url, "--query", f"TABLE {table}"] if route == "query" else [root]
        source += ["--hll", "hll", "--newest-metadata", *["--on-server"] * route.endswith("server")]
        # Only Hive's folders state a day, and a query must say which days it covers.
        source += ["--replace-by", "dt"] * (route != "hive") + ["--days", "2024-02-28.."] * (route == "query")
        if expected.get("days_replaced"):
            assert "add --replace" in refusal(db, *source)
        summary = load(db, *source, "--replace", *["--delete"] * ("days_deleted" in expected))
        assert lakes.totals(db) == trino.rows(lakes.TOTALS.format(lakes.IN_TRINO, table))
        assert {key: summary[key] for key in expected} == expected

    location = f"WITH (location = 'file://{folder}')" * (catalog == "iceberg")
    trino.rows(f"CREATE SCHEMA {catalog}.nightly_{name} {location}")
    partitions = "partitioning" if catalog == "iceberg" else "partitioned_by"
    first = ROWS.format("old", "orderkey < 200 AND orderkey % 4 < 3")
    trino.rows(f"CREATE TABLE {table} WITH (format = 'PARQUET', {partitions} = ARRAY['dt']) AS {first}")
    night(days_added=["dt=2024-02-28", "dt=2024-02-29", "dt=2024-03-01"])
    night(rows_added=0)

    trino.rows(f"INSERT INTO {table} {ROWS.format('old', 'orderkey BETWEEN 200 AND 400 AND orderkey % 4 > 1')}")
    night(days_replaced=[] if route == "hive" else ["dt=2024-03-01"])

    trino.rows(f"ALTER TABLE {table} EXECUTE optimize", **{"hive.non_transactional_optimize_enabled": "true"})
    night(rows_added=0, days_replaced=[])

    if catalog == "hive":
        overwrite = {"hive.insert_existing_partitions_behavior": "OVERWRITE"}
        trino.rows(f"INSERT INTO {table} {ROWS.format('new', 'orderkey < 99 AND orderkey % 4 = 1')}", **overwrite)
    else:
        trino.rows(f"UPDATE {table} SET note = 'new' WHERE id % 4 = 1")
        trino.rows(f"DELETE FROM {table} WHERE id % 8 = 1")
    night(days_replaced=["dt=2024-02-29"])

    trino.rows(f"DELETE FROM {table} WHERE dt = DATE '2024-02-28'")
    night(days_deleted=["dt=2024-02-28"], rows_added=0)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("route", ["PARQUET", "ORC", "query", "iceberg"])
def test_a_table_follows_trinos_new_columns(cluster, beside, lake, route):
    catalog, schema = "iceberg" if route == "iceberg" else "hive", f"columns_{route.lower()}"
    db, trino, table = fresh_database(beside), cluster.trino, f"{catalog}.{schema}.t"
    folder = lake / ("hive" if catalog == "hive" else "") / schema
    rows = """SELECT '1.{0}' AS version, TIMESTAMP '2024-03-01 15:30:00.123' AS seen,
        MAP(ARRAY['cart'], ARRAY[CAST(approx_set(partkey) AS varbinary)]) AS hll, DATE '2024-03-{0}' AS dt
        FROM tpch.tiny.lineitem WHERE orderkey % 100 = {0}"""
    trino.rows(f"CREATE SCHEMA {catalog}.{schema} " + f"WITH (location = 'file://{folder}')" * (catalog == "iceberg"))
    shape = f"format = '{'ORC' if route == 'ORC' else 'PARQUET'}', "
    shape += "partitioning" if catalog == "iceberg" else "partitioned_by"
    trino.rows(f"CREATE TABLE {table} WITH ({shape} = ARRAY['dt']) AS {rows.format(10)}")
    source = ["--presto-url", trino.url, "--query", f"TABLE {table}"] if route == "query" else [*folder.glob("t*")]
    source += ["--newest-metadata", "--null-as-empty"] * (route == "iceberg")
    load(db, *source, "--hll", "hll")

    trino.rows(f"ALTER TABLE {table} ADD COLUMN os varchar")
    trino.rows(f"INSERT INTO {table} (os, version, seen, hll, dt) SELECT 'ios', * FROM ({rows.format(11)})")
    assert "ADD COLUMN IF NOT EXISTS `os` Nullable(String)" in refusal(db, *source, "--hll", "hll")
    assert load(db, *source, "--hll", "hll", "--add-columns")["days_added"] == ["dt=2024-03-11"]
    answers = "SELECT version, os, substr(CAST(seen AS varchar), 1, 23), {} FROM {} ORDER BY 1"
    assert db.rows(answers.format("prestoHLLCardinality(hll['cart'])", "t")) == trino.rows(
        answers.format("cardinality(CAST(hll['cart'] AS HyperLogLog))", table)
    )
