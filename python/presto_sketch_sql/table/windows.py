"""The functions that need OVER."""

from dataclasses import replace

from ..refusal import Unfit
from ..values import Value
from .aggregates import boxed, counted
from .entry import Call, Group, Over

GROUP = Group("Windows", "window")
WHOLE = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"


def _over(call: Call, frame: str = "") -> Over:
    """These functions take no notice of the user's frame."""
    assert call.over
    return replace(call.over, frame=frame)


def _size(call: Call) -> str:
    return f"count(){replace(_over(call), order='')}"


GROUP.add("row_number, rank, dense_rank", "-> bigint", lambda call: counted(f"{call.name}(){_over(call)}"))
GROUP.add("percent_rank", "-> double", lambda call: f"(rank(){_over(call)} - 1) / greatest({_size(call)} - 1, 1)")
GROUP.add("cume_dist", "-> double", lambda call: f"count(){_over(call)} / {_size(call)}")


@GROUP.rule("ntile", "#count -> bigint")
def _ntile(call: Call, count: Value) -> Value:
    if count.constant < 1 or not _over(call).order:
        raise Unfit("it needs a positive count, and ORDER BY")
    return counted(f"ntile({count}){_over(call, WHOLE)}")


@GROUP.rule("lag, lead", "A -> A; A, #offset -> A; A, #offset, A -> A")
def _neighbour(call: Call, value: Value, offset: Value | None = None, default: Value | None = None) -> str:
    distance = offset.constant if offset else 1
    if distance < 0:
        raise Unfit("its offset is negative")
    boxed(value)
    sql = f"{call.name}InFrame(toNullable({value}), {distance}){_over(call, WHOLE)}"
    return f"if({call.name}InFrame(1, {distance}){_over(call, WHOLE)}, {sql}, {default})" if default else sql


@GROUP.rule("first_value, last_value", "A -> A", heeds=("ignore nulls",))
def _end(call: Call, value: Value) -> str:
    name, box = "any" if call.name == "first_value" else "anyLast", boxed(value)
    if call.ignores_nulls and not value.type.is_sketch:
        return f"{name}(toNullable({value})){call.over}"
    if call.ignores_nulls:
        raise Unfit("it ignores the NULLs of sketches")
    return f"tupleElement({name}({box}){call.over}, 1)"


@GROUP.rule("nth_value", "A, #place -> A")
def _nth(call: Call, value: Value, place: Value) -> str:
    if place.constant < 1:
        raise Unfit("its place is not positive")
    boxed(value)
    return f"nth_value(toNullable({value}), {place}){call.over}"
