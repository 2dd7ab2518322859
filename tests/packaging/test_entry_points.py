"""The commands that a new user runs."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from cli import EXPORTS
from harness import ROOT
from harness.clickhouse import Server
from shell import run


def test_quickstart():
    lines = run(ROOT / "scripts/quickstart").splitlines()
    answers = [line.split() for line in lines if line.startswith("1995-")]
    assert answers[0] == ["1995-05-30", *["2600"] * 4, "equal"] and [row[5] for row in answers] == ["equal"] * 4


def test_the_release_runs_without_the_checkout_or_privileges():
    ordinary = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = run(ROOT / "scripts/release", "--no-cloud", folder).strip()
        export = shutil.copy(EXPORTS / "presto-gzip.parquet", folder)
        for path in [folder, *folder.iterdir()]:
            path.chmod(0o777)
        run(*ordinary, "tar", "-xf", archive, cwd=folder)
        release = Path(archive.removesuffix(".tar.gz"))

        server = Server(folder, release / "bin/clickhouse")
        server.command[:0] = ordinary
        with server:
            tool = [*ordinary, release / "bin/presto-sketch"]
            run(*tool, "import", export, "--url", server.url, "--table", "t", "--hll", "hll", cwd=folder)
            assert server.value("SELECT prestoHLLCardinality(prestoHLLUnion(hll)) FROM t") == 10036
            mapped = Path(f"/proc/{server.process.pid}/maps").read_text()
        assert os.access(release / "official/user_scripts/presto-sketch-helper", os.X_OK)
        assert str(release / "lib") in mapped and str(ROOT) not in mapped


@pytest.mark.parametrize(
    ("script", "status", "advice"), [("scripts/test-compose", 69, ""), (".ci/run", 1, "--without")]
)
def test_without_docker_they_fail_at_once(tmp_path, script, status, advice):
    (tmp_path / "docker").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "docker").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run([ROOT / script], capture_output=True, text=True, env=environment, timeout=60)
    assert (done.returncode, done.stdout) == (status, "") and "Docker" in done.stderr and advice in done.stderr
