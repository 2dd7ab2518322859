"""The table, for people."""

from .table import GROUPS
from .table.entry import Entry
from .target import ENGINES, OLDEST


def _limits(entry: Entry) -> str:
    limits = [f"{entry.engines[0].title()} only"] * (entry.engines != ENGINES)
    limits += ["from ClickHouse {}.{}".format(*entry.oldest)] * (entry.oldest != OLDEST)
    return f" ({', '.join(limits)})" if limits else ""


def in_full() -> str:
    lines = ["T stands for single values of one type, and A for any one type. Quotes and # mark a constant."]
    for group in GROUPS:
        lines += ["", group.title, *(f"  {it}{_limits(it)}" for it in sorted(group.entries, key=lambda it: it.name))]
    return "\n".join(lines)
