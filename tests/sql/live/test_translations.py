"""`presto-sketch-sql compare` on live Presto and Trino, against each route. The recorded cases come from here too."""

import os
import re

import pytest

import recorded_cases
import translator_tables
from cli import presto_sketch_sql
from dashboards import PAIRS, Queries, copy_tables
from documents import code_blocks
from drawn_queries import Draw
from engines import IS_THOROUGH, fresh_database
from harness import ROOT
from harness.clickhouse import NEWEST
from harness.presto import Presto
from presto_sketch_sql.engine import Engine
from presto_sketch_sql.refusal import Refusal
from sampling import TAKES_ALL

COUNT = 100 if IS_THOROUGH else 6
DRAWN = 1500 if IS_THOROUGH else 30
KNOWN_TO_DIFFER = {
    # The fault that docs/translating.md names.
    "presto": r"ceil(ing)?\(.*\(0\) \* p",
    # Trino folds this into NULL, and so skips a cast that overflows. The translation fails.
    "trino": re.escape("mod((CAST(p AS smallint)), (if(false, id)))"),
}
SHAPES = [("Trino", "official", "roll-up"), ("Presto", "patched", "rows")]
if IS_THOROUGH:
    SHAPES = [
        (name, route, shape)
        for name in ("Presto", "Trino")
        for route in ("patched", "official")
        for shape in ("rows", "roll-up")
    ]


def compare(engine, db, folder, *options, status=0):
    theirs = ["--presto-url", engine.url, "--catalog", "memory", "--schema", "default"]
    ours = ["--url", db.url, "--database", db.settings["database"]]
    return presto_sketch_sql("compare", folder, *theirs, *ours, *options, status=status)[0]


def equal_cells(report):
    print(report.splitlines()[-1])
    return int(re.search(r"([\d,]+) cells are equal, and 0 differ", report)[1].replace(",", ""))


@pytest.fixture(scope="module")
def with_cases(cluster, routes):
    """Each engine, and each of our servers, with the tables of the recorded cases."""
    ours = [fresh_database(it) for it in routes.values()]
    for db in ours:
        translator_tables.create(db)
    urls = {"presto": cluster.presto.url, "trino": cluster.trino.url}
    for name, url in urls.items():
        engine = Presto(url, name.title(), Catalog="memory", Schema="cases")
        engine.rows("CREATE SCHEMA cases")
        translator_tables.copy(ours[0], engine)
    return lambda name, zone=None: (Engine(urls[name], name, None, None, "memory", "cases", zone), ours)


@pytest.mark.parametrize("name", ["presto", "trino"])
def test_the_recorded_answers_are_the_engines(with_cases, name):
    """With UPDATE_EXPECT=1 it first records the cases that have no answer, and which cases are refused."""
    cases, side = recorded_cases.read(), recorded_cases.Side(with_cases(name)[1][-1], name)
    if "UPDATE_EXPECT" in os.environ:
        for case in cases:
            case[name] = case.get(name) or recorded_cases.answer_of(with_cases(name, case.get("zone"))[0], case)
            recorded_cases.note_refusal(case, name, isinstance(side.translated(case), Refusal))
        recorded_cases.write(cases)
    for case in cases if TAKES_ALL else cases[::120]:
        now = recorded_cases.answer_of(with_cases(name, case.get("zone"))[0], case)
        assert recorded_cases.are_alike(now, case[name]), case["sql"]


