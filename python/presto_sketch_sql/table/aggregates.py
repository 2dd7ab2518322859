"""Aggregates, other than those of sketches. Each also runs over a window."""

from dataclasses import replace

from ..datatypes import BIGINT, DOUBLE, MAX_DIGITS, NULL, REAL, Type, array, decimal
from ..refusal import Unfit
from ..values import Value, as_key, fits
from ..widening import scaled
from .collections import distinct, item_sql
from .entry import Call, Group, Key, stopping
from .numbers import divided, narrowed, rescaled

GROUP = Group("Aggregates", "aggregate")
MOST_ROWS = 2**48
DISTINCT = ("distinct",)


def counted(sql: str) -> Value:
    return Value(f"toInt64({sql})", BIGINT, span=(0, MOST_ROWS))


def _rows(call: Call, *values: Value) -> str:
    """The number of rows in which none of the values is NULL."""
    only = " AND ".join(f"NOT ({it.absent or 'false'})" if it.type.is_nested else f"isNotNull({it})" for it in values)
    return call.aggregate("count", only=only, or_null=False)


def _distinct_or_all(call: Call, value: Value) -> Value:
    return as_key(value, call.engine) if call.is_distinct else value


GROUP.add("count", "-> bigint", lambda call: replace(counted(_rows(call)), is_never_null=True), form="count(*)")
GROUP.add(
    "count_if", "boolean -> bigint", lambda call, it: counted(call.aggregate("count", only=it.sql, or_null=False))
)


@GROUP.rule("count", "any -> bigint", sees_nulls=True, heeds=DISTINCT)
def _count(call: Call, value: Value) -> Value:
    if call.is_distinct:
        sql = f"ifNull({call.aggregate('uniqExact', as_key(value, call.engine), or_null=False)}, 0)"
    else:
        # 25.8 cannot count a Nullable column over a window.
        sql = _rows(call, value) if value.type.is_nested or call.over else call.aggregate("count", value, or_null=False)
    return replace(counted(sql), is_never_null=True)


@GROUP.rule("sum", "int -> bigint", heeds=DISTINCT)
def _sum_of_integers(call: Call, value: Value) -> Value:
    low, high = value.bounds
    span = (min(low, 0) * MOST_ROWS, max(high, 0) * MOST_ROWS)
    if fits(span, BIGINT):
        return Value(f"toInt64({call.aggregate('sum', value)})", BIGINT, span=span)
    return Value(narrowed(call, call.aggregate("sum", f"toInt128({value})"), BIGINT), BIGINT)


@GROUP.rule("avg", "int -> double", heeds=DISTINCT, is_exact=False)
@GROUP.rule("sum, avg", "float -> float", heeds=DISTINCT, is_exact=False)
def _of_floats(call: Call, value: Value) -> str:
    """Trino adds in doubles."""
    if value.type.is_integer and call.is_distinct:
        return call.aggregate("avg", f"toInt128({value})")
    sql = call.aggregate(call.name, call.widened(_distinct_or_all(call, value), DOUBLE))
    return f"toFloat32({sql})" if value.type == REAL else sql


@GROUP.rule("sum, avg", "decimal -> decimal", heeds=DISTINCT)
def _of_decimals(call: Call, value: Value) -> Value:
    of = value.type
    digits = (of.precision or 0) + len(str(MOST_ROWS))
    total = Value(call.aggregate("sum", scaled(value, digits, of.scale)), Type("decimal", digits, of.scale))
    if call.name == "sum":
        return rescaled(call, total.sql, total.type, decimal(MAX_DIGITS, of.scale))
    rows = call.aggregate("uniqExact", value, or_null=False) if call.is_distinct else _rows(call, value)
    mean = divided(
        call,
        replace(total, is_never_null=True),
        Value(f"nullIf({rows}, 0)", decimal(19, 0)),
        Type("decimal", digits, of.scale),
    )
    return rescaled(call, mean.sql, of, of)


@GROUP.rule("min, max", "T -> T", heeds=DISTINCT)
def _extreme(call: Call, value: Value) -> Value:
    """Trino gives NaN only if there is nothing else."""
    call = replace(call, is_distinct=False)
    sql = call.aggregate(call.name, value)
    if value.type.is_float:
        sql = f"coalesce({call.aggregate(call.name, value, only=f'NOT isNaN({value})')}, {sql})"
    return Value(_unless_nan(call, value, sql), value.type, span=value.span)


