"""Arrays, maps and rows. Where a whole one is NULL, `matching.py` sees to it."""

from dataclasses import replace

from ..datatypes import BIGINT, BOOLEAN, DATE, NULL, Type, array, common
from ..refusal import Unfit
from ..values import Value, integer
from .entry import Call, Group, stopping
from .times import DAY, MONTHS

GROUP = Group("Arrays and maps")
# Trino 434 allows no more.
LONGEST_SEQUENCE = 10_000


def item_sql(value: Value) -> str:
    """As an item of an array, a map or a row."""
    if value.absent or not value.type.can_be_held and value.type.name != "unknown":
        raise Unfit(f"its items are of {value.type}" + ", and may be NULL" * bool(value.absent))
    return f"toBool({value})" if value.type == BOOLEAN else value.sql


def _comparable(items: Value) -> Type:
    """ClickHouse would compare the bits of floats."""
    of = items.type.parts[0]
    if not of.is_ordered or of.is_float or of == NULL:
        raise Unfit(f"it compares items of {of}")
    return of


def _single(of: Type) -> Type:
    if of.is_nested:
        raise Unfit(f"its result would be a {of} that may be NULL")
    return of


def _applied(function: Value, *types: Type) -> tuple[str, Value]:
    """A lambda's SQL up to its body, and the body."""
    head, body = function.constant(*types)
    return str(head), body


@GROUP.rule("array", "-> array; A, ... -> array(A)", form="ARRAY[{all}]", sees_nulls=True)
def _array(call: Call, *items: Value) -> Value:
    return Value(f"[{', '.join(map(item_sql, items))}]", call.to if items else array(NULL))


@GROUP.rule("row", "any, ... -> row", sees_nulls=True)
def _row(call: Call, *items: Value) -> Value:
    return Value(f"tuple({', '.join(map(item_sql, items))})", Type("row", parts=tuple(it.type for it in items)))


@GROUP.rule("field", "row, 'name' -> any", form="{0}.{1}")
@GROUP.rule("subscript", "row, #place -> any", form="{0}[{1}]")
def _field(call: Call, row: Value, name: Value) -> Value:
    of = row.type
    place = of.fields.index(name.constant) + 1 if name.constant in of.fields else name.constant
    if place not in range(1, len(of.parts) + 1):
        raise Unfit(f"the row has no field {name}")
    return Value(f"tupleElement({row}, {place})", of.parts[place - 1])


@GROUP.rule("map", "array(T), array -> map")
def _map(call: Call, keys: Value, values: Value) -> Value:
    """Trino fails on a key that is NULL or repeated."""
    of = Type("map", parts=(_comparable(keys), values.type.parts[0]))
    check = f"throwIf(length(arrayDistinct({keys})) != length({keys}), 'a map has a NULL or a repeated key')"
    checked = f"arraySlice(arrayMap(_key -> assumeNotNull(_key), {keys}), 1 + {check})"
    return Value(f"mapFromArrays({checked}, {values})", of)


GROUP.add(
    "cardinality",
    "array -> bigint; map -> bigint",
    lambda call, it: Value(f"toInt64(length({it}))", BIGINT, span=(0, 2**31)),
)


@GROUP.rule("element_at", "array, int -> any")
@GROUP.rule("subscript", "array, int -> any", form="{0}[{1}]")
def _item(call: Call, items: Value, place: Value) -> Value:
    sql = f"arrayElementOrNull({items}, {place})"
    if call.name == "subscript":
        sql = call.failing(f"{place} NOT BETWEEN 1 AND length({items})", "an array's subscript is out of bounds", sql)
    elif place.bounds[0] <= 0 <= place.bounds[1]:
        sql = call.failing(f"{place} = 0", "an array's items count from 1", sql)
    return Value(sql, _single(items.type.parts[0]))


