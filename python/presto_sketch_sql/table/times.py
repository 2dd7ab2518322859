"""Dates, times and intervals. An interval is held as milliseconds, and one of months as months."""

import calendar
import datetime
import math
import re
from dataclasses import replace

from .. import zones
from ..datatypes import BIGINT, DATE, Type
from ..refusal import Unfit
from ..values import DAYS, EPOCH, YEARS, Value, fits, integer, moment
from ..widening import as_timestamp, zoned
from .entry import Call, Group, stopping

GROUP = Group("Dates and times")
INTERVAL, MONTHS = Type("interval"), Type("months")
DAY = 86_400_000
MILLIS = {"millisecond": 1, "second": 1000, "minute": 60_000, "hour": 3_600_000, "day": DAY, "week": 7 * DAY}
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
# When a translated query may run.
TODAY = (10_957, 65_743)


def clock(call: Call, value: Value) -> str:
    """The date, or the timestamp that a clock in the value's zone shows."""
    return zones.to_clock(value.sql, value.type.detail) if value.type.name == "timestamptz" else value.sql


def micros(timestamp: str) -> str:
    return f"toUnixTimestamp64Micro({timestamp})"


def _millis(timestamp: str) -> str:
    """Since 1900, so that the division rounds down."""
    return f"intDiv({micros(timestamp)} + toInt64({-DAYS[0] * DAY * 1000}), 1000)"


def _unit(unit: Value, of: Type) -> str:
    name = str(unit.constant).lower()
    if name not in MONTHS_IN and MILLIS.get(name, 0) < (DAY if of == DATE else 1):
        raise Unfit(f"{unit} is no unit of a {of}")
    return name


def _now(call: Call) -> Value:
    return Value("toDateTime64(now64(3), 6, 'UTC')", Type("timestamptz", 3, detail=call.zone), span=TODAY)


GROUP.add("now", "-> timestamptz", _now)
GROUP.add("current_timestamp", "-> timestamptz", _now, form="current_timestamp")


@GROUP.rule("current_date", "-> date", form="current_date")
def _today(call: Call) -> Value:
    return Value(f"toDate32({clock(call, _now(call))})", DATE, span=TODAY)


@GROUP.rule("localtimestamp", "-> timestamp", form="localtimestamp")
def _local_now(call: Call) -> Value:
    return Value(clock(call, _now(call)), Type("timestamp", 3), span=TODAY)


def _field(names: str, function: str, signature: str = "time -> bigint") -> None:
    def rule(call: Call, value: Value) -> Value:
        return Value(f"{function}({clock(call, value)})", BIGINT, span=(0, 2300))

    GROUP.add(names, signature, rule)


_field("year", "toYear")
_field("quarter", "toQuarter")
_field("month", "toMonth")
_field("week, week_of_year", "toISOWeek")
_field("year_of_week, yow", "toISOYear")
_field("day, day_of_month", "toDayOfMonth")
_field("day_of_week, dow", "toDayOfWeek")
_field("day_of_year, doy", "toDayOfYear")
for _name in ("hour", "minute", "second", "millisecond"):
    _field(_name, f"to{_name.title()}", "timestamp -> bigint; timestamptz -> bigint")


@GROUP.rule("timezone_hour, timezone_minute", "timestamptz -> bigint")
def _zone_field(call: Call, value: Value) -> Value:
    minutes = f"intDiv(toInt64({zones.offset(value.sql, value.type.detail)}), 60)"
    sql = f"intDiv({minutes}, 60)" if call.name == "timezone_hour" else f"toInt64({minutes} % 60)"
    return Value(f"if(isNull({value}), NULL, {sql})", BIGINT, span=(-59, 59))


@GROUP.rule("at time zone", "timestamptz, 'zone' -> timestamptz", form="{0} AT TIME ZONE {1}")
@GROUP.rule("at_timezone", "timestamptz, 'zone' -> timestamptz", engines=("trino",))
def _at_zone(call: Call, value: Value, zone: Value) -> Value:
    return replace(value, type=replace(value.type, detail=zones.known(zone.constant)))


