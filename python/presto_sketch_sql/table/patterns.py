"""Regular expressions. Trino's are Java's, and ClickHouse's are RE2's, so only what means the same is let through."""

import re
from dataclasses import dataclass, field

from ..datatypes import BIGINT
from ..refusal import Unfit
from ..text import quoted
from ..values import Value
from .entry import Call, Group, stopping

GROUP = Group("Regular expressions")
ATOM = re.compile(r"\[\^?(?:[^][\\]|\\.)+\]|\\.|\(\?:|\(\?.?|.", re.DOTALL)
REPEAT = re.compile(r"([?*+]|\{([0-9]{1,3})(?:,[0-9]{0,3})?\})(\??)")
ESCAPES = {r"\s": r"[\t-\r ]", r"\S": r"[^\t-\r ]", ".": r"[^\n]"} | {rf"\{it}": rf"\{it}" for it in "dDwWtnrf"}
# Trino finds two letters of a pattern in one of these, when it ignores case.
LIGATURES = "[ßẞﬀ-ﬆ]"


@dataclass
class Pattern:
    """In RE2's syntax, without a `$` at its end. In Java that also matches before a last newline."""

    text: str
    body: str = ""
    ignores_case: bool = False
    is_at_end: bool = False
    shortest: int = 0
    # For each group: whether it takes part in every match, and its shortest match.
    groups: list[list[int]] = field(default_factory=list)
    place: int = 0
    # Whether only the fact of a match is asked for, so that `$` may end any alternative.
    is_test: bool = False

    def __post_init__(self) -> None:
        self.ignores_case = self.text.startswith("(?i)")
        if self.ignores_case and not self.text.isascii():
            raise Unfit("its pattern ignores the case of letters beyond ASCII")
        self.place = 4 * self.ignores_case
        self.body, self.shortest = self._alternatives(depth=0)
        if self.place < len(self.text):
            raise Unfit("its pattern has a stray bracket")

    def _alternatives(self, depth: int) -> tuple[str, int]:
        first = len(self.groups)
        choices = [self._sequence(depth)]
        while self.text.startswith("|", self.place):
            self.place += 1
            choices.append(self._sequence(depth))
        if choices[1:]:
            self._make_optional(first)
            if self.is_at_end:
                raise Unfit("its pattern has $ in an alternative")
        return "|".join(text for text, _ in choices), min(shortest for _, shortest in choices)

    def _make_optional(self, first: int) -> None:
        for group in self.groups[first:]:
            group[0] = False

    def _sequence(self, depth: int) -> tuple[str, int]:
        result, shortest = "", 0
        while (atom := ATOM.match(self.text, self.place)) and atom[0] not in "|)":
            self.place, first = atom.end(), len(self.groups)
            text, size = self._atom(atom[0], depth)
            if repeat := REPEAT.match(self.text, self.place):
                if size == 0:
                    raise Unfit("its pattern repeats what may be empty")
                least = int(repeat[2] or repeat[1] == "+")
                self.place, text, size = repeat.end(), text + repeat[0], size * least
                if not least:
                    self._make_optional(first)
            result, shortest = result + text, shortest + size
        return result, shortest

    def _atom(self, atom: str, depth: int) -> tuple[str, int]:
        if atom in ("(", "(?:"):
            group = [True, 0]
            self.groups += [group] * (atom == "(")
            text, group[1] = self._alternatives(depth + 1)
            if not self.text.startswith(")", self.place):
                raise Unfit("its pattern lacks a bracket")
            self.place += 1
            return f"{atom}{text})", group[1]
        if atom == "^":
            return atom, 0
        if atom == "$" and self.is_test and re.fullmatch(r"\)*" if depth else r"(\|.*)?", self.text[self.place :]):
            return r"\n?$", 0
        if atom == "$" and self.place == len(self.text):
            self.is_at_end = True
            return "", 0
        if atom[0] == "[" and atom[1:] and not re.search(r"&&|\\[^dwstnrf\W]", atom.replace("\\\\", ""), re.ASCII):
            return re.sub(r"\\.", lambda it: r"\t-\r\x20" if it[0] == r"\s" else it[0], atom), 1
        if atom in ESCAPES or re.fullmatch(r"\\[!-/:-@[-`{-~ ]|[^\\$?*+{\[]", atom):
            return ESCAPES.get(atom, atom), 1
        raise Unfit(f"its pattern has {atom} where RE2 and Java may differ")

    def sql(self, form: str = "{}", ending: str = r"\n?$") -> str:
        return quoted("(?i)" * self.ignores_case + form.format(self.body) + ending * self.is_at_end)

    def checked(self, text: Value, sql: str) -> str:
        if not self.ignores_case or not re.search("ss|st|ff|fi|fl|\\[", self.text.lower()):
            return sql
        return stopping(f"match({text}, '{LIGATURES}')", "(?i) is not translated for a text with ß or a ligature", sql)

    def for_every_match(self) -> "Pattern":
        """The engines go on in different ways after an empty match."""
        if self.shortest == 0 or self.is_at_end:
            raise Unfit("its pattern may match an empty text, or ends in $")
        return self

    def group(self, number: Value | None) -> tuple[int, bool]:
        """The group's number, and whether an empty result means that it took no part."""
        place = number.constant if number else 0
        if not 0 <= place <= len(self.groups):
            raise Unfit(f"its pattern has no group {place}")
        is_certain, shortest = self.groups[place - 1] if place else (True, 0)
        if not is_certain and not shortest:
            raise Unfit("its group may be either empty or unmatched")
        return place, not is_certain


