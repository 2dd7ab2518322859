"""The aggregates that end in By give what those without it give."""

import pytest

from golden_cases import cases, inputs, sketch
from harness.clickhouse import QueryError

UNIONS = {"prestoHLLUnion": "h", "prestoKHLLUnion": "p", "prestoSetDigestUnion": "d"}
DIGESTS = {"prestoTDigestUnion": "t", "prestoQDigestUnion": "q", "prestoTDigest": "x", "trinoTDigest": "x"}
DIGESTS |= {"prestoQDigest": "x"}
# Twelve rows for each k, which has 500 + k values in all: from sparse, past both switch points, to dense. The
# keys are mixed, and some have NULL, no sketch or a sketch of nothing.
ROWS = """SELECT k, part, if(part = 11, NULL, toInt32(part * k)) AS x,
    multiIf(part = 11, NULL, part = 10 AND k % 2, prestoHLLEmpty(), prestoHLL(v)) AS h, prestoKHLL(v % 3, v) AS p,
    prestoSetDigest(v) AS d, prestoTDigest(v) AS t, prestoQDigest(v) AS q
    FROM (SELECT number % 24 AS k, intDiv(number, 24) AS i, i % 12 AS part, if(part < 10, i, NULL) AS v
        FROM numbers(24 * 700) WHERE i - 2 * intDiv(i, 12) < 500 + k)
    GROUP BY k, part"""


@pytest.fixture
def rows(db):
    db.raw(f"CREATE TABLE t ENGINE = MergeTree ORDER BY (part, k) SETTINGS index_granularity = 8 AS {ROWS}")
    return db


def same(db, functions, key, clauses, **settings):
    plain = ", ".join(f"hex(MD5({name}({argument})))" for name, argument in functions.items())
    keyed = ", ".join(f"hex(MD5({name}By({argument}, {key})))" for name, argument in functions.items())
    expected = sorted(db.rows(f"SELECT {plain} FROM t {clauses}", **settings))
    assert expected and sorted(db.rows(f"SELECT {keyed} FROM t {clauses}", **settings)) == expected, clauses


def test_the_same_bytes_in_any_blocks_near_the_switch_point(rows):
    forms = rows.rows("SELECT substring(hex(prestoHLLUnionBy(h, k)), 1, 2) FROM t GROUP BY k ORDER BY k")
    assert forms == [["02"]] * 17 + [["03"]] * 7
    for size, threads in [(8, 1), (50, 3), (65536, 1)]:
        same(rows, UNIONS, "k", "GROUP BY k", max_block_size=size, max_threads=threads)


@pytest.mark.parametrize(
    ("key", "clauses"),
    [
        ("0", ""),
        ("NULL", "WHERE k = 99"),
        ("(k, part)", "GROUP BY k"),
        ("(k % 2, k % 3)", "GROUP BY k % 2, k % 3 WITH CUBE"),
        ("(k % 2, k % 3)", "GROUP BY GROUPING SETS ((k % 2), (k % 3))"),
        ("nullIf(k % 3, 1)", "GROUP BY nullIf(k % 3, 1)"),
        ("toLowCardinality(['', 'a', NULL][k % 3 + 1])", "GROUP BY k % 3"),
        ("range(k % 3)", "WHERE part > 8 GROUP BY range(k % 3) HAVING max(k) > 21"),
        ("k", "JOIN (SELECT number % 5 AS part FROM numbers(9)) AS o USING part GROUP BY k"),
        ("k", "ARRAY JOIN range(part % 3) AS a GROUP BY k SETTINGS query_plan_lift_up_array_join = 0"),
        ("k", "GROUP BY k SETTINGS max_bytes_before_external_group_by = 1, group_by_two_level_threshold = 1"),
    ],
)
@pytest.mark.sampled(2)
def test_any_key_that_is_fine_enough(rows, key, clauses):
    same(rows, UNIONS, key, clauses, max_block_size=50)


