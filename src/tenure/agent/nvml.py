"""This machine, through NVML and the kernel."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

import pynvml as nv  # type: ignore[import-untyped]

from tenure.agent import library
from tenure.agent.complaints import Complaints
from tenure.agent.holders import Holders
from tenure.agent.library import place_of, session
from tenure.agent.linux import Linux, OpenFiles
from tenure.agent.machine import Card, MachineError, View, held_by, sentence
from tenure.agent.processes import is_work, nvidia_program
from tenure.agent.restarts import Restarts
from tenure.client import wire
from tenure.drivers.nvml_calls import LOST, if_able, slices, utilisation

LETTING_GO_S: Final = 2.0
"""For the persistence daemon to close a card, once persistence is off."""
ENDING_S: Final = 10.0
"""For a program that is being restarted to close it."""

_PERSISTENCE: Final = "nvidia-persistenced"
_FINAL: Final = (nv.NVML_ERROR_IN_USE, nv.NVML_ERROR_NO_PERMISSION)
"""No reason to try sysfs, where removing a card that is in use never returns."""


class NvmlMachine:
    emulated = False

    def __init__(
        self, root: Path = Path("/"), *, driver_root: Path | None = None, restart: Collection[str] = ()
    ) -> None:
        """`root` holds the `proc`, `sys` and `dev` that it uses, and `driver_root` NVIDIA's library."""
        self._linux, self._unloaded = Linux(root), driver_root
        self._holders, self._complaints = Holders(self._linux), Complaints()
        self._restarts = Restarts(self._linux, restart)
        self._will_let_go = {_PERSISTENCE, *restart}

    # Looking.

    def look(self) -> View:
        versions = {"kernel": os.uname().release}
        try:
            # The driver may be installed only after the first card has come.
            if self._unloaded:
                library.load_from(self._unloaded)
                self._unloaded = None
            with session():
                versions["driver"] = nv.nvmlSystemGetDriverVersion()
                files = self._linux.open_files()
                gpus = {uuid: _report(uuid, handle, files) for uuid, handle in library.handles().items()}
        except MachineError:
            # NVIDIA's driver does not load on a host with no card, which is where a fabric's hosts begin.
            with suppress(OSError):
                if not self._linux.gpu_addresses():
                    self._restarts.follow(())
                    return View([], versions)
            raise
        self._restarts.follow(gpus)
        with self._complaints.trying("show any GPU as idle"):
            files.check_whole()
        for uuid in self._linux.driven().keys() - gpus.keys():
            trouble = "the driver has it, and NVML cannot reach it"
            gpus[uuid] = wire.GpuReport(uuid=uuid, trouble=trouble, busy=True, ready=False)
        return View([gpus[uuid] for uuid in sorted(gpus)], versions)

    def aliases(self) -> dict[str, str]:
        found = {str(card.minor): uuid for uuid, card in self._linux.driven().items()}
        with session():
            for uuid, handle in library.handles().items():
                with suppress(nv.NVMLError):
                    found[str(nv.nvmlDeviceGetMinorNumber(handle))] = uuid
                    found.update((nv.nvmlDeviceGetUUID(each), uuid) for each in slices(handle))
        return found

    def holders(self, uuids: Collection[str]) -> set[int]:
        return self._holders.of(uuids)

    # Releasing.

    def prepare(self, uuid: str) -> Card:
        with session():
            if not (handle := library.handles().get(uuid)):
                if card := self._linux.driven().get(uuid):
                    self._refuse_if_held(card, None, but=self._will_let_go)
                    return card
                raise MachineError("this host does not see it")
            card = library.card_of(uuid, handle)
            self._refuse_if_held(card, handle, but=self._will_let_go)
        return card

    def release(self, card: Card) -> None:
        if card.address not in self._linux.gpu_addresses():
            if any(gpu.uuid == card.uuid for gpu in self.look().gpus):
                raise MachineError(f"sysfs has no GPU at {card.address}")
            return
        with session():
            if self._is_replaced(card, handles := library.handles()):
                return
            if (handle := handles.get(card.uuid)) and if_able(nv.nvmlDeviceGetPersistenceMode, handle):
                nv.nvmlDeviceSetPersistenceMode(handle, nv.NVML_FEATURE_DISABLED)
                self._await_closing(card, self._holding(card, {_PERSISTENCE}), LETTING_GO_S)
            if_able(nv.nvmlDeviceModifyDrainState, place_of(card), nv.NVML_FEATURE_ENABLED)
            if programs := self._restarts.programs:
                self._refuse_if_held(card, handle, but=programs)
                self._restarts.let_go(card.uuid, holding := self._holding(card, programs))
                self._await_closing(card, holding, ENDING_S)
            # In the same session: a new one would not see a card that is draining.
            self._refuse_if_held(card, handle)
        with session(attach=False):
            try:
                nv.nvmlDeviceRemoveGpu(place_of(card))
            except nv.NVMLError as error:
                if error.value in _FINAL:
                    raise
        if card.address in self._linux.gpu_addresses():
            self._refuse_if_held(card, None)
            self._linux.remove(card.address)
        if card.address in self._linux.gpu_addresses():
            raise MachineError("it is still on the bus after its removal")

    def _holding(self, card: Card, programs: Collection[str]) -> set[int]:
        return {pid for pid in self._linux.open_files().of(card.minor) if nvidia_program(pid) in programs}

    def _await_closing(self, card: Card, pids: set[int], seconds: float) -> None:
        """By id, since a process that is ending loses its program before it closes its files."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and pids & self._linux.open_files().of(card.minor):
            time.sleep(0.1)

    def _refuse_if_held(self, card: Card, handle: Any, *, but: Collection[str] = ()) -> None:
        files = self._linux.open_files()
        pids = {pid for pid in files.of(card.minor) if nvidia_program(pid) not in but}
        if pids := pids | (library.workers(handle) if handle else set()):
            raise held_by([self._linux.name_of(pid) for pid in sorted(pids)])
        files.check_whole()

    def _is_replaced(self, card: Card, handles: dict[str, Any]) -> bool:
        """Whether another card now has its place on the bus."""
        cards = self._linux.driven()
        for uuid, handle in handles.items():
            with suppress(nv.NVMLError):
                cards[uuid] = library.card_of(uuid, handle)
        return any(each.address == card.address and uuid != card.uuid for uuid, each in cards.items())

    # Taking back.

    def take_back(self, card: Card, *, may_rescan: bool) -> None:
        if card.address not in self._linux.gpu_addresses():
            try:
                with session(attach=False):
                    nv.nvmlDeviceDiscoverGpus(place_of(card))
            except MachineError as error:
                if not may_rescan:
                    raise MachineError(
                        f"{error}; a rescan would find a GPU that must stay released"
                    ) from None
            # What sysfs removed, NVML may not look for.
            if may_rescan and card.address not in self._linux.gpu_addresses():
                self.rescan()
        # The driver may remember the drain by address, for whichever card comes there next.
        with suppress(MachineError), session(attach=False):
            nv.nvmlDeviceModifyDrainState(place_of(card), nv.NVML_FEATURE_DISABLED)
        if card.address not in self._linux.gpu_addresses():
            if not may_rescan:
                raise MachineError("it is not found, and a rescan would find a GPU that must stay released")
            return
        with session():
            handles = library.handles()
            if not (handle := handles.get(card.uuid)):
                if not self._is_replaced(card, handles):
                    raise MachineError("it is on the bus, and NVML does not list it")
            elif card.persistent:
                nv.nvmlDeviceSetPersistenceMode(handle, nv.NVML_FEATURE_ENABLED)

    def rescan(self) -> None:
        self._linux.rescan()


def _report(uuid: str, handle: Any, files: OpenFiles) -> wire.GpuReport:
    serial = None
    try:
        with suppress(nv.NVMLError_NoPermission):
            serial = (if_able(nv.nvmlDeviceGetSerial, handle) or "").strip()
            serial = sentence(serial) if serial.strip("0") and serial != "N/A" else None
        holding = files.of(nv.nvmlDeviceGetMinorNumber(handle))
        try:
            busy = bool(library.workers(handle)) or any(map(is_work, holding)) or not files.whole
        except (nv.NVMLError_NoPermission, nv.NVMLError_NotSupported):
            busy = True
        trouble = library.ailment(handle)
        ready = not busy and not trouble and library.is_empty(handle)
    except nv.NVMLError as error:
        trouble, lost = sentence(f"NVML says: {error}"), error.value in LOST
        return wire.GpuReport(uuid=uuid, serial=serial, trouble=trouble, lost=lost, busy=True, ready=False)
    return wire.GpuReport(
        uuid=uuid,
        serial=serial,
        trouble=trouble,
        busy=busy,
        ready=ready,
        utilisation=utilisation(handle),
        model=library.model(handle),
    )
