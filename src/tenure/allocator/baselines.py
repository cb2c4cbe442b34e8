"""The two rivals that a contract is set against. They share its planner, and differ only in their rules."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import Final

from tenure.allocator.desk import Desk
from tenure.allocator.layout import blocks_of
from tenure.allocator.policy import Policy, idle_size
from tenure.allocator.records import Hold, Phase, Pledge, Ticket, Want
from tenure.terms.amount import GPUS, fits
from tenure.terms.line import Entry, Line


class Static(Policy):
    """Every reservation is a private cluster. Nothing is lent, and nothing passes the head of the line."""

    lends = follows_dues = False

    def __init__(self, desk: Desk, tickets: dict[str, Ticket], dequeue: Callable[[Ticket], None]) -> None:
        super().__init__(desk, tickets, dequeue)
        self.sort_key: Callable[[str], int] | None = None
        self._no_room: dict[Pledge, tuple[Ticket, int]] = {}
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
        if self._no_room.get(pledge) == (ticket, pledge.departures):
            return False
        size = blocks.size
        left = {
            b: x for b, p in pledge.plots.items() if (x := p.blocks * size - p.used) and (b.names or b.reach)
        }
        whole = ticket.want.workers[0] == blocks.reservation.gpus
        for gpus in ticket.want.workers:
            worker, sign = blocks.worker(ticket.job, gpus), -1 if whole and gpus < size & GPUS else 1
            roomy = [(sign * (x & GPUS), bin.index, bin) for bin, x in left.items() if fits(worker, x)]
            if not roomy:
                if pledge.homeless or self.desk.hardware.closed:
                    return self._stall(line)
                self._no_room[pledge] = (ticket, pledge.departures)
                return False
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

    def may_start_outside(self, want: Want, victims: list[Hold]) -> bool:
        now, desk = self.capacity.now, self.desk
        open_now = [each for each in self.pledges.values() if each.opens <= now < each.closes]
        if not want.terms.sharing.borrow:
            others = [each for each in victims if not each.want.terms.sharing.borrow]
            if not self.leaves(sum(map(idle_size, open_now)), want, desk.not_on_loan, others):
                return False
        unlent = sum(idle_size(each) for each in open_now if not each.lends)
        return self.leaves(unlent, want, desk.outside, victims) and super().may_start_outside(want, victims)


def _total(pledge: Pledge) -> int:
    own = blocks_of(pledge).reservation
    return own.blocks * own.gpus


POLICIES: Final[dict[str, type[Policy]]] = {"contract": Policy, "static": Static, "quota": Quota}
