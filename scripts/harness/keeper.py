"""Debian's ZooKeeper on loopback, and stock 25.8 servers that use it."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.clickhouse import HELPER, Server, free_ports, official

JAR = "/usr/share/java/zookeeper.jar"


@contextmanager
def zookeeper(folder: Path) -> Iterator[str]:
    """Yields the configuration that a server needs for it."""
    [port] = free_ports(1)
    settings = ["dataDir=zk", "clientPortAddress=127.0.0.1", f"clientPort={port}", "admin.enableServer=false"]
    (folder / "zoo.cfg").write_text("\n".join([*settings, "forceSync=no"]))
    command = [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        JAR,
        "org.apache.zookeeper.server.ZooKeeperServerMain",
        "zoo.cfg",
    ]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            while not listens(port):
                if process.poll() is not None:
                    raise RuntimeError(f"ZooKeeper did not start. Is {JAR} there? Debian's zookeeper package has it.")
                time.sleep(0.1)
            node = f"<node><host>127.0.0.1</host><port>{port}</port></node>"
            # Under ZooKeeper's one ready node, the same paths lead elsewhere.
            yield f"""<zookeeper>{node}</zookeeper>
                <auxiliary_zookeepers><auxiliary>{node}<root>/zookeeper</root></auxiliary></auxiliary_zookeepers>
                <distributed_ddl><path>/ddl</path></distributed_ddl>"""
        finally:
            process.kill()


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def replicated_shards(folder: Path, config: str) -> list[Server]:
    """Three servers, not started yet, as the cluster `shards`. The first two are the replicas of its first shard."""
    servers = []
    for index, shard in enumerate([1, 1, 2]):
        own = f"""<macros><shard>{shard}</shard><replica>{index}</replica></macros>
            <interserver_listen_host>127.0.0.1</interserver_listen_host>
            <interserver_http_host>127.0.0.1</interserver_http_host>
            <interserver_http_port>{free_ports(1)[0]}</interserver_http_port>"""
        servers.append(official(folder / str(index), "25.8", HELPER, config + own))
    replicas = [f"<replica><host>127.0.0.1</host><port>{server.tcp_port}</port></replica>" for server in servers]
    shards = "".join(
        f"<shard><internal_replication>true</internal_replication>{''.join(its)}</shard>"
        for its in (replicas[:2], replicas[2:])
    )
    for server in servers:
        cluster = f"<clickhouse><remote_servers><shards>{shards}</shards></remote_servers></clickhouse>"
        (server.folder / "config.d/cluster.xml").write_text(cluster)
    return servers
