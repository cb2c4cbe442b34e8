"""The values that pools, contracts and jobs have in common."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any, Final

from tenure.formats import hostlist, mig, times, values
from tenure.formats.document import Node
from tenure.formats.reading import Reading
from tenure.formats.shapes import Either, ListOf, MapOf, Scalar, Shape, Then
from tenure.formats.spelling import SpellingError
from tenure.model.errors import InputError
from tenure.model.time import Instant, format_instant

MAX_HOST_GPUS: Final = 1024
MAX_HOST_MENTIONS: Final = 500_000
"""In all the ranges that refer to hosts, such as those of maintenance."""

# An editor reads `2024` or `true` as a number or a flag, where Tenure reads text.
_ANY_SCALAR: Final = {"type": ["string", "number", "boolean"]}
_TIME: Final = {"anyOf": [{"type": "string", "pattern": "[0-9]"}, {"const": 0}]}

TEXT: Final = Scalar("text", values.parse_text, _ANY_SCALAR)
NAME: Final = Scalar("a name", values.parse_name, _ANY_SCALAR)
SEGMENT: Final = Scalar("a name", values.parse_segment, _ANY_SCALAR)
FLAG: Final = Scalar("true or false", values.parse_flag, {"type": "boolean"})
MONEY: Final = Scalar(
    "an amount, such as 2.10",
    values.parse_money,
    {"type": ["number", "string"], "minimum": 0, "pattern": f"^{values.NUMBER}$"},
)
CPUS: Final = Scalar("a number of CPUs", values.parse_millicpus, {"type": ["number", "string"], "minimum": 0})
MEMORY: Final = Scalar("a size, such as 512Gi", values.parse_bytes, _TIME)
PROFILE: Final = Scalar("a MIG profile, such as 1g.10gb", mig.parse_profile, {"type": "string"})
DURATION: Final = Scalar("a duration, such as 5m", times.parse_duration, _TIME)
TIMESTAMP: Final = Scalar("a timestamp, such as 2026-01-01T00:00:00Z", times.parse_timestamp, _TIME)
LABELS: Final = MapOf(NAME, TEXT)


def whole(least: int, most: int = values.MAX_COUNT) -> Shape:
    schema = {"type": "integer", "minimum": least, "maximum": most}
    return Scalar("a whole number", partial(values.parse_whole, least=least, most=most), schema)


PRIORITY: Final = whole(-(1 << 32), 1 << 32)


def parse_span(text: str) -> int:
    if length := times.parse_duration(text):
        return length
    raise SpellingError("it must be longer than 0s")


SPAN: Final = Scalar(DURATION.wanted, parse_span, _TIME)


def _instant(text: str, node: Node, reading: Reading) -> Instant:
    return reading.parse(
        partial(times.parse_instant, start=reading.start, order=reading.date_order), text, node
    )


def not_before_start(at: Instant, node: Node, reading: Reading) -> Instant:
    if at < reading.start:
        cause = f"{node.key}: {format_instant(at)} is before the start, {format_instant(reading.start)}"
        raise reading.report(node, cause, "Set the scenario's `start` no later than this.")
    return at


INSTANT: Final = Then(Scalar("an offset, such as 90m, or a timestamp", str, _TIME), _instant)
MOMENT: Final = Then(INSTANT, not_before_start)
"""When something happens in the rehearsal. A window, by contrast, may have opened before it."""


def defines(kind: str, shape: Shape = NAME) -> Shape:
    def define(name: str, node: Node, reading: Reading) -> str:
        reading.define(kind, name, node)
        return name

    return Then(shape, define)


def names_a(kind: str) -> Shape:
    def use(name: str, node: Node, reading: Reading) -> str:
        reading.use(kind, name, node)
        return name

    return Then(NAME, use)


def one_or_more(shape: Shape) -> Shape:
    return Either(Then(shape, lambda value, *_: (value,)), ListOf(shape))


def _parse_hosts(text: str) -> list[str]:
    if names := hostlist.expand(values.parse_text(text)):
        return list(map(values.parse_segment, names))
    raise SpellingError("it names no host")


def _known(names: list[str], node: Node, reading: Reading) -> tuple[str, ...]:
    reading.host_mentions += len(names)
    if reading.host_mentions > MAX_HOST_MENTIONS:
        raise InputError(
            node.problem(f"hosts are named more often than the limit of {MAX_HOST_MENTIONS:,} times")
        )
    for name in names:
        reading.use("host", name, node)
    return tuple(names)


def _joined(lists: Iterable[Iterable[Any]], *_: object) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(lists)))


HOST_RANGE: Final = Scalar("a host, or a range such as h[1-4]", _parse_hosts, _ANY_SCALAR)
KNOWN_RANGE: Final = Then(HOST_RANGE, _known)
HOSTS: Final = Then(one_or_more(KNOWN_RANGE), _joined)
