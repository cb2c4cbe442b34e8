"""GPUs, CPUs and memory as one integer.

Each resource has a lane of 64 bits, so amounts add, subtract and scale as plain integers, and `fits` compares
every lane at once. Placement does little else, and this is several times faster than tuples.
"""

from typing import Final, TypeAlias

Amount: TypeAlias = int

_WIDTH: Final = 64
_LANE: Final = (1 << _WIDTH) - 1

GPU: Final = 1
GPUS: Final = _LANE
"""`amount & GPUS` is `count(amount, GPU)`, for where speed matters."""
MILLICPU: Final = 1 << _WIDTH
BYTE: Final = 1 << 2 * _WIDTH
FIRST_FREE_LANE: Final = 3

UNLIMITED: Final = 1 << 60
"""Stands for CPUs or memory that a host does not state."""


def unit(lane: int) -> Amount:
    return 1 << lane * _WIDTH


def count(amount: Amount, of: Amount) -> int:
    """How many of one unit, such as `GPU`, an amount holds."""
    return amount >> of.bit_length() - 1 & _LANE


def guards(lanes: int) -> Amount:
    """The top bit of each lane. Subtracting too much from a lane clears its guard and spares the next."""
    return sum(unit(lane) << _WIDTH - 1 for lane in range(lanes))


_GUARDS: Final = guards(FIRST_FREE_LANE)


def fits(amount: Amount, room: Amount, guard: Amount = _GUARDS) -> bool:
    return (room | guard) - amount & guard == guard
