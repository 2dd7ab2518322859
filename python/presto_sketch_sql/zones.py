"""Time zones. A timestamp is held as its clock's reading, in UTC. One with a zone is held as its instant."""

import datetime
import re
import zoneinfo

from .refusal import Unfit
from .text import operand, quoted

NAMES_OF_UTC = ("UTC", "Z", "GMT", "UT", "ETC/UTC", "ETC/GMT", "+00:00", "-00:00")
# Stands for the session's zone if nobody has said which that is.
NOT_GIVEN = "the session's"


def known(name: str) -> str:
    """The zone's usual name."""
    if name.upper() in NAMES_OF_UTC:
        return "UTC"
    if re.fullmatch(r"[+-](0\d|1[0-3]):[0-5]\d", name):
        return name
    try:
        # The tz database and Java give Etc/GMT+5 opposite signs.
        if "/" in name and not name.startswith("Etc/") and zoneinfo.ZoneInfo(name):
            return name
    except (KeyError, ValueError, OSError):
        pass
    raise Unfit(f"the zone {name!r} is not UTC, an offset such as +05:30, or a name such as Europe/Paris")


def check_is_given(zone: str) -> None:
    if zone == NOT_GIVEN:
        raise Unfit("it depends on the session's time zone; give that with --time-zone, such as UTC")


def fixed_seconds(zone: str) -> int | None:
    check_is_given(zone)
    if not zone:
        raise Unfit("its rows may have different time zones; add AT TIME ZONE")
    if zone == "UTC":
        return 0
    return int(f"{zone[0]}1") * (int(zone[1:3]) * 3600 + int(zone[4:]) * 60) if zone[0] in "+-" else None


def offset(instant: str, zone: str) -> str:
    """In seconds."""
    seconds = fixed_seconds(zone)
    return f"timeZoneOffset(toTimeZone({operand(instant)}, {quoted(zone)}))" if seconds is None else str(seconds)


def to_clock(instant: str, zone: str) -> str:
    return instant if zone == "UTC" else f"addSeconds({operand(instant)}, {offset(instant, zone)})"


def to_instant(clock: str, zone: str, near: str = "") -> str:
    """As in Joda, a skipped or repeated time has the offset from before the change, unless that of `near` fits."""
    if (seconds := fixed_seconds(zone)) is not None:
        return f"subtractSeconds({operand(clock)}, {seconds})" if seconds else clock

    def shifted(other: str) -> str:
        return f"subtractSeconds(_clock, {offset(other, zone)})"

    def fitting(other: str) -> str:
        return f"{offset(shifted(other), zone)} = {offset(other, zone)}, {shifted(other)}"

    before, after = "subtractHours(_clock, 24)", "addHours(_clock, 24)"
    choices = ", ".join(map(fitting, ["_near", before, after] if near else [before, after]))
    names, arrays = ("(_clock, _near)", f"[{clock}], [{near}]") if near else ("_clock", f"[{clock}]")
    return f"arrayMap({names} -> multiIf({choices}, {shifted(before)}), {arrays})[1]"


def instant_of(clock: datetime.datetime, zone: str) -> datetime.datetime:
    seconds = fixed_seconds(zone)
    shift = zoneinfo.ZoneInfo(zone).utcoffset(clock) if seconds is None else datetime.timedelta(seconds=seconds)
    return clock - (shift or datetime.timedelta())
