"""ClickHouse's HTTP interface. It needs no setting, so a read-only user will do."""

import re
from collections.abc import Iterator
from typing import Any

from . import web

ESCAPES = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"0": b"\0"}
PIECE = re.compile(rb"'(?:[^'\\]|\\.)*'|[][(){}]|[^][(){},:']+", re.DOTALL)


class Client:
    def __init__(self, url: str, database: str | None, user: str | None, password: str, ca_file: str | None) -> None:
        self.url, self.connection = url, web.Connection(ca_file)
        self.parameters = {"wait_end_of_query": "1"} | ({"database": database} if database else {})
        has_credentials = user or password
        self.headers = (
            {"Authorization": web.basic_authorization(user or "default", password)} if has_credentials else {}
        )

    def run(self, sql: str) -> bytes:
        headers = self.headers | {"X-ClickHouse-Format": "TSVWithNamesAndTypes"}
        reply = self.connection.send("POST", self.url, headers, sql, self.parameters)
        if reply.status_code != 200 or "X-ClickHouse-Exception-Code" in reply.headers:
            text = reply.content.decode(errors="replace").strip()
            raise web.ServerError(f"{web.origin(self.url)} answered {reply.status_code}: {text:.600}")
        return reply.content

    def rows(self, sql: str) -> tuple[list[str], list[list[Any]]]:
        """The columns' names, and the rows. A cell is the bytes of its text, None, or a list of such."""
        lines = [line.split(b"\t") for line in self.run(sql).split(b"\n")[:-1]]
        if len(lines) < 2:
            raise web.ServerError(f"{web.origin(self.url)} does not answer as ClickHouse does")
        names, types, *rows = lines
        are_nested = [re.match(rb"(Nullable\(|Variant\()?(Array|Map|Tuple)\(", it) is not None for it in types]
        cells = [[_cell(text, is_nested) for text, is_nested in zip(row, are_nested, strict=True)] for row in rows]
        return [_unescaped(name).decode() for name in names], cells

    def texts(self, sql: str) -> list[list[str]]:
        """For a query with no NULLs and no nested values."""
        return [[cell.decode() for cell in row] for row in self.rows(sql)[1]]


def _cell(text: bytes, is_nested: bool) -> Any:
    if text == rb"\N":
        return None
    return _items(iter(PIECE.findall(text)))[0] if is_nested else _unescaped(text)


def _items(pieces: Iterator[bytes]) -> list[Any]:
    """Those up to the closing bracket. A map is a list of pairs."""
    items: list[Any] = []
    for piece in pieces:
        if piece in (b"]", b")", b"}"):
            break
        if piece in (b"[", b"("):
            items.append(_items(pieces))
        elif piece == b"{":
            flat = _items(pieces)
            items.append(list(zip(flat[::2], flat[1::2], strict=True)))
        elif piece.startswith(b"'"):
            items.append(_unescaped(piece[1:-1]))
        else:
            items.append(None if piece == b"NULL" else piece)
    return items


def _unescaped(text: bytes) -> bytes:
    return re.sub(rb"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), text, flags=re.DOTALL)
