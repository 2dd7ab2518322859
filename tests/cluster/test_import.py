"""Replicated and Distributed tables, on three stock servers and a real ZooKeeper."""

import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from cli import EXECUTABLE, FORCE, counts, days, load, presto_sketch, refusal, target, through, verified, write_csv
from engines import DATABASES, IS_THOROUGH, fresh_database
from harness.clickhouse import NEWEST, Client, official
from model import SEEDS, SUMS, Folder, Model
from relay import Relay, balancer

pytestmark = pytest.mark.sampled(5)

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


@pytest.fixture
def replicated_database(servers):
    """Clients of its two replicas."""
    name = next(DATABASES)
    for index, server in enumerate(servers[:2]):
        server.raw(f"CREATE DATABASE {name} ENGINE = Replicated('/databases/{name}', '1', '{index}')")
    yield [server.using(database=name) for server in servers[:2]]
    for server in servers[:2]:
        server.raw(f"DROP DATABASE {name} SYNC")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [SUMS, []], ids=["sums", "rows"])
@pytest.mark.sampled(10)
def test_life_of_a_replicated_table(replicated_database, tmp_path, options, seed):
    """Its DDL takes no ON CLUSTER, and so no copy or restore of the model's."""
    nodes, options = replicated_database, [*options, "--partition-by", "day"]
    with balancer([node.url for node in nodes]) as url:
        where = {"others": [nodes[1].url, url], "without": ["copy", "save", "restore"]}
        Model(nodes[0], Folder(tmp_path), f"replicated {options} {seed}", options, **where).run()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [[], SUMS], ids=["rows", "sums"])
@pytest.mark.sampled(10)
def test_life_of_a_distributed_table(nodes, tmp_path, options, seed):
    where = {"storage": "t_local ON CLUSTER shards", "others": [node.url for node in nodes[1:]], "without": ["copy"]}
    options = [*options, "--cluster", "shards", "--partition-by", "day"]
    Model(nodes[0], Folder(tmp_path), f"distributed {options} {seed}", options, **where).run()


@pytest.mark.parametrize("kind", ["replicated", "distributed"])
def test_behind_a_load_balancer(nodes, tmp_path, kind):
    if kind == "replicated":
        replicate(nodes, "PARTITION BY intDiv(day, 2) ORDER BY id")
    with balancer([node.url for node in nodes[: 2 if kind == "replicated" else 3]]) as url:
        front, options = Client(url, **nodes[0].settings), ["--cluster", "shards"] * (kind == "distributed")
        assert counts(load(front, *days(tmp_path, {1: range(9), 2: [20], 3: [30]}), *options)) == (11, 0, 0)
        source = days(tmp_path, {1: [1], 2: [21], 4: [40]})
        assert [counts(load(front, *source, "--replace")) for _ in range(3)] == [(3, 1, 0), (0, 4, 0), (0, 4, 0)]
    for node in nodes[:2]:
        node.raw(f"SYSTEM SYNC REPLICA {'t' if kind == 'replicated' else 't_local'}")
        assert node.rows("SELECT id FROM t ORDER BY id") == [[1], [21], [30], [40]]


def sync_file(node, folder, table="t"):
    server = f'[clickhouse]\nurl = "{node.url}"\ndatabase = "{node.settings["database"]}"\nretries = 0\n'
    (folder / "s.toml").write_text(f'{server}[[table]]\nname = "{table}"\nsource = "a"\nhll = ["hll"]\n')
    return folder / "s.toml"


@pytest.mark.parametrize("kind", ["replicated", "distributed"])
@pytest.mark.sampled(1)
def test_a_server_without_the_ledger_does_not_take_the_table_for_new(nodes, tmp_path, kind):
    other = nodes[1 if kind == "replicated" else 2]
    replicate(nodes) if kind == "replicated" else distribute(nodes, "id")
    source = days(tmp_path / "a", {1: range(9)})
    assert load(other, *source, "--dry-run")["rows_added"] == 9
    load(nodes[0], *source)

    assert "no copy of the ledger" in refusal(other, *source, "--dry-run", "--retries", 0)
    assert "no copy of the ledger" in presto_sketch("status", sync_file(other, tmp_path), status=1)[1]
    other.raw(f"SYSTEM SYNC REPLICA {'t' if kind == 'replicated' else 't_local'}")
    assert verified(other, *source)["differences"] == [] and other.rows("SHOW TABLES LIKE '%ledger%'") == []

    assert counts(load(other, *source)) == counts(load(other, *source, "--dry-run")) == (0, 9, 0)
    assert "no run of sync has ended" in presto_sketch("status", sync_file(other, tmp_path))[0]


