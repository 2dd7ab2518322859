"""The loader's six rules, where it takes the real command or a real server to show them.

Each stop is followed by the command that it prints. The loader's simulator has the other cases.
"""

import json
import subprocess
import time

import pytest

from cli import (
    EXECUTABLE,
    FORCE,
    causes,
    counts,
    dated,
    days,
    ids,
    load,
    presto_sketch,
    refusal,
    run_advised,
    stops,
    tables,
    target,
    through,
    write_csv,
)
from engines import fresh_database
from harness.clickhouse import Server
from relay import INSERT, Relay

BY_DT = ["--replace", "--replace-by", "dt"]
S = "AgwAAA=="


def clear(db, *arguments, cause, remedy=-1):
    """Runs into one stop, checks that nothing was written, and runs the command that it prints."""
    before = tables(db), db.rows("SELECT * FROM t ORDER BY ALL") if "t" in tables(db) else None
    [stop] = stops(db, *arguments)
    assert cause in causes(stop)
    assert before == (tables(db), db.rows("SELECT * FROM t ORDER BY ALL") if "t" in tables(db) else None)
    for sql in stop["remedies"][remedy]["sql"]:
        db.raw(sql)
    return run_advised(stop["remedies"][remedy]["command"])


def test_another_date_column_is_not_taken_for_the_day(db, tmp_path):
    def export(first, last):
        rows = [[f"day {day:02}", f"2020-01-0{day % 3 + 1}", day, S] for day in range(first, last)]
        return [write_csv(tmp_path / "f", ["dt", "install_date", "id", "hll"], rows), "--hll", "hll"]

    assert clear(db, *export(0, 30), "--replace", cause="no_stated_day", remedy=0)["rows_added"] == 30
    assert "Only a stated day is replaced" in refusal(db, *export(23, 31), "--replace")
    assert counts(load(db, *export(23, 31), *BY_DT)) == (1, 7, 0) and ids(db) == list(range(31))
    assert counts(load(db, *export(24, 32), "--replace")) == (1, 7, 0)
    assert clear(db, *export(24, 32), "--replace-by", "id", cause="other_day_columns")["rows_added"] == 0


def test_folders_that_state_nothing(db, tmp_path):
    source = [tmp_path, "--hll", "hll", "--key", "dt", "--sum", "n"]
    for run, rows in [(1, {1: [1]}), (2, {2: [2]})]:
        dated(tmp_path / f"run=2024-04-0{run}/f", rows)
        assert load(db, *source)["rows_added"] == 1
    dated(tmp_path / "run=2024-04-03/f", {2: [2], 3: [3]})
    [stop] = stops(db, *source)
    assert causes(stop) == ["folders_state_nothing"] and db.value("SELECT sum(n) FROM t") == 2
    assert run_advised(stop["remedies"][0]["command"])["rows_added"] == 2


@pytest.mark.parametrize(("remedy", "left"), [(0, [2, 3, 9]), (1, [3, 9])], ids=["with its sibling", "alone"])
def test_one_corrected_file_is_not_its_whole_day(db, tmp_path, remedy, left):
    days(tmp_path, {1: [2], 2: [3]}, "sibling")
    load(db, *days(tmp_path, {1: [1]}))
    days(tmp_path, {1: [9]})
    clear(db, tmp_path / "day=1/f", "--hll", "hll", "--replace", cause="part_of_day", remedy=remedy)
    assert ids(db) == left


def test_only_the_named_days_are_taken(db, tmp_path):
    source = dated(tmp_path / "f", {1: [1, 2], 2: [3], 3: [4], 4: [5]})
    assert load(db, *source, *BY_DT, "--days", "2024-03-02..")["rows_added"] == 3
    assert load(db, *source, *BY_DT)["days_added"] == ["dt=2024-03-01"]
    window = dated(tmp_path / "window", {1: [2], 2: [6], 4: [5]})
    summary = load(db, *window, *BY_DT, "--delete", "--days", "2024-03-02..")
    assert (summary["rows_added"], summary["rows_deleted"], ids(db)) == (1, 2, [1, 2, 5, 6])
    assert "cannot tell whether the day" in refusal(db, *window, "--days", "1/3/2024..", status=2)
    assert "--force needs the days" in refusal(db, *window, "--replace", "--force", status=2)


