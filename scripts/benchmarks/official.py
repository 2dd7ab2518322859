"""Our functions on the newest official engine, with the helper."""

import subprocess

from benchmarks.data import table
from benchmarks.engines import newest
from benchmarks.importer import TOOL, post, run_import
from benchmarks.peer import export, in_presto
from benchmarks.queries import PRESTO_UNION, UNION
from benchmarks.report import Report, check, race, run_once, seconds
from harness.clickhouse import Server
from harness.cluster import throwaway

STATES = "SELECT prestoHLLCardinality(prestoHLLUnionMerge(s)) FROM "
STATES_ALONE = "SELECT prestoHLLUniqCardinality(prestoHLLUniqMerge(s)) FROM "
TWO_PASSES = "SELECT sipHash64(prestoKHLLBounded(x, y, (SELECT uniq(x) FROM pairs))) FROM pairs"
GIGABYTE = 10**9
# For each name of an argument, a column of the table `none` or a constant.
ARGUMENTS = {"max_standard_error": "0.023", "standard_deviations": "2", "k": "16", "buckets": "16"}
ARGUMENTS |= dict.fromkeys(["x", "y", "distinct_x", "size", "threshold", "key"], "n") | {"states": "[hll]"}
ARGUMENTS |= dict.fromkeys(["sketches", "digests"], "[s]") | {
    "qs": "[0.5]",
    "value_type": "'double'",
    "layout": "'trino'",
}
ARGUMENTS |= dict.fromkeys(["q", "low", "high", "factor", "accuracy", "compression"], "0.5") | {"weight": "n"}
ARGUMENTS |= dict.fromkeys(["sketch", "digest", "bytes", "a", "b"], "s")


def copy(server: Server, stock: Server, name: str) -> str:
    """The patched server's table, in memory and with blocks of the same size."""
    columns = ", ".join(f"{row[0]} {row[1]}" for row in server.rows(f"DESCRIBE {table(server, name)}"))
    server.raw(f"INSERT INTO FUNCTION file('copy', RowBinary) SELECT * FROM {name}", engine_file_truncate_on_insert=1)
    stock.raw(f"CREATE TABLE {name}_disk ({columns}) ENGINE = MergeTree ORDER BY ()")
    post(stock, f"INSERT INTO {name}_disk FORMAT RowBinary", server.folder / "clickhouse-data/user_files/copy")
    stock.raw(f"OPTIMIZE TABLE {name}_disk FINAL")
    stock.raw(f"CREATE TABLE {name} ENGINE = Memory AS SELECT * FROM {name}_disk", min_insert_block_size_rows=8192)
    return name


def repeated(stock: Server, source: str, times: int) -> None:
    """Makes the table `copies` of a MergeTree's files, with no copying."""
    stock.raw(f"CREATE OR REPLACE TABLE copies AS {source}")
    stock.raw("SYSTEM STOP MERGES copies")
    for _ in range(times):
        stock.raw(f"ALTER TABLE copies ATTACH PARTITION tuple() FROM {source}")
    check(stock.value(f"SELECT count() = {times} * (SELECT count() FROM {source}) FROM copies"), "copies are missing")


def import_states(server: Server, stock: Server) -> None:
    run_import(stock, export(server, "dense", f"SELECT id, s FROM {table(server, 'dense')}"), "--key", "id")
    stock.raw("OPTIMIZE TABLE imported FINAL")


def speed(report: Report, server: Server) -> None:
    with newest(server) as stock:
        analysis(report, stock)
        builds(report, server, stock)
        long_tail(report, server, stock)
        unions(report, server, stock)
        two_passes(report, server, stock)
        ten_nights(report, server, stock)


def analysis(report: Report, stock: Server) -> None:
    """The whole time of a query over no rows, which is mostly its analysis."""
    states = "prestoHLLState(1) AS hll, prestoKHLLState(1, 1) AS khll, uniqCombined64State(12)(toUInt64(1)) AS old"
    states += ", prestoSetDigestState(1) AS list"
    stock.raw(f"CREATE TABLE none ENGINE = Memory AS SELECT '' AS s, 1 AS n, {states} LIMIT 0")
    ours = r"notEmpty(create_query) AND NOT startsWith(name, 'prestoHLL_') AND create_query NOT LIKE '%checkAlias%'"
    calls = {}
    for name, signature in stock.rows(
        rf"SELECT name, extract(create_query, ' AS \\(?(.*?)\\)? ->') FROM system.functions WHERE {ours}"
    ):
        state = "old" if "From" in name else "khll" if "KHLL" in name else "list" if "Digest" in name else "hll"
        arguments = ((ARGUMENTS | {"state": state})[it] for it in signature.split(", ") if it)
        calls[name] = f"SELECT ignore({name}({', '.join(arguments)})) FROM none GROUP BY s, n, hll, khll, old, list"
    check(len(calls) > 40, "few functions were found")
    times = {name: run.seconds for name, run in zip(calls, race(stock, *calls.values()), strict=True)}
    counts = ", ".join(f"prestoHLLUniqCardinality(prestoHLLUniqMerge(hll)) AS n{it}" for it in range(3))
    stock.raw(f"CREATE VIEW counts AS SELECT {counts} FROM none")
    report.memory(
        "official: a view of three counts", len(stock.raw("SHOW CREATE counts")), "`max_query_size`", 262144, 1
    )
    for name in sorted(times, key=times.__getitem__, reverse=True)[:3]:
        work = f"official: a query of `{name}` over no rows, among the slowest of {len(times)} names"
        report.within(work, times[name], "the limit", 0.05, 1)


