"""The wheels, on the oldest glibc that they promise. scripts/build-wheels runs this, and names their folder."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from cli import BOTH, EXECUTABLE, EXPORTS, golden_rows
from harness import TOOLS
from harness.clickhouse import Server
from programs import MACHINES, check_counts, check_static
from shell import run

WHEELS = Path(os.environ["WHEELS"])
VERSION = run(EXECUTABLE, "--version").split()[-1]
QEMU = TOOLS / "arm64/bin/qemu-execve-aarch64"
SYSROOTS = {
    "x86_64": TOOLS / "old-glibc/x86_64-conda-linux-gnu/sysroot",
    "aarch64": TOOLS / "arm64/aarch64-conda-linux-gnu/sysroot",
}
# What starts a program with the libraries of that sysroot.
ON_OLD_GLIBC = {
    "x86_64": [SYSROOTS["x86_64"] / "lib64/ld-2.28.so", "--library-path", SYSROOTS["x86_64"] / "lib64"],
    "aarch64": [QEMU, "-L", SYSROOTS["aarch64"]],
}
EMULATOR = {"x86_64": [], "aarch64": ON_OLD_GLIBC["aarch64"]}
PIP_INSTALL = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--find-links", WHEELS]


@pytest.fixture(scope="module", params=MACHINES)
def architecture(request):
    return request.param


@pytest.fixture(scope="module")
def command(architecture, tmp_path_factory):
    folder = tmp_path_factory.mktemp(architecture)
    run(*PIP_INSTALL, "--platform", f"manylinux_2_28_{architecture}", "--target", folder, "presto-sketch")
    return folder / "bin/presto-sketch"


def test_their_names():
    assert sorted(path.name for path in WHEELS.iterdir()) == [
        f"presto_sketch-{VERSION}-py3-none-manylinux_2_28_aarch64.whl",
        f"presto_sketch-{VERSION}-py3-none-manylinux_2_28_x86_64.whl",
        f"presto_sketch_sql-{VERSION}-py3-none-any.whl",
    ]


def test_the_command_needs_only_an_old_glibc(command):
    headers = run("readelf", "--dynamic", "--version-info", command)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 28 and not re.search("R(UN)?PATH", headers)
    assert all(re.match(r"(lib(c|m|dl|pthread)\.so|ld-linux)", it) for it in re.findall(r"library: \[(.*)\]", headers))


def test_it_imports_on_that_glibc(command, architecture, tmp_path):
    start = [*ON_OLD_GLIBC[architecture], command]
    loaded = run("env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={tmp_path}/loader", *start, "--version")
    assert loaded == f"presto-sketch {VERSION}\n"
    initialised = re.findall(r"calling init: (\S*libc\.so\.6)", "".join(map(Path.read_text, tmp_path.glob("loader.*"))))
    # qemu looks for each path within the sysroot, and its own libc is listed too.
    assert any((SYSROOTS[architecture] / path.lstrip("/")).exists() or "sysroot" in path for path in initialised)

    with Server(tmp_path / "server") as server:
        url = server.url.replace("127.0.0.1", "localhost")
        arguments = [EXPORTS / "presto-gzip.parquet", "--url", url, "--table", "t", *BOTH, "--json"]
        assert json.loads(run(*start, "import", *arguments))["rows_added"] == len(golden_rows())
        assert json.loads(run(*start, "verify", *arguments))["equal"]
        assert server.value("SELECT prestoHLLCardinality(prestoHLLUnion(hll)) FROM t") == 10036


@pytest.mark.parametrize("of_server", MACHINES)
def test_each_wheel_has_each_servers_helper(command, architecture, of_server, tmp_path):
    run(*EMULATOR[architecture], command, "helper-files", tmp_path, "--arch", of_server)
    helper = tmp_path / "user_scripts/presto-sketch-helper"
    check_static(helper, of_server)
    check_counts(*EMULATOR[of_server][:1], helper)


def test_the_translator(tmp_path):
    run(*PIP_INSTALL, "--target", tmp_path, "presto-sketch-sql")
    (tmp_path / "query.sql").write_text("SELECT 1 AS one")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{TOOLS / 'clients'}"}
    translate = [tmp_path / "bin/presto-sketch-sql", "translate", "query.sql", "--route", "patched"]
    assert "SELECT" in run(*translate, cwd=tmp_path, env=environment)
