"""The cases of tests/sql/translator/cases.jsonl: model-written and seeded queries, with the live engines' answers.

A line has `sql`, and `trino` and `presto` once it is recorded. An answer is its columns and rows, or "fails", or
"lacks" if the engine does not take the query, or "as trino". `refused` names the engines for which we refuse it, and
`stops` those for which it meets a row that it cannot answer. With `then`, the answer is that of a second query. With
`offline`, it is translated with no server. `zone` is the session's.
"""

import json
from dataclasses import replace

import in_process  # noqa: F401
from presto_sketch_sql import cells
from presto_sketch_sql.clickhouse import Client
from presto_sketch_sql.query.statements import translate
from presto_sketch_sql.refusal import Refusal
from presto_sketch_sql.server import Server
from presto_sketch_sql.target import Target
from presto_sketch_sql.web import ServerError
from translator_tables import FOLDER

PATH = FOLDER / "cases.jsonl"
# The error of throwIf.
STOPPED = "Code: 395."


def read():
    cases = [json.loads(line) for line in PATH.read_text(encoding="utf-8").split("\n") if line]
    return [it | {"presto": it["trino"]} if it.get("presto") == "as trino" else it for it in cases]


def write(cases):
    cases = [it | {"presto": "as trino"} if it.get("presto", "") == it.get("trino") else it for it in cases]
    lines = [json.dumps(case, ensure_ascii=False, separators=(",", ":")) + "\n" for case in cases]
    PATH.write_text("".join(lines), encoding="utf-8")


def answer_of(engine, case):
    try:
        if "then" in case:
            engine.rows(case["sql"])
        columns, rows = engine.rows(case.get("then", case["sql"]))
    except ServerError as error:
        return "lacks" if "fails: line " in str(error) or "not enabled" in str(error) else "fails"
    return {"columns": [list(column) for column in columns], "rows": rows}


def are_alike(answer, other):
    """Rows may come in any order, and sums of floats differ in their last digits."""
    if isinstance(answer, str) or isinstance(other, str) or answer["columns"] != other["columns"]:
        return answer == other
    names, types = zip(*answer["columns"], strict=True)
    sides = [cells.Answer(names, it["rows"]) for it in (answer, other)]
    return not cells.compare(*sides, [*map(cells.type_named, types)], [0] * len(types)).differences


def note_refusal(case, engine, is_refused):
    engines = {*case.pop("refused", [])} - {engine} | ({engine} if is_refused else set())
    case.update({"refused": sorted(engines)} if engines else {})


class Side:
    """A ClickHouse server with the cases' tables, for the queries of one engine."""

    def __init__(self, db, engine, zone="UTC"):
        self.server = Server(Client(db.url, db.settings["database"], None, "", None))
        self.target = self.server.described(Target("", engine, zone=zone, catalog="memory", schema="cases"))

    def translated(self, case, key="sql"):
        """The translation, or the refusal."""
        target = replace(self.target, zone=case.get("zone", self.target.zone))
        try:
            return translate(case[key], replace(target, find_table=None) if case.get("offline") else target)
        except Refusal as refusal:
            return refusal

    def problem(self, case, translation, answer):
        """How ClickHouse's answer differs from the engine's, if it does."""
        try:
            if "then" in case:
                self.server.client.run(translation.sql)
                translation = self.translated(case, "then")
            ours = cells.Answer(*self.server.client.rows(translation.sql))
        except ServerError as error:
            return None if answer == "fails" else f"ClickHouse fails: {error}"
        if answer == "fails":
            return "ClickHouse answers where the engine fails"
        comparison = cells.of_translation(translation, answer["columns"], answer["rows"], ours, 0)
        return str(comparison.differences[:3]) if comparison.differences else None
