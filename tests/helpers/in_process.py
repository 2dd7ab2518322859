"""Lets a test import `presto_sketch_sql`, for cases that are too many to start a process for each."""

import importlib
import sys

from harness import ROOT, TOOLS

sys.path.insert(0, str(ROOT / "python"))
# Only for a moment, or pyarrow in other tests would find pandas there.
sys.path.append(str(TOOLS / "clients"))
for dependency in ("requests", "tzdata"):
    importlib.import_module(dependency)
sys.path.pop()
