"""First imports, beside those of the last release. scripts/bench builds its command."""

import os
from functools import partial
from pathlib import Path

from benchmarks.data import table
from benchmarks.importer import TOOL, best_of_three, run_import
from benchmarks.peer import PARQUET, export
from benchmarks.report import Report, Run, check
from harness import ROOT
from harness.clickhouse import Server
from harness.s3 import KEY, SECRET, minio

EARLIER = ROOT / "target/earlier/e3d21e8/presto-sketch"


def first_imports(report: Report, server: Server) -> None:
    dense, writer = f"SELECT id, s FROM {table(server, 'dense')}", server.using(**PARQUET, use_hive_partitioning=0)
    day = "toDate32('2024-01-01') + intDiv(number, 10000) AS dt"
    small = export(server, "small", f"SELECT {day}, number AS id, prestoHLLEmpty() AS s FROM numbers(3000000)")
    writer.raw(f"""INSERT INTO FUNCTION file('hive/dt={{_partition_id}}/f', Parquet)
        PARTITION BY toString(toDate('2024-01-01') + intDiv(id, 1000)) {dense}""")

    def timed(source: Path | str, rows: int, options: list[str], tool: Path) -> Run:
        run = run_import(server, source, *options, tool=tool)
        check(server.value("SELECT count() FROM imported") == rows, "the imported rows differ")
        server.raw("DROP TABLE imported SYNC")
        server.raw("DROP TABLE _presto_ledger_imported SYNC")
        return run

    with minio(server.folder / "earlier") as store:
        os.environ.update(store.env)
        writer.raw(f"INSERT INTO FUNCTION s3('{store.url}/lake/f', '{KEY}', '{SECRET}', Parquet) {dense}")
        cases: list[tuple[str, Path | str, int, list[str]]] = [
            ("200,000 dense sketches", export(server, "dense", dense), 200_000, []),
            ("the same in 200 Hive folders", small.with_name("hive"), 200_000, []),
            ("the same, rolled up", small.with_name("hive"), 200_000, ["--key", "dt,id"]),
            ("the same with `--on-server`", "s3://lake/f", 200_000, ["--on-server"]),
            ("3,000,000 small rows of 300 days", small, 3_000_000, []),
        ]
        for work, source, rows, options in cases:
            ours, theirs = best_of_three(*(partial(timed, source, rows, options, tool) for tool in (TOOL, EARLIER)))
            report.within(f"first import: {work}", ours.seconds, "release 0.2.0", theirs.seconds, 1)
