"""How a tenant's line is served under its reservations: by the contract, or by one of its two rivals."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import Final

from tenure.allocator.bins import Bin
from tenure.allocator.desk import Desk
from tenure.allocator.layout import blocks_of, unused
from tenure.allocator.planner import Seats
from tenure.allocator.records import CARD, EVENTUALLY, Heed, Hold, Phase, Pledge, Ticket, Want, size_of
from tenure.allocator.seating import Attempt
from tenure.model.time import Instant
from tenure.terms.amount import GPU, count, fits
from tenure.terms.blocks import Room, Seat
from tenure.terms.line import Entry, Line

_CHECKED_ONE_BY_ONE: Final = 48
"""In a larger batch of due jobs, each simply takes the seat that made it due."""


class Policy:
    """The contract's own way. The baselines change what they must, and share the rest."""

    lends = True
    """Idle blocks are lent, and may be moved; waiting jobs may run as overflow, and pass one another."""
    lays_out = True
    follows_dues = True

    def __init__(self, desk: Desk, tickets: dict[str, Ticket], dequeue: Callable[[Ticket], None]) -> None:
        self.desk, self.tickets, self.dequeue = desk, tickets, dequeue
        self.planner, self.capacity, self.journal = desk.planner, desk.capacity, desk.journal
        self.pledges = desk.seating.layout.pledges
        self.stalled: dict[Line, None] = {}
        """Lines with a job that should start and has nowhere to go."""
        self.closed_data: set[str] = set()
        self._cards = self.capacity.site.pool.gpus
        tenants = self.capacity.site.contract.tenants
        self._lending_caps = {
            name: each.max_lent for name, each in tenants.items() if each.max_lent is not None
        }
        self._capped = [
            p for p in self.pledges.values() if blocks_of(p).reservation.tenant in self._lending_caps
        ]

    def joined(self, ticket: Ticket) -> None:
        """A job has come to wait in its line."""

    def serve(self, line: Line) -> None:
        due = [(self.tickets[entry.job.name], entry.due.blocks) for entry in line.due if entry.due]
        for blocks in line.open:
            batch = [ticket for ticket, owed in due if owed is blocks]
            pledge = self.pledges[blocks]
            for hold in [each for each in pledge.holds if each.phase is not Phase.RUNNING]:
                # A later judgement in the same instant can hand the room to another job.
                if hold.ticket not in batch and hold.phase is not Phase.GRANTED:
                    self.desk.revoke(hold, "another job fell due for its room")
            if batch:
                self._serve_batch(line, pledge, batch)

    def _serve_batch(self, line: Line, pledge: Pledge, batch: list[Ticket]) -> None:
        for ticket in batch:
            if (hold := ticket.hold) and hold.pledge is not pledge and hold.phase is not Phase.GRANTED:
                self.desk.revoke(hold, "it fell due under its reservation")
        waiting = [ticket for ticket in batch if not ticket.hold]
        if waiting and len(waiting) < len(batch) and not self._all_fit(pledge, waiting):
            for hold in [each for each in pledge.holds if each.phase in (Phase.CLAIMED, Phase.MOVING)]:
                self.desk.revoke(hold, "its seat is needed for another due job")
            waiting = [ticket for ticket in batch if not ticket.hold]
        while waiting and self._place_freely(pledge, waiting):
            del waiting[0]
        if not waiting:
            return
        room, homes = self._room(pledge), dict[int, Bin]()
        for ticket in waiting:
            seats = room.seat(ticket.job)
            if seats is None or not self.place(ticket, pledge, self._bins(seats), homes):
                self.stalled[line] = None

    def _place_freely(self, pledge: Pledge, waiting: list[Ticket]) -> bool:
        """Places the first job wherever is best, if the others that are due still fit after that."""
        rest = waiting[1:]
        if len(rest) > _CHECKED_ONE_BY_ONE:
            return False
        for attempt in self._plans(waiting[0], pledge, (), None, (Heed.ALL,)):
            if not rest or self._all_fit(pledge, rest):
                return self._commit(attempt)
        return False

    def _all_fit(self, pledge: Pledge, tickets: list[Ticket]) -> bool:
        if sum(len(each.job.workers) for each in tickets) <= pledge.untaken:
            return True
        room = self._room(pledge)
        return all(room.seat(each.job) is not None for each in tickets)

    @staticmethod
    def _room(pledge: Pledge) -> Room:
        return Room(
            blocks_of(pledge), {bin.name: plot.used for bin, plot in pledge.plots.items() if plot.used}
        )

    def _bins(self, seats: list[Seat]) -> Seats:
        return [self.capacity.named[seat] if isinstance(seat, str) else seat for seat in seats]

    def place(
        self, ticket: Ticket, pledge: Pledge, seats: Seats = (), homes: dict[int, Bin] | None = None
    ) -> bool:
        for attempt in self._plans(ticket, pledge, seats, homes, tuple(Heed)):
            return self._commit(attempt)
        return False

    def _plans(
        self,
        ticket: Ticket,
        pledge: Pledge,
        seats: Seats,
        homes: dict[int, Bin] | None,
        heeds: tuple[Heed, ...],
    ) -> Iterator[Attempt]:
        """Ways to start a job, best first. Each stands while it is looked at, and is then undone."""
        if ticket.job.data in self.closed_data:
            return
        now, due = self.capacity.now, ticket.entry.due if ticket.entry else None
        in_time = min(EVENTUALLY, (due.at if due else now) + pledge.within)
        ways: list[tuple[Heed, Instant | None]] = [
            (heed, by) for heed in heeds for by in (None, max(now, in_time))
        ]
        if len(heeds) > 1:
            ways += [(heed, EVENTUALLY) for heed in heeds]
        for heed, horizon in ways:
            mark, found = self.journal.mark(), None if homes is None else dict(homes)
            hold = self.desk.hold(ticket, pledge, Phase.GRANTED if horizon is None else Phase.CLAIMED, heed)
            attempt = Attempt(hold, now if horizon is None else horizon)
            plan = self.planner.on_free_gpus if horizon is None else self.planner.by_claiming
            if plan(attempt, seats, found):
                if self.desk.hardware.ready_at(hold, hold.starts) >= pledge.closes:
                    # Nobody is disturbed for a job whose window will have closed.
                    self.journal.undo(mark)
                    return
                if homes is not None and found:
                    homes.update(found)
                yield attempt
            self.journal.undo(mark)

    def _commit(self, attempt: Attempt) -> bool:
        hold = attempt.hold
        if hold.heed is not Heed.ALL:
            self.capacity.suspect.update(dict.fromkeys(hold.amounts))
        self.dequeue(hold.ticket)
        self.desk.commit(attempt)
        return True

    def has_room(self, pledge: Pledge, hold: Hold) -> bool:
        """A first look at whether a run could be promoted where it is."""
        return pledge.untaken > 0 or all(bin in pledge.spare for bin in hold.shares)

    def may_start_outside(self, want: Want) -> bool:
        """Limits that count GPUs over the whole pool."""
        return not self._capped or self._leaves(want, self._withheld_by_caps())

    def _withheld_by_caps(self) -> int:
        now, idle = self.capacity.now, dict.fromkeys(self._lending_caps, 0)
        for pledge in self._capped:
            if pledge.opens <= now < pledge.closes:
                idle[blocks_of(pledge).reservation.tenant] += _idle(pledge)
        return sum(max(0, each - self._lending_caps[name] * CARD) for name, each in idle.items())

    def _leaves(self, want: Want, withheld: int) -> bool:
        held = self.desk.outside + self.desk.reserved
        return held + want.size + withheld <= self._cards * CARD


