"""The queries that several parts share, and their race with Presto."""

from benchmarks.data import table
from benchmarks.peer import in_presto
from benchmarks.report import Report, Run, check, race
from harness.clickhouse import Server
from harness.cluster import throwaway

UNION = "SELECT prestoHLLCardinality(prestoHLLUnion(s)) FROM "
UNIQ_MERGE = "SELECT uniqHLL12Merge(s) FROM "
BUILD = "SELECT prestoHLLCardinality(prestoHLL(x)) FROM "
TWO_THREADS = " SETTINGS max_threads = 2"
PRESTO_UNION = ("s varbinary", "merge(CAST(s AS HyperLogLog))")

# Work, the table that Presto reads and how, our query, and the target.
AGAINST_PRESTO = [
    ("dense union, in memory", "s FROM dense", *PRESTO_UNION, UNION + "dense", 150),
    ("union of 100-entry sparse sketches", "s FROM sparse", *PRESTO_UNION, UNION + "sparse", 100),
    ("warehouse mix, MergeTree", "s FROM mixed_disk", *PRESTO_UNION, UNION + "mixed_disk", 25),
    ("`prestoHLL(UInt64)`", "toInt64(x) AS x FROM integers", "x bigint", "approx_set(x)", BUILD + "integers", 8),
    ("`prestoKHLL`", "* FROM pairs", "x bigint, y bigint", "khyperloglog_agg(x, y)",
        "SELECT prestoKHLLCardinality(prestoKHLL(x, y)) FROM pairs", 5),
    ("union of 1,000 full KHLLs", "s FROM khlls", "s varbinary", "merge(CAST(s AS KHyperLogLog))",
        "SELECT prestoKHLLCardinality(prestoKHLLUnion(s)) FROM khlls", 20),
]  # fmt: skip


def check_close(ours: Run, truth: float) -> None:
    check(abs(int(ours.answer) / truth - 1) < 0.06, f"a count is {ours.answer}, and should be near {truth}")


def grouped(count: str, source: str, key: str) -> str:
    return f"SELECT sum(n) FROM (SELECT {count} AS n FROM {source} GROUP BY {key})"


def against_presto(report: Report, server: Server) -> None:
    # Ours run first, since an idle Java process still collects garbage.
    for _, rows, *_ in AGAINST_PRESTO:
        table(server, rows.split()[-1])
    our_runs = race(server, *(sql for *_, sql, _ in AGAINST_PRESTO))
    with throwaway("presto", PRESTO_HEAP="9G") as cluster:
        for (work, rows, columns, expression, _, target), ours in zip(AGAINST_PRESTO, our_runs, strict=True):
            presto = in_presto(cluster, server, f"SELECT {rows}", columns, expression)
            check(ours.answer == presto.answer, f"for {work} we say {ours.answer} and Presto says {presto.answer}")
            report.faster(work, ours.seconds, "Presto", presto.seconds, target)
