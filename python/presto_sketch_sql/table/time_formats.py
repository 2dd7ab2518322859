"""Times as text. MySQL's and Joda's formats are both read into the names of their fields."""

import re

from ..datatypes import DATE, VARCHAR, Type
from ..refusal import Unfit
from ..text import quoted
from ..values import Value
from ..widening import as_timestamp
from .entry import Call
from .times import GROUP, clock

# The text of a timestamp whose digits of a second are not known. Only its start can be used.
TIME_TEXT = Type("time text")
KNOWN_LENGTH = len("2024-01-31 23:59:59")
MYSQL = dict(Y="yyyy", y="yy", m="MM", c="M", b="MMM", M="MMMM", d="dd", e="d", j="DDD", a="EEE", W="EEEE", x="xxxx")
MYSQL |= dict(v="ww", H="HH", k="H", h="hh", I="hh", l="h", i="mm", s="ss", S="ss", f="SSSSSS", p="a")
# Each field as a code of ClickHouse's formatDateTime, or as SQL. No code here depends on a setting.
CODES = dict(yyyy="%Y", YYYY="%Y", yy="%y", MM="%m", MMM="%b", dd="%d", DDD="%j", E="%a", EEE="%a", EEEE="%W", e="%u")
CODES |= dict(xxxx="%G", ww="%V", HH="%H", hh="%I", mm="%i", ss="%S", a="%p")
NUMBERS = dict(M="toMonth({})", d="toDayOfMonth({})", D="toDayOfYear({})", w="toISOWeek({})", H="toHour({})")
NUMBERS |= dict(h="(toHour({}) + 11) % 12 + 1", m="toMinute({})", s="toSecond({})")
TEXTS = {name: f"toString({sql})" for name, sql in NUMBERS.items()}
# Before 1970, monthName rounds a fraction of a second up.
TEXTS["MMMM"] = "monthName(makeDate(2000, toMonth({}), 1))"
TEXTS["SSS"] = "leftPad(toString(toMillisecond({})), 3, '0')"
TEXTS["SSSSSS"] = f"concat({TEXTS['SSS']}, '000')"

# A field's name, or "" and some text.
Pieces = list[tuple[str, str]]


def mysql_pieces(pattern: str) -> Pieces:
    pieces: Pieces = []
    for piece in re.findall(r"%.?|[^%]", pattern, re.DOTALL):
        if piece in ("%T", "%r"):
            pieces += mysql_pieces("%H:%i:%s" if piece == "%T" else "%h:%i:%s %p")
        elif piece[0] == "%" and piece != "%%" and piece[1:] not in MYSQL:
            raise Unfit(f"its format has {piece}")
        else:
            pieces.append((MYSQL[piece[1]], "") if piece[1:] in MYSQL else ("", piece[0]))
    return pieces


def joda_pieces(pattern: str) -> Pieces:
    pieces: Pieces = []
    for match in re.finditer(r"([A-Za-z])\1*|'([^']+)'(?!')|.", pattern, re.DOTALL):
        if match[0] == "'" or match[1] and match[0] not in CODES | TEXTS:
            raise Unfit(f"its format has {match[0]}")
        pieces.append((match[0], "") if match[1] else ("", match[2] or match[0]))
    return pieces


@GROUP.rule("date_format", "time, 'mysql' -> varchar")
@GROUP.rule("format_datetime", "time, 'joda' -> varchar")
def _format(call: Call, value: Value, pattern: Value) -> str:
    of, time = value.type, clock(call, value)
    if of == DATE:
        time = as_timestamp(time)
    elif of.precision is None or of.precision > 3:
        # Trino rounds to milliseconds first.
        time = f"addMicroseconds({time}, 500)"
    parts: list[str] = []
    codes = ""
    pieces = (mysql_pieces if call.name == "date_format" else joda_pieces)(pattern.constant)
    if not pieces:
        raise Unfit("its format is empty")
    for name, text in [*pieces, ("end", "")]:
        if name in CODES or not name:
            codes += CODES.get(name) or text.replace("%", "%%")
            continue
        parts += [f"formatDateTime({time}, {quoted(codes)})"] * bool(codes)
        parts += [TEXTS[name].format(time)] if name in TEXTS else []
        codes = ""
    return f"concat({', '.join(parts)})" if parts[1:] else parts[0]


def as_text(call: Call, value: Value, separator: str) -> Value:
    of = value.type
    precision = 3 if call.context.target.engine == "presto" else of.precision
    if precision != 3:
        call.is_trino("the digits of a timestamp")
    sql = f"toString({clock(call, value)})"
    sql = sql if separator == " " else f"replaceOne({sql}, ' ', 'T')"
    if precision is None or of.name == "timestamptz" and (not of.detail or separator == "T" and of.detail != "UTC"):
        return Value(sql, TIME_TEXT)
    sql = f"substring({sql}, 1, {KNOWN_LENGTH + bool(precision) + precision})"
    if separator == "T" and (of.name == "timestamptz" or not call.is_trino("the zone of to_iso8601")):
        return Value(f"concat({sql}, 'Z')", VARCHAR)
    return Value(f"concat({sql}, {quoted(' ' + of.detail)})" if of.detail else sql, VARCHAR)


@GROUP.rule("to_iso8601", "time -> varchar")
def _iso(call: Call, value: Value) -> str | Value:
    return f"toString({value})" if value.type == DATE else as_text(call, value, "T")


@GROUP.rule("substr, substring", "time text, #start, #length -> varchar")
def _start_of_time(call: Call, text: Value, start: Value, length: Value) -> str:
    if min(start.constant, length.constant) < 1 or start.constant + length.constant - 1 > KNOWN_LENGTH:
        raise Unfit("the column does not tell its digits of a second; cast it to timestamp(3) first")
    return f"substring({text}, {start}, {length})"
