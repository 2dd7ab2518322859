"""The ways to install that compile the command, from this repository's last commit. scripts/test-all runs this."""

import os
import platform
import sys

import pytest

from cli import EXECUTABLE
from harness import ROOT
from programs import check_counts, check_static
from shell import run

URL = ROOT.as_uri()
COMMIT = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()


@pytest.fixture(autouse=True)
def build_quickly(monkeypatch):
    """Unoptimised, and with the dependencies that scripts/quickstart has built."""
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "target"))
    monkeypatch.setenv("MATURIN_PEP517_ARGS", "--profile quick")
    monkeypatch.setenv("CARGO_PROFILE_DEV_DEBUG", "false")


def check_installed(folder):
    assert run(folder / "bin/presto-sketch", "--version") == run(EXECUTABLE, "--version")
    run(folder / "bin/presto-sketch", "helper-files", folder / "official")
    check_static(folder / "official/user_scripts/presto-sketch-helper", platform.machine())
    check_counts(folder / "official/user_scripts/presto-sketch-helper")


def test_pip_install_from_git(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(sys.executable, "-m", "venv", tmp_path, env=environment)
    source = f"git+{URL}@{COMMIT}"
    run(tmp_path / "bin/pip", "install", source, f"{source}#subdirectory=python", env=environment)
    check_installed(tmp_path)
    assert "translate" in run(tmp_path / "bin/presto-sketch-sql", "--help", env=environment)


def test_cargo_install_from_git(tmp_path):
    source = ["--git", URL, "--rev", COMMIT, "presto-sketch"]
    run("cargo", "install", "--locked", "--profile", "quick", "--root", tmp_path, *source)
    check_installed(tmp_path)


def test_each_package_builds_from_its_own_files():
    run("cargo", "package", "--locked", "--allow-dirty", "--workspace", "--exclude=presto-sketches-benches", cwd=ROOT)
