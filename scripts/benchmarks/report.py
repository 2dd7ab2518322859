"""Timing, and the table of results."""

import functools
import json
import time
import urllib.parse
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.clickhouse import HTTP, NEWEST, Client

ROUNDS = 9
QUERY_LOG = "<query_log/><profiles><default><log_queries>0</log_queries></default></profiles>"


@dataclass
class Run:
    seconds: float
    peak_bytes: int = 0
    answer: str = ""


def run_once(client: Client, sql: str) -> Run:
    options = urllib.parse.urlencode({"max_threads": 1, "wait_end_of_query": 1} | client.settings)
    start = time.perf_counter()
    with HTTP.open(f"{client.url}/?{options}", sql.encode()) as response:
        answer = response.read().decode().strip()
    elapsed = time.perf_counter() - start
    # Only the newest engine tells its memory here.
    return Run(elapsed, int(json.loads(response.headers["X-ClickHouse-Summary"]).get("memory_usage", 0)), answer)


def peak_memory(client: Client, sql: str) -> int:
    """As the server's own tracker has it."""
    query_id = uuid.uuid4()
    client.raw(sql, max_threads=1, query_id=query_id, log_queries=1)
    client.raw("SYSTEM FLUSH LOGS")
    return int(client.value(f"SELECT max(memory_usage) FROM system.query_log WHERE query_id = '{query_id}'"))


def race(
    client: Client,
    *statements: str | tuple[Client, str],
    rounds: int = ROUNDS,
    before: Callable[[], None] | None = None,
) -> list[Run]:
    """The best run of each, after one to warm up. They take turns, so that a busy moment hits all alike.

    A statement may name a server of its own. It is not charged for that server being slower to answer at all.
    `before` is called before each run, and is not timed.
    """
    entrants = [(client, it) if isinstance(it, str) else it for it in statements]

    def turn(entrant: tuple[Client, str]) -> Run:
        if before:
            before()
        return run_once(*entrant)

    turns = [list(map(turn, entrants)) for _ in range(1 + rounds)][1:]
    results = []
    for (own, _), runs in zip(entrants, zip(*turns, strict=True), strict=True):
        check(len({run.answer for run in runs}) == 1, "a query gave different answers")
        results.append(min(runs, key=lambda run: run.seconds))
        results[-1].seconds -= max(0, latency(own) - latency(client))
    return results


@functools.cache
def latency(client: Client) -> float:
    return min(run_once(client, "SELECT 1").seconds for _ in range(20))


def check(condition: bool, problem: str) -> None:
    if not condition:
        raise SystemExit(f"The benchmark is void: {problem}.")


# What no implementation could be faster than, and its seconds.
Limit = tuple[str, float] | None


@dataclass
class Report:
    # That of the patched server, in the parts that run once for each.
    kernel: str = ""
    # For the chart: a label, and how many times faster we are than the newest engine and than 25.8.
    speedups: list[tuple[str, float, float]] = field(default_factory=list)
    # For the heat map: by panel, group size and row, how many times faster we are.
    grids: dict[str, dict[int, dict[str, float]]] = field(default_factory=dict)

    def faster(self, work: str, ours: float, peer: str, theirs: float, target: float | None) -> None:
        ratio = theirs / ours
        self.add(work, seconds(ours), peer, seconds(theirs), f"{ratio:.3g}x the speed", verdict(target, "≥", ratio))

    def ahead(self, work: str, runs: list[Run], peer: str, target: float | None, limit: Limit = None) -> None:
        """`runs` are ours, the peer's on the newest engine, which the target is for, and the peer's on 25.8."""
        ours, newest, own = (run.seconds for run in runs[:3])
        self.speedups += [(f"{self.named(work)}, against {peer}", newest / ours, own / ours)]
        cells = [seconds(ours), f"{peer} on {NEWEST}; 25.8", f"{seconds(newest)}; {seconds(own)}"]
        ratios = f"{newest / ours:.3g}x; {own / ours:.3g}x the speed"
        self.add(work, *cells, ratios, verdict(target, "≥", newest / ours), limit=limit)

    def within(self, work: str, ours: float, peer: str, theirs: float, target: float | None) -> None:
        ratio = ours / theirs
        self.add(work, seconds(ours), peer, seconds(theirs), f"{ratio:.2f}x the time", verdict(target, "≤", ratio))

    def memory(self, work: str, ours: int, peer: str, theirs: int, target: float | None) -> None:
        check(ours > 0 and theirs > 0, f"no size was measured for {work}")
        sizes = [f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} KB" for size in (ours, theirs)]
        self.add(work, sizes[0], peer, sizes[1], f"{ours / theirs:.3f}x the size", verdict(target, "≤", ours / theirs))

    def named(self, work: str) -> str:
        return f"{work}, {self.kernel}" if self.kernel else work

    def add(self, work: str, *cells: str, limit: Limit = None) -> None:
        print(f"| {' | '.join([self.named(work), *cells, f'{limit[0]}: {seconds(limit[1])}' if limit else ''])} |")


HEADER = "| Work | Ours | Peer | Peer's | Ratio | Target | Limit |\n| --- | ---: | --- | ---: | --- | --- | --- |"


def seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 1 else f"{value:.3g} s"


def verdict(target: float | None, relation: str, ratio: float) -> str:
    if target is None:
        return ""
    met = ratio >= target if relation == "≥" else ratio <= target
    return f"{relation} {target:g}x, {'met' if met else '**missed**'}"
