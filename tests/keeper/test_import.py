"""Replicated and Distributed tables, on three stock servers and a real ZooKeeper."""

import signal
import subprocess
import time

import pytest

from cli import EXECUTABLE, counts, days, load, presto_sketch, target, through
from engines import IS_THOROUGH
from harness.clickhouse import NEWEST, official
from model import SEEDS, Model
from relay import Relay

COLUMNS = "day UInt8, id UInt32, n UInt8, hll String"
AUXILIARY = "ReplicatedMergeTree('auxiliary:/{uuid}/{shard}', '{replica}')"
IN_EACH_KEEPER = pytest.mark.parametrize("engine", ["ReplicatedMergeTree", AUXILIARY], ids=["main", "auxiliary"])
IDS = "SELECT count(), uniqExact(id) FROM t"


def replicate(nodes, clauses="ORDER BY id", columns=COLUMNS, keeper=""):
    """One by one, so that each replica has a UUID of its own."""
    engine = f"ReplicatedMergeTree('{keeper}/{{database}}/t', '{{replica}}')"
    for node in nodes[:2]:
        node.raw(f"CREATE TABLE t ({columns}) ENGINE = {engine} {clauses}")


def distribute(nodes, key, engine="ReplicatedMergeTree"):
    database = nodes[0].settings["database"]
    nodes[0].raw(f"CREATE TABLE t_local ON CLUSTER shards ({COLUMNS}) ENGINE = {engine} PARTITION BY day ORDER BY id")
    nodes[0].raw(
        f"CREATE TABLE t ON CLUSTER shards AS t_local ENGINE = Distributed(shards, {database}, t_local, {key})"
    )


def sync(nodes):
    nodes[0].raw(f"SYSTEM SYNC REPLICA ON CLUSTER shards {nodes[0].settings['database']}.t_local LIGHTWEIGHT")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_partitioned", [False, True])
@pytest.mark.sampled(2)
def test_life_of_a_replicated_table(nodes, tmp_path, is_partitioned, seed):
    clauses = f"{'PARTITION BY day' * is_partitioned} ORDER BY id SETTINGS replicated_deduplication_window = 0"
    nodes[0].raw(f"CREATE TABLE t ({COLUMNS}) ENGINE = ReplicatedMergeTree('/{{database}}/t', '{{replica}}') {clauses}")
    Model(nodes[0], tmp_path, f"replicated {is_partitioned} {seed}", is_partitioned=is_partitioned).run()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_partitioned", [True, False])
@pytest.mark.sampled(2)
def test_life_of_a_distributed_table(nodes, tmp_path, is_partitioned, seed):
    where = {"storage": "t_local ON CLUSTER shards", "other": nodes[2], "is_partitioned": is_partitioned}
    Model(nodes[0], tmp_path, f"distributed {is_partitioned} {seed}", ["--cluster", "shards"], **where).run()


def test_replicas_share_one_ledger(nodes, tmp_path):
    replicate(nodes, "PARTITION BY day ORDER BY id SETTINGS replicated_deduplication_window = 0")
    source = days(tmp_path, {1: range(500), 2: range(500, 900)})
    copies = [subprocess.Popen([EXECUTABLE, "import", *source, *target(node)]) for node in nodes[:2] * 2]
    assert [copy.wait() for copy in copies] == [0] * 4
    nodes[0].raw("ALTER TABLE t DELETE WHERE day = 2", mutations_sync=2)
    for node in nodes[:2]:
        assert counts(load(node, *source)) == (0, 500, 400) and node.rows(IDS) == [[500, 500]]
    load(nodes[1], *source, "--replace")
    assert counts(load(nodes[0], *source)) == (0, 900, 0) and nodes[0].rows(IDS) == [[900, 900]]


