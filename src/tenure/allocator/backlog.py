"""The line outside reservations: class priority, job priority, fair share, submission."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush, heapreplace

from tenure.allocator.fairshare import FairShare
from tenure.allocator.records import Ticket, Want


def _order(ticket: Ticket) -> int:
    return ticket.order


class Queue:
    """Waiting jobs that are alike, so that if the first cannot be placed, none can."""

    __slots__ = ("blocked", "overflow", "tenants", "turns", "want")

    def __init__(self, want: Want, *, overflow: bool) -> None:
        self.want = want
        self.overflow = overflow
        """A reservation will start these jobs in the end, so no hosts are set aside for them."""
        self.tenants: dict[str, list[Ticket]] = {}
        self.turns: list[tuple[int, int, str]] = []
        """A heap of score, first job and tenant. Both numbers may be out of date, but never too high."""
        self.blocked = False
        """Its first job failed, and nothing has come free since."""


class Backlog:
    def __init__(self, fair: FairShare, *, by_share: bool) -> None:
        self._score: Callable[[str], int] = fair.score if by_share else lambda _: 0
        self.queues: dict[tuple[Want, bool], Queue] = {}
        self._queue_of: dict[Ticket, Queue] = {}
        self.worth_a_look = False

    def __contains__(self, ticket: Ticket) -> bool:
        return ticket in self._queue_of

    def is_ahead(self, ticket: Ticket, want: Want, of: Ticket, its_want: Want) -> bool:
        """Whether one job stands before another. An overflow job stands behind its equals in rank."""
        queue = self._queue_of.get(ticket)
        if want.rank != its_want.rank or (queue and queue.overflow):
            return want.rank > its_want.rank
        return (self._score(ticket.job.tenant), ticket.order) <= (self._score(of.job.tenant), of.order)

    def queue_of(self, ticket: Ticket) -> Queue | None:
        return self._queue_of.get(ticket)

    def add(self, ticket: Ticket, want: Want, *, overflow: bool) -> None:
        queue = self.queues.get((want, overflow))
        if not queue:
            queue = self.queues[want, overflow] = Queue(want, overflow=overflow)
        self._queue_of[ticket] = queue
        tenant = ticket.job.tenant
        waiting = queue.tenants.setdefault(tenant, [])
        insort(waiting, ticket, key=_order)
        if waiting[0] is ticket:
            heappush(queue.turns, (self._score(tenant), ticket.order, tenant))
        self.worth_a_look |= not queue.blocked

    def remove(self, ticket: Ticket) -> None:
        if queue := self._queue_of.pop(ticket, None):
            waiting = queue.tenants[ticket.job.tenant]
            del waiting[bisect_left(waiting, ticket.order, key=_order)]
            if not waiting:
                del queue.tenants[ticket.job.tenant]
            if not queue.tenants:
                del self.queues[queue.want, queue.overflow]

    def unblock(self) -> None:
        for queue in self.queues.values():
            queue.blocked = False
            self.worth_a_look = True

    def rescore(self) -> None:
        for queue in self.queues.values():
            queue.turns = [(self._score(name), jobs[0].order, name) for name, jobs in queue.tenants.items()]
            heapify(queue.turns)

    def in_order(self, worth_trying: Callable[[Queue], bool]) -> Iterator[tuple[Ticket, Queue]]:
        """Offers each job in turn. The caller removes it, blocks its queue, or passes over its tenant."""
        self.worth_a_look = False
        heads = [
            (key, n, q)
            for n, q in enumerate(self.queues.values())
            if worth_trying(q) and (key := self._head(q))
        ]
        heapify(heads)
        passed: list[tuple[Queue, tuple[int, int, str]]] = []
        try:
            while heads:
                key, n, queue = heappop(heads)
                if key == self._head(queue):
                    ticket = queue.tenants[queue.turns[0][2]][0]
                    yield ticket, queue
                    if queue.blocked:
                        continue
                    if ticket in self._queue_of and self._head(queue) == key:
                        passed.append((queue, heappop(queue.turns)))
                if head := self._head(queue):
                    heappush(heads, (head, n, queue))
        finally:
            for queue, turn in passed:
                heappush(queue.turns, turn)

    def _head(self, queue: Queue) -> tuple[int, int, int, int] | None:
        turns = queue.turns
        while turns:
            tenant = turns[0][2]
            if not (waiting := queue.tenants.get(tenant)):
                heappop(turns)
                continue
            turn = (self._score(tenant), waiting[0].order, tenant)
            if turn != turns[0]:
                heapreplace(turns, turn)
            elif turn in turns[1:3]:
                heappop(turns)
            else:
                return -queue.want.rank[0], -queue.want.rank[1], turn[0], turn[1]
        return None