@GROUP.rule("with_timezone", "timestamp, 'zone' -> timestamptz", engines=("trino",))
def _with_zone(call: Call, value: Value, zone: Value) -> Value:
    name = zones.known(zone.constant)
    return Value(zones.to_instant(value.sql, name), zoned(value.type, name))


def _from_clock(sql: str, original: Value) -> str:
    of = original.type
    return zones.to_instant(sql, of.detail, original.sql) if of.name == "timestamptz" else sql


def _first_day(unit: str, day: str) -> str:
    """ClickHouse's own functions for this give a Date, which ends in 2149."""
    if unit == "week":
        return f"subtractDays({day}, toDayOfWeek({day}) - 1)"
    month = {"month": f"toMonth({day})", "quarter": f"toQuarter({day}) * 3 - 2", "year": "1"}.get(unit)
    return f"makeDate32(toYear({day}), {month}, 1)" if month else day


@GROUP.rule("date_trunc", "'unit', time -> time")
def _truncate(call: Call, unit: Value, value: Value) -> str:
    name, local = _unit(unit, value.type), clock(call, value)
    if value.type == DATE:
        return _first_day(name, local)
    if MILLIS.get(name, DAY) < DAY:
        return f"subtractMicroseconds({value}, positiveModulo({micros(local)}, {MILLIS[name] * 1000}))"
    return _from_clock(as_timestamp(_first_day(name, f"toDate32({local})")), value)


@GROUP.rule("last_day_of_month", "time -> date")
def _last_day(call: Call, value: Value) -> str:
    # The month after December 2299 cannot be held.
    first = _first_day("month", f"toDate32({clock(call, value)})")
    return f"if(toMonth({first}) = 12, addDays({first}, 30), subtractDays(addMonths({first}, 1), 1))"


def _shifted(call: Call, value: Value, amount: Value, unit: str) -> Value:
    """Days and longer units move the clock, and shorter ones the instant."""
    of = value.type
    is_months = unit in MONTHS_IN
    if amount.constant is not None and value.constant and of.detail in ("", "UTC") and abs(amount.constant) < 2**40:
        return moment(_later(value.constant, amount.constant, unit), of)
    if MILLIS.get(unit, DAY) < DAY:
        sql = f"add{unit.title()}s({value}, {amount})"
    else:
        sql = _from_clock(f"add{unit.title()}s({clock(call, value)}, {amount})", value)
    days = MONTHS_IN[unit] * 30.5 if is_months else MILLIS[unit] / DAY
    low, high = (int(it * days) + (it > 0) * (1 + is_months) - (it < 0) * (1 + is_months) for it in amount.bounds)
    span = (value.bounds[0] + min(low, 0), value.bounds[1] + max(high, 0))
    if fits(span, DATE):
        return Value(sql, of, span=span)
    # 25.8 would stop at the last day that it holds, and say nothing.
    day = f"toInt32({value})" if of == DATE else f"toInt32(toDate32({value}))"
    is_beyond = f"{day} + {amount} * {days:.9g} NOT BETWEEN {DAYS[0]} AND {DAYS[1]}"
    return Value(stopping(is_beyond, f"a time is beyond {YEARS}", sql), of, span=DAYS)


def _later(when: datetime.datetime, amount: int, unit: str) -> datetime.datetime:
    try:
        if unit in MILLIS:
            return when + datetime.timedelta(milliseconds=amount * MILLIS[unit])
        year, month = divmod(when.year * 12 + when.month - 1 + amount * MONTHS_IN[unit], 12)
        return when.replace(year, month + 1, min(when.day, calendar.monthrange(year, month + 1)[1]))
    except (OverflowError, ValueError):
        raise Unfit(f"ClickHouse 25.8 holds only {YEARS}") from None


@GROUP.rule("date_add", "'unit', int, time -> time")
def _add(call: Call, unit: Value, amount: Value, value: Value) -> Value:
    name = _unit(unit, value.type)
    if name == "millisecond" and (value.type.precision or 0) < 3 and call.is_trino("the digits of a timestamp"):
        raise Unfit("Trino rounds to the timestamp's digits, so cast it to timestamp(3) or timestamp(6)")
    return _shifted(call, value, amount, name)


