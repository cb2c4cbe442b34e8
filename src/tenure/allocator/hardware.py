"""Turns what is up, healthy and attached into each bin's capacity, and counts of GPUs into names."""

from collections.abc import Iterable, Mapping
from itertools import filterfalse

from tenure.allocator.bins import Bin
from tenure.allocator.capacity import Capacity
from tenure.allocator.pooled import Card, Switch, Wiring
from tenure.allocator.records import Hold, Phase, Share
from tenure.model.events import HostLimited
from tenure.model.time import Instant


class Hardware:
    def __init__(self, capacity: Capacity, wirings: Mapping[str, Wiring]) -> None:
        self.capacity = capacity
        self.switches = {
            fabric.name: Switch(fabric, wirings[fabric.name], capacity.named, capacity.guard)
            for fabric in capacity.site.pool.fabrics
        }
        self.switch_of = {bin: each for each in self.switches.values() for bin in each.hosts}
        self.cards = {name: card for each in self.switches.values() for name, card in each.cards.items()}
        self.closed: set[str] = set()
        """Hosts that take no new work."""
        self.cut_off: set[str] = set()
        """Those of them that no GPU may leave either."""
        self.failed: set[str] = set()
        """Fixed GPUs."""
        self.limits: Mapping[str, HostLimited] = {}
        for switch in self.switches.values():
            self.recount(switch)

    def switches_of(self, hold: Hold) -> list[Switch]:
        return list({self.switch_of[bin]: None for bin, share in hold.shares.items() if share.pooled})

    def switches_under(self, hold: Hold) -> list[Switch]:
        return list({self.switch_of[bin]: None for bin in hold.shares if bin in self.switch_of})

    def ready_at(self, hold: Hold, free_at: Instant) -> Instant:
        if not self.switches:
            return free_at
        now = self.capacity.now
        return max((each.ready_at(hold, free_at, now) for each in self.switches_of(hold)), default=free_at)

    def earmark(self, claim: Hold) -> None:
        """Notes which cards a claim waits for, so that others take them last."""
        for switch in self.switches_of(claim):
            for cards in switch.choose(claim, claim.starts).values():
                for card in cards:
                    card.claimant = claim

    def assign(self, hold: Hold) -> None:
        """Names the GPUs of a hold that is being granted."""
        pooled: dict[Bin, list[Card]] = {}
        if self.switches:
            for switch in self.switches_of(hold):
                pooled |= switch.choose(hold)
        for bin, share in hold.shares.items():
            names = bin.names.get(hold.device, ())
            if bin.busy:
                names = tuple(filterfalse(bin.busy.__contains__, names))
            names = names[: share.gpus - share.pooled]
            if share.pooled:
                names += tuple(card.name for card in pooled[bin])
            if len(names) != share.gpus:
                raise RuntimeError(
                    f"{bin.name} has {len(names)} GPUs for {hold.ticket.job.name}, not {share.gpus}"
                )
            hold.gpus[bin.name] = names
        self.occupy(hold)

    def occupy(self, hold: Hold) -> None:
        for host, names in hold.gpus.items():
            self.capacity.named[host].busy.update(names)
        if self.cards:
            self._forget_claim(hold)
            for card in self.cards_of(hold):
                card.holder = hold

    def vacate(self, hold: Hold) -> None:
        for host, names in hold.gpus.items():
            self.capacity.named[host].busy.difference_update(names)
        if self.cards:
            self._forget_claim(hold)
            for card in self.cards_of(hold):
                card.holder, card.used = None, self.capacity.now

    def cards_of(self, hold: Hold) -> list[Card]:
        return [self.cards[name] for names in hold.gpus.values() for name in names if name in self.cards]

    def _forget_claim(self, hold: Hold) -> None:
        for card in self.cards.values():
            if card.claimant is hold:
                card.claimant = None

    def equip(self, bin: Bin) -> list[Bin]:
        """Reads a host's capacity anew. Returns the bins that changed."""
        if bin in self.switch_of:
            return self.recount(self.switch_of[bin])
        self._equip(bin, [], 0)
        return [bin]

    def recount(self, switch: Switch) -> list[Bin]:
        """Reads a fabric's capacity anew. Returns the bins that changed."""
        bins = [*switch.hosts, *switch.islands.values()]
        before = [(bin.cap, bin.held, bin.reach) for bin in bins]
        wiring = switch.wiring
        for card in switch.cards.values():
            self._classify(card, wiring)
        for model, island in switch.islands.items():
            names = tuple(name for name, card in switch.cards.items() if card.model == model and card.movable)
            self.capacity.equip(island, {model: names}, 0)
        for bin in switch.hosts:
            here = [card for card in switch.cards.values() if card.at == bin.name]
            may_move = not wiring.frozen and bin.name not in self.closed
            bin.reach = frozenset(m for m in switch.islands if may_move and (bin.name, m) in wiring.qualified)
            slots = switch.fabric.slots[bin.name] - sum(not card.movable for card in here)
            self._equip(bin, (card for card in here if card.pinned), max(0, slots))
            for hold in [each for each in bin.holds if each.phase is not Phase.MOVING]:
                self._resplit(hold, bin)
        return [bin for bin, old in zip(bins, before, strict=True) if old != (bin.cap, bin.held, bin.reach)]

    def weigh_anchors(self, switch: Switch) -> None:
        """Frees each anchored card whose host is not strained without it. No reservation needs it."""
        if switch.wiring.frozen:
            return
        for card in [each for each in switch.cards.values() if each.anchored]:
            card.anchored = bool(card.holder and card.holder.pledge)
            if any(bin.strained(self.capacity.now) for bin in self.recount(switch)):
                card.anchored = True
                self.recount(switch)

    def _classify(self, card: Card, wiring: Wiring) -> None:
        if card.at != wiring.attached[card.name]:
            card.at, card.arrived = wiring.attached[card.name], self.capacity.now
            card.anchored = False
        if card.holder and card.holder.phase is Phase.MOVING:
            return
        usable = card.name not in wiring.unusable and card.at not in self.cut_off
        qualified = card.at is None or (card.at, card.model) in wiring.qualified
        may_move = (qualified and not wiring.frozen and not card.anchored) or card.name == wiring.in_flight
        card.movable = usable and may_move
        card.pinned = usable and not may_move and card.at is not None

    def _resplit(self, hold: Hold, bin: Bin) -> None:
        """Counts a hold's cards as fixed or as pooled, whichever they now are."""
        share, device = hold.shares[bin], hold.device
        pooled = sum(name in self.cards and self.cards[name].movable for name in hold.gpus.get(bin.name, ()))
        if pooled != share.pooled:
            hold.shares[bin] = Share(share.gpus, pooled, share.workers)
            plain = share.gpus + hold.want.each * share.workers
            self.capacity.occupy(bin, hold, bin.amount(device, plain, pooled))
            island = bin.islands[device]
            self.capacity.occupy(island, hold, hold.amounts.get(island, 0) + pooled - share.pooled)

    def _equip(self, bin: Bin, pinned: Iterable[Card], slots: int) -> None:
        if bin.name in self.closed or not bin.host:
            self.capacity.equip(bin, {}, 0)
            return
        names = {d: tuple(n for n in each if n not in self.failed) for d, each in bin.host.devices().items()}
        for card in pinned:
            names[card.model] = (*names.get(card.model, ()), card.name)
        self.capacity.equip(bin, names, slots, self.limits.get(bin.name))
