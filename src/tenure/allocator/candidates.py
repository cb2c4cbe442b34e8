"""The order in which hosts are tried for one worker. It is only advice: `seating` decides what is safe."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Final

from tenure.allocator.bins import Bin
from tenure.allocator.layout import blocks_of
from tenure.allocator.records import Heed, Hold, HostSet, Pledge
from tenure.allocator.seating import Attempt, Seating
from tenure.terms import amount
from tenure.terms.amount import BYTE, GPUS, MILLICPU, fits

HOSTS_COMPARED: Final = 32
"""How many hosts beyond those needed are compared. On a pool this small, the search is whole."""


class Candidates:
    def __init__(self, seating: Seating) -> None:
        self.seating, self.capacity, self.pledges = seating, seating.capacity, seating.layout.pledges

    def free(self, attempt: Attempt, gpus: int, hosts: HostSet, new_block: bool) -> Iterator[Bin]:
        """Hosts where the worker might start at once."""
        hold, pledge = attempt.hold, attempt.pledge
        if pledge:
            found = self._reserved(attempt, pledge, gpus, hosts, new_block)
        else:
            self.capacity.refresh()
            if self.seating.counts_only:
                found = self.capacity.by_fit(self.capacity.free[hold.device], gpus, hosts)
            elif hold.want.may_borrow:
                found = self._safest_loans_first(hold, gpus, hosts)
            else:
                found = self._unreserved_first(attempt, gpus, hosts)
            if hold.want.each:
                found = self._least_stranding(hold, gpus, found)
        return self._fewest_moves_first(attempt, gpus, found) if hosts & self.capacity.on_fabric else found

    @staticmethod
    def spares(pledge: Pledge, hold: Hold, gpus: int) -> list[Bin]:
        worker = blocks_of(pledge).worker(hold.ticket.job, gpus)
        roomy = [(spare & GPUS, bin.index, bin) for bin, spare in pledge.spare.items() if fits(worker, spare)]
        return [bin for _, _, bin in sorted(roomy)]

    def _reserved(
        self, attempt: Attempt, pledge: Pledge, gpus: int, hosts: HostSet, new_block: bool
    ) -> Iterator[Bin]:
        """Spare first. A new block goes clear of borrowers, who would have to leave as it fills."""
        if pledge.spare and not new_block:
            yield from self.spares(pledge, attempt.hold, gpus)
        if not pledge.untaken:
            return
        capacity, own, block = self.capacity, pledge.idle, blocks_of(pledge).reservation.gpus
        capacity.refresh()
        free = capacity.free[pledge.device]
        if not self.seating.movable:
            hosts = own
        elif attempt.hold.heed is Heed.ALL:
            hosts = hosts & capacity.vacant[pledge.device].at_least(block) | own
        for tier in capacity.tiers:
            for level in (*free.exactly[block:], *free.exactly[block - 1 : gpus - 1 : -1]):
                if equals := level & hosts & tier:
                    yield from capacity.members(equals & own)
                    for bin in capacity.members(equals & ~own):
                        if attempt.patience <= 0:
                            break
                        yield bin

    def _safest_loans_first(self, hold: Hold, gpus: int, hosts: HostSet) -> Iterator[Bin]:
        """Within a tier of cost, GPUs that an owner is least likely to need back.

        An untaken block can move away from its borrowers, and the spare in a taken one cannot. Empty hosts
        are kept for last among the safe ones, since owners and large jobs need them whole.
        """
        capacity, entry = self.capacity, hold.ticket.entry
        free = capacity.free[hold.device]
        unreserved = capacity.unreserved[hold.device].at_least(gpus)
        vacant = capacity.vacant[hold.device].at_least(gpus)
        # In its own reservation's spare, a run can be promoted.
        own = (
            sum({1 << b.index for each in entry.line.open for b in self.pledges[each].spare}) if entry else 0
        )
        roomy = hosts & free.at_least(gpus)
        for tier in capacity.tiers:
            left = roomy & tier
            for group in (own, unreserved, vacant & ~capacity.empty):
                if chosen := left & group:
                    yield from capacity.by_fit(free, gpus, chosen)
                    left ^= chosen
            spare, pressed = capacity.by_fit(free, gpus, left & ~vacant), []
            for bin in islice(spare, HOSTS_COMPARED):
                if any(each.untaken > 1 for each in bin.plots):
                    yield bin
                else:
                    pressed.append(bin)
            yield from chain(capacity.by_fit(free, gpus, left & vacant), pressed, spare)

    def _unreserved_first(self, attempt: Attempt, gpus: int, hosts: HostSet) -> Iterator[Bin]:
        capacity, device = self.capacity, attempt.hold.device
        likely = capacity.unreserved[device].at_least(gpus) | capacity.windowed
        # Elsewhere a block would have to move, which takes unreserved room on some other host.
        if self.seating.movable and any(each.at_least(1) for each in capacity.unreserved.values()):
            movable = capacity.vacant[device].at_least(gpus) & ~likely
        else:
            movable = 0
        for tier in capacity.tiers:
            yield from capacity.by_fit(capacity.free[device], gpus, hosts & tier & likely)
            for bin in capacity.by_fit(capacity.free[device], gpus, hosts & tier & movable):
                if attempt.patience <= 0:
                    break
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
