"""One host's capacity, and the rule that makes lending safe.

A bin has *holds* (GPUs in use) and *demands* on it: unused parts of reservations, and claims that wait for
others to leave. A hold *obstructs* a demand if it cannot be cleared in time for it. All demands can be met
exactly when, for every set of them, their sum fits beside the holds that obstruct them all (Hall's
condition). A bin where that fails, now or at the opening of some window, is *strained*.

The GPUs of one model on one fabric are a bin too, an *island*: a worker that uses them takes slots in its
host's bin and GPUs in the island's.
"""

from collections.abc import Iterable
from typing import Final

from tenure.allocator.records import Hold, Pledge
from tenure.model.pool import Host
from tenure.model.time import Instant
from tenure.terms.amount import FIRST_FREE_LANE, GPU, Amount, count, unit

SLOT: Final = unit(FIRST_FREE_LANE)

_Demand = tuple[int, Amount, Hold | Pledge]
"""The holds that obstruct it, as bits; its amount; and whose it is."""


class Bin:
    __slots__ = (
        "busy", "cap", "claimed", "claims", "guard", "held", "holds", "host", "index", "indexed", "islands",
        "name", "names", "plots", "plotted", "reach", "reserved", "taken", "units",
    )  # fmt: skip

    def __init__(self, name: str, index: int, host: Host | None, devices: Iterable[str]) -> None:
        self.name, self.index, self.host = name, index, host
        self.units = {each: unit(FIRST_FREE_LANE + n) if n else GPU for n, each in enumerate(devices)}
        self.guard: Amount = 0
        self.cap: Amount = 0
        self.holds: dict[Hold, Amount] = {}
        self.claims: dict[Hold, Amount] = {}
        self.plots: dict[Pledge, Amount] = {}
        self.held = self.claimed = self.plotted = 0
        self.reserved: Amount = 0
        """The part of what is held or claimed that is under a reservation."""
        self.taken: Amount = 0
        """Blocks that are in use, and so cannot move."""
        self.names: dict[str, tuple[str, ...]] = {}
        self.busy: set[str] = set()
        self.islands: dict[str, Bin] = {}
        self.reach: frozenset[str] = frozenset()
        """The kinds of device that may be moved here now."""
        self.indexed: dict[str, tuple[int, int, int]] = dict.fromkeys(self.units, (0, 0, 0))

    def holds_up(self, load: Amount) -> bool:
        return (self.cap | self.guard) - load & self.guard == self.guard

    def devices(self, device: str, amount: Amount) -> int:
        """How many of one kind an amount holds, counting slots where that kind may be moved in."""
        return count(amount, self.units[device]) + (count(amount, SLOT) if device in self.reach else 0)

    def unheld(self, device: str) -> int:
        lane = self.units[device]
        return max(0, count(self.cap, lane) - count(self.held, lane))

    def amount(self, device: str, plain: Amount, pooled: int) -> Amount:
        """Puts the GPUs of a plain amount in this bin's lanes."""
        lane = self.units[device]
        if lane == GPU and not pooled:
            return plain
        gpus = count(plain, GPU)
        return plain - gpus + (gpus - pooled) * lane + pooled * SLOT

    def strained(self, now: Instant, by: Hold | None = None, for_: Pledge | None = None) -> bool:
        """Whether Hall's condition fails; given a hold or a pledge, only where one of them has a part."""
        if self.holds_up(self.held + self.plotted + self.claimed):
            return False
        claims = [each for each in self.claims if each.firm or not (by and by.outranks(each))]
        if claims and self._overdrawn([self._claim(each, now) for each in claims], by, for_):
            return True
        plots = [each for each in self.plots if not by or by.heeds(each, now)]
        if for_:
            plots = [each for each in plots if each.opens < for_.closes and for_.opens < each.closes]
        for at in self._moments(plots, now, by, for_):
            active = [each for each in plots if each.opens <= at < each.closes]
            demands = [self._plot(each, at, now) for each in active]
            for claim in claims:
                if (claim.firm and at <= max(now, claim.starts)) or _obstructs_any(claim, active, at, now):
                    demands.append(self._claim(claim, at))
            if self._overdrawn(demands, by, for_):
                return True
        return False

    def shuts_out(self, claim: Hold, now: Instant) -> bool:
        """Whether a claim could not start in time, even if no reservation asked for anything."""
        return self._overdrawn([self._claim(each, now) for each in self.claims if each.firm], claim, None)

    def _moments(
        self, plots: list[Pledge], now: Instant, by: Hold | None, for_: Pledge | None
    ) -> set[Instant]:
        """The times that need a look. Demand rises only at an opening, and holds obstruct less with time."""
        moments = {max(now, each.opens) for each in plots}
        if for_:
            return {at for at in moments if for_.opens <= at < for_.closes}
        if by and not self.claims:
            until = max((p.closes for p in plots if by.obstructs(p, max(now, p.opens), now)), default=now)
            return {at for at in moments if at < until}
        return moments

    def _plot(self, pledge: Pledge, at: Instant, now: Instant) -> _Demand:
        bits = 0
        for index, hold in enumerate(self.holds):
            if hold.obstructs(pledge, at, now):
                bits |= 1 << index
        return bits, self.plots[pledge], pledge

    def _claim(self, claim: Hold, at: Instant) -> _Demand:
        bits, by = 0, max(at, claim.starts)
        for index, hold in enumerate(self.holds):
            if hold.leaves_at() > by:
                bits |= 1 << index
        return bits, self.claims[claim], claim

    def _overdrawn(self, demands: list[_Demand], by: Hold | None, for_: Pledge | None) -> bool:
        # Each set of demands is as hard as the largest set with the same common obstructions.
        common: set[int] = set()
        for bits, _, _ in demands:
            common |= {bits, *(bits & other for other in common)}
        for shared in common:
            load, involved = 0, not (by or for_)
            for bits, amount, whose in demands:
                if bits & shared == shared:
                    load += amount
                    involved = involved or whose is by or whose is for_
            for index, (hold, amount) in enumerate(self.holds.items()):
                if shared >> index & 1:
                    load += amount
                    involved = involved or hold is by
            if involved and not self.holds_up(load):
                return True
        return False


def _obstructs_any(hold: Hold, pledges: list[Pledge], at: Instant, now: Instant) -> bool:
    return any(hold.obstructs(pledge, at, now) for pledge in pledges)
