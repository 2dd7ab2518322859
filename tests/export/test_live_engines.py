"""A table that the live Trino wrote is imported, and an export is read by the live Presto and Trino."""

import pytest

import lakes
from cli import BOTH, EXPORTS, exported, load
from engines import fresh_database
from harness.clickhouse import HELPER, NEWEST, Server, install_functions, official
from harness.presto import Presto

pytestmark = pytest.mark.sampled(4)


@pytest.fixture(scope="module")
def iceberg(cluster, lake):
    return lakes.write(cluster.trino, "iceberg", f"file://{lake}/iceberg")


@pytest.fixture(scope="module", params=["patched", NEWEST])
def beside(request, lake, tmp_path_factory):
    """A server that has the lake at the same path."""
    folder, config = tmp_path_factory.mktemp("beside"), f"<user_files_path>{lake}/</user_files_path>"
    # An embedded engine reads only below its own folder.
    server = Server(folder, config=config) if request.param == "patched" else official(lake, NEWEST, HELPER)
    with server:
        install_functions(server)
        yield server


@pytest.mark.parametrize("options", [[], ["--on-server"]])
def test_iceberg_after_a_delete_and_an_update(beside, lake, iceberg, options):
    db = fresh_database(beside)
    load(db, lake / "iceberg", "--hll", "hll", "--newest-metadata", *options)
    assert lakes.totals(db) == iceberg


def put_table_over(cluster, engine, summary):
    """Returns a client of the engine, after it has run the statements as they were printed."""
    client = getattr(cluster, engine)
    client = Presto(client.url, client.family, Catalog="hive", Schema="default")
    client.rows("CREATE SCHEMA IF NOT EXISTS hive.default")
    for statement in summary["presto"]:
        client.rows(statement)
    return client


@pytest.mark.parametrize("options", [[], ["--key", "dt,flag"]], ids=["bytes", "states"])
def test_both_engines_give_our_answers_from_an_export(cluster, beside, lake, options):
    db, merge = fresh_database(beside), "Merge" * bool(options)
    table = db.settings["database"]
    load(db, EXPORTS / "presto-gzip.parquet", *BOTH, *options, table=table)
    summary = exported(db, lake / table, "--partition-by", "dt", table=table)
    answers = f"SELECT dt, flag, {{}}, {{}} FROM {table} GROUP BY 1, 2 ORDER BY 1, 2"
    ours = [
        f"nullIf({kind}Cardinality({kind}Union{merge}({kind[6:].lower()})), 0)" for kind in ("prestoHLL", "prestoKHLL")
    ]
    for engine in ["presto", "trino"]:
        # Trino has no KHyperLogLog.
        khll = "cardinality(merge(CAST(khll AS KHyperLogLog)))" if engine == "presto" else "1"
        rows = put_table_over(cluster, engine, summary).rows(
            answers.format("cardinality(merge(CAST(hll AS HyperLogLog)))", khll)
        )
        assert rows == db.rows(answers.format(ours[0], ours[1] if engine == "presto" else "1")) != []


@pytest.mark.parametrize("engine", ["presto", "trino"])
def test_exported_types(cluster, patched, lake, engine):
    values = {
        "true": "true",
        "255::UInt8": "SMALLINT '255'",
        "-1::Int8": "TINYINT '-1'",
        "18446744073709551615": "DECIMAL '18446744073709551615'",
        "1.5::Float32": "REAL '1.5'",
        "1.25::Decimal(9, 2)": "DECIMAL '1.25'",
        "toDate32('1969-07-20')": "DATE '1969-07-20'",
        "toDateTime('2024-03-01 09:00:00', 'Asia/Tokyo')": "TIMESTAMP '2024-03-01 00:00:00'",
        "toDateTime64('2024-03-01 10:00:00.123', 6, 'UTC')": "TIMESTAMP '2024-03-01 10:00:00.123'",
        "toLowCardinality('é')": "'é'",
        "unhex('FF')": "X'FF'",
        "'a'::Enum('a')": "'a'",
        "['a', 'b']": "ARRAY['a', 'b']",
        "map('k', [1::Int64])": "MAP(ARRAY['k'], ARRAY[ARRAY[BIGINT '1']])",
        "map('k', prestoHLLEmpty())": "MAP(ARRAY['k'], ARRAY[X'020C0000'])",
        "(1, 'x')::Tuple(n Int32, s String)": "ROW(1, 'x')",
        "NULL::Nullable(Int64)": "NULL",
        "'it''s a/b: 100%'": "'it''s a/b: 100%'",
    }
    db, table = fresh_database(patched), f"types_{engine}"
    db.raw(f"CREATE TABLE {table} ORDER BY () AS SELECT {', '.join(f'{it} AS c{at}' for at, it in enumerate(values))}")
    client = put_table_over(cluster, engine, exported(db, lake / table, "--partition-by", "c6,c17", table=table))
    same = [f"c{at} IS NOT DISTINCT FROM {theirs}" for at, theirs in enumerate(values.values())]
    assert client.rows(f"SELECT {', '.join(same)} FROM {table}") == [[True] * len(values)]
