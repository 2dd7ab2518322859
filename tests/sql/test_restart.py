"""Every table and view that the manual creates must load again. 25.8 loads its tables before its SQL functions."""

import re

import pytest

from cli import BOTH, EXPORTS, load, presto_sketch
from documents import run_blocks, sections, sql_blocks
from engines import PATCHED
from harness import ROOT
from harness.clickhouse import HELPER, QueryError, Server, install_functions, official

EXPORT = [EXPORTS / "presto-gzip.parquet", *BOTH]
PATIENTS = "CREATE TABLE patients ORDER BY id AS SELECT number AS id, 'z' AS zip, today() AS born FROM numbers(9)"
VISITS = "CREATE TABLE visits ORDER BY dt AS SELECT today() AS dt, number AS user_id FROM numbers(9)"


def roll_up(db):
    load(db, *EXPORT, "--key", "dt", table="uniques")
    db.raw("ALTER TABLE uniques RENAME COLUMN hll TO users, RENAME COLUMN khll TO zips")


def moved(db):
    db.raw(
        "CREATE TABLE daily ORDER BY dt AS SELECT toDate32('2024-03-01') AS dt, '' AS country, prestoHLL(1) AS users"
    )
    db.raw("CREATE TABLE visits ORDER BY dt AS SELECT toDate('2024-04-01') AS dt, 'NL' AS country, 7 AS user_id")


# Each section that creates something in ClickHouse, with the tables that it takes for granted.
SECTIONS = {
    ("official.md", "States"): roll_up,
    ("recipes.md", "Daily uniques from history and live rows"): lambda db: load(db, *EXPORT, table="history"),
    ("recipes.md", "A reidentification and joinability audit"): lambda db: db.raw(PATIENTS),
    ("moving.md", "Cut over"): moved,
    ("porting.md", "Clients"): lambda db: db.raw(VISITS),
    ("deploy.md", "Moving between official and patched servers"): roll_up,
}
ONLY_FOR = {"States": "25.8", "Daily uniques from history and live rows": PATCHED}


def test_no_section_is_left_out():
    creates = re.compile(r"^CREATE (OR REPLACE )?(TABLE|VIEW|MATERIALIZED VIEW) (?!hive\.)", re.MULTILINE)
    pages = [page.name for page in (ROOT / "docs").glob("*.md")]
    found = {(page, heading) for page in pages for heading, text in sections(page).items() if creates.search(text)}
    assert found == set(SECTIONS)


def contents(server):
    names = server.rows("SELECT database, name FROM system.tables WHERE startsWith(database, 'manual_')")
    return {(database, name): server.value(f"SELECT count() FROM {database}.`{name}`") for database, name in names}


@pytest.mark.parametrize("kind", [PATCHED, "25.8"])
def test_the_manuals_tables_load_after_a_restart(tmp_path, kind):
    with Server(tmp_path) if kind == PATCHED else official(tmp_path, kind, HELPER) as server:
        install_functions(server)
        for number, ((page, heading), prepare) in enumerate(SECTIONS.items()):
            if ONLY_FOR.get(heading, kind) == kind:
                server.raw(f"CREATE DATABASE manual_{number}")
                db = server.using(database=f"manual_{number}")
                prepare(db)
                statements = [sql.strip() for block in sql_blocks(page, heading) for sql in block]
                run_blocks(db, [[sql for sql in statements if sql.startswith(("CREATE", "INSERT", "DROP"))]])
        before = contents(server)
        server.restart()
        after = contents(server)
        # Merges may have made fewer rows of them.
        assert {name: count > 0 for name, count in after.items()} == {name: count > 0 for name, count in before.items()}
        assert len(after) >= 9


def test_recovering_a_table_whose_ttl_calls_our_functions(tmp_path):
    ttl = "TTL dt + INTERVAL 100 YEAR GROUP BY k SET sketch = prestoHLLUnionOf(groupArray(sketch))"
    with official(tmp_path, "25.8", HELPER) as server:
        install_functions(server)
        for table in "mended_in_time", "broken":
            server.raw(f"CREATE TABLE {table} (dt Date, k Int8, sketch String) ORDER BY k {ttl}")
            server.raw(f"INSERT INTO {table} SELECT today(), 1, prestoHLL(number) FROM numbers(7)")
        said = presto_sketch("install-functions", "--url", server.url)[1]
        server.raw(re.search(r"ALTER TABLE \S*mended_in_time\S* REMOVE TTL", said)[0])
        server.restart()
        assert server.value("SELECT prestoHLLCardinality(sketch) FROM mended_in_time") == 7
        with pytest.raises(QueryError, match="Unknown function prestoHLLUnionOf"):
            server.raw("SHOW TABLES")

        server.stop()
        definition = tmp_path / "clickhouse-data/metadata/default/broken.sql"
        definition.write_text(re.sub(r"(?m)^TTL .*\n", "", definition.read_text()))
        server.start()
        assert server.value("SELECT prestoHLLCardinality(sketch) FROM broken") == 7