def _idle(pledge: Pledge) -> int:
    own = blocks_of(pledge).reservation
    device = pledge.device or next(iter(pledge.hosts), None)
    return (own.blocks * own.gpus - pledge.gpus_held) * size_of(device)


class Static(Policy):
    """Every reservation is a private cluster. Nothing is lent, and nothing passes the head of the line."""

    lends = follows_dues = False

    def __init__(self, desk: Desk, tickets: dict[str, Ticket], dequeue: Callable[[Ticket], None]) -> None:
        super().__init__(desk, tickets, dequeue)
        self.sort_key: Callable[[str], int] | None = None
        self._sorted: dict[Line, list[tuple[int, int, int, Ticket]]] = {}

    def joined(self, ticket: Ticket) -> None:
        if self.sort_key and ticket.entry:
            key = (-ticket.job.priority, self.sort_key(ticket.job.name), ticket.order, ticket)
            heappush(self._sorted.setdefault(ticket.entry.line, []), key)

    def serve(self, line: Line) -> None:
        for entry in self._in_order(line):
            offered = [self.pledges[each] for each in entry.covered_by if each in line.open]
            ticket = self.tickets[entry.job.name]
            if offered and not any(self._place_privately(ticket, pledge, line) for pledge in offered):
                return

    def _in_order(self, line: Line) -> Iterator[Entry]:
        if not self.sort_key:
            yield from (entry for entry in line.waiting if not self.tickets[entry.job.name].hold)
            return
        heap, passed = self._sorted.get(line, []), []
        try:
            while heap:
                ticket = heap[0][3]
                if ticket.entry and not ticket.hold and ticket.job.name in self.tickets:
                    yield ticket.entry
                    if not ticket.hold:
                        passed.append(heap[0])
                heappop(heap)
        finally:
            for each in passed:
                heappush(heap, each)

    def _place_privately(self, ticket: Ticket, pledge: Pledge, line: Line) -> bool:
        """Whole blocks go to the first free hosts, the rest of such a job to the emptiest, others tightly."""
        blocks, seats = blocks_of(pledge), []
        if ticket.want.gpus > blocks.reservation.blocks * blocks.reservation.gpus - pledge.gpus_held:
            return False
        left = {bin: unused(pledge, plot) for bin, plot in pledge.plots.items() if bin.names or bin.reach}
        whole = ticket.want.workers[0] == blocks.reservation.gpus
        for gpus in ticket.want.workers:
            worker, sign = (
                blocks.worker(ticket.job, gpus),
                -1 if whole and gpus < blocks.reservation.gpus else 1,
            )
            roomy = [
                (sign * count(a, GPU), bin.index, bin) for bin, a in left.items() if a and fits(worker, a)
            ]
            if not roomy:
                return self._stall(line) if pledge.homeless or len(left) < len(pledge.plots) else False
            seats.append(min(roomy)[2])
            left[seats[-1]] -= worker
        return self.place(ticket, pledge, seats) or self._stall(line)

    def _stall(self, line: Line) -> bool:
        self.stalled[line] = None
        return False


