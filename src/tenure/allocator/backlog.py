"""The line outside reservations: class priority, job priority, fair share, submission."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from heapq import heapify, heappop, heappush, heapreplace

from tenure.allocator.fairshare import FairShare
from tenure.allocator.records import Ticket, Want
from tenure.model.time import Duration

_Turn = tuple[int, int, int, str]
"""A job's priority, negated; its tenant's score; its order of submission; its tenant."""


def _place(ticket: Ticket) -> tuple[int, int]:
    return -ticket.job.priority, ticket.order


def _limit(ticket: Ticket) -> Duration:
    return ticket.want.limit


class Queue:
    """Waiting jobs of one shape. If the first cannot be placed, only one with a shorter limit might be."""

    __slots__ = ("fails_from", "limits", "overflow", "tenants", "turns", "want")

    def __init__(self, want: Want, *, overflow: bool) -> None:
        self.want = want
        """That of any of its jobs. They differ only in priority and limit."""
        self.overflow = overflow
        """A reservation will start these jobs in the end, so no hosts are set aside for them."""
        self.tenants: dict[str, list[Ticket]] = {}
        self.turns: list[_Turn] = []
        """A heap of each tenant's first job. An entry may be out of date, but is never too late."""
        self.limits: Counter[Duration] = Counter()
        self.fails_from: Duration | None = None
        """No job with this limit or a longer one can start until something comes free."""

    def is_blocked(self, ticket: Ticket) -> bool:
        return self.fails_from is not None and _limit(ticket) >= self.fails_from


class Backlog:
    def __init__(self, fair: FairShare, *, by_share: bool) -> None:
        self._score: Callable[[str], int] = fair.score if by_share else lambda _: 0
        self.queues: dict[tuple[Hashable, bool], Queue] = {}
        self._queue_of: dict[Ticket, Queue] = {}
        self.worth_a_look = False

    def __contains__(self, ticket: Ticket) -> bool:
        return ticket in self._queue_of

    def is_ahead(self, ticket: Ticket, want: Want, of: Ticket, its_want: Want) -> bool:
        """Whether one job stands before another. An overflow job stands behind its equals in rank."""
        queue = self._queue_of.get(ticket)
        if want.rank != its_want.rank or (queue and queue.overflow):
            return want.rank > its_want.rank
        return self._turn(ticket) <= self._turn(of)

    def queue_of(self, ticket: Ticket) -> Queue | None:
        return self._queue_of.get(ticket)

    def add(self, ticket: Ticket, want: Want, *, overflow: bool) -> None:
        queue = self.queues.get((want.shape, overflow))
        if not queue:
            queue = self.queues[want.shape, overflow] = Queue(want, overflow=overflow)
        self._queue_of[ticket] = queue
        queue.limits[_limit(ticket)] += 1
        waiting = queue.tenants.setdefault(ticket.job.tenant, [])
        insort(waiting, ticket, key=_place)
        if waiting[0] is ticket:
            heappush(queue.turns, self._turn(ticket))
            # It may stand ahead of a job that hosts are set aside for, as the one that failed did not.
            queue.fails_from = None
        self.worth_a_look |= not queue.is_blocked(ticket)

    def remove(self, ticket: Ticket) -> None:
        if queue := self._queue_of.pop(ticket, None):
            waiting = queue.tenants[ticket.job.tenant]
            del waiting[bisect_left(waiting, _place(ticket), key=_place)]
            queue.limits[_limit(ticket)] -= 1
            if not queue.limits[_limit(ticket)]:
                del queue.limits[_limit(ticket)]
            if not waiting:
                del queue.tenants[ticket.job.tenant]
            if not queue.tenants:
                del self.queues[queue.want.shape, queue.overflow]

    def unblock(self) -> None:
        for queue in self.queues.values():
            queue.fails_from = None
            self.worth_a_look = True

    def rescore(self) -> None:
        for queue in self.queues.values():
            queue.turns = [self._turn(waiting[0]) for waiting in queue.tenants.values()]
            heapify(queue.turns)

    def in_order(self, worth_trying: Callable[[Queue], bool]) -> Iterator[tuple[Ticket, Queue]]:
        """Offers each job in turn. The caller removes it, marks its queue, or passes over its tenant."""
        self.worth_a_look = False
        heads = []
        for n, queue in enumerate(self.queues.values()):
            if worth_trying(queue) and (first := self._first(queue)):
                heads.append((-queue.want.rank[0], self._turn(first), n, first, queue))
        heapify(heads)
        passed: dict[tuple[Queue, str], None] = {}
        try:
            while heads:
                rank, turn, n, ticket, queue = heappop(heads)
                if self._queue_of.get(ticket) is queue and turn == self._turn(ticket):
                    yield ticket, queue
                    if self._queue_of.get(ticket) is queue and not queue.is_blocked(ticket):
                        passed[queue, ticket.job.tenant] = None
                if following := self._next(queue, passed):
                    heappush(heads, (rank, self._turn(following), n, following, queue))
        finally:
            for queue, tenant in passed:
                if waiting := queue.tenants.get(tenant):
                    heappush(queue.turns, self._turn(waiting[0]))

    def _turn(self, ticket: Ticket) -> _Turn:
        job = ticket.job
        return -job.priority, self._score(job.tenant), ticket.order, job.tenant

    def _next(self, queue: Queue, passed: dict[tuple[Queue, str], None]) -> Ticket | None:
        if (fails_from := queue.fails_from) is None:
            while (first := self._first(queue)) and (queue, first.job.tenant) in passed:
                heappop(queue.turns)
            return first
        if not fails_from or min(queue.limits, default=fails_from) >= fails_from:
            return None
        waiting = (jobs for tenant, jobs in queue.tenants.items() if (queue, tenant) not in passed)
        shorter = (next((each for each in jobs if each.want.limit < fails_from), None) for jobs in waiting)
        return min(filter(None, shorter), key=self._turn, default=None)

    def _first(self, queue: Queue) -> Ticket | None:
        turns = queue.turns
        while turns:
            if not (waiting := queue.tenants.get(turns[0][3])):
                heappop(turns)
            elif (turn := self._turn(waiting[0])) != turns[0]:
                heapreplace(turns, turn)
            elif turn in turns[1:3]:
                heappop(turns)
            else:
                return waiting[0]
        return None
