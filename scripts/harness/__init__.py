"""Starts and talks to real servers, for the quickstart, the tests and the benchmarks."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "target/dist"
GOLDEN = ROOT / "tests/golden"
TOOLS = Path(os.environ.get("PRESTO_SKETCHES_TOOLS", ROOT / ".tools"))
