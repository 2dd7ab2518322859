"""sql/unpatched.sql on stock engines. The patched server, which is held to Presto's answers, gives dense forms."""

import random
import re

import pytest

from golden_cases import cases, inputs, literal, sketch
from harness.clickhouse import QueryError

STATE = "AggregateFunction(uniqCombined64(12), UInt64)"
ANSWERS = "hex(prestoHLLFromUniq({0})), prestoHLLUniqCardinality({0})"


def is_ours(data):
    return not data or data[1] == 12


def fill(bare, rows):
    bare.raw("CREATE TABLE source (name String, s String) ENGINE = Memory")
    bare.insert_strings("source", [(name.encode(), data) for name, data in rows])


def dense_answers(patched, data):
    return patched.rows(f"SELECT hex(prestoHLLToDense({literal(data)}) AS d), prestoHLLCardinality(d)")[0]


def test_every_golden_sketch(bare):
    built = {n: c for n, c in cases("hll_build").items() if "sketch" in c["answers"] and is_ours(sketch(c))}
    fill(bare, [(name, sketch(case)) for name, case in built.items()])
    rows = bare.rows(f"SELECT name, {ANSWERS.format('u')} FROM (SELECT name, prestoHLLToUniq(s) AS u FROM source)")
    assert len(rows) == len(built) > 100
    for name, dense, count in rows:
        case = built[name]
        assert (bytes.fromhex(dense), count) == (sketch(case, "p4_sketch"), case["answers"]["p4_cardinality"] or 0), (
            name
        )


def test_every_golden_union_also_after_merges(patched, bare):
    unions = {n: c for n, c in cases("hll_merge").items() if inputs(c) and all(map(is_ours, inputs(c)))}
    fill(bare, [(name, data or b"") for name, case in unions.items() for data in inputs(case)])
    bare.raw(f"CREATE TABLE t (name String, u {STATE}) ENGINE = AggregatingMergeTree ORDER BY name")
    for half in range(2):
        select = f"SELECT name, prestoHLLToUniq(s) FROM source WHERE cityHash64(s) % 2 = {half}"
        bare.raw(f"INSERT INTO t {select}", optimize_on_insert=0)
    expected = sorted([name, *dense_answers(patched, sketch(case))] for name, case in unions.items())
    assert len(expected) > 30
    merged = "SELECT name, uniqCombined64MergeState(12)(u) AS m FROM t GROUP BY name"
    assert sorted(bare.rows(f"SELECT name, {ANSWERS.format('m')} FROM ({merged})")) == expected
    bare.raw("OPTIMIZE TABLE t FINAL")
    assert sorted(bare.rows(f"SELECT name, {ANSWERS.format('u')} FROM t")) == expected


def test_the_whole_range_of_the_estimator(patched, bare):
    """Registers as counts from 1 to 10^18 give them, half with the largest register that there is."""
    rng, sketches = random.Random(1), []
    for step in range(400):
        per_bucket = 2 ** (step / 30 - 8 if step < 360 else 5 + (step - 360) * 1.1)
        draw = lambda: int(per_bucket / rng.expovariate(1) * 2).bit_length() - 1  # noqa: B023, E731
        registers = [min(53, max(0, draw())) for _ in range(4095)] + [53 * (step % 2) or 1]
        base = min(registers)
        deltas = bytes.fromhex("".join(f"{min(r - base, 15):x}" for r in registers))
        over = {bucket: r - base - 15 for bucket, r in enumerate(registers) if r - base > 15}
        words = b"".join(number.to_bytes(2, "little") for number in [len(over), *over])
        sketches.append(bytes([3, 12, base]) + deltas + words + bytes(over.values()))
    fill(bare, [(f"{index:03}", data) for index, data in enumerate(sketches)])
    rows = bare.rows(f"SELECT {ANSWERS.format('u')} FROM (SELECT prestoHLLToUniq(s) AS u FROM source ORDER BY name)")
    assert rows == [dense_answers(patched, data) for data in sketches]


def test_null_constant_and_low_cardinality_arguments(bare):
    one = "unhex('020C010080000000')"
    arguments = ["NULL", "''", one, f"toLowCardinality(materialize({one}))", f"nullIf(materialize({one}), '')"]
    counts = [bare.value(f"SELECT prestoHLLUniqCardinality(prestoHLLToUniq({argument}))") for argument in arguments]
    assert counts == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("lazy", ["enable", "disable"])
@pytest.mark.sampled(2)
def test_bad_bytes_are_refused_or_counted_as_natively(patched, bare, lazy):
    rng = random.Random(2)
    samples = [data for name, case in cases("malformed").items() if "/hll/" in name for data in inputs(case)]
    overflowing = next(s for s in map(sketch, cases("hll_merge").values()) if s[:2] == b"\3\14" and len(s) > 2056)
    for _ in range(30):
        data = bytearray(overflowing)
        data[rng.choice([0, 1, 2, *range(2051, len(data))])] = rng.choice([0, 1, 2, 15, 16, 60, 255])
        samples.append(bytes(data))
    refused = 0
    for data in samples:
        try:
            sql = f"SELECT hex(CAST(prestoHLLToUniq(materialize({literal(data)})), 'String'))"
            state = bare.value(sql, short_circuit_function_evaluation=lazy)
        except QueryError as error:
            refused += 1
            assert re.search(r"Exception: prestoHLLToUniq: (malformed|not a|unsupported)", str(error)), data.hex()
            if data[1:2] == b"\14" and not patched.value(f"SELECT prestoHLLCheck({literal(data)})"):
                assert patched.value(f"SELECT arrayMax(prestoHLLRegisters({literal(data)}))") > 53
        else:
            [answers] = bare.rows(f"WITH CAST(unhex('{state}'), '{STATE}') AS u SELECT {ANSWERS.format('u')}")
            assert answers == dense_answers(patched, data), data.hex()
    assert 20 < refused < len(samples)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("'AgwAAA=='", "base64 or hex"),
        ("unhex('020B010080000000')", "unsupported precision"),
        ("unhex('020C0100')", "truncated"),
        ("unhex('020C02008000000040000000')", "out of order"),
        ("unhex('010010000000010000')", "KHyperLogLog"),
    ],
)
def test_errors_name_the_cause(bare, argument, cause):
    with pytest.raises(QueryError, match=f"Exception: prestoHLLToUniq: [^:]*(: )?[^:]*{cause}"):
        bare.raw(f"SELECT prestoHLLUniqCardinality(prestoHLLToUniq({argument}))")


@pytest.mark.parametrize("state", ["uniqCombined64State(12)(number % 9)", "uniqCombined64State(13)(number)"])
@pytest.mark.parametrize("function", ["prestoHLLUniqCardinality", "prestoHLLFromUniq"])
def test_other_states_are_refused(bare, function, state):
    with pytest.raises(QueryError, match="Exception: not a uniqCombined64"):
        bare.raw(f"SELECT {function}({state}) FROM numbers(100000)")
