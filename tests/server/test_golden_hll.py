"""HyperLogLog through SQL, against real Presto's and Trino's answers."""

import pytest

from golden_cases import array, cases, column, inputs, literal, sketch
from harness.clickhouse import QueryError

# In ClickHouse a varbinary is a String, and so is hashed as a varchar.
BUILDS = [name for name in cases("hll_build") if not name.endswith("/varbinary")]
LONG = {"max_query_size": 10**7}


@pytest.mark.parametrize("name", BUILDS)
def test_build(server, name):
    case = cases("hll_build")[name]
    recipe, error = case["input"], case["max_standard_error"]
    function = "prestoHLL" if error is None else f"prestoHLL({error!r})"
    sql = f"SELECT hex({function}({column(recipe, 'x')})) FROM numbers_mt({recipe['rows']})"
    if "sketch" in case["errors"]:
        with pytest.raises(QueryError, match="prestoHLL.*(Cast it|must be between)"):
            server.raw(sql)
        return

    for threads, block in [(1, 65536), (3, max(7, recipe["rows"] // 50))]:
        assert bytes.fromhex(server.value(sql, max_threads=threads, max_block_size=block, **LONG)) == sketch(case)
    scalars = "prestoHLLCardinality(s), hex(prestoHLLToDense(s) AS dense), prestoHLLCardinality(dense)"
    [[count, dense, dense_count]] = server.rows(f"WITH {literal(sketch(case))} AS s SELECT {scalars}")
    answers = case["answers"]
    assert (count, dense_count) == (answers["cardinality"] or 0, answers["p4_cardinality"] or 0)
    assert bytes.fromhex(dense) == sketch(case, "p4_sketch")


@pytest.mark.parametrize("name", cases("hll_merge"))
def test_merge(server, name):
    case = cases("hll_merge")[name]
    sketches = inputs(case)
    rows = f"(SELECT arrayJoin({array(sketches)}) AS s)"
    for union, source in [
        ("prestoHLLUnion(s)", rows),
        ("prestoHLLUnionMerge(s)", f"(SELECT initializeAggregation('prestoHLLUnionState', s) AS s FROM {rows})"),
        (f"merge_hll({array(sketches)})", "system.one"),
    ]:
        sql = f"SELECT hex({union} AS u), prestoHLLCardinality(u) FROM {source}"
        if "/mismatch/" in name and "empty" not in name:
            with pytest.raises(QueryError, match=r"precision \d+ .* and precision \d+ .*prestoHLLUnion\(0\."):
                server.raw(sql)
            continue
        [[merged, count]] = server.rows(sql, **LONG)
        if "/mismatch/" in name:
            # Presto's answer depends on the order here. Ours is the sketch that is not empty.
            assert bytes.fromhex(merged) == max(sketches, key=len)
        else:
            assert (bytes.fromhex(merged), count) == (sketch(case), case["answers"]["cardinality"] or 0)


@pytest.mark.parametrize("name", [name for name in cases("malformed") if "/hll/" in name])
def test_malformed(server, name):
    case = cases("malformed")[name]
    [data] = inputs(case)
    verdict = server.value(f"SELECT prestoHLLCheck({literal(data)})")
    for function, sql in [
        ("prestoHLLCardinality", f"SELECT prestoHLLCardinality({literal(data)})"),
        ("prestoHLLUnion", f"SELECT prestoHLLCardinality(prestoHLLUnion({literal(data)}))"),
    ]:
        if not verdict:
            assert server.value(sql) == (case["answers"]["cardinality"] if data else 0)
            continue
        with pytest.raises(QueryError, match=r"at offset \d+") as refusal:
            server.raw(sql)
        assert refusal.value.code == "INCORRECT_DATA"
        assert f"Function {function}: {verdict}" in str(refusal.value)
