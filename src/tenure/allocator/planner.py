"""Where one job goes: without preemption first, then without fabric moves, then cheaply, then tightly."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from heapq import merge
from itertools import chain, islice
from typing import Final

from msgspec import Struct

from tenure.allocator.auction import Auction
from tenure.allocator.bins import Bin
from tenure.allocator.candidates import Candidates
from tenure.allocator.layout import blocks_of
from tenure.allocator.records import Heed, Hold, HostSet
from tenure.allocator.seating import Attempt, Seating
from tenure.allocator.victims import Harm, doom, harm, reprieve
from tenure.model.job import Job
from tenure.model.time import Instant

DOMAINS_COMPARED: Final = 8

Seats = Sequence[Bin | int]
"""For each worker, a host, or the number of an untaken block whose host is for the planner to choose."""


class Scope(Struct, frozen=True, gc=False):
    """A job runs on one kind of device, in one domain."""

    device: str
    hosts: HostSet


class Planner:
    def __init__(self, seating: Seating) -> None:
        self.seating, self.layout = seating, seating.layout
        self.capacity, self.journal = seating.capacity, seating.journal
        self.candidates = Candidates(seating)
        self.consent: Callable[[Job, list[Job]], bool] = lambda claimant, victims: True

    def on_free_gpus(self, attempt: Attempt, seats: Seats = (), homes: dict[int, Bin] | None = None) -> bool:
        scopes = self._scopes(attempt, free=True, settled=bool(homes))
        if len(self.capacity.tiers) > 1 and (attempt.pledge or len(attempt.hold.want.workers) > 1):
            scopes = self._best(attempt, scopes, seats, free=True)
        for scope in scopes:
            mark = self.journal.mark()
            if self._in_scope(attempt, scope, seats, homes, free=True):
                return True
            self.journal.undo(mark)
        return False

    def on_hosts(self, attempt: Attempt, device: str, hosts: Sequence[Bin]) -> bool:
        return self._in_scope(attempt, Scope(device, -1), hosts, None, free=True)

    def by_claiming(self, attempt: Attempt, seats: Seats = (), homes: dict[int, Bin] | None = None) -> bool:
        """A plan that lacks consent fails, as if there were no room."""
        mark = self.journal.mark()
        if not self._claim(attempt, seats, homes):
            return False
        warned = [each.ticket.job for each in attempt.victims if not each.revocable]
        if warned and not self.consent(attempt.hold.ticket.job, warned):
            self._take_back(attempt, mark)
            return False
        return True

    def _claim(self, attempt: Attempt, seats: Seats, homes: dict[int, Bin] | None) -> bool:
        if not attempt.hold.ticket.may_claim(self.capacity.now):
            return False
        scopes = self._scopes(attempt, free=False, settled=bool(homes))
        scope = next(self._best(attempt, scopes, seats, free=False), None)
        if not scope:
            return False
        mark, before = self.journal.mark(), dict(homes or {})

        def claim(first: list[Hold]) -> bool:
            self._take_back(attempt, mark)
            if homes is not None:
                homes.clear()
                homes.update(before)
            doom(self.capacity, first)
            attempt.victims += first
            return self._in_scope(attempt, scope, seats, homes, free=False)

        if not claim([]):
            self._take_back(attempt, mark)
            return False
        gangs = [each for each in attempt.victims if len(each.shares) > 1]
        if not gangs or len(gangs) == len(attempt.victims):
            return True
        # Workers that were seated before a gang was chosen might have used the gang's other hosts.
        harmed = harm(attempt.victims, self.capacity.now)
        return (claim(gangs) and harm(attempt.victims, self.capacity.now) <= harmed) or claim([])

    def _take_back(self, attempt: Attempt, mark: int) -> None:
        self.journal.undo(mark)
        attempt.victims.clear()
        attempt.patience = Attempt.PATIENCE

    def _best(
        self, attempt: Attempt, scopes: Iterator[Scope], seats: Seats, *, free: bool
    ) -> Iterator[Scope]:
        """Of the first few scopes where the job can run, the best. A lone scope is not tried."""
        first = list(islice(scopes, 2))
        if len(first) < 2:
            return iter(first)
        trials = ((self._trial(attempt, each, seats, free=free), each) for each in chain(first, scopes))
        feasible = islice(((cost, each) for cost, each in trials if cost), DOMAINS_COMPARED)
        return (scope for _, scope in sorted(feasible, key=lambda trial: trial[0])[:1])

    def _trial(
        self, attempt: Attempt, scope: Scope, seats: Seats, *, free: bool
    ) -> tuple[Harm, Instant, Decimal] | None:
        mark, hold, cost = self.journal.mark(), attempt.hold, None
        if self._in_scope(attempt, scope, seats, {}, free=free):
            price = sum(
                (self.capacity.cost_of(bin) * share.gpus for bin, share in hold.shares.items()), Decimal()
            )
            ready_at = self.seating.hardware.ready_at(hold, hold.starts)
            cost = harm(attempt.victims, self.capacity.now), ready_at, price
        self._take_back(attempt, mark)
        return cost

    def _scopes(self, attempt: Attempt, *, free: bool, settled: bool) -> Iterator[Scope]:
        """The models and domains to try, in the order of the best host in each."""
        want, pledge, capacity = attempt.hold.want, attempt.pledge, self.capacity
        offers, levels = want.hosts, want.needs.levels if len(want.workers) > 1 else ()
        seen: dict[str, HostSet] = {}
        if pledge:
            if pledge.domain:
                seen[pledge.device] = pledge.domain
                yield Scope(pledge.device, pledge.domain)
            if pledge.holds or settled or not self.seating.movable:
                return
            offers, levels = pledge.hosts, blocks_of(pledge).needs.levels
        elif len(offers) == 1 and not levels:
            yield Scope(*next(iter(offers.items())))
            return
        capacity.refresh()
        leads = [self._leads(attempt, d, hosts, levels, seen, free=free) for d, hosts in offers.items()]
        for _, scope in merge(*leads, key=lambda lead: lead[0]):
            if attempt.patience <= 0 and free:
                return
            yield scope

    def _leads(
        self,
        attempt: Attempt,
        device: str,
        hosts: HostSet,
        levels: tuple[str, ...],
        seen: dict[str, HostSet],
        *,
        free: bool,
    ) -> Iterator[tuple[tuple[bool, int, int], Scope]]:
        capacity, want = self.capacity, attempt.hold.want
        largest = want.workers.count(want.workers[0])
        left = hosts & ~seen.get(device, 0)
        if attempt.pledge:
            left &= capacity.vacant[device].at_least(blocks_of(attempt.pledge).reservation.gpus)
        while left:
            capacity.refresh()
            fitting = capacity.by_fit(capacity.free[device], want.workers[0], left & ~capacity.on_fabric)
            others = capacity.by_fit(capacity.free[device], want.workers[0], left)
            lead = next(chain(fitting, others) if free else capacity.emptiest(device, left), None)
            if not lead:
                return
            domain = hosts & capacity.domain(levels, lead)
            left &= ~domain
            if not free or capacity.free[device].seats(want.workers[0], domain) >= largest:
                yield (
                    (bool(lead.islands), capacity.tier_of[lead], lead.indexed[device][0]),
                    Scope(device, domain),
                )

    def _in_scope(
        self, attempt: Attempt, scope: Scope, seats: Seats, homes: dict[int, Bin] | None, *, free: bool
    ) -> bool:
        hold, pledge = attempt.hold, attempt.pledge
        hold.device = scope.device
        uprooted = pledge and (scope.device, scope.hosts) != (pledge.device, pledge.domain)
        if pledge and uprooted:
            self.layout.uproot(pledge, scope.device, scope.hosts)
        choose = self._free_host if free else Auction(self.candidates, attempt).next_host
        found = dict(homes or {})
        for index, gpus in enumerate(hold.want.workers):
            seat = seats[index] if seats else None
            if isinstance(seat, int) and seat not in found:
                if not (host := choose(attempt, gpus, scope.hosts, True)):
                    return False
                found[seat] = host
            elif seat is not None:
                host = found[seat] if isinstance(seat, int) else seat
                if not self._on(attempt, host, gpus):
                    return False
            elif not choose(attempt, gpus, scope.hosts, False):
                return False
        if pledge and uprooted and not self.layout.settle(pledge) and hold.heed is Heed.ALL:
            return False
        if attempt.victims and any(len(each.amounts) > 1 for each in attempt.victims):
            # A later victim on several hosts can make an earlier one needless.
            attempt.victims[:] = [each for each in attempt.victims if not reprieve(each, self.capacity.now)]
        if homes is not None:
            homes.update(found)
        return True

    def _on(self, attempt: Attempt, bin: Bin, gpus: int) -> bool:
        if not bin.reach:
            return self.seating.seat(attempt, bin, gpus, 0)
        for split in self.seating.splits(attempt, bin, gpus):
            if self.seating.seat(attempt, bin, gpus, split):
                return True
        return False

    def _free_host(self, attempt: Attempt, gpus: int, hosts: HostSet, new_block: bool) -> Bin | None:
        for bin in self.candidates.free(attempt, gpus, hosts, new_block):
            if self._on(attempt, bin, gpus):
                return bin
        return None
