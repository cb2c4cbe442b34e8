"""Hosts for a claim's workers, by the harm that each would do. Bids are renewed as victims are chosen."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count

from tenure.allocator.bins import Bin
from tenure.allocator.candidates import HOSTS_COMPARED, Candidates
from tenure.allocator.records import HostSet
from tenure.allocator.seating import Attempt
from tenure.allocator.victims import Harm, harm

_Cost = tuple[Harm, int, int, int, bool]
"""The harm; fabric moves; when it comes free; its tier of cost; whether a block would have to come to it."""


class Auction:
    def __init__(self, candidates: Candidates, attempt: Attempt) -> None:
        self.candidates, self.seating, self.attempt = candidates, candidates.seating, attempt
        self.lot: tuple[int, bool] | None = None
        self.bids: list[tuple[_Cost, int, Bin, int]] = []
        self.unseen: Iterator[Bin] = iter(())
        self.order = count()

    def next_host(self, attempt: Attempt, gpus: int, hosts: HostSet, new_block: bool) -> Bin | None:
        if self.lot != (gpus, new_block):
            self.lot, self.bids = (gpus, new_block), []
            self.unseen = self.candidates.claimable(attempt, gpus, hosts, new_block)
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
        attempt, capacity = self.attempt, self.seating.capacity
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
