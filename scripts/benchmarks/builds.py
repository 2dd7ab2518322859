"""Building from values, against ClickHouse's own on the newest engine and on 25.8."""

import itertools
import os
import subprocess

from benchmarks.data import table
from benchmarks.engines import newest
from benchmarks.queries import BUILD, TWO_THREADS, check_close, grouped
from benchmarks.report import Report, check, peak_memory, race
from harness import ROOT
from harness.clickhouse import Server

ROWS = 5_000_000
# Our query, its table, its hash, the peer and the target.
WHOLE = {
    "`prestoHLL(UInt64)`": (BUILD, "integers", "integers", "uniqHLL12", 2),
    "`prestoHLL(String)`": (BUILD, "strings", "strings", "uniqHLL12", 1.2),
    "`prestoApproxDistinct(UInt64)`": ("SELECT prestoApproxDistinct(x) FROM ", "integers", "distinct", "uniq", 1.2),
}
# The size of a group, the precision, our aggregate, its peer and the target.
GROUPS = [
    (5, 12, "prestoHLL", "uniqHLL12", 1.2),
    (400, 12, "prestoHLL", "uniqHLL12", 1.5),
    (1000, 12, "prestoHLL", "uniqHLL12", 1.5),
    (1500, 14, "prestoHLL(0.008125)", "uniqCombined64(14)", 1),
    (8000, 16, "prestoHLL(0.0040625)", "uniqCombined64(16)", 1),
]
ORDERS = {"keys mixed": "number % {groups}", "keys in order": "intDiv(number, {size})"}


def builds(report: Report, server: Server) -> None:
    lines = subprocess.check_output([ROOT / "target/release/hash_alone"], env=os.environ | server.variables, text=True)
    hashing = {name: float(each) for name, each in map(str.split, lines.splitlines())}
    with newest(server) as stock:
        for work, (ours, source, hash_name, rival, target) in WHOLE.items():
            peer = f"SELECT {rival}(x) FROM {table(stock, source)}"
            runs = race(server, ours + table(server, source), (stock, peer), peer)
            rows = server.value(f"SELECT count() FROM {source}")
            check_close(runs[0], rows)
            report.ahead(work, runs, f"`{rival}`", target, ("the hash alone", rows * hashing[hash_name]))

        for (size, precision, aggregate, rival, target), (order, key) in itertools.product(GROUPS, ORDERS.items()):
            counts = [f"prestoHLLCardinality({aggregate}(number))", f"{rival}(number)", "max(number)"]
            ours, peer, floor = (
                grouped(count, f"numbers({ROWS})", key.format(size=size, groups=ROWS // size)) for count in counts
            )
            runs = race(server, ours, (stock, peer), peer, floor)
            check_close(runs[0], ROWS)
            work = f"building {ROWS // size:,} groups of {size:,}, precision {precision}, {order}"
            limit = ("grouping and hashing", runs[3].seconds + ROWS * hashing["integers"])
            report.ahead(work, runs, f"`{rival}`", target, limit)
            if size == 5:
                report.memory(work, peak_memory(server, ours), f"`{rival}` on 25.8", peak_memory(server, peer), 1)

        counts = ["prestoHLLCardinality(prestoHLL(x))", "uniqHLL12(x)", "max(x)"]
        ours, peer, floor = (grouped(count, table(server, table(stock, "repeats")), "k") for count in counts)
        runs = race(server, ours, (stock, peer), peer, floor)
        check_close(runs[0], 100_000)
        limit = (
            "grouping and hashing",
            runs[3].seconds + server.value("SELECT count() FROM repeats") * hashing["integers"],
        )
        report.ahead("building 1,000 groups that each repeat 100 values", runs, "`uniqHLL12`", 1, limit)

    one, two = race(server, BUILD + "integers", BUILD + "integers" + TWO_THREADS)
    check(one.answer == two.answer, "the threads change the answer")
    report.faster("`prestoHLL(UInt64)`, two threads", two.seconds, "one thread", one.seconds, 1.7)
