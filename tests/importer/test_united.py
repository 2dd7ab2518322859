"""On an official server, the importer leaves one sketch of any kind for each key of a roll-up."""

import pytest

from cli import counts, load, verified, write_csv
from engines import database
from harness.clickhouse import NEWEST

pytestmark = pytest.mark.sampled(5)

KINDS = {"khll": "KHLL", "setdigest": "SetDigest", "tdigest": "TDigest", "qdigest": "QDigest"}
FLAGS = [part for name in KINDS for part in (f"--{name}", name)]
LENGTHS = f"SELECT k, {', '.join(f'length(finalizeAggregation({name}))' for name in KINDS)} FROM t ORDER BY k"


@pytest.fixture(params=["25.8", NEWEST])
def db(request, start_engine):
    yield from database(start_engine(request.param))


def night(patched, folder, day, name="f"):
    """Key 0 has two rows, key 1 one, and key 2 a row with no sketches."""
    rows = patched.rows(f"""SELECT part % 2, hex(prestoKHLL(number % 9000, number)), hex(prestoSetDigest(number)),
        hex(prestoTDigest(number)), hex(prestoQDigest(number)) FROM numbers({day * 9000}, 30000)
        GROUP BY number % 3 AS part ORDER BY part""")
    write_csv(folder / f"dt=2024-03-{day:02}/{name}", ["k", *KINDS], [*rows, [2, "", "", "", ""]])


def test_four_nights_keep_what_one_does(patched, db, tmp_path):
    native = next(other := database(patched))
    for day in range(1, 5):
        night(patched, tmp_path, day)
        [warning] = load(db, tmp_path, *FLAGS, "--key", "k", "--append")["warnings"]
        assert warning.startswith("these columns have no place")
        assert db.rows(LENGTHS) == [[0, 1, 1, 1, 1], [1, 1, 1, 1, 1], [2, 0, 0, 0, 0]]
    assert counts(load(db, tmp_path, *FLAGS, "--key", "k")) == (0, 16, 0)
    verified(db, tmp_path, *FLAGS, "--key", "k")
    load(native, tmp_path, *FLAGS, "--key", "k")
    exact = "SELECT prestoKHLLUnionMerge(khll), prestoSetDigestUnionMerge(setdigest) FROM t GROUP BY k ORDER BY k"
    assert db.raw(exact) == native.raw(exact)
    next(other, None)


def test_a_rewritten_file_with_the_same_rows_is_the_same_day(patched, db, tmp_path):
    night(patched, tmp_path, 1)
    load(db, tmp_path, *FLAGS, "--key", "dt,k")
    assert db.rows(LENGTHS)[0] == [0, 1, 1, 1, 1]
    old = tmp_path / "dt=2024-03-01/f"
    header, *rows = old.read_text().splitlines()
    old.unlink()
    old.with_name("g.tsv").write_text("\n".join([header, *reversed(rows)]).replace(",", "\t").lower())
    assert counts(load(db, tmp_path, *FLAGS, "--key", "dt,k")) == (0, 4, 0)


def test_bad_bytes_of_another_writer_leave_no_stuck_mutation(patched, db, tmp_path):
    night(patched, tmp_path, 1)
    load(db, tmp_path, *FLAGS, "--key", "k")
    cut_short = "substring(finalizeAggregation(qdigest)[1], 1, 70)"
    db.raw(f"INSERT INTO t (k, qdigest) SELECT 1, groupArrayState({cut_short}) FROM t WHERE k = 1")
    night(patched, tmp_path, 2)
    summary = load(db, tmp_path, *FLAGS, "--key", "k", "--append")
    assert counts(summary) == (4, 4, 0) and "malformed q-digest" in summary["warnings"][-1]
    assert db.value("SELECT count() FROM system.mutations WHERE database = currentDatabase() AND NOT is_done") == 0


def test_a_small_night_leaves_a_large_partition_unmerged(patched, db, tmp_path):
    sketches = patched.rows("SELECT hex(prestoKHLL(number, 1)) FROM numbers(30) GROUP BY number % 3")
    write_csv(tmp_path / "dt=2024-03-01/f", ["k", "s"], [[key, *sketches[0]] for key in range(100)])
    load(db, tmp_path, "--khll", "s", "--key", "dt,k")
    db.raw("ALTER TABLE t MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1")
    write_csv(tmp_path / "dt=2024-03-02/f", ["k", "s"], [[0, *sketch] for sketch in sketches])
    assert load(db, tmp_path, "--khll", "s", "--key", "dt,k")["warnings"] == []
    assert db.rows("SELECT uniqExact(_part), max(length(finalizeAggregation(s))) FROM t") == [[2, 1]]
    assert db.value("SELECT prestoKHLLCardinality(prestoKHLLUnionMerge(s)) FROM t WHERE dt = '2024-03-02'") == 30
