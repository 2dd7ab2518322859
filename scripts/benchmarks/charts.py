"""The manual's charts."""

from pathlib import Path

import matplotlib.pyplot as plot

from benchmarks.containment import SEEDS, Percentiles
from benchmarks.overlap import PERCENTS, Grid

plot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "axes.spines.top": False, "axes.spines.right": False})


def speed(speedups: list[tuple[str, float, float | None]], path: Path) -> None:
    labels, ratios, targets = zip(*sorted(speedups, key=lambda row: row[1]), strict=True)
    figure, axes = plot.subplots(figsize=(10, 5.5), layout="constrained")
    axes.barh([label.replace("`", "") for label in labels], [ratio - 1 for ratio in ratios], left=1, color="#7aa6d6")
    axes.plot([target or float("nan") for target in targets], range(len(labels)), "k|", markersize=14, label="target")
    for row, (ratio, target) in enumerate(zip(ratios, targets, strict=True)):
        axes.text(1.08 * max(ratio, target or 1), row, f"{ratio:.3g}x", va="center")
    axes.set(xscale="log", xlabel="times faster", xlim=(0.8, 2 * max(ratios)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(loc="lower right")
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
