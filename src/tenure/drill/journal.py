"""A drill's journal: what it is about to do, and what it has seen. Its packet is made from this alone."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Final, TypeAlias

import msgspec
from msgspec import Struct

from tenure.drill.plan import Plan
from tenure.drill.records import Record
from tenure.drill.targets.protocol import Order, Seen
from tenure.model.errors import InputError, Problem
from tenure.model.time import Duration, Instant

JOURNAL: Final = "journal.jsonl"
VERSION: Final = 1


class _Entry(Struct, frozen=True, tag_field="type", tag=str.lower):
    at: Instant
    """By the drill's own clock."""


class Began(_Entry, frozen=True):
    version: int
    plan: Plan
    place: str
    scheduler: str
    resolution: Duration
    emulated: bool
    """By the target's own word."""


class Trial(_Entry, frozen=True):
    pass


class Intended(_Entry, frozen=True):
    """On disk before the job is submitted, so that there is no job of which the journal does not know."""

    key: str


class Answered(_Entry, frozen=True):
    key: str
    refusal: str | None = None


class Cancelled(_Entry, frozen=True):
    key: str


class Looked(_Entry, frozen=True):
    changed: dict[str, Seen] = {}


class Heard(_Entry, frozen=True):
    key: str
    records: list[Record]


class Faulted(_Entry, frozen=True):
    """On disk before a host is failed, and after it has been brought back."""

    host: str
    up: bool


class Stopped(_Entry, frozen=True):
    partial: str | None


class Cleaned(_Entry, frozen=True):
    """The target has shown that nothing is left."""


Entry: TypeAlias = (
    Began | Trial | Intended | Answered | Cancelled | Looked | Heard | Faulted | Stopped | Cleaned
)


@dataclass
class Trail:
    """One job, as far as the drill knows it."""

    order: Order
    intended: Instant
    planned: Instant
    answered: Instant | None = None
    refusal: str | None = None
    cancelled: bool = False
    seen: Seen | None = None
    records: dict[tuple[int, int, int], Record] = field(default_factory=dict)
    """By run, worker and place."""
    read_at: dict[tuple[int, int, int], Instant] = field(default_factory=dict)

    @property
    def over(self) -> bool:
        return self.refusal is not None or bool(self.seen and self.seen.over)

    @property
    def waiting(self) -> bool:
        """It holds no GPU: not in a run, nor as part of a gang that has yet to start."""
        ended = {run.number for run in self.seen.runs if run.end is not None} if self.seen else set()
        return bool(
            self.seen and len(ended) == len(self.seen.runs) and ended >= {key[0] for key in self.records}
        )

    def of(self, run: int, worker: int | None = None) -> list[Record]:
        keys = sorted(key for key in self.records if key[0] == run and worker in (None, key[1]))
        return [self.records[key] for key in keys]


class Course:
    """What the entries come to."""

    def __init__(self, began: Began) -> None:
        self.began, self.plan = began, began.plan
        self.trials: list[Instant] = []
        self.trails: dict[str, Trail] = {}
        self.faults: list[Faulted] = []
        self.looked = began.at
        self.stopped: Stopped | None = None
        self.cleaned = False
        self._planned: dict[str, tuple[Instant, Order]] = {}

    @property
    def down(self) -> list[str]:
        return [host for host, up in {each.host: each.up for each in self.faults}.items() if not up]

    def add(self, entry: Entry) -> None:
        match entry:
            case Trial():
                orders = self.plan.orders(len(self.trials))
                self._planned = {order.key: (entry.at + offset, order) for offset, order in orders}
                self.trials.append(entry.at)
            case Intended():
                planned, order = self._planned[entry.key]
                self.trails[entry.key] = Trail(order, entry.at, planned)
            case Answered():
                self.trails[entry.key].answered, self.trails[entry.key].refusal = entry.at, entry.refusal
            case Cancelled():
                self.trails[entry.key].cancelled = True
            case Looked():
                self.looked = entry.at
                for key, seen in entry.changed.items():
                    trail = self.trails[key]
                    trail.seen, trail.answered = seen, trail.answered or entry.at
            case Heard():
                for each in entry.records:
                    self.trails[entry.key].records[each.run, each.worker, each.n] = each
                    self.trails[entry.key].read_at[each.run, each.worker, each.n] = entry.at
            case Faulted():
                self.faults.append(entry)
            case Stopped():
                self.stopped = entry
            case Cleaned():
                self.cleaned = True


class Journal:
    def __init__(self, file: BinaryIO, course: Course) -> None:
        self._file, self.course = file, course

    def write(self, entry: Entry) -> None:
        """What undoing depends on is on disk when this returns."""
        self._file.write(msgspec.json.encode(entry) + b"\n")
        self._file.flush()
        if isinstance(entry, Began | Intended | Faulted):
            os.fsync(self._file.fileno())
        self.course.add(entry)


@contextmanager
def _locked(path: Path, flags: int) -> Iterator[BinaryIO]:
    with os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND | flags, 0o600), "r+b") as file:
        # It names commands, which a clean-up runs.
        if os.fstat(file.fileno()).st_uid != os.geteuid():
            raise InputError(Problem("is another user's journal", "Run this as that user.", str(path)))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                Problem("this drill is still going", "Stop it with Ctrl-C.", str(path))
            ) from None
        yield file


def refuse_unclean(folder: Path) -> None:
    """An earlier drill's journal may be all that knows of its jobs."""
    if (folder / JOURNAL).exists():
        with _locked(folder / JOURNAL, 0) as file:
            _refuse_unclean(file, folder)


def _refuse_unclean(file: BinaryIO, folder: Path) -> None:
    if os.fstat(file.fileno()).st_size and not _read(file, folder / JOURNAL).cleaned:
        remedy = f"Run `tenure drill clean {folder}`, or give another --out."
        raise InputError(Problem("holds a drill that may have left jobs behind", remedy, str(folder)))


@contextmanager
def new_journal(folder: Path, began: Began) -> Iterator[Journal]:
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder / JOURNAL, os.O_CREAT) as file:
        _refuse_unclean(file, folder)
        file.truncate(0)
        journal = Journal(file, Course(began))
        journal.write(began)
        yield journal


@contextmanager
def old_journal(folder: Path) -> Iterator[Journal]:
    if not (path := folder / JOURNAL).is_file():
        raise InputError(Problem("no drill here", "Give the --out folder of `tenure drill`.", str(folder)))
    with _locked(path, 0) as file:
        yield Journal(file, _read(file, path))


def _read(file: BinaryIO, path: Path) -> Course:
    """A last line that was cut short is dropped: nothing was done on the strength of it."""
    whole, newline, _ = file.read().rpartition(b"\n")
    course, decoder = None, msgspec.json.Decoder(Entry)
    for number, line in enumerate(whole.split(b"\n"), 1):
        try:
            entry = decoder.decode(line)
            if course:
                course.add(entry)
            elif isinstance(entry, Began) and entry.version == VERSION:
                course = Course(entry)
            else:
                break
        except (ValueError, KeyError):
            remedy = "Its jobs are named drill-ID-N, with the id in its first line."
            raise InputError(
                Problem("this line of the journal cannot be read", remedy, str(path), number)
            ) from None
    if course is None:
        raise InputError(Problem("is no journal that this release can read", file=str(path)))
    file.truncate(len(whole) + len(newline))
    return course