@GROUP.rule("element_at", "map, any -> any")
@GROUP.rule("subscript", "map, any -> any", form="{0}[{1}]")
def _entry(call: Call, entries: Value, key: Value) -> Value:
    of = _comparable(entries)
    if not (common(of, key.type) == of or of.is_integer and key.type.is_integer):
        raise Unfit(f"the map's keys are of {of}, not {key.type}")
    place = f"indexOf(mapKeys({entries}), {call.widened(key, of)})"
    sql = f"arrayElementOrNull(mapValues({entries}), nullIf({place}, 0))"
    # indexOf may take a NULL for the empty key.
    sql = sql if key.is_never_null or key.constant is not None else f"if(isNull({key}), NULL, {sql})"
    if call.name == "subscript":
        sql = call.failing(f"isNotNull({key}) AND {place} = 0", "a key is not in the map", sql)
    return Value(sql, _single(entries.type.parts[1]))


GROUP.add("map_keys", "map -> array", lambda call, it: Value(f"mapKeys({it})", array(it.type.parts[0])))
GROUP.add("map_values", "map -> array", lambda call, it: Value(f"mapValues({it})", array(it.type.parts[1])))


def _has_null(items: Value) -> str:
    return f"arrayExists(_item -> isNull(_item), {items})"


def _place(items: Value, sought: Value) -> str:
    copies = f"arrayWithConstant(length({items}), {sought})"
    return f"arrayFirstIndex((_item, _sought) -> ifNull(_item = _sought, 0), {items}, {copies})"


@GROUP.rule("contains", "array(T), T -> boolean")
def _contains(call: Call, items: Value, sought: Value) -> str:
    return f"multiIf(isNull({sought}), NULL, {_place(items, sought)} > 0, true, {_has_null(items)}, NULL, false)"


@GROUP.rule("array_position", "array(T), T -> bigint")
def _position(call: Call, items: Value, sought: Value) -> str:
    return f"if(isNull({sought}), NULL, toInt64({_place(items, sought)}))"


@GROUP.rule("array_remove", "array(T), T -> array(T)")
def _remove(call: Call, items: Value, unwanted: Value) -> str:
    copies = f"arrayWithConstant(length({items}), {unwanted})"
    return f"arrayFilter((_item, _unwanted) -> ifNull(_item != _unwanted, 1), {items}, {copies})"


@GROUP.rule("arrays_overlap", "array(T), array(T) -> boolean", engines=("trino",))
def _overlap(call: Call, a: Value, b: Value) -> str:
    _comparable(a)
    is_shared = f"hasAny({', '.join(f'arrayFilter(_item -> isNotNull(_item), {it})' for it in (a, b))})"
    return f"multiIf(empty({a}) OR empty({b}), false, {is_shared}, true, {_has_null(a)} OR {_has_null(b)}, NULL, false)"


def distinct(items: str) -> str:
    """ClickHouse's arrayDistinct drops NULL."""
    return f"arrayFilter((_item, _count) -> _count = 1, {items}, arrayEnumerateUniq({items}))"


@GROUP.rule("array_distinct", "array(T) -> array(T)")
@GROUP.rule("array_union", "array(T), array(T) -> array(T)")
def _distinct(call: Call, items: Value, others: Value | None = None) -> str:
    _comparable(items)
    sql = distinct(f"arrayConcat({items}, {others})" if others else items.sql)
    if others or call.engine == "trino":
        return sql
    # Presto 0.284 sometimes keeps a second NULL.
    is_repeated = f"arrayCount(_item -> isNull(_item), {items}) > 1"
    return f"arraySlice({sql}, 1 + throwIf({is_repeated}, 'array_distinct of NULLs is translated only for Trino'))"


@GROUP.rule("array_except", "array(T), array(T) -> array(T)")
def _except(call: Call, items: Value, others: Value) -> str:
    _comparable(items)
    both = f"arrayConcat({others}, {items})"
    counts = f"arraySlice(arrayEnumerateUniq({both}), length({others}) + 1)"
    return f"arrayFilter((_item, _count) -> _count = 1, {items}, {counts})"


@GROUP.rule("||", "array(A), array(A) -> array(A)", form="{0} || {1}")
@GROUP.rule("concat", "array(A), array(A), ... -> array(A)")
def _concat(call: Call, *arrays: Value) -> str:
    return f"arrayConcat({', '.join(it.sql for it in arrays)})"


@GROUP.rule("||", "array(T), T -> array(T)", form="{0} || {1}", engines=("trino",))
def _append(call: Call, items: Value, item: Value) -> str:
    return f"arrayConcat({items}, [{item_sql(item)}])"


GROUP.add("array_sort", "array(T) -> array(T)", "arraySort({0})")
GROUP.add("reverse", "array -> array", "arrayReverse({0})")


