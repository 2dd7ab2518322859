"""Interruptions, on a real server. A relay in between only decides when they happen."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from cli import EXECUTABLE, FORCE, counts, days, load, presto_sketch, refusal, target, through, write_csv
from engines import fresh_database
from harness.clickhouse import Server
from relay import Relay, reply

pytestmark = pytest.mark.sampled(4)

ROWS = 40_000


def assert_exact(db):
    assert db.rows("SELECT n, count() FROM (SELECT count() AS n FROM t GROUP BY id) GROUP BY n") == [[2, ROWS // 2]]


@pytest.mark.parametrize("moment", ["sending", "sent", "answering"])
def test_importer_is_killed(db, export, moment):
    """The table has no deduplication window, so no token helps."""
    db.raw("CREATE TABLE t (id UInt64, hll String) ENGINE = MergeTree ORDER BY id")
    with Relay(db.url, 2, moment, lambda: importer.kill()) as relay:
        importer = subprocess.Popen([EXECUTABLE, "import", *export, *through(relay, db)])
        assert importer.wait() == -signal.SIGKILL
    summary = load(db, *export)
    assert summary["exactly_once"] and 0 < summary["rows_added"] == ROWS - summary["rows_already_there"] < ROWS
    assert_exact(db)


def test_a_killed_importers_insert_is_waited_for(db, tmp_path):
    db.raw("""CREATE TABLE t (day UInt8, id UInt8, n UInt8, hll String, slow UInt8 DEFAULT sleepEachRow(1))
        ENGINE = MergeTree ORDER BY id""")
    source = days(tmp_path, {1: [1, 2]})
    with Relay(db.url, 1, "sent", lambda: importer.kill()) as relay:
        importer = subprocess.Popen([EXECUTABLE, "import", *source, *through(relay, db)])
        importer.wait()
    assert db.value("SELECT count() FROM t") == 0
    assert counts(load(db, *source)) == (0, 2, 0) and db.value("SELECT count() FROM t") == 2


@pytest.mark.parametrize("moment", ["sending", "sent", "answering"])
@pytest.mark.parametrize("retries", [0, 1])
def test_connection_drops(db, export, moment, retries):
    with Relay(db.url, 2, moment) as relay:
        output, said = presto_sketch("import", *export, *through(relay, db), "--retries", retries, status=1 - retries)
    if retries == 0:
        assert "Running the same command again is safe" in said
        load(db, *export)
    else:
        assert "Imported 40,000 rows" in output
    assert relay.tripped
    assert_exact(db)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("moment", ["sent", "answering"])
def test_server_restarts(own_server, export, how, moment):
    db = fresh_database(own_server)
    with Relay(db.url, 2, moment, lambda: own_server.stop(how)) as relay:
        presto_sketch("import", *export, *through(relay, db), "--retries", 0, status=1)
    own_server.start()
    load(db, *export)
    assert_exact(db)


@pytest.mark.parametrize("retries", [0, 3])
def test_server_dies_between_recording_a_token_and_committing_its_rows(own_server, export, retries):
    """The moment is too short to hit, so what it leaves is made by hand: the record of a part that is not there."""
    db = fresh_database(own_server)
    db.raw(load(db, *export, "--dry-run")["ddl"])
    db.raw("SYSTEM STOP MERGES t")

    def crash():
        [_, [newest]] = db.rows("SELECT path FROM system.parts WHERE table = 't' ORDER BY name")
        own_server.stop(signal.SIGKILL)
        shutil.rmtree(own_server.folder / newest)
        own_server.start()

    with Relay(db.url, 2, "answering", crash) as relay:
        presto_sketch("import", *export, *through(relay, db), "--retries", retries, status=int(not retries))
    assert (load(db, *export)["rows_added"] == 0) == bool(retries)
    assert_exact(db)


@pytest.mark.parametrize("options", [[], ["--key", "day,id"], ["--key", "day,id", "--sum", "n"]], ids=str)
def test_a_killed_runs_insert_arrives_after_its_successor(each, tmp_path, options):
    source = [*days(tmp_path, {1: range(5)}), *options]
    with Relay(each.url, 1, "instead") as relay:
        presto_sketch("import", *source, *through(relay, each), "--retries", 0, status=1)
    load(each, *source)
    relay.deliver_late()
    if "--sum" in options:
        assert "day=1: 10 rows would go, and 5 would come" in refusal(each, *source)
        assert load(each, *source, "--replace")["days_replaced"] == ["day=1"]
    for _ in range(2):
        assert counts(load(each, *source)) == (0, 5, 0)
    total = "sum(n) FROM t" if "--sum" in options else "count() FROM t FINAL" if options else "count() FROM t"
    assert each.value(f"SELECT {total}") == 5


@pytest.mark.parametrize("options", [[], ["--key", "day,id", "--sum", "n"]], ids=["rows", "sums"])
def test_an_insert_reaches_only_some_partitions(each, tmp_path, options):
    """The moment is too short to hit, so what it leaves is made by hand."""
    source = [*days(tmp_path, {1: range(9), 2: range(9, 12)}), *options, "--partition-by", "id % 2"]
    with Relay(each.url, 1, "answering") as relay:
        presto_sketch("import", *source, *through(relay, each), "--retries", 0, status=1)
    each.raw("ALTER TABLE t DROP PARTITION 1")
    assert counts(load(each, *source)) == (6, 6, 0)
    assert each.rows("SELECT uniqExact(id), sum(n) FROM t") == [[12, 12]]


def test_a_file_that_changes_after_a_kill(db, export, tmp_path):
    path = shutil.copy(export[0], tmp_path / "f")
    with Relay(db.url, 2, "instead") as relay:
        presto_sketch("import", path, *export[1:], *through(relay, db), "--retries", 0, status=1)
    path.write_bytes(db.raw("SELECT number AS id, '' AS hll FROM numbers(3) FORMAT Parquet"))
    assert "have changed in the source" in refusal(db, path, *export[1:])
    assert counts(load(db, path, *export[1:], *FORCE, "--replace-by", "")) == (3, 0, 0)
    assert db.value("SELECT count() FROM t") == 3


def test_copies_started_together(each, export):
    copies = [subprocess.Popen([EXECUTABLE, "import", *export, *target(each)]) for _ in range(3)]
    assert [copy.wait() for copy in copies] == [0] * 3
    assert_exact(each)


def test_a_copy_on_another_machine_is_waited_for(db, tmp_path):
    source = days(tmp_path, {1: [1]})
    load(db, *source)
    claim = """{"machine": "elsewhere", "process": 1, "is_over": false}"""
    db.raw(f"INSERT INTO _presto_ledger_t (kind, name, facts, written) VALUES ('run', 'it', '{claim}', now() - 57)")
    assert "Waiting for another import" in presto_sketch("import", *source, *target(db))[1]


def test_mending_the_row_that_stopped_an_import(db, tmp_path):
    rows = [[number // 2, "AgwAAA=="] for number in range(ROWS)]
    path = write_csv(tmp_path / "f", ["id", "hll"], [*rows[:30_000], [15_000, "Agw"], *rows[30_001:]])
    assert "row 30001" in refusal(db, path, "--hll", "hll")
    assert db.value("SELECT count() FROM t") > 0
    assert load(db, write_csv(path, ["id", "hll"], rows), "--hll", "hll")["warnings"] == []
    assert_exact(db)


SIGNED = "HTTP/1.1 200 OK\r\nX-ClickHouse-Summary: {{}}\r\nConnection: close\r\n\r\n{}"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply(200, "<html>Please sign in</html>"), "does not answer as ClickHouse"),
        (reply(200, ""), "does not answer as ClickHouse"),
        (SIGNED.format("Code: 241. DB::Exception: Memory limit exceeded").encode(), "Memory limit"),
        (SIGNED.format("").encode(), "seemed to succeed"),
    ],
    ids=["login page", "nothing", "exception", "only headers"],
)
def test_a_status_of_200_is_not_success(db, tmp_path, answer, cause):
    source = days(tmp_path, {1: range(5)})
    with Relay(db.url, 1, "instead", answer=answer) as relay:
        assert cause in presto_sketch("import", *source, *through(relay, db), "--retries", 0, status=1)[1]
    assert counts(load(db, *source)) == (5, 0, 0)


PASSING = {225: "NO_ZOOKEEPER", 252: "TOO_MANY_PARTS", 439: "CANNOT_SCHEDULE_TASK", 499: "S3_ERROR"}
PASSING |= {745: "SERVER_OVERLOADED", 999: "KEEPER_EXCEPTION"}


@pytest.mark.parametrize("code", PASSING)
def test_errors_that_pass(start_engine, db, tmp_path, code):
    for server in db, start_engine("26.11"):
        assert server.value(f"SELECT errorCodeToName({code})") == PASSING[code]
    moment = "answering" if code % 2 else "instead"
    with Relay(db.url, 1, moment, answer=reply(500, f"Code: {code}. DB::Exception: not now")) as relay:
        output, said = presto_sketch("import", *days(tmp_path, {1: range(5)}), *through(relay, db))
    assert "trying again" in said and "Imported 5 rows" in output and db.value("SELECT count() FROM t") == 5


def test_too_many_parts_are_waited_out(db, tmp_path):
    db.raw("CREATE TABLE t (day UInt8, id UInt8, n UInt8, hll String) ORDER BY id SETTINGS parts_to_throw_insert = 2")
    db.raw("SYSTEM STOP MERGES t")
    for day in 8, 9:
        db.raw(f"INSERT INTO t (day) VALUES ({day})")
    importer = subprocess.Popen([EXECUTABLE, "import", *days(tmp_path, {1: [1]}), *target(db)], stderr=subprocess.PIPE)
    assert any(b"TOO_MANY_PARTS" in line for line in importer.stderr)
    db.raw("SYSTEM START MERGES t")
    db.raw("OPTIMIZE TABLE t FINAL")
    importer.communicate()
    assert importer.returncode == 0 and db.value("SELECT count() FROM t") == 3


def test_a_service_that_is_waking(db, tmp_path):
    with Relay(db.url, 1, "instead", marker=b"POST", answer=reply(503, "starting"), times=2) as relay:
        assert "Imported 1 rows" in presto_sketch("import", *days(tmp_path, {1: [1]}), *through(relay, db))[0]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_torn(db, tmp_path, how):
    (tmp_path / "tmp").mkdir()
    path, rejects = write_csv(tmp_path / "f", ["note", "hll"], [["x" * 2_000_000, "bad"]] * 100), tmp_path / "bad"
    with path.open() as stream:
        command = [EXECUTABLE, "import", "-", "--hll", "hll", "--rejects", rejects, *target(db)]
        importer = subprocess.Popen(command, stdin=stream, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")})
    while not (rejects.exists() and rejects.stat().st_size):
        time.sleep(0.001)
    importer.send_signal(how)
    assert importer.wait() == -how
    assert rejects.read_bytes().endswith(b"}\n") and list((tmp_path / "tmp").iterdir()) == []


def test_an_import_leaves_no_error_in_the_servers_log(tmp_path, export):
    with Server(tmp_path / "server", config="<logger><level>information</level></logger>") as server:
        db = fresh_database(server)
        for options in [], [], [*FORCE, "--replace-by", "", "--fold", 11]:
            load(db, *export, *options)
        load(db, *days(tmp_path / "in", {day: [day] for day in range(300)}), "--partition-by", "day", table="u")
        assert db.rows("SELECT name, last_error_message FROM system.errors WHERE code != 107") == []
    log = (server.folder / "server.log").read_text()
    assert [line for line in log.splitlines() if "<Error>" in line] == []