class Quota(Policy):
    """What schedulers that count do. A reservation is a number of GPUs, and idle ones go to any borrower."""

    lays_out = follows_dues = False

    def serve(self, line: Line) -> None:
        left = {blocks: _total(self.pledges[blocks]) - self.pledges[blocks].gpus_held for blocks in line.open}
        for entry in line.waiting:
            ticket = self.tickets[entry.job.name]
            offered = [each for each in entry.covered_by if each in left]
            if (hold := ticket.hold) and (hold.pledge or hold.phase is Phase.GRANTED):
                continue
            blocks = next((each for each in offered if ticket.want.gpus <= left[each]), None)
            if not blocks:
                if offered:
                    return
                continue
            if hold:
                self.desk.revoke(hold, "its quota has room")
            left[blocks] -= ticket.want.gpus
            if not self.place(ticket, self.pledges[blocks]):
                self.stalled[line] = None

    def has_room(self, pledge: Pledge, hold: Hold) -> bool:
        return hold.want.gpus <= _total(pledge) - pledge.gpus_held

    def may_start_outside(self, want: Want) -> bool:
        now, borrows = self.capacity.now, want.terms.sharing.borrow
        kept = (p for p in self.pledges.values() if p.opens <= now < p.closes and not (borrows and p.lends))
        return self._leaves(want, sum(map(_idle, kept))) and super().may_start_outside(want)


def _total(pledge: Pledge) -> int:
    own = blocks_of(pledge).reservation
    return own.blocks * own.gpus


POLICIES: Final[dict[str, type[Policy]]] = {"contract": Policy, "static": Static, "quota": Quota}