def test_a_large_loss_needs_force(db, tmp_path):
    load(db, *dated(tmp_path / "f", {1: range(20), 2: [20]}), *BY_DT)
    assert clear(db, *dated(tmp_path / "f", {1: range(9), 2: [20]}), *BY_DT, cause="large_loss")["rows_deleted"] == 20
    assert clear(db, *dated(tmp_path / "f", {}), *BY_DT, "--delete", cause="most_days")["rows_deleted"] == 10


@pytest.mark.parametrize("has_others", [False, True], ids=["swapped", "mutated"])
@pytest.mark.sampled(2)
def test_deleting_many_partitions(db, tmp_path, has_others):
    rows = "SELECT toDate32(number) AS dt, number AS id, '' AS hll FROM numbers({}) FORMAT Parquet"
    source = [tmp_path / "f", "--hll", "hll", "--partition-by", "dt", *BY_DT]
    (tmp_path / "f").write_bytes(db.raw(rows.format(1001)))
    load(db, *source)
    if has_others:
        db.raw("INSERT INTO t (dt, id) VALUES ('2024-01-01', 5000)")
    (tmp_path / "f").write_bytes(db.raw(rows.format(1)))
    assert load(db, *source, "--delete", "--force", "--days=all")["rows_deleted"] == 1000
    assert ids(db) == [0, *[5000] * has_others]


def test_a_mutation_that_cannot_start_is_named_and_killed(db, tmp_path):
    load(db, *days(tmp_path, {1: [1], 2: [2]}))
    db.raw("SYSTEM STOP MERGES t")
    source = [*days(tmp_path, {1: [3]}), "--replace"]
    said = refusal(db, *source)
    assert "Waiting for a mutation" in said and "SYSTEM START MERGES" in said
    assert db.rows("SELECT command FROM system.mutations WHERE database = currentDatabase() AND NOT is_done") == []
    db.raw("SYSTEM START MERGES t")
    assert load(db, *source)["days_replaced"] == ["day=1"] and ids(db) == [2, 3]


def test_a_restored_table_that_ignores_mutations(tmp_path):
    with Server(tmp_path / "server", config="<backups><allowed_path>b</allowed_path></backups>") as server:
        db = fresh_database(server)
        load(db, *days(tmp_path / "in", {1: [1], 2: [2]}))
        for _ in range(9):
            db.raw("ALTER TABLE t UPDATE n = n WHERE 1", mutations_sync=1)
        for statement in "BACKUP TABLE t TO File('t')", "DROP TABLE t SYNC", "RESTORE TABLE t FROM File('t')":
            db.raw(statement)
        source = [*days(tmp_path / "in", {1: [3]}), "--replace"]
        for line in refusal(db, *source).splitlines():
            if "TACH TABLE" in line:
                db.raw(line)
        load(db, *source)
        assert ids(db) == [2, 3]


@pytest.mark.parametrize(("remedy", "total"), [(0, 102), (1, 2)], ids=["append", "force"])
def test_a_day_that_came_live_and_from_the_source(db, tmp_path, remedy, total):
    source = [*days(tmp_path, {1: [1]}), "--key", "day", "--sum", "n"]
    load(db, *source)
    db.raw("INSERT INTO t (day, n) VALUES (2, 100)")
    days(tmp_path, {2: [2]})
    [stop] = stops(db, *source, "--replace")
    run_advised(stop["remedies"][remedy]["command"])
    assert counts(load(db, *source, "--replace")) == (0, 2, 0) and db.value("SELECT sum(n) FROM t") == total


