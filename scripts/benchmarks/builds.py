"""Building from values, against ClickHouse's own on 25.8 and on the newest engine."""

from benchmarks.data import table
from benchmarks.engines import newest
from benchmarks.queries import BUILD, TWO_THREADS, check_close, grouped
from benchmarks.report import Report, check, peak_memory, race
from harness.clickhouse import Server

ROWS = 5_000_000
# The size of a group, the precision, our aggregate, its peer and the target.
GROUPS = [
    (5, 12, "prestoHLL", "uniqHLL12", 1.2),
    (400, 12, "prestoHLL", "uniqHLL12", 1.5),
    (1000, 12, "prestoHLL", "uniqHLL12", 1.5),
    (1500, 14, "prestoHLL(0.008125)", "uniqCombined64(14)", 1),
    (8000, 16, "prestoHLL(0.0040625)", "uniqCombined64(16)", 1),
]


def builds(report: Report, server: Server) -> None:
    with newest(server) as stock:
        for work, source, target in [("`prestoHLL(UInt64)`", "integers", 4.0), ("`prestoHLL(String)`", "strings", 3)]:
            peer = f"SELECT uniqHLL12(x) FROM {table(stock, source)}"
            runs = race(server, BUILD + table(server, source), peer, (stock, peer))
            check_close(runs[0], server.value(f"SELECT count() FROM {source}"))
            report.ahead(work, runs, "`uniqHLL12`", target)

        for size, precision, aggregate, rival, target in GROUPS:
            counts = [f"prestoHLLCardinality({aggregate}(number))", f"{rival}(number)"]
            ours, peer = (grouped(count, f"numbers({ROWS})", f"number % {ROWS // size}") for count in counts)
            runs = race(server, ours, peer, (stock, peer))
            check_close(runs[0], ROWS)
            work = f"building {ROWS // size:,} groups of {size:,}, precision {precision}"
            report.ahead(work, runs, f"`{rival}`", target)
            if size == 5:
                report.memory(work, peak_memory(server, ours), f"`{rival}`", peak_memory(server, peer), 1)

    one, two = race(server, BUILD + "integers", BUILD + "integers" + TWO_THREADS)
    check(one.answer == two.answer, "the threads change the answer")
    report.faster("`prestoHLL(UInt64)`, two threads", two.seconds, "one thread", one.seconds, 1.7)