def builds(report: Report, server: Server, stock: Server) -> None:
    for kind, name in [("UInt64", "integers"), ("String", "strings")]:
        copy(server, stock, name)
        counts = ["prestoHLLUniqCardinality(prestoHLLState(x))", "prestoHLLCardinality(prestoHLL(x))"]
        state, built, hashing = race(
            stock, *(f"SELECT {it} FROM {name}" for it in [*counts, "sum(ignore(murmurHash3_128(x)))"])
        )
        check(state.answer == built.answer == server.text(f"SELECT {counts[1]} FROM {name}"), "a build is wrong")
        for function, run in [("prestoHLLState", state), ("prestoHLL", built)]:
            report.within(f"official: `{function}({kind})`", run.seconds, "`murmurHash3_128`", hashing.seconds, 2.5)
        stock.raw(f"DROP TABLE {name}")


def long_tail(report: Report, server: Server, stock: Server) -> None:
    sizes = []
    for engine in (stock, server):
        engine.raw("""CREATE TABLE tail ENGINE = AggregatingMergeTree ORDER BY k
            AS SELECT intDiv(number, 5) AS k, prestoHLLState(number) AS s FROM numbers(5000000) GROUP BY k""")
        engine.raw("OPTIMIZE TABLE tail FINAL")
        sizes.append(engine.value("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'tail'"))
        engine.raw("DROP TABLE tail SYNC")
    report.memory("official: 1,000,000 groups of 5 values, on disk", sizes[0], "the native table", sizes[1], 3)


def unions(report: Report, server: Server, stock: Server) -> None:
    answer = server.text(UNION + copy(server, stock, "dense"))
    stock.raw("DROP TABLE dense")
    import_states(server, stock)
    helped, alone = race(stock, STATES + "imported", STATES_ALONE + "imported", rounds=5)
    check(helped.answer == alone.answer == answer, "the stored states disagree")
    work = "official: union of stored states with `prestoHLLUnionMerge`"
    report.within(work, helped.seconds, "`prestoHLLUniqMerge`, which merges in SQL alone", alone.seconds, None)
    for kind, source, sql in [("bytes", "dense_disk", UNION), ("states", "imported", STATES)]:
        repeated(stock, source, 5)
        # Past the limit the query would fail, and the benchmark with it.
        run = run_once(stock.using(max_memory_usage=GIGABYTE, max_threads=2), sql + "copies")
        check(run.answer == answer, "the million disagree")
        work = f"official: union of 1,000,000 dense sketches as {kind}, two threads"
        report.add(work, seconds(run.seconds), "`max_memory_usage`", "1 GB", "it ran within that", "met")


def two_passes(report: Report, server: Server, stock: Server) -> None:
    copy(server, stock, "pairs")
    one_pass = "SELECT sipHash64(prestoKHLL(x, y)) FROM pairs"
    native, ours, plain = race(server, one_pass, (stock, TWO_PASSES), (stock, one_pass), rounds=3)
    check(ours.answer == native.answer == plain.answer, "two passes give other bytes")
    work = "official: `prestoKHLLBounded`, with its first pass"
    report.within(work, ours.seconds, "native `prestoKHLL`", native.seconds, 15)
    report.within("official: `prestoKHLL`", plain.seconds, "native `prestoKHLL`", native.seconds, None)
    report.memory(work, ours.peak_bytes, "`prestoKHLL`", plain.peak_bytes, 0.15)


def ten_nights(report: Report, server: Server, stock: Server) -> None:
    """Each night brings a full KHyperLogLog for each of 100 keys."""
    sizes = []
    for night in range(10):
        rows = f"SELECT number % 100 AS k, prestoKHLL(number, 1) AS s FROM numbers({night * 10**6}, 1000000) GROUP BY k"
        folder = export(server, f"nights/dt=2024-03-1{night}/f", rows).parents[1]
        options = ["--url", stock.url, "--table", "nights", "--khll", "s", "--key", "k", "--append"]
        subprocess.run([str(TOOL), "import", str(folder), *options], check=True, capture_output=True)
        sizes.append(stock.value("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'nights'"))
    report.memory("official: a KHyperLogLog roll-up after ten nights", sizes[-1], "after one", sizes[0], 1.1)


def against_presto(report: Report, server: Server) -> None:
    with newest(server) as stock:
        import_states(server, stock)
        runs = race(stock, STATES + "imported", STATES_ALONE + "imported")
    with throwaway("presto", PRESTO_HEAP="9G") as cluster:
        presto = in_presto(cluster, server, "SELECT s FROM dense", *PRESTO_UNION)
    for level, ours in zip(["with the helper", "in SQL alone"], runs, strict=True):
        check(ours.answer == presto.answer, f"we say {ours.answer} and Presto says {presto.answer}")
        report.faster(f"official: union of stored states {level}, MergeTree", ours.seconds, "Presto", presto.seconds, 1)
