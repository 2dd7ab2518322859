import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import DIST, GOLDEN
from harness.clickhouse import Server

EXPORT = GOLDEN / "exports/presto-gzip.parquet"
IMPORT = ["import", os.path.relpath(EXPORT), "--table", "sketches", "--hll", "hll", "--khll", "khll"]
QUERY = "SELECT dt, prestoHLLCardinality(prestoHLLUnion(hll)) FROM sketches GROUP BY dt"


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        print(f"==> Started ClickHouse {server.value('SELECT version()')} at {server.url}")
        print("==> Importing a Parquet file that Presto 0.284 wrote")
        subprocess.run([DIST / "bin/presto-sketch", *IMPORT, "--url", server.url], check=True)
        print(f"==> {QUERY}")
        ours = dict(map(tuple, server.rows(QUERY)))

    queries = json.loads((EXPORT.parent / "expected.json").read_text())["queries"]
    [by_day] = [query["result"] for query in queries if query["group_by"] == ["dt"]]
    prestos = {row["dt"]: row["hll_cardinality"] for row in by_day}
    print(f"\n{'dt':<12}{'ClickHouse':>12}{'Presto':>10}")
    for day, count in prestos.items():
        print(f"{day:<12}{ours.get(day, '-'):>12}{count:>10}  {'equal' if ours.get(day) == count else 'DIFFERENT'}")

    dist = os.path.relpath(DIST)
    print(f"""
That server has stopped. To keep one running, with its data in ./clickhouse-data:

  {dist}/bin/clickhouse server --config-file={dist}/etc/config.xml &
  {dist}/bin/presto-sketch {" ".join(IMPORT)}

  HTTP     curl http://localhost:8123 --data-binary '{QUERY}'
  Browser  http://localhost:8123/play
  Native   any ClickHouse client or driver, on localhost:9000""")
    return 0 if ours == prestos else 1


sys.exit(main())
