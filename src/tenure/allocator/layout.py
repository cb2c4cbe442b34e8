"""Where each reservation's blocks lie. An untaken block may move; every change here is journalled."""

from collections.abc import Iterator
from typing import Final

from tenure.allocator.bins import Bin
from tenure.allocator.capacity import Capacity
from tenure.allocator.records import Hold, HostSet, Pledge, Plot
from tenure.terms.amount import GPUS, Amount
from tenure.terms.blocks import Blocks

NO_PLOT: Final = Plot()

_MOST_MOVED: Final = 16
"""Reservations moved off a host for one run. One without a limit can be in the way of a year of windows."""

_SWAPS_UP_TO: Final = 32
"""Hosts. A pool this small often needs two blocks to trade places; a larger one cannot afford the search."""


def blocks_of(pledge: Pledge) -> Blocks:
    if not pledge.blocks:
        raise TypeError(f"{pledge.name} is maintenance, and has no blocks")
    return pledge.blocks


def unused(pledge: Pledge, plot: Plot) -> Amount:
    return plot.blocks * blocks_of(pledge).size - plot.used


class Layout:
    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.journal = capacity.journal
        self.pledges: dict[Blocks, Pledge] = {}
        self._last_laid: dict[str, Pledge] = {}
        self.vacated: Bin | None = None
        """Where a block was last taken from: the likeliest home for one that it displaces."""

    def put(self, pledge: Pledge, bin: Bin, plot: Plot) -> None:
        self.journal.entries.append((self._put, (pledge, bin, pledge.plots.get(bin, NO_PLOT))))
        self._put(pledge, bin, plot)

    def _put(self, pledge: Pledge, bin: Bin, plot: Plot) -> None:
        blocks, old = blocks_of(pledge), pledge.plots.pop(bin, NO_PLOT)
        was_taken = blocks.taken(old.used) if old.used else 0
        taken = blocks.taken(plot.used) if plot.used else 0
        if plot.blocks:
            pledge.plots[bin] = plot
        if spare := taken * blocks.size - plot.used:
            pledge.spare[bin] = spare
        else:
            pledge.spare.pop(bin, None)
        if (old.blocks > was_taken) != (plot.blocks > taken):
            pledge.idle ^= 1 << bin.index
        pledge.homeless += old.blocks - plot.blocks
        pledge.untaken += was_taken - taken
        bin.taken += (taken - was_taken) * blocks.reservation.gpus * bin.units[pledge.device]
        left = plot.blocks * blocks.size - plot.used
        self.capacity.pledge(bin, pledge, bin.amount(pledge.device, left, plot.floating))
        if plot.floating != old.floating:
            island = bin.islands[pledge.device]
            self.capacity.pledge(island, pledge, island.plots.get(pledge, 0) + plot.floating - old.floating)

    @staticmethod
    def liftable(pledge: Pledge, bin: Bin) -> Bin | None:
        """A host with an untaken block that weighs on this bin: itself, or one on an island's fabric."""
        if bin.host:
            return bin if pledge.idle >> bin.index & 1 else None
        drawing = (
            host for host, plot in pledge.plots.items() if plot.floating and bin in host.islands.values()
        )
        return next((host for host in drawing if pledge.idle >> host.index & 1), None)

    def lift(self, pledge: Pledge, bin: Bin) -> None:
        """Makes one untaken block homeless."""
        plot, gpus = pledge.plots[bin], blocks_of(pledge).reservation.gpus
        self.put(pledge, bin, Plot(plot.blocks - 1, plot.used, max(0, plot.floating - gpus)))

    def lay(self, pledge: Pledge, bin: Bin) -> bool:
        """Gives one homeless block a home on this host, if it is safe there."""
        plot, now = pledge.plots.get(bin, NO_PLOT), self.capacity.now
        for floating in range(blocks_of(pledge).reservation.gpus + 1 if pledge.floats_on(bin) else 1):
            mark = self.journal.mark()
            self.put(pledge, bin, Plot(plot.blocks + 1, plot.used, plot.floating + floating))
            island_strained = floating and bin.islands[pledge.device].strained(now, for_=pledge)
            if not island_strained and not bin.strained(now, for_=pledge):
                return True
            self.journal.undo(mark)
        return False

    def use(self, pledge: Pledge, bin: Bin, amount: Amount, floating: int) -> int | None:
        """Takes room on a host, bringing untaken blocks there if need be, with `floating` pooled GPUs in all.

        Returns how many of the GPUs taken are pooled; None if the reservation has no room.
        """
        blocks, plot = blocks_of(pledge), pledge.plots.get(bin, NO_PLOT)
        brought = max(0, blocks.taken(plot.used + amount) - plot.blocks)
        for lifted in range(brought):
            if donors := pledge.idle & ~(1 << bin.index):
                self.vacated = self.capacity.bins[donors.bit_length() - 1]
                self.lift(pledge, self.vacated)
            elif pledge.homeless <= lifted:
                return None
        if floating > brought * blocks.reservation.gpus:
            return None
        floating += plot.floating
        fixed = ((plot.blocks + brought) * blocks.size - plot.used & GPUS) - floating
        pooled = max(0, (amount & GPUS) - fixed)
        self.put(pledge, bin, Plot(plot.blocks + brought, plot.used + amount, floating - pooled))
        return pooled

    def give_back(self, pledge: Pledge, hold: Hold) -> None:
        each = blocks_of(pledge).worker(hold.ticket.job, 0)
        for bin, share in hold.shares.items():
            plot = pledge.plots[bin]
            used = plot.used - share.gpus - each * share.workers
            self.put(pledge, bin, Plot(plot.blocks, used, plot.floating + share.pooled))

    def uproot(self, pledge: Pledge, device: str, domain: HostSet) -> None:
        """Makes an unused reservation homeless, to be laid out on another model or in another domain."""
        for bin in list(pledge.plots):
            self.put(pledge, bin, NO_PLOT)
        self.journal.set(pledge, "device", device)
        self.journal.set(pledge, "domain", domain & pledge.hosts.get(device, 0))

    def settle(self, pledge: Pledge, hint: Bin | None = None) -> bool:
        """Finds homes in its domain for as many of a reservation's homeless blocks as it can."""
        if hint and pledge.domain >> hint.index & 1:
            while pledge.homeless and self.lay(pledge, hint):
                pass
        if pledge.homeless and pledge.domain:
            for bin in self._by_promise(pledge, self._homes(pledge, pledge.device, pledge.domain)):
                while pledge.homeless and self.lay(pledge, bin):
                    pass
                if not pledge.homeless:
                    break
        return not pledge.homeless

    def rehouse(self, pledge: Pledge, hint: Bin | None = None) -> bool:
        """As `settle`, but a reservation that is wholly unused may also go elsewhere."""
        if self.settle(pledge, hint):
            return True
        if pledge.untaken < blocks_of(pledge).reservation.blocks:
            return False
        for device, domain in self.elsewhere(pledge):
            mark = self.journal.mark()
            self.uproot(pledge, device, domain)
            if self.settle(pledge):
                return True
            self.journal.undo(mark)
        return False

    def elsewhere(self, pledge: Pledge) -> Iterator[tuple[str, HostSet]]:
        """The other models and domains that might have room for a whole reservation, cheapest first."""
        levels = blocks_of(pledge).needs.levels
        seen = {pledge.device: pledge.domain}
        for tier in self.capacity.tiers:
            for device, hosts in pledge.hosts.items():
                homes = self._homes(pledge, device, hosts & tier & ~seen.get(device, 0))
                for domain in self.capacity.domains(levels, homes):
                    seen[device] = seen.get(device, 0) | domain
                    yield device, domain

    def relieve(
        self, bin: Bin, by: Hold | None = None, for_: Pledge | None = None, *, swap: bool = True
    ) -> bool:
        """Moves untaken blocks off a strained host. On failure, the caller undoes what was tried."""
        now, hint = self.capacity.now, self.vacated
        swap = swap and len(self.capacity.bins) <= _SWAPS_UP_TO
        moved: dict[Pledge, int] = {}
        rivals = [each for each in bin.plots if each.blocks and each is not for_]
        if for_:
            rivals = [each for each in rivals if each.opens < for_.closes and for_.opens < each.closes]
        elif by and sum(by.obstructs(each, max(now, each.opens), now) for each in rivals) > _MOST_MOVED:
            return False
        for pledge in rivals:
            while host := self.liftable(pledge, bin):
                moved.setdefault(pledge, pledge.homeless)
                self.lift(pledge, host)
                if not bin.strained(now, by, for_):
                    return all(self._restore(each, was, hint, swap=swap) for each, was in moved.items())
        return False

    def _restore(self, pledge: Pledge, homeless: int, hint: Bin | None, *, swap: bool) -> bool:
        self.rehouse(pledge, hint)
        while swap and pledge.homeless > homeless:
            swap = any(self._displace(pledge, bin) for bin in self.capacity.members(pledge.domain))
        return pledge.homeless <= homeless

    def _displace(self, pledge: Pledge, bin: Bin) -> bool:
        """Lays a block where another reservation's must make way, and finds that one a home."""
        if not any(each.idle >> bin.index & 1 for each in bin.plots if each is not pledge):
            return False
        mark, plot = self.journal.mark(), pledge.plots.get(bin, NO_PLOT)
        self.put(pledge, bin, Plot(plot.blocks + 1, plot.used, plot.floating))
        if self.relieve(bin, for_=pledge, swap=False):
            return True
        self.journal.undo(mark)
        return False

    def _homes(self, pledge: Pledge, device: str, among: HostSet) -> HostSet:
        """Hosts that might take a block. Before its window opens, any might: others may have closed."""
        capacity, gpus = self.capacity, blocks_of(pledge).reservation.gpus
        capacity.refresh()
        if pledge.opens > capacity.now:
            return among
        return among & (capacity.unreserved[device].at_least(gpus) | capacity.windowed)

    def _by_promise(self, pledge: Pledge, homes: HostSet) -> Iterator[Bin]:
        """First the hosts with room in every window, fixed GPUs before pooled ones.

        Before those, a window that is yet to open tries where its tenant's last one lies, so that recurring
        windows leave the other hosts free for good.
        """
        capacity, own = self.capacity, blocks_of(pledge).reservation
        levels = capacity.unreserved[pledge.device]
        last = self._last_laid.get(own.tenant, pledge)
        self._last_laid[own.tenant] = pledge
        if pledge.opens > capacity.now and last is not pledge:
            yield from [bin for bin in last.plots if (homes & ~capacity.on_fabric) >> bin.index & 1]
        roomy = homes & levels.at_least(own.gpus)
        for hosts in (roomy & ~capacity.on_fabric, roomy & capacity.on_fabric, homes & ~roomy):
            yield from capacity.by_fit(levels, 0, hosts)
