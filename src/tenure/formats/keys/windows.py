"""The keys that say when a reservation or maintenance holds."""

from itertools import islice
from typing import Final

from tenure.formats.keys.common import INSTANT, one_or_more
from tenure.formats.recurrence import Recurrence, parse_days, parse_hours
from tenure.formats.shapes import Fields, Key, Record, Scalar, Then, into
from tenure.formats.times import parse_zone
from tenure.model.errors import InputError
from tenure.model.time import DAY, Instant, format_instant

MAX_RECURRENCES: Final = 20_000
"""The windows that all of a scenario's `recurs` may come to."""
MAX_RECURRING_DAYS: Final = 10 * 366

_TEXT: Final = {"type": "string"}
_DAYS: Final = Then(
    one_or_more(Scalar("days, such as weekdays", parse_days, _TEXT)),
    lambda days, *_: frozenset().union(*days),
)
_RECURS: Final = Record(
    "recurs",
    into(Recurrence),
    {
        "days": Key(_DAYS, "weekdays, weekends, daily (the default), or days such as mon-thu."),
        "hours": Key(
            Scalar("hours, such as 09:00-17:00", parse_hours, _TEXT), "Such as 09:00-17:00. Default: all day."
        ),
        "zone": Key(
            Scalar("a time zone", parse_zone, _TEXT),
            "Whose clock, such as Europe/Berlin or UTC.",
            required=True,
        ),
    },
)
WINDOW_KEYS: Final = {
    "from": Key(INSTANT, "When it begins. Default: the start.", field="opens"),
    "until": Key(INSTANT, "When it ends. Default: never.", field="closes"),
    "recurs": Key(_RECURS, "Limits it to some days and hours between from and until."),
}


def take_windows(fields: Fields) -> dict[str, tuple[Instant, Instant | None]]:
    """Takes the window keys out of the fields. Each window comes under a suffix for its name."""
    reading = fields.reading
    opens, closes = fields.pop("opens", reading.start), fields.pop("closes", None)
    recurrence: Recurrence | None = fields.pop("recurs", None)
    if closes is not None and closes <= opens:
        cause = f"until ({format_instant(closes)}) is not after from ({format_instant(opens)})"
        raise fields.report("until", cause, "An offset counts from the scenario's start, not from `from`.")
    if recurrence is None:
        return {"": (opens, closes)}
    closes = reading.end if closes is None else closes
    if closes is None:
        raise fields.report(
            "recurs", "this window recurs for ever", "Give it `until`, or the scenario `end`."
        )
    if closes - opens > MAX_RECURRING_DAYS * DAY:
        raise fields.report("recurs", "this window recurs for longer than the limit of 10 years")
    windows = list(islice(recurrence.windows(opens, closes), MAX_RECURRENCES + 1))
    reading.recurrences += len(windows)
    if reading.recurrences > MAX_RECURRENCES:
        cause = f"windows recur more often than the limit of {MAX_RECURRENCES:,} times in all"
        raise InputError(fields.place("recurs").problem(cause, "Bring `until` nearer."))
    if not windows:
        cause = f"this window never opens between {format_instant(opens)} and {format_instant(closes)}"
        raise fields.report("recurs", cause)
    return {f"@{each.day}": (each.opens, each.closes) for each in windows}
