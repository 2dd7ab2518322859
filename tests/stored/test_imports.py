"""Tables that earlier releases filled, from tests/stored/imports. Add to that folder; never change what is there.

Each archive holds a server's files of the tables that its .sql attaches, with their tokens and any ledger.
"""

import json
import tarfile

import pytest

from cli import FORCE, causes, counts, load, presto_sketch, refusal, run_advised, stops, target
from harness import ROOT
from harness.clickhouse import Server, install_functions

FOLDER = ROOT / "tests/stored/imports"
PARQUET, CSV = ([FOLDER / name, "--hll", "hll"] for name in ("source.parquet", "source.csv"))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("stored")) as server:
        for statements in FOLDER.glob("*.sql"):
            with tarfile.open(statements.with_suffix(".tar.xz")) as archive:
                archive.extractall(server.folder / "clickhouse-data")
            for statement in statements.read_text().splitlines():
                server.raw(statement)
        yield server.using(database="default")


@pytest.mark.parametrize(
    ("table", "source", "rows"), [("plain", PARQUET, 9000), ("text", CSV, 6), ("partitioned", PARQUET, 9000)]
)
def test_rows_that_had_only_tokens_are_adopted(stored, table, source, rows):
    before = stored.raw(f"SELECT * FROM {table} ORDER BY ALL")
    for _ in range(2):
        summary = load(stored, *source, table=table)
        assert counts(summary) == (0, rows, 0) and summary["exactly_once"]
    assert stored.raw(f"SELECT * FROM {table} ORDER BY ALL") == before
    # A window of another size is the user's.
    assert ("deduplication_window" in stored.text(f"SHOW CREATE {table}")) == (table == "partitioned")


def test_a_table_of_dense_only_states_is_migrated(stored, tmp_path):
    assert "first run `presto-sketch migrate`" in refusal(stored, *CSV, table="unpatched")
    assert "migrate" in presto_sketch("export", "--to", tmp_path, *target(stored, "unpatched"), status=1)[1]
    assert "install-functions" in presto_sketch("migrate", *target(stored, "unpatched"), status=1)[1]
    install_functions(stored)
    answers = "SELECT dt, id, prestoHLLUniqCardinality(hll) FROM unpatched ORDER BY ALL"
    before = stored.rows(answers)
    assert "Moved hll" in presto_sketch("migrate", *target(stored, "unpatched"))[0]
    assert "no column to migrate" in presto_sketch("migrate", *target(stored, "unpatched"))[0]
    assert stored.rows(answers) == before and len(before) == 6
    # The source has small sets exactly, and the table only their registers.
    assert "has other rows" in refusal(stored, *CSV, table="unpatched")
    assert counts(load(stored, *CSV, *FORCE, "--replace-by", "dt", table="unpatched")) == (6, 0, 0)
    assert stored.rows(answers) == before


def test_unions_stay_the_same(stored):
    answers = "SELECT dt, id, hex(finalizeAggregation(hll)) FROM unions FINAL ORDER BY ALL"
    before = stored.rows(answers)
    assert load(stored, *PARQUET, "--key", "dt,id", table="unions")["exactly_once"]
    assert stored.rows(answers) == before and len(before) == 270


def test_a_day_that_may_have_been_purged_under_ledger_1_stops_the_run(stored):
    for _ in range(2):
        [stop] = stops(stored, *PARQUET, table="purged")
        assert causes(stop) == ["earlier_ledger"] and len(stop["days"]) == 1
        assert counts(run_advised(stop["remedies"][0]["command"])) == (0, 6000, 0)
    assert stored.value("SELECT count() FROM purged") == 6000
    assert counts(run_advised(stop["remedies"][1]["command"])) == (3000, 6000, 0)
    assert counts(load(stored, *PARQUET, table="purged")) == (0, 9000, 0)


def test_a_ledger_remembers_sums(stored):
    summary = load(stored, *PARQUET, "--key", "dt", "--sum", "id", table="sums")
    assert counts(summary) == (0, 9000, 0) and summary["exactly_once"]
    assert stored.value("SELECT sum(id) FROM sums") == 100 * sum(range(90))


@pytest.mark.parametrize("ledger", ["", "_3"], ids=["format 2", "format 3"])
@pytest.mark.parametrize(("table", "options"), [("loads", []), ("summed_loads", ["--key", "dt", "--sum", "id"])])
def test_a_ledger_of_loads_knows_its_file_in_another_place(stored, table, options, ledger):
    """Only the digests in the ledger can show that the deleted day was loaded."""
    table += ledger
    assert [counts(load(stored, *PARQUET, *options, table=table)) for _ in range(2)] == [(0, 6000, 3000)] * 2


def test_a_ledger_keeps_the_settled_date_and_the_last_outcome(stored, tmp_path):
    head = f'[clickhouse]\nurl = "{stored.url}"\n[presto]\nurl = "{stored.url}"\n'
    (tmp_path / "s.toml").write_text(f'{head}[[table]]\nname = "synced"\nfrom = "hive.stats.daily"\nday = "dt"\n')
    status = json.loads(presto_sketch("status", tmp_path / "s.toml", "--json")[0])
    assert (status["newest_day"], status["settled"], status["last_run"]["status"]) == ("2024-03-10", "2024-03-03", 3)
    assert "--force" in status["last_run"]["stops"][0]["remedies"][0]["command"]
