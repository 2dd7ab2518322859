"""The functions of sketches. Their names and arguments come from rust/functions, through `our_functions.py`."""

import functools
from dataclasses import replace

from ..datatypes import BIGINT, BOOLEAN, DOUBLE, SKETCHES, UNKNOWN, Type, array
from ..refusal import Unfit
from ..target import ENGINES
from ..text import COLUMN, subquery
from ..values import Value, as_key
from .entry import Call, Group
from .our_functions import FUNCTIONS, Function

GROUP = Group("Sketches")
KINDS = {short: name for name, short in SKETCHES.items()}
# With SQL alone a HyperLogLog is a state from start to end.
WITH_SQL_ALONE = {
    "prestoHLL": "prestoHLLState",
    "prestoHLLUnion": "prestoHLLUniqMerge",
    "prestoHLLUnionMerge": "prestoHLLUniqMerge",
    "prestoHLLUnionState": "prestoHLLUniqMerge",
    "prestoHLLUnionOf": "prestoHLLUniqUnionOf",
    "prestoHLLCardinality": "prestoHLLUniqCardinality",
}
# What an official server's `With` form needs for the arguments that were left out.
DEFAULTS = {"prestoTDigest": ("1", "100"), "prestoQDigest": ("1", "0.01")}
RESULTS = {"UInt64": BIGINT, "Int64": BIGINT, "Float64": DOUBLE, "Int16": Type("smallint")}


def on_route(name: str, route: str) -> str:
    if route == "sql" and name not in WITH_SQL_ALONE:
        raise Unfit(f"{name} needs the helper, which this server lacks")
    return WITH_SQL_ALONE[name] if route == "sql" else name


def _hashed(call: Call, function: Function, value: Value) -> Value:
    """The value with the bytes that the engine hashes."""
    of = value.type
    if not value.is_exact:
        raise Unfit("it hashes a float whose last bit may differ from the engine's")
    if function.name in ("prestoHLL", "prestoKHLL"):
        if of.is_integer or of.name in ("varchar", "varbinary", "unknown"):
            return value
        if of.is_float or of.name == "decimal":
            return _hashed_double(call, value)
    elif of.is_integer or of.name in ("varchar", "varbinary", "date"):
        return value
    elif of == BOOLEAN and function.name == "prestoApproxDistinct":
        return value.having(f"toBool({value})")
    elif of.name == "decimal" and ((of.precision or 0) <= 18 or not call.is_trino("how they hash long decimals")):
        return value.having(f"CAST({value} AS {of.held_as()})")
    elif of.is_float and function.name == "prestoApproxDistinct":
        return as_key(value, call.engine)
    elif of.name == "uuid" and not call.is_trino("how they hash a uuid"):
        return value
    elif of.name == "timestamp" or of.name == "timestamptz" and function.name == "prestoApproxDistinct":
        return _hashed_time(call, value)
    elif of == UNKNOWN:
        raise Unfit("the hash depends on the column's type, which only --url can tell")
    raise Unfit(f"nothing here hashes {of} as the engine does")


def _hashed_double(call: Call, value: Value) -> Value:
    wide = call.widened(value, DOUBLE)
    if not wide.is_exact:
        raise Unfit("it hashes a long decimal as a double, whose last bit may differ from the engine's")
    return wide


def _hashed_time(call: Call, value: Value) -> Value:
    of = value.type
    is_trino = call.is_trino("how they hash times")
    if is_trino and (of.precision is None or of.name == "timestamptz" and of.precision > 3):
        raise Unfit("Trino's hash depends on whether the column had a time zone; if not, cast it to timestamp(6)")
    return value if is_trino and of.name == "timestamp" else value.having(f"toDateTime64({value}, 3, 'UTC')")


def _rule(function: Function, call: Call, *given: Value) -> Value:
    route, name = call.context.target.route, function.name
    arguments = list(given)
    held = _held(function, arguments)
    for place, word in enumerate(function.arguments):
        if word == "value" and function.kind != "QDigest":
            arguments[place] = _hashed(call, function, arguments[place])
    texts = [it.sql for it in arguments]
    if "type" in function.arguments:
        texts.append(f"'{held}'")
    if any(it.constant is None for it in arguments[len(function.arguments) :]):
        raise Unfit("its last argument must be a constant")
    if call.filter:
        is_state = call.takes_states or route == "sql" and function.arguments[0] == "sketch"
        nothing = f"defaultValueOfArgumentType({texts[0]})" if is_state else "NULL"
        texts[0] = f"if({call.filter.sql}, {texts[0]}, {nothing})"
    name += "Merge" * call.takes_states
    if call.over and route != "patched":
        if not name.endswith("Union") or function.kind == "SetDigest":
            raise Unfit("an official server cannot run it over a window; aggregate first, and merge over the window")
        sql = f"{on_route(name + 'Of', route)}(groupArray({texts[0]}){call.over})"
    elif name == "prestoKHLL" and route == "helper" and call.for_each_group:
        # A first pass that counts the keys lets the second drop most pairs.
        counts = call.for_each_group(f"uniqIf({texts[0]}, isNotNull({texts[1]})) AS distinct_x")
        fewest = subquery(f"SELECT min(distinct_x) FROM {subquery(counts)}")
        sql = f"prestoKHLLBounded({texts[0]}, {texts[1]}, {fewest})"
    elif function.has_keyed_form and route == "helper" and (key := _key(call)):
        call.context.has_keyed_form = True
        first, *rest = texts
        options = [*rest, *DEFAULTS.get(name, ())[len(rest) :]] if rest else []
        sql = f"{name}By{'With' * bool(rest)}({', '.join([first, key, *options])})"
    else:
        sql = _spelled(on_route(name, route), texts, function, route) + str(call.over or "")
    return _result(function, sql, held, arguments)