def _unless_nan(call: Call, key: Value, sql: str) -> str:
    """Presto's answer then depends on the order of the rows."""
    if not key.type.is_float or call.engine == "trino":
        return sql
    has_nan = f"{call.aggregate('count', only=f'isNaN({key})', or_null=False)} > 0"
    return stopping(has_nan, f"{call.name} of NaN is translated only for Trino", sql)


def _sorted(call: Call, value: Value, keys: list[Key], only: str = "") -> str:
    """The values in an array. ClickHouse's groupArray would leave out the NULLs."""
    if not keys:
        rows = call.aggregate("groupArray", f"tuple({item_sql(value)})", only=only, or_null=False)
        return f"tupleElement({rows}, 1)"
    is_reversed = next((it.is_descending for it in keys if it.value.type.name in ("varchar", "varbinary")), False)
    parts = [part for key in keys for part in _sort_key(key, is_reversed)]
    rows = call.aggregate(
        "groupArray", f"tuple({item_sql(value)}, tuple({', '.join(parts)}))", only=only, or_null=False
    )
    return f"tupleElement(array{'Reverse' * is_reversed}Sort(_row -> tupleElement(_row, 2), {rows}), 1)"


def _sort_key(key: Key, is_reversed: bool) -> list[str]:
    """Values that ascend as the key should, or descend if `is_reversed`."""
    value, of = key.value, key.value.type
    if not of.is_ordered:
        raise Unfit(f"it sorts by {of}")
    is_null = f"{'isNull' if key.nulls_come_first == is_reversed else 'isNotNull'}({value})"
    parts = [*key.ranks(), f"if(isNaN({value}), 0, {value})", *key.ties()] if of.is_float else [value.sql]
    if key.is_descending != is_reversed:
        if of.name in ("varchar", "varbinary"):
            raise Unfit("it sorts by texts in both directions")
        number = {"date": "toInt32", "timestamp": "toUnixTimestamp64Micro", "timestamptz": "toUnixTimestamp64Micro"}
        function = number.get(of.name, "toInt128" if of.is_integer or of.name == "boolean" else "")
        parts = [f"-{function}({it})" for it in parts]
    return [is_null, *parts]


def _unless_no_rows(call: Call, sql: str, of: Type, *values: Value) -> Value:
    is_certain = not call.may_have_no_rows and not call.filter and all(it.is_never_null for it in values)
    return Value(sql, of, absent="" if is_certain else f"{_rows(replace(call, is_distinct=False), *values)} = 0")


@GROUP.rule("array_agg", "A -> array(A)", heeds=("distinct", "order"))
def _array_agg(call: Call, value: Value) -> Value:
    plain = replace(call, is_distinct=False)
    if value.type.is_sketch and not call.order:
        return _unless_no_rows(call, call.aggregate("groupArray", value, or_null=False), call.to)
    sql = _sorted(plain, _distinct_or_all(call, value), call.order)
    return _unless_no_rows(call, distinct(sql) if call.is_distinct else sql, call.to)


@GROUP.rule("listagg", "varchar -> varchar; varchar, 'separator' -> varchar", heeds=("order",), engines=("trino",))
def _listagg(call: Call, value: Value, separator: Value | None = None) -> str:
    texts = _sorted(call, value, call.order, f"isNotNull({value})")
    return f"if({_rows(call, value)} = 0, NULL, arrayStringConcat({texts}{f', {separator}' if separator else ''}))"


@GROUP.rule("min, max", "T, #count -> array(T)")
def _extremes(call: Call, value: Value, count: Value) -> Value:
    if not 0 < count.constant <= 10_000 or value.type.is_float or call.over:
        raise Unfit("it needs a count from 1 to 10,000, values that are no floats, and no OVER")
    items = _sorted(call, value, [Key(value, call.name == "max", False, call.engine)], f"isNotNull({value})")
    return _unless_no_rows(call, f"arraySlice({items}, 1, {count})", array(value.type), value)


def boxed(value: Value) -> str:
    """ClickHouse's aggregates pass over a NULL, but not over a tuple that holds one."""
    if value.type.is_nested or not value.type.can_be_held and value.type.name != "unknown":
        raise Unfit(f"its values are of {value.type}")
    return f"tuple(toNullable({value}))"