def _months_between(a: str, b: str) -> str:
    crossed = f"(toYear({b}) * 12 + toMonth({b}) - toYear({a}) * 12 - toMonth({a}))"
    return (
        f"if({a} <= {b}, {crossed} - (addMonths({a}, {crossed}) > {b}), {crossed} + (addMonths({b}, -{crossed}) > {a}))"
    )


@GROUP.rule("date_diff", "'unit', T, T -> bigint")
def _difference(call: Call, unit: Value, start: Value, end: Value) -> Value:
    """ClickHouse's counts the boundaries that are crossed, and Trino's the whole units."""
    of = start.type
    if of.name not in ("date", "timestamp", "timestamptz"):
        raise Unfit(f"it is given {of}")
    name = _unit(unit, of)
    if of.name == "timestamptz" and MILLIS.get(name, DAY) >= DAY and zones.fixed_seconds(of.detail) is None:
        raise Unfit("it counts days or months in a zone with summer time")
    a, b = (it.sql if MILLIS.get(name, DAY) < DAY else clock(call, it) for it in (start, end))
    if name in MILLIS and of == DATE:
        sql = f"dateDiff('day', {a}, {b})" if name == "day" else f"intDiv(dateDiff('day', {a}, {b}), 7)"
    elif name in MILLIS:
        sql = f"intDiv({_millis(b)} - {_millis(a)}, {MILLIS[name]})"
    else:
        cut = "subtractMicroseconds({0}, positiveModulo(toUnixTimestamp64Micro({0}), 1000))"
        a, b = (as_timestamp(it) if of == DATE else cut.format(it) for it in (a, b))
        sql = f"arrayMap((_from, _to) -> toInt64({_months_between('_from', '_to')}), [{a}], [{b}])[1]"
        sql = sql if name == "month" else f"intDiv({sql}, {MONTHS_IN[name]})"
    most = (DAYS[1] - DAYS[0] + 1) * DAY // MILLIS.get(name, DAY)
    return Value(sql, BIGINT, span=(-most, most))


@GROUP.rule("interval", "varchar, 'units' -> interval", form="INTERVAL {0} DAY")
def _interval(call: Call, amount: Value, units: Value) -> Value:
    first, _, last = units.constant.partition(" to ")
    sizes = MONTHS_IN if first in MONTHS_IN else MILLIS
    of = MONTHS if first in MONTHS_IN else INTERVAL
    if amount.constant is None and not last:
        return Value(f"toInt64({amount}) * {sizes[first]}", of, span=(-(2**50), 2**50))
    order = ["year", "month"] if of == MONTHS else ["day", "hour", "minute", "second"]
    names = order[order.index(first) : order.index(last or first) + 1] if (last or first) in order else []
    marks = {"month": "-", "hour": " ", "minute": ":", "second": ":"}
    pattern = "(-?)([0-9]{1,9})" + "".join(f"{marks[name]}([0-9]{{1,2}})" for name in names[1:])
    if not names or not (match := re.fullmatch(pattern, amount.constant or "")):
        raise Unfit(f"{amount} is not whole numbers for {units.constant.upper()}")
    total = sum(int(digits) * sizes[name] for digits, name in zip(match.groups()[1:], names, strict=True))
    return replace(integer(-total if match[1] else total), type=of)


def _times(interval: Value, factor: Value) -> Value:
    if interval.constant is not None and factor.constant is not None:
        return replace(integer(interval.constant * factor.constant), type=interval.type)
    ends = [a * b for a in interval.bounds for b in factor.bounds]
    product = f"toInt128({interval}) * {factor}"
    sql = f"accurateCast({product}, 'Nullable(Int64)')"
    if factor.constant != -1 and not fits((min(ends), max(ends)), BIGINT):
        # The engines wrap around.
        sql = f"accurateCastOrNull({product}, 'Int64')"
        sql = stopping(f"abs({product}) > {2**63 - 1}", "an interval is too long", sql)
    return Value(sql, interval.type, span=(min(ends), max(ends)))


