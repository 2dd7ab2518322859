"""T-digests and q-digests through SQL, against real Presto's and Trino's answers."""

import math
import struct

import pytest

from digest_cases import answer, inputs, number, of_kind, queried, rows, sha
from golden_cases import VERDICTS, array, literal
from harness.clickhouse import QueryError

KINDS = {"tdigest": "TDigest", "qdigest": "QDigest"}
TRIMS = [(0, 1), (0, 0.5), (0.1, 0.9), (0.25, 0.75), (0.5, 1), (0.5, 0.501), (0, 0.001), (0.6, 0.4)]


def each(*kinds, where=lambda name, case: True):
    found = {name: it for family in KINDS for name, it in of_kind(family, *kinds).items() if where(name, it)}
    return pytest.mark.parametrize("case", found.values(), ids=list(found))


def is_deterministic(name, case):
    """Presto sorts equal means at random, and no SQL gives Trino a compression."""
    if "/presto/" not in name:
        return not name.endswith("trino/build/compression/200")
    return "ascending" in name or "values" in case["input"] and "zeros" not in name or bool(case["errors"])


@pytest.fixture
def client(server):
    return server.using(max_query_size=10**7, max_threads=1)


@each("build", where=is_deterministic)
@pytest.mark.sampled(3)
def test_build(client, case):
    name = "trinoTDigest" if "/trino/" in case["id"] else f"presto{KINDS[case['family']]}"
    default = {"prestoTDigest": 100, "prestoQDigest": 0.01}.get(name)
    parameter = default if case["parameter"] is None else case["parameter"]
    call = f"{name}With(x, w, {parameter!r})" if default else f"{name}With(x, w)"
    sql = f"SELECT hex({call}) FROM ({rows(case)})"
    if "digest" in case["errors"]:
        with pytest.raises(QueryError, match=rf"Function {name}: .*(must be|cannot hold)|expected an integer"):
            client.raw(sql)
    else:
        assert bytes.fromhex(client.value(sql)) == queried(case)


@each("merge", where=lambda name, case: "/presto/" not in name and not case["errors"])
@pytest.mark.sampled(2)
def test_union(client, case):
    union, digests = f"presto{KINDS[case['family']]}Union", inputs(case)
    for run, order in list(enumerate(case["orders"]))[:2]:
        source = f"(SELECT {array([digests[index] for index in order])} AS digests)"
        sql = (
            f"SELECT hex({union}(d)), any(hex(whole)) FROM (SELECT {union}Of(digests) AS whole, digests FROM {source})"
        )
        [[of_rows, of_array]] = client.rows(sql + " ARRAY JOIN digests AS d")
        assert of_rows == of_array
        assert sha(bytes.fromhex(of_rows)) == (case["answers"]["runs"][run]["sha"] if run else sha(queried(case)))


def exactly(value, value_type):
    if value is None or value_type == "bigint":
        return value and int(value)
    return "nan" if math.isnan(float(value)) else struct.pack("<f" if value_type == "real" else "<d", float(value))


@each("build", "merge", "stored", where=lambda name, case: "values_at_quantiles" in case["answers"])
@pytest.mark.sampled(5)
def test_scalars(client, case):
    prefix, value_type, data = f"presto{KINDS[case['family']]}", case["type"], queried(case)
    last = f", '{value_type}'" if case["family"] == "qdigest" else ""
    shares, probes = list(map(number, case["quantiles"])), [number(it, value_type) for it in case["probes"]]

    def ask(call, values):
        source = f"(SELECT materialize({literal(data)}) AS d, arrayJoin([{', '.join(values)}]) AS x)"
        # As text, since JSON would lose the sign of a zero.
        text = client.text(f"SELECT {prefix}{call} FROM {source}")
        return [None if it == "\\N" else it for it in text.strip("[]").replace(",", "\n").split("\n")]

    asked = {
        "values_at_quantiles": (lambda: ask(f"Quantiles(d, x{last})", [f"[{', '.join(shares)}]"]), value_type),
        "value_at_quantile": (lambda: ask(f"Quantile(d, x{last})", shares), value_type),
        "quantile_at_value": (lambda: ask(f"Rank(d, x{last})", probes), "double"),
        "trimmed_mean": (lambda: ask("TrimmedMean(d, x.1, x.2)", list(map(str, TRIMS))), "double"),
    }
    for name in asked.keys() & case["answers"].keys():
        (get, of_type), theirs = asked[name], answer(case, name)
        for ours, expected in zip(get(), theirs, strict=True):
            is_accident = expected == "NaN" and case["family"] == "tdigest" and len(data) > 46
            assert exactly(ours, of_type) == exactly(expected, of_type) or is_accident, name
    if "scaled_sha" in case["answers"]:
        scaled = client.value(f"SELECT hex({prefix}Scale({literal(data)}, {number(case['scale'])}))")
        scaled = bytearray.fromhex(scaled)
        if case["family"] == "tdigest" and data[0] == 1:
            # Presto 0.284 leaves the sum unscaled.
            [[ours], [unscaled]] = (struct.unpack_from("<d", it, 18) for it in (scaled, data))
            assert exactly(str(ours), "double") == exactly(str(unscaled * float(case["scale"])), "double")
            scaled[18:26] = data[18:26]
        assert sha(scaled) == case["answers"]["scaled_sha"]


@each("malformed")
@pytest.mark.sampled(2)
def test_malformed(client, case):
    prefix, data = f"presto{KINDS[case['family']]}", literal(queried(case))
    verdict = client.value(f"SELECT {prefix}Check({data})")
    assert verdict == VERDICTS[case["id"]]
    for call in [f"{prefix}Union({data})", f"{prefix}Scale({data}, 2)"] * bool(verdict):
        with pytest.raises(QueryError) as refusal:
            client.raw(f"SELECT {call}")
        assert f"Function {call.split('(')[0]}: {verdict}" in str(refusal.value)
