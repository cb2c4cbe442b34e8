"""What readers have seen so far, before it is reconciled and put into words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from enum import IntEnum
from hashlib import sha256
from typing import Any, Final

from msgspec import Struct, field, structs

from tenure.report.words import count
from tenure.survey.masks import Mask
from tenure.survey.records import (
    Conflict,
    Consumer,
    Finding,
    Outcome,
    Part,
    Side,
    Source,
    Status,
    Table,
    Tier,
    question_of,
    topic_of,
)

NOT_READ: Final = "not read"

MALFORMED: Final = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError)
"""What a reader raises when its input has the right name and the wrong shape."""


class Basis(IntEnum):
    """How near to the hardware a count was taken. Where counts differ, the nearest is used."""

    OFFERED = 0
    FLAVOR = 1
    LABELS = 2
    DRIVER = 3


class Sighting(Struct, kw_only=True):
    """One source's view of one host. None is always "this source does not say"."""

    basis: Basis
    host: str | None = None
    aliases: tuple[str, ...] = ()
    model: str | None = None
    cards: int | None = None
    at_least: bool = False
    uuids: frozenset[str] = frozenset()
    virtual: int = 0
    slices: dict[str, int] | None = None
    sharing: str | None = None
    """`none`, or how cards are shared."""
    replicas: int = 1
    offers: dict[str, int] | None = None
    """What the scheduler may hand out, by resource."""
    scheduler: str = ""
    withheld: int = 0
    """Devices that the node has and does not offer."""
    traits: dict[str, str] = {}
    topology: dict[str, str] = {}
    millicpus: int | None = None
    memory_bytes: int | None = None
    source: str = ""


class Holding(Struct, kw_only=True):
    """A pod or a claim that holds GPUs, or waits for them."""

    source: str
    namespace: str
    units: dict[str, int]
    waiting: bool = False
    fraction: bool = False
    """It has part of a card that another pod holds for it."""
    traits: dict[str, str] = {}


class Activity(Struct, frozen=True):
    source: str
    percent: float
    held: bool


class Listing(Struct, frozen=True, kw_only=True):
    """A finding that is a table, filled one row at a time."""

    id: str
    text: str
    columns: tuple[str, ...]
    feature: str | None = None
    parts: tuple[Part, ...] = ()
    value: str | None = None
    partial: bool = False


class _Row(Struct):
    cells: list[str | None]
    sources: list[str] = field(default_factory=list)


