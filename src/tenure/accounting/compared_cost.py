"""A side's whole cost, as a range. A cost that nobody stated is unbounded, not zero."""

from fractions import Fraction
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from tenure.accounting.compared_side import Side
from tenure.model.costs import Estimate, Item, StatedCosts, Unit
from tenure.model.money import GpuTime
from tenure.model.statement import Kind
from tenure.model.time import DAY, HOUR

Basis: TypeAlias = Literal["stated", "billed", "in_bill", "credited", "none_seen", "unstated", "uncounted"]
"""Where an item's range comes from. `uncounted` has a rate, per something that the packet does not show."""

# These cost nothing where the packet shows that there were none.
_COUNTED_IN: Final = {
    Item.MOVES: Unit.MOVE,
    Item.LOST_WORK: Unit.LOST_GPU_HOUR,
    Item.QUARANTINE: Unit.QUARANTINED_GPU_HOUR,
    Item.UNREPORTED: Unit.UNREPORTED_GPU_HOUR,
}


class ItemCost(Struct, frozen=True):
    basis: Basis
    low: Fraction = Fraction()
    high: Fraction | None = None
    """None is unbounded."""


class WholeCost(Struct, frozen=True):
    items: dict[Item, ItemCost]

    @property
    def low(self) -> Fraction:
        return sum((each.low for each in self.items.values()), Fraction())

    @property
    def high(self) -> Fraction | None:
        return None if self.unbounded else Fraction(sum(each.high or 0 for each in self.items.values()))

    @property
    def unbounded(self) -> tuple[Item, ...]:
        return tuple(item for item, each in self.items.items() if each.high is None)


def whole_cost(side: Side, stated: StatedCosts) -> WholeCost:
    counts = quantities(side)
    return WholeCost({item: _item_cost(item, side, stated, counts) for item in Item})


def quantities(side: Side) -> dict[Unit, Fraction | None]:
    """How many of each unit the packet shows; None where it cannot."""

    def hours(gpu_ms: GpuTime | None) -> Fraction | None:
        return None if gpu_ms is None else Fraction(gpu_ms, HOUR)

    return {
        Unit.PERIOD: Fraction(1),
        Unit.HOUR: Fraction(side.period, HOUR),
        Unit.DAY: Fraction(side.period, DAY),
        Unit.POOL_GPU_HOUR: hours(side.contention.pool_gpus * side.period) if side.contention else None,
        Unit.HELD_GPU_HOUR: hours(side.score.held_gpu_ms),
        Unit.MOVE: None if side.moves is None else Fraction(side.moves),
        Unit.LOST_GPU_HOUR: hours(side.score.gpu_ms[Kind.LOST]),
        Unit.QUARANTINED_GPU_HOUR: hours(side.quarantined_gpu_ms),
        Unit.UNREPORTED_GPU_HOUR: hours(side.score.gpu_ms[Kind.UNREPORTED]),
    }


def _item_cost(item: Item, side: Side, stated: StatedCosts, counts: dict[Unit, Fraction | None]) -> ItemCost:
    if estimate := stated.items.get(item):
        return _estimated(estimate, counts[estimate.per])
    owed = Fraction(side.could_be_owed or 0)
    if item is Item.HARDWARE and stated.billed and side.score.billed is not None:
        return ItemCost("billed", Fraction(side.score.billed) - owed, Fraction(side.score.billed))
    if item is Item.CREDITS and stated.billed:
        return ItemCost("in_bill", high=Fraction())
    if item is Item.CREDITS and side.credits is not None:
        return ItemCost("credited", side.credits, side.credits + owed)
    if item in _COUNTED_IN and counts[_COUNTED_IN[item]] == 0:
        return ItemCost("none_seen", high=Fraction())
    return ItemCost("unstated")


def _estimated(estimate: Estimate, count: Fraction | None) -> ItemCost:
    if estimate.high == 0 or count == 0:
        return ItemCost("stated", high=Fraction())
    if count is None:
        return ItemCost("uncounted")
    high = None if estimate.high is None else Fraction(estimate.high) * count
    return ItemCost("stated", Fraction(estimate.low) * count, high)