@pytest.mark.parametrize("table", ["t", "t_local"])
def test_another_server_finds_the_restored_ledger(nodes, tmp_path, table):
    """The restored tables have new UUIDs, and sums cannot be recognised without their ledger."""
    database = nodes[0].settings["database"]
    source = [*days(tmp_path, {1: range(50)}), "--key", "id", "--sum", "n"]
    load(nodes[0], *source, "--cluster", "shards")
    nodes[0].raw("TRUNCATE TABLE t_local ON CLUSTER shards")
    assert counts(load(nodes[0], *source, table=table)) == (50, 0, 0)
    nodes[0].raw(f"BACKUP DATABASE {database} ON CLUSTER shards TO File('{database}')")
    nodes[0].raw(f"DROP DATABASE {database} ON CLUSTER shards SYNC", database="default")
    nodes[0].raw(f"RESTORE DATABASE {database} ON CLUSTER shards FROM File('{database}')", database="default")
    summary = load(nodes[1], *source, table=table)
    assert counts(summary) == (0, 50, 0) and summary["exactly_once"]
    assert nodes[1].value("SELECT sum(n) FROM t") == 50


@IN_EACH_KEEPER
def test_another_servers_ledger_is_not_taken_for_a_restored_one(nodes, tmp_path, engine):
    database = nodes[0].settings["database"]
    distribute(nodes, "id", engine)
    load(nodes[0], *days(tmp_path / "a", {1: range(50)}))
    nodes[0].raw(f"BACKUP TABLE {database}.t_local ON CLUSTER shards TO File('{database}')")
    later = days(tmp_path / "b", {1: range(50, 80)})
    load(nodes[0], *later)
    nodes[0].raw("DROP TABLE t_local ON CLUSTER shards SYNC")
    nodes[0].raw(f"RESTORE TABLE {database}.t_local ON CLUSTER shards FROM File('{database}')")
    assert counts(load(nodes[1], *later)) == (30, 0, 0) and nodes[1].rows(IDS) == [[80, 80]]


@pytest.mark.parametrize("work", ["FETCHES", "PULLING REPLICATION LOG"])
@pytest.mark.parametrize("keeper", ["", "auxiliary:"])
def test_a_replica_that_is_behind_is_waited_for(nodes, tmp_path, work, keeper):
    replicate(nodes, "ORDER BY id SETTINGS replicated_deduplication_window = 0", keeper=keeper)
    source = days(tmp_path, {1: range(9)})
    nodes[1].raw(f"SYSTEM STOP {work} t")
    load(nodes[0], *source)
    late = subprocess.Popen([EXECUTABLE, "import", *source, *target(nodes[1])])
    time.sleep(1)
    was_waiting = late.poll() is None
    nodes[1].raw(f"SYSTEM START {work} t")
    assert late.wait() == 0 and was_waiting and nodes[1].rows(IDS) == [[9, 9]]


def test_a_merge_that_is_queued_is_not_waited_for(nodes, tmp_path):
    replicate(nodes)
    for id in range(2):
        load(nodes[0], *days(tmp_path / str(id), {1: [id]}))
    nodes[1].raw("SYSTEM SYNC REPLICA t")
    nodes[1].raw("SYSTEM STOP MERGES t")
    nodes[0].raw("OPTIMIZE TABLE t FINAL")
    nodes[0].raw("ALTER TABLE t UPDATE n = 2 WHERE id = 0", mutations_sync=1)
    assert counts(load(nodes[1], *days(tmp_path / "2", {1: [2]}))) == (1, 0, 0)
    queue = nodes[1].rows(
        "SELECT type FROM system.replication_queue WHERE database = currentDatabase() AND table = 't'"
    )
    assert ["MERGE_PARTS"] in queue and ["MUTATE_PART"] in queue


def test_copies_started_together_on_two_servers(nodes, tmp_path):
    """Each must see the other's claim, which may be only a millisecond old."""
    replicate(nodes, "ORDER BY id SETTINGS replicated_deduplication_window = 0")
    rounds = 100 if IS_THOROUGH else 15
    for id in range(rounds):
        source = days(tmp_path / str(id), {1: [id]})
        copies = [subprocess.Popen([EXECUTABLE, "import", *source, *target(node)]) for node in nodes[:2]]
        assert [copy.wait() for copy in copies] == [0, 0]
    nodes[0].raw("SYSTEM SYNC REPLICA t")
    assert nodes[0].rows(IDS) == [[rounds, rounds]]


