CREATE TABLE t ENGINE = Memory AS SELECT number AS id, toUInt8(number % 2) AS k, toInt64(number + 1) AS x FROM numbers(9);
CREATE TABLE none (d String, n Int64) ENGINE = Memory;
CREATE VIEW digests AS SELECT prestoTDigest(x) AS p, trinoTDigest(x) AS t, prestoQDigest(x) AS q FROM t;

SELECT 'types', toTypeName(prestoTDigestQuantile(p, 0.5)), toTypeName(prestoTDigestQuantiles(p, [0.5])), toTypeName(prestoQDigestQuantile(q, 0.5, 'bigint')), toTypeName(prestoQDigestQuantile(q, 0.5, 'DOUBLE')), toTypeName(prestoQDigestQuantiles(q, [0.5], 'real')) FROM digests;
SELECT 'any order', prestoTDigestQuantiles(p, [1, 0, 0.5]), prestoTDigestQuantiles(t, [1, 0, 0.5]), prestoQDigestQuantiles(q, [1, 0, 0.5], 'bigint') FROM digests;
SELECT 'no quantiles', prestoTDigestQuantiles(p, []), prestoTDigestQuantiles(p, NULL), prestoTDigestQuantile(p, NULL), prestoQDigestRank(q, NULL, 'bigint') FROM digests;
SELECT 'no digest', prestoTDigestQuantile('', 0.5), prestoTDigestRank(NULL, 1), prestoQDigestQuantile('', 0.5, 'real'), prestoQDigestQuantiles('', [0.5], 'real'), prestoTDigestScale('', 2) = '', prestoTDigestConvert(NULL, 'trino');
SELECT 'no rows', prestoTDigest(n) = '', trinoTDigest(n) = '', prestoQDigest(n) = '', prestoTDigestUnion(d) = '', prestoQDigestUnion(d) = '', prestoTDigest(NULL) = '' FROM none;
SELECT 'converted', prestoTDigestConvert(p, 'trino') = t, prestoTDigestConvert(t, 'Presto') = p, prestoTDigestConvert(t, 'trino') = t, prestoTDigestTrimmedMean(t, 0, 1) FROM digests;
SELECT 'scaling keeps the mean', prestoTDigestTrimmedMean(prestoTDigestScale(p, 4), 0, 1), prestoTDigestTrimmedMean(prestoTDigestScale(t, 4), 0, 1) FROM digests;
SELECT 'a bigint keeps its digits', prestoQDigestQuantile(d, 1, 'bigint'), prestoQDigestRank(d, 9007199254740993, 'bigint'), prestoQDigestRank(d, 0, 'bigint') FROM (SELECT prestoQDigest(9007199254740984 + x) AS d FROM t);

SELECT 'numbers are doubles', [prestoTDigest(toUInt8(x)), prestoTDigest(toFloat32(x)), prestoTDigest(toDecimal64(x, 3)), prestoTDigest(toDecimal128(x, 30)), prestoTDigest(toLowCardinality(toNullable(x)))] = arrayWithConstant(5, prestoTDigest(toFloat64(x))) FROM t;
SELECT 'a q-digest keeps the type', prestoQDigest(toInt8(-x)) = prestoQDigest(-x), prestoQDigestQuantile(prestoQDigest(toFloat32(x / 10)), 0.5, 'real'), prestoQDigestQuantile(prestoQDigest(-x / 10), 0.5, 'double') FROM t;
SELECT 'weights', prestoTDigestTrimmedMean(prestoTDigestWith(x, nullIf(k, 0) * 3, 100), 0, 1), prestoTDigestQuantile(trinoTDigestWith(x, if(x = 9, 99.5, 1)), 0.9), prestoQDigestRank(prestoQDigestWith(x, x, 0.01), 9, 'bigint') FROM t;

