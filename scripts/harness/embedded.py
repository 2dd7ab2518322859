"""Runs an embedded ClickHouse, 26.7 or later, with its own HTTP and TCP handlers: embedded.py PACKAGES.

It reads config.xml and config.d in the current folder. It asks for no password, so it must listen only on loopback.
"""

import importlib
import sys
import types
from pathlib import Path

# Only the engine is loaded, since the Python code around it needs pandas and pyarrow in some releases.
sys.modules["chdb"] = types.ModuleType("chdb")
sys.modules["chdb"].__path__ = [f"{sys.argv[1]}/chdb"]
# It listens for as long as a query runs.
SLEEP = "SELECT max(sleepEachRow(1)) FROM system.numbers SETTINGS max_block_size = 1"
importlib.import_module("chdb._chdb").query(
    f"SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; {SLEEP}", "TSV", path=str(Path("data").resolve())
)
