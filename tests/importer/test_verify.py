"""`verify` finds each kind of damage, and its own steps mend it. model.py has the damage that runs can do."""

import json

import pytest

from cli import BOTH, EXPORTS, dated, days, hll, load, presto_sketch, run_advised, target, verified, write_csv
from digest_cases import inputs
from engines import PATCHED, database
from golden_cases import recorded
from harness.clickhouse import NEWEST

pytestmark = pytest.mark.sampled(5)

HEADER = ["dt", "country", "n", "price", "users", "millis", "bytes"]
SKETCHES = ["--hll", "users", "--tdigest", "millis", "--qdigest", "bytes"]
ROLL_UP = ["--key", "dt,country", "--sum", "n", "--max", "price"]
T = inputs(recorded("tdigest")["tdigest/trino/merge/random/5x1000"])
Q = inputs(recorded("qdigest")["qdigest/merge/double/skewed/5x4000"])
SECOND = "dt = '2024-03-02' AND country = 'NL'"


@pytest.fixture
def source(patched, tmp_path):
    """Each key has five rows, whose HyperLogLogs unite to the size at which they turn dense."""
    users = [hll(patched, 103, start=103 * part) for part in range(5)]
    rows = [
        [f"2024-03-0{day}", country, part + day, 0.1 * (part + 1), users[part], T[part], Q[part]]
        for part in range(5)
        for day in (1, 2, 3)
        for country in ("NL", "it's")
    ]
    return [write_csv(tmp_path / "f.csv", HEADER, rows), *SKETCHES]


def mend(db, report):
    steps = report["mend"]
    for command in filter(None, [steps["import"], steps["delete"]]):
        run_advised(command)


def change(db, assignment):
    db.raw(f"ALTER TABLE t UPDATE {assignment} WHERE {SECOND}", mutations_sync=2)


@pytest.mark.parametrize("shape", [[], ROLL_UP], ids=["rows", "roll-up"])
def test_changed_values_are_found_and_mended(both, source, shape):
    arguments, state = [*source, *shape], "State" * bool(shape)
    load(both, *arguments)
    assert (verified(both, *arguments)["days"], verified(both, *arguments)["rows"]) == (3, 30)
    both.raw("OPTIMIZE TABLE t FINAL")
    assert verified(both, *arguments)["equal"]
    of_one = "(SELECT CAST({}, '{}') FROM (SELECT unhex('{}') AS x))".format
    types = dict(both.rows("SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = 't'"))
    for column, value in [
        ("n", "n + 1"),
        ("price", "price + 1e-9"),
        ("users", of_one(f"prestoHLLUnion{state}(x)", types["users"], "020C0100C0FFFFFF")),
        ("millis", of_one(f"prestoTDigestUnion{state}(x)", types["millis"], T[0].hex())),
        ("bytes", of_one(f"prestoQDigestUnion{state}(x)", types["bytes"], Q[0].hex())),
    ]:
        both.raw(f"CREATE OR REPLACE TABLE value ENGINE = Memory AS SELECT {value if '(' in value else 0} AS v")
        stored = f"CAST(unhex('{both.value('SELECT hex(CAST(v AS String)) FROM value')}'), '{types[column]}')"
        change(both, f"{column} = {stored if '(' in value else value}")
        report = verified(both, *arguments, status=1)
        [day] = report["differences"]
        assert (day["day"], day["columns"], day["rows_by_others"]) == ("dt=2024-03-02", [column], 0)
        assert day["keys"] and all("'NL'" in it["key"] for it in day["keys"])
        mend(both, report)
        assert verified(both, *arguments)["equal"]
        both.raw("OPTIMIZE TABLE t FINAL")


def test_values_that_changed_rows(db, tmp_path):
    path = write_csv(tmp_path / "f.csv", ["id", "n", "hll"], [[1, 2, ""], [2, 1, ""]])
    load(db, path, "--hll", "hll")
    db.raw("ALTER TABLE t UPDATE n = 3 - n WHERE 1", mutations_sync=2)
    [day] = verified(db, path, "--hll", "hll", status=1)["differences"]
    assert (day["day"], day["columns"], day["differing_keys"]) == ("", [], 4)


@pytest.mark.parametrize("shape", [[], ["--key", "dt,id"]], ids=["rows", "roll-up"])
@pytest.mark.parametrize("id", [1, 9], ids=["a loaded key", "a new key"])
def test_others_rows_are_reported_apart(both, tmp_path, shape, id):
    arguments = [*dated(tmp_path / "f.csv", {1: [1, 2], 2: [3]}), *shape]
    load(both, *arguments)
    both.raw(f"INSERT INTO t (dt, id) VALUES ('2024-03-01', {id})")
    both.raw("OPTIMIZE TABLE t FINAL")
    report = verified(both, *arguments, status=1)
    [day] = report["differences"]
    assert (day["source"]["rows"], day["table"]["rows"], day["rows_by_others"]) == (2, 3, 1)
    assert shape or not day["loaded_rows_differ"] and not report["mend"]["import"]
    mend(both, report)
    # A plain table keeps them.
    assert verified(both, *arguments, status=int(not shape))["equal"] == bool(shape)


