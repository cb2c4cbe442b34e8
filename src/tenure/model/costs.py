"""What an arrangement costs beyond what its packet shows, as its owner states it."""

from decimal import Decimal
from enum import StrEnum

from msgspec import Struct


class Item(StrEnum):
    """The parts of a whole cost."""

    HARDWARE = "hardware"
    """GPUs and hosts."""
    FABRIC = "fabric"
    LICENCES = "licences"
    POWER = "power"
    STAFF = "staff"
    MOVES = "moves"
    LOST_WORK = "lost_work"
    CREDITS = "credits"
    QUARANTINE = "quarantine"
    UNREPORTED = "unreported"


class Unit(StrEnum):
    """What a cost is stated per. The packet says how many there were."""

    PERIOD = "period"
    HOUR = "hour"
    DAY = "day"
    POOL_GPU_HOUR = "pool-gpu-hour"
    HELD_GPU_HOUR = "held-gpu-hour"
    MOVE = "move"
    LOST_GPU_HOUR = "lost-gpu-hour"
    QUARANTINED_GPU_HOUR = "quarantined-gpu-hour"
    UNREPORTED_GPU_HOUR = "unreported-gpu-hour"


class Estimate(Struct, frozen=True):
    low: Decimal
    high: Decimal | None
    """None is unbounded."""
    per: Unit = Unit.PERIOD


class StatedCosts(Struct, frozen=True, kw_only=True):
    """One packet's. An item that is absent was not stated."""

    items: dict[Item, Estimate] = {}
    billed: bool = False
    """A buyer's view: GPUs and hosts cost what the packet bills, after its credits."""
