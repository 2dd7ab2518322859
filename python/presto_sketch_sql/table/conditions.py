"""Comparisons, logic and choices."""

import datetime
from dataclasses import replace

from ..datatypes import BOOLEAN, DATE, NULL, Type
from ..refusal import Unfit
from ..text import COLUMN
from ..values import Value, moment, null
from ..widening import common_type
from .entry import Call, Group, stopping

GROUP = Group("Conditions")
LAST_MICROSECOND = 86_399_999_999
# With no server a column has no type. But Trino compares these constants only with types that compare alike here.
WITH_UNKNOWN = ("varchar", "int", "date")


def with_dates(call: Call, arguments: list[Value]) -> list[Value]:
    """Compares a column of dates with days and not with times, since only then does 26.11 skip partitions."""
    # For each limit, whether a time within a day stands for the next day.
    goes_up = {">=": [True], "<": [True], ">": [False], "<=": [False], "between": [True, False]}.get(call.name)
    if not goes_up or arguments[0].type != DATE or len(arguments) != len(goes_up) + 1:
        return arguments
    kinds = ("timestamp", "timestamptz") if call.zone == "UTC" else ("timestamp",)
    if any(it.type.name not in kinds or COLUMN.search(it.sql) for it in arguments[1:]):
        return arguments
    days = [arguments[0]]
    for limit, is_up in zip(arguments[1:], goes_up, strict=True):
        if limit.constant:
            time = limit.constant + datetime.timedelta(microseconds=LAST_MICROSECOND * is_up)
            days.append(moment(datetime.datetime(time.year, time.month, time.day), DATE))
        else:
            days.append(
                limit.having(f"toDate32({f'addMicroseconds({limit}, {LAST_MICROSECOND})' if is_up else limit})", DATE)
            )
    return days


def _between(call: Call, value: Value, low: Value, high: Value) -> str:
    sql = f"{value} BETWEEN {low} AND {high}"
    nulls = " OR ".join(f"isNull({it})" for it in (low, high) if not it.is_never_null)
    if not nulls or call.is_trino("BETWEEN with a limit that is NULL"):
        return sql
    # Presto gives NULL even if the other limit decides.
    return f"({sql}) OR if({nulls}, NULL, false)"


def _equal(call: Call, a: Value, b: Value) -> str:
    """ClickHouse may make an equality the key of a join, where it compares the bits of floats."""
    is_plain = not a.type.is_float or a.constant is not None or b.constant is not None
    if is_plain:
        return f"{a} = {b}"
    sql = f"{a} <= {b} AND {a} >= {b}"
    if call.engine == "trino":
        return sql
    message = "whether -0 equals 0 in Presto depends on its plan; add 0 to both sides"
    return stopping(f"{a} = 0 AND {b} = 0 AND 1 / {a} != 1 / {b}", message, sql)


for _operator in ("=", "<>", "<", "<=", ">", ">="):
    _form = f"{{0}} {_operator} {{1}}"
    GROUP.add(
        _operator, "T, T -> boolean; interval, interval -> boolean", _equal if _operator == "=" else _form, form=_form
    )
    GROUP.add(_operator, "; ".join(f"unknown, {it} -> boolean" for it in WITH_UNKNOWN), _form, form=_form)
_form = "{0} BETWEEN {1} AND {2}"
GROUP.add("between", "T, T, T -> boolean", _between, form=_form)
GROUP.add("between", "; ".join(f"unknown, {it}, {it} -> boolean" for it in WITH_UNKNOWN), _form, form=_form)
GROUP.add("not", "boolean -> boolean", "NOT {0}", form="NOT {0}")


@GROUP.rule("and", "boolean, boolean, ... -> boolean", form="{0} AND {1}", sees_nulls=True)
@GROUP.rule("or", "boolean, boolean, ... -> boolean", form="{0} OR {1}", sees_nulls=True)
def _logic(call: Call, *conditions: Value) -> str:
    """ClickHouse reorders conditions, so one that may fail repeats those that protect it."""
    word, terms = f" {call.name.upper()} ", []
    for place, condition in enumerate(conditions):
        earlier = word.join(map(str, conditions[:place]))
        if not earlier or not condition.may_fail:
            terms.append(str(condition))
        elif call.name == "and":
            terms.append(f"if(ifNull({earlier}, true), {condition}, false)")
        else:
            terms.append(f"if({earlier}, true, {condition})")
    return word.join(terms)


@GROUP.rule("is null", "any -> boolean", form="{0} IS NULL", sees_nulls=True)
@GROUP.rule("is not null", "any -> boolean", form="{0} IS NOT NULL", sees_nulls=True)
def _is_null(call: Call, value: Value) -> Value:
    sql = f"{value} {call.name.upper()}"
    if value.type.is_nested:
        sql = f"{'NOT ' * ('not' in call.name)}({value.absent or 'false'})"
    return Value(sql, BOOLEAN, is_never_null=True)


@GROUP.rule("is distinct from", "T, T -> boolean", form="{0} IS DISTINCT FROM {1}", sees_nulls=True)
@GROUP.rule("is not distinct from", "T, T -> boolean", form="{0} IS NOT DISTINCT FROM {1}", sees_nulls=True)
def _is_distinct(call: Call, a: Value, b: Value) -> str:
    equal = f"{a} = {b} OR isNaN({a}) AND isNaN({b})" if a.type.is_float else f"{a} = {b}"
    return f"{'NOT ' * ('not' not in call.name)}ifNull({equal}, isNull({a}) AND isNull({b}))"