def test_status_finds_the_ledger_of_a_renamed_replicated_table(nodes, tmp_path):
    replicate(nodes)
    write_csv(tmp_path / "a/f", ["id", "hll"], [[1, "AgwAAA=="]])
    presto_sketch("sync", sync_file(nodes[0], tmp_path))
    nodes[0].raw("RENAME TABLE t TO u")
    file = sync_file(nodes[0], tmp_path, "u")
    assert "UTC: ok; 1 row" in presto_sketch("status", file)[0]
    presto_sketch("sync", file)
    assert "UTC: ok; 0 rows came" in presto_sketch("status", file)[0]


def test_a_replicated_database_gets_replicated_tables(replicated_database, tmp_path):
    first, second = replicated_database
    load(first, *days(tmp_path, {1: range(9), 2: [20]}), "--partition-by", "day")
    load(second, *days(tmp_path, {1: [1]}), "--replace")
    for node in first, first, second:
        node.raw("INSERT INTO t (day, id) VALUES (9, 9)")
    for node in first, second:
        node.raw("SYSTEM SYNC REPLICA t")
        assert node.rows("SELECT id FROM t ORDER BY id") == [[1], [9], [9], [9], [20]]


def test_shards_of_a_replicated_database(servers, tmp_path):
    """Its own cluster sends each row to every replica of a shard."""
    name = next(DATABASES)
    servers[0].raw(
        f"CREATE DATABASE {name} ON CLUSTER shards ENGINE = Replicated('/{name}', '{{shard}}', '{{replica}}')"
    )
    nodes = [server.using(database=name) for server in servers]
    for node in nodes:
        node.raw(f"SYSTEM SYNC DATABASE REPLICA {name}")
    options = ["--cluster", name, "--partition-by", "intDiv(day, 2)", "--replace"]
    load(nodes[0], *days(tmp_path, {1: range(9), 2: range(20, 29), 3: [30]}), *options)
    assert counts(load(nodes[1], *days(tmp_path, {1: [1], 2: [21]}), *options)) == (2, 1, 0)
    assert "is on its first shard" in refusal(nodes[2], tmp_path, "--hll", "hll", *options, "--retries", 0)
    with balancer([node.url for node in nodes]) as url:
        assert counts(load(Client(url, database=name), tmp_path, "--hll", "hll", *options)) == (0, 3, 0)
    for node in nodes:
        node.raw("SYSTEM SYNC REPLICA t_local")
    assert [node.rows("SELECT id FROM t ORDER BY id") for node in nodes] == [[[1], [21], [30]]] * 3
    servers[0].raw(f"DROP DATABASE {name} ON CLUSTER shards SYNC")


@pytest.mark.parametrize("moment", ["sent", "answering", "instead"])
def test_killed_on_one_replica_and_run_again_on_another(nodes, tmp_path, moment):
    replicate(nodes, columns=f"{COLUMNS}, slow UInt8 DEFAULT sleepEachRow(0.5)")
    source = days(tmp_path, {1: [1, 2]})
    with Relay(nodes[0].url, 1, moment, lambda: importer.kill()) as relay:
        importer = subprocess.Popen([EXECUTABLE, "import", *source, *through(relay, nodes[0])])
        importer.wait()
    load(nodes[1], *source)
    relay.deliver_late() if moment == "instead" else relay.wait_for_server()
    assert counts(load(nodes[1], *source)) == (0, 2, 0) and nodes[1].rows(IDS) == [[2, 2]]


@pytest.mark.parametrize("mode", ["throw", "none_only_active"])
def test_a_stopped_replica_does_not_fail_the_run(servers, nodes, tmp_path, mode):
    front = Client(f"{nodes[0].url}/?distributed_ddl_output_mode={mode}" if mode != "throw" else nodes[0].url)
    front.settings = nodes[0].settings
    servers[1].stop()
    try:
        load(
            front, *days(tmp_path, {1: range(9), 2: [20], 3: [30]}), "--cluster", "shards", "--partition-by", "day > 1"
        )
        assert counts(load(front, *days(tmp_path, {1: [1], 2: [21]}), "--replace")) == (2, 1, 0)
    finally:
        servers[1].start()
    # It takes its turn behind the DDL that the replica missed.
    sync(nodes)
    assert nodes[1].rows("SELECT id FROM t ORDER BY id") == [[1], [21], [30]]


