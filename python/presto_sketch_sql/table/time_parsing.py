"""Times from text. ClickHouse's parsers guess, and roll 30 February over, so a regular expression reads the fields."""

import datetime
import re
from dataclasses import replace
from typing import NamedTuple

from .. import zones
from ..datatypes import DATE, Type
from ..refusal import Unfit
from ..text import quoted
from ..values import YEARS, Value, moment
from ..widening import zoned
from .entry import Call, is_template, stopping
from .time_formats import Pieces, joda_pieces, mysql_pieces
from .times import GROUP

FIELDS = {"y": 1970, "M": 1, "d": 1, "H": 0, "m": 0, "s": 0, "S": 0}


class Layout(NamedTuple):
    """Trino reads every text that fits `pattern` as we do, and none that does not fit `loosely`."""

    pattern: str
    # The field of each group.
    fields: str
    loosely: str


DATE_TEXT = Layout(r" *([0-9]{4})-([0-9]{1,2})-([0-9]{1,2}) *", "yMd", r"[0-9]-[0-9]+-[0-9]+[\x00- ]*$")
TIME_TEXT = Layout(
    r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})(?: ([0-9]{1,2}):([0-9]{1,2})(?::([0-9]{1,2})(?:\.([0-9]{1,6}))?)?)?",
    "yMdHmsS",
    r"[0-9]-[0-9]+-[0-9]+($|[^T0-9])",
)
ISO_DATE = Layout(r"([0-9]{4})-([0-9]{2})-([0-9]{2})", "yMd", r"^[+-]?[0-9]")
ISO_TIME = Layout(
    ISO_DATE.pattern + r"(?:T([0-9]{2}):([0-9]{2})(?::([0-9]{2})(?:\.([0-9]{1,3})[0-9]{0,6})?)?Z?)?",
    "yMdHmsS",
    r"^[+-]?[0-9T]",
)


def parsed(call: Call, text: Value, layout: Layout, of: Type) -> Value:
    if text.constant is not None and (when := _constant(text.constant, layout)):
        return moment(when, of)
    if text.constant is not None and not call.is_tried:
        raise Unfit(f"{text} is not a plain {of}")
    if is_template(text.sql) and layout == DATE_TEXT and not call.is_tried:
        return Value(f"toDate32(if(toString(toDate32({text})) = {text}, {text}, 'not a date'))", DATE)
    groups = {name: f"_parts[{place}]" for place, name in enumerate(layout.fields, 1)}
    groups |= {"S": f"rightPad({groups['S']}, 6, '0')"} if "S" in groups else {}
    numbers = {name: f"toUInt32OrZero({groups[name]})" if name in groups else str(it) for name, it in FIELDS.items()}
    year, month, day, *time, fraction = numbers.values()
    sql = f"makeDate32({year}, {month}, {day})"
    checks = [f"{month} BETWEEN 1 AND 12", f"{day} BETWEEN 1 AND 31", f"({day} < 29 OR toDayOfMonth({sql}) = {day})"]
    checks += [f"{numbers[name]} < {limit}" for name, limit in [("H", 24), ("m", 60), ("s", 60)] if name in groups]
    if of != DATE:
        sql = f"makeDateTime64({year}, {month}, {day}, {', '.join(time)}, 0, 6, 'UTC')"
        # Before 1970, makeDateTime64 may subtract its fraction.
        sql = f"addMicroseconds({sql}, {fraction})" if "S" in groups else sql
    is_read = f"notEmpty(_parts[1]) AND {year} BETWEEN 1900 AND 2299"
    is_valid = " AND ".join([is_read, *checks])
    is_doubtful = f"match(_text, {quoted(layout.loosely)}) AND NOT ({is_read})"
    message = f"a text is not a plain {of} of {YEARS}"
    if call.is_tried:
        body = stopping(is_doubtful, message, f"if({is_valid}, {sql}, NULL)", text.sql)
    else:
        body = f"if(isNull(_text), NULL, {stopping(f'isNotNull(_text) AND NOT ({is_valid})', message, sql, text.sql)})"
    pattern = quoted(f"^{layout.pattern}$")
    parts = f"extractGroups(ifNull({text}, ''), {pattern})"
    if is_template(text.sql):
        # ClickHouse folds these into a constant, so that a filter on it skips partitions.
        places = range(1, len(layout.fields) + 1)
        parts = f"[{', '.join(f'regexpExtract({text}, {pattern}, {place})' for place in places)}]"
    return Value(f"arrayMap((_text, _parts) -> {body}, [{text.sql}], [{parts}])[1]", of, may_fail=True)


