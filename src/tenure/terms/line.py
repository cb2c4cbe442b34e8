"""Promise 1, in time: the line in which a tenant's jobs wait for its reservations, and who in it is due."""

from bisect import bisect_left, insort
from operator import attrgetter
from typing import Final

from msgspec import Struct

from tenure.model.job import Job
from tenure.model.time import FOREVER, Duration, Instant
from tenure.terms.amount import Amount
from tenure.terms.blocks import Blocks, Room, Usage


class Due(Struct, eq=False):
    at: Instant
    deadline: Instant
    """`FOREVER` in a class that promises no start."""
    blocks: Blocks

    @property
    def lapses(self) -> bool:
        """A window does not include its close, so nothing is owed from then on."""
        return self.deadline >= self.blocks.closes


class Entry(Struct, eq=False):
    """A job that some reservation of its line covers."""

    job: Job
    place: tuple[int, int]
    """Priority, then order of submission. A job that is interrupted comes back to the same place."""
    covered_by: list[Blocks]
    line: "Line"
    waits: bool = False
    due: Due | None = None
    under: Blocks | None = None
    held: dict[str, Amount] = {}


_place: Final = attrgetter("place")


class Line:
    """The waiting jobs of one tenant in one class."""

    def __init__(self, tenant: str, service_class: str, within: Duration | None) -> None:
        self.tenant = tenant
        self.service_class = service_class
        self.within = within
        self.reservations: list[Blocks] = []
        """Those that have not closed, in the contract's order."""
        self.open: list[Blocks] = []
        self.usage: dict[Blocks, Usage] = {}
        self.waiting: list[Entry] = []
        self.due: list[Entry] = []
        """In the order in which they fell due."""

    def join(self, entry: Entry) -> None:
        entry.waits = True
        insort(self.waiting, entry, key=_place)

    def leave(self, entry: Entry) -> None:
        if entry.waits:
            entry.waits = False
            del self.waiting[bisect_left(self.waiting, entry.place, key=_place)]
        if entry.due:
            self.due.remove(entry)
            entry.due = None

    def occupy(self, entry: Entry, blocks: Blocks, held: dict[str, Amount]) -> None:
        entry.under, entry.held = blocks, held
        self.usage[blocks].add(held)

    def vacate(self, entry: Entry) -> None:
        if entry.under:
            self.usage[entry.under].add(entry.held, -1)
            entry.under = None

    def due_from(self, now: Instant, blocks: Blocks) -> Due:
        return Due(now, FOREVER if self.within is None else now + self.within, blocks)

    def judge(self, now: Instant) -> None:
        """Settles who is due, given all that has happened so far in this instant.

        Only an instant's last judgement counts, so an earlier one at the same `now` is undone first.
        """
        while self.due and (last := self.due[-1].due) and last.at == now:
            self.due.pop().due = None
        rooms = self._rooms(now)
        for entry in self.waiting:
            if not rooms:
                break
            if entry.due:
                continue
            offered = [blocks for blocks in entry.covered_by if blocks in rooms]
            for blocks in offered:
                if rooms[blocks].seat(entry.job) is not None:
                    entry.due = self.due_from(now, blocks)
                    self.due.append(entry)
                    break
            else:
                for blocks in offered:
                    del rooms[blocks]

    def _rooms(self, now: Instant) -> dict[Blocks, Room]:
        """What each open reservation has beside its late jobs; nothing while a job is due and in time."""
        if not self.due:
            return {
                blocks: Room(self.usage[blocks]) for blocks in self.open if self.usage[blocks].gpus_left > 0
            }
        in_time = [each.due.blocks for each in self.due if each.due and now < each.due.deadline]
        rooms = {blocks: Room(self.usage[blocks]) for blocks in self.open if blocks not in in_time}
        for late in self.due:
            if late.due and (room := rooms.get(late.due.blocks)) and room.seat(late.job) is None:
                del rooms[late.due.blocks]
        return rooms
