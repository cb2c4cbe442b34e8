"""Durations and timestamps as people write them. What could mean two things is refused, naming both."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from fractions import Fraction
from typing import Final, Literal, TypeAlias

from tenure.formats.spelling import SpellingError, quoted, suggestion
from tenure.formats.values import NUMBER, plain_number, with_point
from tenure.model.time import DAY, HOUR, MINUTE, SECOND, Duration, Instant, to_instant

DateOrder: TypeAlias = Literal["day-first", "month-first"]

MAX_DURATION: Final = 100 * 366 * DAY
YEARS: Final = range(1970, 2200)

UNITS: Final = {
    spelling: size
    for size, spellings in (
        (1, "ms msec millisecond milliseconds"),
        (SECOND, "s sec secs second seconds"),
        (MINUTE, "m min mins minute minutes"),
        (HOUR, "h hr hrs hour hours"),
        (DAY, "d day days"),
        (7 * DAY, "w week weeks"),
    )
    for spelling in spellings.split()
}

YEAR_LAST: Final = re.compile(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.][0-9]{4}")

_CANONICAL: Final = re.compile(r"(?:(\d{1,4})d)?(?:(\d{1,5})h)?(?:(\d{1,7})m)?(?:(\d{1,9})s)?", re.ASCII)
_PART: Final = re.compile(rf"({NUMBER})\s*([a-z]+)[\s,]*")
_CLOCK: Final = re.compile(r"(?:(\d{1,5})(?:-|\s*days?,?\s*))?(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)")
_ISO_PERIOD: Final = re.compile(r"p((?:[\d.]+[wd])*)(?:t((?:[\d.]+[hms])+))?")
_MONTHS: Final = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP: Final = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})[-/. ]{1,2}(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]{1,2}(?P<c>\d{1,4})"
    r"(?:(?:t|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d{1,9})?))?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)


def parse_duration(text: str, unit: Duration | None = None) -> Duration:
    """`90m`, `1h30m`, `1.5 hours`, `01:30:00`, `2-01:30:00` or `PT90M`. A bare number needs `unit`."""
    if unit and text.isdecimal() and len(text) < 20:
        length = int(text) * unit
    elif text and (match := _CANONICAL.fullmatch(text)):
        days, hours, minutes, seconds = match.groups(0)
        length = int(days) * DAY + int(hours) * HOUR + int(minutes) * MINUTE + int(seconds) * SECOND
    else:
        length = round(_exact_duration(text, unit))
    if length > MAX_DURATION:
        raise SpellingError(f"{quoted(text)} is longer than the limit of 100 years")
    return length


def _exact_duration(text: str, unit: Duration | None) -> Fraction:
    plain = with_point(plain_number(text).lower().removeprefix("+"))
    if re.fullmatch(NUMBER, plain):
        if unit is None and Fraction(plain):
            raise SpellingError(f"{quoted(text)} has no unit", f"Write {plain}s, {plain}m or {plain}h.")
        return Fraction(plain) * (unit or 0)
    if match := _CLOCK.fullmatch(plain):
        days, hours, minutes, seconds = map(Fraction, match.groups("0"))
        return days * DAY + hours * HOUR + minutes * MINUTE + seconds * SECOND
    if match := re.fullmatch(r"(\d{1,6}):(\d\d)", plain):
        left, right = map(int, match.groups())
        cause = f"{quoted(text)} could be hours and minutes, or minutes and seconds"
        raise SpellingError(cause, f"Write {left}h{right}m or {left}m{right}s.")
    if match := _ISO_PERIOD.fullmatch(plain):
        plain = "".join(match.groups(""))
    parts = _PART.findall(plain) if len(plain) < 100 else []
    if not parts or _PART.sub("", plain) or any(name not in UNITS for _, name in parts):
        raise SpellingError(f"{quoted(text)} is not a duration", "Write, say, 90s, 5m, 1h30m or 2d.")
    return sum((Fraction(number) * UNITS[name] for number, name in parts), Fraction())


def parse_instant(text: str, start: Instant, order: DateOrder | None = None) -> Instant:
    """A timestamp, or an offset from `start`."""
    if is_timestamp(text):
        return parse_timestamp(text, UTC, order)
    if text.isdigit() and len(text) >= 8:
        cause = f"{quoted(text)} could be a date, a Unix time or an offset"
        raise SpellingError(cause, "Write a timestamp, such as 2026-01-31T09:00:00Z, or give it a unit.")
    return start + parse_duration(text)


def is_timestamp(text: str) -> bool:
    if text.isalnum():
        return False
    return text[4:5] == "-" == text[7:8] or bool(_STAMP.match(text.strip().lower()))


def parse_timestamp(text: str, zone: tzinfo = UTC, order: DateOrder | None = None) -> Instant:
    """One that names no offset is in `zone`. Without an `order`, 03/04/2026 is refused."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _spelt_out(text, order)
    if moment.year not in YEARS:
        raise SpellingError(f"{quoted(text)} is outside the years {YEARS[0]} to {YEARS[-1]}")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if zone is not UTC and moment.utcoffset() != moment.replace(fold=1).utcoffset():
            cause = f"{quoted(text)} falls in a change of the clocks in {zone}, so it names two times or none"
            raise SpellingError(cause, "Add its offset, such as +01:00.")
    return to_instant(moment)