@GROUP.rule("flatten", "array(array) -> array")
def _flatten(call: Call, arrays: Value) -> Value:
    _single(arrays.type.parts[0].parts[0])
    return Value(f"arrayFlatten({arrays})", arrays.type.parts[0])


@GROUP.rule("array_min, array_max", "array(T) -> T")
def _extreme(call: Call, items: Value) -> str:
    if call.to.is_float and not call.is_trino("NaN in array_min and array_max"):
        raise Unfit("Presto's answer for NaN is not proven")
    ordered = f"array{'Reverse' * (call.name == 'array_max')}Sort({items})"
    return f"if({_has_null(items)}, NULL, arrayElementOrNull({ordered}, 1))"


@GROUP.rule("slice", "array, #start, #length -> array")
def _slice(call: Call, items: Value, start: Value, length: Value) -> str:
    if start.constant == 0 or length.constant < 1:
        raise Unfit("it needs a start other than 0, and a positive length")
    size = length if start.constant > 0 else f"if(length({items}) < {-start.constant}, 0, {length})"
    return f"arraySlice({items}, {start}, {size})"


@GROUP.rule("repeat", "T, #count -> array(T)", sees_nulls=True)
def _repeat(call: Call, item: Value, count: Value) -> str:
    if not 0 <= count.constant <= LONGEST_SEQUENCE:
        raise Unfit(f"its count is not from 0 to {LONGEST_SEQUENCE:,}")
    return f"arrayWithConstant({count}, {item_sql(item)})"


@GROUP.rule("array_join", "array(T), 'separator' -> varchar; array(T), 'separator', 'filler' -> varchar")
def _join(call: Call, items: Value, separator: Value, filler: Value | None = None) -> str:
    of = items.type.parts[0]
    if not of.is_integer and of.name not in ("varchar", "date"):
        raise Unfit(f"its items are of {of}")
    item = f"ifNull(toString(_item), {filler})" if filler else "toString(_item)"
    sql = f"arrayStringConcat(arrayMap(_item -> {item}, {items}), {separator})"
    if filler or call.is_trino("array_join of a last NULL"):
        return sql
    # Presto ends with a separator if the last item is NULL.
    is_open = f"isNull(arrayElementOrNull({items}, -1)) AND arrayExists(_item -> isNotNull(_item), {items})"
    return f"concat({sql}, if({is_open}, {separator}, ''))"


def _places(steps: str, is_backward: str) -> str:
    """0 to `steps`, or an error as in Trino."""
    is_bad = f"{is_backward} OR {steps} >= {LONGEST_SEQUENCE}"
    count = stopping(is_bad, "a sequence is too long, or steps the wrong way", f"{steps} + 1")
    return f"range(toUInt64(ifNull({count}, 0)))"


@GROUP.rule("sequence", "timestamp, timestamp, months -> array(timestamp)", sees_nulls=True)
@GROUP.rule("sequence", "timestamp, timestamp, interval -> array(timestamp)", sees_nulls=True)
@GROUP.rule("sequence", "date, date, interval -> array(date); date, date, months -> array(date)", sees_nulls=True)
@GROUP.rule("sequence", "date, date -> array(date)", sees_nulls=True)
@GROUP.rule("sequence", "int, int -> array(bigint); int, int, #step -> array(bigint)", sees_nulls=True)
def _sequence(call: Call, first: Value, last: Value, step: Value | None = None) -> Value:
    of = BIGINT if first.type.is_integer else common(first.type, last.type) or DATE
    size = step and step.constant
    if step and (not size or of == DATE and step.type != MONTHS and size % DAY):
        raise Unfit("its step must be a constant other than 0, and whole days for dates")
    if of == BIGINT:
        distance, item = "(toInt128(_last) - _first)", "toInt64(_first + {})"
    elif step and step.type == MONTHS:
        if not size or size < 0:
            raise Unfit("its months must step forwards")
        months = "dateDiff('month', _first, _last)"
        distance, item = f"({months} - (addMonths(_first, {months}) > _last))", "addMonths(_first, {})"
        distance = stopping("toDayOfMonth(_first) > 28", "months from after the 28th are not translated", distance)
    elif of != DATE:
        distance, item = "dateDiff('microsecond', _first, _last)", "addMicroseconds(_first, {})"
        size = size and size * 1000
    else:
        distance, item, size = "dateDiff('day', _first, _last)", "addDays(_first, {})", size and size // DAY
    # The step may lead away from the end.
    call.may_fail = step is not None and None in (first.constant, last.constant)
    stride = str(integer(size)) if size else "if(_last < _first, -1, 1)"
    places = _places(f"intDiv({distance}, {stride})", f"sign({distance}) * sign({stride}) < 0")
    items = f"arrayMap(_place -> {item.format(f'toInt64(_place) * {stride}')}, {places})"
    nulls = " OR ".join(f"isNull({it})" for it in (first, last) if not it.is_never_null)
    return Value(f"arrayMap((_first, _last) -> {items}, [{first.sql}], [{last.sql}])[1]", array(of), absent=nulls)


