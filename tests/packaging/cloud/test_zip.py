"""cloud.zip. scripts/build-cloud runs this, and names the file and the emulator."""

import itertools
import os
import stat
import struct
import subprocess
import zipfile

import pytest

from golden_cases import cases, inputs, sketch
from harness import DIST
from pipe import answer, block
from programs import check_static

ARCHIVE = zipfile.ZipFile(os.environ["CLOUD_ZIP"])
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


@pytest.fixture(params=MACHINES)
def program(request, tmp_path):
    path = ARCHIVE.extract(f"{request.param}/main", tmp_path)
    os.chmod(path, 0o755)
    check_static(path, MACHINES[request.param])
    return [os.environ["QEMU"], path] if request.param == "arm64" else [path]


def test_the_layout():
    files = {item.filename: item.external_attr >> 16 for item in ARCHIVE.infolist() if not item.is_dir()}
    assert files == {"amd64/main": stat.S_IFREG | 0o755, "arm64/main": stat.S_IFREG | 0o755}


def recorded():
    """Calls, each with Presto's answer."""
    for case in cases("hll_build").values():
        if case["answers"].get("sketch"):
            yield ("prestoHLLCardinality", [], [sketch(case)]), struct.pack("<q", case["answers"]["cardinality"])
            yield ("prestoHLLToDense", [], [sketch(case)]), sketch(case, "p4_sketch")
    for name, case in cases("hll_merge").items():
        if "mismatch" not in name:
            yield ("prestoHLLUnionOf", [], [data or b"" for data in inputs(case)]), sketch(case)
    for case in cases("khll_build").values():
        if case["answers"].get("sketch"):
            yield ("prestoKHLLCardinality", [], [sketch(case)]), struct.pack("<q", case["answers"]["cardinality"])
    for name, case in cases("khll_pairs").items():
        if "buckets/" not in name:
            yield ("prestoKHLLUnionOf", [], [data or b"" for data in inputs(case)]), sketch(case, "merge_khll_sketch")
        if isinstance(case["answers"].get("jaccard"), float):
            yield ("prestoKHLLJaccardIndex", [], inputs(case)), struct.pack("<d", case["answers"]["jaccard"])
    for case in cases("setdigest").values():
        if isinstance(case["answers"].get("jaccard"), float):
            yield ("jaccard_index", [], inputs(case)), struct.pack("<d", case["answers"]["jaccard"])
            yield ("intersection_cardinality", [], inputs(case)), struct.pack("<q", case["answers"]["intersection"])


def test_an_overlap_is_the_same_on_both_machines(program):
    built = [sketch(case) for case in cases("hll_build").values() if case["answers"].get("sketch")]
    calls = block(*(("prestoHLLJaccardIndex", [], pair) for pair in itertools.pairwise(built)), version=3)
    ours, here = (subprocess.check_output(it, input=calls) for it in (program, [DIST / "bin/presto-sketch-helper"]))
    # A NULL takes one byte, and a number nine.
    assert len(ours) > 2500 and (len(ours) - (len(built) - 1)) % 8 == 0 and ours == here


def test_prestos_answers(program):
    """With no arguments and no environment, as Cloud starts it."""
    calls, expected = zip(*recorded(), strict=True)
    done = subprocess.run(program, input=block(*calls), capture_output=True, env={}, timeout=300)
    assert len(calls) > 1000 and (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == b"".join(map(answer, expected))


def test_an_error_is_on_standard_error_with_a_failing_status(program):
    done = subprocess.run(program, input=block(("prestoHLLCardinality", [], [b"\x09"])), capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"") and b"unknown tag 9 at offset 0" in done.stderr
