"""`presto-sketch-sql compare`."""

import json
import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from . import cells, files
from .engine import Engine
from .files import Statement
from .refusal import Refusal
from .translator import Translator

DIFFERENCES_SHOWN = 5


@dataclass
class Result:
    file: str
    line: int
    # "equal", "different", "empty", "refused" or "failed".
    outcome: str = "failed"
    equal_cells: int = 0
    different_cells: int = 0
    # The first few.
    differences: list[dict[str, str]] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)
    error: str | None = None
    presto_seconds: float | None = None
    clickhouse_seconds: float | None = None


def compared(statement: Statement, translator: Translator, engine: Engine, tolerance: float) -> Result:
    """Of an INSERT or a view it runs only the query, so nothing is written on either side."""
    assert translator.server
    result = Result(statement.file.name, statement.line)
    try:
        query = Statement(statement.file, statement.query_start(), statement.end)
        translation = translator(query)
        if translation.context.has_placeholder:
            raise Refusal("a template", "compare needs its placeholders filled in", statement.start)
        start = time.monotonic()
        columns, rows = engine.rows(query.sql)
        middle = time.monotonic()
        ours = cells.Answer(*translator.server.client.rows(translation.sql))
        result.presto_seconds, result.clickhouse_seconds = round(middle - start, 3), round(time.monotonic() - middle, 3)
        comparison = cells.of_translation(translation, columns, rows, ours, tolerance)
    except Refusal as refusal:
        result.outcome, result.error = "refused", statement.pointing(refusal)
        return result
    except (OSError, ValueError) as error:
        result.error = str(error)
        return result
    result.outcome = "different" if comparison.differences else "empty" if comparison.is_empty else "equal"
    result.equal_cells = 0 if comparison.is_empty else comparison.equal
    result.different_cells = len(comparison.differences)
    result.unproven = [it.subject for it in translation.context.unproven.values()]
    for column, theirs, mine, row in comparison.differences[:DIFFERENCES_SHOWN]:
        texts = {"column": column, "presto": f"{theirs!s:.160}", "clickhouse": f"{mine!s:.160}"}
        result.differences.append(texts | {"row": f"{row or ''!s:.160}"})
    return result


def run(
    paths: list[Path], translator: Translator, engine: Engine, tolerance: float, allows_empty: bool, as_json: bool
) -> int:
    statements = [it for found in files.find(paths) for it in files.read(*found).statements]
    if not statements:
        raise ValueError(f"{', '.join(map(str, paths))} has no .sql file with a query")
    name, width = engine.name.title(), max(len(it.place) for it in statements)
    if not as_json:
        print(f"{'Query':{width}}  {'Equal':>9}  {'Different':>9}  {name:>9}  ClickHouse")
    results = []
    for statement in statements:
        results.append(compared(statement, translator, engine, tolerance))
        if not as_json:
            print(f"{statement.place:{width}}  {_described(results[-1], name)}", flush=True)
    outcomes = Counter(it.outcome for it in results)
    failed = outcomes["failed"] + outcomes["refused"]
    has_passed = not (failed or outcomes["different"] or outcomes["empty"] and not allows_empty)
    equal, different = sum(it.equal_cells for it in results), sum(it.different_cells for it in results)
    if as_json:
        report: dict[str, Any] = {"passed": has_passed, "engine": engine.name, "time_zone": translator.target.zone}
        report |= {"equal_cells": equal, "different_cells": different, "queries": list(map(asdict, results))}
        print(json.dumps(report, indent=2))
        return int(not has_passed)
    if translator.target.zone != "UTC":
        print(f"{name}'s time zone is {translator.target.zone}. Give `translate` that as --time-zone, or --presto-url.")
    if outcomes["empty"]:
        way_out = "" if allows_empty else " Give them rows to read, or add --allow-empty."
        print(f"{outcomes['empty']} of {len(results)} queries prove nothing: both answers are empty or NULL.{way_out}")
    print(f"{equal:,} cells are equal, and {different:,} differ. {failed} of {len(results)} queries failed.")
    return int(not has_passed)


def _described(result: Result, engine: str) -> str:
    if result.error:
        return f"{result.outcome}: {result.error}"
    if result.outcome == "empty":
        return "empty: both answers have no rows, or only NULLs"
    times = f"{result.presto_seconds:7.2f} s  {result.clickhouse_seconds:8.2f} s"
    lines = [f"{result.equal_cells:9,}  {result.different_cells:9,}  {times}"]
    for it in result.differences:
        row = f", in the row {it['row']}" * bool(it["row"])
        lines.append(f"    {it['column']}: {it['presto']} in {engine}, {it['clickhouse']} in ClickHouse{row}")
    return "\n".join(lines)
