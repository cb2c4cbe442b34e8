"""The first layout of a contract's reservations and a pool's maintenance. `check` asks for the same one."""

from collections.abc import Iterable, Iterator
from typing import Final

from tenure.allocator.bins import Bin
from tenure.allocator.hardware import Hardware
from tenure.allocator.layout import NO_PLOT, Layout, blocks_of
from tenure.allocator.pooled import Card, Switch
from tenure.allocator.records import EVENTUALLY, Pledge
from tenure.model.device import split
from tenure.model.pool import Pool
from tenure.model.time import FOREVER, Duration, Instant, or_forever
from tenure.terms.amount import count
from tenure.terms.blocks import Blocks
from tenure.terms.notice import may_borrow

_SEARCH_STEPS: Final = 50_000
_SEARCH_BLOCKS: Final = 400
_RESHUFFLES: Final = 4


class Booking:
    def __init__(
        self, layout: Layout, hardware: Hardware, reservations: Iterable[Blocks], *, lends: bool
    ) -> None:
        self.layout, self.hardware, self.capacity = layout, hardware, layout.capacity
        self.maintenance = [*self._maintenance()]
        self.pledges = [self._pledge(each, lends=lends) for each in reservations]
        layout.pledges = {blocks_of(each): each for each in self.pledges}
        self.graces = {0}
        """How long after an opening borrowers may stay, under one reservation or another."""
        self.gave_up = False
        """Some blocks are homeless, and the search ended before it had proved that no layout exists."""
        self._steps = 0

    def _maintenance(self) -> Iterator[tuple[Pledge, list[Bin]]]:
        capacity = self.capacity
        for (opens, closes), hosts in _outages(capacity.site.pool).items():
            if closes > capacity.now:
                # Nothing follows a run onto the host, so it needs no handover.
                pledge = Pledge("maintenance", opens, closes, capacity.handover, slack=capacity.handover)
                bins = [capacity.named[host] for host in hosts]
                for bin in bins:
                    capacity.pledge(bin, pledge, 1)
                    self.hardware.equip(bin)
                yield pledge, bins

    def _pledge(self, blocks: Blocks, *, lends: bool) -> Pledge:
        own = blocks.reservation
        terms = self.capacity.site.contract.classes[own.service_class]
        eligible, margin = self.capacity.eligible(blocks.needs), self.capacity.site.pool.margin
        return Pledge(
            name=own.name,
            opens=own.opens,
            closes=blocks.closes,
            within=EVENTUALLY if terms.within is None else max(0, terms.within - margin),
            lends=lends and terms.sharing.lend,
            blocks=blocks,
            hosts={device: hosts for device, hosts in eligible.items() if split(device)[0] in blocks.models},
            untaken=own.blocks,
            homeless=own.blocks,
        )

    def lay_out(self) -> None:
        live = [each for each in self.pledges if each.closes > self.capacity.now]
        live.sort(key=self._hardest_first)
        self._pack(live)
        if self.hardware.switches and (short := [p for p in live if p.homeless or self._pooled_in_use(p)]):
            self._draw_on_fabrics(short)
            self._pack(live)
        self.graces |= {each.within for each in live if each.lends}
        self.layout.journal.entries.clear()

    def _pooled_in_use(self, pledge: Pledge) -> list[Card]:
        """After a restart, a reservation's runs may already stand on a fabric."""
        return [card for hold in pledge.holds for card in self.hardware.cards_of(hold) if card.movable]

    def _hardest_first(self, pledge: Pledge) -> tuple[int, ...]:
        own, needs = blocks_of(pledge).reservation, blocks_of(pledge).needs
        choice = sum(hosts.bit_count() for hosts in pledge.hosts.values())
        urgency = pledge.within if self.hardware.switches else 0
        return urgency, choice, -own.gpus, -own.blocks if needs.levels else 0, own.opens

    def _pack(self, pledges: list[Pledge]) -> None:
        """Greedy first. If that leaves blocks over, other orders and then a search; failing those, greedy."""
        journal, order = self.layout.journal, pledges
        mark = journal.mark()
        for _ in range(_RESHUFFLES):
            self._greedy(order)
            short = [each for each in order if each.homeless]
            if not short:
                return
            self._clear(pledges)
            if self._too_few_gpus(pledges):
                break
            order = short + [each for each in order if each not in short]
        else:
            self._steps = _SEARCH_STEPS if sum(each.homeless for each in pledges) <= _SEARCH_BLOCKS else 0
            if self._steps and self._search(pledges, 0):
                return
            self.gave_up = self._steps <= 0
        journal.undo(mark)
        self._greedy(pledges)

    def _clear(self, pledges: list[Pledge]) -> None:
        for pledge in pledges:
            if pledge.plots and not pledge.holds:
                self.layout.uproot(pledge, pledge.device, 0)

    def _greedy(self, pledges: list[Pledge]) -> None:
        for pledge in pledges:
            if not self.layout.rehouse(pledge) and not pledge.plots:
                self._as_much_as_fits(pledge)

    def _as_much_as_fits(self, pledge: Pledge) -> None:
        def left_over(scope: tuple[str, int]) -> int:
            mark = self.layout.journal.mark()
            self.layout.uproot(pledge, *scope)
            self.layout.settle(pledge)
            homeless = pledge.homeless
            self.layout.journal.undo(mark)
            return homeless

        if best := min(self.layout.elsewhere(pledge), key=left_over, default=None):
            self.layout.uproot(pledge, *best)
            self.layout.settle(pledge)

    def _too_few_gpus(self, pledges: list[Pledge]) -> bool:
        """A proof by counting, which spares the search in the commonest case."""
        bins = self.capacity.bins + [i for s in self.hardware.switches.values() for i in s.islands.values()]
        devices = sum(count(bin.cap, lane) for bin in bins for lane in bin.units.values())
        changes = sorted(
            (at, sign * blocks_of(each).reservation.blocks * blocks_of(each).reservation.gpus)
            for each in pledges
            for at, sign in ((each.opens, 1), (each.closes, -1))
        )
        return any((devices := devices - change) < 0 for _, change in changes)

    def _search(self, pledges: list[Pledge], index: int) -> bool:
        if index == len(pledges):
            return True
        pledge, journal = pledges[index], self.layout.journal
        scopes = [(pledge.device, pledge.domain)] if pledge.holds else list(self.layout.elsewhere(pledge))
        for device, domain in scopes:
            mark = journal.mark()
            if not pledge.holds:
                self.layout.uproot(pledge, device, domain)
            if self._search_hosts(pledges, index, list(self.capacity.members(pledge.domain))):
                return True
            journal.undo(mark)
        return False

    def _search_hosts(self, pledges: list[Pledge], index: int, hosts: list[Bin]) -> bool:
        pledge, journal = pledges[index], self.layout.journal
        if not pledge.homeless:
            return self._search(pledges, index + 1)
        tried = set()
        for position, bin in enumerate(hosts):
            likeness = self._likeness(bin, pledges[index:])
            if likeness in tried or self._steps <= 0:
                continue
            tried.add(likeness)
            self._steps -= 1
            mark = journal.mark()
            if self.layout.lay(pledge, bin) and self._search_hosts(pledges, index, hosts[position:]):
                return True
            journal.undo(mark)
        return False

    def _likeness(self, bin: Bin, pledges: list[Pledge]) -> object:
        """Two hosts that are equal in this are as good as each other to every reservation yet to be laid."""
        plots = sorted((each.opens, each.closes, amount) for each, amount in bin.plots.items())
        needs = {blocks_of(each).needs: each for each in pledges}
        uses = [
            (
                self.capacity.domain(need.levels, bin),
                *(hosts >> bin.index & 1 for hosts in each.hosts.values()),
            )
            for need, each in needs.items()
        ]
        return bin.cap, bin.held, id(bin.islands) if bin.islands else 0, bin.reach, *plots, *uses

    def _draw_on_fabrics(self, short: list[Pledge]) -> None:
        """Lets reservations that fixed GPUs cannot hold use pooled ones.

        One either *floats*, and keeps time in hand to move its GPUs, or *anchors* GPUs where they are
        attached. It anchors where it has no time for moves, or where that time would shut out a borrower.
        """
        for pledge in sorted(short, key=lambda each: each.within):
            switches = [each for each in self.hardware.switches.values() if self._serves(each, pledge)]
            move = max((self._worst_wait(each, pledge, short) for each in switches), default=FOREVER)
            can_float = move + self.capacity.handover <= pledge.within
            if pledge.holds and not can_float:
                for card in self._pooled_in_use(pledge):
                    card.anchored = True
            in_place = not can_float or (not pledge.holds and self._shuts_out(pledge, move))
            if in_place and self._anchor(pledge, whole=can_float):
                short = [each for each in short if each is not pledge]
            elif can_float:
                pledge.floats = True
                pledge.within -= move
                for switch in switches:
                    switch.floating[pledge] = move - switch.fabric.timing.ready

    def _serves(self, switch: Switch, pledge: Pledge) -> bool:
        """Whether the fabric can bring the reservation GPUs for all of its window."""
        lasts = all(
            or_forever(each.until) >= pledge.closes for each in switch.fabric.configurations if each.qualified
        )
        reached = (pledge.hosts.get(model, 0) >> bin.index & 1 for bin in switch.hosts for model in bin.reach)
        if lasts and any(reached):
            return True
        pledge.barred |= sum(1 << bin.index for bin in switch.hosts)
        return False

    @staticmethod
    def _worst_wait(switch: Switch, pledge: Pledge, others: list[Pledge]) -> Duration:
        """Effects run one at a time, so every reservation that is open at once may be ahead of this one."""
        rivals = [
            blocks_of(p).reservation for p in others if p.opens < pledge.closes and pledge.opens < p.closes
        ]
        gpus = min(len(switch.cards), sum(each.blocks * each.gpus for each in rivals))
        return switch.worst_move(gpus) + switch.fabric.timing.ready

    def _shuts_out(self, pledge: Pledge, move: Duration) -> bool:
        classes, handover = self.capacity.site.contract.classes, self.capacity.handover
        lender = classes[blocks_of(pledge).reservation.service_class]
        return any(
            may_borrow(each, lender, handover) and not may_borrow(each, lender, handover, move)
            for each in classes.values()
        )

    def _anchor(self, pledge: Pledge, *, whole: bool) -> bool:
        """Pins just the attached GPUs that the reservation needs. With `whole`, none unless they suffice."""
        eligible = {
            (bin.name, d) for d, hosts in pledge.hosts.items() for bin in self.capacity.members(hosts)
        }
        cards = [c for c in self.hardware.cards.values() if (c.at, c.model) in eligible and not c.anchored]

        def fits_with(anchored: bool, changed: Iterable[object]) -> bool:
            for card in cards:
                if card in changed:
                    card.anchored = anchored
            for switch in self.hardware.switches.values():
                self.hardware.recount(switch)
            mark = self.layout.journal.mark()
            self._clear([pledge])
            fits = self.layout.rehouse(pledge)
            self.layout.journal.undo(mark)
            return fits

        if not fits_with(True, cards):
            fits_with(not whole, cards)
            return False
        for card in cards:
            if not fits_with(False, [card]):
                fits_with(True, [card])
        self._clear([pledge])
        return self.layout.rehouse(pledge)

    def close(self, pledge: Pledge) -> None:
        for bin in list(pledge.plots):
            self.layout.put(pledge, bin, NO_PLOT)
        for switch in self.hardware.switches.values():
            switch.floating.pop(pledge, None)
            self.hardware.weigh_anchors(switch)


def _outages(pool: Pool) -> dict[tuple[Instant, Instant], list[str]]:
    """Hosts by their windows of maintenance, with those that overlap on a host made one."""
    windows: dict[str, list[tuple[Instant, Instant]]] = {}
    for each in sorted(pool.maintenance, key=lambda each: each.opens):
        for host in each.hosts:
            known, opens, closes = windows.setdefault(host, []), each.opens, or_forever(each.closes)
            if known and opens <= known[-1][1]:
                opens, closes = known[-1][0], max(closes, known.pop()[1])
            known.append((opens, closes))
    outages: dict[tuple[Instant, Instant], list[str]] = {}
    for host, known in windows.items():
        for window in known:
            outages.setdefault(window, []).append(host)
    return outages
