"""What a second run does after the things that happen to a table, on 25.8 and the newest engine."""

import shutil

import pytest

from cli import BOTH, EXPORTS, counts, days, hll, load, presto_sketch, refusal, target, write_csv
from engines import fresh_database
from harness.clickhouse import Server
from relay import Relay

TWO_DAYS = {1: range(10), 2: range(10, 21)}
BY_DAY = ["--partition-by", "day"]
DELETES = ["DELETE FROM t WHERE", "ALTER TABLE t DELETE WHERE"]


def ids(db):
    return db.value("SELECT arraySort(groupArray(id)) FROM t")


@pytest.mark.parametrize("delete", DELETES)
@pytest.mark.parametrize(("condition", "left"), [("id < 4", range(4, 21)), ("day = 1", range(10, 21)), ("1", [])])
@pytest.mark.parametrize("shape", [[], BY_DAY, [*BY_DAY, "--key", "day,id"]], ids=["whole", "partitioned", "unions"])
@pytest.mark.sampled(5)
def test_deleted_rows_stay_out_until_a_truncate(each, tmp_path, delete, condition, left, shape):
    source = [*days(tmp_path, TWO_DAYS), *shape]
    assert counts(load(each, *source)) == (21, 0, 0)
    each.raw(f"{delete} {condition}", mutations_sync=1)
    for _ in range(2):
        summary = load(each, *source)
        assert counts(summary) == (0, len(left), 21 - len(left)) and ids(each) == list(left)
        assert not summary["exactly_once"] and "--replace" in summary["warnings"][-1]
        each.raw("OPTIMIZE TABLE t FINAL")
    assert "Imported 0 rows" in presto_sketch("import", *source, *target(each))[0]
    each.raw("TRUNCATE TABLE t")
    assert counts(load(each, *source)) == (21, 0, 0)


def test_a_dropped_partition_is_loaded_again_and_no_other(each, tmp_path):
    path = write_csv(tmp_path / "f", ["day", "id", "hll"], [[id % 3 or None, id, ""] for id in range(9)])
    load(each, path, "--hll", "hll", *BY_DAY)
    each.raw("ALTER TABLE t DELETE WHERE id IN (1, 2)", mutations_sync=1)
    each.raw("ALTER TABLE t DROP PARTITION 1, DROP PARTITION tuple(NULL)")
    load(each, write_csv(tmp_path / "g", ["day", "id", "hll"], [[1, 99, ""]]), "--hll", "hll")
    assert counts(load(each, path, "--hll", "hll")) == (6, 2, 1)
    assert ids(each) == [0, 1, 3, 4, 5, 6, 7, 8, 99]


def test_a_deleted_day_can_be_loaded_from_another_file(db, tmp_path):
    load(db, *days(tmp_path / "old", TWO_DAYS), *BY_DAY)
    db.raw("ALTER TABLE t DELETE WHERE day = 1", mutations_sync=1)
    assert counts(load(db, *days(tmp_path / "new", {1: range(3)}))) == (3, 0, 0)


def test_expired_rows_stay_out(each, tmp_path):
    each.raw("CREATE TABLE t (dt Date, id UInt8, hll String) PARTITION BY dt ORDER BY id TTL dt + INTERVAL 1 YEAR")
    path = write_csv(tmp_path / "f", ["dt", "id", "hll"], [["2001-01-01", 1, ""], ["2100-01-01", 2, ""]])
    each.raw("SYSTEM STOP TTL MERGES t")
    load(each, path, "--hll", "hll")
    each.raw("SYSTEM START TTL MERGES t")
    each.raw("OPTIMIZE TABLE t FINAL")
    assert counts(load(each, path, "--hll", "hll")) == (0, 1, 1) and ids(each) == [2]


@pytest.mark.parametrize("key", ["(day, toString(id % 2))", "cityHash64(id) % 3", "odd", "(later, day > 1)"])
def test_partition_keys(each, tmp_path, key):
    each.raw(f"""CREATE TABLE t (day UInt8, id UInt8, n UInt8, hll String, odd Bool MATERIALIZED id % 2,
        later Nullable(Date) DEFAULT NULL) PARTITION BY {key} ORDER BY id SETTINGS allow_nullable_key = 1""")
    source = days(tmp_path, TWO_DAYS)
    load(each, *source)
    [[partition, rows]] = each.rows("SELECT _partition_id, count() FROM t GROUP BY 1 ORDER BY 1 LIMIT 1")
    each.raw(f"ALTER TABLE t DROP PARTITION ID '{partition}'")
    assert counts(load(each, *source)) == (rows, 21 - rows, 0) and ids(each) == list(range(21))


def test_a_changed_file_is_named(each, tmp_path):
    load(each, *days(tmp_path, TWO_DAYS), *BY_DAY)
    source = days(tmp_path, {2: range(10, 15)})
    for _ in range(2):
        [warning] = load(each, *source)["warnings"]
        assert f"{tmp_path}/2.csv has changed" in warning and "--replace" in warning
    load(each, *source, "--replace")
    assert load(each, *source)["warnings"] == [] and ids(each) == list(range(15))


@pytest.mark.parametrize("forget", [False, True])
def test_equal_files_both_count_and_a_new_file_is_added(db, tmp_path, forget):
    for name in "ac":
        write_csv(tmp_path / "old" / name, ["id", "hll"], [[1, ""]])
    load(db, tmp_path / "old", "--hll", "hll")
    if forget:
        db.raw("DROP TABLE _presto_ledger_t")
    moved = (tmp_path / "old").rename(tmp_path / "new")
    write_csv(moved / "b", ["id", "hll"], [[2, ""]])
    shutil.copy(moved / "a", moved / "d")
    assert counts(load(db, moved, "--hll", "hll")) == (2, 2, 0) and ids(db) == [1, 1, 1, 2]


