import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import (
    builds,
    containment,
    dashboards,
    earlier,
    growth,
    importer,
    keyed,
    nightly,
    official,
    overlap,
    percentiles,
    queries,
    storage,
    stores,
    sweep,
    sync,
    unions,
    verify,
    warehouse,
    year,
)
from benchmarks.engines import KERNELS, kernels
from benchmarks.report import HEADER, QUERY_LOG, Report
from harness import ROOT
from harness.clickhouse import Server

PARTS = {
    "unions": unions.unions,
    "builds": builds.builds,
    "sweep": sweep.sweep,
    "layouts": storage.layouts,
    "imported": storage.imported,
    "presto": queries.against_presto,
    "year-presto": year.year,
    "dashboards": dashboards.speed,
    "dashboards-presto": dashboards.against_presto,
    "percentiles": percentiles.speed,
    "percentiles-presto": percentiles.against_the_engines,
    "growth": growth.growth,
    "imports": importer.imports,
    "import-shapes": importer.import_shapes,
    "stores": stores.stores,
    "earlier": earlier.first_imports,
    "nightly": nightly.nightly,
    "deleting": nightly.deleting,
    "sync-presto": sync.against_trino,
    "verify": verify.verify,
    "official": official.speed,
    "keyed": keyed.speed,
    "warehouse-presto": warehouse.against_trino,
    "official-presto": official.against_presto,
}
WITH_EACH_KERNEL = ["unions", "builds", "sweep", "imported"]
# Each runs alone, and has a chart of its own.
ACCURACY = [["containment"], ["overlap"]]

parser = argparse.ArgumentParser(prog="scripts/bench", description="Measures our speed beside the peers'.")
parser.add_argument(
    "parts", nargs="*", help=f"some of {', '.join(PARTS)} (the default is all), or containment or overlap"
)
parser.add_argument("--charts", action="store_true", help="also draw the charts in docs/")
parser.add_argument("--kernel", choices=KERNELS, help="use only this one; default: each that the CPU has")
options = parser.parse_args()
if options.parts not in ACCURACY and not set(options.parts) <= set(PARTS):
    parser.error(f"there is no such set of parts: {' '.join(options.parts)}")
if options.charts:
    from benchmarks import charts


@contextmanager
def patched(kernel: str = "") -> Iterator[Server]:
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as folder:
        server = Server(Path(folder), config=QUERY_LOG)
        server.variables = {"PRESTO_SKETCHES_KERNEL": kernel}
        with server:
            yield server


if options.parts == ["containment"]:
    with patched() as server:
        by_share, by_size = containment.by_containment(server), containment.by_size(server)
    for name, results in [("true containment", by_share), ("size ratio", by_size)]:
        for value, cuts in results.items():
            print(f"{name} {value:g}: percentiles 5, 50, 95 are {', '.join(f'{cut:.3f}' for cut in cuts)}")
    if options.charts:
        charts.containment(by_share, by_size, ROOT / "docs/containment.svg")
elif options.parts == ["overlap"]:
    with patched() as server:
        grid = overlap.measure(server)
        overlap.reliability(server)
    if options.charts:
        charts.overlap(grid, ROOT / "docs/overlap.svg")
else:
    report, chosen, available = Report(), options.parts or list(PARTS), kernels()
    if options.kernel and options.kernel not in available:
        parser.error(f"this CPU cannot run the {options.kernel} kernel")
    available = [options.kernel] if options.kernel else available
    print(HEADER)
    for kernel in available:
        with patched(kernel) as server:
            for part in (it for it in chosen if it in WITH_EACH_KERNEL or kernel == available[-1]):
                report.kernel = kernel if part in WITH_EACH_KERNEL else ""
                PARTS[part](report, server)
                # At once, so that a later part that fails does not cost them.
                if options.charts and part in ("unions", "builds"):
                    charts.speed(report.speedups, ROOT / "docs/speed.svg")
                if options.charts and part == "sweep":
                    charts.heat_map(report.grids, ROOT / "docs/sweep.svg")
