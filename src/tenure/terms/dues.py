"""Every line of a contract, kept from events alone.

The engine and accounting each keep one from the same events, so they cannot disagree about who was due.
"""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush

from tenure.model.contract import Reservation
from tenure.model.events import RunStarted
from tenure.model.job import Job
from tenure.model.time import FOREVER, Instant, or_forever
from tenure.terms.blocks import Blocks, BlockSizes, Usage
from tenure.terms.eligibility import Site
from tenure.terms.line import Due, Entry, Line


class Dues:
    """Call `advance` with each new instant before telling it what happened then."""

    def __init__(self, site: Site) -> None:
        self.lines: dict[tuple[str, str], Line] = {}
        self.blocks: dict[str, Blocks] = {}
        self.entries: dict[str, Entry] = {}
        self.now: Instant = -FOREVER
        self.changed: dict[Line, None] = {}
        """Lines that need judging, in the order in which they changed."""
        self._issued = 0
        self._alarms: list[tuple[Instant, int, Line]] = []
        self._judged: dict[Line, None] = {}
        sizes: BlockSizes = {}
        for reservation in site.contract.reservations:
            self._sell(reservation, site, sizes)

    def _sell(self, reservation: Reservation, site: Site, sizes: BlockSizes) -> Line:
        key = (reservation.tenant, reservation.service_class)
        within = site.contract.classes[reservation.service_class].within
        line = self.lines.setdefault(key, Line(*key, within))
        blocks = self.blocks[reservation.name] = Blocks(reservation, site, sizes)
        line.within = within
        line.reservations.append(blocks)
        line.usage[blocks] = Usage(blocks)
        self._alarm(reservation.opens, line)
        self._alarm(blocks.closes, line)
        return line

    def amend(self, site: Site, live: Iterable[tuple[Job, bool]]) -> list[tuple[Entry, Due]]:
        """Takes on new terms. `live` are the jobs that wait (True) or run, in order of submission.

        Returns what `advance` does, for windows that were cut short.
        """
        sizes: BlockSizes = {}
        touched: dict[Line, None] = {}
        for reservation in site.contract.reservations:
            if not (blocks := self.blocks.get(reservation.name)):
                touched[self._sell(reservation, site, sizes)] = None
                continue
            if blocks.reservation != reservation:
                touched[line := self.lines[reservation.tenant, reservation.service_class]] = None
                self._alarm(reservation.opens, line)
                self._alarm(or_forever(reservation.closes), line)
            blocks.amend(reservation, site.contract)
        unserved = [each for line in touched for each in self._turn_windows(line)]
        for job, waits in live if touched else ():
            if self.lines.get((job.tenant, job.service_class)) not in touched:
                continue
            if entry := self.entries.get(job.name):
                offered = (each for each in entry.line.reservations if each not in entry.covered_by)
                entry.covered_by += [each for each in offered if not each.shortfall(job)]
            elif (entry := self.submit(job)) and not waits:
                entry.line.leave(entry)
        return unserved

    def advance(self, to: Instant) -> list[tuple[Entry, Due]]:
        """Ends the current instant and moves on, judging at every opening, close and deadline on the way.

        Returns the jobs that were still due when their window closed. They are due no longer.
        """
        unserved: list[tuple[Entry, Due]] = []
        alarms = self._alarms
        while self.now < to:
            if self.changed or self._judged:
                self._end_instant()
            self.now = alarms[0][0] if alarms and alarms[0][0] < to else to
            while alarms and alarms[0][0] <= self.now:
                unserved += self._turn_windows(heappop(alarms)[2])
        return unserved

    def judge(self, line: Line) -> None:
        del self.changed[line]
        if line.waiting:
            line.judge(self.now)
            self._judged[line] = None

    def still_due(self) -> Iterator[tuple[Entry, Due]]:
        """Ends the current instant, and gives the jobs that are due and have not started."""
        self._end_instant()
        return ((entry, entry.due) for line in self.lines.values() for entry in line.due if entry.due)

    def at_deadline(self) -> list[Entry]:
        """The jobs that must start in this very instant to be in time, among the lines judged in it."""
        return [e for line in self._judged for e in line.due if e.due and e.due.deadline == self.now]

    def submit(self, job: Job) -> Entry | None:
        """Puts a job in its line. None if no reservation that is yet to close covers it."""
        line = self.lines.get((job.tenant, job.service_class))
        if not line:
            return None
        covered_by = [blocks for blocks in line.reservations if not blocks.shortfall(job)]
        if not covered_by:
            return None
        entry = self.entries[job.name] = Entry(job, (-job.priority, self._next()), covered_by, line)
        line.join(entry)
        self.changed[line] = None
        return entry

    def start(self, event: RunStarted) -> Due | None:
        """Returns when the job fell due, if it did. At the latest, that is its start under a reservation."""
        entry = self.entries.get(event.job)
        if not entry:
            return None
        line = entry.line
        due = entry.due if entry.due and entry.due.at < event.at else None
        line.leave(entry)
        if event.reservation:
            blocks = self.blocks[event.reservation]
            line.occupy(entry, blocks, blocks.held(entry.job, event.hosts, event.workers))
            due = due or line.due_from(event.at, blocks)
        self.changed[line] = None
        return due

    def end(self, job: str, *, waits_again: bool) -> None:
        if entry := self.entries.get(job):
            entry.line.vacate(entry)
            if waits_again:
                entry.line.join(entry)
            self.changed[entry.line] = None

    def rejoin(self, job: str) -> None:
        """It was held after a run, and has its old place back."""
        if entry := self.entries.get(job):
            entry.line.join(entry)
            self.changed[entry.line] = None

    def forget(self, job: str) -> Due | None:
        """The job is over, whether or not it ran. Returns when it fell due, if it was due."""
        entry = self.entries.pop(job, None)
        if not entry:
            return None
        due = entry.due if entry.due and entry.due.at < self.now else None
        entry.line.leave(entry)
        self.changed[entry.line] = None
        return due

    def next_alarm(self) -> Instant:
        """The next time at which somebody may fall due although nothing happens."""
        alarm = self._alarms[0][0] if self._alarms else FOREVER
        for line in self._judged:
            if line.due and (due := line.due[-1].due) and self.now < due.deadline < alarm:
                alarm = due.deadline
        return alarm

    def _end_instant(self) -> None:
        for line in list(self.changed):
            self.judge(line)
        for line in self._judged:
            if line.due and (due := line.due[-1].due) and due.at == self.now < due.deadline:
                self._alarm(due.deadline, line)
        self._judged.clear()

    def _turn_windows(self, line: Line) -> list[tuple[Entry, Due]]:
        line.reservations = [blocks for blocks in line.reservations if self.now < blocks.closes]
        line.open = [blocks for blocks in line.reservations if blocks.reservation.opens <= self.now]
        unserved = [
            (entry, entry.due) for entry in line.due if entry.due and entry.due.blocks not in line.open
        ]
        for entry, _ in unserved:
            line.due.remove(entry)
            entry.due = None
        self.changed[line] = None
        return unserved

    def _alarm(self, at: Instant, line: Line) -> None:
        if self.now < at < FOREVER:
            heappush(self._alarms, (at, self._next(), line))

    def _next(self) -> int:
        self._issued += 1
        return self._issued
