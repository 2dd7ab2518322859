"""Finds the entry for a call, and applies its rule.

A parameter is one of these words:

    int, float, time    any type of that family, as it is
    a type's name       that type, or one that Trino widens to it
    T                   single values that have an order, widened to one type
    A                   any values, widened to one type
    any                 any value, as it is
    array(P)            an array of such
    'word', #word       a constant text or integer
    function            a lambda
    ...                 more of the parameter before it
"""

from dataclasses import replace

from ..datatypes import DATE, NULL, TIMES, UNKNOWN, Type, array, as_decimal, common
from ..refusal import Unfit
from ..text import operand
from ..values import DAYS, Value, without_empty
from ..widening import common_type, zoned
from .entry import Call, Entry, is_template

# A longer argument is not repeated, or nested calls would grow without bounds.
LONGEST_REPEAT = 150
# How far a change of zone or a truncation can move a day.
DRIFT = 367


def fitted(entry: Entry, arguments: list[Value], zone: str) -> list[Type] | None:
    """The types that the arguments need for this entry, if they fit it."""
    words = list(entry.parameters)
    if words[-1:] == ["..."]:
        words[-1:] = words[-2:-1] * (len(arguments) - len(words) + 1)
    if len(words) != len(arguments):
        return None
    pairs = list(zip(words, arguments, strict=True))
    shared = [it.type for word, it in pairs if word in ("T", "A")]
    shared += [it.type.parts[0] for word, it in pairs if word in ("array(T)", "array(A)") and it.type.name == "array"]
    variable = common_type(shared, zone)
    types = []
    for word, argument in pairs:
        if word[0] in "'#" and argument.constant is None:
            return None
        if (needed := _needed(word, argument.type, variable, zone)) is None:
            return None
        types.append(needed)
    return types


def _needed(word: str, of: Type, variable: Type | None, zone: str) -> Type | None:
    word = {"'": "varchar", "#": "int"}.get(word[0], word)
    if word in ("T", "A"):
        return variable if variable and (word == "A" or variable.is_ordered) else None
    if word.startswith("array("):
        item = _needed(word[6:-1], of.parts[0], variable, zone) if of.name == "array" else None
        return item and array(item)
    if word in ("any", of.name) or is_of(word, of):
        return of
    wanted = Type({"int": "integer", "float": "double", "time": "date"}.get(word, word))
    if of == NULL:
        return as_decimal(Type("integer")) if word == "decimal" else wanted if _is_single(wanted) else None
    if word == "decimal":
        return as_decimal(of) if of.is_integer else None
    if word == "timestamptz" and of.name in TIMES:
        return zoned(of, zone)
    if word == "timestamp":
        return Type(word, 0) if of == DATE else None
    # Trino would have refused any other type as a condition.
    if word == "boolean" and of == UNKNOWN:
        return wanted
    return wanted if word == wanted.name and common(of, wanted) == wanted else None


def _is_single(of: Type) -> bool:
    return not of.is_nested and of.can_be_held and of.name != "timestamptz"


def is_of(word: str, of: Type) -> bool:
    """Whether a type belongs to a family."""
    return {"int": of.is_integer, "float": of.is_float, "time": of.name in TIMES, "sketch": of.is_sketch}.get(
        word, False
    )


def apply(entry: Entry, call: Call, arguments: list[Value], types: list[Type]) -> Value:
    call.context.admit(entry)
    _check_clauses(entry, call)
    arguments = [call.widened(it, of) for it, of in zip(arguments, types, strict=True)]
    if entry.name != "cast":
        call.to = _result_type(entry, types)
    if entry.sees_nulls:
        arguments = [without_empty(it) for it in arguments]
    if entry.sees_nulls or entry.kind != "scalar":
        result = _run(entry, call, arguments)
    else:
        result = _run_strictly(entry, call, arguments)
    is_number = result.type.name != "boolean"
    # The key of max_by only chooses a row.
    sources = arguments[:1] if entry.name.endswith("_by") else arguments
    return replace(
        result,
        is_exact=not is_number or result.is_exact and entry.is_exact and all(it.is_exact for it in arguments),
        is_from_digest=is_number and (result.is_from_digest or any(it.is_from_digest for it in sources)),
        may_fail=not call.is_tried
        and entry.kind == "scalar"
        and (call.may_fail or any(it.may_fail for it in (result, *arguments))),
        span=result.span or _days(entry, result, arguments),
    )


