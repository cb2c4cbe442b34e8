"""The order in which things are decided within one instant, round after round until nothing more changes."""

from typing import Final

from tenure.allocator.admission import describe
from tenure.allocator.backlog import Backlog
from tenure.allocator.booking import Booking
from tenure.allocator.desk import Desk
from tenure.allocator.fairshare import FairShare
from tenure.allocator.layout import blocks_of
from tenure.allocator.outside import Outside
from tenure.allocator.planner import Planner
from tenure.allocator.policy import Policy
from tenure.allocator.promotion import Promotion
from tenure.allocator.reasons import Reasons
from tenure.allocator.records import Hold, Orders, Phase, Pledge, Ticket
from tenure.allocator.seating import Attempt
from tenure.allocator.windows import Windows
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import FOREVER, Instant, format_duration
from tenure.terms.dues import Dues
from tenure.terms.line import Line

_MOST_ROUNDS: Final = 100_000


class Rounds:
    def __init__(
        self,
        planner: Planner,
        backlog: Backlog,
        dues: Dues,
        fair: FairShare,
        orders: Orders,
        policy: type[Policy],
        tickets: dict[str, Ticket],
    ) -> None:
        self.backlog, self.dues, self.orders, self.tickets = backlog, dues, orders, tickets
        self.capacity, self.earmarks = planner.capacity, planner.seating.earmarks
        self.desk = Desk(planner, fair, orders, self.enqueue)
        self.policy = policy(self.desk, tickets, self.dequeue)
        self.outside = Outside(self.desk, self.policy, backlog, self.dequeue)
        self.promotion = Promotion(self.desk, self.policy)
        self.reasons = Reasons(self.outside)
        self.promised: list[Ticket] = []
        """Arrivals that are owed a start outside any reservation: each is admitted only with a plan."""
        self._joining: list[Ticket] = []
        self._to_serve: dict[Line, None] = {}

    def open(self, booking: Booking) -> None:
        self.windows = Windows(self.desk, booking, self._window_closed)
        self.capacity.suspect.update(dict.fromkeys(bin for bin in self.capacity.bins if bin.holds))
        self._to_serve = dict.fromkeys(self.dues.lines.values())

    def decide(self) -> None:
        """Timers, promotions, claims, due jobs, promised ones; the backlog only once those are settled."""
        desk, dues, capacity, timers = self.desk, self.dues, self.capacity, self.desk.timers
        for _ in range(_MOST_ROUNDS):
            if timers.next <= capacity.now:
                timers.fire(capacity.now)
            if desk.freed or capacity.suspect:
                self._use_freed_room()
            if dues.changed and self.promotion.overflowing:
                for line in list(dues.changed):
                    self.promotion.promote(line)
            if desk.to_review:
                desk.review_claims()
            if dues.changed or self._to_serve:
                self._serve_lines()
            if self._joining:
                self._join_backlog()
            if self.promised:
                self._serve_promised()
            stirred = desk.freed or desk.to_review or self._to_serve or self._joining or capacity.suspect
            if not (stirred or dues.changed or timers.next <= capacity.now):
                if not self.backlog.worth_a_look or self.outside.awaits_placements:
                    self.outside.awaits_placements = False
                    return
                self.outside.serve()
        raise RuntimeError("the allocator keeps changing its mind")

    def _use_freed_room(self) -> None:
        desk = self.desk
        freed, desk.freed = desk.freed, 0
        if self.capacity.suspect or self.windows.in_trouble:
            self.windows.heal(retry=bool(freed))
        if not freed:
            return
        if self.backlog.queues:
            self.backlog.unblock()
            self.earmarks.room_freed()
        if self.policy.stalled:
            self._to_serve |= self.policy.stalled
        if desk.claims:
            desk.review_claims()
            self.capacity.refresh()
            for claim in list(desk.claims):
                if self.capacity.free[claim.device].at_least(claim.want.workers[-1]) & freed:
                    self._start_elsewhere(claim)

    def _start_elsewhere(self, claim: Hold) -> None:
        """A claimant takes free GPUs if they turn up before its victims have left."""
        desk, pledge = self.desk, claim.pledge
        if claim not in desk.claims or (pledge and len(pledge.pending) > 1):
            return
        if desk.over_cap(claim):
            return
        mark, hold = desk.journal.mark(), desk.hold(claim.ticket, pledge, Phase.GRANTED)
        desk.seating.unseat(claim)
        attempt = Attempt(hold, self.capacity.now)
        if desk.planner.on_free_gpus(attempt) and desk.hardware.ready_at(hold, hold.starts) == hold.starts:
            desk.withdraw(claim)
            desk.freed = -1
            desk.commit(attempt)
        else:
            desk.journal.undo(mark)

    def _serve_lines(self) -> None:
        dues, lines = self.dues, self._to_serve
        for line in list(dues.changed):
            before = line.due.copy()
            dues.judge(line)
            if line.waiting or self.policy.stalled:
                lines[line] = None
            for entry in before:
                if not entry.due:
                    self.enqueue(self.tickets[entry.job.name])
        self._to_serve = {}
        in_order = sorted(lines, key=_first_due) if self.policy.stalled else lines
        for line in in_order:
            self.policy.stalled.pop(line, None)
            if line.waiting:
                self.policy.serve(line)

    def enqueue(self, ticket: Ticket) -> None:
        self._joining.append(ticket)
        if ticket.entry:
            self._to_serve[ticket.entry.line] = None
            self.policy.joined(ticket)

    def _join_backlog(self) -> None:
        joining, self._joining = self._joining, []
        for ticket in joining:
            if ticket.hold or ticket in self.backlog or ticket.job.name not in self.tickets:
                continue
            entry = ticket.entry
            covered = entry is not None and any(each in entry.line.reservations for each in entry.covered_by)
            if ticket.deadline is not None and self._keep_promise(ticket, ticket.deadline):
                continue
            if ticket.outside and (self.policy.lends or not covered):
                ticket.deadline = None
                self.backlog.add(ticket, ticket.outside, overflow=covered)
            elif not covered:
                del self.tickets[ticket.job.name]
                self.orders.expire(ticket)

    def dequeue(self, ticket: Ticket) -> None:
        self.backlog.remove(ticket)
        if self.earmarks.of and self.earmarks.drop(ticket):
            self.backlog.unblock()

    def _keep_promise(self, ticket: Ticket, deadline: Instant) -> bool:
        attempt = self.outside.plan_promised(ticket, ticket.want, deadline)
        if attempt:
            self.desk.commit(attempt)
        return attempt is not None

    def _serve_promised(self) -> None:
        promised, self.promised = self.promised, []
        for ticket in sorted(promised, key=lambda t: (-t.want.rank[0], -t.want.rank[1], t.order)):
            terms, within = ticket.want.terms, ticket.want.terms.within or 0
            if attempt := self.outside.plan_promised(ticket, ticket.want, ticket.deadline or 0):
                self.tickets[ticket.job.name] = ticket
                self.orders.admit(ticket)
                self.desk.commit(attempt)
                continue
            needed = f"{describe(ticket.want)} within {format_duration(within)}"
            found = self.orders.why(ticket).found
            self.orders.refuse(
                ticket, Refusal(Reason.PROMISE_IMPOSSIBLE, f"classes.{terms.name}.start", needed, found)
            )

    def _window_closed(self, pledge: Pledge) -> None:
        own = blocks_of(pledge).reservation
        for entry in self.dues.lines[own.tenant, own.service_class].waiting:
            if ticket := self.tickets.get(entry.job.name):
                self.backlog.remove(ticket)
                self._joining.append(ticket)


def _first_due(line: Line) -> Instant:
    return line.due[0].due.at if line.due and line.due[0].due else FOREVER
