"""Unions, against ClickHouse's own on 25.8 and on the newest engine."""

import subprocess
from pathlib import Path

from benchmarks.data import table
from benchmarks.engines import kernels, newest
from benchmarks.queries import TWO_THREADS, UNION, UNIQ_MERGE, check_close, grouped
from benchmarks.report import Report, check, race
from harness.clickhouse import Server

MERGE = "prestoHLLCardinality(prestoHLLUnionMerge(s){})"
# Ten keys, each with a year of days.
WINDOW = " OVER (PARTITION BY intDiv(id, 365) ORDER BY id ROWS 27 PRECEDING)"
ROLLING = "SELECT sum(n) FROM (SELECT {} AS n FROM {}_year)"


def unions(report: Report, server: Server) -> None:
    truth = server.value(f"SELECT sum(prestoHLLCardinality(s)) FROM {table(server, 'dense')}")
    check(server.value("SELECT countIf(length(s) > 2053) FROM dense") > 10000, "few sketches have overflows")
    with newest(server) as stock:
        for engine in (server, stock):
            table(engine, "uniq_disk")
            table(engine, "uniq_year")
        with_each_kernel(report, server, stock, truth)
        of_states(report, server, stock)


def with_each_kernel(report: Report, server: Server, stock: Server, truth: int) -> None:
    ours = [UNION + "dense", grouped("prestoHLLCardinality(prestoHLLUnion(s))", "dense", "id % 10000")]
    theirs = [UNIQ_MERGE + "uniq", grouped("uniqHLL12Merge(s)", "uniq", "id % 10000")]
    for kernel, other in kernels(server):
        source = f"remote('127.0.0.1:{server.tcp_port}', default.dense)"
        other.raw(f"CREATE TABLE dense ENGINE = Memory AS SELECT * FROM {source}", min_insert_block_size_rows=8192)
        whole, groups = (
            race(server, (other, sql), peer, (stock, peer), rounds=5) for sql, peer in zip(ours, theirs, strict=True)
        )
        check_close(whole[0], truth)
        check_close(groups[0], truth)
        work = f"dense union in memory, {kernel}"
        report.ahead(work, whole, "`uniqHLL12Merge`", 60)
        report.within(work, whole[0].seconds, "reading as much RAM", read_ram(server), 1.25)
        report.ahead(f"dense union, 10,000 groups, {kernel}", groups, "`uniqHLL12Merge`", 20)


def of_states(report: Report, server: Server, stock: Server) -> None:
    peer = ROLLING.format("uniqHLL12Merge(s)" + WINDOW, "uniq")
    table(server, "states_year")
    runs = race(server, ROLLING.format(MERGE.format(WINDOW), "states"), peer, (stock, peer))
    check_close(runs[0], int(runs[1].answer))
    report.ahead("rolling 28-day uniques, a window over states", runs, "`uniqHLL12Merge`", 60)

    peer = UNIQ_MERGE + "uniq_disk"
    runs = race(server, f"SELECT {MERGE.format('')} FROM {table(server, 'states_disk')}", peer, (stock, peer), rounds=5)
    check(runs[0].answer == server.text(UNION + "dense"), "states and bytes disagree")
    report.ahead("`-Merge` of states, MergeTree", runs, "`uniqHLL12Merge`", 5)
    on_disk = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{}'"
    sizes = [server.value(on_disk.format(table(server, name))) for name in ["states_disk", "dense_disk"]]
    report.memory("states on disk", sizes[0], "Presto's bytes on disk", sizes[1], 1.01)

    scans = [UNION + "dense_disk", "SELECT sum(ignore(s)) FROM dense_disk"]
    runs = race(server, *scans, *(sql + TWO_THREADS for sql in scans))
    check(runs[0].answer == runs[2].answer, "the threads change the answer")
    report.faster("dense union, MergeTree, two threads", runs[2].seconds, "one thread", runs[0].seconds, 1.7)
    report.faster("reading the column alone, two threads", runs[3].seconds, "one thread", runs[1].seconds, None)


def read_ram(server: Server) -> float:
    program = server.folder / "read_ram"
    flags = ["-O3", "-march=native", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, "-o", program, Path(__file__).with_name("read_ram.c")], check=True)
    size = server.value("SELECT sum(length(s)) FROM dense")
    return min(map(float, subprocess.check_output([program, str(size)]).split()))
