"""The table, for people. `python -m presto_sketch_sql.listing PAGE` rewrites the manual's list."""

import re
import sys
from pathlib import Path

from .table import GROUPS
from .table.entry import Entry
from .target import ENGINES, OLDEST

HEAD = "| Kind | Translated |\n| --- | --- |\n"


def _limits(entry: Entry) -> str:
    limits = [f"{entry.engines[0].title()} only"] * (entry.engines != ENGINES)
    limits += ["from ClickHouse {}.{}".format(*entry.oldest)] * (entry.oldest != OLDEST)
    return f" ({', '.join(limits)})" if limits else ""


def in_full() -> str:
    lines = ["T stands for single values of one type, and A for any one type. Quotes and # mark a constant."]
    for group in GROUPS:
        lines += ["", group.title, *(f"  {it}{_limits(it)}" for it in sorted(group.entries, key=lambda it: it.name))]
    return "\n".join(lines)


def _short(entry: Entry) -> str:
    if entry.name == "cast":
        return "" if entry.result == "any" else f"to {entry.result}"
    if entry.kind == "clause":
        return entry.name + _limits(entry)
    # The others are syntax that needs no mention.
    is_named = entry.name not in ("negate", "field", "subscript") and " of " not in entry.name
    return f"`{entry.name}`".replace("|", r"\|") if is_named else ""


def with_list(page: str) -> str:
    rows = ""
    for group in GROUPS:
        names = list(dict.fromkeys(filter(None, map(_short, group.entries))))
        text = ", ".join(names if group.kind == "clause" else sorted(names))
        rows += f"| {group.title} | {text.replace(', to ', ', ')} |\n"
    return re.sub(re.escape(HEAD) + r"(?:\|.*\n)*", lambda _: HEAD + rows, page)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_list(path.read_text(encoding="utf-8")), encoding="utf-8")
