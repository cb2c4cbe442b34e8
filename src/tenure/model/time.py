"""Time is whole milliseconds: an instant counts from the Unix epoch, in UTC."""

from datetime import UTC, datetime, timedelta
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


def to_instant(moment: datetime) -> Instant:
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + timedelta(milliseconds=instant)


def format_instant(instant: Instant) -> str:
    """ISO 8601 in UTC, with milliseconds only where there are some."""
    precision = "milliseconds" if instant % SECOND else "seconds"
    return to_datetime(instant).isoformat(timespec=precision).replace("+00:00", "Z")


def format_duration(duration: Duration) -> str:
    """The spelling that scenario files use, such as `1h30m`."""
    rest, parts = abs(duration), []
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count}{unit}")
    return ("-" if duration < 0 else "") + ("".join(parts) or "0s")