def test_a_month_that_lost_its_ids_is_not_doubled(db, tmp_path):
    load(db, *days(tmp_path, {1: [1], 2: [2], 3: [3]}), "--partition-by", "day > 2")
    db.raw("ALTER TABLE t MATERIALIZE COLUMN _load IN PARTITION 0", mutations_sync=1)
    assert db.value("SELECT countIf(_load = 0) FROM t") == 2
    clear(db, *days(tmp_path, {1: [9]}), "--replace", cause="unmarked_rows")
    assert counts(load(db, tmp_path, "--hll", "hll", *FORCE)) == (0, 3, 0) and ids(db) == [2, 3, 9]


def test_rows_that_a_policy_hides(db, tmp_path):
    source = days(tmp_path, {1: [1, 2]})
    load(db, *source)
    db.raw("DELETE FROM t WHERE id = 2")
    assert counts(load(db, *source)) == (0, 1, 1)
    db.raw("CREATE ROW POLICY nothing ON t USING id = 0 TO ALL")
    assert counts(clear(db, *source, cause="hidden_rows")) == (0, 1, 1)


def test_a_renamed_key_column(db, tmp_path):
    source = [tmp_path, "--hll", "hll", "--key", "day,country"]
    write_csv(tmp_path / "day=1/f", ["country", "hll"], [["NL", S]])
    load(db, *source)
    write_csv(tmp_path / "day=2/f", ["country_code", "hll"], [["NL", S], ["BE", S]])
    for table in "t", "new":
        [stop] = stops(db, *source, table=table)
        assert stop["causes"] == [{"cause": "file_lacks_columns", "columns": ["country"]}]
    assert db.value("SELECT count() FROM t") == 1 and "new" not in tables(db)
    assert run_advised(stop["remedies"][0]["command"])["rows_added"] == 2


def test_lists_that_differ_only_in_where_an_item_ends(db, tmp_path):
    for tags in ["a, b"], ["a", "b"], [""], []:
        rows = f"SELECT CAST({tags}, 'Array(String)') AS tags, '' AS hll FORMAT Parquet"
        (tmp_path / "f").write_bytes(db.raw(rows))
        load(db, tmp_path / "f", "--hll", "hll", "--replace", "--replace-by", "")
        assert db.value("SELECT tags FROM t") == tags


def test_the_source_is_listed_after_the_lock_is_taken(db, tmp_path):
    source = [*days(tmp_path, {1: [1]}), "--replace"]
    load(db, *source)
    claim = "INSERT INTO _presto_ledger_t (kind, name, facts, step) VALUES ('run', 'it', '{}', {})".format
    db.raw(claim(json.dumps({"machine": "elsewhere", "process": 1, "is_over": False}), 1))
    waiting = subprocess.Popen([EXECUTABLE, "import", *source, *target(db)], stderr=subprocess.PIPE)
    assert b"Waiting for another import" in waiting.stderr.readline()
    days(tmp_path, {1: [2]}, "late")
    db.raw(claim(json.dumps({"machine": "elsewhere", "process": 1, "is_over": True}), 2))
    waiting.communicate()
    assert waiting.returncode == 0 and ids(db) == [1, 2]


def test_no_column_is_added_before_a_stop(db, tmp_path):
    db.raw("CREATE TABLE t (day UInt8, id UInt8, hll String) ORDER BY day")
    db.raw("INSERT INTO t VALUES (1, 9, '')")
    source = [*days(tmp_path, {1: [1]}), "--add-columns"]
    for flags in [], ["--dry-run"]:
        assert "has other rows" in refusal(db, *source, *flags)
    assert len(db.rows("DESCRIBE t")) == 3


def killed_at(db, marker, moment, *arguments, count=1):
    with Relay(db.url, count, moment, lambda: importer.kill(), marker) as relay:
        importer = subprocess.Popen([EXECUTABLE, "import", *arguments, *through(relay, db)])
        importer.wait()
    assert relay.tripped