@pytest.mark.parametrize(
    ("name", "zone"), [("presto", "UTC"), ("trino", "UTC")] + [("trino", "America/St_Johns")] * IS_THOROUGH
)
def test_nested_entries_of_the_table(with_cases, name, zone):
    engine, dbs = with_cases(name, zone)
    sides = [recorded_cases.Side(db, name, zone) for db in dbs]
    draws = [Draw(f"{name} {zone} {source}", sides[0].target, source) for source in ("t", "odd")]
    cases = [{"sql": sql} for draw in draws for _ in range(DRAWN // 2) if (sql := draw.query())]
    cases = [it for it in cases if not re.search(KNOWN_TO_DIFFER[name], it["sql"])]
    problems, equal = [], 0
    for case in cases:
        answer = recorded_cases.answer_of(engine, case)
        for side in sides:
            translation = side.translated(case)
            if answer == "lacks" or isinstance(translation, Refusal):
                continue
            problem = side.problem(case, translation, answer)
            equal += not problem
            # A translation may stop at a row that it cannot answer, with a message of its own.
            problems += [f"{case['sql']}\n    {problem}"] * bool(problem and recorded_cases.STOPPED not in problem)
    assert not problems, "\n".join(problems)
    assert equal > 0.75 * DRAWN * len(sides)


@pytest.mark.parametrize(("name", "route", "shape"), SHAPES)
def test_the_guides_pairs_and_seeded_dashboards(warehouses, routes, tmp_path, name, route, shape):
    db, queries = fresh_database(routes[route]), Queries(f"{name} {route} {shape}", name)
    copy_tables(warehouses[name], db, roll_ups=shape == "roll-up")
    for heading in PAIRS:
        sql = code_blocks("porting.md", heading, "sql")[0]
        if name in sql.split("\n")[0]:
            (tmp_path / f"{heading}.sql").write_text(sql)
    for number in range(COUNT):
        (tmp_path / f"{number}.sql").write_text(queries())
    if name == "Trino":
        (tmp_path / "language.sql").write_text((ROOT / "tests/sql/live/language.sql").read_text())
    assert equal_cells(compare(warehouses[name], db, tmp_path, "--allow-empty")) > 400


def test_with_sql_alone(warehouses, start_engine, tmp_path):
    db, queries = fresh_database(start_engine(NEWEST, False)), Queries("SQL alone", "Trino", only_states=True)
    copy_tables(warehouses["Trino"], db, roll_ups=True, only=["traffic", "visits"])
    (tmp_path / "all.sql").write_text(";\n".join(queries() for _ in range(COUNT)))
    assert equal_cells(compare(warehouses["Trino"], db, tmp_path, "--allow-empty")) > 50


@pytest.mark.parametrize("name", ["Presto", "Trino"])
def test_every_type_of_cell_and_a_difference(warehouses, routes, tmp_path, name):
    db, engine = fresh_database(routes["official"]), warehouses[name]
    copy_tables(engine, db, only=["visits"])
    digest = "tdigest_agg(user_id % 4 * 1e0, 2)"
    (tmp_path / "types.sql").write_text(f"""SELECT min(dt), TIMESTAMP '1950-01-02 03:04:05.678', 1.50, true, 'é',
        CAST(0.1 AS real), 0e0 / 0, NULL, ARRAY[ARRAY[1], ARRAY[2, NULL]], from_hex('00ff'), CAST(2.5e0 AS bigint),
        -7 / 2, hash_counts(make_set_digest(device)), values_at_quantiles({digest}, ARRAY[0, 1]),
        values_at_quantiles(qdigest_agg(user_id % 4, 2, 0.001), ARRAY[0.3, 1]) FROM visits""")
    (tmp_path / "users.sql").write_text("SELECT device, approx_distinct(user_id) AS users FROM visits GROUP BY 1")
    assert equal_cells(compare(engine, db, tmp_path)) == 19

    db.raw("DELETE FROM visits WHERE device = 'desk' AND user_id % 10 = 0")
    report = compare(engine, db, tmp_path / "users.sql", "--tolerance", "0.2", status=1)
    assert re.search(rf"users: \d+ in {name}, \d+ in ClickHouse, in the row \('desk'", report)
    assert "3 cells are equal, and 1 differ" in report
    (tmp_path / "users.sql").write_text("SELECT 1; SELECT approx_set(1) + 1; SELECT * FROM nowhere")
    assert "2 of 3 queries failed" in compare(engine, db, tmp_path / "users.sql", status=1)


def test_a_password_and_a_token(cluster, secrets, routes, tmp_path):
    (tmp_path / "one.sql").write_text("SELECT 1")
    command = ["compare", tmp_path, "--url", routes["official"].url, "--presto-user", "analyst"]
    secure = ["--presto-url", cluster.url("TRINO_TLS_PORT").replace("http:", "https:")]
    secure += ["--presto-ca-file", secrets.folder / "certificate.pem"]
    for env in [{"PRESTO_PASSWORD": secrets.password}, {"PRESTO_TOKEN": secrets.token}]:
        assert equal_cells(presto_sketch_sql(*command, *secure, env=env)[0]) == 1
        assert "only over HTTPS" in presto_sketch_sql(*command, "--presto-url", cluster.trino.url, env=env, status=1)[1]
    assert "answered 401" in presto_sketch_sql(*command, *secure, env={"PRESTO_PASSWORD": "x"}, status=1)[1]
