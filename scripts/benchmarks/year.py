"""A year of daily sketches for 2,740 keys, in wall time and from stored tables: two shards against Presto."""

import time
from contextlib import ExitStack

from benchmarks.data import table
from benchmarks.engines import beside, new_folder
from benchmarks.importer import run_import
from benchmarks.peer import export, hive_table
from benchmarks.report import Report, check, race
from harness.clickhouse import Server
from harness.cluster import throwaway

KEYS, DAYS = 2740, 365
YEARLY = "SELECT sum(n) FROM (SELECT {} AS n FROM {} GROUP BY k)"


def year(report: Report, server: Server) -> None:
    # A key's days are different sketches, and each sketch serves five or six keys.
    copies = f"SELECT id + 200000 * arrayJoin(range(6)) AS row, s FROM {table(server, 'dense')}"
    rows = f"SELECT toInt32(intDiv(row, {DAYS})) AS k, toInt32(row % {DAYS}) AS day, s FROM ({copies}) WHERE k < {KEYS}"
    files = [export(server, f"year/{half}", f"{rows} AND k % 2 = {half}") for half in (0, 1)]
    with ExitStack() as stack:
        shards = [stack.enter_context(beside(server, Server(new_folder(server)))) for _ in files]
        for shard, path in zip(shards, files, strict=True):
            run_import(shard, path, "--order-by", "k,day")
            shard.raw("OPTIMIZE TABLE imported FINAL")
        source = f"remote('127.0.0.1:{{{shards[0].tcp_port},{shards[1].tcp_port}}}', default.imported)"
        check(shards[0].value(f"SELECT count() FROM {source}") == KEYS * DAYS, "the shards lack rows")
        [ours] = race(shards[0].using(max_threads=2), YEARLY.format("prestoHLLCardinality(prestoHLLUnion(s))", source))

    with throwaway("presto", PRESTO_HEAP="9G") as cluster:
        name, times = hive_table(cluster, files[0].parent, "k integer, day integer, s varbinary"), []
        for _ in range(3):
            start = time.perf_counter()
            [[answer]] = cluster.presto.rows(YEARLY.format("cardinality(merge(CAST(s AS HyperLogLog)))", name))
            times.append(time.perf_counter() - start)
    check(ours.answer == str(answer), f"over the year we say {ours.answer} and Presto says {answer}")
    report.faster(f"a year for {KEYS:,} keys, on two shards", ours.seconds, "Presto, in wall time", min(times), 20)
