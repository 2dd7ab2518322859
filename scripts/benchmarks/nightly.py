"""A night's import after years of days, how a new table is partitioned, and what the hidden column takes."""

import datetime
import itertools
import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.data import table
from benchmarks.importer import TOOL, best_of_three
from benchmarks.peer import export
from benchmarks.queries import UNION
from benchmarks.report import Report, Run, check, race
from harness.clickhouse import Server

ROWS_A_DAY = 100


class Warehouse:
    """A Hive folder that gains days, and the table that follows it."""

    def __init__(self, server: Server, name: str, days: int, *options: str) -> None:
        self.server, self.name, self.options, self.days = server, name, options, 0
        self.folder = server.folder / name
        self.file = export(server, "day", f"SELECT id, s FROM {table(server, 'dense')} WHERE id < {ROWS_A_DAY}")
        for _ in range(days):
            self.add_day()
        self.first = self.run()
        # So that its merges do not run into later timings.
        server.raw(f"OPTIMIZE TABLE {name} FINAL", optimize_skip_merged_partitions=1)

    def path(self, day: int) -> Path:
        return self.folder / f"dt={datetime.date(2016, 1, 1) + datetime.timedelta(day)}" / "f"

    def add_day(self) -> None:
        self.path(self.days).parent.mkdir(parents=True)
        shutil.copy(self.file, self.path(self.days))
        self.days += 1

    def timed(self, *options: str) -> tuple[Run, int]:
        command = [str(TOOL), "import", str(self.folder), "--url", self.server.url, "--table", self.name, "--hll", "s"]
        start = time.perf_counter()
        status = subprocess.run([*command, *self.options, *options], capture_output=True).returncode
        return Run(time.perf_counter() - start), status

    def run(self) -> Run:
        run, status = self.timed("--replace")
        rows = self.server.value(f"SELECT count() FROM {self.name}")
        check(status == 0 and (rows == self.days * ROWS_A_DAY or "--key" in self.options), "a night's import failed")
        return run

    def night(self) -> Run:
        self.add_day()
        return self.run()

    def listing(self) -> Run:
        """A run that ends as soon as it has listed the files."""
        run, status = self.timed("--database", "missing")
        check(status == 1, "a run into no database did not stop")
        return run

    def restating(self, numbers: Iterator[int]) -> Run:
        select = f"SELECT id + {next(numbers)} AS id, s FROM (SELECT * FROM dense LIMIT {ROWS_A_DAY})"
        shutil.copy(export(self.server, "restated", select), self.path(45))
        return self.run()

    def drop(self) -> None:
        self.server.raw(f"DROP TABLE {self.name} SYNC")
        shutil.rmtree(self.folder)


def nightly(report: Report, server: Server) -> None:
    for shape, options in [("a plain table", []), ("a roll-up", ["--key", "dt,id"])]:
        long, short = (Warehouse(server, f"days_{days}", days, *options) for days in (3000, 30))
        nights = [best_of_three(long.night, short.night, long.listing, short.listing) for _ in range(3)]
        ours, peer, listed, few = (min(run.seconds for run in runs) for runs in zip(*nights, strict=True))
        report.within(f"a night after 3,000 days, beyond listing, {shape}", ours - (listed - few), "after 30", peer, 2)
        sizes = "sumIf(column_bytes_on_disk, column = '_load'), sumIf(column_bytes_on_disk, column != '_load')"
        server.raw(f"ALTER TABLE {long.name} MODIFY SETTING min_bytes_for_wide_part = 0")
        server.raw(f"OPTIMIZE TABLE {long.name} FINAL")
        [[hidden, rest]] = server.rows(
            f"SELECT {sizes} FROM system.parts_columns WHERE active AND table = '{long.name}'"
        )
        check(hidden > 0, "the hidden column was not measured")
        report.memory(f"dense sketches with the hidden column, {shape}", hidden + rest, "without it", rest, 1.02)
        long.drop()
        short.drop()

    months, days = Warehouse(server, "months", 3650), Warehouse(server, "days", 3650, "--partition-by", "dt")
    numbers = itertools.count(1)
    for work, runs in [
        ("first import", [months.first, days.first]),
        ("a night", best_of_three(months.night, days.night)),
        ("a night that replaces a day", best_of_three(*(partial(it.restating, numbers) for it in (months, days)))),
        ("the union of one key", race(server, *(f"{UNION}{it.name} WHERE id = 50" for it in (months, days)))),
    ]:
        report.within(f"ten years by month: {work}", runs[0].seconds, "by day", runs[1].seconds, None)
    months.drop()
    days.drop()


def deleting(report: Report, server: Server) -> None:
    def timed(days: int) -> Run:
        warehouse = Warehouse(server, "deleting", days + 1, "--partition-by", "dt")
        for day in range(days):
            shutil.rmtree(warehouse.path(day).parent)
        run, status = warehouse.timed("--replace", "--delete", "--force", "--days", "all")
        check(status == 0 and server.value("SELECT count() FROM deleting") == ROWS_A_DAY, "the days were not deleted")
        warehouse.drop()
        return run

    many, few = best_of_three(partial(timed, 1000), partial(timed, 100))
    report.within("deleting 1,000 daily partitions", many.seconds, "100", few.seconds, 10)
