"""The services of docker-compose.yml. scripts/lib/docker.sh must have built their images."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harness import ROOT
from harness.clickhouse import Client, free_ports
from harness.presto import Presto

PORTS = {"SHARD1_PORT": "8123", "SHARD2_PORT": "8124", "REPLICA_PORT": "8125"}
PORTS |= {"SHARD1_NATIVE_PORT": "9000", "PRESTO_PORT": "8080"}

TPCH_COLUMNS = "dt Date, flag String, n UInt64, hll String, khll String"
TPCH_SKETCHES = """
    SELECT date_trunc('month', shipdate) AS dt, returnflag AS flag, count(*) AS n,
        CAST(approx_set(orderkey) AS varbinary) AS hll, CAST(khyperloglog_agg(orderkey, partkey) AS varbinary) AS khll
    FROM tpch.tiny.lineitem GROUP BY 1, 2"""


class Cluster:
    def __init__(self, project: str, files: Sequence[str] = (), **variables: str) -> None:
        has_plugin = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
        self.tool = ["docker", "compose"] if has_plugin else ["docker-compose"]
        self.options = ["--project-name", project, *(f"--file={file}" for file in ["docker-compose.yml", *files])]
        self.variables = PORTS | dict(os.environ) | variables
        # docker-compose is a Python program, which must not find our tools' packages before its own.
        self.variables.pop("PYTHONPATH", None)
        self.shards = [Client(self.url("SHARD1_PORT")), Client(self.url("SHARD2_PORT"))]
        self.replica = Client(self.url("REPLICA_PORT"))
        self.presto = Presto(self.url("PRESTO_PORT"))

    def url(self, port: str) -> str:
        return f"http://127.0.0.1:{self.variables[port]}"

    def compose(self, *arguments: str) -> str:
        command = [*self.tool, *self.options, *arguments]
        done = subprocess.run(command, cwd=ROOT, env=self.variables, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        return done.stdout

    def containers(self, *services: str) -> list[str]:
        return self.compose("ps", "-q", *services).split()

    def start(self, *services: str) -> None:
        self.compose("up", "--detach", "--no-build", *services)
        self.wait(*services)
        self.presto.wait()

    def wait(self, *services: str) -> None:
        """Until their health checks pass."""
        command = ["docker", "inspect", "--format={{.State.Status}} {{.State.Health.Status}}"]
        command += self.containers(*services)
        deadline = time.monotonic() + 600
        while (states := set(subprocess.check_output(command, text=True).split())) != {"running", "healthy"}:
            if "exited" in states or time.monotonic() > deadline:
                raise RuntimeError(f"A service did not start:\n{self.compose('logs', '--tail=40', *services)}")
            time.sleep(0.5)

    def revive(self, service: str) -> None:
        self.compose("start", service)
        self.wait(service)

    def create_sharded(
        self, table: str, columns: str, sharding_key: str, engine: str = "MergeTree ORDER BY ()"
    ) -> None:
        """Makes `table`_local on each shard, and the Distributed `table` over them."""
        for shard in self.shards:
            shard.raw(f"""CREATE TABLE IF NOT EXISTS {table}_local ({columns}) ENGINE = {engine}
                SETTINGS non_replicated_deduplication_window = 100000""")
            shard.raw(f"""CREATE TABLE IF NOT EXISTS {table} AS {table}_local
                ENGINE = Distributed(shards, default, {table}_local, {sharding_key})""")


@contextmanager
def throwaway(*services: str, files: Sequence[str] = (), **variables: str) -> Iterator[Cluster]:
    """A cluster on free ports, which leaves no container or volume behind."""
    names = [*PORTS, "TRINO_PORT", "TRINO_TLS_PORT"]
    ports = dict(zip(names, map(str, free_ports(len(names))), strict=True))
    cluster = Cluster(f"presto-sketches-{os.getpid()}", files, **ports, **variables)
    try:
        cluster.start(*services)
        yield cluster
    finally:
        cluster.compose("down", "--volumes", "--timeout=1")
