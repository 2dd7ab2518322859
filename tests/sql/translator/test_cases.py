"""Every recorded case on 25.8 and the newest engine. tests/sql/live/test_translations.py records them."""

import re

import pytest

import recorded_cases
import translator_tables
from engines import IS_THOROUGH, PATCHED, fresh_database
from harness.clickhouse import NEWEST
from presto_sketch_sql import table
from presto_sketch_sql.refusal import Refusal
from presto_sketch_sql.target import ENGINES

CASES = recorded_cases.read()
PAIRS = [(PATCHED, "trino"), (NEWEST, "trino"), (PATCHED, "presto")] + [(NEWEST, "presto")] * IS_THOROUGH
# What one engine does not have, so that none of its queries can use it. The other engine's case is enough.
LACKING = {
    "presto": r"^(OFFSET|WITH TIES|WINDOW)$|time text",
    "trino": r"khyperloglog|^(merge_hll|merge_tdigest|trimmed_mean|scale_)|approx_set\(.*double\)|at_value\(t",
}


@pytest.fixture(scope="module")
def side(start_engine):
    def side(version, engine):
        db = fresh_database(start_engine(version))
        translator_tables.create(db)
        return recorded_cases.Side(db, engine)

    return side


def gist(case, ours, engine):
    """Where these are the same for both engines, one run proves both."""
    answer, translation = case[engine], ours.translated(case)
    return answer if isinstance(answer, str) else answer["rows"], getattr(translation, "sql", engine)


def problem_with(case, ours, engine, version):
    translation = ours.translated(case)
    if engine in case.get("refused", []):
        return None if isinstance(translation, Refusal) else "it is no longer refused"
    if isinstance(translation, Refusal):
        return None if version != NEWEST and "needs ClickHouse" in str(translation) else str(translation)
    problem = ours.problem(case, translation, case[engine])
    if engine in case.get("stops", []):
        return None if recorded_cases.STOPPED in (problem or "") else "it no longer stops"
    return problem


@pytest.mark.parametrize(("version", "engine"), PAIRS)
def test_each_case_has_the_engines_answer_or_is_refused(side, version, engine):
    ours = side(version, engine)
    cases = [it for it in CASES if it[engine] != "lacks"]
    if engine == "presto" and not IS_THOROUGH:
        trinos = side(version, "trino")
        cases = [it for it in cases if gist(it, ours, "presto") != gist(it, trinos, "trino")]
    problems = {it["sql"]: problem_with(it, ours, engine, version) for it in cases}
    assert len(problems) > 100
    assert not any(problems.values()), "\n".join(f"{sql}\n    {it}" for sql, it in problems.items() if it)


def test_each_entry_has_a_case(side):
    """With some value in its answer, from each engine that it is allowed for."""
    proven = {it: set() for it in ENGINES}
    for engine in ENGINES:
        ours = side(NEWEST, engine)
        for case in CASES:
            if isinstance(case[engine], str) or engine in case.get("refused", []) + case.get("stops", []):
                continue
            if any(cell is not None for row in case[engine]["rows"] for cell in row):
                proven[engine] |= ours.translated(case).used
    missing = [(it, engine) for it in table.ENTRIES for engine in it.engines if it not in proven[engine]]
    missing = [
        f"{it} on {engine}"
        for it, engine in missing
        if not (re.search(LACKING[engine], str(it)) and any(it in others for others in proven.values()))
    ]
    assert not missing, "\n".join(missing)
