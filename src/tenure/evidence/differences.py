"""Where what a packet claims differs from what its events give."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Final

import msgspec
from msgspec import Struct

from tenure.evidence.claims import Claim
from tenure.evidence.manifest import LINES
from tenure.evidence.stored import decode_document

_ABSENT: Final = object()
_IDENTITY: Final = ("tenant", "job", "category", "kind", "class", "reservation")
_MOST_SPARE_LINES: Final = 1000


class Failure(Struct, frozen=True):
    subject: str
    cause: str


def differences(subject: str, claimed: object, found: object, path: str = "") -> Iterator[Failure]:
    if isinstance(claimed, dict) and isinstance(found, dict):
        for key in dict.fromkeys([*found, *claimed]):
            below = f"{path}.{key}" if path else key
            yield from differences(subject, claimed.get(key, _ABSENT), found.get(key, _ABSENT), below)
    # Spelt out, `true`, `1` and `1.0` differ.
    elif _spelt(claimed) != _spelt(found):
        yield Failure(subject, f"{path} is {_short(claimed)}, and the events give {_short(found)}")


def _spelt(value: object) -> str:
    return "nothing" if value is _ABSENT else msgspec.json.encode(value, order="sorted").decode()


def _short(value: object) -> str:
    text = _spelt(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


class LineCheck:
    """Ticks off stored invoice lines against those that the events give, reading one for each one given.

    Any order passes. In the order that a packet is written in, few lines wait for their match at any time.
    """

    def __init__(self, stored: Iterable[bytes]) -> None:
        self.count = 0
        self._stored = enumerate(stored, 1)
        self._encode = msgspec.json.Encoder().encode
        self._owed: Counter[bytes] = Counter()
        self._spare: defaultdict[bytes, list[int]] = defaultdict(list)
        """Stored lines that have no match yet, with their numbers."""

    def expect(self, lines: Iterable[Claim]) -> None:
        for line in lines:
            self.count += 1
            owed = self._encode(line)
            number, stored = next(self._stored, (0, b""))
            if stored != owed:
                self._owe(owed)
                if number:
                    self._offer(stored, number)

    def failures(self) -> Iterator[Failure]:
        """Call it once every line has been expected."""
        for number, stored in self._stored:
            self._offer(stored, number)
            if len(self._spare) > len(self._owed) + _MOST_SPARE_LINES:
                break
        owed: defaultdict[str, list[Claim]] = defaultdict(list)
        for text in self._owed.elements():
            line = msgspec.json.decode(text)
            owed[_identity(line)].append(line)
        spare = sorted((number, stored) for stored, numbers in self._spare.items() for number in numbers)
        for number, stored in spare:
            yield from _judge(f"{LINES}:{number}", stored, owed)
        for line in (line for alike in owed.values() for line in alike):
            yield Failure(LINES, f"a line is missing: {_title(line)}, amount {line['amount']}")

    def _owe(self, line: bytes) -> None:
        if line not in self._spare:
            self._owed[line] += 1
        elif self._spare[line].pop() and not self._spare[line]:
            del self._spare[line]

    def _offer(self, line: bytes, number: int) -> None:
        if line not in self._owed:
            self._spare[line].append(number)
        elif self._owed[line] > 1:
            self._owed[line] -= 1
        else:
            del self._owed[line]


def _judge(where: str, stored: bytes, owed: dict[str, list[Claim]]) -> Iterator[Failure]:
    """Takes from `owed` the line that a stored one most resembles. It may differ only in its spelling."""
    try:
        line = decode_document(stored, dict)
    except ValueError as error:
        yield Failure(where, f"not an invoice line: {error}")
        return
    subject = f"{where} ({_title(line)})"
    if not (alike := owed.get(_identity(line))):
        yield Failure(subject, "the events give no such line")
        return
    nearest = min(alike, key=lambda each: len(list(differences(subject, line, each))))
    alike.remove(nearest)
    yield from differences(subject, line, nearest)


def _identity(line: Claim) -> str:
    return _spelt([line.get(key) for key in _IDENTITY])


def _title(line: Claim) -> str:
    owner = "job" if line.get("job") else "reservation"
    names = f"tenant {_short(line.get('tenant'))}, {owner} {_short(line.get(owner))}"
    return f"{names}, {line.get('category')!s:.20}/{line.get('kind')!s:.20}"