class Estate:
    def __init__(self, today: date, *, redact: bool = False) -> None:
        self.today = today
        self.mask = Mask(redact)
        self.sources: dict[str, Source] = {}
        self.paths: dict[str, str] = {}
        """Files' own names, by source. They may tell which host a listing came from."""
        self.of_one_host: set[str] = set()
        """Files that hold several commands' output, each for a single host."""
        self.sightings: list[Sighting] = []
        self.partitions: list[tuple[str, frozenset[str], int]] = []
        """The source, nodes and GPU total of each Slurm partition."""
        self.holdings: dict[tuple[str, ...], Holding] = {}
        self.slurm_held: dict[str, tuple[bool, int]] = {}
        """By source: whether it counts by node rather than by job, and the GPUs held."""
        self.activity: dict[tuple[str, str], Activity] = {}
        """By card and MIG instance."""
        self.software: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By system, the source of each piece of evidence for it."""
        self.seen: defaultdict[str, list[str]] = defaultdict(list)
        """By kind, the sources that held any. `searched` has those that held all there are."""
        self.searched: defaultdict[str, list[str]] = defaultdict(list)
        self.blocked: dict[str, str] = {}
        self.deferred: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
        """What a reader can judge only once every source is in, under a key of the reader's choosing."""
        self.consumers: dict[tuple[str, str], Consumer] = {}
        self.tiers: dict[tuple[str, str], Tier] = {}
        self.conflicts: dict[str, Conflict] = {}
        self._findings: dict[str, Finding] = {}
        self._listings: defaultdict[Listing, dict[object, _Row]] = defaultdict(dict)

    @property
    def source(self) -> Source:
        """The one being read."""
        return next(reversed(self.sources.values()))

    def begin(self, kind: Any, name: str, day: date | None = None, **details: Any) -> Source:
        key = f"S{len(self.sources) + 1}"
        source = Source(id=key, kind=kind, name=name, date=day or self.today, outcome=Outcome.READ, **details)
        self.sources[key] = source
        return source

    def mark(self, outcome: Outcome, note: str, detail: str = "") -> None:
        """Says what is wrong with the source. The `detail` may quote it, so redaction drops it."""
        said = f"{note}: {detail}" if detail and not self.mask.on else note
        self.source.outcome = outcome
        if said not in self.source.note:
            self.source.note = "; ".join(filter(None, (self.source.note, said)))

    def sight(self, sighting: Sighting) -> None:
        sighting.source = self.source.id
        self.sightings.append(sighting)

    def saw(self, kind: str, *, all_of_them: bool = False) -> None:
        for known in (self.seen, self.searched) if all_of_them else (self.seen,):
            if self.source.id not in known[kind]:
                known[kind].append(self.source.id)

    def found(self, system: str, evidence: str) -> None:
        self.software[system].setdefault(evidence, self.source.id)

    def add(
        self,
        key: str,
        text: str,
        sources: Iterable[str] | None = None,
        status: Status = Status.OBSERVED,
        **details: Any,
    ) -> None:
        """Records a finding. A second source that says otherwise makes a conflict."""
        cited = (self.source.id,) if sources is None else tuple(sources)
        earlier = self._findings.get(key)
        if earlier and earlier.text != text:
            sides = [Side(earlier.text, earlier.sources), Side(text, cited)]
            self.disagree(key, "How the estate is configured", sides)
        elif earlier:
            self._findings[key] = structs.replace(earlier, sources=earlier.sources + cited)
        else:
            self._findings[key] = Finding(
                id=key,
                topic=topic_of(key),
                status=status,
                text=text,
                sources=cited,
                date=self.today,
                **details,
            )

    def row(self, listing: Listing, cells: Sequence[object], key: object = None) -> None:
        """A row is known by `key`, or else by its first cell. A cell of None is one that was not read."""
        new = [None if cell is None else str(cell) for cell in cells]
        row = self._listings[listing].setdefault(key or new[0], _Row(new))
        for column, old, value in zip(listing.columns, row.cells, new, strict=True):
            if old is not None and value is not None and old != value:
                sides = [Side(old, tuple(row.sources)), Side(value, (self.source.id,))]
                self.disagree(listing.id, f"{listing.columns[0]} {new[0]}: {column.lower()}", sides)
        row.cells = [value if old is None else old for old, value in zip(row.cells, new, strict=True)]
        if self.source.id not in row.sources:
            row.sources.append(self.source.id)

    def disagree(self, key: str, about: str, sides: Sequence[Side]) -> None:
        made = conflict(question_of(key), about, sides)
        self.conflicts.setdefault(made.id, made)

    def has(self, prefix: str) -> bool:
        """Whether any finding's id begins so."""
        return any(key.startswith(prefix) for key in (*self._findings, *(each.id for each in self._listings)))

    def findings(self) -> list[Finding]:
        """Each bears the date of its newest source."""
        for listing, rows in self._listings.items():
            details = structs.asdict(listing)
            key, text, columns = details.pop("id"), details.pop("text"), details.pop("columns")
            cells = sorted(
                tuple(NOT_READ if cell is None else cell for cell in row.cells) for row in rows.values()
            )
            cited = (source for row in rows.values() for source in row.sources)
            self.add(key, text, cited, table=Table(columns, tuple(cells)), **details)
        self._listings.clear()
        return [self._dated(each) for each in self._findings.values()]

    def _dated(self, finding: Finding) -> Finding:
        cited = tuple(sorted(set(finding.sources), key=lambda key: int(key[1:])))
        newest = max((self.sources[key].date for key in cited), default=self.today)
        return structs.replace(finding, sources=cited, date=newest)


def conflict(question: str, about: str, sides: Sequence[Side]) -> Conflict:
    said = "\n".join([about, *sorted(side.says for side in sides)])
    digest = sha256(said.encode(errors="replace")).hexdigest()[:6]
    return Conflict(id=f"{question}.conflict-{digest}", about=about, sides=tuple(sides))


def tally(counts: Counter[str], noun: str) -> str:
    """Such as "a (3 hosts), b (1 host)", the commonest first."""
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    shown = ", ".join(f"{name} ({count(number, noun)})" for name, number in ranked[:8])
    return shown if len(ranked) <= 8 else f"{shown} and {len(ranked) - 8:,} more"
