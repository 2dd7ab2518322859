-- Parts of the functions that need the helper. An option that is not given is ''.

-- Is '', or throws. `expected` completes the message.
CREATE OR REPLACE FUNCTION prestoHLL_expect AS (type_name, pattern, place, expected) ->
    prestoHLL_require(match(type_name, pattern), concat('Illegal type ', type_name, ' of argument ', place, ': expected ', expected));

CREATE OR REPLACE FUNCTION prestoHLL_checkedSketch AS (operation, type_name) -> concat(operation, prestoHLL_expect(
    type_name,
    '^(LowCardinality\\(|Nullable\\(|SimpleAggregateFunction\\(\\w+, )*(String|Nothing)',
    concat('1 of aggregate function ', operation),
    'a String of Presto\'s bytes. To merge states, add the -Merge suffix'));

-- The argument's type, outside of any GROUP BY. ClickHouse prints this call if the argument is itself an aggregate.
CREATE OR REPLACE FUNCTION prestoHLL_typeOf AS (sketch) ->
    toTypeName(anyIf(sketch, empty('if an alias has the name of this column, rename the alias')));

-- Is '', or throws where `cardinality` takes a String, as from 26.5. ClickHouse drops the other branch of a constant `if`
-- only when that is not valid, so the type tells.
CREATE OR REPLACE FUNCTION prestoHLL_checkAlias AS (spelling, ours, kind) -> prestoHLL_require(
    toTypeName(if(1, 0, cardinality(''))) != 'UInt64',
    concat(
        'On this server cardinality gives a sketch\'s length in bytes, so ', spelling, ' is refused. Write ', ours,
        ', and count with presto', kind, 'Cardinality'));

-- An integer keeps all of its digits, and any other number becomes a double.
CREATE OR REPLACE FUNCTION prestoHLL_numberText AS (value) ->
    if(match(toTypeName(value), 'Int'), toString(value), toString(toFloat64(value)));

-- The type that a constant chooses.
CREATE OR REPLACE FUNCTION prestoHLL_chosen AS (word, words, types, caller) -> concat(
    types[indexOf(words, lower(word))],
    prestoHLL_require(
        has(words, lower(word)),
        concat('Function ', caller, ': the type must be \'bigint\', \'double\' or \'real\', not ', word)));

CREATE OR REPLACE FUNCTION prestoHLL_optionalPrecision AS (error, caller) ->
    prestoHLL_precision(toFloat64(if(empty(toString(error)), '0.01625', toString(error))), caller);

-- HyperLogLogs from values. One more bit of K than a stored state has keeps the list past Presto's switch point.

-- NULL adds the key 0, which the helper drops. The -If combinator would take twice as long.
CREATE OR REPLACE FUNCTION prestoHLL_roomyState AS (value, is_present, k) ->
    CAST(uniqCombined64State(k)(if(is_present, value, 0)), 'String');

CREATE OR REPLACE FUNCTION prestoHLL_roomyBits AS (p) -> toUInt8(greatest(p + 3, 12));

CREATE OR REPLACE FUNCTION prestoHLL_buildAt AS (operation, x, error, p, k) -> prestoHLL_call(
    operation, [toString(error)], [prestoHLL_roomyState(prestoHLL_valueOf(prestoHLL_hash(x, 'prestoHLL'), p, k), isNotNull(x), k)]);

CREATE OR REPLACE FUNCTION prestoHLL_buildWith AS (operation, x, error, p) ->
    prestoHLL_buildAt(operation, x, error, p, prestoHLL_roomyBits(p));

CREATE OR REPLACE FUNCTION prestoHLL_ofValues AS (operation, x, error) ->
    prestoHLL_buildWith(operation, x, error, prestoHLL_optionalPrecision(error, operation));

-- The helper counts a state, so a view need not hold the bias tables.
CREATE OR REPLACE FUNCTION prestoHLLUniqCardinality AS (state) -> arrayMap(
    (_bytes, _type) -> reinterpretAsUInt64(nullIf(prestoHLL_call('count', [_type], [_bytes]), '')),
    [CAST(state, 'String')],
    [toTypeName(state)])[1];

