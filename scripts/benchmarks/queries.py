"""The aggregates, against ClickHouse's own and against Presto."""

import subprocess
from pathlib import Path

from benchmarks.data import table
from benchmarks.peer import in_presto
from benchmarks.report import Report, Run, check, peak_memory, race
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


def unions(report: Report, server: Server) -> None:
    for name in ["dense_disk", "uniq_disk", "states_disk"]:
        table(server, name)
    truth = server.value("SELECT sum(prestoHLLCardinality(s)) FROM dense")
    check(server.value("SELECT countIf(length(s) > 2053) FROM dense") > 10000, "few sketches have overflows")

    ours, uniq = race(server, UNION + "dense", UNIQ_MERGE + "uniq")
    check_close(ours, truth)
    report.faster("dense union, in memory", ours.seconds, "`uniqHLL12Merge`", uniq.seconds, 50)
    report.within("dense union, in memory", ours.seconds, "reading as much RAM", read_ram(server), 1.5)

    scans = [UNION + "dense_disk", "SELECT sum(ignore(s)) FROM dense_disk"]
    scan, alone, parallel, alone_parallel = race(server, *scans, *(sql + TWO_THREADS for sql in scans))
    check(scan.answer == parallel.answer == ours.answer, "MergeTree and Memory disagree")
    report.within("dense union, MergeTree", scan.seconds, "reading the column alone", alone.seconds, 1.1)
    report.faster("dense union, MergeTree, two threads", parallel.seconds, "one thread", scan.seconds, 1.7)
    report.faster("reading the column alone, two threads", alone_parallel.seconds, "one thread", alone.seconds, None)

    counts = [("prestoHLLCardinality(prestoHLLUnion(s))", "dense"), ("uniqHLL12Merge(s)", "uniq")]
    groups, uniq = race(server, *(grouped(count, source, "id % 10000") for count, source in counts))
    check_close(groups, truth)
    report.faster("dense union, 10,000 groups", groups.seconds, "`uniqHLL12Merge`", uniq.seconds, 15)

    merge = "SELECT prestoHLLCardinality(prestoHLLUnionMerge(s)) FROM states_disk"
    stored, uniq = race(server, merge, UNIQ_MERGE + "uniq_disk")
    check(stored.answer == ours.answer, "states and bytes disagree")
    report.faster("`-Merge` of states, MergeTree", stored.seconds, "`uniqHLL12Merge`", uniq.seconds, 5)
    on_disk = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{}_disk'"
    sizes = [server.value(on_disk.format(name)) for name in ["states", "dense"]]
    report.memory("states on disk", sizes[0], "Presto's bytes on disk", sizes[1], 1.01)


def read_ram(server: Server) -> float:
    program = server.folder / "read_ram"
    flags = ["-O3", "-march=native", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, "-o", program, Path(__file__).with_name("read_ram.c")], check=True)
    size = server.value("SELECT sum(length(s)) FROM dense")
    return min(map(float, subprocess.check_output([program, str(size)]).split()))


def builds(report: Report, server: Server) -> None:
    for work, source, target in [("`prestoHLL(UInt64)`", "integers", 4), ("`prestoHLL(String)`", "strings", 1)]:
        ours, uniq = race(server, BUILD + table(server, source), f"SELECT uniqHLL12(x) FROM {source}")
        check_close(ours, server.value(f"SELECT count() FROM {source}"))
        report.faster(work, ours.seconds, "`uniqHLL12`", uniq.seconds, target)
    one, two = race(server, BUILD + "integers", BUILD + "integers" + TWO_THREADS)
    check(one.answer == two.answer, "the threads change the answer")
    report.faster("`prestoHLL(UInt64)`, two threads", two.seconds, "one thread", one.seconds, 1.7)

    counts = ["prestoHLLCardinality(prestoHLL(number))", "uniqHLL12(number)"]
    statements = [grouped(count, "numbers(5000000)", "number % 1000000") for count in counts]
    ours, uniq = race(server, *statements)
    check_close(ours, 5_000_000)
    report.faster("1,000,000 groups of 5 values", ours.seconds, "`uniqHLL12`", uniq.seconds, 1)
    peaks = [peak_memory(server, sql) for sql in statements]
    report.memory("1,000,000 groups of 5 values", peaks[0], "`uniqHLL12`", peaks[1], 1)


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
