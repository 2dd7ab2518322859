"""presto-sketch migrate, on the dense-only states in tests/stored/official-1."""

import pytest

from cli import presto_sketch, target, through
from frozen import add, create
from harness import ROOT
from relay import Relay

FOLDER = ROOT / "tests/stored/official-1"
COUNTS = "SELECT k, prestoHLLUniqCardinality(unpatched), prestoHLLUniqCardinality(p12) FROM t FINAL ORDER BY k"


@pytest.fixture
def before(server, db):
    create(db, FOLDER)
    add(server, db, FOLDER, "part")
    return db.rows(COUNTS)


@pytest.mark.parametrize("step", [b"ADD COLUMN", b" UPDATE ", b"DROP COLUMN", b"RENAME COLUMN"])
def test_a_run_that_is_cut_off_is_finished_by_the_next(db, before, step):
    columns = db.rows("SELECT name FROM system.columns WHERE database = currentDatabase()")
    with Relay(db.url, 1, "answering", marker=step) as relay:
        presto_sketch("migrate", "--hll", "unpatched", *through(relay, db), status=1)
    presto_sketch("migrate", "--hll", "unpatched", *target(db))
    assert relay.tripped and db.rows(COUNTS) == before and max(row[1] for row in before) > 1000
    assert db.rows("SELECT name FROM system.columns WHERE database = currentDatabase()") == columns
    db.raw("INSERT INTO t (k, unpatched) SELECT 200, prestoHLLState(number) FROM numbers(7)")
    assert db.value("SELECT prestoHLLCardinality(prestoHLLUnionMerge(unpatched)) FROM t WHERE k = 200") == 7


def test_states_that_may_be_clickhouses_own_are_left(db, before):
    assert "Name those that do with --hll" in presto_sketch("migrate", *target(db), status=1)[1]
    assert "has no column other" in presto_sketch("migrate", "--hll", "other", *target(db), status=1)[1]
    assert db.rows(COUNTS) == before


def test_a_state_that_cannot_be_ours_stops_it_with_the_table_as_it_was(db, before):
    db.raw("INSERT INTO t (k, unpatched) SELECT 200, uniqCombined64State(12)(toUInt64(1))")
    definition = db.text("SHOW CREATE t")
    assert "not a uniqCombined64 state" in presto_sketch("migrate", "--hll", "unpatched", *target(db), status=1)[1]
    assert db.text("SHOW CREATE t") == definition
