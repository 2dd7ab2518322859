"""The Rust packages, short of installing them. tests/packaging/from_source does that."""

import platform

import pytest

from harness import ROOT
from programs import check_counts, check_static
from shell import run


def test_the_commands_package_builds_a_static_helper():
    """The one that `cargo install` and `pip install` put beside the command."""
    built = max(ROOT.glob("target/*/presto-sketch-helper"), key=lambda path: path.stat().st_mtime)
    check_static(built, platform.machine())
    check_counts(built)


@pytest.mark.parametrize(
    ("package", "files"),
    [
        ("presto-sketches", {"README.md", "LICENSE", "NOTICE"}),
        ("presto-sketches-official", {"src/official.sql", "LICENSE", "NOTICE"}),
        ("presto-sketch", {"src/bin/presto-sketch-helper.rs", "build.rs", "LICENSE"}),
    ],
)
def test_cargo_packs_what_a_crate_needs(package, files):
    assert files <= {*run("cargo", "package", "--list", "--allow-dirty", "--locked", "-p", package, cwd=ROOT).split()}
