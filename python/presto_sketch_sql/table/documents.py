"""JSON in text, and the parts of URLs."""

import re

from ..datatypes import BIGINT, VARCHAR
from ..refusal import Unfit
from ..text import quoted
from ..values import Value
from .entry import Call, Group, stopping

GROUP = Group("JSON and URLs")
# Each number and truth is first made a string, since ClickHouse would give 1.50 as 1.5.
SCALAR = r'"((?:[^"\\]|\\.)*)"|(-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false)'
STEP = re.compile(r'\.([A-Za-z0-9_:]+)|\["([^"\\]*)"\]|\[([0-9]{1,9})\]')
# The URLs that Java takes, with groups for scheme, host, port, a relative start, path, query and fragment.
LETTER = r"[-A-Za-z0-9_.!~*'();@&=+$,]|%[0-9A-Fa-f]{2}|[^\x00-\x{a0}\p{Z}]"
REST = rf"(?:{LETTER}|[][/:?])*"
LABEL = "(?:[-A-Za-z0-9]*[A-Za-z0-9])?"
BYTE = "(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
HOST = rf"(?:[A-Za-z0-9]{LABEL}\.)*[A-Za-z]{LABEL}|(?:{BYTE}\.){{3}}{BYTE}"
URL = rf"^(?:([A-Za-z][A-Za-z0-9+.-]*)://({HOST})(?::([0-9]{{1,5}}))?|((?:{LETTER})*))"
URL += rf"(/(?:{LETTER}|[/:])*)?(?:\?({REST}))?(?:#({REST}))?$"


def _steps(path: Value) -> list[str]:
    text = path.constant
    if not re.fullmatch(rf"\$(?:{STEP.pattern})*", text):
        raise Unfit("its path must be names and indexes, such as '$.a.b[0]'")
    return ["".join(groups) for groups in STEP.findall(text)]


def _at(document: str, steps: list[str]) -> str:
    """The text of what is there, or ''. In Trino a number is an array's index or an object's key."""
    for step in steps:
        if step.isdigit():
            item = f"concat(JSONExtractArrayRaw(_node)[{int(step) + 1}], JSONExtractRaw(_node, {quoted(step)}))"
            document = f"arrayMap(_node -> {item}, [{document}])[1]"
        else:
            document = f"JSONExtractRaw({document}, {quoted(step)})"
    return document


def _answer(text: Value, steps: list[str], body: str) -> str:
    """Trino stops reading when it has its answer, so it may answer for a broken document. ClickHouse cannot."""
    document = rf"""replaceRegexpAll(ifNull({text}, ''), {quoted(SCALAR)}, '"\\1\\2"')"""
    names = [step for step in steps if not step.isdigit()]
    start = r"^\s*[[{]" if steps else r'^\s*([[{"0-9-]|true|false)'
    may_answer = f"match(_document, {quoted(start)})" + "".join(
        f" AND position(_document, {quoted(it)}) > 0" for it in names[-1:]
    )
    sql = f"arrayMap(_found -> {body}, [{_at('_document', steps)}])[1]"
    sql = stopping(f"NOT isValidJSON(_document) AND {may_answer}", "a text is broken JSON", sql)
    return f"arrayMap(_document -> {sql}, [{document}])[1]"


@GROUP.rule("json_extract_scalar", "varchar, 'path' -> varchar")
def _scalar(call: Call, text: Value, path: Value) -> str:
    return _answer(text, _steps(path), "if(JSONType(_found) = 'String', JSONExtractString(_found), NULL)")


@GROUP.rule("json_size", "varchar, 'path' -> bigint")
def _size(call: Call, text: Value, path: Value) -> Value:
    sql = _answer(text, _steps(path), "if(isValidJSON(_found), toInt64(JSONLength(_found)), NULL)")
    return Value(sql, BIGINT, span=(0, 2**31))


@GROUP.rule("json_array_length", "varchar -> bigint")
def _length(call: Call, text: Value, path: Value | None = None) -> Value:
    body = "if(JSONType(_found) = 'Array', toInt64(JSONLength(_found)), NULL)"
    return Value(_answer(text, _steps(path) if path else [], body), BIGINT, span=(0, 2**31))


GROUP.add(
    "json_array_length of json_extract",
    "varchar, 'path' -> bigint",
    _length,
    form="json_array_length(json_extract({all}))",
)


@GROUP.rule("cast of json_extract", "varchar, 'path' -> varchar", form="CAST(json_extract({all}) AS varchar)")
def _castable(call: Call, text: Value, path: Value) -> str:
    """The text to cast further. Trino would spell a number with a fraction anew."""
    is_other = "JSONType(_found) IN ('Array', 'Object')"
    is_other += " OR match(_found, '^\"(-0|-?[0-9]{19,}|-?[0-9]+[.eE][0-9eE+-]+)\"$')"
    sql = "if(JSONType(_found) = 'String', JSONExtractString(_found), NULL)"
    return _answer(text, _steps(path), stopping(is_other, "this cast of JSON is not translated for such a value", sql))


def _url(text: Value, body: str) -> str:
    """A URL with a space or the like is NULL in Trino. One that is valid and unusual stops the query."""
    is_invalid = r"""match(_url, '[\\x00- "<>\\\\^`{|}]|%($|.$|[^0-9A-Fa-f]|.[^0-9A-Fa-f])')"""
    is_unusual = f"NOT {is_invalid} AND (empty(_parts) OR startsWith(_url, '//'))"
    sql = stopping(
        is_unusual, "this URL is too unusual to be translated", f"if(isNull(_url) OR empty(_parts), NULL, {body})"
    )
    return f"arrayMap((_url, _parts) -> {sql}, [{text.sql}], [extractGroups(ifNull({text}, ''), {quoted(URL)})])[1]"


def _decoded(sql: str, function: str = "decodeURLComponent") -> str:
    return stopping(f"NOT isValidUTF8({function}({sql}))", "a URL is not UTF-8", f"{function}({sql})")


for _name, _body in {
    "protocol": "_parts[1]",
    "host": "_parts[2]",
    "path": _decoded("concat(_parts[4], _parts[5])"),
    "query": _decoded("_parts[6]"),
    "fragment": _decoded("_parts[7]"),
}.items():
    GROUP.add(f"url_extract_{_name}", "varchar -> varchar", lambda call, text, body=_body: _url(text, body))
GROUP.add("url_extract_port", "varchar -> bigint", lambda call, text: _url(text, "toInt64OrNull(_parts[3])"))


@GROUP.rule("url_extract_parameter", "varchar, 'name' -> varchar", engines=("trino",))
def _parameter(call: Call, text: Value, name: Value) -> str:
    if not re.fullmatch(r"[\w.-]+", name.constant, re.ASCII):
        raise Unfit("its name is not a plain word")
    found = f"extractGroups(_parts[6], {quoted('(?:^|&)' + name.constant.replace('.', '[.]') + '(?:=([^&]*)|&|$)')})"
    return _url(text, f"if(empty({found}), NULL, {_decoded(f'{found}[1]', 'decodeURLFormComponent')})")


@GROUP.rule("url_decode", "varchar -> varchar")
def _decode(call: Call, text: Value) -> Value:
    is_cut = f"match({text}, '%($|.$|[^0-9A-Fa-f]|.[^0-9A-Fa-f])')"
    return Value(stopping(is_cut, "a text has a stray %", _decoded(text.sql, "decodeURLFormComponent")), VARCHAR)
