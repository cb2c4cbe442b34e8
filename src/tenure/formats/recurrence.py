"""Windows that recur by the clock on the wall, such as weekdays from 9 to 17 in Berlin."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Final

from msgspec import Struct

from tenure.formats.spelling import SpellingError, quoted
from tenure.model.time import Instant, to_datetime, to_instant

_DAYS: Final = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS: Final = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_HOURS: Final = re.compile(r"(\d{1,2})(?::([0-5]\d))? *(?:-|\u2013|to) *(\d{1,2})(?::([0-5]\d))?", re.ASCII)
_DAY: Final = timedelta(days=1)


class Window(Struct, frozen=True):
    day: date
    """The local day on which it was due to open."""
    opens: Instant
    closes: Instant


class Recurrence(Struct, frozen=True, kw_only=True):
    days: frozenset[int] = frozenset(range(7))
    """Those on which a window opens; Monday is 0."""
    hours: tuple[timedelta, timedelta] = (timedelta(), _DAY)
    """The clock's time past that day's midnight. A night's window closes after more than a day."""
    zone: tzinfo

    def windows(self, since: Instant, until: Instant) -> Iterator[Window]:
        """Cut to the period. Windows that touch are one, or runs would be stopped at each seam."""
        held = None
        for each in self._daily(since, until):
            if held and each.opens <= held.closes:
                held = Window(held.day, held.opens, each.closes)
                continue
            if held:
                yield held
            held = each
        if held:
            yield held

    def _daily(self, since: Instant, until: Instant) -> Iterator[Window]:
        day, last = (to_datetime(each).astimezone(self.zone).date() for each in (since, until))
        day -= _DAY
        while day <= last:
            if day.weekday() in self.days:
                # Adding to a zoned time moves its clock. As in RFC 5545, a time that occurs twice is the
                # first, and one that is skipped takes the offset from before the change.
                midnight = datetime.combine(day, time(), self.zone)
                opens, closes = (to_instant(midnight + each) for each in self.hours)
                if max(opens, since) < min(closes, until):
                    yield Window(day, max(opens, since), min(closes, until))
            day += _DAY


def parse_days(text: str) -> frozenset[int]:
    """`weekdays`, `weekends`, `daily`, `sat`, or a range such as `fri-mon`; several with commas."""
    days: set[int] = set()
    for part in text.lower().split(","):
        start, _, end = _GROUPS.get(part.strip(), part).partition("-")
        first, last = _weekday(start), _weekday(end or start)
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return frozenset(days)


def _weekday(word: str) -> int:
    word = word.strip()
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise SpellingError(f"{quoted(word)} is not a day", "Write weekdays, weekends, daily, sat or mon-thu.")


def parse_hours(text: str) -> tuple[timedelta, timedelta]:
    """`09:00-17:00`, or `22:00-06:00` for a night."""
    remedy = "Write, say, 09:00-17:00, on the 24-hour clock."
    if not (match := _HOURS.fullmatch(text.strip())):
        raise SpellingError(f"{quoted(text)} is not a span of hours", remedy)
    opens, closes = (timedelta(hours=int(match[at]), minutes=int(match[at + 1] or 0)) for at in (1, 3))
    if opens >= _DAY or closes > _DAY:
        raise SpellingError(f"{quoted(text)} runs past 24:00", remedy)
    if closes <= opens and int(match[1]) <= 12 and len(match[3]) == 1:
        raise SpellingError(f"{quoted(text)} could end in the afternoon or the next morning", remedy)
    return opens, closes if closes > opens else closes + _DAY