for _word in ("interval", "months"):
    GROUP.add("negate", f"{_word} -> {_word}", lambda call, it: _times(it, integer(-1)), form="-{0}")
    GROUP.add("*", f"{_word}, int -> {_word}", lambda call, a, b: _times(a, b), form="{0} * {1}")
    GROUP.add("*", f"int, {_word} -> {_word}", lambda call, a, b: _times(b, a), form="{0} * {1}")


@GROUP.rule("+", "time, interval -> time; time, months -> time", form="{0} + {1}")
@GROUP.rule("-", "time, interval -> time; time, months -> time", form="{0} - {1}")
def _plus(call: Call, value: Value, interval: Value) -> Value:
    interval = _times(interval, integer(-1)) if call.name == "-" else interval
    if interval.type == MONTHS:
        return _shifted(call, value, interval, "month")
    if value.type != DATE:
        precision = None if value.type.precision is None else max(value.type.precision, 3)
        value = replace(value, type=replace(value.type, precision=precision))
        units = ["day"] * (value.type.name == "timestamp" or value.type.detail == "UTC")
        for unit in [*units, "hour", "second"] if interval.constant is not None else ():
            if interval.constant % MILLIS[unit] == 0:
                return _shifted(call, value, integer(interval.constant // MILLIS[unit]), unit)
        return _shifted(call, value, interval, "millisecond")
    if interval.constant is not None and interval.constant % DAY == 0:
        return _shifted(call, value, integer(interval.constant // DAY), "day")
    days = call.failing(
        f"{interval} % {DAY} != 0", "only whole days can be added to a date", f"intDiv({interval}, {DAY})"
    )
    return _shifted(
        call, value, Value(days, BIGINT, span=(interval.bounds[0] // DAY, interval.bounds[1] // DAY)), "day"
    )


GROUP.add("+", "interval, time -> time; months, time -> time", lambda call, a, b: _plus(call, b, a), form="{0} + {1}")


@GROUP.rule("-", "date, date -> interval; timestamp, timestamp -> interval", form="{0} - {1}")
def _minus(call: Call, a: Value, b: Value) -> Value:
    if a.type == DATE:
        return Value(f"dateDiff('day', {b}, {a}) * {DAY}", INTERVAL)
    # Trino rounds the difference to milliseconds, with halves going up.
    later = f"({micros(a.sql)} - {micros(b.sql)} + 500)"
    return Value(f"intDiv({later} - positiveModulo({later}, 1000), 1000)", INTERVAL)


GROUP.add("to_milliseconds", "interval -> bigint", "{0}")


@GROUP.rule("to_unixtime", "timestamptz -> double")
def _to_seconds(call: Call, value: Value) -> Value:
    # Trino's last bit depends on the timestamp's digits.
    is_exact = value.type.precision is not None and value.type.precision <= 3
    return Value(f"{micros(value.sql)} / 1000000", call.to, is_exact=is_exact)


@GROUP.rule("from_unixtime", "double -> timestamptz; double, 'zone' -> timestamptz")
def _from_seconds(call: Call, seconds: Value, zone: Value | None = None) -> Value:
    of = Type("timestamptz", 3, detail=zones.known(zone.constant) if zone else call.zone)
    if not zone and not call.is_trino("the type that from_unixtime gives"):
        of = Type("timestamp", 3)
    if seconds.constant is not None and not math.isfinite(seconds.constant):
        raise Unfit(f"a time is beyond {YEARS}")
    if seconds.constant is not None and abs(seconds.constant) < 2**34 and seconds.constant.is_integer():
        return moment(EPOCH + datetime.timedelta(seconds=seconds.constant), of)
    millis = f"({seconds} * 1000)"
    sql = f"fromUnixTimestamp64Micro(toInt64(floor({millis}) + ({millis} - floor({millis}) >= 0.5)) * 1000, 'UTC')"
    is_beyond = f"{seconds} NOT BETWEEN {DAYS[0] * 86400} AND {DAYS[1] * 86400} OR isNaN({seconds})"
    return Value(stopping(is_beyond, f"a time is beyond {YEARS}", sql), of)
