"""The table of what is translated. Whatever has no entry is refused.

An entry needs a case in tests/sql/translator/cases.jsonl, with an answer that was recorded from a live engine.
"""

from . import (
    aggregates,
    casts,
    clauses,
    collections,
    conditions,
    documents,
    numbers,
    patterns,
    sketches,
    texts,
    time_parsing,  # noqa: F401 (it adds to the group of times)
    times,
    windows,
)
from .entry import Entry

GROUPS = [
    clauses.GROUP,
    sketches.GROUP,
    conditions.GROUP,
    numbers.GROUP,
    casts.GROUP,
    times.GROUP,
    texts.GROUP,
    patterns.GROUP,
    documents.GROUP,
    collections.GROUP,
    aggregates.GROUP,
    windows.GROUP,
]
ENTRIES = [entry for group in GROUPS for entry in group.entries]
BY_NAME: dict[str, list[Entry]] = {}
for _entry in ENTRIES:
    BY_NAME.setdefault(_entry.name, []).append(_entry)
# What to write in place of some that are often met.
WAYS_OUT = {
    "json_parse": "json_extract_scalar takes the text as it is",
    "json_extract": "write json_extract_scalar, or cast it to varchar or an integer",
    "array_intersect": "the order of its result is not defined; write filter(a, x -> contains(b, x))",
}
