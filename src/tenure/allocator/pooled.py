"""GPUs on a fabric: which can move, which to take, and how long bringing them takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tenure.allocator.bins import Bin
from tenure.allocator.records import Hold, Phase, Pledge
from tenure.model.pool import Fabric
from tenure.model.time import FOREVER, Duration, Instant


@dataclass(frozen=True, slots=True)
class Wiring:
    """What the engine knows of a fabric."""

    attached: Mapping[str, str | None]
    qualified: Mapping[tuple[str, str], Instant]
    """Each host and model that a move is qualified for, and until when."""
    unusable: frozenset[str] = frozenset()
    in_flight: str | None = None
    """The GPU of the effect that is open."""
    frozen: bool = False
    """Nothing may move for now."""


@dataclass(slots=True, eq=False)
class Card:
    name: str
    model: str
    at: str | None
    pinned: bool = False
    """It cannot move, and so counts among the fixed GPUs of its host."""
    anchored: bool = False
    """A reservation needs it to stay where it is."""
    movable: bool = False
    holder: Hold | None = None
    claimant: Hold | None = None
    arrived: Instant = -FOREVER
    used: Instant = -FOREVER


class Switch:
    """One fabric, as the allocator sees it."""

    def __init__(self, fabric: Fabric, wiring: Wiring, hosts: Mapping[str, Bin], guard: int) -> None:
        self.fabric, self.wiring = fabric, wiring
        self.hosts = [hosts[name] for name in fabric.slots]
        self.cards = {
            each.name: Card(each.name, each.model, wiring.attached[each.name]) for each in fabric.gpus
        }
        models = dict.fromkeys(each.model for each in fabric.gpus)
        self.islands = {model: Bin(f"{fabric.name}:{model}", -1, None, [model]) for model in models}
        for island in self.islands.values():
            island.guard = guard
        for host in self.hosts:
            host.islands = self.islands
        self.floating: dict[Pledge, Duration] = {}
        """Reservations that count on moves here, with the longest that those can keep the fabric busy."""

    @property
    def has_time(self) -> bool:
        """Whether reservations can afford to wait for one effect of somebody else's."""
        return all(each.within >= self.longest_effect for each in self.floating)

    @property
    def longest_effect(self) -> Duration:
        return max(self.fabric.timing.detach, self.fabric.timing.attach)

    def worst_move(self, gpus: int) -> Duration:
        """With several models, a card of another may have to make way for each that comes."""
        timing = self.fabric.timing
        return gpus * (timing.detach * min(2, len(self.islands)) + timing.attach)

    def local(self, host: Bin, model: str, freed_by: Instant | None = None) -> int:
        """How many pooled GPUs the host could have without a move."""
        return sum(card.at == host.name for card in self._available(model, freed_by))

    def choose(self, hold: Hold, freed_by: Instant | None = None) -> dict[Bin, list[Card]]:
        """The cards for a hold, moving as few as possible: those in place, then those free on the fabric."""
        wanted = {
            bin: share.pooled for bin, share in hold.shares.items() if share.pooled and bin in self.hosts
        }
        # The one unused for longest goes first, so that a busy host keeps what it is about to need again.
        cards = sorted(
            self._available(hold.device, freed_by),
            key=lambda card: (card.claimant is not hold, card.at is not None, card.used, card.name),
        )
        chosen: dict[Bin, list[Card]] = {bin: [] for bin in wanted}
        for others_claims in (False, True):
            for in_place in (True, False):
                for bin, mine in chosen.items():
                    for card in [c for c in cards if (c.claimant not in (None, hold)) == others_claims]:
                        if len(mine) < wanted[bin] and (card.at == bin.name or not in_place):
                            mine.append(card)
                            cards.remove(card)
        return chosen

    def move_time(self, chosen: Mapping[Bin, Iterable[Card]]) -> Duration:
        """How long the fabric is busy bringing these cards."""
        timing, busy = self.fabric.timing, 0
        for bin, cards in chosen.items():
            coming = [card for card in cards if card.at != bin.name or card.name == self.wiring.in_flight]
            present = sum(card.at == bin.name for card in self.cards.values())
            making_way = max(0, present + len(coming) - self.fabric.slots[bin.name])
            busy += (making_way + sum(card.at is not None for card in coming)) * timing.detach
            busy += len(coming) * timing.attach
        return busy

    def ready_at(self, hold: Hold, free_at: Instant, now: Instant) -> Instant:
        """When a hold's pooled GPUs are ready at the latest; never, if a qualification ends first."""
        chosen = self.choose(hold, free_at if hold.phase is Phase.CLAIMED else None)
        ready = self.fabric.timing.ready
        own = self.move_time(chosen)
        if not own:
            return max([free_at, *(card.arrived + ready for cards in chosen.values() for card in cards)])
        begins = max(free_at, now + (self.longest_effect if self.wiring.in_flight else 0))
        # A reservation's moves go first, and its layout keeps time in hand for those of other reservations.
        if not hold.pledge:
            earlier = (h.ready_by - ready for h in self.promised() if h is not hold and not h.pledge)
            begins = max([begins, *earlier]) + max(self.floating.values(), default=0)
        ends = {
            host
            for bin, cards in chosen.items()
            for c in cards
            if c.at != bin.name
            for host in (c.at, bin.name)
        }
        lapses = min(
            (self.wiring.qualified.get((host, hold.device), 0) for host in ends if host), default=FOREVER
        )
        return begins + own + ready if begins + own <= lapses else FOREVER

    def promised(self) -> list[Hold]:
        """Holds with a start promise that have yet to get their pooled GPUs."""
        holds = (hold for island in self.islands.values() for hold in (*island.claims, *island.holds))
        return [hold for hold in holds if hold.firm and hold.phase in (Phase.CLAIMED, Phase.MOVING)]

    def _available(self, model: str, freed_by: Instant | None) -> list[Card]:
        return [
            card
            for card in self.cards.values()
            if card.model == model
            and card.movable
            and (not card.holder or (freed_by is not None and card.holder.leaves_at() <= freed_by))
        ]
