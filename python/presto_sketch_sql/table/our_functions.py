"""Our functions that Presto has too. scripts/generate writes this file from rust/functions."""

from typing import NamedTuple


class Function(NamedTuple):
    name: str
    presto: str
    kind: str
    is_aggregate: bool
    has_keyed_form: bool
    # What each argument takes, and how many of them are not optional.
    arguments: list[str]
    needed: int
    # How many of ClickHouse's parameters Presto takes, as its last arguments.
    parameters: int
    result: str


# fmt: off
FUNCTIONS = [
    Function("prestoHLL", "approx_set", "HLL", True, False,
             ["value"], 1, 1, "sketch"),
    Function("prestoHLLUnion", "merge", "HLL", True, True,
             ["sketch"], 1, 0, "sketch"),
    Function("prestoHLLCardinality", "cardinality", "HLL", False, False,
             ["sketch"], 1, 0, "UInt64"),
    Function("prestoHLLUnionOf", "merge_hll", "HLL", False, False,
             ["sketches"], 1, 0, "sketch"),
    Function("prestoHLLEmpty", "empty_approx_set", "HLL", False, False,
             ["number"], 0, 0, "sketch"),
    Function("prestoApproxDistinct", "approx_distinct", "HLL", True, False,
             ["value"], 1, 1, "UInt64"),
    Function("prestoKHLL", "khyperloglog_agg", "KHLL", True, False,
             ["value", "value"], 2, 0, "sketch"),
    Function("prestoKHLLUnion", "merge", "KHLL", True, True,
             ["sketch"], 1, 0, "sketch"),
    Function("prestoKHLLUnionOf", "merge_khll", "KHLL", False, False,
             ["sketches"], 1, 0, "sketch"),
    Function("prestoKHLLCardinality", "cardinality", "KHLL", False, False,
             ["sketch"], 1, 0, "Int64"),
    Function("prestoKHLLIntersectionCardinality", "intersection_cardinality", "KHLL", False, False,
             ["sketch", "sketch"], 2, 0, "Int64"),
    Function("prestoKHLLJaccardIndex", "jaccard_index", "KHLL", False, False,
             ["sketch", "sketch"], 2, 0, "Float64"),
    Function("prestoKHLLUniquenessDistribution", "uniqueness_distribution", "KHLL", False, False,
             ["sketch", "integer"], 1, 0, "Map(Float64)"),
    Function("prestoKHLLReidentificationPotential", "reidentification_potential", "KHLL", False, False,
             ["sketch", "integer"], 2, 0, "Float64"),
    Function("prestoSetDigest", "make_set_digest", "SetDigest", True, False,
             ["value"], 1, 0, "sketch"),
    Function("prestoSetDigestUnion", "merge_set_digest", "SetDigest", True, True,
             ["sketch"], 1, 0, "sketch"),
    Function("prestoSetDigestCardinality", "cardinality", "SetDigest", False, False,
             ["sketch"], 1, 0, "Int64"),
    Function("prestoSetDigestIntersectionCardinality", "intersection_cardinality", "SetDigest", False, False,
             ["sketch", "sketch"], 2, 0, "Int64"),
    Function("prestoSetDigestJaccardIndex", "jaccard_index", "SetDigest", False, False,
             ["sketch", "sketch"], 2, 0, "Float64"),
    Function("prestoSetDigestHashCounts", "hash_counts", "SetDigest", False, False,
             ["sketch"], 1, 0, "Map(Int16)"),
    Function("prestoTDigest", "tdigest_agg", "TDigest", True, True,
             ["number", "integer"], 1, 1, "sketch"),
    Function("trinoTDigest", "tdigest_agg", "TDigest", True, True,
             ["number", "number"], 1, 0, "sketch"),
    Function("prestoTDigestUnion", "merge", "TDigest", True, True,
             ["sketch"], 1, 0, "sketch"),
    Function("prestoTDigestUnionOf", "merge_tdigest", "TDigest", False, False,
             ["sketches"], 1, 0, "sketch"),
    Function("prestoTDigestQuantile", "value_at_quantile", "TDigest", False, False,
             ["sketch", "number"], 2, 0, "Float64"),
    Function("prestoTDigestQuantiles", "values_at_quantiles", "TDigest", False, False,
             ["sketch", "numbers"], 2, 0, "Array(Float64)"),
    Function("prestoTDigestRank", "quantile_at_value", "TDigest", False, False,
             ["sketch", "number"], 2, 0, "Float64"),
    Function("prestoTDigestTrimmedMean", "trimmed_mean", "TDigest", False, False,
             ["sketch", "number", "number"], 3, 0, "Float64"),
    Function("prestoTDigestScale", "scale_tdigest", "TDigest", False, False,
             ["sketch", "number"], 2, 0, "sketch"),
    Function("prestoQDigest", "qdigest_agg", "QDigest", True, True,
             ["value", "integer"], 1, 1, "sketch"),
    Function("prestoQDigestUnion", "merge", "QDigest", True, True,
             ["sketch"], 1, 0, "sketch"),
    Function("prestoQDigestQuantile", "value_at_quantile", "QDigest", False, False,
             ["sketch", "number", "type"], 3, 0, "T"),
    Function("prestoQDigestQuantiles", "values_at_quantiles", "QDigest", False, False,
             ["sketch", "numbers", "type"], 3, 0, "Array(T)"),
    Function("prestoQDigestRank", "quantile_at_value", "QDigest", False, False,
             ["sketch", "number", "type"], 3, 0, "Float64"),
    Function("prestoQDigestScale", "scale_qdigest", "QDigest", False, False,
             ["sketch", "number"], 2, 0, "sketch"),
]
