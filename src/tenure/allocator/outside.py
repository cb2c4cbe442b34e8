"""Serves jobs outside reservations: those with a start promise on arrival, and the backlog."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Final

from tenure.allocator.backlog import Backlog, Queue
from tenure.allocator.desk import Desk
from tenure.allocator.earmarks import Earmark
from tenure.allocator.policy import Policy
from tenure.allocator.records import EVENTUALLY, Phase, Ticket, Want
from tenure.allocator.seating import Attempt
from tenure.model.time import MINUTE, Instant
from tenure.terms.line import Line

_EARMARK_RETRY: Final = 5 * MINUTE
"""How long a job that waiting could not help is left alone before hosts are sought for it again."""


class Outside:
    def __init__(
        self, desk: Desk, policy: Policy, backlog: Backlog, dequeue: Callable[[Ticket], None]
    ) -> None:
        self.desk, self.policy, self.backlog, self.dequeue = desk, policy, backlog, dequeue
        self.planner, self.capacity, self.journal = desk.planner, desk.capacity, desk.journal
        self.earmarks = desk.seating.earmarks
        self.awaits_placements = False
        """The line is held until the grants just made are seen placed."""
        self._helpless_until: dict[Want, Instant] = {}

    def plan_promised(self, ticket: Ticket, want: Want, deadline: Instant) -> Attempt | None:
        """A plan that starts the job by its deadline. It stands until it is committed."""
        if not self.allowed(ticket, want):
            return None
        if (now := self.desk.capacity.now) < deadline:
            deadline = max(now, deadline - self.desk.capacity.site.pool.margin)
        ways = [(Phase.GRANTED, False), (Phase.CLAIMED, False)]
        for phase, local in ways + [(Phase.CLAIMED, True)] * bool(self.desk.hardware.switches):
            if attempt := self._plan(ticket, phase, deadline, local=local):
                return attempt
        return None

    def allowed(self, ticket: Ticket, want: Want) -> bool:
        within_caps = not self.desk.fair.accounts[ticket.job.tenant].cap_against(want.size)
        return within_caps and want.needs.data not in self.policy.closed_data

    def _plan(
        self,
        ticket: Ticket,
        phase: Phase,
        deadline: Instant,
        *,
        local: bool = False,
        on: Earmark | None = None,
    ) -> Attempt | None:
        mark, hold = self.journal.mark(), self.desk.hold(ticket, None, phase)
        if phase is not Phase.CLAIMED and not self.policy.may_start_outside(hold.want, []):
            return None
        attempt = Attempt(hold, deadline, local=local)
        if on:
            planned = self.planner.on_hosts(attempt, on.device, on.seats)
        else:
            planned = (self.planner.by_claiming if phase is Phase.CLAIMED else self.planner.on_free_gpus)(
                attempt
            )
        if planned and (
            phase is not Phase.CLAIMED or self.policy.may_start_outside(hold.want, attempt.victims)
        ):
            ready_at = self.desk.hardware.ready_at(hold, hold.starts)
            if ready_at == self.capacity.now or (
                ready_at <= deadline and self.desk.still_safe(hold, ready_at)
            ):
                return attempt
        self.journal.undo(mark)
        return None

    def serve(self) -> None:
        self.capacity.refresh()
        served: set[Line] = set()
        ahead = 0
        for ticket, queue in self.backlog.in_order(self._worth_trying):
            want, line = ticket.outside or queue.want, ticket.entry.line if ticket.entry else None
            if ticket.entry and ticket.entry.due and self.policy.follows_dues:
                continue
            if line in served:
                # With this line's first job gone, the next may be due under its reservation instead.
                self.backlog.worth_a_look = self.awaits_placements = True
                return
            if self.desk.fair.accounts[ticket.job.tenant].cap_against(want.size):
                if self.earmarks.drop(ticket):
                    self.desk.freed = -1
            elif attempt := self._take_turn(ticket, want, queue):
                self.dequeue(ticket)
                self.desk.commit(attempt)
                if line and queue.overflow and attempt.hold.phase is Phase.GRANTED:
                    served.add(line)
            else:
                if not queue.is_blocked(ticket):
                    queue.fails_from = want.limit if self._might_start(want) else 0
                hosts = reduce(or_, want.hosts.values(), 0)
                if not queue.overflow and not hosts & ahead and self._set_aside(ticket, want):
                    if not self.policy.lends:
                        return
                    ahead |= hosts

    def _take_turn(self, ticket: Ticket, want: Want, queue: Queue) -> Attempt | None:
        for other, earmark in self.earmarks.of.items():
            alike = other is not ticket and self.backlog.queue_of(other) is queue
            if (
                alike
                and earmark.want.limit == want.limit
                and self.backlog.is_ahead(ticket, want, other, earmark.want)
            ):
                # A like job has come first in line. The hosts stay set aside, for that one.
                self.earmarks.hand_over(other, ticket, want)
                break
        return None if queue.is_blocked(ticket) else self._start(ticket, want)

    def _worth_trying(self, queue: Queue) -> bool:
        """A queue that hosts may be set aside for is offered even if it cannot start."""
        if queue.overflow and queue.fails_from is None and not self._might_start(queue.want):
            queue.fails_from = 0
        return not queue.overflow or queue.fails_from != 0

    def _might_start(self, want: Want) -> bool:
        """False if there is simply no room, whatever a job's limit."""
        return self._may_fit(want) or bool(self.capacity.yielding_to(want))

    def _may_fit(self, want: Want) -> bool:
        free = self.capacity.free
        if self.capacity.stale:
            self.capacity.refresh()
        for device, hosts in want.hosts.items():
            if len(want.workers) == 1:
                if free[device].at_least(want.gpus) & hosts:
                    return True
            elif free[device].seats(want.workers[0], hosts) >= want.workers.count(want.workers[0]):
                return True
        return False

    def _start(self, ticket: Ticket, want: Want) -> Attempt | None:
        if not self.allowed(ticket, want):
            return None
        attempt = self._plan(ticket, Phase.GRANTED, EVENTUALLY) if self._may_fit(want) else None
        if not attempt and self.earmarks.of:
            attempt = self._on_earmark(ticket, want)
        if not attempt and self.capacity.yielding_to(want):
            attempt = self._plan(ticket, Phase.CLAIMED, EVENTUALLY)
        return attempt

    def _set_aside(self, ticket: Ticket, want: Want) -> bool:
        """True if this job is now the first in line for its hosts, and waiting can help it."""
        if want.gpus == 1 and not want.each and self.policy.lends:
            return True
        earmarks, now = self.earmarks, self.capacity.now
        probe = self.desk.hold(ticket, None, Phase.GRANTED)
        if ticket in earmarks.of:
            if earmarks.still_helps(probe):
                return True
            earmarks.drop(ticket)
            self.desk.freed = -1
        if earmarks.ahead_of(ticket, want) or now < self._helpless_until.get(want, now):
            return False
        if want.needs.data not in self.policy.closed_data and earmarks.set_aside(probe):
            if not earmarks.of[ticket].has_room():
                return True
            if attempt := self._on_earmark(ticket, want):
                self.dequeue(ticket)
                self.desk.commit(attempt)
                return False
            earmarks.drop(ticket)
        self._helpless_until = {w: at for w, at in self._helpless_until.items() if at > now}
        self._helpless_until[want] = now + _EARMARK_RETRY
        return False

    def _on_earmark(self, ticket: Ticket, want: Want) -> Attempt | None:
        """The hosts that were set aside can fit a gang that tight packing, worker by worker, does not."""
        earmark = self.earmarks.of.get(ticket)
        if not earmark or not earmark.has_room() or not self.allowed(ticket, want):
            return None
        return self._plan(ticket, Phase.GRANTED, EVENTUALLY, on=earmark)