def test_the_report_of_a_lost_row_and_of_a_day_that_left(db, tmp_path):
    load(db, *dated(tmp_path / "f.csv", {1: [1, 2], 2: [3]}))
    db.raw("DELETE FROM t WHERE id = 2")
    arguments, name = dated(tmp_path / "f.csv", {1: [1, 2]}), db.settings["database"]
    text = presto_sketch("verify", *arguments, *target(db), status=1)[0]
    assert text.startswith(f"""\
dt=2024-03-01
  source  2 rows, sum(id) = 3, sum(n) = 2
  table   1 row, sum(id) = 1, sum(n) = 1
  (dt, id, n) = ('2024-03-01',2,1): only in the source

dt=2024-03-02
  source  0 rows
  table   1 row, sum(id) = 3, sum(n) = 1
  (dt, id, n) = ('2024-03-02',3,1): only in the table

{name}.t differs from its source on 2 of 2 days.
""")
    assert "DELETE" not in text and "--replace --delete --force --replace-by dt --days 'dt=2024-03-02'" in text
    mend(db, verified(db, *arguments, status=1))
    assert verified(db, *arguments)["equal"]


def test_an_empty_source_is_not_equal(db, tmp_path):
    load(db, *dated(tmp_path / "f.csv", {1: [1]}))
    text = presto_sketch("verify", *dated(tmp_path / "f.csv", {}), "--source-days", *target(db), status=1)[0]
    assert "nothing of" in text


def test_it_takes_the_stated_day_from_the_ledger(db, tmp_path):
    arguments = dated(tmp_path / "f.csv", {1: [1, 2]})
    load(db, *arguments, "--replace-by", "id")
    db.raw("DELETE FROM t WHERE id = 2")
    assert [day["day"] for day in verified(db, *arguments, status=1)["differences"]] == ["id=2"]


def test_its_help_lists_no_flag_that_writes():
    text = presto_sketch("verify", "--help")[0]
    assert "--replace-by" in text and "--days" in text
    assert not [flag for flag in ["--replace\n", "--delete", "--force", "--append", "--add-columns"] if flag in text]


def test_only_some_days(db, tmp_path):
    load(db, *days(tmp_path / "all", {day: [day] for day in (1, 2, 9, 10, 11)}))
    arguments = days(tmp_path / "some", {2: [2], 9: [99], 10: [10]})
    for option, differing in [
        ("--days=2,10", []),
        ("--days=day=2..10", [9]),
        ("--days=10..", [11]),
        ("--days=..2", [1]),
        ("--source-days", [9]),
    ]:
        report = verified(db, *arguments, option, status=int(bool(differing)))
        assert [it["day"] for it in report["differences"]] == [f"day={day}" for day in differing]
        commands = [it for it in (report["mend"]["import"], report["mend"]["delete"]) if it]
        assert [it.split("--days ")[1] for it in commands] == [f"'day={day}'" for day in differing]
    assert "has any of these --days" in presto_sketch("verify", *arguments, "--days", "5", *target(db), status=1)[1]
    assert "as in day=" in presto_sketch("verify", *arguments, "--days", "id=5", *target(db), status=2)[1]


def test_a_copy_with_no_ledger_and_no_load_ids_is_equal(both, source):
    load(both, *source, *ROLL_UP)
    both.raw("CREATE TABLE copy AS t")
    both.raw("INSERT INTO copy SELECT * FROM t")
    assert verified(both, *source, *ROLL_UP, table="copy")["equal"]
    both.raw("INSERT INTO copy SELECT * FROM t WHERE dt = '2024-03-03'")
    [day] = verified(both, *source, *ROLL_UP, table="copy", status=1)["differences"]
    assert day["columns"] == ["n", "millis", "bytes"]


def test_bad_rows_are_a_difference(db, tmp_path):
    path = write_csv(tmp_path / "f.csv", ["id", "hll"], [[1, "AgwAAA=="], [2, "AgwB"]])
    arguments = [path, "--hll", "hll", "--rejects", tmp_path / "bad"]
    load(db, *arguments)
    rejects = (tmp_path / "bad").read_text()
    report = verified(db, *arguments, status=1)
    assert (report["rejected"], report["differences"], (tmp_path / "bad").read_text()) == (1, [], rejects)


@pytest.mark.parametrize("shape", [[], ["--key", "dt,flag", "--sum", "n"], ["--key", "flag", "--fold", "10"]], ids=str)
@pytest.mark.parametrize("version", [PATCHED, NEWEST])
def test_prestos_export_with_no_helper(start_engine, version, shape):
    for db in database(start_engine(version, version == PATCHED)):
        arguments = [EXPORTS / "trino-partitioned-zstd-parquet", *BOTH, *shape]
        load(db, *arguments)
        db.raw("OPTIMIZE TABLE t FINAL")
        assert verified(db, *arguments)["equal"]


@pytest.mark.parametrize("shape", [[], ROLL_UP], ids=["rows", "roll-up"])
def test_it_needs_only_select(own_server, source, shape):
    arguments = [*source, *shape, "--url", own_server.url, "--table", "t"]
    presto_sketch("import", *arguments)
    own_server.raw("CREATE USER reader SETTINGS readonly = 1")
    own_server.raw("GRANT SELECT ON default.t TO reader")
    own_server.raw("DELETE FROM t WHERE country = 'NL'")
    report = json.loads(presto_sketch("verify", *arguments, "--user", "reader", "--json", status=1)[0])
    assert [day["keys"][0]["difference"] for day in report["differences"]] == ["only in the source"] * 3


def test_what_it_cannot_compare(db, tmp_path):
    arguments = dated(tmp_path / "f.csv", {1: [1]})
    assert "there is no table" in presto_sketch("verify", *arguments, *target(db), status=1)[1]
    load(db, *arguments, "--skip", "n")
    assert "has no column n" in presto_sketch("verify", *arguments, *target(db), status=1)[1]
    assert db.rows("SHOW TABLES") == [["_presto_ledger_t"], ["t"]]
