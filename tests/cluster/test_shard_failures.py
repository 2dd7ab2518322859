"""A shard is killed, and after a restart and a rerun the rows and answers are exact."""

import time

import pytest

from cli import load, presto_sketch, target
from many import ROWS, assert_exact
from relay import Relay
from shell import run

pytestmark = pytest.mark.sampled(4)

STATE = "AggregateFunction(prestoHLLUnion, String)"


@pytest.mark.parametrize(("service", "moment"), [("shard2", "sending"), ("shard2", "answering"), ("shard1", "sent")])
def test_killed_during_an_import(cluster, shard, source, service, moment):
    table = f"killed_{service}_{moment}"
    cluster.create_sharded(table, "id UInt32, day UInt8, hll String", "id")
    with Relay(shard.url, 2, moment, lambda: cluster.compose("kill", service)) as relay:
        presto_sketch("import", *source, "--url", relay.url, *target(shard, table)[2:], "--retries", 1, status=1)
    cluster.revive(service)
    assert 0 < shard.value(f"SELECT count() FROM {table}") < ROWS
    load(shard, *source, table=table)
    assert_exact(cluster, shard, table)


def test_a_shard_that_lost_its_rows(cluster, shard, source):
    cluster.create_sharded("half", "id UInt32, day UInt8, hll String", "id")
    load(shard, *source, table="half")
    cluster.shards[1].raw("TRUNCATE TABLE half_local")
    assert 0 < load(shard, *source, table="half")["rows_removed"] < ROWS
    load(shard, *source, "--replace", "--replace-by", "", "--force", "--days", "all", table="half")
    assert_exact(cluster, shard, "half")


def test_killed_during_a_background_merge(cluster, shard, source):
    second = cluster.shards[1]
    cluster.create_sharded(
        "merging", f"id UInt32, day UInt8, hll {STATE}", "id", "AggregatingMergeTree ORDER BY (day, id)"
    )
    second.raw("SYSTEM STOP MERGES merging_local")
    for _ in range(2):
        load(shard, *source, table="merging")
    # A merge has to build this index, and so lasts long enough to be hit.
    second.raw("ALTER TABLE merging_local ADD INDEX slow id + sleepEachRow(0.0002) TYPE minmax")
    second.raw("ALTER TABLE merging_local MODIFY SETTING merge_max_block_size = 99, min_age_to_force_merge_seconds = 1")
    [container] = cluster.containers("shard2")
    folder = second.value("SELECT data_paths[1] FROM system.tables WHERE name = 'merging_local'")

    second.raw("SYSTEM START MERGES merging_local")
    deadline = time.monotonic() + 60
    while not second.value("SELECT sum(rows_written) FROM system.merges WHERE table = 'merging_local'"):
        assert time.monotonic() < deadline, "no merge was seen"
    run("docker", "kill", container)
    assert "tmp_merge" in cluster.compose("run", "--rm", "--no-deps", "-T", "shard2", "ls", folder)

    cluster.revive("shard2")
    second.raw("ALTER TABLE merging_local DROP INDEX slow")
    load(shard, *source, table="merging")
    for each in cluster.shards:
        each.raw("OPTIMIZE TABLE merging_local FINAL")
    assert_exact(cluster, shard, "merging", "Merge")


def test_a_random_sharding_key(cluster, shard, source):
    cluster.create_sharded("scattered", "id UInt32, day UInt8, hll String", "rand()")
    assert [load(shard, *source, table="scattered")["rows_added"] for _ in range(2)] == [ROWS, 0]
    assert all(each.value("SELECT count() FROM scattered_local") for each in cluster.shards)
    assert_exact(cluster, shard, "scattered")
