"""What the `tenure/` labels and annotations of a pod may say. Each reader raises `SpellingError`."""

import msgspec

from tenure.formats.keys.common import parse_span
from tenure.formats.keys.jobs import MAX_WORKERS
from tenure.formats.spelling import SpellingError
from tenure.formats.values import MAX_COUNT, parse_whole
from tenure.model.time import Duration


def group_size(text: str) -> int:
    return parse_whole(text, 1, MAX_WORKERS)


def limit(text: str) -> Duration:
    return parse_span(text)


def priority(text: str) -> int:
    return parse_whole(text, -MAX_COUNT)


def claims(text: str) -> dict[str, str]:
    try:
        return msgspec.json.decode(text, type=dict[str, str])
    except msgspec.DecodeError:
        raise SpellingError("it is not what Tenure writes there", "Leave it out.") from None
