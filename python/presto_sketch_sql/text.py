"""Pieces of ClickHouse's SQL as text."""

import re

# What a bare name could be taken for.
KEYWORDS = """all and anti any array as asc asof between both by case cast cross cube desc distinct div else end except
    exists false final first following for format from full global group having if ilike in inf infinity inner
    intersect interval into is join last leading left like limit local mod nan not null nulls offset on only or order
    outer over parallel paste preceding prewhere qualify range regexp right rollup rows sample select semi settings
    then to top totals trailing true union using when where window with"""
PIECE = re.compile(r"""'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.)*"|\x01[^\x03]*\x03|.""", re.DOTALL)
COLUMN = re.compile(r"\x01([^\x02]*)\x02([^\x03]*)\x03")


def _escaped(text: str) -> str:
    named = {"\\": "\\\\", "\n": r"\n", "\t": r"\t", "\r": r"\r"}
    return re.sub(r"[\\\x00-\x1f]", lambda match: named.get(match[0], f"\\x{ord(match[0]):02x}"), text)


def quoted(text: str) -> str:
    return "'" + _escaped(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    is_bare = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in KEYWORDS.split()
    return name if is_bare else '"' + _escaped(name).replace('"', '\\"') + '"'


def column(table: str, name: str) -> str:
    """Marks a column, since only its whole SELECT tells whether it needs its table's name. Users' text has no marks."""
    return f"\x01{identifier(table)}\x02{identifier(name)}\x03"


def with_columns(sql: str, aliases: set[str] | None) -> str:
    """Removes the marks. A column keeps its table's name if there are several tables, or an alias would hide it."""

    def written(match: re.Match[str]) -> str:
        # The parameters of our lambdas start with _.
        is_hidden = aliases is None or match[2] in aliases or match[2].startswith("_")
        return f"{match[1]}.{match[2]}" if is_hidden else match[2]

    return COLUMN.sub(written, sql)


def operand(sql: str) -> str:
    """In brackets, unless it is one term."""
    depth = 0
    for piece in PIECE.findall(sql) if " " in sql else ():
        depth += (piece in "([") - (piece in ")]")
        if depth == 0 and piece == " ":
            return f"({sql})"
    return f"({sql})" if sql.startswith("-") else sql


def subquery(sql: str) -> str:
    return "(\n  " + sql.replace("\n", "\n  ") + "\n)"


def tidied(sql: str) -> str:
    """Without the brackets around a whole argument."""
    pieces = PIECE.findall(sql)
    opened: list[int | None] = []
    for place, piece in enumerate(pieces):
        if piece in "([":
            follows_mark = "".join(pieces[max(place - 2, 0) : place]).endswith(("(", "[", ", "))
            opened.append(place if piece == "(" and follows_mark and pieces[place + 1] not in ")\n" else None)
        elif piece == "," and opened:
            opened[-1] = None
        elif piece in ")]" and (start := opened.pop()) is not None and pieces[place + 1 : place + 2] in ([","], [")"]):
            pieces[start] = pieces[place] = ""
    return "".join(pieces)
