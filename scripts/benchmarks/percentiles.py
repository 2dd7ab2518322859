"""T-digests and q-digests, against ClickHouse's own t-digest and against both engines."""

import tempfile
from pathlib import Path

from benchmarks.data import table
from benchmarks.engines import newest
from benchmarks.peer import export, open_lake
from benchmarks.report import Report, Run, check, race
from harness.clickhouse import NEWEST, Server
from harness.cluster import throwaway
from harness.presto import Presto

T_UNION = "SELECT round(prestoTDigestQuantile(prestoTDigestUnion(s), 0.5)) FROM "
Q_UNION = "SELECT round(prestoQDigestQuantile(prestoQDigestUnion(s), 0.5, '{}')) FROM "
BUILD = "SELECT round(prestoTDigestQuantile({}(x), 0.5)) FROM latencies"
WEIGHTED = """SELECT round(prestoQDigestQuantile(prestoQDigest(x, {}), 0.5, 'double'))
    FROM (SELECT x FROM latencies LIMIT 1000000)"""
# Our table and query, the type in the engines, those that read it, and the target.
UNIONS = {
    "50,000 of Presto's t-digests": ("presto_tdigests", T_UNION, "tdigest(double)", ["Presto"], 5),
    "50,000 of Trino's t-digests": ("trino_tdigests", T_UNION, "tdigest", ["Trino"], 5),
    "the same of whole milliseconds": ("trino_whole_tdigests", T_UNION, "tdigest", ["Trino"], 5),
    "3,000 q-digests of doubles": ("qdigests", Q_UNION.format("double"), "qdigest(double)", ["Presto", "Trino"], 5),
    "20,000 q-digests of whole milliseconds": (
        "whole_qdigests", Q_UNION.format("bigint"), "qdigest(bigint)", ["Presto", "Trino"], 5),
}  # fmt: skip


def check_median(*runs: Run) -> None:
    check(all(abs(float(run.answer) - 50) <= 2 for run in runs), f"the medians are {[it.answer for it in runs]}")


def speed(report: Report, server: Server) -> None:
    with newest(server) as stock:
        peer = f"SELECT round(quantileTDigestMerge(s)) FROM {table(stock, 'own_tdigests')}"
        for engine in ["Presto", "Trino"]:
            ours, theirs = race(server, T_UNION + table(server, f"{engine.lower()}_tdigests"), (stock, peer), rounds=3)
            check_median(ours, theirs)
            work = f"union of 50,000 of {engine}'s t-digests"
            report.faster(work, ours.seconds, f"`quantileTDigestMerge` on {NEWEST}", theirs.seconds, 1)
        stock.raw("DROP TABLE own_tdigests")

        table(server, "latencies")
        peer = f"SELECT round(quantileTDigest(x)) FROM {table(stock, 'latencies')}"
        for function in ["prestoTDigest", "trinoTDigest"]:
            ours, theirs = race(server, BUILD.format(function), (stock, peer), rounds=5)
            check_median(ours, theirs)
            report.faster(f"`{function}`", ours.seconds, f"`quantileTDigest` on {NEWEST}", theirs.seconds, 1)

    # Each of these rows makes the engines compress, so only the size of the weights differs.
    heavy, light = race(server, *(WEIGHTED.format(weight) for weight in (10**12, 10**5)), rounds=3)
    check_median(heavy, light)
    report.within("`prestoQDigest`, a total weight of 1e18", heavy.seconds, "of 1e11", light.seconds, 1.5)


def against_the_engines(report: Report, server: Server) -> None:
    ours = {work: race(server, sql + table(server, name), rounds=3)[0] for work, (name, sql, *_) in UNIONS.items()}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        lake = Path(folder)
        open_lake(
            lake, *(export(server, f"{name}/rows", f"SELECT s FROM {name}").parent for name, *_ in UNIONS.values())
        )
        with throwaway("presto", "trino", files=["scripts/benchmarks/trino.yml"], LAKE=folder) as cluster:
            engines = {"Presto": cluster.presto, "Trino": Presto(cluster.url("TRINO_PORT"), "Trino")}
            engines["Trino"].wait()
            for work, (name, _, type_name, readers, target) in UNIONS.items():
                for reader in readers:
                    theirs = in_engine(engines[reader], lake / name, type_name)
                    check_median(ours[work], theirs)
                    report.faster(f"union of {work}", ours[work].seconds, reader, theirs.seconds, target)


def in_engine(engine: Presto, folder: Path, type_name: str) -> Run:
    """The best CPU time of three runs over a table in memory, after two to warm up."""
    stored, location = f"hive.bench.{folder.name}", f"format = 'PARQUET', external_location = 'file://{folder}'"
    engine.rows("CREATE SCHEMA IF NOT EXISTS hive.bench")
    engine.rows(f"CREATE TABLE {stored} (s varbinary) WITH ({location})")
    engine.rows(f"CREATE TABLE memory.default.t AS SELECT * FROM {stored}")
    times = []
    for _ in range(5):
        [[median]] = engine.rows(f"SELECT value_at_quantile(merge(CAST(s AS {type_name})), 0.5) FROM memory.default.t")
        times.append(engine.cpu_seconds)
    engine.rows("DROP TABLE memory.default.t")
    return Run(min(times[2:]), answer=str(median))
