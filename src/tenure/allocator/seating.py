"""Puts one worker on one host, if that keeps every promise. All of it is journalled."""

from typing import Final

from tenure.allocator.bins import Bin
from tenure.allocator.capacity import Capacity
from tenure.allocator.earmarks import Earmarks
from tenure.allocator.hardware import Hardware
from tenure.allocator.layout import NO_PLOT, Layout, blocks_of, unused
from tenure.allocator.records import Heed, Hold, Phase, Pledge, Plot, Share
from tenure.allocator.victims import Clearing, clearing, doom, ease
from tenure.model.time import Instant
from tenure.terms.amount import GPU, count

_NO_SHARE: Final = Share()


class Attempt:
    """One try at placing a job."""

    __slots__ = ("hold", "horizon", "local", "patience", "pledge", "victims")
    PATIENCE: Final = 12

    def __init__(self, hold: Hold, horizon: Instant, *, local: bool = False) -> None:
        self.hold = hold
        self.pledge: Pledge | None = hold.pledge if hold.pledge and hold.pledge.laid_out else None
        self.horizon = horizon
        """Those in a claim's way must be gone by then."""
        self.local = local
        """There is no time to move a GPU."""
        self.victims: list[Hold] = []
        self.patience = self.PATIENCE
        """How many more hosts may be rearranged in vain. It bounds the cost of a failure on a large pool."""