-- HyperLogLogs from states. A stored list ends up to four entries before Presto's sparse form does, so the keys are also
-- collected, a little further than that. A dense state adds its first registers, which are the key 0. No list holds it.

CREATE OR REPLACE FUNCTION prestoHLL_keysOrZero AS (b) ->
    reinterpret(substring(b, 3 + (length(b) > 1024), if(prestoHLL_isDenseState(b), 8, intDiv(length(b) - 2, 8) * 8)), 'Array(UInt64)');

-- With fewer keys than these, the merged state is still a list of them.
CREATE OR REPLACE FUNCTION prestoHLL_wholeKeys AS (keys, most) -> arrayMap(
    _whole_key -> reinterpretAsString(_whole_key), if(length(keys) BETWEEN most - 32 AND most - 1 AND NOT has(keys, 0), keys, []));

CREATE OR REPLACE FUNCTION prestoHLL_merged AS (operation, state, error, k, most) -> prestoHLL_call(
    operation,
    [toString(error), prestoHLL_stateType(k), CAST(prestoHLL_mergeAt(state, k), 'String')],
    prestoHLL_wholeKeys(groupUniqArrayArray(most)(prestoHLL_keysOrZero(CAST(state, 'String'))), most));

CREATE OR REPLACE FUNCTION prestoHLL_mergedAt AS (operation, state, error, k) ->
    prestoHLL_merged(operation, state, error, k, toUInt64(exp2(k - 5) + 32));

CREATE OR REPLACE FUNCTION prestoHLL_ofStates AS (operation, state, error) ->
    prestoHLL_mergedAt(operation, state, error, prestoHLL_checkedBits(toTypeName(state), operation));

-- HyperLogLogs from bytes. A query holds its first sketches, up to a sixteenth of max_memory_usage or 512 MiB, and has
-- the helper spread the later ones into states and keys that ClickHouse can merge. The split changes no result.
-- Equal expressions are computed once, so all the aggregates see the same split. The lambda keeps the row counter from
-- stopping filters on their way down to the table.

-- A limit of 0 is none, and wraps to the largest number.
CREATE OR REPLACE FUNCTION prestoHLL_isHeld AS (sketch) ->
    arrayMap(_size -> _size * rowNumberInAllBlocks(), [materialize(greatest(length(sketch), 64))])[1]
        < least(toUInt64(getSetting('max_memory_usage') - 1), 0x200000000) / 16;

CREATE OR REPLACE FUNCTION prestoHLL_spreadPart AS (spread, tag) -> if(startsWith(spread, tag), substring(spread, 10), '');

-- Each use of `spread` copies its SQL, so there are as few as can be. The concat makes a String of a slab that keeps its
-- trailing zeros.
CREATE OR REPLACE FUNCTION prestoHLL_joined AS (operation, sketch, error, spread) -> prestoHLL_call(
    operation,
    [
        toString(error),
        toString(countIf(notEmpty(sketch))),
        toString(groupBitOr(reinterpretAsUInt64(substring(spread, 2, 8)))),
        arrayStringConcat(arrayMap(_merged -> CAST(_merged, 'String'), uniqCombined64MergeStateForEach(12)(arrayMap(
            _slab -> CAST(concat(_slab, ''), 'AggregateFunction(uniqCombined64(12), UInt64)'),
            reinterpret(prestoHLL_spreadPart(spread, '\0'), 'Array(FixedString(3291))'))))),
        CAST(uniqCombined64ArrayState(15)(reinterpret(prestoHLL_spreadPart(spread, '\x01'), 'Array(UInt64)')), 'String'),
        CAST(uniqCombined64ArrayState(19)(reinterpret(prestoHLL_spreadPart(spread, '\x02'), 'Array(UInt64)')), 'String')
    ],
    groupArrayIf(sketch, prestoHLL_isHeld(sketch) AND notEmpty(sketch)));