def test_a_digest_of_one_block_has_the_same_bytes(rows):
    same(rows, DIGESTS, "k", "GROUP BY k", max_threads=1, preferred_block_size_bytes=0)
    for name, options, more in [
        ("prestoTDigest", "x", "part + 1, 20"),
        ("trinoTDigest", "x / 2", "part + 1.5"),
        ("prestoQDigest", "toFloat32(x)", "nullIf(part, 0), 0.3"),
        ("prestoHLLUnion", "h", "0.065"),
    ]:
        both = f"{name}With({options}, {more}) = {name}ByWith({options}, k, {more})"
        assert rows.rows(f"SELECT DISTINCT {both} FROM t GROUP BY k", preferred_block_size_bytes=0) == [[1]], name


def test_a_constant_counts_once_for_each_row(db):
    counts = "prestoSetDigestHashCounts(prestoSetDigestUnionBy((SELECT prestoSetDigest(1)), 0))"
    assert db.value(f"SELECT mapValues({counts}) FROM numbers(25)", max_block_size=10) == [25]
    assert db.value("SELECT prestoQDigestBy(7, 0) = (SELECT prestoQDigestWith(7, 25, 0.01)) FROM numbers(25)") == 1


def test_only_nulls_give_no_sketch(db):
    calls = [f"{name}By(NULL, number)" for name in [*UNIONS, *DIGESTS]]
    assert db.rows(f"SELECT {', '.join(calls)} FROM numbers(3)") == [[""] * len(calls)]


def test_the_rank_errors_of_digests_in_many_blocks(db):
    """The values are the ranks."""
    shares, count = [0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999], 200_000
    values = f"(SELECT toInt64(number * 7919 % {count}) AS x, intDiv(number, 500) AS day FROM numbers({count}))"
    for build, kind, more, limit in [
        ("presto", "T", "", 0.01),
        ("trino", "T", "", 0.01),
        ("presto", "Q", ", 'bigint'", 0.01),
    ]:
        days = f"(SELECT {build}{kind}Digest(x) AS s FROM {values} GROUP BY day)"
        for digest, source in [(f"{build}{kind}DigestBy(x, 0)", values), (f"presto{kind}DigestUnionBy(s, 0)", days)]:
            size = 2000 if source == values else 20
            sql = f"SELECT presto{kind}DigestQuantiles({digest}, {shares}{more}) FROM {source}"
            found = db.value(sql, max_block_size=size, max_threads=1)
            assert max(abs(value / count - share) for value, share in zip(found, shares, strict=True)) < limit, digest


@pytest.mark.parametrize("size", [2, 65536])
def test_every_golden_union(db, size):
    unions = {name: case for name, case in cases("hll_merge").items() if "mismatch" not in name and inputs(case)}
    db.raw("CREATE TABLE t (name String, s String) ENGINE = Log")
    db.insert_strings("t", [(name.encode(), data or b"") for name, case in unions.items() for data in inputs(case)])
    rows = db.rows("SELECT name, hex(prestoHLLUnionBy(s, name)) FROM t GROUP BY name", max_block_size=size)
    assert {name: bytes.fromhex(union) for name, union in rows} == {name: sketch(it) for name, it in unions.items()}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("prestoHLLUnionBy(unhex('09'), number)", "prestoHLLUnionBy: malformed HyperLogLog: unknown tag 9 at offset 0"),
        ("prestoKHLLUnionBy(number, 0)", "UInt64 of argument 1 of aggregate function prestoKHLLUnionBy"),
        ("prestoTDigestBy(toString(number), 0)", "String of argument 1 of aggregate function prestoTDigestBy"),
        ("prestoTDigestByWith(number, 0, 1.5, 100)", "Float64 of argument 3 of aggregate function prestoTDigestBy"),
        ("trinoTDigestByWith(0, 0, number)", "trinoTDigestBy: a weight must be at least 1, not 0"),
        ("prestoQDigestByWith(number, 0, 1, 2.5)", "the accuracy must be above 0 and below 1"),
    ],
)
def test_an_error_names_the_function(server, call, cause):
    with pytest.raises(QueryError, match=cause):
        server.raw(f"SELECT {call} FROM numbers(3)")
