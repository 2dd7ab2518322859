"""The manual's charts."""

from pathlib import Path

import matplotlib.pyplot as plot
from matplotlib.colors import LogNorm

from benchmarks.containment import SEEDS, Percentiles
from benchmarks.overlap import PERCENTS, Grid
from harness.clickhouse import NEWEST

plot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "axes.spines.top": False, "axes.spines.right": False})


def speed(speedups: list[tuple[str, float, float]], path: Path) -> None:
    labels, newest, own = zip(*sorted(speedups, key=lambda row: row[1]), strict=True)
    figure, axes = plot.subplots(figsize=(10, 1 + 0.42 * len(labels)), layout="constrained")
    rows = range(len(labels))
    for ratios, shift, colour, version in [(newest, 0.2, "#7aa6d6", NEWEST), (own, -0.2, "#e0b070", "25.8")]:
        places, widths = [row + shift for row in rows], [ratio - 1 for ratio in ratios]
        axes.barh(places, widths, height=0.4, left=1, color=colour, label=f"on ClickHouse {version}")
        for place, ratio in zip(places, ratios, strict=True):
            axes.text(1.05 * max(ratio, 1), place, f"{float(f'{ratio:.2g}'):g}x", va="center", size=8)
    axes.set_yticks(rows, [label.replace("`", "") for label in labels])
    axes.set(xscale="log", xlabel="times the peer's speed", xlim=(0.8 * min(1, *own, *newest), 2 * max(own)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def heat_map(grids: dict[str, dict[int, dict[str, float]]], path: Path) -> None:
    figure, panels = plot.subplots(len(grids), figsize=(10, 2.1 * len(grids)), layout="constrained")
    for axes, (title, grid) in zip(panels, grids.items(), strict=True):
        labels = list(next(iter(grid.values())))
        ratios = [[column[label] for column in grid.values()] for label in labels]
        axes.pcolormesh(range(len(grid)), range(len(labels)), ratios, cmap="RdBu", norm=LogNorm(1 / 16, 16))
        for row, cells in enumerate(ratios):
            for column, ratio in enumerate(cells):
                colour = "black" if 1 / 5 < ratio < 5 else "white"
                axes.text(column, row, f"{ratio:.2g}", ha="center", va="center", color=colour)
        axes.set_xticks(range(len(grid)), [f"{size:,}" for size in grid])
        axes.set_yticks(range(len(labels)), labels)
        axes.set_title(title)
    figure.supxlabel(
        "different values in a group; a cell is our speed as a multiple of the fastest built-in function's"
    )
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def containment(by_share: dict[float, Percentiles], by_size: dict[float, Percentiles], path: Path) -> None:
    figure, (left, right) = plot.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for axes, results, truths in [(left, by_share, list(by_share)), (right, by_size, [0.5] * len(by_size))]:
        low, median, high = (
            [cuts[i] - truth for cuts, truth in zip(results.values(), truths, strict=True)] for i in range(3)
        )
        axes.fill_between(list(results), low, high, color="#c9dcf0", label=f"5th to 95th percentile of {SEEDS} seeds")
        axes.plot(list(results), median, "o-", label="median")
        axes.axhline(0, color="black", linewidth=0.5)
        axes.set(ylabel="estimate minus truth", ylim=(-0.11, 0.11))
    left.set(title="Two sets of 1,000,000", xlabel="true containment")
    right.set(title="Half of a set of 100,000 in another", xlabel="size of the other set, in multiples")
    left.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def overlap(grid: Grid, path: Path) -> None:
    figure, panels = plot.subplots(2, 3, figsize=(10, 5.5), layout="constrained")
    lines = [("ours", "o-"), ("inclusion-exclusion", "-"), ("the same, clamped", "--")]
    for axes, ((smaller, larger), row) in zip(panels.flat, grid.items(), strict=True):
        for index, (label, style) in enumerate(lines):
            axes.plot(list(map(str, PERCENTS)), [100 * errors[index] for errors in row.values()], style, label=label)
        axes.set(title=f"{smaller:,} and {larger:,} values", ylim=(0, None))
    figure.supxlabel("true overlap, in % of the smaller set")
    figure.supylabel("root mean square error, in % of the smaller set")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