CREATE OR REPLACE FUNCTION prestoHLL_split AS (operation, sketch, error) -> prestoHLL_joined(
    operation, sketch, error, if(prestoHLL_isHeld(sketch) OR empty(sketch), '', prestoHLL_call('spread', [toString(error)], [sketch])));

CREATE OR REPLACE FUNCTION prestoHLL_present AS (sketch) -> ifNull(toString(sketch), '');

CREATE OR REPLACE FUNCTION prestoHLL_ofSketches AS (operation, sketch, error) ->
    prestoHLL_split(prestoHLL_checkedSketch(operation, prestoHLL_typeOf(sketch)), prestoHLL_present(sketch), error);

CREATE OR REPLACE FUNCTION prestoHLL_stateOfSketches AS (operation, sketch, error) -> CAST(
    prestoHLL_ofSketches(operation, sketch, error),
    prestoHLL_stateType(greatest(prestoHLL_optionalPrecision(error, operation) + 2, 12)));

-- The other kinds' aggregates hold their inputs.

CREATE OR REPLACE FUNCTION prestoHLL_ofAllSketches AS (operation, sketch) ->
    prestoHLL_call(prestoHLL_checkedSketch(operation, prestoHLL_typeOf(sketch)), [], groupArray(prestoHLL_present(sketch)));

-- Presto hashes a varchar y twice.
CREATE OR REPLACE FUNCTION prestoHLL_khllHashAs AS (y, target) ->
    prestoHLL_murmur(if(target = 'String', xxHash64(prestoHLL_cast(y, target)), reinterpretAsUInt64(prestoHLL_cast(y, target))));

CREATE OR REPLACE FUNCTION prestoHLL_khllPair AS (x, y) -> arrayMap(
    (_x_hash, _y) -> bitOr(toUInt128(_x_hash), bitShiftLeft(toUInt128(prestoHLL_khllHashAs(
        _y,
        concat(prestoHLL_hashedAs(toTypeName(_y)), prestoHLL_require(
            match(prestoHLL_hashedAs(toTypeName(_y)), 'Int|String'),
            concat(
                'Illegal type ', toTypeName(_y), ' of argument 2 of aggregate function prestoKHLL: ',
                'Presto hashes y only as bigint or varchar. Cast it with toInt64 or toString, as the Presto query did'))))), 64)),
    prestoHLL_hash(x, 'prestoKHLL'),
    [y])[1];

CREATE OR REPLACE FUNCTION prestoHLL_pairsAsText AS (pairs) -> arrayMap(_pair -> reinterpretAsString(_pair), pairs);

CREATE OR REPLACE FUNCTION prestoHLL_khllOfValues AS (operation, x, y, k, buckets) -> prestoHLL_call(
    operation,
    [toString(k), toString(buckets)],
    prestoHLL_pairsAsText(groupUniqArrayIf(prestoHLL_khllPair(x, y), isNotNull(x) AND isNotNull(y))));

-- A KHyperLogLog keeps the 4,096 smallest hashes of x, as signed numbers. With `distinct_x` different ones, those lie in
-- the lowest 4096 / distinct_x of the range. 15% more is nine standard deviations, and the helper checks that it was enough.
CREATE OR REPLACE FUNCTION prestoHLL_khllBelow AS (x, y, is_present, is_low) -> prestoHLL_call(
    'prestoKHLLBounded',
    [toString(max(is_present AND NOT is_low))],
    prestoHLL_pairsAsText(groupUniqArrayIf(if(is_low, prestoHLL_khllPair(x, y), 0), is_present AND is_low)));

CREATE OR REPLACE FUNCTION prestoKHLLBounded AS (x, y, distinct_x) -> prestoHLL_khllBelow(
    x,
    y,
    isNotNull(x) AND isNotNull(y),
    toFloat64(bitXor(prestoHLL_hash(x, 'prestoKHLL')[1], 0x8000000000000000)) <= 1.15 * 4096 * exp2(64) / greatest(ifNull(distinct_x, 0), 1));