def _check_clauses(entry: Entry, call: Call) -> None:
    given = {"distinct": call.is_distinct, "order": call.order, "ignore nulls": call.ignores_nulls}
    for clause in (it for it in given if given[it] and it not in entry.heeds):
        raise Unfit(f"it takes no {clause.upper()}")
    if call.filter and entry.kind != "aggregate":
        raise Unfit("only an aggregate takes FILTER")
    if entry.kind != "aggregate" and bool(call.over) != (entry.kind == "window"):
        raise Unfit("it takes no OVER" if call.over else "it needs OVER")


def _result_type(entry: Entry, types: list[Type]) -> Type:
    """A word that is also a parameter stands for that argument's type."""
    word = entry.result
    for parameter, of in zip(entry.parameters, types, strict=False):
        if word in (parameter, f"array({parameter})") and parameter not in ("varchar", "any"):
            return of if word == parameter else array(of)
        if parameter == f"array({word})":
            return of.parts[0]
    return array(Type(word[6:-1])) if word.startswith("array(") else Type(word)


def _run(entry: Entry, call: Call, arguments: list[Value]) -> Value:
    result = entry.rule.format(*arguments) if isinstance(entry.rule, str) else entry.rule(call, *arguments)
    return Value(result, call.to) if isinstance(result, str) else result


def _run_strictly(entry: Entry, call: Call, arguments: list[Value]) -> Value:
    """Sees to the NULLs that ClickHouse's nested values cannot have, so that no rule needs to."""
    absences = [it.absent for it in arguments]
    arguments = [replace(it, absent="") for it in arguments]
    result = _run(entry, call, arguments)
    if not result.type.is_nested:
        result = _with_names(entry, call, arguments, result)
        absent = either(*absences)
        return replace(result.having(f"if({absent}, NULL, {result})"), is_never_null=False) if absent else result
    nullable = [it for it in arguments if _is_single(it.type) and not it.is_never_null and not it.type.is_sketch]
    if nullable:
        present = [it.having(f"assumeNotNull({it})") if it in nullable else it for it in arguments]
        result = _run(entry, call, present)
    return replace(result, absent=either(*absences, *(f"isNull({it})" for it in nullable), result.absent))


def _with_names(entry: Entry, call: Call, arguments: list[Value], result: Value) -> Value:
    is_repeated = any(len(it.sql) > LONGEST_REPEAT and result.sql.count(it.sql) > 1 for it in arguments)
    if not is_repeated or "function" in entry.parameters or is_template(result.sql):
        return result
    names = {
        place: f"_{'abcdefgh'[place % 8]}{place // 8 or ''}"
        for place, it in enumerate(arguments)
        if it.constant is None
    }
    result = _run(
        entry, call, [it.having(names[place]) if place in names else it for place, it in enumerate(arguments)]
    )
    arrays = ", ".join(f"[{arguments[place].sql}]" for place in names)
    return result.having(f"arrayMap(({', '.join(names.values())}) -> {result.sql}, {arrays})[1]")


def _days(entry: Entry, result: Value, arguments: list[Value]) -> tuple[int, int] | None:
    spans = [it.bounds for it in arguments if it.type.name in TIMES]
    if (
        result.type.name not in TIMES
        or not spans
        or entry.kind != "scalar"
        or any(it.type.is_nested for it in arguments)
    ):
        return None
    return max(min(it[0] for it in spans) - DRIFT, DAYS[0]), min(max(it[1] for it in spans) + DRIFT, DAYS[1])


def either(*conditions: str) -> str:
    distinct = list(dict.fromkeys(filter(None, conditions)))
    return " OR ".join(map(operand, distinct)) if distinct[1:] else "".join(distinct)
