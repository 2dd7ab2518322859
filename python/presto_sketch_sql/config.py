"""`presto-sketch.toml`, as far as a translation needs it. `presto-sketch` checks the other keys."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import web
from .refusal import Refusal
from .syntax.expressions import Expressions

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEFAULT = Path("presto-sketch.toml")
# For each section and key, the option that it stands for.
OPTIONS = {
    "clickhouse": {"url": "url", "user": "user", "database": "database"},
    "presto": {"url": "presto_url", "user": "presto_user", "catalog": "catalog", "schema": "schema"},
}


@dataclass
class Config:
    options: dict[str, str]
    # ClickHouse's name for each catalog, schema and table.
    new_names: dict[tuple[str, ...], str]


def read(path: Path | None) -> Config:
    """With no path, the file in the current folder if there is one."""
    if path is None and not DEFAULT.exists():
        return Config({}, {})
    path = path or DEFAULT
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        options = _options(document)
        return Config(options, _new_names(document.get("table", []), options))
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', error)}") from None


def _text(section: Any, title: str, key: str) -> str | None:
    if not isinstance(section, dict):
        raise ValueError(f"write it as the section {title}")
    value = section.get(key)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"{key} in {title} must be a string")
    return value


def _options(document: dict[str, Any]) -> dict[str, str]:
    options = {}
    for title, keys in OPTIONS.items():
        for key, option in keys.items():
            if value := _text(document.get(title, {}), f"[{title}]", key):
                options[option] = web.address(value) if key == "url" else value
    return options


def _new_names(tables: Any, options: dict[str, str]) -> dict[tuple[str, ...], str]:
    """A table from a query or from files has no name in Trino."""
    names: dict[tuple[str, ...], str] = {}
    for table in tables if isinstance(tables, list) else [None]:
        name, source = _text(table, "[[table]]", "name"), _text(table, "[[table]]", "from")
        if not name:
            raise ValueError("a [[table]] has no name")
        if source is None:
            continue
        parts = _parts(source)
        defaults = [options.get(it, "").lower() for it in ("catalog", "schema")]
        whole = (*defaults[: 3 - len(parts)], *parts)
        if not parts or not all(whole):
            raise ValueError(f"from = {source!r} is not catalog.schema.table")
        if names.setdefault(whole, name) != name:
            raise ValueError(f"{source} is both {names[whole]} and {name}, so a query could mean either")
    return names


def _parts(source: str) -> list[str]:
    """As in SQL, where a part may be quoted. Any other text is split at its dots."""
    try:
        reader = Expressions(source, 0, len(source))
        parts = reader.name().lowered
        is_whole = reader.peek().kind == "end"
    except Refusal:
        is_whole = False
    parts = parts if is_whole else source.lower().split(".")
    return parts if len(parts) <= 3 else []
