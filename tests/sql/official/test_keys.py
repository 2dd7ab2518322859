"""What an official server makes of the key of an aggregate that ends in By."""

import pytest

from harness.clickhouse import QueryError

CALLS = [
    f"presto{kind}UnionBy({column}"
    for kind, column in zip(["HLL", "KHLL", "SetDigest", "TDigest", "QDigest"], "hpdtq", strict=True)
]
CALLS += [f"{name}By(id" for name in ["prestoTDigest", "trinoTDigest", "prestoQDigest"]]


@pytest.fixture
def rows(db):
    """Two blocks of two rows, which start with different groups. So each group gets as many rows as it has."""
    db.raw("""CREATE TABLE t ENGINE = Log AS SELECT number AS id, id IN (1, 2) AS k, prestoHLL(id) AS h,
        prestoKHLL(id, 1) AS p, prestoSetDigest(id) AS d, prestoTDigest(id) AS t, prestoQDigest(id) AS q
        FROM numbers(4) GROUP BY id ORDER BY id""")
    return db.using(max_block_size=2, max_threads=1)


def test_a_key_that_is_too_coarse_is_an_error(rows):
    for call in CALLS:
        assert len(rows.rows(f"SELECT hex({call}, k)) FROM t GROUP BY k")) == 2
        for query in ["SELECT {} FROM t GROUP BY k", "SELECT k FROM t GROUP BY k HAVING notEmpty({})"]:
            with pytest.raises(QueryError, match="The key .* is too coarse"):
                rows.raw(query.format(f"{call}, 0)"))


def test_rows_that_are_repeated_after_the_helper_saw_them_are_an_error(rows):
    with pytest.raises(QueryError, match="also set query_plan_lift_up_array_join = 0"):
        rows.raw("SELECT prestoTDigestBy(id, 0) FROM t ARRAY JOIN range(id) AS a")


def test_a_materialized_view(db):
    db.raw("CREATE TABLE events (k UInt8, x Int64) ENGINE = Null")
    digests = "SELECT k, prestoQDigestBy(x, k) AS q FROM {} GROUP BY k"
    db.raw(f"CREATE MATERIALIZED VIEW v ENGINE = Memory AS {digests.format('events')}")
    source = "(SELECT number % 3 AS k, toInt64(number) AS x FROM numbers(900))"
    db.raw(f"INSERT INTO events SELECT * FROM {source}")
    assert db.raw("SELECT * FROM v ORDER BY k") == db.raw(
        f"SELECT k, prestoQDigest(x) FROM {source} GROUP BY k ORDER BY k"
    )


def test_far_less_memory_than_the_input(db):
    db.raw("CREATE TABLE t ENGINE = Log AS SELECT prestoKHLL(number, 1) AS p FROM numbers(5000)")
    limited = db.using(max_memory_usage=60_000_000, max_threads=1)
    copies = "(SELECT concat((SELECT p FROM t), left('', number)) AS p FROM numbers(2000))"
    assert limited.raw(f"SELECT prestoKHLLUnionBy(p, 0) FROM {copies}", max_block_size=100) == db.raw("SELECT p FROM t")
    median = limited.value("SELECT prestoTDigestQuantile(prestoTDigestBy(number, 0), 0.5) FROM numbers(2000000)")
    assert abs(median - 1_000_000) < 10_000
    for unkeyed in [f"prestoKHLLUnion(p) FROM {copies}", "prestoTDigest(number) FROM numbers(2000000)"]:
        with pytest.raises(QueryError, match="MEMORY_LIMIT_EXCEEDED"):
            limited.raw(f"SELECT {unkeyed}", max_block_size=100)
