"""Every host's bin, indexed so that finding room never reads the whole pool."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, Final

from tenure.allocator.bins import SLOT, Bin
from tenure.allocator.records import Hold, HostSet, Phase, Pledge, Want
from tenure.model.events import HostLimited
from tenure.model.time import FOREVER, Instant
from tenure.terms.amount import BYTE, FIRST_FREE_LANE, GPU, GPUS, MILLICPU, UNLIMITED, Amount, guards
from tenure.terms.eligibility import Needs, Site

_NO_LIMIT: Final = HostLimited(0, "")


def _left(stated: int | None, taken: int) -> int:
    return UNLIMITED if stated is None else max(0, stated - taken)


class Journal:
    """Changes that can be taken back, so that a plan is tried on the real state."""

    def __init__(self) -> None:
        self.entries: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

    def mark(self) -> int:
        return len(self.entries)

    def set(self, target: object, name: str, value: object) -> None:
        self.entries.append((setattr, (target, name, getattr(target, name))))
        setattr(target, name, value)

    def undo(self, mark: int) -> None:
        while len(self.entries) > mark:
            restore, arguments = self.entries.pop()
            restore(*arguments)


class Levels:
    """Hosts by how many devices of one kind they have to offer."""

    def __init__(self, most: int, hosts: HostSet) -> None:
        self.exactly: list[HostSet] = [hosts] + [0] * most

    def move(self, host: HostSet, old: int, new: int) -> None:
        """A count can be out of range: below zero on a strained host, too high where slots outnumber GPUs."""
        exactly, top = self.exactly, len(self.exactly) - 1
        exactly[0 if old < 0 else top if old > top else old] ^= host
        exactly[0 if new < 0 else top if new > top else new] ^= host

    def seats(self, gpus: int, among: HostSet) -> int:
        """How many workers of one size these hosts have room for."""
        seats = 0
        for level in range(gpus, len(self.exactly)):
            if hosts := self.exactly[level]:
                seats += level // gpus * (hosts & among).bit_count()
        return seats

    def at_least(self, gpus: int) -> HostSet:
        hosts = 0
        for level in self.exactly[gpus:]:
            hosts |= level
        return hosts


class Capacity:
    def __init__(self, site: Site, now: Instant) -> None:
        self.site, self.now, self.handover = site, now, site.pool.handover
        self.journal = Journal()
        self.bins: list[Bin] = []
        self.most: dict[Bin, dict[str, int]] = {}
        """The devices that each host could hold, by kind."""
        most: dict[str, int] = {}
        self.having: dict[str, HostSet] = defaultdict(int)
        tiers: dict[Decimal, HostSet] = defaultdict(int)
        for index, host in enumerate(site.pool.hosts):
            devices = site.models_at(host)
            self.bins.append(Bin(host.name, index, host, devices))
            self.most[self.bins[-1]] = devices
            tiers[self.cost_of(self.bins[-1])] |= 1 << index
            for device, gpus in devices.items():
                most[device] = max(most.get(device, 0), gpus)
                self.having[device] |= 1 << index
        self.named = {each.name: each for each in self.bins}
        self.guard = guards(FIRST_FREE_LANE + 1 + max((len(each.units) for each in self.bins), default=0))
        self.tiers = [tiers[cost] for cost in sorted(tiers)]
        """Hosts by cost, cheapest first."""
        self.tier_of = {each: n for n, tier in enumerate(self.tiers) for each in self.members(tier)}
        self.free = {device: Levels(gpus, self.having[device]) for device, gpus in most.items()}
        """Neither held nor claimed."""
        self.unreserved = {device: Levels(gpus, self.having[device]) for device, gpus in most.items()}
        """Pledged in no window."""
        self.vacant = {device: Levels(gpus, self.having[device]) for device, gpus in most.items()}
        """Outside every block that is in use."""
        openings = [each.opens for each in site.contract.reservations]
        self.last_opening = max([now, *openings, *(each.opens for each in site.pool.maintenance)])
        self.empty: HostSet = 0
        self.windowed: HostSet = 0
        """Hosts with a pledge that has yet to open."""
        priorities = {each.priority for each in site.contract.classes.values() if each.notice is not None}
        top = max((each.priority for each in site.contract.classes.values()), default=0)
        self._yielding: dict[int, HostSet] = {each: 0 for each in sorted(priorities) if each < top}
        """Hosts with a run that may be preempted, for each priority that some class is above."""
        self.on_fabric: HostSet = sum(1 << self.named[host].index for host in site.fabric_of)
        self.stale: dict[Bin, None] = {}
        self.suspect: dict[Bin, None] = {}
        """Bins that time, a fault or a forced placement may have strained."""
        self._eligible: dict[Needs, dict[str, HostSet]] = {}
        self._domains: dict[tuple[str, ...], list[HostSet]] = {}
        for each, host in zip(self.bins, site.pool.hosts, strict=True):
            each.guard = self.guard
            self.equip(each, host.devices(), 0)

    @staticmethod
    def cost_of(bin: Bin) -> Decimal:
        """A cost that nobody stated is not taken for zero."""
        return Decimal("Infinity") if not bin.host or bin.host.cost is None else bin.host.cost

    def members(self, hosts: HostSet) -> Iterator[Bin]:
        while hosts:
            lowest = hosts & -hosts
            yield self.bins[lowest.bit_length() - 1]
            hosts ^= lowest

    def eligible(self, needs: Needs) -> dict[str, HostSet]:
        if needs not in self._eligible:
            objection = self.site.objection
            allowed = sum(1 << b.index for b in self.bins if b.host and not objection(b.host, needs))
            offers = {
                device: hosts & allowed for device, hosts in self.having.items() if needs.accepts(device)
            }
            self._eligible[needs] = {device: hosts for device, hosts in offers.items() if hosts}
        return self._eligible[needs]

    def domain(self, levels: tuple[str, ...], of: Bin) -> HostSet:
        """The hosts that share a domain with this one at every level."""
        if not levels:
            return -1
        if levels not in self._domains:
            paths = [tuple(map(host.domain, levels)) for host in self.site.pool.hosts]
            hosts: dict[tuple[str | None, ...], HostSet] = defaultdict(int)
            for index, path in enumerate(paths):
                hosts[path] |= 1 << index
            self._domains[levels] = [hosts[path] for path in paths]
        return self._domains[levels][of.index]

    def domains(self, levels: tuple[str, ...], among: HostSet) -> Iterator[HostSet]:
        while among:
            domain = self.domain(levels, next(self.members(among)))
            yield domain
            among &= ~domain

    def equip(
        self, bin: Bin, names: dict[str, tuple[str, ...]], slots: int, less: HostLimited | None = None
    ) -> None:
        """Says what a host has to offer: nothing at all, if it is down or closed."""
        bin.names, less = names, less or _NO_LIMIT
        counts = {device: max(0, len(each) - less.taken.get(device, 0)) for device, each in names.items()}
        gpus = slots * SLOT + sum(count * bin.units[device] for device, count in counts.items())
        bin.cap = gpus
        if host := bin.host:
            bin.cap += MILLICPU * _left(host.millicpus, less.millicpus)
            bin.cap += BYTE * _left(host.memory_bytes, less.memory_bytes)
        for pledge in [each for each in bin.plots if not each.blocks]:
            self.pledge(bin, pledge, gpus or SLOT)
        self.stale[bin] = None

    def pledge(self, bin: Bin, pledge: Pledge, amount: Amount) -> None:
        bin.plotted += amount - bin.plots.pop(pledge, 0)
        if amount:
            bin.plots[pledge] = amount
        self.stale[bin] = None

    def occupy(self, bin: Bin, hold: Hold, amount: Amount) -> None:
        """Sets what a hold has in a bin. Its phase and its pledge must not change while it has any."""
        change = amount - hold.amounts.pop(bin, 0)
        if hold.phase is Phase.CLAIMED:
            seats, bin.claimed = bin.claims, bin.claimed + change
        else:
            seats, bin.held = bin.holds, bin.held + change
        if hold.pledge:
            bin.reserved += change
        if amount:
            seats[hold] = hold.amounts[bin] = amount
        else:
            seats.pop(hold, None)
        self.stale[bin] = None

    def recast(self, hold: Hold, phase: Phase, pledge: Pledge | None) -> None:
        amounts = hold.amounts.copy()
        for bin in amounts:
            self.occupy(bin, hold, 0)
        hold.phase, hold.pledge = phase, pledge
        for bin, amount in amounts.items():
            self.occupy(bin, hold, amount)

    def refresh(self) -> None:
        """Brings the index up to date. Call it before reading any of the levels."""
        for bin in self.stale:
            if bin.host:
                self._index(bin)
        self.stale.clear()

    def _index(self, bin: Bin) -> None:
        bit, spoken_for = 1 << bin.index, 0
        if bin.claims:
            spoken_for = bin.claimed + sum(a for h, a in bin.holds.items() if h.leaves_at() == FOREVER)
        for device, lane in bin.units.items():
            cap, held, pledged, taken = bin.cap, bin.held, bin.reserved + bin.plotted, bin.taken
            if lane == GPU and not bin.reach:
                cap, held, pledged, taken, claimed = (
                    cap & GPUS,
                    held & GPUS,
                    pledged & GPUS,
                    taken & GPUS,
                    spoken_for & GPUS,
                )
            else:
                cap, held, pledged, taken, claimed = (
                    bin.devices(device, x) for x in (cap, held, pledged, taken, spoken_for)
                )
            free, unreserved, vacant = counts = (cap - max(held, claimed), cap - pledged, cap - taken)
            was_free, was_unreserved, was_vacant = bin.indexed[device]
            bin.indexed[device] = counts
            if free != was_free:
                self.free[device].move(bit, was_free, free)
            if unreserved != was_unreserved:
                self.unreserved[device].move(bit, was_unreserved, unreserved)
            if vacant != was_vacant:
                self.vacant[device].move(bit, was_vacant, vacant)
        if bool(self.empty & bit) == bool(bin.holds):
            self.empty ^= bit
        for priority, hosts in self._yielding.items():
            has = any(not hold.pledge and hold.want.rank[0] == priority for hold in bin.holds)
            self._yielding[priority] = hosts | bit if has else hosts & ~bit
        if self.last_opening > self.now and any(each.opens > self.now for each in bin.plots):
            self.windowed |= bit
        elif self.windowed & bit:
            self.windowed ^= bit

    def by_fit(self, levels: Levels, gpus: int, among: HostSet) -> Iterator[Bin]:
        """Hosts with room, cheapest first and then tightest."""
        for tier in self.tiers:
            if not (hosts := tier & among):
                continue
            for level in levels.exactly[gpus:]:
                if equals := level & hosts:
                    yield from self.members(equals)

    def yielding_to(self, want: Want) -> list[HostSet]:
        """Hosts with runs of a lower class than this job's, lowest first."""
        return [hosts for priority, hosts in self._yielding.items() if priority < want.rank[0] and hosts]

    def emptiest(self, device: str, among: HostSet) -> Iterator[Bin]:
        for level in self.free[device].exactly[::-1]:
            yield from self.members(level & among)
