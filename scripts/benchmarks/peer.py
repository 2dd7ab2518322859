"""Real Presto, running on the very rows that ClickHouse has."""

import shutil
import subprocess
from pathlib import Path

from benchmarks.report import Run
from harness.clickhouse import Server
from harness.cluster import Cluster

PARQUET = {
    "output_format_parquet_string_as_string": 0,
    "output_format_parquet_compression_method": "snappy",
    "output_format_parquet_row_group_size_bytes": 128 << 20,
}


def export(server: Server, name: str, select: str) -> Path:
    """Parquet as Presto writes it."""
    server.using(engine_file_truncate_on_insert=1, use_hive_partitioning=0, **PARQUET).raw(
        f"INSERT INTO FUNCTION file('{name}', Parquet) {select}"
    )
    return server.folder / "clickhouse-data/user_files" / name


def open_lake(lake: Path, *folders: Path) -> None:
    """Copies folders to where the engines in Docker may read them."""
    for folder in folders:
        shutil.copytree(folder, lake / folder.name)
    for path in [lake, *lake.rglob("*")]:
        path.chmod(0o777)


def hive_table(cluster: Cluster, folder: Path, columns: str) -> str:
    """Gives Presto a folder of Parquet, and returns the table's name."""
    for path in [folder, *folder.iterdir()]:
        path.chmod(0o755)
    copy = ["docker", "cp", str(folder), f"{cluster.containers('presto')[0]}:/exchange"]
    subprocess.run(copy, check=True, capture_output=True)
    cluster.presto.rows("CREATE SCHEMA IF NOT EXISTS hive.bench")
    location = f"format = 'PARQUET', external_location = 'file:///exchange/{folder.name}'"
    cluster.presto.rows(f"CREATE TABLE hive.bench.t ({columns}) WITH ({location})")
    return "hive.bench.t"


def in_presto(cluster: Cluster, server: Server, select: str, columns: str, expression: str) -> Run:
    """The best CPU time of three runs over a table in memory, after two to warm up."""
    presto, stored = cluster.presto, hive_table(cluster, export(server, "peer/rows", select).parent, columns)
    presto.rows(f"CREATE TABLE memory.default.t AS SELECT * FROM {stored}")
    times = []
    for _ in range(5):
        [[answer]] = presto.rows(f"SELECT cardinality({expression}) FROM memory.default.t")
        times.append(presto.cpu_seconds)
    for table in [stored, "memory.default.t"]:
        presto.rows(f"DROP TABLE {table}")
    return Run(min(times[2:]), answer=str(answer))
