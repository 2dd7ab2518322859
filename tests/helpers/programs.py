"""What a helper program is built for."""

import struct
import subprocess

from pipe import answer, block
from shell import run

MACHINES = {"x86_64": "X86-64", "aarch64": "AArch64"}


def check_static(program, architecture):
    headers = run("readelf", "--file-header", "--program-headers", "--dynamic", program)
    assert MACHINES[architecture] in headers and "NEEDED" not in headers and "INTERP" not in headers


def check_counts(*command):
    """Has a helper count a HyperLogLog of one value."""
    call = block(("prestoHLLCardinality", [], [bytes([2, 12, 1, 0, 64, 0, 0, 0])]))
    assert subprocess.check_output(command, input=call, env={}) == answer(struct.pack("<q", 1))
