"""Files of statements, and messages that point into them."""

import sys
from dataclasses import dataclass
from pathlib import Path

from .refusal import Refusal
from .syntax import tokens
from .syntax.queries import parse


@dataclass(frozen=True)
class File:
    name: str
    text: str
    # Its place in the folder that was named, or else its own name.
    relative: Path

    @property
    def statements(self) -> list["Statement"]:
        return [Statement(self, start, end) for start, end in tokens.statements(self.text)]


@dataclass(frozen=True)
class Statement:
    file: File
    start: int
    end: int

    @property
    def sql(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.file.text.count("\n", 0, self.start) + 1

    @property
    def place(self) -> str:
        return f"{self.file.relative}:{self.line}"

    def query_start(self) -> int:
        """Where the query of an INSERT or a view starts."""
        first = next(tokens.tokens(self.file.text, self.start, self.end))
        is_query = first.text.lower() not in ("insert", "create")
        return self.start if is_query else parse(self.file.text, self.start, self.end).query.start

    def pointing(self, refusal: Refusal, message: str = "") -> str:
        text = self.file.text
        *earlier, before = text[: self.start if refusal.start is None else refusal.start].split("\n")
        line = text.split("\n")[len(earlier)]
        indent = " " * len(before.expandtabs())
        place = f"{self.file.name}:{len(earlier) + 1}:{len(before) + 1}"
        return f"{place}: {message or refusal}\n    {line.expandtabs()}\n    {indent}^"


def find(paths: list[Path]) -> list[tuple[Path, Path]]:
    """Each file, and each .sql file in a folder, with its relative path."""
    found = []
    for path in paths:
        inside = sorted(it for it in path.rglob("*") if it.suffix.lower() == ".sql" and it.is_file())
        found += [(it, it.relative_to(path)) for it in inside] if path.is_dir() else [(path, Path(path.name))]
    return found


def read(path: Path | None, relative: Path) -> File:
    """With no path, standard input."""
    name = str(path or "<stdin>")
    try:
        text = (path.read_bytes() if path else sys.stdin.buffer.read()).decode("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"{name}: {error}") from None
    return File(name, text.replace("\r\n", "\n"), relative)


def comments(text: str) -> list[str]:
    """Those in Trino's text, for ClickHouse. There a block comment would nest."""
    found = [it.text for it in tokens.tokens(text) if it.kind == "comment"]
    return [commented(it[2:-2]) if it.startswith("/*") and "/*" in it[2:] else it for it in found]


def commented(text: str) -> str:
    return "\n".join(f"-- {line}".rstrip() for line in text.splitlines())
