"""The aggregates that end in By on the newest official engine, and what installing costs on 25.8."""

from benchmarks.data import table
from benchmarks.engines import beside, new_folder, newest
from benchmarks.official import copy, repeated
from benchmarks.percentiles import check_median
from benchmarks.queries import UNION, UNIQ_MERGE
from benchmarks.report import Report, check, race, run_once
from harness.clickhouse import HELPER, Server, install_functions, official

MEGABYTE = 10**6
# The work, its table, how many copies of that, and the aggregate.
HELD = [
    ("2,000 KHyperLogLogs", "khlls", 2, "prestoKHLLCardinality(prestoKHLLUnion{})", "s"),
    ("200,000 t-digests", "presto_tdigests", 4, "round(prestoTDigestQuantile(prestoTDigestUnion{}, 0.5))", "s"),
    ("a t-digest of 10,000,000 rows", "latencies", 1, "round(prestoTDigestQuantile(prestoTDigest{}, 0.5))", "x"),
]
SHARES = [0.001, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999]


def speed(report: Report, server: Server) -> None:
    with newest(server) as stock:
        dense_unions(report, server, stock)
        held(report, server, stock)
        rank_errors(report, stock)
    other_queries(report, server)


def dense_unions(report: Report, server: Server, stock: Server) -> None:
    for name in ["dense", "uniq"]:
        copy(server, stock, name)
    answer, keyed = server.text(UNION + "dense"), "SELECT prestoHLLCardinality(prestoHLLUnionBy(s, 0)) FROM "
    for place, suffix, target in [("in memory", "", 1.5), ("MergeTree", "_disk", 0.9)]:
        ours, plain, uniq = race(
            stock, f"{keyed}dense{suffix}", f"{UNION}dense{suffix}", f"{UNIQ_MERGE}uniq{suffix}", rounds=5
        )
        check(ours.answer == plain.answer == answer, "the official route disagrees")
        for name, run, goal in [("prestoHLLUnionBy", ours, target), ("prestoHLLUnion", plain, None)]:
            report.within(f"official: `{name}`, dense, {place}", run.seconds, "`uniqHLL12Merge`", uniq.seconds, goal)
        report.memory(
            f"official: `prestoHLLUnionBy`, dense, {place}",
            ours.peak_bytes,
            "with no key",
            plain.peak_bytes,
            100 * MEGABYTE / plain.peak_bytes,
        )
    for name in ["dense", "uniq"]:
        stock.raw(f"DROP TABLE {name}")


def held(report: Report, server: Server, stock: Server) -> None:
    for work, name, copies, form, column in HELD:
        copy(server, stock, name)
        keyed, plain = (f"SELECT {form.format(it)} FROM copies" for it in (f"By({column}, 0)", f"({column})"))
        repeated(stock, f"{name}_disk", copies)
        ours, theirs = race(stock, keyed, plain, rounds=3)
        repeated(stock, f"{name}_disk", 10 * copies)
        tenfold = run_once(stock, keyed)
        if name == "khlls":
            check(ours.answer == theirs.answer == tenfold.answer, f"the key changes the answer for {work}")
        else:
            # A t-digest depends on the order of merging. `rank_errors` measures by how much.
            check_median(ours, theirs, tenfold)
        report.within(f"official, by key: {work}", ours.seconds, "with no key", theirs.seconds, 1)
        report.memory(
            f"official, by key: {work}",
            ours.peak_bytes,
            "with no key",
            theirs.peak_bytes,
            60 * MEGABYTE / theirs.peak_bytes,
        )
        report.memory("the same, ten times the input", tenfold.peak_bytes, "once", ours.peak_bytes, 2)


def rank_errors(report: Report, stock: Server) -> None:
    """The worst at any share, of the latencies and of 10,000 digests of them."""
    values = table(stock, "latencies_disk")
    for build, kind, more in [("presto", "T", ""), ("trino", "T", ""), ("presto", "Q", ", 'double'")]:
        parts = f"SELECT {build}{kind}Digest(x) AS s FROM {values} GROUP BY intDiv(_part_offset, 1000)"
        stock.raw(f"CREATE OR REPLACE TABLE parts ENGINE = MergeTree ORDER BY () AS {parts}", max_threads=1)
        for work, call, source in [
            (f"{build}{kind}Digest", f"{build}{kind}Digest{{}}(x{{}})", values),
            (f"a union of 10,000 of {build}{kind}Digest", f"presto{kind}DigestUnion{{}}(s{{}})", "parts"),
        ]:
            errors = []
            for digest in [call.format("By", ", 0"), call.format("", "")]:
                found = stock.value(
                    f"SELECT presto{kind}DigestQuantiles({digest}, {SHARES}{more}) FROM {source}", max_threads=1
                )
                ranks = stock.value(f"SELECT [{', '.join(f'avg(x <= {it})' for it in found)}] FROM {values}")
                errors.append(max(abs(rank - share) for rank, share in zip(ranks, SHARES, strict=True)))
            report.add(
                f"official, by key: the rank error of {work}",
                f"{errors[0]:.3%}",
                "with no key",
                f"{errors[1]:.3%}",
                "",
                "",
            )


def other_queries(report: Report, server: Server) -> None:
    bare, installed = (official(new_folder(server), "25.8", HELPER) for _ in range(2))
    with beside(server, bare), beside(server, installed):
        install_functions(installed)
        turns = [[run_once(it, "SELECT * FROM numbers(1)").seconds for it in (installed, bare)] for _ in range(200)]
    ours, theirs = map(min, zip(*turns, strict=True))
    report.within("official 25.8: a query with none of our functions", ours, "before `install-functions`", theirs, 3)