@GROUP.rule("regexp_like", "varchar, 'pattern' -> boolean")
def _like(call: Call, text: Value, given: Value) -> str:
    pattern = Pattern(given.constant, is_test=True)
    return pattern.checked(text, f"match({text}, {pattern.sql()})")


@GROUP.rule("regexp_extract", "varchar, 'pattern' -> varchar; varchar, 'pattern', #group -> varchar")
def _extract(call: Call, text: Value, given: Value, number: Value | None = None) -> str:
    pattern = Pattern(given.constant)
    place, is_optional = pattern.group(number)
    sql = f"arrayElementOrNull(extractGroups(ifNull({text}, ''), {pattern.sql('({})')}), {place + 1})"
    return pattern.checked(
        text, f"if(isNull({text}), NULL, {f'nullIf({sql}, {quoted(str())})' if is_optional else sql})"
    )


def _matches(text: Value, pattern: Pattern) -> str:
    if "^" in re.sub(r"\[\^|\\.", "", pattern.text) or pattern.ignores_case:
        raise Unfit("its pattern has ^ or (?i)")
    return f"extractAllGroupsVertical(ifNull({text}, ''), {pattern.for_every_match().sql('({})')})"


@GROUP.rule("regexp_extract_all", "varchar, 'pattern' -> array(varchar); varchar, 'pattern', #group -> array(varchar)")
def _extract_all(call: Call, text: Value, given: Value, number: Value | None = None) -> str:
    pattern = Pattern(given.constant)
    place, is_optional = pattern.group(number)
    item = f"nullIf(_groups[{place + 1}], '')" if is_optional else f"_groups[{place + 1}]"
    return f"arrayMap(_groups -> {item}, {_matches(text, pattern)})"


@GROUP.rule("regexp_count", "varchar, 'pattern' -> bigint", engines=("trino",))
def _count(call: Call, text: Value, given: Value) -> Value:
    sql = f"if(isNull({text}), NULL, toInt64(length({_matches(text, Pattern(given.constant))})))"
    return Value(sql, BIGINT, span=(0, 2**31))


@GROUP.rule("regexp_split", "varchar, 'pattern' -> array(varchar)")
def _split(call: Call, text: Value, given: Value) -> str:
    pattern = Pattern(given.constant)
    _matches(text, pattern)
    # No text has this byte.
    return f"splitByString(unhex('FF'), replaceRegexpAll({text}, {pattern.sql()}, unhex('FF')))"


@GROUP.rule("regexp_replace", "varchar, 'pattern' -> varchar; varchar, 'pattern', 'replacement' -> varchar")
def _replace(call: Call, text: Value, given: Value, new: Value | None = None) -> str:
    pattern = Pattern(given.constant)
    count = len(pattern.groups)
    if pattern.shortest == 0 or count > 7:
        raise Unfit("its pattern may match an empty text, or has over seven groups")
    replacement = ""
    for piece in re.findall(r"\\.|\$[0-9]|.", new.constant if new else "", re.DOTALL):
        is_group = piece[0] == "$" and piece[1:] != ""
        if piece in ("$", "\\") or is_group and int(piece[1]) > count:
            raise Unfit(f"its replacement has a stray {piece}")
        replacement += f"\\{int(piece[1]) + 1}" if is_group else piece[-1].replace("\\", "\\\\")
    if not pattern.is_at_end:
        return pattern.checked(text, f"replaceRegexpAll({text}, {pattern.sql('({})')}, {quoted(replacement)})")
    # After a match before a last newline, Java may match that newline too.
    regexp = pattern.sql("({})", r"(\n?)$")
    sql = f"replaceRegexpOne({text}, {regexp}, {quoted(replacement + chr(92) + str(count + 2))})"
    is_twice = rf"extractGroups(ifNull({text}, ''), {regexp})[{count + 2}] != '' AND match('\n', {regexp})"
    return pattern.checked(text, stopping(is_twice, "this pattern is not translated for a text that ends a line", sql))
