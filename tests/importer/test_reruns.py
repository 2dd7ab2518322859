"""What a second run does after the things that happen to a source and a table, on 25.8 and the newest engine."""

import gzip
import os
import shutil

import pytest

from cli import (
    BOTH,
    EXPORTS,
    FORCE,
    counts,
    dated,
    days,
    hll,
    ids,
    load,
    presto_sketch,
    refusal,
    tables,
    target,
    through,
    write_csv,
)
from engines import fresh_database
from harness.clickhouse import Server
from relay import Relay

pytestmark = pytest.mark.sampled(5)

TWO_DAYS = {1: range(10), 2: range(10, 21)}
BY_DAY, SUMS = ["--partition-by", "day"], ["--key", "day,id", "--sum", "n"]
REMOVALS = ["DELETE FROM t WHERE id < 4", "ALTER TABLE t DELETE WHERE day = 1", "ALTER TABLE t DROP PARTITION 1"]
each_shape = pytest.mark.parametrize("shape", [[], SUMS], ids=["rows", "sums"])


def total(db, table="t"):
    return db.value(f"SELECT sum(n) FROM {table}")


def test_a_finished_file_is_not_opened(db, tmp_path):
    source = days(tmp_path, TWO_DAYS)
    first = load(db, *source)
    path = tmp_path / "day=1/f"
    before = path.stat()
    path.write_bytes(b"\0" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    summary = load(db, *source)
    assert counts(summary) == (0, 21, 0) and summary["next_query"] == first["next_query"]
    assert counts(load(db, *days(tmp_path, {3: [21]}))) == (1, 21, 0)


@each_shape
def test_a_late_file_is_added_even_if_only_it_is_named(each, tmp_path, shape):
    source = [*days(tmp_path, TWO_DAYS), *shape]
    load(each, *source)
    shutil.copy(tmp_path / "day=1/f", tmp_path / "day=1/equal")
    assert counts(load(each, tmp_path / "day=1/equal", *source[1:], "--replace")) == (10, 0, 0)
    assert counts(load(each, *source)) == (0, 31, 0) and total(each) == 31
    (tmp_path / "day=1/f").unlink()
    days(tmp_path, {1: [99]}, "third")
    assert "day=1: 20 rows would go" in refusal(each, tmp_path / "day=1/third", *source[1:])


def test_an_empty_late_file_is_a_quiet_night(db, tmp_path):
    source = days(tmp_path, TWO_DAYS)
    load(db, *source)
    (tmp_path / "day=2/empty").touch()
    assert [counts(load(db, *source)) for _ in range(2)] == [(0, 21, 0)] * 2


@each_shape
def test_the_same_rows_in_other_files(both, tmp_path, shape):
    load(both, *days(tmp_path / "a", TWO_DAYS), *shape)
    parts = both.rows("SELECT DISTINCT _part FROM t")
    folder = (tmp_path / "a").rename(tmp_path / "b")
    (folder / "day=1/f").unlink()
    days(folder, {1: [9, 2, 7]}, "one")
    rest = "SELECT unhex('020C0000') AS hll, 1 AS n, arrayJoin([8, 6, 5, 4, 3, 1, 0]) AS id FORMAT Parquet"
    (folder / "day=1/two").write_bytes(gzip.compress(both.raw(rest)))
    for flags in ["--dry-run"], ["--replace"], []:
        assert counts(load(both, folder, "--hll", "hll", *shape, *flags)) == (0, 21, 0)
    assert both.rows("SELECT DISTINCT _part FROM t") == parts and tables(both) == ["_presto_ledger_t", "t"]


@pytest.mark.parametrize("size", [5, 300, 9000])
def test_a_roll_up_is_the_same_after_aggregating(both, db, tmp_path, size):
    path, options = tmp_path / "day=1/f", ["--hll", "hll", "--key", "day", "--sum", "n"]
    write_csv(path, ["n", "hll"], [[1, hll(db, size, start=start)] for start in (size, 0)])
    load(both, tmp_path, *options)
    write_csv(path, ["n", "hll"], [[2, hll(db, 2 * size)]])
    assert [counts(load(both, tmp_path, *options)) for _ in range(2)] == [(0, 1, 0)] * 2
    write_csv(path, ["n", "hll"], [[2, hll(db, 2 * size, start=size)]])
    assert "have changed in the source" in refusal(both, tmp_path, *options)


def test_a_file_that_grew_after_someone_elses_insert(db, tmp_path):
    load(db, *days(tmp_path, {1: range(1000)}))
    db.raw("INSERT INTO t (day, id) VALUES (1, 5000)")
    source = days(tmp_path, {1: range(1400)})
    for flags in [], ["--append"]:
        assert "day=1: 1,000 rows would go, and 1,400 would come" in refusal(db, *source, *flags)
    load(db, *source, "--replace")
    assert ids(db) == [*range(1400), 5000]


@each_shape
def test_another_file_with_other_rows_for_a_day(each, tmp_path, shape):
    shape = [part.replace("day", "dt") for part in shape]
    load(each, *dated(tmp_path / "a", {1: [1], 2: [2]}), *shape)
    assert counts(load(each, *dated(tmp_path / "b", {2: [2], 3: [3]}), *shape)) == (1, 1, 0)
    more = dated(tmp_path / "c", {3: [4], 4: [5]})
    assert "dt=2024-03-03: 1 row would go, and 1 would come\nTo keep both, add --append" in refusal(each, *more, *shape)
    assert counts(load(each, *more, *shape, "--append")) == (2, 0, 0)
    assert counts(load(each, "-", *more[1:], *shape, "--append", stdin=more[0].read_bytes())) == (0, 2, 0)
    assert counts(load(each, *more, *shape, "--append")) == (0, 2, 0)
    assert ids(each) == [1, 2, 3, 4, 5] and total(each) == 5


@pytest.mark.parametrize("removal", REMOVALS)
@each_shape
def test_removed_rows_stay_out_until_forced(each, tmp_path, removal, shape):
    source = [*days(tmp_path, TWO_DAYS), *BY_DAY, *shape]
    load(each, *source)
    each.raw(removal, mutations_sync=1)
    left = ids(each)
    (tmp_path / "day=1/f").rename(tmp_path / "day=1/moved")
    for flags in [], ["--replace"]:
        summary = load(each, *source, *flags)
        assert counts(summary) == (0, len(left), 21 - len(left)) and ids(each) == left
        assert not summary["exactly_once"] and summary["warnings"][-1].endswith("--force: day=1")
        each.raw("OPTIMIZE TABLE t FINAL")
    assert counts(load(each, *source, *FORCE)) == (10, 11, 0) and total(each) == 21


@pytest.mark.parametrize("statement", ["TRUNCATE TABLE t", "DELETE FROM t WHERE 1", "DROP TABLE t"])
@each_shape
def test_an_empty_table_gets_everything(each, tmp_path, statement, shape):
    source = [*days(tmp_path, TWO_DAYS), *shape]
    load(each, *source)
    each.raw(statement)
    assert counts(load(each, *source)) == (21, 0, 0) and total(each) == 21


@each_shape
def test_a_truncate_a_restart_and_someones_insert(own_server, tmp_path, shape):
    db, source = fresh_database(own_server), [*days(tmp_path / "in", TWO_DAYS), *shape]
    load(db, *source)
    db.raw("TRUNCATE TABLE t")
    own_server.restart()
    db.raw("INSERT INTO t (day, id, n) VALUES (1, 99, 100)")
    assert "rows with no load id" in refusal(db, *source)
    assert counts(load(db, *source, "--append")) == (21, 0, 0) and total(db) == 121


def test_rows_that_lose_their_load_ids(each, tmp_path):
    source = days(tmp_path, TWO_DAYS)
    load(each, *source)
    each.raw("ALTER TABLE t DROP COLUMN _load")
    days(tmp_path, {1: range(50, 60), 2: range(60, 71)})
    assert "has other rows" in refusal(each, *source)
    assert counts(load(each, *days(tmp_path, TWO_DAYS))) == (0, 21, 0) and total(each) == 21


def test_a_source_with_expired_months(each, tmp_path):
    each.raw("CREATE TABLE t (dt Date, id UInt8, hll String) PARTITION BY dt ORDER BY id TTL dt + INTERVAL 1 YEAR")
    path = write_csv(tmp_path / "f", ["dt", "id", "hll"], [["2001-01-01", 1, ""], ["2100-01-01", 2, ""]])
    load(each, path, "--hll", "hll", "--replace-by", "dt")
    each.raw("OPTIMIZE TABLE t FINAL")
    assert counts(load(each, path, "--hll", "hll")) == (0, 1, 1) and ids(each) == [2]
    write_csv(path, ["dt", "id", "hll"], [["2001-01-01", 1, ""], ["2100-01-01", 3, ""]])
    assert counts(load(each, path, "--hll", "hll", "--replace")) == (1, 0, 1) and ids(each) == [3]


@each_shape
def test_a_table_keeps_its_ledger_under_any_name(each, tmp_path, shape):
    source = [*days(tmp_path / "a", TWO_DAYS), *shape]
    other = [*days(tmp_path / "b", {1: [50]}), *shape]
    load(each, *source)
    each.raw("DELETE FROM t WHERE day = 1")
    each.raw("RENAME TABLE t TO u")
    assert counts(load(each, *source, table="u")) == (0, 11, 10)
    assert counts(load(each, *other)) == (1, 0, 0)
    each.raw("EXCHANGE TABLES t AND u")
    assert [counts(load(each, *source)), counts(load(each, *other, table="u"))] == [(0, 11, 10), (0, 1, 0)]
    far = fresh_database(each)
    each.raw(f"RENAME TABLE t TO {far.settings['database']}.t")
    assert counts(load(far, *source)) == (0, 11, 10) and total(far) == 11


@each_shape
def test_a_copy_with_no_load_ids(each, tmp_path, shape):
    source = [*days(tmp_path, TWO_DAYS), *shape]
    load(each, *source)
    each.raw("CREATE TABLE u AS t")
    each.raw("INSERT INTO u SELECT * FROM t")
    assert counts(load(each, *days(tmp_path / "new", {3: [21]}), *shape, table="u")) == (1, 0, 0)
    days(tmp_path, {2: [10]}, "late")
    assert "day=2: 11 rows would go, and 12 would come" in refusal(each, *source, table="u")
    assert "rows with no load id" in refusal(each, *source, "--replace", table="u")
    summary = load(each, *source, *FORCE, table="u")
    assert (counts(summary), summary["days_replaced"]) == ((12, 11, 0), ["day=2"]) and total(each, "u") == 23


@each_shape
def test_rows_removed_from_an_adopted_day(each, tmp_path, shape):
    source = [*days(tmp_path, TWO_DAYS), *shape]
    load(each, *source, table="u")
    each.raw("CREATE TABLE t AS u")
    each.raw("INSERT INTO t SELECT * FROM u")
    load(each, *source)
    each.raw("DELETE FROM t WHERE id < 4")
    assert counts(load(each, *source)) == (0, 17, 4)


@pytest.mark.parametrize("key", ["tuple()", "intDiv(day, 10)"])
def test_parts_from_before_the_hidden_column(each, tmp_path, key):
    each.raw(f"CREATE TABLE t (day UInt8, id UInt8, n UInt8, hll String) PARTITION BY {key} ORDER BY id")
    each.raw("INSERT INTO t VALUES (1, 1, 1, ''), (2, 2, 1, unhex('020C0000')), (9, 9, 1, '')")
    load(each, *days(tmp_path / "new", {3: [3]}))
    summary = load(each, *days(tmp_path / "all", {1: [11], 2: [2], 3: [13]}), *FORCE)
    assert summary["days_replaced"] == ["day=1", "day=3"] and ids(each) == [2, 9, 11, 13]


def test_a_users_equal_inserts_both_count(both, tmp_path):
    load(both, *days(tmp_path, {1: [1]}), *SUMS)
    both.raw("CREATE TABLE live (day UInt8, id UInt8, n UInt8) ENGINE = Null")
    both.raw("CREATE MATERIALIZED VIEW v TO t AS SELECT * FROM live")
    for table in ["t", "live"] * 2:
        both.raw(f"INSERT INTO {table} (day, id, n) VALUES (1, 1, 1)")
    assert total(both) == 5


@pytest.mark.parametrize("key", ["(day, toString(id % 2))", "cityHash64(id) % 3", "odd", "(later, day > 1)"])
def test_partition_keys(each, tmp_path, key):
    each.raw(f"""CREATE TABLE t (day UInt8, id UInt8, n UInt8, hll String, odd Bool MATERIALIZED id % 2,
        later Nullable(Date) DEFAULT NULL) PARTITION BY {key} ORDER BY id SETTINGS allow_nullable_key = 1""")
    source = days(tmp_path, TWO_DAYS)
    with Relay(each.url, 1, "answering") as relay:
        presto_sketch("import", *source, *through(relay, each), "--retries", 0, status=1)
    [[partition, rows]] = each.rows("SELECT _partition_id, count() FROM t GROUP BY 1 ORDER BY 1 LIMIT 1")
    each.raw(f"ALTER TABLE t DROP PARTITION ID '{partition}'")
    assert counts(load(each, *source)) == (rows, 21 - rows, 0) and ids(each) == list(range(21))
    load(each, *days(tmp_path, {1: [1, 2]}), "--replace")
    assert ids(each) == [1, 2, *range(10, 21)]


@pytest.mark.parametrize("value", ["__HIVE_DEFAULT_PARTITION__", "it's%2F%2F`é` \\"])
def test_odd_days(db, tmp_path, value):
    load(db, *days(tmp_path, {value: [1], "plain": [2]}), *BY_DAY)
    load(db, *days(tmp_path, {value: [3]}), "--replace")
    assert ids(db) == [2, 3]


def test_other_flags_make_other_rows(db, tmp_path):
    write_csv(tmp_path / "day=1/f", ["hll"], [[hll(db, 9000)]])
    load(db, tmp_path, "--hll", "hll")
    assert "have changed" in refusal(db, tmp_path, "--hll", "hll", "--fold", 11)
    load(db, tmp_path, "--hll", "hll", "--fold", 11, "--replace")
    assert db.rows("SELECT hex(hll) FROM t") == [[hll(db, 9000, 0.023).hex().upper()]]


def test_a_roll_up_takes_its_sketch_columns_together(db):
    source = [EXPORTS / "presto-gzip.parquet", "--key", "dt", "--replace-by", "dt"]
    summary = load(db, *source, *BOTH, "--dry-run")
    db.raw(summary["ddl"])
    load(db, *source, *BOTH[:2])
    load(db, *source, *BOTH, "--replace")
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


def test_small_files_share_an_insert(db, tmp_path):
    with Relay(db.url, 2, "instead") as relay:
        presto_sketch(
            "import", *days(tmp_path, {day: [day] for day in range(500)}), "--url", relay.url, *target(db)[2:]
        )
    assert relay.seen == 1 and ids(db) == list(range(500))


@pytest.mark.parametrize(
    ("engine", "drops_rows"),
    [
        ("ReplacingMergeTree ORDER BY (day, id)", True),
        ("SummingMergeTree(n) ORDER BY (day, id)", False),
        ("MergeTree ORDER BY (day, id) TTL toDate(day) + INTERVAL 100 YEAR GROUP BY day, id", False),
    ],
)
def test_a_table_that_cannot_have_the_hidden_column(db, tmp_path, engine, drops_rows):
    db.raw(f"CREATE TABLE t (day UInt8, id UInt8, n UInt8, hll AggregateFunction(prestoHLL, Int8)) ENGINE = {engine}")
    source = days(tmp_path, TWO_DAYS)
    if drops_rows:
        assert "drops the other sketches" in refusal(db, *source)
    assert [counts(load(db, *source, *["--append"] * drops_rows)) for _ in range(2)] == [(21, 0, 0), (0, 21, 0)]
    assert len(db.rows("DESCRIBE t")) == 4
    days(tmp_path, {2: [21]}, "late")
    assert "add --append" in refusal(db, *source)
    with Relay(db.url, 1, "instead") as relay:
        presto_sketch("import", *source, "--append", *through(relay, db), "--retries", 0, status=1)
    if drops_rows:
        load(db, *source, "--append")
    else:
        # Nothing shows whether the INSERT arrived.
        assert "only takes new days" in refusal(db, *source, *FORCE)
        db.raw("ALTER TABLE t DELETE WHERE day = 2", mutations_sync=1)
        load(db, *source, *FORCE)
    assert ids(db) == list(range(22)) and total(db) == 22


def test_an_engine_that_can_have_no_ledger(db, export):
    db.raw("CREATE TABLE t (id UInt64, hll String) ENGINE = Memory")
    for flags in [], FORCE, ["--dry-run"]:
        said = refusal(db, *export, *flags)
        assert "Memory is no MergeTree engine" in said and "add --append" in said
    with Relay(db.url, 1, "sending") as relay:
        _, said = presto_sketch("import", *export, "--append", *through(relay, db), status=1)
    assert "again is safe" not in said and "trying again" not in said and db.value("SELECT count() FROM t") == 0
    summary = load(db, *export, "--append")
    assert not summary["exactly_once"] and summary["rows_added"] == db.value("SELECT count() FROM t") == 40_000


def test_what_a_user_needs(own_server, tmp_path):
    own_server.raw("CREATE DATABASE d")
    db, source = own_server.using(database="d"), [*days(tmp_path / "in", TWO_DAYS), "--user", "me"]
    db.raw("CREATE TABLE t (day UInt8, id UInt8, n UInt8, hll String) PARTITION BY day ORDER BY id")
    db.raw("CREATE USER me")
    db.raw("GRANT INSERT ON t TO me")
    assert "Not enough privileges" in refusal(db, *source)
    assert not load(db, *source, "--append")["exactly_once"]
    db.raw("GRANT SELECT, INSERT ON d.*, CREATE TABLE ON _presto_ledger_t TO me")
    days(tmp_path / "in", {3: [21]})
    assert "ALTER TABLE `d`.`t` ADD COLUMN IF NOT EXISTS `_load`" in refusal(db, tmp_path / "in/day=3", *source[1:])
    db.raw("GRANT ALTER ADD COLUMN ON t TO me")
    assert counts(load(db, tmp_path / "in/day=3", *source[1:])) == (1, 0, 0)
    db.raw("GRANT CREATE TABLE, DROP TABLE, ALTER ON d.*, SELECT ON system.parts TO me")
    days(tmp_path / "in", {3: [22]})
    assert counts(load(db, *source, "--replace")) == (1, 21, 0) and ids(db) == [*range(21), 22]


def test_a_window_that_the_user_may_not_take_off(own_server, tmp_path):
    db, source = fresh_database(own_server), [*days(tmp_path / "in", TWO_DAYS), "--user", "me"]
    db.raw(load(db, *source[:-2], "--dry-run")["ddl"])
    db.raw("ALTER TABLE t MODIFY SETTING non_replicated_deduplication_window = 1000000")
    db.raw("CREATE USER me")
    db.raw("GRANT SELECT, INSERT, CREATE TABLE ON * TO me")
    assert "RESET SETTING" in refusal(db, *source) and ids(db) == []
    db.raw("GRANT ALTER SETTINGS ON t TO me")
    assert counts(load(db, *source)) == (21, 0, 0)


def test_a_profile_that_holds_settings_constant(own_server, tmp_path):
    held = {"distributed_ddl_output_mode": "'throw'", "load_balancing": "'random'", "max_insert_threads": 2}
    held |= {"max_insert_block_size": 10, "min_insert_block_size_rows": 10, "insert_deduplicate": 0}
    held |= {"max_partitions_per_insert_block": 50, "input_format_parallel_parsing": 1, "max_threads": 2}
    held |= {"max_table_size_to_drop": 10**9, "mutations_sync": 0, "lightweight_deletes_sync": 2}
    own_server.raw(f"CREATE USER me SETTINGS {', '.join(f'{name} = {it} CONST' for name, it in held.items())}")
    db = fresh_database(own_server)
    db.raw(f"GRANT SELECT, INSERT, ALTER, CREATE, DROP ON {db.settings['database']}.* TO me")
    for rows in TWO_DAYS, {1: [1]}:
        load(db, *days(tmp_path / "in", rows), "--partition-by", "id % 2", "--replace", "--user", "me")
    assert ids(db) == [1, *range(10, 21)]


def test_a_backup_restored_as_a_copy_and_in_its_tables_place(tmp_path):
    with Server(tmp_path / "server", config="<backups><allowed_path>b</allowed_path></backups>") as server:
        db = fresh_database(server)
        load(db, *days(tmp_path / "in", {1: range(10), 3: [30]}))
        db.raw("BACKUP TABLE t TO File('t')")
        source = days(tmp_path / "in", {2: range(10, 21)})
        load(db, *source)
        db.raw("RESTORE TABLE t AS u FROM File('t')")
        assert counts(load(db, *source, table="u")) == (11, 11, 0)
        db.raw("DROP TABLE u")
        load(db, *days(tmp_path / "in", {3: [31]}), "--replace")
        db.raw("DROP TABLE t SYNC")
        db.raw("RESTORE TABLE t FROM File('t')")
        assert counts(load(db, *source)) == (0, 10, 12) and ids(db) == [*range(10), 30]
        assert counts(load(db, *source, *FORCE)) == (12, 10, 0) and ids(db) == [*range(21), 31]