-- Weights add up, so equal digests must all be kept.
CREATE TABLE rolled (k UInt8, p AggregateFunction(${tdigest}), t AggregateFunction(${tdigest}), q AggregateFunction(${qdigest})) ENGINE = AggregatingMergeTree ORDER BY k;
INSERT INTO rolled SELECT 0, prestoTDigestState(x), trinoTDigestState(x), prestoQDigestState(x) FROM t;
SELECT 'one state', (prestoTDigestMerge(p), trinoTDigestMerge(t), prestoQDigestUnionMerge(q)) = (SELECT p, t, q FROM digests) FROM rolled;
INSERT INTO rolled SELECT 0, prestoTDigestUnionState(p), prestoTDigestUnionState(t), prestoQDigestUnionState(q) FROM digests;
INSERT INTO rolled SELECT 0, prestoTDigestState(100), trinoTDigestState(100), prestoQDigestState(100) FROM numbers(2);
OPTIMIZE TABLE rolled FINAL;
SELECT 'states', count(), prestoTDigestTrimmedMean(prestoTDigestUnionMerge(p), 0, 1), prestoTDigestRank(prestoTDigestUnionMerge(t), 50), prestoQDigestRank(prestoQDigestMerge(q), 100, 'bigint') FROM rolled;

SELECT prestoTDigestUnion(arrayJoin([p, t]) AS d) FROM digests; -- { serverError * 'convert them to one layout with prestoTDigestConvert' }
SELECT prestoTDigestUnionOf([prestoTDigest(x), prestoTDigestWith(x, 1, 200)]) FROM t; -- { serverError * 'build both with the same compression' }
SELECT prestoHLLCardinality(p) FROM digests; -- { serverError * 'not a HyperLogLog but a t-digest' }
SELECT prestoKHLLUnion(t) FROM digests; -- { serverError * 'not a KHyperLogLog but a t-digest' }
SELECT prestoTDigestRank(q, 1) FROM digests; -- { serverError * 'not a t-digest but a q-digest' }
SELECT prestoQDigestUnionOf([prestoSetDigest(1)]); -- { serverError * 'not a q-digest but a SetDigest' }
SELECT prestoTDigestQuantile('AAAAAAAAAPA/AAAAAAAA8D8AAAAAAABZQAAAAAAAAPA/AQAAAAAAAAAAAPA/AAAAAAAA8D8=', 1); -- { serverError * 'base64Decode decodes it' }
SELECT prestoTDigestQuantile(p, 50) FROM digests; -- { serverError * 'between 0 and 1, not 50' }
SELECT prestoTDigestQuantiles(p, [0.5, NULL]) FROM digests; -- { serverError * 'NULL is not a value' }
SELECT prestoTDigestQuantiles(p, 0.5) FROM digests; -- { serverError * 'expected an array of numbers' }
SELECT prestoTDigestScale(p, 0) FROM digests; -- { serverError * 'above 0' }
SELECT prestoTDigestScale(p, 1e308) FROM digests; -- { serverError * 'no valid t-digest' }
SELECT prestoTDigestConvert(p, 'athena') FROM digests; -- { serverError * 'the layout must be' }
SELECT prestoQDigestQuantile(d, 0.5) FROM none; -- { serverError * }
SELECT prestoQDigestQuantile(d, 0.5, 'float') FROM none; -- { serverError * 'the type must be' }
SELECT prestoQDigestQuantile(d, 0.5, d) FROM none; -- { serverError * 'constant' }
SELECT prestoQDigestQuantile(prestoQDigest(1.5), 0.5, 'real'); -- { serverError * 'does not hold reals' }
SELECT prestoQDigestRank(q, 1.5, 'bigint') FROM digests; -- { serverError * 'is not a bigint' }
SELECT prestoQDigest(toUInt64(-1)); -- { serverError * 'does not fit a bigint' }
SELECT prestoQDigest(toDecimal64(n, 2)) FROM none; -- { serverError * 'expected an integer, a Float64 or a Float32' }
SELECT prestoTDigest(d) FROM none; -- { serverError * 'expected a number' }
SELECT prestoTDigestWith(n, 1.5, 100) FROM none; -- { serverError * 'expected an integer' }
SELECT prestoQDigestWith(1, -1, 0.01); -- { serverError * 'a weight must be at least 1, not -1' }
