"""Where one job goes: without preemption first, then without fabric moves, then cheaply, then tightly."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from heapq import heappop, heappush, merge
from itertools import chain, count, islice
from typing import Final, NamedTuple

from tenure.allocator.bins import Bin
from tenure.allocator.layout import blocks_of
from tenure.allocator.records import Heed, Hold, HostSet, Pledge
from tenure.allocator.seating import Attempt, Seating
from tenure.allocator.victims import Harm, doom, harm, reprieve
from tenure.model.time import Instant
from tenure.terms import amount
from tenure.terms.amount import BYTE, GPU, MILLICPU, fits

HOSTS_COMPARED: Final = 32
"""How many hosts beyond those needed are compared for victims. On a pool this small, the search is whole."""

DOMAINS_COMPARED: Final = 8

Seats = Sequence[Bin | int]
"""For each worker, a host, or the number of an untaken block whose host is for the planner to choose."""


_Cost = tuple[Harm, int, int, int, bool]


class Scope(NamedTuple):
    """A job runs on one kind of device, in one domain."""

    device: str
    hosts: HostSet


class Planner:
    def __init__(self, seating: Seating) -> None:
        self.seating, self.layout = seating, seating.layout
        self.capacity, self.journal = seating.capacity, seating.journal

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
            if not free or self._free_gpus(device, domain) >= want.gpus:
                yield (
                    (bool(lead.islands), capacity.tier_of[lead], lead.indexed[device][0]),
                    Scope(device, domain),
                )

    def _free_gpus(self, device: str, hosts: HostSet) -> int:
        return sum(
            n * (level & hosts).bit_count() for n, level in enumerate(self.capacity.free[device].exactly)
        )

    def _in_scope(
        self, attempt: Attempt, scope: Scope, seats: Seats, homes: dict[int, Bin] | None, *, free: bool
    ) -> bool:
        hold, pledge = attempt.hold, attempt.pledge
        hold.device = scope.device
        uprooted = pledge and (scope.device, scope.hosts) != (pledge.device, pledge.domain)
        if pledge and uprooted:
            self.layout.uproot(pledge, *scope)
        choose = self._free_host if free else _Auction(self, attempt).next_host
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
        for split in self.seating.splits(attempt, bin, gpus):
            if self.seating.seat(attempt, bin, gpus, split):
                return True
        return False

    def _free_host(self, attempt: Attempt, gpus: int, hosts: HostSet, new_block: bool) -> Bin | None:
        hold, pledge = attempt.hold, attempt.pledge
        candidates: Iterator[Bin]
        if pledge:
            spares = () if new_block or not pledge.spare else self.spares(pledge, hold, gpus)
            candidates = chain(spares, self._for_a_block(attempt, pledge, gpus, hosts))
        else:
            candidates = self._outside(attempt, gpus, hosts)
        if hosts & self.capacity.on_fabric:
            candidates = self._fewest_moves_first(attempt, gpus, candidates)
        for bin in candidates:
            if self._on(attempt, bin, gpus):
                return bin
        return None

    @staticmethod
    def spares(pledge: Pledge, hold: Hold, gpus: int) -> list[Bin]:
        worker = blocks_of(pledge).worker(hold.ticket.job, gpus)
        roomy = [bin for bin, spare in pledge.spare.items() if fits(worker, spare)]
        return sorted(roomy, key=lambda bin: (amount.count(pledge.spare[bin], GPU), bin.index))

    def _for_a_block(self, attempt: Attempt, pledge: Pledge, gpus: int, hosts: HostSet) -> Iterator[Bin]:
        if not pledge.untaken:
            return
        capacity, device = self.capacity, pledge.device
        capacity.refresh()
        own = pledge.idle
        others = capacity.vacant[device].at_least(blocks_of(pledge).reservation.gpus) & hosts & ~own
        if not self.seating.movable:
            others = 0
        elif attempt.hold.heed is not Heed.ALL:
            others = hosts & ~own
        for bin in capacity.by_fit(capacity.free[device], gpus, own | others, own):
            if attempt.patience <= 0:
                yield from capacity.by_fit(capacity.free[device], gpus, own)
                return
            yield bin

    def _outside(self, attempt: Attempt, gpus: int, hosts: HostSet) -> Iterator[Bin]:
        hold, capacity = attempt.hold, self.capacity
        capacity.refresh()
        free, unreserved = capacity.free[hold.device], capacity.unreserved[hold.device].at_least(gpus)
        if hold.want.may_borrow or hold.pledge:
            entry, own = hold.ticket.entry, 0
            if entry and entry.line.open:
                own = self.layout.spare_hosts(entry.line.open)
            candidates = capacity.by_fit(free, gpus, hosts, unreserved, own)
        else:
            candidates = self._unreserved_first(attempt, gpus, hosts, unreserved | capacity.windowed)
        return self._least_stranding(hold, gpus, candidates) if hold.want.each else candidates

    def _unreserved_first(
        self, attempt: Attempt, gpus: int, hosts: HostSet, likely: HostSet
    ) -> Iterator[Bin]:
        capacity, device = self.capacity, attempt.hold.device
        yield from capacity.by_fit(capacity.free[device], gpus, hosts & likely)
        # Here a block would have to move, which takes unreserved room somewhere.
        if self.seating.movable and any(each.at_least(1) for each in capacity.unreserved.values()):
            movable = hosts & ~likely & capacity.vacant[device].at_least(gpus)
            for bin in capacity.by_fit(capacity.free[device], gpus, movable):
                if attempt.patience <= 0:
                    return
                yield bin

    def _least_stranding(self, hold: Hold, gpus: int, candidates: Iterator[Bin]) -> Iterator[Bin]:
        """Among the first few hosts, prefers one where no GPU is left without its share of CPUs or memory."""
        worker, lane_of = hold.want.each, hold.device

        def stranded(bin: Bin, load: int) -> int:
            total = amount.count(bin.cap, bin.units[lane_of])
            usable = left = total - amount.count(load, bin.units[lane_of])
            for of in (MILLICPU, BYTE):
                if whole := amount.count(bin.cap, of):
                    usable = min(usable, -(-(whole - amount.count(load, of)) * total // whole))
            return left - usable

        def cost(bin: Bin) -> tuple[int, int]:
            after = bin.held + bin.amount(lane_of, gpus + worker, 0)
            return self.capacity.tier_of[bin], max(0, stranded(bin, after) - stranded(bin, bin.held))

        fitting = (bin for bin in candidates if bin.holds_up(bin.held + worker))
        yield from sorted(islice(fitting, HOSTS_COMPARED), key=cost)
        yield from fitting

    def _fewest_moves_first(self, attempt: Attempt, gpus: int, candidates: Iterator[Bin]) -> Iterator[Bin]:
        hold, seating = attempt.hold, self.seating
        later: list[tuple[int, int, Bin]] = []
        for bin in candidates:
            lacking = gpus - bin.unheld(hold.device)
            taken = hold.shares[bin].pooled if bin in hold.shares else 0
            if lacking > 0 and bin.islands and (moves := seating.moves(bin, hold.device, lacking + taken)):
                later.append((moves, len(later), bin))
            else:
                yield bin
        yield from (bin for _, _, bin in sorted(later))

    def claimable(self, attempt: Attempt, gpus: int, hosts: HostSet, new_block: bool) -> Iterator[Bin]:
        """Hosts where a claim might be made, the likeliest first."""
        hold, pledge, capacity = attempt.hold, attempt.pledge, self.capacity
        capacity.refresh()
        if pledge:
            if not new_block:
                yield from self.spares(pledge, hold, gpus)
            if not pledge.untaken:
                return
            if not self.seating.movable:
                hosts = pledge.idle
            elif hold.heed is Heed.ALL:
                vacant = capacity.vacant[hold.device].at_least(blocks_of(pledge).reservation.gpus)
                hosts = hosts & vacant | pledge.idle
            # Its own come first, since they are sure to serve; a few of the others are compared with them.
            others = capacity.emptiest(hold.device, hosts & ~pledge.idle)
            yield from islice(others, HOSTS_COMPARED // 2)
            yield from capacity.emptiest(hold.device, pledge.idle)
            yield from islice(others, None if hold.heed is not Heed.ALL else HOSTS_COMPARED)
            return
        for layer in capacity.yielding_to(hold.want):
            yield from capacity.emptiest(hold.device, hosts & layer)
            hosts &= ~layer
        rest = (
            hosts if hold.firm else hosts & (capacity.free[hold.device].at_least(gpus) | capacity.on_fabric)
        )
        yield from capacity.emptiest(hold.device, rest)


class _Auction:
    """Hosts for a claim's workers, by the harm that each would do. Bids are renewed as victims are chosen."""

    def __init__(self, planner: Planner, attempt: Attempt) -> None:
        self.planner, self.seating, self.attempt = planner, planner.seating, attempt
        self.lot: tuple[int, bool] | None = None
        self.bids: list[tuple[_Cost, int, Bin, int]] = []
        self.unseen: Iterator[Bin] = iter(())
        self.order = count()

    def next_host(self, attempt: Attempt, gpus: int, hosts: HostSet, new_block: bool) -> Bin | None:
        if self.lot != (gpus, new_block):
            self.lot, self.bids = (gpus, new_block), []
            self.unseen = self.planner.claimable(attempt, gpus, hosts, new_block)
        while self.bids or self._invite(gpus):
            cost, _, bin, split = heappop(self.bids)
            now = self._cost(bin, gpus, split)
            if now is None:
                continue
            if now > cost:
                heappush(self.bids, (now, next(self.order), bin, split))
                continue
            chosen = len(attempt.victims)
            if self.seating.seat(attempt, bin, gpus, split):
                eased = {other: None for victim in attempt.victims[chosen:] for other in victim.shares}
                for other in {bin: None} | eased:
                    if hosts >> other.index & 1:
                        self._bid(other, gpus)
                return bin
        return None

    def _invite(self, gpus: int) -> bool:
        wanted = len(self.attempt.hold.want.workers) + HOSTS_COMPARED
        for bin in self.unseen:
            self._bid(bin, gpus)
            if len(self.bids) >= wanted:
                break
        return bool(self.bids)

    def _bid(self, bin: Bin, gpus: int) -> None:
        for split in self.seating.splits(self.attempt, bin, gpus):
            if cost := self._cost(bin, gpus, split):
                heappush(self.bids, (cost, next(self.order), bin, split))

    def _cost(self, bin: Bin, gpus: int, split: int) -> _Cost | None:
        attempt, capacity = self.attempt, self.planner.capacity
        pooled = self.seating.pooled(attempt, bin, gpus, split)
        found = self.seating.clearings(attempt, bin, gpus, pooled)
        if not found:
            return None
        moves = 0
        if pooled:
            freed = sum(each.shares[bin].pooled for each in found.victims if bin in each.shares)
            moves = max(0, self.seating.moves(bin, attempt.hold.device, pooled, found.free_at) - freed)
        foreign = attempt.pledge is not None and bin not in attempt.pledge.plots
        return (
            harm(found.victims, capacity.now, len(attempt.hold.want.workers)),
            moves,
            found.free_at,
            capacity.tier_of[bin],
            foreign,
        )
