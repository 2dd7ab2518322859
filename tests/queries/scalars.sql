CREATE TABLE t ENGINE = Memory AS SELECT prestoHLL(number) AS h, prestoKHLL(number % 4, number) AS k FROM numbers(5);

SELECT 'types', toTypeName(prestoHLLCardinality(h)), toTypeName(prestoHLLRegisters(h)), toTypeName(prestoHLLBounds(h, 2)), toTypeName(prestoKHLLUniquenessDistribution(k)) FROM t;
SELECT 'no sketch', prestoHLLCardinality(''), prestoHLLToDense(''), prestoHLLRegisters(''), prestoHLLBounds('', 2), prestoHLLCheck('');
SELECT 'no sketch', prestoKHLLCardinality(''), jaccard_index('', k), intersection_cardinality('', k), prestoKHLLContainment('', k), reidentification_potential('', 1), uniqueness_distribution('', 2), prestoKHLLCheck('') FROM t;
SELECT 'NULL', prestoHLLCardinality(NULL), merge_hll(NULL), prestoHLLRegisters(NULL), prestoHLLEmpty(NULL), jaccard_index(k, NULL), reidentification_potential(k, NULL), uniqueness_distribution(NULL) FROM t;
SELECT 'empty arrays', merge_hll([]), merge_hll([NULL]), merge_khll(['', NULL]), prestoHLLCardinality(merge_hll([NULL, h, ''])) FROM t;
SELECT 'arrays by row', prestoHLLCardinality(merge_hll(arrayMap(i -> toLowCardinality(arrayReduce('prestoHLL', [i])), range(number)))) FROM numbers(3);
SELECT 'a long block', countIf(prestoHLLCardinality(s) != n), count() > 2048 FROM (SELECT prestoHLL(number) AS s, count() AS n FROM numbers(9000) GROUP BY cityHash64(number) % 2500);
SELECT 'by row', number, reidentification_potential(k, number), uniqueness_distribution(k, nullIf(number, 1)) FROM t, numbers(3) AS n ORDER BY number;
SELECT 'a huge threshold', reidentification_potential(k, 18446744073709551615) FROM t;
SELECT 'constant', isConstant(prestoHLLEmpty()), isConstant(prestoHLLCardinality(prestoHLLEmpty(0.1)));
SELECT 'registers', prestoHLLRegisters(unhex('0304020F000000000000F001000E0003'));
WITH prestoHLLBounds(prestoHLL(number), 2) AS b SELECT 'bounds', b.lower < 100000, b.upper > 100000, b.upper - b.lower < 7000 FROM numbers(100000);

-- Bad bytes that a query has set aside must not fail it.
CREATE TABLE mixed (id UInt8, s String, low LowCardinality(String)) ENGINE = MergeTree ORDER BY id;
INSERT INTO mixed SELECT number, if(number = 1, 'AgwAAA==', h) AS s, s FROM t, numbers(3) AS n;
SELECT 'find', id, prestoHLLCheck(s) AS problem FROM mixed WHERE problem != '';
SELECT 'filter', sum(prestoHLLCardinality(s)), sum(prestoHLLCardinality(low)), prestoHLLCardinality(prestoHLLUnion(low)) FROM mixed WHERE prestoHLLCheck(low) = '';
SELECT 'under NULL', sum(prestoHLLCardinality(nullIf(s, 'AgwAAA=='))) FROM mixed;
SELECT 'short circuit', groupArray(if(prestoHLLCheck(s) = '', prestoHLLCardinality(s), 0)) FROM mixed;
SELECT '-If', prestoHLLCardinality(prestoHLLUnionIf(s, prestoHLLCheck(s) = '')) FROM mixed;

SELECT prestoHLLUnion(s) FROM mixed; -- { serverError INCORRECT_DATA 'prestoHLLUnion: not a HyperLogLog but base64 text' }
SELECT prestoHLLCardinality(hex(h)) FROM t; -- { serverError INCORRECT_DATA 'hex text' }
SELECT prestoHLLCardinality(k) FROM t; -- { serverError INCORRECT_DATA 'but a KHyperLogLog' }
SELECT prestoKHLLUnion(h) FROM t; -- { serverError INCORRECT_DATA 'but a HyperLogLog' }
