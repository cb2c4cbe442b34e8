"""A host in a folder: NVIDIA's library beneath the installed `pynvml`, and the kernel's files.

Both follow what NVIDIA and Linux document. Neither has been compared with a real GPU.
"""

import os
import shutil
from dataclasses import dataclass, field

import pynvml as nv

from tests.drivers.nvml_library import Device, Library


@dataclass
class Card(Device):
    minor: int = 0
    bus: int = 0x3B
    serial: str = "1320001"
    graphics: list[int] = field(default_factory=list)
    used: int = 4 << 20
    remap: tuple[int, int] | None = (0, 0)
    retiring: int | None = None
    persistent: bool = True
    on_bus: bool = False
    utilisation: int | None = 0

    @property
    def address(self):
        return f"0000:{self.bus:02x}:00.0"


class Host(Library):
    """`plugged` is what the fabric has connected, and `cards` what the present session sees of it."""

    def __init__(self, root):
        super().__init__()
        self.root, self.plugged, self.draining = root, [], set()
        self.sessions, self.failing, self.after, self.changes = [], {}, {}, []
        self.devices = root / "sys/bus/pci/devices"
        for folder in (self.devices, root / "dev", root / "proc"):
            folder.mkdir(parents=True)

    def plug(self, card, *, noticed=True):
        self.plugged.append(card)
        self.file(card).touch()
        if noticed:
            self._appear(card)
        return card

    def file(self, card):
        return self.root / f"dev/nvidia{card.minor}"

    def show(self, process):
        """Only the test's own processes are in this /proc."""
        (self.root / f"proc/{process.pid}").symlink_to(f"/proc/{process.pid}")
        return process

    def _folders(self, card):
        return self.devices / card.address, self.root / "proc/driver/nvidia/gpus" / card.address

    def _appear(self, card):
        card.on_bus, (device, driver) = True, self._folders(card)
        for folder in (device, driver):
            folder.mkdir(parents=True, exist_ok=True)
        (device / "vendor").write_text("0x10de\n")
        (device / "class").write_text("0x030200\n")
        (driver / "information").write_text(f"GPU UUID: \t {card.uuid}\nDevice Minor: \t {card.minor}\n")

    def _vanish(self, card):
        card.on_bus = card.persistent = False
        for folder in self._folders(card):
            shutil.rmtree(folder)

    def written(self, file):
        """What the kernel does about it."""
        assert file.read_text() == "1"
        self.changes.append(f"sysfs {file.name}")
        for card in self.plugged:
            if file.name == "rescan":
                self._appear(card)
            elif card.address == file.parent.name:
                assert not card.pids + card.graphics, "this write would never return"
                self._vanish(card)

    def call(self, name):
        function, short = super().call(name), name.removeprefix("nvml").removeprefix("Device")

        def called(*arguments):
            self.answers.wait()
            if not self.sessions and "Init" not in name:
                return nv.NVML_ERROR_UNINITIALIZED
            result = self.failing.get(short) or function(*arguments)
            self.after.pop(short, lambda: None)()
            return result

        return called

    def _at(self, place):
        bus = place.contents.bus
        assert place.contents.busId == f"00000000:{bus:02X}:00.0"
        return next((card for card in self.plugged if card.bus == bus), None)

    def initwithflags(self, flags):
        if not self.loaded or not any(card.on_bus for card in self.plugged):
            return nv.NVML_ERROR_DRIVER_NOT_LOADED
        self.sessions.append(flags)
        self.cards = [card for card in self.plugged if card.on_bus and card.bus not in self.draining]
        return None

    def shutdown(self):
        self.sessions.pop()

    def systemgetdriverversion(self, text, size):
        text.value = b"570.86.15"

    def devicegetserial(self, handle, text, size):
        text.value = self._of(handle).serial.encode()

    def devicegetminornumber(self, handle, out):
        out._obj.value = self._of(handle).minor

    def devicegetpciinfo_v3(self, handle, out):
        out._obj.bus = self._of(handle).bus

    def devicegetgraphicsrunningprocesses_v3(self, handle, count, processes):
        count._obj.value = len(pids := self._of(handle).graphics)
        if pids and processes is None:
            return nv.NVML_ERROR_INSUFFICIENT_SIZE
        for index, pid in enumerate(pids):
            processes[index].pid = pid
        return None

    def devicegetmemoryinfo_v2(self, handle, out):
        out._obj.used = self._of(handle).used

    def devicegetutilizationrates(self, handle, out):
        out._obj.gpu = self._of(handle).utilisation or 0
        return nv.NVML_ERROR_NOT_SUPPORTED if self._of(handle).utilisation is None else None

    def devicegetmaxmigdevicecount(self, handle, count):
        count._obj.value = 0 if self._of(handle).slices is None else 7

    def devicegetremappedrows(self, handle, corrected, uncorrected, pending, failed):
        if not (remap := self._of(handle).remap):
            return nv.NVML_ERROR_NOT_SUPPORTED
        pending._obj.value, failed._obj.value = remap
        return None

    def devicegetretiredpagespendingstatus(self, handle, out):
        out._obj.value = self._of(handle).retiring or 0
        return nv.NVML_ERROR_NOT_SUPPORTED if self._of(handle).retiring is None else None

    def devicegetpersistencemode(self, handle, out):
        out._obj.value = self._of(handle).persistent

    def devicesetpersistencemode(self, handle, mode):
        self._of(handle).persistent = bool(mode.value)
        self.changes.append(f"persistence {mode.value}")

    def devicemodifydrainstate(self, place, state):
        if not (card := self._at(place)):
            return nv.NVML_ERROR_INVALID_ARGUMENT
        if state and card.persistent:
            return nv.NVML_ERROR_IN_USE
        (self.draining.add if state else self.draining.discard)(card.bus)
        self.changes.append(f"drain {state}")
        return None

    def deviceremovegpu(self, place):
        card, attached = (
            self._at(place),
            any(not each & nv.NVML_INIT_FLAG_NO_ATTACH for each in self.sessions),
        )
        if card.pids or card.graphics or card.persistent or attached:
            return nv.NVML_ERROR_IN_USE
        self._vanish(card)
        self.changes.append("remove")
        return None

    def devicediscovergpus(self, place):
        if card := self._at(place):
            self._appear(card)
        self.changes.append("discover")


def with_gpus(*uuids):
    return os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(uuids)}