def _key(call: Call) -> str | None:
    """For the form that ends in By, if that can be used."""
    # ClickHouse would call the helper before it repeats the rows for an ARRAY JOIN.
    if call.takes_states or call.context.has_array_join or not call.context.target.takes_keys:
        return None
    keys = [it.sql for it in call.group_keys] or ["0"]
    return f"tuple({', '.join(keys)})" if keys[1:] else keys[0]


def _held(function: Function, arguments: list[Value]) -> str:
    """The type of a q-digest's values."""
    if function.kind != "QDigest":
        return ""
    of = arguments[0].type
    held = of.detail if of.is_sketch else "bigint" if of.is_integer else of.name
    if held not in ("bigint", "double", "real") and ("type" in function.arguments or not of.is_sketch):
        raise Unfit("cannot tell what this q-digest holds; cast it, as to qdigest(bigint)")
    return held


def _spelled(name: str, texts: list[str], function: Function, route: str) -> str:
    values, parameters = texts[: len(function.arguments)], texts[len(function.arguments) :]
    if route == "patched":
        return f"{name}({', '.join(parameters)})({', '.join(values)})" if parameters else f"{name}({', '.join(values)})"
    options = len(texts) - function.needed
    if options <= 0:
        return f"{name}({', '.join(texts)})"
    if route == "sql":
        raise Unfit("with SQL alone it takes no options; they need the helper")
    return f"{name}With({', '.join([*texts, *DEFAULTS.get(name, ())[options:]])})"


def _result(function: Function, sql: str, held: str, arguments: list[Value]) -> Value:
    is_from_digest = function.kind in ("TDigest", "QDigest")
    outer, _, inner = function.result.rstrip(")").rpartition("(")
    if inner == "sketch":
        return Value(sql, Type(KINDS[function.kind], detail=held), is_from_digest=is_from_digest)
    of = Type(held) if inner == "T" else RESULTS[inner]
    if not outer:
        # Ours are unsigned, and ClickHouse finds no type for those and a bigint.
        sql = f"toInt64({sql})" if inner == "UInt64" else sql
        return Value(sql, of, span=(0, 2**63 - 1) if inner == "UInt64" else None, is_from_digest=is_from_digest)
    of = array(of) if outer == "Array" else Type("map", parts=(BIGINT, of))
    return Value(sql, of, absent=f"ifNull({arguments[0]}, '') = ''", is_from_digest=is_from_digest)


def _add(function: Function) -> None:
    sketch = KINDS[function.kind]
    words = {"sketch": sketch, "sketches": f"array({sketch})", "value": "any", "integer": "int", "number": "double"}
    words["numbers"] = "array(double)"
    parameters = [words[it] for it in function.arguments if it != "type"]
    least = min(function.needed, len(parameters))
    parameters += ["double"] * function.parameters
    result = sketch if function.result == "sketch" else "any"
    kind = "aggregate" if function.is_aggregate else "scalar"
    # Each engine has its own t-digest. The other functions are alike, in the engines that have them.
    engines = (function.name.removesuffix("TDigest"),) if function.presto == "tdigest_agg" else ENGINES
    for count in range(least, len(parameters) + 1):
        signature = f"{', '.join(parameters[:count])} -> {result}"
        GROUP.add(function.presto, signature, functools.partial(_rule, function), kind=kind, engines=engines)


def _percentile(call: Call, value: Value, *rest: Value) -> Value:
    """Trino's is a t-digest, whose answer it rounds to the type of the values."""
    ours = {it.name: it for it in FUNCTIONS}
    *weight, quantile = rest
    if COLUMN.search(quantile.sql):
        raise Unfit("its percentile must be a constant")
    digest = _rule(ours["trinoTDigest"], call, call.widened(value, DOUBLE), *weight)
    name = "prestoTDigestQuantile" + "s" * quantile.type.is_nested
    result = _rule(ours[name], replace(call, filter=None, over=None), digest, quantile)
    of = BIGINT if value.type.is_integer else value.type
    form = {"bigint": "toInt64(floor({0}) + ({0} - floor({0}) >= 0.5))", "real": "toFloat32({0})"}.get(of.name)
    if not form:
        return result
    sql = f"arrayMap(_item -> {form.format('_item')}, {result if result.absent else f'[{result}]'})"
    return result.having(sql, array(of)) if result.absent else result.having(f"{sql}[1]", of)


for _function in FUNCTIONS:
    _add(_function)
for _value in ("int", "float"):
    for _rest in ("double", "array(double)", "double, double", "double, array(double)"):
        GROUP.add("approx_percentile", f"{_value}, {_rest} -> any", _percentile, kind="aggregate", engines=("trino",))
