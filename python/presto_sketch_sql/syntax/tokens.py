"""Text as tokens, and a file as statements."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..refusal import Refusal

# Those of Jinja, of shells and of Python's drivers.
PLACEHOLDER = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\$\{.*?\}|%\(\w+\)s", re.DOTALL)
TOKEN = re.compile(
    r"""(?P<space>\s+)
    | (?P<comment>--[^\r\n]*|/\*.*?\*/)
    | (?P<string>'(?:[^']|'')*')
    | (?P<quoted>"(?:[^"]|"")+")
    | (?P<template>\{\{.*?\}\}|\{%.*?%\}|\{\#.*?\#\}|\$?\{.*?\}|%\(\w+\)s|\[\[|[$:@]\w+|\?)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w))
    | (?P<word>[A-Za-z_][A-Za-z0-9_]*)
    | (?P<symbol><>|!=|<=|>=|\|\||->|[-+*%=<>(),.;\[\]]|/(?!\*))
    | (?P<other>\w+|.)""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokens(text: str, start: int = 0, end: int | None = None) -> Iterator[Token]:
    """With the comments, but not the spaces."""
    for match in TOKEN.finditer(text, start, len(text) if end is None else end):
        if match.lastgroup != "space":
            yield Token(match.lastgroup or "", match[0], match.start())


def statements(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends, without the comments around it and its semicolon."""
    own: list[Token] = []
    for token in [*tokens(text), Token("symbol", ";", len(text))]:
        if token.text == ";":
            if own:
                yield own[0].start, own[-1].end
            own = []
        elif token.kind != "comment":
            own.append(token)


class Cursor:
    def __init__(self, text: str, start: int, end: int) -> None:
        self.text, self.place = text, 0
        self.tokens = [it for it in tokens(text, start, end) if it.kind != "comment"] + [Token("end", "", end)]
        for token in self.tokens:
            is_cut = token.kind == "string" and token.text.count("{{") > token.text.count("}}")
            if token.kind == "template" or token.kind == "quoted" and PLACEHOLDER.search(token.text) or is_cut:
                cause = f"only a whole placeholder inside a string is kept; fill in {token.text:.40} first"
                raise Refusal("a template", cause, token.start)

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.place + ahead, len(self.tokens) - 1)]

    def next(self) -> Token:
        token = self.peek()
        self.place += 1
        return token

    def at(self, words: str) -> bool:
        return all(self.peek(ahead).text.lower() == word for ahead, word in enumerate(words.split()))

    def take(self, *choices: str) -> str:
        """Passes the first choice that comes next, and returns it. If there is none, returns ''."""
        found = next((it for it in choices if self.at(it)), "")
        self.place += len(found.split())
        return found

    def expect(self, *choices: str) -> str:
        if found := self.take(*choices):
            return found
        raise self.unexpected(" or ".join(choices).upper())

    def unexpected(self, wanted: str) -> Refusal:
        token = self.peek()
        subject = f"{token.text:.40}" if token.text else "an unfinished statement"
        return Refusal(subject, f"expected {wanted} here", token.start)
