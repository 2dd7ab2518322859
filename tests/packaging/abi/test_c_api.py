"""The static library, as a C program or another Rust library meets it."""

import os
import re

import pytest

from harness import DIST, ROOT
from shell import run

LIBRARY = ROOT / "target/libpresto_sketches.a"
INCLUDE = ROOT / "rust/ffi/include"


def compile_c(output, *inputs):
    flags = ["-std=c11", "-g", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{INCLUDE}"]
    run("cc", *flags, "-o", output, *inputs, "-lm", "-lpthread", "-ldl")
    return output


@pytest.mark.tools
@pytest.mark.parametrize("arguments", [[], ["--host-allocator"]])
def test_c_program_under_valgrind(tmp_path, arguments):
    program = compile_c(tmp_path / "c_api", ROOT / "tests/packaging/abi/c_api.c", LIBRARY)
    valgrind = ["valgrind", "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=all"]
    version = run(DIST / "bin/presto-sketch", "--version").split()[-1]
    # A backtrace would leave the standard library's symbol cache behind.
    assert run(*valgrind, program, *arguments, env=os.environ | {"RUST_BACKTRACE": "0"}) == f"{version}: 0 failures\n"


def test_only_the_c_api_is_exposed():
    declared = set(re.findall(r"^[a-z].*\b(psk_\w+)\(", (INCLUDE / "presto_sketches.h").read_text(), re.MULTILINE))
    exposed = run("nm", "--extern-only", "--defined-only", "--format=just-symbols", LIBRARY).split()
    assert len(declared) > 30 and set(exposed) == declared


@pytest.mark.parametrize("ours_first", [True, False])
def test_links_beside_another_rust_static_library(tmp_path, ours_first):
    """With LTO, as ClickHouse builds its own: that is when two standard libraries collide."""
    (tmp_path / "other.rs").write_text("""
        #[no_mangle]
        pub extern "C" fn other_catches_panics() -> bool {
            std::panic::catch_unwind(|| panic!("{}", vec![1; 9].len())).is_err()
        }""")
    (tmp_path / "main.c").write_text("""
        #include <presto_sketches.h>
        bool other_catches_panics(void);
        int main(void) { return !(other_catches_panics() && psk_test_panic(NULL) == PSK_PANIC); }""")
    run("rustc", "--crate-type=staticlib", "-O", "-Clto", "other.rs", cwd=tmp_path)
    libraries = [LIBRARY, tmp_path / "libother.a"]
    run(compile_c(tmp_path / "both", tmp_path / "main.c", *(libraries if ours_first else reversed(libraries))))