def test_rows_in_another_form_are_not_added_again(db, tmp_path):
    path = write_csv(tmp_path / "f", ["id", "hll"], [[count, hll(db, count)] for count in (1, 2)])
    load(db, path, "--hll", "hll")
    summary = load(db, path, "--hll", "hll", "--fold", 11)
    assert "in another form" in summary["warnings"][0] and not summary["exactly_once"]
    db.raw("ALTER TABLE t UPDATE id = id + 10 WHERE id = 1", mutations_sync=1)
    assert counts(load(db, path, "--hll", "hll")) == (0, 1, 1) and ids(db) == [2, 11]


def test_a_roll_up_takes_a_files_sketch_columns_one_by_one(db):
    source = [EXPORTS / "presto-gzip.parquet", "--key", "dt"]
    summary = load(db, *source, *BOTH, "--dry-run")
    db.raw(summary["ddl"])
    load(db, *source, *BOTH[:2])
    load(db, *source, *BOTH[2:])
    assert db.rows(summary["next_query"]) == [[10036, 6252]]


@pytest.mark.parametrize("forget", [False, True])
def test_columns_that_are_many_or_loosely_typed(each, tmp_path, forget):
    names = [f"{'a_long_name_' * 15}{number}" for number in range(400)]
    loose = "j JSON, d Dynamic, v Variant(String, Array(UInt8))"
    each.raw(f"CREATE TABLE t ({', '.join(f'{name} UInt8' for name in names)}, {loose}, hll String) ORDER BY ()")
    rows = [[*[number] * 400, '{"a": 1}', "x", "y", ""] for number in range(3)]
    source = [write_csv(tmp_path / "f", [*names, "j", "d", "v", "hll"], rows), "--hll", "hll"]
    assert counts(load(each, *source)) == (3, 0, 0)
    if forget:
        each.raw("DROP TABLE _presto_ledger_t")
    assert counts(load(each, *source)) == (0, 3, 0) and each.value("SELECT sum(j.a::UInt8) FROM t") == 3


def test_materialized_views_see_each_row_once(each, tmp_path):
    source = days(tmp_path, TWO_DAYS)
    each.raw(load(each, *source, "--dry-run")["ddl"])
    each.raw("CREATE TABLE ids (id UInt64) ORDER BY id")
    each.raw("CREATE MATERIALIZED VIEW copier TO ids AS SELECT id FROM t")
    for _ in range(2):
        assert load(each, *source)["warnings"] == []
    assert each.value("SELECT count() FROM ids") == 21
    [warning] = load(each, *source, "--replace")["warnings"]
    assert "does not pass through" in warning and warning.endswith("copier")
    assert each.value("SELECT count() FROM ids") == 21


def test_small_files_share_an_insert(db, tmp_path):
    with Relay(db.url, 2, "instead") as relay:
        presto_sketch(
            "import", *days(tmp_path, {day: [day] for day in range(500)}), "--url", relay.url, *target(db)[2:]
        )
    assert relay.seen == 1 and ids(db) == list(range(500))


def test_an_engine_with_no_guarantee_is_named_before_writing(db, export):
    db.raw("CREATE TABLE t (id UInt64, hll String) ENGINE = Memory")
    with Relay(db.url, 1, "sending") as relay:
        _, said = presto_sketch("import", *export, "--url", relay.url, *target(db)[2:], status=1)
    assert "cannot guarantee each row exactly once" in said and "Memory engine" in said and "again is safe" not in said
    assert db.value("SELECT count() FROM t") == 0
    assert "--replace cannot be done here" in refusal(db, *export, "--replace")
    assert not load(db, *export, "--dry-run")["exactly_once"]


LEDGER = ["SELECT, INSERT ON d.*", "CREATE TABLE ON d._presto_ledger_t"]
SYSTEM = [f"SELECT ON system.{name}" for name in ("parts", "mutations")]


@pytest.mark.parametrize(
    ("grants", "is_exact"), [(["INSERT ON d.t"], False), (LEDGER[:1] + SYSTEM, False), (LEDGER + SYSTEM, True)]
)
def test_what_a_user_needs(tmp_path, grants, is_exact):
    queries = "".join(f"<query>GRANT {grant}</query>" for grant in grants)
    config = f"<users><me><password/><profile>default</profile><grants>{queries}</grants></me></users>"
    with Server(tmp_path / "server", config=config) as server:
        server.raw("CREATE DATABASE d")
        db, source = server.using(database="d"), days(tmp_path / "in", TWO_DAYS)
        db.raw(load(db, *source, "--dry-run")["ddl"])
        for _ in range(2):
            summary = load(db, *source, "--user", "me")
        assert summary["exactly_once"] == is_exact == (summary["rows_added"] == 0) == (summary["warnings"] == [])
        assert is_exact or "Not enough privileges" in summary["warnings"][0]
        # The tokens of a table that we made still help, and so does a later ledger.
        assert counts(load(db, *source)) == (0, 21, 0) and ids(db) == list(range(21))


def test_a_table_restored_under_another_name(tmp_path):
    with Server(tmp_path / "server", config="<backups><allowed_path>b</allowed_path></backups>") as server:
        db = fresh_database(server)
        load(db, *days(tmp_path / "in", {1: range(10)}))
        db.raw("BACKUP TABLE t TO File('t')")
        db.raw("RESTORE TABLE t AS u FROM File('t')")
        summary = load(db, *days(tmp_path / "in", TWO_DAYS), table="u")
        assert counts(summary) == (11, 10, 0) and summary["exactly_once"]