def test_a_new_roll_up_on_a_cluster(nodes, tmp_path):
    options = ["--cluster", "shards", "--key", "day,id", "--sum", "n", "--partition-by", "day"]
    for folder, ids in [("a", range(100)), ("b", range(50, 100)), ("b", range(50, 100))]:
        summary = load(nodes[0], *days(tmp_path / folder, {1: ids}), *options)
    assert summary["exactly_once"] and counts(summary) == (0, 50, 0)
    sync(nodes)
    shares = [node.rows("SELECT count(), sum(n) FROM t_local FINAL")[0] for node in nodes]
    assert shares[0] == shares[1] and [sum(pair) for pair in zip(*shares[1:], strict=True)] == [100, 150]
    assert shares[0][0] > 25 < shares[2][0]


@pytest.mark.parametrize("key", ["id", "toInt8(id) - 100", "sipHash64(id)"])
def test_rows_go_where_the_table_would_send_them(nodes, tmp_path, key):
    distribute(nodes, key)
    load(nodes[2], *days(tmp_path, {1: range(99)}))
    ours = nodes[2].rows("SELECT id FROM t_local ORDER BY id")
    nodes[2].raw("INSERT INTO t (day, id) SELECT 2, number FROM numbers(99)", distributed_foreground_insert=1)
    assert nodes[2].rows("SELECT id FROM t_local WHERE day = 2 ORDER BY id") == ours != []


def test_a_shard_dies_during_an_import(servers, nodes, tmp_path):
    distribute(nodes, "rand()")
    source = days(tmp_path, {1: range(500), 2: range(500, 900)})
    with Relay(nodes[0].url, 1, "answering", lambda: servers[2].stop(signal.SIGKILL)) as relay:
        presto_sketch("import", *source, *through(relay, nodes[0]), "--retries", 0, status=1)
    servers[2].start()
    assert counts(load(nodes[1], *source)) == (450, 450, 0)
    sync(nodes)
    assert nodes[0].rows(IDS) == [[900, 900]]


@IN_EACH_KEEPER
def test_replacing_empties_a_shard_with_no_new_rows(nodes, tmp_path, engine):
    distribute(nodes, "id", engine)
    load(nodes[0], *days(tmp_path, {1: range(10), 2: range(10, 20)}))
    assert load(nodes[0], *days(tmp_path / "new", {1: [100]}), "--replace")["partitions_replaced"] == 1
    sync(nodes)
    assert nodes[0].rows("SELECT day, count() FROM t GROUP BY day ORDER BY day") == [[1, 1], [2, 10]]
    assert [node.rows("SHOW TABLES LIKE '%stage%'") for node in nodes] == [[]] * 3


def test_replicas_that_do_not_replicate_are_named(nodes, tmp_path):
    distribute(nodes, "id", "MergeTree")
    summary = load(nodes[0], *days(tmp_path, {1: [1]}))
    assert not summary["exactly_once"] and "do not replicate" in summary["warnings"][-1]


@IN_EACH_KEEPER
def test_the_newest_engine_in_front_of_shards(servers, nodes, tmp_path, engine):
    """Embedded, it cannot hold a replicated table or be a shard."""
    distribute(nodes, "id", engine)
    cluster = (servers[0].folder / "config.d/cluster.xml").read_text().removeprefix("<clickhouse>")
    with official(tmp_path / "server", NEWEST, config=cluster.removesuffix("</clickhouse>")) as server:
        front, database = server.using(database="default"), nodes[0].settings["database"]
        front.raw(f"CREATE TABLE t ({COLUMNS}) ENGINE = Distributed(shards, {database}, t_local, id)")
        source = days(tmp_path / "in", {1: range(10), 2: range(10, 30)})
        with Relay(front.url, 1, "answering") as relay:
            presto_sketch("import", *source, *through(relay, front), "--retries", 0, status=1)
        assert counts(load(front, *source)) == (15, 15, 0)
        nodes[0].raw("ALTER TABLE t_local ON CLUSTER shards DROP PARTITION 1", alter_sync=2)
        assert counts(load(front, *source)) == (10, 20, 0) and front.rows(IDS) == [[30, 30]]
        # The front has no replica of its own to tell it which Keeper to ask.
        shards = front.rows("SELECT DISTINCT shard FROM _presto_ledger_t WHERE kind = 'shard' ORDER BY shard")
        assert shards == [[1], [2]]
