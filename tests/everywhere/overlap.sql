CREATE TABLE t ENGINE = Memory AS SELECT n, prestoHLL(x) AS a, prestoHLL(x + n * 3 DIV 4) AS b, prestoHLL(x + n) AS apart, prestoHLLWith(x, 0.005) AS fine
FROM (SELECT arrayJoin([400, 100000]) AS n, toInt64(arrayJoin(range(n))) AS x) GROUP BY n;

-- A quarter of a is in b. The answers are the same on every route and platform.
SELECT 'parts', n, prestoHLLIntersectionCardinality(a, b) AS both, prestoHLLDifferenceCardinality(a, b) AS lost, round(prestoHLLJaccardIndex(a, b), 6),
    both = prestoHLLIntersectionCardinality(b, a), both + lost = prestoHLLCardinality(a) FROM t ORDER BY n;
SELECT 'itself', prestoHLLIntersectionCardinality(a, a) = prestoHLLCardinality(a), prestoHLLDifferenceCardinality(a, a), prestoHLLJaccardIndex(a, a) FROM t;
SELECT 'apart', prestoHLLIntersectionCardinality(a, apart) < n / 100 FROM t;
SELECT 'folded', prestoHLLDifferenceCardinality(fine, a), prestoHLLJaccardIndex(a, fine) FROM t;
SELECT 'sparse in dense', prestoHLLIntersectionCardinality(argMin(a, n), argMax(a, n)), prestoHLLDifferenceCardinality(argMin(a, n), argMax(a, n)) FROM t;
SELECT 'no sketch', prestoHLLIntersectionCardinality(a, ''), prestoHLLDifferenceCardinality(a, '') = prestoHLLCardinality(a), prestoHLLJaccardIndex('', a),
    prestoHLLDifferenceCardinality(a, prestoHLLEmptyWith(0.26)) = prestoHLLCardinality(a), prestoHLLJaccardIndex('', prestoHLLEmpty()) FROM t;
SELECT 'NULL', prestoHLLIntersectionCardinality(a, NULL), prestoHLLJaccardIndex(nullIf(a, a), b), toTypeName(prestoHLLDifferenceCardinality(a, b)) FROM t LIMIT 1;
SELECT prestoHLLJaccardIndex(a, 'x') FROM t; -- { serverError * 'Function prestoHLLJaccardIndex: malformed HyperLogLog' }
