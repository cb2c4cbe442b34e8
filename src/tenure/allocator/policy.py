"""How a tenant's line is served under its reservations."""

from collections.abc import Callable, Iterator
from typing import Final

from tenure.allocator.bins import Bin
from tenure.allocator.desk import Desk
from tenure.allocator.layout import blocks_of
from tenure.allocator.planner import Seats
from tenure.allocator.records import CARD, EVENTUALLY, Heed, Hold, Phase, Pledge, Ticket, Want, size_of
from tenure.allocator.seating import Attempt
from tenure.terms.amount import GPUS
from tenure.terms.blocks import Room, Seat, Usage
from tenure.terms.line import Line

_CHECKED_ONE_BY_ONE: Final = 48
"""In a larger batch of due jobs, each simply takes the seat that made it due."""

_Way = tuple[Heed, Phase, bool]
"""Which pledges to respect; on free GPUs or by a claim; and whether the start may be late."""

_ALL_WAYS: Final[list[_Way]] = [
    *((heed, phase, False) for heed in Heed for phase in (Phase.GRANTED, Phase.CLAIMED)),
    *((heed, Phase.CLAIMED, True) for heed in Heed),
]
_SAFE_WAYS: Final = _ALL_WAYS[:2]
"""While nothing has failed and nothing is oversold, one of these two always serves."""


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
        for blocks in line.open if line.due else ():
            due = [self.tickets[each.job.name] for each in line.due if each.due and each.due.blocks is blocks]
            if due:
                self._serve_batch(line, self.pledges[blocks], due)

    def _serve_batch(self, line: Line, pledge: Pledge, batch: list[Ticket]) -> None:
        for ticket in batch:
            if (hold := ticket.hold) and hold.pledge is not pledge and hold.phase is not Phase.GRANTED:
                self.desk.revoke(hold, "it fell due under its reservation")
        waiting = [ticket for ticket in batch if not ticket.hold]
        # A later judgement in the same instant can find that a claimant is not due after all, as when its own
        # victim goes back to the head of the line. Its claim stands unless a due job needs the room: were it
        # dropped, the victim would start again, and the claimant would fall due again, for ever.
        for hold in sorted(pledge.pending, key=lambda each: each.ticket in batch) if pledge.pending else ():
            if waiting and hold.phase is not Phase.GRANTED and not self._all_fit(pledge, waiting):
                self.desk.revoke(hold, "its seat is needed for a job that is due")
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
        for attempt in self._plans(waiting[0], pledge, (), None, _SAFE_WAYS):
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
        usage = Usage(blocks_of(pledge))
        usage.add({bin.name: plot.used for bin, plot in pledge.plots.items()})
        return Room(usage)

    def _bins(self, seats: list[Seat]) -> Seats:
        return [self.capacity.named[seat] if isinstance(seat, str) else seat for seat in seats]

    def place(
        self, ticket: Ticket, pledge: Pledge, seats: Seats = (), homes: dict[int, Bin] | None = None
    ) -> bool:
        for attempt in self._plans(ticket, pledge, seats, homes, _ALL_WAYS):
            return self._commit(attempt)
        return False

    def _plans(
        self,
        ticket: Ticket,
        pledge: Pledge,
        seats: Seats,
        homes: dict[int, Bin] | None,
        ways: list[_Way],
    ) -> Iterator[Attempt]:
        """Ways to start a job, best first. Each stands while it is looked at, and is then undone."""
        if ticket.job.data in self.closed_data:
            return
        now, due = self.capacity.now, ticket.entry.due if ticket.entry else None
        in_time = min(EVENTUALLY, (due.at if due else now) + pledge.within)
        for heed, phase, late in ways:
            mark, found = self.journal.mark(), None if homes is None else dict(homes)
            hold = self.desk.hold(ticket, pledge, phase, heed)
            attempt = Attempt(hold, EVENTUALLY if late else max(now, in_time))
            plan = self.planner.by_claiming if phase is Phase.CLAIMED else self.planner.on_free_gpus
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
        self.capacity.refresh()
        size, needed = blocks_of(pledge).reservation.gpus, 0
        for bin, share in hold.shares.items():
            if (beyond_spare := share.gpus - (pledge.spare.get(bin, 0) & GPUS)) > 0:
                blocks = -(-beyond_spare // size)
                needed += blocks
                if needed > pledge.untaken or bin.indexed[hold.device][2] < blocks * size:
                    return False
        return True

    def may_start_outside(self, want: Want, victims: list[Hold]) -> bool:
        """Limits that count GPUs over the whole pool."""
        if not self._capped:
            return True
        return self.leaves(self._withheld_by_caps(), want, self.desk.outside, victims)

    def _withheld_by_caps(self) -> int:
        now, idle = self.capacity.now, dict.fromkeys(self._lending_caps, 0)
        for pledge in self._capped:
            if pledge.opens <= now < pledge.closes:
                idle[blocks_of(pledge).reservation.tenant] += idle_size(pledge)
        return sum(max(0, each - self._lending_caps[name] * CARD) for name, each in idle.items())

    def leaves(self, withheld: int, want: Want, outside: int, victims: list[Hold]) -> bool:
        held = outside + self.desk.reserved - sum(each.want.size for each in victims)
        return not withheld or held + want.size + withheld <= self._cards * CARD


def idle_size(pledge: Pledge) -> int:
    own = blocks_of(pledge).reservation
    device = pledge.device or next(iter(pledge.hosts), None)
    return (own.blocks * own.gpus - pledge.gpus_held) * size_of(device)
