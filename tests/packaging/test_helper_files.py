"""helper-files hands over the helper for the server, or stops."""

import platform
import shutil
import subprocess

import pytest

from cli import EXECUTABLE
from harness import DIST

STATIC = (DIST / "bin/presto-sketch-helper").read_bytes()
# Only the header is read. tests/packaging/wheels has a real program.
FOR_ARM = STATIC[:18] + (183).to_bytes(2, "little") + STATIC[20:]
WHEEL = {"-x86_64": STATIC, "-aarch64": FOR_ARM}


@pytest.fixture
def helper_files(tmp_path):
    """Runs a copy of the command beside these helpers. Returns what it said, and the program that it wrote."""
    (tmp_path / "bin").mkdir()
    # As pipx and uv install it.
    (tmp_path / "link").symlink_to(shutil.copy(EXECUTABLE, tmp_path / "bin"))

    def call(helpers, *flags, status=0):
        for suffix, program in helpers.items():
            (tmp_path / f"bin/presto-sketch-helper{suffix}").write_bytes(program)
        done = subprocess.run([tmp_path / "link", "helper-files", tmp_path / "out", *flags], capture_output=True)
        assert done.returncode == status and (tmp_path / "out").exists() == (status == 0), done.stderr
        written = tmp_path / "out/user_scripts/presto-sketch-helper"
        return (done.stdout + done.stderr).decode(), status == 0 and written.read_bytes()

    return call


def test_the_flag_chooses(helper_files):
    for name, program in {"x86_64": STATIC, "aarch64": FOR_ARM, "amd64": STATIC, "arm64": FOR_ARM}.items():
        assert helper_files(WHEEL, "--arch", name)[1] == program


def test_the_server_chooses(helper_files, stock):
    said, program = helper_files(WHEEL, "--url", stock.url)
    assert program == WHEEL[f"-{platform.machine()}"] and f"Linux on {platform.machine()}" in said


def test_a_server_that_refuses_gets_no_guess(helper_files, stock):
    assert "--arch" in helper_files({"": STATIC}, "--url", stock.url, "--user", "nobody", status=1)[0]


def test_a_choice_is_not_guessed(helper_files):
    said = helper_files(WHEEL, status=2)[0]
    assert "--url" in said and "--arch" in said
    assert "none for s390x" in helper_files(WHEEL, "--arch", "s390x", status=2)[0]
    assert "cannot be used with" in helper_files(WHEEL, "--arch", "arm64", "--url", "unused", status=2)[0]


def test_the_only_helper_needs_no_flag(helper_files):
    said, program = helper_files({"": FOR_ARM})
    assert program == FOR_ARM and "Linux on aarch64" in said and "--url" in said


def test_no_wrong_program_is_handed_over(helper_files):
    assert "no static Linux helper beside" in helper_files({}, status=1)[0]
    assert "helper for aarch64" in helper_files({"-aarch64": STATIC}, "--arch", "arm64", status=1)[0]
    wrong = {
        "needs shared libraries": EXECUTABLE.read_bytes(),
        "is not a Linux program": bytes.fromhex("cffaedfe0c000001") + bytes(100),
        "is for neither": STATIC[:18] + (22).to_bytes(2, "little") + STATIC[20:],
        "is cut short": STATIC[:100],
    }
    for cause, program in wrong.items():
        said = helper_files({"": program, "-aarch64": FOR_ARM}, "--arch", "x86_64", status=1)[0]
        assert f"presto-sketch-helper {cause}" in said
