"""UNNEST, as ARRAY JOIN."""

from ..datatypes import BIGINT
from ..refusal import Refusal
from ..syntax import tree
from ..table import clauses
from ..values import Value
from .expressions import Expressions
from .scope import Field, Scope


def array_join(join: tree.Join, unnest: tree.Unnest, translate: Expressions, is_optional: bool) -> tuple[str, Scope]:
    """The clause, and the columns that it adds."""
    context = translate.context
    clauses.admit(context, "UNNEST", unnest.start)
    context.has_array_join = True
    is_always = isinstance(join.on, tree.Literal) and join.on.kind == "true"
    if not (join.kind == "cross" or join.kind in ("inner", "left") and is_always):
        raise Refusal("UNNEST", "only CROSS JOIN, and LEFT JOIN … ON true, take it", unnest.start)
    given = [translate(it) for it in unnest.values]
    if any(it.type.name not in ("array", "map") or any(part.is_nested for part in it.type.parts) for it in given):
        raise Refusal("UNNEST", "it takes arrays and maps of single values", unnest.start)
    arrays: list[Value] = []
    for whole in given:
        parts = [whole.sql] if whole.type.name == "array" else [f"mapKeys({whole})", f"mapValues({whole})"]
        for part, of in zip(parts, whole.type.parts, strict=True):
            sql = f"arrayFilter(_item -> NOT ({whole.absent}), {part})" if whole.absent else part
            arrays.append(Value(sql, of, is_exact=whole.is_exact, is_from_digest=whole.is_from_digest))
    size = f"greatest({', '.join(f'length({it})' for it in arrays)})"
    if unnest.has_ordinality:
        clauses.admit(context, "WITH ORDINALITY", unnest.start)
        arrays.append(Value(f"arrayMap(_place -> toInt64(_place) + 1, range({size}))", BIGINT))
    if is_optional or given[1:]:
        # A missing item is NULL, not a default.
        arrays = [it.having(f"arrayResize(arrayMap(_item -> toNullable(_item), {it}), {size})") for it in arrays]
    source, names = join.source, [context.fresh("u") for _ in arrays]
    if len(source.columns) != len(arrays):
        raise Refusal("UNNEST", f"it needs names for its {len(arrays)} columns", unnest.start)
    items = ", ".join(f"{it.sql} AS {name}" for it, name in zip(arrays, names, strict=True))
    clause = f"{'LEFT ' * (join.kind == 'left')}ARRAY JOIN {items}"
    columns = zip(source.columns, arrays, names, strict=True)
    return clause, Scope([Field(source.alias, theirs, it.having(name)) for theirs, it, name in columns])