@GROUP.rule("transform", "array, function -> array")
def _transform(call: Call, items: Value, function: Value) -> Value:
    head, body = _applied(function, items.type.parts[0])
    return replace(
        body, sql=f"arrayMap({head}{item_sql(body)}, {items})", type=array(body.type), constant=None, span=None
    )


@GROUP.rule("transform_values", "map, function -> map")
def _transform_values(call: Call, entries: Value, function: Value) -> Value:
    head, body = _applied(function, *entries.type.parts)
    sql = (
        f"mapFromArrays(mapKeys({entries}), arrayMap({head}{item_sql(body)}, mapKeys({entries}), mapValues({entries})))"
    )
    return replace(body, sql=sql, type=Type("map", parts=(entries.type.parts[0], body.type)), constant=None, span=None)


def _condition(function: Value, *types: Type) -> tuple[str, Value]:
    head, body = _applied(function, *types)
    if body.type != BOOLEAN:
        raise Unfit("its lambda gives no boolean")
    return head, body


@GROUP.rule("filter", "array, function -> array")
@GROUP.rule("map_filter", "map, function -> map")
def _filter(call: Call, items: Value, function: Value) -> str:
    head, body = _condition(function, *items.type.parts)
    return f"{items.type.name}Filter({head}ifNull({body}, 0), {items})"


@GROUP.rule("any_match, all_match, none_match", "array, function -> boolean")
def _match(call: Call, items: Value, function: Value) -> str:
    head, body = _condition(function, items.type.parts[0])
    deciding = f"NOT {body}" if call.name == "all_match" else body.sql
    decided, otherwise = ("true", "false") if call.name == "any_match" else ("false", "true")
    is_open = f"arrayExists({head}isNull({body}), {items})"
    return f"multiIf(arrayExists({head}ifNull({deciding}, 0), {items}), {decided}, {is_open}, NULL, {otherwise})"


@GROUP.rule("zip_with", "array, array, function -> array")
def _zip_with(call: Call, a: Value, b: Value, function: Value) -> Value:
    head, body = _applied(function, _single(a.type.parts[0]), _single(b.type.parts[0]))
    size = f"greatest(length({a}), length({b}))"
    padded = [f"arrayResize(arrayMap(_item -> toNullable(_item), {it}), {size})" for it in (a, b)]
    sql = f"arrayMap({head}{item_sql(body)}, {', '.join(padded)})"
    return replace(body, sql=sql, type=array(body.type), constant=None, span=None)


@GROUP.rule("reduce", "array, T, function, function -> any", sees_nulls=True)
def _reduce(call: Call, items: Value, start: Value, step: Value, finish: Value) -> Value:
    of = _applied(step, start.type, items.type.parts[0])[1].type
    if not of.is_ordered or common(of, start.type) != of or of != start.type and not of.is_integer:
        raise Unfit(f"its state starts as {start.type}, and becomes {of}")
    head, body = _applied(step, of, items.type.parts[0])
    last, result = _applied(finish, of)
    state = f"arrayFold({head}CAST({body} AS {of.held_as()}), {items}, CAST({start} AS {of.held_as()}))"
    sql = f"arrayMap({last}{result.sql}, [{state}])[1]"
    sql = f"if({items.absent}, NULL, {sql})" if items.absent else sql
    return Value(sql, _single(result.type), is_exact=body.is_exact and result.is_exact)