-- Values as Presto holds them, for approx_distinct and make_set_digest. `is_distinct` says which.

CREATE OR REPLACE FUNCTION prestoHLL_hashOfHeld AS (held, is_distinct) ->
    if(is_distinct, xxHash64(held), prestoHLL_murmur(held));

-- Each is one of the engine's words, once it is widened and a time is scaled.
CREATE OR REPLACE FUNCTION prestoHLL_wordType AS (type_name) -> multiIf(
    match(type_name, '^U?Int(8|16|32)$'), type_name,
    match(type_name, '^(Date32|Float32|Decimal\\(\\d,)'), 'Int32',
    match(type_name, '^DateTime(\\(|$)'), 'UInt32',
    type_name = 'Date', 'UInt16',
    'Int64');

-- Presto counts milliseconds. A finer time can only be Trino's, which counts microseconds.
CREATE OR REPLACE FUNCTION prestoHLL_tickLength AS (type_name) -> toInt64(if(
    startsWith(type_name, 'DateTime'),
    [1000, 100, 10, 1, 100, 10, 1][1 + toUInt8OrZero(extract(type_name, '^DateTime64\\((\\d)'))],
    1));

CREATE OR REPLACE FUNCTION prestoHLL_word AS (value, type_name, is_distinct) -> if(
    if(is_distinct AND startsWith(type_name, 'Float'), value != value, 0),
    toInt64(if(type_name = 'Float32', 0x7FC00000, 0x7FF8000000000000)),
    toInt64(reinterpret(value, prestoHLL_wordType(type_name))) * prestoHLL_tickLength(type_name));

CREATE OR REPLACE FUNCTION prestoHLL_signAndMagnitude AS (wide) ->
    bitOr(toUInt128(abs(wide)), bitShiftLeft(toUInt128(wide < 0), 127));

CREATE OR REPLACE FUNCTION prestoHLL_heldHashAs AS (value, type_name, is_distinct) -> if(
    type_name = 'String',
    prestoHLL_hashOfHeld(toString(value), is_distinct),
    if(
        type_name = 'UUID',
        prestoHLL_hashOfHeld(reinterpretAsUInt128(value), is_distinct),
        if(
            prestoHLL_isLongDecimal(type_name),
            prestoHLL_hashOfHeld(prestoHLL_signAndMagnitude(reinterpretAsInt128(value)), is_distinct),
            prestoHLL_hashOfHeld(prestoHLL_word(value, type_name, is_distinct), is_distinct))));

-- The name of a type without its wrappers. Those that reinterpret does not take become integers.
CREATE OR REPLACE FUNCTION prestoHLL_heldType AS (type_name) -> replaceRegexpOne(
    extract(type_name, '^(?:LowCardinality\\(|Nullable\\(|SimpleAggregateFunction\\(\\w+, )*(\\w+(?:\\([^()]*\\))?)'),
    '^(Nothing|Bool|Date32)$',
    'Int32');

CREATE OR REPLACE FUNCTION prestoHLL_checkedHeldType AS (type_name, caller, is_distinct) -> concat(
    prestoHLL_heldType(type_name),
    prestoHLL_require(
        match(prestoHLL_heldType(type_name), concat(
            '^(U?Int(8|16|32|64)$|Float32|String|UUID|Date$|DateTime(\\(|$)|DateTime64\\([0-6]|Decimal\\(([12]?\\d|3[0-8]),',
            if(is_distinct, '|Float64)', ')')))
            AND (is_distinct OR prestoHLL_family(type_name) != 'Bool'),
        concat(
            'Illegal type ', type_name, ' of argument 1 of aggregate function ', caller, ': ',
            if(
                is_distinct,
                'it has no equal in Presto. Cast it to the type that it had there: an integer, Float32, Float64, a Decimal of up to 38 digits, String, Bool, a date, a time of up to 6 digits or UUID',
                'Presto makes no SetDigest of it. Cast it as the Presto query did, to an integer, Float32, a Decimal of up to 38 digits, String, a date, a time of up to 6 digits or UUID'))));