@pytest.mark.parametrize("delete", ["DELETE FROM t WHERE id = 2", "ALTER TABLE t DELETE WHERE id = 2"])
def test_a_delete_after_an_insert_that_was_cut_off(both, tmp_path, delete):
    load(both, *days(tmp_path, {1: [1]}))
    killed_at(both, INSERT, "answering", *days(tmp_path, {2: [2]}))
    both.raw(delete, mutations_sync=1)
    source = [tmp_path, "--hll", "hll"]
    assert clear(both, *source, cause="deleted_while_cut_off")["rows_added"] == 1
    # That DELETE is older than this INSERT.
    killed_at(both, INSERT, "instead", *days(tmp_path, {3: [3]}))
    assert load(both, *source)["exactly_once"] and ids(both) == [1, 2, 3]


def test_a_day_that_was_being_replaced_is_not_forgotten(db, tmp_path):
    load(db, *dated(tmp_path / "a", {1: [1], 2: [2]}), *BY_DT)
    killed_at(db, b"ATTACH PARTITION", "instead", *dated(tmp_path / "b", {1: [9]}), *BY_DT, "--days=all")
    window = [*dated(tmp_path / "c", {2: [2], 3: [3]}), *BY_DT, "--days=2024-03-02.."]
    for _ in range(2):
        summary = load(db, *window, status=1)
        [stop] = summary["stops"]
        assert (causes(stop), stop["days"][0]["day"]) == (["incomplete_days"], "dt=2024-03-01")
        assert not summary["exactly_once"] and ids(db) == [2, 3]
    run_advised(stop["remedies"][-1]["command"])
    assert load(db, *window)["exactly_once"]


@pytest.mark.parametrize("remedy", [0, 1], ids=["finished", "given up"])
@pytest.mark.parametrize("write", [days, dated])
@pytest.mark.sampled(2)
def test_a_half_loaded_history(db, tmp_path, write, remedy):
    killed_at(db, INSERT, "instead", *write(tmp_path / "history", {1: [1], 2: [2]}))
    tonight = write(tmp_path / "tonight", {3: [3]})
    stop, *others = stops(db, *tonight)
    # Only a Hive folder tells all of a file's days before the file is read.
    assert [causes(it) for it in [stop, *others]] == [["incomplete_days"], *[["unread_files"]] * (write is dated)]
    assert ids(db) == [3]
    run_advised(stop["remedies"][remedy]["command"])
    assert load(db, *tonight)["exactly_once"] and ids(db) == [[1, 2, 3], [3]][remedy]


def test_a_new_table_is_sorted_by_its_day(db, tmp_path):
    keys = "SELECT sorting_key, partition_key FROM system.tables WHERE database = currentDatabase() AND name = '{}'"
    source = dated(tmp_path / "f", {1: [1]})
    load(db, *source, table="guessed")
    load(db, *source, "--replace-by", "dt", table="stated")
    assert [db.rows(keys.format(name))[0] for name in ("guessed", "stated")] == [["dt", ""], ["dt", "toYYYYMM(dt)"]]


def test_a_dry_run_prints_its_steps(db, tmp_path):
    load(db, *days(tmp_path, {1: [1, 2]}))
    text = presto_sketch("import", *days(tmp_path, {1: [3], 2: [4]}), "--replace", "--dry-run", *target(db))[0]
    assert "  would replace or delete day=1\n" in text and "  2 rows would come, and 2 would go\n" in text


def test_two_migrations_take_turns(db, tmp_path):
    load(db, *days(tmp_path, {1: [1]}))
    claim = json.dumps({"machine": "elsewhere", "process": 1, "is_over": False})
    db.raw(f"INSERT INTO _presto_ledger_t (kind, name, facts, written) VALUES ('run', 'it', '{claim}', now() - 57)")
    start = time.monotonic()
    assert "Waiting for another import or migration" in presto_sketch("migrate", *target(db))[1]
    assert time.monotonic() - start > 1
