"""Time is whole milliseconds: an instant counts from the Unix epoch, in UTC."""

import time as _time
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import Final, TypeAlias

Instant: TypeAlias = int
Duration: TypeAlias = int

SECOND: Final = 1000
MINUTE: Final = 60 * SECOND
HOUR: Final = 60 * MINUTE
DAY: Final = 24 * HOUR

# Later than any real instant, so that "never" needs no special case in a comparison. Stored records use None.
FOREVER: Final = 1 << 60

_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND: Final = timedelta(milliseconds=1)
_UNITS: Final = (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", SECOND), ("ms", 1))


def or_forever(time: int | None) -> int:
    return FOREVER if time is None else time


def wall_clock() -> Instant:
    return _time.time_ns() // 1_000_000


def to_instant(moment: datetime) -> Instant:
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + timedelta(milliseconds=instant)


@lru_cache(maxsize=256)
def format_instant(instant: Instant) -> str:
    """ISO 8601 in UTC, with milliseconds only where there are some. A result can hold millions."""
    hour, rest = divmod(instant, HOUR)
    seconds, milliseconds = divmod(rest, SECOND)
    return f"{_hour(hour)}{_minute_and_second(seconds)}{f'.{milliseconds:03}' if milliseconds else ''}Z"


@lru_cache(maxsize=4096)
def _hour(hour: int) -> str:
    return to_datetime(hour * HOUR).isoformat()[:14]


@cache
def _minute_and_second(seconds: int) -> str:
    return f"{seconds // 60:02}:{seconds % 60:02}"


def format_duration(duration: Duration) -> str:
    """The spelling that scenario files use, such as `1h30m`."""
    rest, parts = abs(duration), []
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count}{unit}")
    return ("-" if duration < 0 else "") + ("".join(parts) or "0s")
