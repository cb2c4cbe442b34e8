"""How a fabric stands in the ledger, copied for another thread, and the names that others use for it."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from tenure.client import wire
from tenure.drivers.fabric import Inventory
from tenure.engine.authority import edits_of
from tenure.engine.messages import HostView
from tenure.engine.records import FabricState
from tenure.engine.state import State
from tenure.model.pool import Fabric

if TYPE_CHECKING:
    from tenure.service.leader import Leader

_UNLISTED: Final = "nowhere that the fabric lists"


def fabric_named(state: State, name: str) -> Fabric:
    return next(each for each in state.site.pool.fabrics if each.name == name)


def uuids_of(fabric: Fabric, known: FabricState) -> dict[str, str]:
    """By GPU. One that is not enrolled goes by what its last qualification took it for."""
    began = known.qualification
    uuids = {began.gpu: began.uuid} if began and began.uuid and began.gpu in known.attached else {}
    return uuids | {gpu.name: gpu.uuid for gpu in fabric.gpus if gpu.uuid}


@dataclass(frozen=True)
class Facts:
    fabric: Fabric
    known: FabricState
    epoch: int
    foreign_edit: bool
    shows_committed: bool
    """Its inventory has been qualified as showing nothing that is only staged."""

    @classmethod
    def of(cls, leader: "Leader", name: str) -> "Facts":
        state = leader.state
        fabric, known = fabric_named(state, name), state.fabrics[name]
        current = leader.engine.authority.current(fabric)
        committed = bool(current) and not known.qualifying and not any(each.shows_staged for each in current)
        return cls(fabric, deepcopy(known), state.epoch, edits_of(name) in state.lacking, committed)

    @property
    def uuids(self) -> dict[str, str]:
        return uuids_of(self.fabric, self.known)

    def device(self, gpu: str) -> str:
        return next(each.device or gpu for each in self.fabric.gpus if each.name == gpu)

    def listed(self, inventory: Inventory) -> dict[str, str | None]:
        """A GPU that the fabric does not list, or lists on a stranger, is never taken for free."""
        hosts = {self.fabric.machine(host): host for host in self.fabric.slots}

        def place(device: str) -> str | None:
            if device not in inventory.attached:
                return _UNLISTED
            machine = inventory.attached[device]
            return None if machine is None else hosts.get(machine, f"machine {machine}")

        return {gpu.name: place(gpu.device or gpu.name) for gpu in self.fabric.gpus}

    def mistaken(self, inventory: Inventory, reports: Collection[wire.HostReport]) -> dict[str, str]:
        """GPUs that the fabric and a host take for different cards. One would release what the other spares.

        Only a serial that a host has for another card counts: the two may simply spell serials differently.
        """
        found = {}
        for gpu, uuid in self.uuids.items():
            serial = inventory.serials.get(self.device(gpu))
            cards = [
                card.uuid for each in reports for card in each.gpus or () if serial and card.serial == serial
            ]
            if cards and uuid not in cards:
                found[gpu] = f"the fabric gives it the serial of {cards[0]}, and it is enrolled as {uuid}"
        return found


def host_view(cards: list[wire.GpuReport], uuids: dict[str, str]) -> HostView:
    """A card that is not enrolled goes by its UUID."""
    names = {uuid: gpu for gpu, uuid in uuids.items()}
    named = {names.get(each.uuid, each.uuid): each for each in cards}
    return HostView(
        present=frozenset(named),
        busy=frozenset(name for name, each in named.items() if each.busy),
        ready=frozenset(name for name, each in named.items() if each.ready and not each.trouble),
    )