-- An array of the one hash. That of NULL means nothing.
CREATE OR REPLACE FUNCTION prestoHLL_heldHash AS (x, caller, is_distinct) -> arrayMap(
    _held -> prestoHLL_heldHashAs(_held, toTypeName(_held), is_distinct),
    arrayMap(
        _given -> assumeNotNull(prestoHLL_cast(_given, prestoHLL_checkedHeldType(toTypeName(_given), caller, is_distinct))),
        [x]));

-- A count needs each prefix's run of zeros, and a key for each prefix, but no order among the other bits. So this key is
-- that of prestoHLL_key with those bits left unreversed, which takes half as many steps. `top` is the highest bit of `rest`.
CREATE OR REPLACE FUNCTION prestoHLL_countKeyOf AS (hash, rest, top, p, k) -> bitOr(
    bitOr(bitShiftRight(hash, toUInt8(64 - p)), bitShiftLeft(toUInt64(1), p)),
    bitShiftLeft(bitShiftLeft(bitOr(bitShiftRight(bitXor(rest, top), toUInt8(37 + p)), 1), toUInt8(k - 1)), bitCount(-top)));

CREATE OR REPLACE FUNCTION prestoHLL_countKey AS (hash, rest, p, k) -> prestoHLL_countKeyOf(hash, rest, roundToExp2(rest), p, k);

CREATE OR REPLACE FUNCTION prestoHLL_countWith AS (operation, x, error, p, k) -> reinterpretAsUInt64(prestoHLL_call(
    operation,
    [toString(error)],
    [prestoHLL_roomyState(
        arrayMap(_key -> prestoHLL_unhashed(_key), arrayMap(
            _h -> prestoHLL_countKey(_h, bitOr(bitShiftLeft(_h, p), 2), p, k), prestoHLL_heldHash(x, operation, 1)))[1],
        isNotNull(x),
        k)]));

CREATE OR REPLACE FUNCTION prestoHLL_countAt AS (operation, x, error, p) ->
    prestoHLL_countWith(operation, x, error, p, prestoHLL_roomyBits(p));

CREATE OR REPLACE FUNCTION prestoHLL_countOfValues AS (operation, x, error) ->
    prestoHLL_countAt(operation, x, error, prestoHLL_optionalPrecision(if(empty(toString(error)), '0.023', toString(error)), operation));

CREATE OR REPLACE FUNCTION prestoHLL_setDigestOfValues AS (operation, x) -> prestoHLL_call(
    operation,
    [],
    arrayMap(_hash -> reinterpretAsString(_hash), groupArrayIf(prestoHLL_heldHash(x, 'prestoSetDigest', 0)[1], isNotNull(x))));

-- Percentile digests. A row is a value's eight bytes, and those of its weight as a double.

CREATE OR REPLACE FUNCTION prestoHLL_double AS (value) -> if(
    prestoHLL_isLongDecimal(toTypeName(value)),
    JSONExtractFloat(concat(prestoHLL_cast(value, 'String'), 'e0')),
    prestoHLL_cast(value, 'Float64'));

CREATE OR REPLACE FUNCTION prestoHLL_weighted AS (value, weight) ->
    bitOr(toUInt128(reinterpretAsUInt64(value)), bitShiftLeft(toUInt128(reinterpretAsUInt64(prestoHLL_double(weight))), 64));

CREATE OR REPLACE FUNCTION prestoHLL_tDigestOfValues AS (operation, x, weight, compression) -> prestoHLL_call(
    operation, [toString(compression)], prestoHLL_pairsAsText(groupArray(prestoHLL_weighted(prestoHLL_double(x), weight))));

CREATE OR REPLACE FUNCTION prestoHLL_trinosOfValues AS (operation, x, weight) ->
    prestoHLL_tDigestOfValues(operation, x, weight, '');

