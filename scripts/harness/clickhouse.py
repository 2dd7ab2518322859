"""A ClickHouse HTTP client, and a server process on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harness import DIST, ROOT, TOOLS

# Every server here is on this machine, so a proxy from the environment must not be used.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# scripts/build-from-source points this at what it has built.
PATCHED_SERVER = Path(os.environ.get("PATCHED_SERVER", DIST / "bin/clickhouse"))
# The same engine with no function of ours, from scripts/build-stock.
STOCK = ROOT / "target/stock/bin/clickhouse"
NEWEST = "26.11"
# scripts/test-all points this at the arm64 program under qemu.
HELPER = Path(os.environ.get("OFFICIAL_HELPER", DIST / "official"))


def install_functions(server: "Client", *options: str) -> None:
    command = [str(DIST / "bin/presto-sketch"), "install-functions", "--url", server.url, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class QueryError(Exception):
    """The server refused a query. `code` is the error's name, such as INCORRECT_DATA."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        names = re.findall(r"\(([A-Z][A-Z_]+)\)", message)
        self.code = names[-1] if names else ""


class Client:
    def __init__(self, url: str, **settings: object) -> None:
        self.url = url
        self.settings = settings

    def using(self, **settings: object) -> "Client":
        return Client(self.url, **(self.settings | settings))

    def raw(self, sql: str, data: bytes | None = None, **settings: object) -> bytes:
        """Runs one statement. `data` is the input of an INSERT."""
        options = {"wait_end_of_query": 1, "output_format_json_quote_64bit_integers": 0} | self.settings | settings
        if data is not None:
            options["query"] = sql
        body = sql.encode() if data is None else data
        try:
            with HTTP.open(f"{self.url}/?{urllib.parse.urlencode(options)}", body, timeout=600) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            raise QueryError(error.read().decode(errors="replace")) from None

    def text(self, sql: str, **settings: Any) -> str:
        return self.raw(sql, **settings).decode().removesuffix("\n")

    def rows(self, sql: str, **settings: Any) -> list[list[Any]]:
        lines = self.raw(sql, default_format="JSONCompactEachRow", output_format_json_quote_denormals=1, **settings)
        return [json.loads(line) for line in lines.splitlines()]

    def value(self, sql: str, **settings: Any) -> Any:
        [[value]] = self.rows(sql, **settings)
        return value

    def insert_strings(self, table: str, rows: Iterable[Sequence[bytes]]) -> None:
        """Inserts into a table whose columns are all String."""
        data = b"".join(varint(len(cell)) + cell for row in rows for cell in row)
        self.raw(f"INSERT INTO {table} FORMAT RowBinary", data)


class Server(Client):
    """A server with its data and log in `folder`, on ports that were free. Use it in a `with` block."""

    def __init__(self, folder: Path, executable: Path = PATCHED_SERVER, config: str = "") -> None:
        self.http_port, self.tcp_port = free_ports(2)
        super().__init__(f"http://127.0.0.1:{self.http_port}")
        self.folder = folder
        self.variables: dict[str, str] = {}
        self.command = [str(executable), "server", "--config-file=config.xml"]
        ports = f"<http_port>{self.http_port}</http_port><tcp_port>{self.tcp_port}</tcp_port>"
        (folder / "config.d").mkdir(parents=True, exist_ok=True)
        (folder / "config.d/local.xml").write_text(f"<clickhouse>{ports}{config}</clickhouse>")
        shutil.copy(executable.parents[1] / "etc/config.xml", folder)

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        log = self.folder / "server.log"
        # It must find no key of a store, nor look for one beyond this machine.
        env = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        env |= {"AWS_EC2_METADATA_DISABLED": "true"} | self.variables
        with log.open("ab") as output:
            self.process = subprocess.Popen(self.command, cwd=self.folder, env=env, stdout=output, stderr=output)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.raw("SELECT 1")
                return
            except OSError:
                time.sleep(0.05)
        self.stop(signal.SIGKILL)
        raise RuntimeError(f"ClickHouse did not start. The end of {log}:\n{log.read_text(errors='replace')[-3000:]}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def restart(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.stop(how)
        self.start()


class Embedded(Server):
    """Stock ClickHouse 26, which is published only as a library. It listens with its own HTTP and TCP handlers."""

    def __init__(self, folder: Path, version: str, config: str = "") -> None:
        super().__init__(folder, config=config)
        script = Path(__file__).with_name("embedded.py")
        self.command = [sys.executable, "-I", str(script), str(TOOLS / f"engine-{version}")]
        (folder / "config.xml").write_text("<clickhouse><listen_host>127.0.0.1</listen_host></clickhouse>")


def official(folder: Path, version: str = NEWEST, helper: Path | None = None, config: str = "") -> Server:
    """An engine with no native function of ours. `helper` is a folder from `presto-sketch helper-files`."""
    if helper:
        config += f"""<user_scripts_path>{helper}/user_scripts/</user_scripts_path>
            <user_defined_executable_functions_config>{helper}/*_function.xml</user_defined_executable_functions_config>"""
    return Server(folder, STOCK, config) if version == "25.8" else Embedded(folder, version, config)


def free_ports(count: int) -> list[int]:
    return [reserve_port() for _ in range(count)]


def reserve_port() -> int:
    """Leaves it in TIME_WAIT. For a minute the kernel gives it to nobody else, but a server can bind it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)
