"""What the agent asks of a host. Any call may be slow, or never return."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

import msgspec

from tenure.client import wire
from tenure.report.words import printable


class MachineError(Exception):
    """It could not look, or would not act. The text says why."""


class View(NamedTuple):
    gpus: list[wire.GpuReport]
    versions: dict[str, str]


class Card(msgspec.Struct, frozen=True):
    """What must be remembered of a GPU while it cannot be seen. It is stored."""

    uuid: str
    address: str = ""
    """On the PCI bus, as sysfs spells it."""
    minor: int | None = None
    persistent: bool = False


class Machine(Protocol):
    emulated: bool

    def look(self) -> View: ...

    def aliases(self) -> dict[str, str]:
        """Each card's UUID, by its minor number and by the UUID of each of its MIG slices."""

    def holders(self, uuids: Collection[str]) -> set[int]:
        """The processes that surely work on these GPUs. It is called while other calls are under way."""

    def prepare(self, uuid: str) -> Card:
        """Changes nothing. Refuses a GPU that is held."""

    def release(self, card: Card) -> None:
        """Also finishes a release that was cut short. After a failure, `take_back` undoes what was done."""

    def take_back(self, card: Card, *, may_rescan: bool) -> None:
        """Returns once the card is as it was, or is known to have left."""

    def rescan(self) -> None:
        """Finds every card that is plugged in, even those that are released."""


def sentence(said: object) -> str:
    """Fit for a report, whatever a process is called or a library says."""
    return printable(str(said)).replace("\n", " ").replace("\t", " ")[:500] or "no reason is given"


def held_by(holders: Collection[object]) -> MachineError:
    return MachineError(f"it is held by {', '.join(map(str, holders))}")