def test_a_view_on_the_shards_stops_a_replace(nodes, tmp_path):
    distribute(nodes, "id")
    select = f"SELECT day, count() AS n FROM {nodes[0].settings['database']}.t_local GROUP BY day"
    nodes[0].raw(f"CREATE MATERIALIZED VIEW v ON CLUSTER shards ENGINE = Null AS {select}")
    load(nodes[0], *days(tmp_path, {1: range(10), 2: range(10, 20)}))
    assert "materialized views v" in refusal(nodes[0], *days(tmp_path, {1: [1, 3, 4]}), "--replace")


def test_a_replicated_table_that_drops_rows_is_never_emptied(nodes, tmp_path):
    """It would skip an attached part that equals an earlier one."""
    engine = "ReplicatedReplacingMergeTree('/{database}/t', '{replica}')"
    nodes[0].raw(f"CREATE TABLE t ({COLUMNS}) ENGINE = {engine} ORDER BY (day, id)")
    load(nodes[0], *days(tmp_path, {1: [1]}), "--append")
    for flags in ["--replace"], FORCE, ["--append"]:
        refusal(nodes[0], *days(tmp_path, {1: [2]}), *flags)
    assert nodes[0].rows("SELECT id FROM t") == [[1]]


def test_replicas_share_one_ledger(nodes, tmp_path):
    replicate(nodes, "PARTITION BY day ORDER BY id SETTINGS replicated_deduplication_window = 0")
    source = days(tmp_path, {1: range(500), 2: range(500, 900)})
    copies = [subprocess.Popen([EXECUTABLE, "import", *source, *target(node)]) for node in nodes[:2] * 2]
    assert [copy.wait() for copy in copies] == [0] * 4
    nodes[0].raw("ALTER TABLE t DELETE WHERE day = 2", mutations_sync=2)
    for node in nodes[:2]:
        assert counts(load(node, *source)) == (0, 500, 400) and node.rows(IDS) == [[500, 500]]
    load(nodes[1], *source, *FORCE)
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
def test_another_server_sees_that_a_backup_is_older(nodes, tmp_path, engine):
    database = nodes[0].settings["database"]
    distribute(nodes, "id", engine)
    load(nodes[0], *days(tmp_path / "a", {1: range(50)}))
    nodes[0].raw(f"BACKUP TABLE {database}.t_local ON CLUSTER shards TO File('{database}')")
    later = days(tmp_path / "b", {2: range(50, 80)})
    load(nodes[0], *later)
    nodes[0].raw("DROP TABLE t_local ON CLUSTER shards SYNC")
    nodes[0].raw(f"RESTORE TABLE {database}.t_local ON CLUSTER shards FROM File('{database}')")
    assert counts(load(nodes[1], *later)) == (0, 0, 30)
    assert counts(load(nodes[1], *later, *FORCE)) == (30, 0, 0) and nodes[1].rows(IDS) == [[80, 80]]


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
        load(nodes[0], *days(tmp_path / str(id), {id: [id]}))
    nodes[1].raw("SYSTEM SYNC REPLICA t")
    nodes[1].raw("SYSTEM STOP MERGES t")
    nodes[0].raw("OPTIMIZE TABLE t FINAL")
    nodes[0].raw("ALTER TABLE t UPDATE n = 2 WHERE id = 0", mutations_sync=1)
    assert counts(load(nodes[1], *days(tmp_path / "2", {2: [2]}))) == (1, 0, 0)
    queue = nodes[1].rows(
        "SELECT type FROM system.replication_queue WHERE database = currentDatabase() AND table = 't'"
    )
    assert ["MERGE_PARTS"] in queue and ["MUTATE_PART"] in queue


def test_copies_started_together_on_two_servers(nodes, tmp_path):
    """Each must see the other's claim, which may be only a millisecond old."""
    replicate(nodes, "ORDER BY id SETTINGS replicated_deduplication_window = 0")
    rounds = 100 if IS_THOROUGH else 15
    for id in range(rounds):
        source = days(tmp_path / str(id), {id: [id]})
        copies = [subprocess.Popen([EXECUTABLE, "import", *source, *target(node)]) for node in nodes[:2]]
        assert [copy.wait() for copy in copies] == [0, 0]
    nodes[0].raw("SYSTEM SYNC REPLICA t")
    assert nodes[0].rows(IDS) == [[rounds, rounds]]


def test_a_new_roll_up_on_a_cluster(nodes, tmp_path):
    options = ["--cluster", "shards", "--key", "day,id", "--sum", "n", "--partition-by", "day"]
    for folder, ids in [("a", range(100)), ("b", range(50, 100)), ("b", range(50, 100))]:
        summary = load(nodes[0], *days(tmp_path / folder, {1: ids}), *options, "--append")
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
    added, there, _ = counts(load(nodes[1], *source))
    assert 400 < added == 900 - there < 500
    sync(nodes)
    assert nodes[0].rows(IDS) == [[900, 900]]