@GROUP.rule("in", "unknown, varchar, ... -> boolean; unknown, int, ... -> boolean", form="{0} IN ({rest})")
@GROUP.rule("in", "T, T, ... -> boolean", form="{0} IN ({rest})", sees_nulls=True)
def _in(call: Call, value: Value, *choices: Value) -> str:
    """ClickHouse's takes only constants, ignores a NULL among them, and compares the bits of floats."""
    may_be_float = value.type.is_float or value.type.name == "unknown" and choices[0].type.is_integer
    # For constants, Presto compares bits too.
    if (
        may_be_float
        and call.engine != "presto"
        or value.type.name == "decimal"
        or any(it.constant is None for it in choices)
    ):
        return " OR ".join(f"{value} = {it}" for it in choices)
    return f"{value} IN ({', '.join(it.sql for it in choices)})"


@GROUP.rule("case", "boolean, any, any, ... -> any", form="CASE WHEN {0} THEN {1} ELSE {2} END", sees_nulls=True)
@GROUP.rule("if", "boolean, A -> A; boolean, A, A -> A", sees_nulls=True)
def _case(call: Call, *arguments: Value) -> Value:
    given = [*arguments, null(NULL)] if len(arguments) == 2 else list(arguments)
    conditions, results = given[:-1:2], [*given[1::2], given[-1]]
    if not (of := common_type([it.type for it in results], call.zone)):
        raise Unfit(f"its results are of {' and '.join(dict.fromkeys(str(it.type) for it in results))}")
    _check_choice(of)
    is_all_null = all(it.type == NULL for it in results[:-1])
    results = [
        it if it.type == NULL and not of.is_nested and not is_all_null else call.widened(it, of) for it in results
    ]

    def chosen(texts: list[str]) -> str:
        pairs = [f"{condition.sql}, {text}" for condition, text in zip(conditions, texts, strict=False)]
        return f"{'multiIf' if pairs[1:] else 'if'}({', '.join(pairs)}, {texts[-1]})"

    absent = chosen([it.absent or "false" for it in results]) if any(it.absent for it in results) else ""
    return replace(_one_of(chosen([it.sql for it in results]), of, results), absent=absent)


def _check_choice(of: Type) -> None:
    if of.name == "time text":
        raise Unfit(f"it chooses among values of {of}")


def _one_of(sql: str, of: Type, choices: list[Value]) -> Value:
    spans = [it.bounds for it in choices if it.type != NULL] if of.is_integer else []
    span = (min(it[0] for it in spans), max(it[1] for it in spans)) if spans else None
    return Value(sql, of, span=span, is_never_null=all(it.is_never_null for it in choices))


@GROUP.rule("coalesce", "A, A, ... -> A", sees_nulls=True)
def _coalesce(call: Call, *choices: Value) -> Value:
    _check_choice(call.to)
    if not call.to.is_nested:
        sql = f"coalesce({', '.join(it.sql for it in choices)})"
        # ClickHouse's computes all its arguments.
        if any(it.may_fail for it in choices[1:]):
            sql = f"multiIf({''.join(f'isNotNull({it}), {it}, ' for it in choices[:-1])}{choices[-1]})"
        result = _one_of(sql, call.to, list(choices))
        return replace(result, is_never_null=any(it.is_never_null for it in choices))
    result = choices[-1]
    for choice in reversed(choices[:-1]):
        absent = choice.absent and result.absent and f"({choice.absent}) AND ({result.absent})"
        result = Value(f"if({choice.absent}, {result}, {choice})", call.to, absent=absent) if choice.absent else choice
    return result


@GROUP.rule("nullif", "any, any -> any", sees_nulls=True)
def _nullif(call: Call, value: Value, other: Value) -> Value:
    """The result keeps the type of the first."""
    of = common_type([value.type, other.type], call.zone)
    if of is None or not of.is_ordered:
        raise Unfit(f"it compares {value.type} with {other.type}")
    a, b = call.widened(value, of), call.widened(other, of)
    sql = f"nullIf({a}, {b})" if a.sql == value.sql else f"if({a} = {b}, NULL, {value})"
    return replace(value.having(sql), is_never_null=False)


@GROUP.rule("least, greatest", "T, ... -> T")
def _extreme(call: Call, *values: Value) -> Value:
    """ClickHouse's pass over a NULL, and Trino's over a NaN."""
    texts = ", ".join(it.sql for it in values)
    sql = f"{call.name}({texts})"
    if call.to.is_float:
        sql = f"array{'Reverse' * (call.name == 'greatest')}Sort([{texts}])[1]"
        if not call.is_trino("NaN in least and greatest"):
            sql = call.failing(" OR ".join(f"isNaN({it})" for it in values), f"{call.name} of NaN", sql)
    nulls = [f"isNull({it})" for it in values if not it.is_never_null]
    result = _one_of(f"if({' OR '.join(nulls)}, NULL, {sql})" if nulls else sql, call.to, list(values))
    return replace(result, is_never_null=False)
