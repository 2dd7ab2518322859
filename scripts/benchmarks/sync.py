"""A night of `sync` after a long history, and over many tables."""

import json
import os
import subprocess
import time
from functools import partial

from benchmarks.importer import TOOL, best_of_three
from benchmarks.report import Report, Run, check
from harness.clickhouse import Server
from harness.cluster import throwaway
from harness.presto import Presto

ROWS_A_DAY = 100
TABLES = 40


class Job:
    """Tables that follow a query. It makes up its rows, so the engine's own time does not depend on the history."""

    def __init__(self, server: Server, engine: Presto, names: list[str], days: int) -> None:
        self.server, self.engine, self.names, self.days = server, engine, names, days
        self.file = server.folder / f"{names[0]}.toml"
        self.write_file()
        self.first = self.run()
        for name in names:
            # So that its merges do not run into later timings.
            server.raw(f"OPTIMIZE TABLE {name} FINAL", optimize_skip_merged_partitions=1)

    def write_file(self) -> None:
        days = f"SELECT date_add('day', n, DATE '2016-01-01') AS dt FROM UNNEST(sequence(1, {self.days})) t (n)"
        keys = f"""SELECT id, CAST(approx_set(id * 1000 + n) AS varbinary) AS s
            FROM UNNEST(sequence(1, {ROWS_A_DAY})) a (id), UNNEST(sequence(1, 100)) b (n) GROUP BY id"""
        entry = f'query = {json.dumps(f"SELECT * FROM ({days}), ({keys})")}\nday = "dt"\nhll = "s"\n'
        head = f'[clickhouse]\nurl = "{self.server.url}"\n[presto]\nurl = "{self.engine.url}"\n'
        self.file.write_text(head + "".join(f'[[table]]\nname = "{name}"\n{entry}' for name in self.names))

    def run(self, *options: str) -> Run:
        start = time.perf_counter()
        process = subprocess.Popen([str(TOOL), "sync", str(self.file), *options], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        check(status == 0, "sync failed")
        return Run(time.perf_counter() - start, usage.ru_maxrss * 1024)

    def night(self, *, is_one_by_one: bool = False) -> Run:
        self.days += 1
        self.write_file()
        runs = [self.run("--table", name) for name in self.names] if is_one_by_one else [self.run()]
        counts = {self.server.value(f"SELECT count() FROM {name}") for name in self.names}
        check(counts == {self.days * ROWS_A_DAY}, "a night added other rows than its day's")
        return Run(sum(run.seconds for run in runs), max(run.peak_bytes for run in runs))

    def drop(self) -> None:
        for name in self.names:
            self.server.raw(f"DROP TABLE {name} SYNC")


def nights(report: Report, server: Server, engine: Presto) -> None:
    long, short = (Job(server, engine, [f"settled_{days}"], days + 7) for days in (3000, 30))
    rounds = [best_of_three(long.night, short.night) for _ in range(3)]
    ours, peer = (min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True))
    report.within("a night of `sync` with 3,000 settled days", ours.seconds, "with 30", peer.seconds, 1.2)
    report.memory("its peak memory", ours.peak_bytes, "with 30", peer.peak_bytes, 1.1)
    report.memory("peak memory of the first run", long.first.peak_bytes, "with 30", short.first.peak_bytes, 1.1)
    many = Job(server, engine, [f"one_of_many_{number}" for number in range(TABLES)], 10)
    together, apart = best_of_three(many.night, partial(many.night, is_one_by_one=True))
    report.within(f"a night of {TABLES} tables", together.seconds, f"{TABLES} runs of one", apart.seconds, 1.1)
    for job in long, short, many:
        job.drop()


def against_trino(report: Report, server: Server) -> None:
    with throwaway("presto", "trino", files=["scripts/benchmarks/trino.yml"], LAKE=str(server.folder)) as cluster:
        engine = Presto(cluster.url("TRINO_PORT"), "Trino")
        engine.wait()
        nights(report, server, engine)