class Seating:
    def __init__(
        self, layout: Layout, hardware: Hardware, earmarks: Earmarks, *, movable: bool, counts_only: bool
    ) -> None:
        self.layout, self.hardware, self.earmarks = layout, hardware, earmarks
        self.capacity: Capacity = layout.capacity
        self.journal = layout.journal
        self.movable, self.counts_only = movable, counts_only

    def splits(self, attempt: Attempt, bin: Bin, gpus: int) -> range:
        """The numbers of pooled GPUs to try: for the worker or, under a reservation, for a new block."""
        hold, pledge = attempt.hold, attempt.pledge
        if hold.device not in bin.reach:
            return range(1)
        if not pledge:
            return range(max(0, gpus - count(bin.cap, bin.units[hold.device])), gpus + 1)
        may_float = pledge.floats_on(bin) or hold.heed is not Heed.ALL
        return range(blocks_of(pledge).reservation.gpus + 1 if may_float else 1)

    def pooled(self, attempt: Attempt, bin: Bin, gpus: int, split: int) -> int:
        """How many of a worker's GPUs would be pooled."""
        pledge = attempt.pledge
        if not pledge or not bin.islands:
            return split
        plot, blocks = pledge.plots.get(bin, NO_PLOT), blocks_of(pledge)
        there = count(unused(pledge, plot), GPU)
        fixed = there - plot.floating + (blocks.reservation.gpus - split if gpus > there else 0)
        return min(gpus, max(0, gpus - fixed))

    def moves(self, bin: Bin, device: str, pooled: int, freed_by: Instant | None = None) -> int:
        return max(0, pooled - self.hardware.switch_of[bin].local(bin, device, freed_by)) if pooled else 0

    def clearings(self, attempt: Attempt, bin: Bin, gpus: int, pooled: int) -> Clearing | None:
        """Who would have to leave for a worker, judged quickly and changing nothing."""
        hold, now = attempt.hold, self.capacity.now
        found = clearing(
            bin, hold, bin.amount(hold.device, gpus + hold.want.each, pooled), attempt.horizon, now
        )
        if not found or not pooled:
            return found
        island = bin.islands[hold.device]
        freed = sum(each.amounts.get(island, 0) for each in found.victims)
        more = self._island_clearing(attempt, bin, pooled, frozenset(found.victims), freed)
        return more and Clearing(found.victims + more.victims, max(found.free_at, more.free_at))

    def _island_clearing(
        self, attempt: Attempt, bin: Bin, pooled: int, gone: frozenset[Hold], freed: int
    ) -> Clearing | None:
        hold = attempt.hold
        island, keep = bin.islands[hold.device], gone
        if not self._may_move(attempt, bin):
            cards = self.hardware.switch_of[bin].cards.values()
            pooled += sum(
                c.movable and not c.holder and c.model == hold.device and c.at != bin.name for c in cards
            )
            keep |= {each for each in island.holds if bin not in each.shares}
        return clearing(island, hold, pooled - freed, attempt.horizon, self.capacity.now, keep)

    def seat(self, attempt: Attempt, bin: Bin, gpus: int, split: int, workers: int = 1) -> bool:
        mark, victims = self.journal.mark(), len(attempt.victims)
        if self._seat(attempt, bin, gpus, split, workers):
            return True
        self.journal.undo(mark)
        del attempt.victims[victims:]
        return False

    def keep(self, attempt: Attempt, bin: Bin, share: Share) -> bool:
        """Seats a run where it already is, on the same mix of fixed and pooled GPUs."""
        splits = self.splits(attempt, bin, share.gpus) if attempt.pledge else (share.pooled,)
        for split in splits:
            mark = self.journal.mark()
            if (
                self.seat(attempt, bin, share.gpus, split, share.workers)
                and attempt.hold.shares[bin] == share
            ):
                return True
            self.journal.undo(mark)
        return False

    def restore(self, hold: Hold, bin: Bin, share: Share) -> None:
        """Seats a run that exists, whatever that strains."""
        if (pledge := hold.pledge) and pledge.laid_out:
            blocks, plot = blocks_of(pledge), pledge.plots.get(bin, NO_PLOT)
            if not pledge.plots:
                self.layout.uproot(pledge, hold.device, self.capacity.domain(blocks.needs.levels, bin))
            used = plot.used + share.gpus + blocks.worker(hold.ticket.job, 0) * share.workers
            self.layout.put(pledge, bin, Plot(blocks.taken(used), used, 0))
        self.add(hold, bin, share)

    def _seat(self, attempt: Attempt, bin: Bin, gpus: int, pooled: int, workers: int) -> bool:
        hold, pledge = attempt.hold, attempt.pledge
        brought = None
        if pledge:
            before = pledge.plots.get(bin, NO_PLOT).blocks
            amount = gpus + blocks_of(pledge).worker(hold.ticket.job, 0) * workers
            taken = self.layout.use(pledge, bin, amount, pooled)
            if taken is None:
                return False
            brought = pledge if pledge.plots[bin].blocks > before else None
            pooled = taken
        amount = bin.amount(hold.device, gpus + hold.want.each * workers, pooled)
        if hold.phase is Phase.CLAIMED:
            if not self._clear(attempt, bin, gpus, pooled):
                return False
        elif hold.phase is not Phase.RUNNING and not self._is_free(attempt, bin, amount, pooled):
            return False
        if pooled and hold.device not in bin.reach:
            return False
        if not hold.pledge and self.earmarks.bins and not self.earmarks.let_pass(hold, bin, amount, pooled):
            return False
        self.add(hold, bin, Share(gpus, pooled, workers))
        if not self._make_safe(attempt, bin, brought):
            return False
        floats = pledge and brought and pledge.plots[bin].floating
        return not (pooled or floats) or self._make_safe(attempt, bin.islands[hold.device], brought)

    def _is_free(self, attempt: Attempt, bin: Bin, amount: int, pooled: int) -> bool:
        if not bin.holds_up(bin.held + amount):
            return False
        if not pooled:
            return True
        hold = attempt.hold
        # The hold's own cards are not named yet, so they still look idle.
        already = hold.shares.get(bin, _NO_SHARE).pooled
        if not self._may_move(attempt, bin) and self.moves(bin, hold.device, already + pooled):
            return False
        island = bin.islands[hold.device]
        return island.holds_up(island.held + pooled)

    def _may_move(self, attempt: Attempt, to: Bin) -> bool:
        return not attempt.local and (attempt.hold.pledge is not None or self.hardware.switch_of[to].has_time)

    def _clear(self, attempt: Attempt, bin: Bin, gpus: int, pooled: int) -> bool:
        hold = attempt.hold
        found = self.clearings(attempt, bin, gpus, pooled)
        if not found:
            return False
        doom(self.capacity, found.victims)
        attempt.victims += found.victims
        self.journal.set(hold, "starts", max(hold.starts, found.free_at))
        return True

    def _make_safe(self, attempt: Attempt, bin: Bin, brought: Pledge | None) -> bool:
        hold, now = attempt.hold, self.capacity.now
        if hold.heed is not Heed.ALL:
            brought = None
        if not bin.strained(now, hold, brought):
            return True
        if self.movable and attempt.patience > 0:
            mark = self.journal.mark()
            if self.layout.relieve(bin, hold, brought):
                return True
            attempt.patience -= self.journal.mark() > mark
            self.journal.undo(mark)
        if hold.phase is not Phase.CLAIMED:
            return False
        victims = ease(self.capacity, bin, hold, brought, attempt.horizon)
        attempt.victims += victims or ()
        return victims is not None

    def add(self, hold: Hold, bin: Bin, more: Share) -> None:
        old = hold.shares.get(bin, _NO_SHARE)
        self.journal.entries.append((self.share, (hold, bin, old)))
        if old.gpus:
            more = Share(old.gpus + more.gpus, old.pooled + more.pooled, old.workers + more.workers)
        self.share(hold, bin, more)

    def share(self, hold: Hold, bin: Bin, share: Share) -> None:
        old = hold.shares.pop(bin, _NO_SHARE)
        if share.gpus:
            hold.shares[bin] = share
        plain = share.gpus + hold.want.each * share.workers
        self.capacity.occupy(bin, hold, bin.amount(hold.device, plain, share.pooled))
        if share.pooled != old.pooled:
            island = bin.islands[hold.device]
            self.capacity.occupy(island, hold, hold.amounts.get(island, 0) + share.pooled - old.pooled)

    def unseat(self, hold: Hold) -> None:
        if hold.pledge and hold.pledge.laid_out:
            self.layout.give_back(hold.pledge, hold)
        for bin, share in list(hold.shares.items()):
            self.journal.entries.append((self.share, (hold, bin, share)))
            self.share(hold, bin, _NO_SHARE)
