"""Ten queries of a dashboard, as the translator writes them for an official server, against Trino."""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.engines import newest
from benchmarks.importer import TOOL
from benchmarks.peer import export, open_lake
from benchmarks.report import Report, check, race
from harness import ROOT
from harness.clickhouse import Client, Server
from harness.cluster import throwaway
from harness.presto import Presto

TRANSLATOR = ROOT / "target/translator/presto-sketch-sql"
# A year for 200 countries and 3 devices. The largest country has 3,000 users a day on each, and the smallest 110.
DAILY = """SELECT toDate32('2024-01-01') + intDiv(number, 600) AS dt, concat('c', toString(place)) AS country,
        ['desk', 'phone', 'tv'][number % 3 + 1] AS device, toInt64(size) AS n,
        arrayReduce('prestoHLL', range(start, start + size)) AS users
    FROM (SELECT number, intDiv(number, 3) % 200 AS place, toUInt64(3000 / pow(1 + place, 0.62)) AS size,
        place * 10000000 + intDiv((intDiv(number, 600) + number % 3 * 9) * size, 20) AS start FROM numbers(365 * 600))
    SETTINGS max_block_size = 600"""
UNION = "merge(CAST(users AS HyperLogLog))"
USERS = f"cardinality({UNION})"
QUERIES = {
    "the year's users": f"SELECT {USERS} FROM daily",
    "by day": f"SELECT dt, {USERS} FROM daily GROUP BY dt",
    "by month and device": f"SELECT date_trunc('month', dt), device, {USERS} FROM daily GROUP BY 1, 2",
    "the top countries": f"SELECT country, {USERS} FROM daily GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
    "one country by week": f"SELECT date_trunc('week', dt), {USERS} FROM daily WHERE country = 'c1' GROUP BY 1",
    "the last 30 days": f"SELECT device, {USERS}, sum(n) FROM daily WHERE dt > DATE '2024-11-30' GROUP BY 1",
    "the share of phones": f"""SELECT month(dt), 100 * cardinality({UNION} FILTER (WHERE device = 'phone')) / {USERS}
        FROM daily GROUP BY 1""",
    "totals with ROLLUP": f"SELECT quarter, device, {USERS} FROM (SELECT *, quarter(dt) AS quarter FROM daily) "
    "GROUP BY ROLLUP (quarter, device)",
    "rolling 28 days": f"""SELECT dt, cardinality(merge(day) OVER (ORDER BY dt ROWS 27 PRECEDING))
        FROM (SELECT dt, {UNION} AS day FROM daily GROUP BY dt)""",
    "week over week": f"""WITH days AS (SELECT dt, {USERS} AS users FROM daily GROUP BY dt)
        SELECT a.dt, a.users - b.users FROM days a JOIN days b ON a.dt = date_add('day', 7, b.dt)""",
}
SHAPES = {"plain": [], "rolled_up": ["--key", "dt,country,device", "--sum", "n"]}


def against_trino(report: Report, server: Server) -> None:
    folder = export(server, "daily/rows", DAILY).parent
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as lake:
        open_lake(Path(lake), folder)
        with throwaway("presto", "trino", files=["scripts/benchmarks/trino.yml"], LAKE=lake) as cluster:
            trino = Presto(cluster.url("TRINO_PORT"), "Trino", Catalog="hive", Schema="bench")
            trino.wait()
            cluster.compose("stop", "--timeout=1", "presto")
            theirs = in_trino(trino, Path(lake) / folder.name)
    with newest(server) as stock:
        for shape, options in SHAPES.items():
            db = imported(stock, folder, shape, options)
            for work, sql in QUERIES.items():
                [ours], (seconds, answer) = race(db, translated(db, sql), rounds=3), theirs[work]
                check(sorted(ours.answer.splitlines()) == answer, f"Trino has other answers for {work}")
                report.faster(f"official, {shape.replace('_', ' ')}: {work}", ours.seconds, "Trino", seconds, 3)


def in_trino(trino: Presto, folder: Path) -> dict[str, tuple[float, list[str]]]:
    """The best wall time of two runs on both cores, after one to warm up, and the answer as TSV."""
    trino.rows("CREATE SCHEMA IF NOT EXISTS hive.bench")
    trino.rows(f"""CREATE TABLE daily (dt date, country varchar, device varchar, n bigint, users varbinary)
        WITH (format = 'PARQUET', external_location = 'file://{folder}')""")
    results = {}
    for work, sql in QUERIES.items():
        times = []
        for _ in range(3):
            start = time.perf_counter()
            rows = trino.rows(sql)
            times.append(time.perf_counter() - start)
        lines = ("\t".join(r"\N" if cell is None else str(cell) for cell in row) for row in rows)
        results[work] = min(times[1:]), sorted(lines)
    return results


def imported(stock: Server, folder: Path, database: str, options: list[str]) -> Client:
    stock.raw(f"CREATE DATABASE {database}")
    target = ["--url", stock.url, "--table", f"{database}.daily", "--hll", "users"]
    subprocess.run([str(TOOL), "import", str(folder), *target, *options], check=True, capture_output=True)
    stock.raw(f"OPTIMIZE TABLE {database}.daily FINAL")
    return stock.using(database=database)


def translated(db: Client, sql: str) -> str:
    options = ["--url", db.url, "--database", str(db.settings["database"]), "--engine", "trino", "--time-zone", "UTC"]
    return subprocess.check_output([str(TRANSLATOR), "translate", *options], input=sql, text=True)
