"""The accuracy of prestoKHLLContainment, in the set-up of the KHyperLogLog paper (Chia et al., 2019)."""

import statistics

from harness.clickhouse import Client

K, SEEDS, SIZE = 2048, 200, 100_000
Percentiles = tuple[float, float, float]


def percentiles(server: Client, size: int, other_size: int, shared: int) -> Percentiles:
    """The 5th, 50th and 95th, over the seeds. Each seed has a range of integers of its own."""
    sketch = f"arrayReduce('prestoKHLL({K}, 256)', range({{0}}, {{0}} + {{1}}), arrayWithConstant({{1}}, 0))"
    start = "(number * 100000000)"
    a, b = sketch.format(start, size), sketch.format(f"{start} + {size - shared}", other_size)
    rows = server.rows(f"SELECT prestoKHLLContainment({a}, {b}) FROM numbers_mt({SEEDS})", max_block_size=2)
    cuts = statistics.quantiles([share for [share] in rows], n=20, method="inclusive")
    return cuts[0], cuts[9], cuts[18]


def by_containment(server: Client) -> dict[float, Percentiles]:
    return {tenths / 10: percentiles(server, 10 * SIZE, 10 * SIZE, tenths * SIZE) for tenths in range(11)}


def by_size(server: Client) -> dict[float, Percentiles]:
    return {ratio: percentiles(server, SIZE, int(ratio * SIZE), SIZE // 2) for ratio in (0.5, 1, 2, 5, 10, 15, 20)}