@IN_EACH_KEEPER
def test_replacing_empties_a_shard_with_no_new_rows(nodes, tmp_path, engine):
    distribute(nodes, "id", engine)
    load(nodes[0], *days(tmp_path, {1: range(10), 2: range(10, 20)}))
    assert load(nodes[0], *days(tmp_path / "new", {1: [100]}), "--replace", "--days=1")["partitions_replaced"] == 1
    sync(nodes)
    assert nodes[0].rows("SELECT day, count() FROM t GROUP BY day ORDER BY day") == [[1, 1], [2, 10]]
    assert [node.rows("SHOW TABLES LIKE '%stage%'") for node in nodes] == [[]] * 3


def test_replicas_that_do_not_replicate_are_named(nodes, tmp_path):
    distribute(nodes, "id", "MergeTree")
    assert "do not replicate" in refusal(nodes[0], *days(tmp_path, {1: [1]}))


@IN_EACH_KEEPER
def test_the_newest_engine_in_front_of_shards(servers, nodes, tmp_path, engine):
    """Embedded, it cannot hold a replicated table or be a shard."""
    distribute(nodes, "id", engine)
    cluster = (servers[0].folder / "config.d/cluster.xml").read_text().removeprefix("<clickhouse>")
    with official(tmp_path / "server", NEWEST, config=cluster.removesuffix("</clickhouse>")) as server:
        front, database = fresh_database(server), nodes[0].settings["database"]
        nodes[0].raw("ALTER TABLE t_local ON CLUSTER shards ADD COLUMN _load UInt64 MATERIALIZED 0", alter_sync=2)
        front.raw(f"CREATE TABLE t ({COLUMNS}) ENGINE = Distributed(shards, {database}, t_local, id)")
        source = days(tmp_path / "in", {1: range(10), 2: range(10, 30)})
        with Relay(front.url, 1, "answering") as relay:
            presto_sketch("import", *source, *through(relay, front), "--retries", 0, status=1)
        assert counts(load(front, *source)) == (15, 15, 0)
        nodes[0].raw("ALTER TABLE t_local ON CLUSTER shards DROP PARTITION 1", alter_sync=2)
        assert counts(load(front, *source)) == (0, 20, 10) and front.rows(IDS) == [[20, 20]]


@pytest.mark.parametrize("options", [[], ["--key", "day,os"]], ids=["rows", "roll-up"])
def test_a_new_column_reaches_every_server(nodes, tmp_path, options):
    source = [tmp_path, "--hll", "hll", "--cluster", "shards"]
    write_csv(tmp_path / "day=1/f", ["hll"], [["AgwAAA=="]])
    load(nodes[0], *source, *[it.replace(",os", "") for it in options])
    write_csv(tmp_path / "day=2/f", ["os", "hll"], [[os, "AgwAAA=="] for os in "abcdef"])
    assert "ON CLUSTER" in refusal(nodes[1], *source, *options)
    assert counts(load(nodes[1], *source, *options, "--add-columns")) == (6, 1, 0)
    sync(nodes)
    nodes[0].raw("OPTIMIZE TABLE t_local ON CLUSTER shards FINAL")
    for node in nodes:
        assert node.rows("SELECT os FROM t ORDER BY os") == [[os] for os in [*"abcdef", None]]


def test_a_dry_run_waits_for_the_ledger_of_its_replica(nodes, tmp_path):
    replicate(nodes)
    for node in nodes[:2]:
        load(node, *days(tmp_path, {1: [1]}))
    nodes[1].raw("SYSTEM STOP FETCHES _presto_ledger_t")
    source = days(tmp_path, {2: [2]})
    load(nodes[0], *source)
    with ThreadPoolExecutor(1) as pool:
        plan = pool.submit(load, nodes[1], *source, "--dry-run")
        assert not wait([plan], timeout=2).done
        nodes[1].raw("SYSTEM START FETCHES _presto_ledger_t")
        assert counts(plan.result()) == (0, 2, 0)


def test_verify_waits_for_a_replica_that_lags(nodes, tmp_path):
    replicate(nodes)
    load(nodes[0], *days(tmp_path, {1: [1]}))
    nodes[1].raw("SYSTEM SYNC REPLICA t")
    nodes[1].raw("SYSTEM STOP FETCHES t")
    source = days(tmp_path, {2: [2]})
    load(nodes[0], *source)
    with ThreadPoolExecutor(1) as pool:
        report = pool.submit(verified, nodes[1], *source)
        assert not wait([report], timeout=2).done
        nodes[1].raw("SYSTEM START FETCHES t")
        assert report.result()["differences"] == []