@GROUP.rule("min_by, max_by", "A, any -> A")
def _extreme_by(call: Call, value: Value, key: Value) -> str:
    if not key.type.is_ordered:
        raise Unfit(f"it sorts by {key.type}")
    is_max, rank = call.name == "max_by", f"assumeNotNull({key})"
    if key.type.is_float:
        rank = f"tuple({'NOT ' * is_max}isNaN({rank}), if(isNaN({rank}), 0, {rank}))"
    chosen = call.aggregate(
        "argMax" if is_max else "argMin", boxed(value), rank, only=f"isNotNull({key})", or_null=False
    )
    return _unless_nan(call, key, f"tupleElement({chosen}, 1)")


GROUP.add("arbitrary", "T -> T", lambda call, value: call.aggregate("any", value))
GROUP.add("any_value", "T -> T", lambda call, value: call.aggregate("any", value), engines=("trino",))
GROUP.add("bool_and, every", "boolean -> boolean", lambda call, value: call.aggregate("min", value))
GROUP.add("bool_or", "boolean -> boolean", lambda call, value: call.aggregate("max", value))
GROUP.add("bitwise_and_agg", "int -> bigint", lambda call, value: call.aggregate("groupBitAnd", f"toInt64({value})"))
GROUP.add("bitwise_or_agg", "int -> bigint", lambda call, value: call.aggregate("groupBitOr", f"toInt64({value})"))


def _spread(call: Call, function: str, fewest: int, *values: Value) -> str:
    sql = call.aggregate(function, *values, or_null=False)
    # Of one row ClickHouse gives 0, even for NaN or infinity.
    sql += f" + {call.aggregate('sum', ' + '.join(f'{it} * 0' for it in values))}" * (fewest == 1)
    return f"if({_rows(call, *values)} < {fewest}, NULL, {sql})"


def _statistic(names: str, function: str, fewest: int) -> None:
    GROUP.add(names, "double -> double", lambda call, value: _spread(call, function, fewest, value), is_exact=False)


_statistic("stddev, stddev_samp", "stddevSampStable", 2)
_statistic("stddev_pop", "stddevPopStable", 1)
_statistic("variance, var_samp", "varSampStable", 2)
_statistic("var_pop", "varPopStable", 1)


@GROUP.rule("covar_samp, covar_pop, corr, regr_slope", "any, any -> double", is_exact=False)
def _of_pairs(call: Call, *given: Value) -> str:
    """Trino has other functions for reals, which decimals and integers may also choose."""
    if not any(it.type == DOUBLE for it in given) or not all(it.type.is_float or it.type.is_integer for it in given):
        raise Unfit("cast its arguments to double")
    y, x = (call.widened(it, DOUBLE) for it in given)
    if call.name.startswith("covar"):
        name, fewest = ("covarSampStable", 2) if call.name == "covar_samp" else ("covarPopStable", 1)
        return _spread(call, name, fewest, x, y)
    sql = call.aggregate("corrStable", x, y)
    if call.name == "regr_slope":
        sql = f"{call.aggregate('covarPopStable', x, y)} / {call.aggregate('varPopStable', x, only=f'isNotNull({y})')}"
    return f"if(isFinite({sql}), {sql}, NULL)"


@GROUP.rule("geometric_mean", "int -> double; double -> double", is_exact=False)
def _geometric_mean(call: Call, value: Value) -> str:
    return f"exp2({call.aggregate('avg', f'log2({call.widened(value, DOUBLE)})')})"


@GROUP.rule("map_agg", "T, any -> map")
def _map_agg(call: Call, key: Value, value: Value) -> Value:
    """Of a key that is repeated, both engines keep any one value."""
    if key.type.is_float or key.type == NULL:
        raise Unfit(f"its keys are of {key.type}")
    pair = f"tuple(assumeNotNull({item_sql(key)}), {item_sql(value)})"
    pairs = call.aggregate("groupArray", pair, only=f"isNotNull({key})", or_null=False)
    firsts = f"arrayFilter((_pair, _count) -> _count = 1, {pairs}, arrayEnumerateUniq(tupleElement({pairs}, 1)))"
    sql = f"mapFromArrays(tupleElement({firsts}, 1), tupleElement({firsts}, 2))"
    return _unless_no_rows(call, sql, Type("map", parts=(key.type, value.type)), key)


@GROUP.rule("histogram", "T -> map")
def _histogram(call: Call, value: Value) -> Value:
    if not value.type.is_integer and value.type.name != "varchar":
        raise Unfit(f"its values are of {value.type}")
    ones = f"map(assumeNotNull({value}), toInt64(1))"
    sql = call.aggregate("sumMap", ones, only=f"isNotNull({value})", or_null=False)
    return _unless_no_rows(call, sql, Type("map", parts=(value.type, BIGINT)), value)