def _constant(text: str, layout: Layout) -> datetime.datetime | None:
    if not (match := re.fullmatch(layout.pattern, text)):
        return None
    found = {name: it for name, it in zip(layout.fields, match.groups(), strict=True) if it}
    numbers = FIELDS | {name: int(it.ljust(6, "0") if name == "S" else it) for name, it in found.items()}
    year, month, day, hour, minute, second, fraction = numbers.values()
    try:
        return datetime.datetime(year, month, day, hour, minute, second, fraction)
    except ValueError:
        return None


def _in_zone(value: Value, zone: str) -> Value:
    of = zoned(value.type, zone)
    if value.constant:
        return moment(zones.instant_of(value.constant, zone), of)
    return value.having(zones.to_instant(value.sql, zone), of)


def timestamp(call: Call, text: Value) -> Value:
    """With as many digits as the text has. Only a constant may name a zone."""
    is_presto = call.context.target.engine == "presto"
    # Presto drops the digits after the third.
    layout = (
        TIME_TEXT._replace(pattern=TIME_TEXT.pattern.replace("{1,6})", "{1,3})[0-9]{0,6}")) if is_presto else TIME_TEXT
    )
    match = re.fullmatch(
        r"(.*?[0-9](?:\.([0-9]+))?)(?: ?([A-Za-z][\w/+-]*|[+-][0-9]{2}:[0-9]{2}))?", text.constant or ""
    )
    if not match:
        return parsed(call, text, layout, Type("timestamp", None))
    precision = 3 if is_presto else len(match[2] or "")
    if precision > 3 and match[2][3:].strip("0"):
        call.is_trino("the digits of a timestamp")
    value = parsed(call, replace(text, sql=quoted(match[1]), constant=match[1]), layout, Type("timestamp", precision))
    return _in_zone(value, zones.known(match[3])) if match[3] else value


GROUP.add("from_iso8601_date", "varchar -> date", lambda call, text: parsed(call, text, ISO_DATE, DATE))


@GROUP.rule("from_iso8601_timestamp", "varchar -> timestamptz")
def _from_iso(call: Call, text: Value) -> Value:
    zone, layout = call.zone, ISO_TIME
    if match := re.fullmatch(r"(.*T.*?)(Z|[+-][0-9]{2}:[0-9]{2})", text.constant or ""):
        zone, text = zones.known(match[2]), replace(text, sql=quoted(match[1]), constant=match[1])
    # The rows of a column must all be in the session's zone.
    layout = layout._replace(pattern=layout.pattern.replace("Z?", r"(?:Z|\+00:00)?" if zone == "UTC" else ""))
    return _in_zone(parsed(call, text, layout, Type("timestamp", 3)), zone)


def _layout(pieces: Pieces) -> Layout:
    pattern = fields = loosely = ""
    for place, (name, text) in enumerate(pieces):
        if not name:
            escaped = re.sub(r"([][\\.^$|?*+(){}])", r"\\\1", text)
            if re.search("[0-9]", text):
                raise Unfit("its format has a digit")
            pattern, loosely = pattern + escaped, loosely + escaped
            continue
        field = name[0].replace("Y", "y")
        is_followed = any(later for later, _ in pieces[place + 1 : place + 2])
        if name in ("yy", "MMM", "MMMM") or field not in FIELDS or field in fields or is_followed and field == "S":
            raise Unfit("its format may have only numbers: a year of four digits, month, day, hour, minute and second")
        digits = {"y": "4", "S": "1,3"}.get(field, "2" if is_followed else "1,2")
        pattern += f"([0-9]{{{digits}}})" + "[0-9]{0,3}" * (name == "SSSSSS")
        fields, loosely = fields + field, loosely + "[+-]?[0-9]+"
    if "y" not in fields:
        raise Unfit("its format has no year")
    return Layout(pattern, fields, f"(?i)^{loosely}$")


@GROUP.rule("date_parse", "varchar, 'mysql' -> timestamp")
def _date_parse(call: Call, text: Value, pattern: Value) -> Value:
    return parsed(call, text, _layout(mysql_pieces(pattern.constant)), Type("timestamp", 3))


@GROUP.rule("parse_datetime", "varchar, 'joda' -> timestamptz")
def _parse_datetime(call: Call, text: Value, pattern: Value) -> Value:
    return _in_zone(parsed(call, text, _layout(joda_pieces(pattern.constant)), Type("timestamp", 3)), call.zone)