def _spelt_out(text: str, order: DateOrder | None) -> datetime:
    if match := _STAMP.fullmatch(" ".join(text.lower().split())):
        year, month, day = _date(text, match["a"], match["b"], match["c"], order)
        hour = int(match["hour"] or 0)
        if match["half"] and hour <= 12:
            hour = hour % 12 + (12 if match["half"] == "pm" else 0)
        offset = re.sub("[a-z]", "", match["zone"]) or "Z" if match["zone"] else ""
        clock = f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}{offset}"
        try:
            return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}")
        except ValueError:
            pass
    raise SpellingError(f"{quoted(text)} is not a date and time", "Write, say, 2026-01-31T09:00:00Z.")


def _date(text: str, first: str, second: str, last: str, order: DateOrder | None) -> tuple[str, str, str]:
    """The year, the month and the day."""
    if first.isdigit() and len(first) == 4:
        return first, _month(second), last
    if len(last) != 4:
        raise SpellingError(f"{quoted(text)} does not show which number is the year", "Give it four digits.")
    if first.isalpha():
        return last, _month(first), second
    # Nobody writes the month first with points.
    if second.isalpha() or order == "day-first" or (not order and f"{first}.{second}." in text):
        return last, _month(second), first
    if order == "month-first" or int(second) > 12:
        return last, first, second
    if int(first) > 12 or int(first) == int(second):
        return last, second, first
    cause = f"{quoted(text)} could have the day or the month first"
    raise SpellingError(cause, f"Write {last}-{second:0>2}-{first:0>2} or {last}-{first:0>2}-{second:0>2}.")


def date_order(cells: Iterable[str]) -> DateOrder | None:
    """The order that a column's dates prove: 25/04/2026 shows how to read 03/04/2026 beside it."""
    shown: set[DateOrder] = set()
    for match in filter(None, map(YEAR_LAST.match, cells)):
        if int(match[1]) > 12:
            shown.add("day-first")
        if int(match[2]) > 12:
            shown.add("month-first")
    return shown.pop() if len(shown) == 1 else None


def _month(word: str) -> str:
    return str(_MONTHS.index(word[:3]) + 1) if word[:3] in _MONTHS else word


def parse_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

    if name.upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggestion(name, sorted(available_timezones()))
        remedy = hint if hint.endswith("?") else "Use its IANA name, such as Europe/Berlin."
        raise SpellingError(f"{quoted(name)} is not a time zone", remedy) from None
