"""--on-server with --cluster: two shards read the files, and each row ends on one of them."""

import pytest

from cli import counts, load
from harness.clickhouse import install_functions
from harness.s3 import SECRET

pytestmark = pytest.mark.services


@pytest.mark.parametrize("options", [["--key", "dt,id", "--sum", "n"], []], ids=["sums", "rows"])
@pytest.mark.sampled(10)
def test_two_shards(servers, nodes, store, options):
    def put(day, ids):
        select = f"SELECT arrayJoin({list(ids)})::Int32 AS id, 1::Int32 AS n, unhex('020C010042342021') AS hll"
        store.put(f"{store.prefix}/dt={day}/{ids[0]}", nodes[0].raw(f"{select} FORMAT Parquet"))

    def totals():
        nodes[0].raw(f"SYSTEM SYNC REPLICA ON CLUSTER shards {nodes[0].settings['database']}.t_local")
        assert nodes[0].value("SELECT uniqExact(_shard_num) FROM t") == 2
        return nodes[1].rows("SELECT uniqExact(id), sum(n) FROM t")[0]

    def reads():
        event = "SELECT sum(value) FROM system.events WHERE event = 'S3GetObject'"
        return [servers[0].value(event) + servers[1].value(event), servers[2].value(event)]

    install_functions(servers[0], "--cluster", "shards")
    for number in range(16):
        put(number % 2, range(number * 10, number * 10 + 10))
    source = [f"s3://lake/{store.prefix}", "--hll", "hll", "--on-server", "--cluster", "shards", *options]
    before = reads()
    assert counts(load(nodes[0], *source, "--partition-by", "dt")) == (160, 0, 0) and totals() == [160, 160]
    # A server takes files as it gets to them, so a busy one may find none left.
    for tries_left in reversed(range(10)):
        if all(now > then for now, then in zip(reads(), before, strict=True)):
            break
        assert tries_left, "one shard reads everything"
        load(nodes[0], *source, "--dry-run", table="u")
    nodes[2].raw("ALTER TABLE t_local DROP PARTITION 1")
    _, there, removed = counts(load(nodes[2], *source))
    assert 0 < removed < 80 and removed + there == 160 and totals() == [there, there]
    put(1, [10])
    assert load(nodes[0], *source, "--replace", "--force", "--days", "all")["days_replaced"] == [
        "dt=1"
    ] and totals() == [151, 151]
    assert not any(SECRET in (server.folder / "server.log").read_text(errors="replace") for server in servers)
