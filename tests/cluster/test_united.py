"""A roll-up of KHyperLogLogs on official shards keeps one sketch for each key."""

import pytest

from cli import load, verified, write_csv
from harness.clickhouse import install_functions


@pytest.mark.sampled(7)
def test_on_replicated_shards(patched, servers, nodes, tmp_path):
    install_functions(servers[0], "--cluster", "shards")
    source = [tmp_path, "--khll", "s", "--key", "k", "--cluster", "shards"]
    for day in (1, 2):
        rows = patched.rows(f"SELECT number % 8 AS k, hex(prestoKHLL(number, 1)) FROM numbers({day}000, 80) GROUP BY k")
        write_csv(tmp_path / f"dt=2024-03-0{day}/f", ["k", "s"], rows)
        [warning] = load(nodes[0], *source, "--append")["warnings"]
        assert warning.startswith("these columns have no place")
    nodes[0].raw(f"SYSTEM SYNC REPLICA ON CLUSTER shards {nodes[0].settings['database']}.t_local")
    counts = "arrayMap(it -> prestoKHLLCardinality(it), finalizeAggregation(s))"
    assert [node.rows(f"SELECT {counts} FROM t") for node in nodes] == [[[[20]]] * 8] * 3
    verified(nodes[0], *source)
