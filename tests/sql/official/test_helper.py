"""The pool of helpers, under bad bytes, kills and load."""

import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness.clickhouse import HELPER, NEWEST, QueryError
from pipe import answer, block
from shell import run

pytestmark = pytest.mark.sampled(5)

COUNT = "SELECT prestoHLLCardinality(prestoHLL(number)) FROM numbers({})"
ENDLESS = "SELECT sum(prestoHLLCardinality(prestoHLLEmptyWith(0.01 + number % 7 / 100))) FROM numbers(3000000000)"


def helpers(server):
    """The live processes that this server has started."""
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            fields = dict(re.findall(r"(\w+):\s+(\S+)", status.read_text()))
            if fields["PPid"] == str(server.process.pid) and fields["State"] != "Z":
                found.append(fields)
    return found


def assert_answers_rightly(server):
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda rows: server.value(COUNT.format(rows)), range(1, 49))) == list(range(1, 49))


def test_it_is_small_and_static():
    [program] = (HELPER / "user_scripts").iterdir()
    assert program.stat().st_size < 3_000_000 and "NEEDED" not in run("readelf", "--dynamic", program)


@pytest.mark.parametrize("bad_row", [0, 4000, 7999])
def test_bad_bytes_fail_only_their_query(server, bad_row):
    """The block is far larger than a pipe, and so are the answers before the bad row."""
    sketch = f"if(number = {bad_row}, 'x', prestoHLLToDense(prestoHLLEmpty()))"
    with ThreadPoolExecutor(1) as pool:
        bad = pool.submit(server.raw, f"SELECT sum(length(prestoHLLToDense({sketch}))) FROM numbers(8000)")
        assert_answers_rightly(server)
        with pytest.raises(
            QueryError, match="Function prestoHLLToDense: malformed HyperLogLog: unknown tag 120 at offset 0"
        ):
            bad.result()
    assert_answers_rightly(server)


def start_endless(server, pool):
    running = pool.submit(server.raw, ENDLESS, max_execution_time=60)
    is_under_way = (
        "SELECT count() FROM system.processes WHERE query LIKE 'SELECT sum(prestoHLL%' AND read_rows > 100000"
    )
    while not running.done() and not server.value(is_under_way):
        time.sleep(0.02)
    return running


def test_a_cancelled_query(server):
    with ThreadPoolExecutor(1) as pool:
        running = start_endless(server, pool)
        server.raw("KILL QUERY WHERE query LIKE 'SELECT sum(prestoHLL%' SYNC")
        with pytest.raises(QueryError, match="QUERY_WAS_CANCELLED"):
            running.result()
    with pytest.raises(QueryError, match="TIMEOUT_EXCEEDED"):
        server.raw(ENDLESS, max_execution_time=0.3)
    assert_answers_rightly(server)


def test_killed_helpers(server):
    """ClickHouse finds an idle helper dead only by using it, so each costs one query an error. None answers wrongly."""
    with ThreadPoolExecutor(1) as pool:
        running = start_endless(server, pool)
        victims = helpers(server)
        for victim in victims:
            os.kill(int(victim["Pid"]), signal.SIGKILL)
        with pytest.raises(QueryError, match="presto_sketches_helper"):
            running.result()

    def fails(rows):
        try:
            assert server.value(COUNT.format(rows)) == rows
        except QueryError:
            return True
        return False

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(fails, range(1, 97))) < len(victims)
    # The way to be sure that no dead one is left.
    server.raw("SYSTEM RELOAD FUNCTION presto_sketches_helper")
    assert_answers_rightly(server)


@pytest.mark.parametrize("engine", ["25.8", NEWEST])
def test_queries_that_stop_reading_end_and_free_the_pool(start_engine, engine):
    """More of them than the pool has helpers. Each once held its helper for ten minutes."""
    server = start_engine(engine)
    server.raw("""CREATE OR REPLACE TABLE small ENGINE = MergeTree ORDER BY ()
        AS SELECT prestoHLL(number) AS s FROM numbers(1200000) GROUP BY number % 60000""")

    def run_out_of_memory(megabytes):
        # Now and then 25.8 reports instead how it ended the helper.
        with pytest.raises(QueryError, match="(?i)memory limit|terminated by signal"):
            server.raw("SELECT prestoHLLToDense(s) FROM small FORMAT Null", max_memory_usage=megabytes * 1_000_000)

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(run_out_of_memory, range(30, 70, 2), timeout=120))
    assert_answers_rightly(server)
    server.raw("DROP TABLE small")


def start_helper():
    [program] = (HELPER / "user_scripts").iterdir()
    return subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_a_reader_that_only_pauses_gets_every_answer():
    calls = [("prestoHLLRegisters", [], [b"\2\14\0\0"])] * 2000 + [("prestoHLLCheck", [], [b"\x09" * 9000])] * 1000
    with start_helper() as helper:
        helper.stdin.write(block(*calls))
        answers, error = helper.communicate(timeout=60)
    expected = answer(bytes(4096)) * 2000 + answer(b"malformed HyperLogLog: unknown tag 9 at offset 0") * 1000
    assert (answers, error) == (expected, b"")


def test_a_sender_that_stops_within_a_block_is_given_up():
    with start_helper() as idle, start_helper() as waiting:
        for helper, end in [(idle, None), (waiting, -1)]:
            helper.stdin.write(block(("version", [], []))[:end])
            helper.stdin.flush()
        assert waiting.wait(timeout=60) == 1 and b"stopped sending" in waiting.stderr.read()
        time.sleep(1)
        assert idle.poll() is None


def test_memory_stays_flat(server):
    """200 MB pass through as one group, and as many rows."""
    used_before = {helper["Pid"] for helper in helpers(server)}
    server.raw("SYSTEM RELOAD FUNCTION presto_sketches_helper")
    rows = "(SELECT materialize((SELECT prestoHLL(number) FROM numbers(1, 100000))) AS s FROM numbers(100000))"
    assert server.value(f"SELECT prestoHLLCardinality(prestoHLLUnion(s)) FROM {rows}") == 98723
    assert server.value(f"SELECT sum(length(prestoHLLRegisters(s))) FROM {rows}", max_block_size=8192) == 4096 * 100000
    assert 0 < max(int(helper["VmHWM"]) for helper in helpers(server) if helper["Pid"] not in used_before) < 16_000


def test_newer_sql_is_refused(server):
    nothing = "CAST([], 'Array(Nullable(String))')"
    with pytest.raises(QueryError, match="speak protocol 7, and this helper only up to 6"):
        server.raw(f"SELECT presto_sketches_helper(7, 'version', {nothing}, {nothing})")