CREATE OR REPLACE FUNCTION prestoHLL_qValue AS (x) -> prestoHLL_cast(x, if(match(toTypeName(x), 'Float'), 'Float64', 'Int64'));

CREATE OR REPLACE FUNCTION prestoHLL_qDigestOfValues AS (operation, x, weight, accuracy) -> prestoHLL_call(
    operation,
    [toString(accuracy), prestoHLL_family(prestoHLL_typeOf(x))],
    prestoHLL_pairsAsText(groupArray(prestoHLL_weighted(prestoHLL_qValue(x), weight))));

-- The aggregates with a key. For each row the helper answers with a tag, and for a key's first row in a block also with
-- a partial result. keyed.rs has the other side.

CREATE OR REPLACE FUNCTION prestoHLL_keyHash AS (key) -> reinterpretAsFixedString(cityHash64(tuple(key)));

-- ifNull would copy the sketches.
CREATE OR REPLACE FUNCTION prestoHLL_partialUnions AS (call, sketch, key) ->
    prestoHLL_keyedCall(assumeNotNull(CAST(sketch, 'Nullable(String)')), [if(isNull(sketch), NULL, concat(prestoHLL_keyHash(key), call))]);

CREATE OR REPLACE FUNCTION prestoHLL_partialBuilds AS (call, value, weight, key) -> prestoHLL_keyedCall(
    ifNull(concat(prestoHLL_keyHash(key), call, reinterpretAsFixedString(value), reinterpretAsFixedString(prestoHLL_double(weight))), ''),
    []);

CREATE OR REPLACE FUNCTION prestoHLL_checkedKey AS (operation, answer) -> concat(operation, left('', throwIf(
    sum(reinterpretAsUInt64(answer)) != 0,
    'The key of an aggregate whose name ends in By is too coarse: rows of different groups share it. Give it all the keys of GROUP BY, as a tuple. With ARRAY JOIN, also set query_plan_lift_up_array_join = 0, and under a JOIN enable_join_runtime_filters = 0')));

CREATE OR REPLACE FUNCTION prestoHLL_ofPartials AS (operation, answer) ->
    prestoHLL_call(prestoHLL_checkedKey(operation, answer), [], arrayMap(_tagged -> substring(_tagged, 9), groupArrayIf(answer, length(answer) > 8)));

CREATE OR REPLACE FUNCTION prestoHLL_ofPartialHLLs AS (operation, answer, error) ->
    prestoHLL_split(prestoHLL_checkedKey(operation, answer), substring(answer, 9), error);

CREATE OR REPLACE FUNCTION prestoHLL_ofSketchesBy AS (operation, name, sketch, key, error) -> prestoHLL_ofPartialHLLs(
    prestoHLL_checkedSketch(operation, prestoHLL_typeOf(sketch)),
    prestoHLL_partialUnions(concat(name, ',', toString(error)), sketch, key),
    error);

CREATE OR REPLACE FUNCTION prestoHLL_ofAllSketchesBy AS (operation, name, sketch, key) ->
    prestoHLL_ofPartials(prestoHLL_checkedSketch(operation, prestoHLL_typeOf(sketch)), prestoHLL_partialUnions(name, sketch, key));

CREATE OR REPLACE FUNCTION prestoHLL_tDigestOfValuesBy AS (operation, name, x, key, weight, compression) -> prestoHLL_ofPartials(
    operation, prestoHLL_partialBuilds(concat(name, ',', toString(compression)), prestoHLL_double(x), weight, key));

CREATE OR REPLACE FUNCTION prestoHLL_trinosOfValuesBy AS (operation, name, x, key, weight) ->
    prestoHLL_tDigestOfValuesBy(operation, name, x, key, weight, '');

CREATE OR REPLACE FUNCTION prestoHLL_qDigestOfValuesBy AS (operation, name, x, key, weight, accuracy) -> prestoHLL_ofPartials(
    operation,
    prestoHLL_partialBuilds(
        concat(name, ',', toString(accuracy), ',', prestoHLL_family(toTypeName(x))), prestoHLL_qValue(x), weight, key));
