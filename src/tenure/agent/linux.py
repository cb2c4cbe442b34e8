"""What the kernel says of NVIDIA's cards, and the two things that it is asked to do."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from tenure.agent.machine import Card, MachineError

_DEVICE_FILE: Final = re.compile(r"(.*/nvidia(\d+))(?: \(deleted\))?", re.DOTALL)
_MAJOR: Final = 195
_UUID: Final = re.compile(r"^GPU UUID:\s*(GPU-[\w-]+)\s*$", re.MULTILINE)
_MINOR: Final = re.compile(r"^Device Minor:\s*(\d+)\s*$", re.MULTILINE)
_GONE: Final = (FileNotFoundError, ProcessLookupError)


class OpenFiles(NamedTuple):
    minors: dict[int, set[int]]
    """For each process but this one, the N of every /dev/nvidiaN that it has open."""
    whole: bool
    """No process was closed to inspection."""

    def of(self, minor: int | None) -> set[int]:
        return {pid for pid, minors in self.minors.items() if minor in minors}

    def check_whole(self) -> None:
        if not self.whole:
            raise MachineError("some processes cannot be inspected. Run it as root, with CAP_SYS_PTRACE")


class Linux:
    def __init__(self, root: Path) -> None:
        self._root, self._bus = root, root / "sys/bus/pci"

    def pids(self) -> set[int]:
        """Of every process but this one."""
        return {int(each.name) for each in (self._root / "proc").iterdir() if each.name.isdigit()} - {
            os.getpid()
        }

    def open_files(self) -> OpenFiles:
        minors, whole = {}, True
        for pid in self.pids():
            try:
                if found := self._minors(self._root / f"proc/{pid}"):
                    minors[pid] = found
            except _GONE:
                continue
            except OSError:
                whole = False
        return OpenFiles(minors, whole)

    def _minors(self, process: Path) -> set[int]:
        found = set()
        with os.scandir(process / "fd") as files:
            for file in files:
                # By name first: `stat` of a file on a dead network mount never returns.
                with suppress(*_GONE):
                    if named := _DEVICE_FILE.fullmatch(os.readlink(file)):  # noqa: PTH115
                        it = file.stat()
                        if stat.S_ISCHR(it.st_mode) and os.major(it.st_rdev) == _MAJOR:
                            found.add(os.minor(it.st_rdev))
                        elif named[1] == f"{self._root / 'dev'}/nvidia{named[2]}":
                            found.add(int(named[2]))
        return found

    def name_of(self, pid: int) -> str:
        try:
            name = (self._root / f"proc/{pid}/comm").read_text(errors="replace").strip()
        except OSError:
            return f"process {pid}"
        return f"process {pid} ({name})"

    def driven(self) -> dict[str, Card]:
        """The cards that the driver can name, even those that NVML hides or cannot reach."""
        found = {}
        for file in sorted(self._root.glob("proc/driver/nvidia/gpus/*/information")):
            with suppress(OSError):
                text = file.read_text(errors="replace")
                if (uuid := _UUID.search(text)) and (minor := _MINOR.search(text)):
                    found[uuid[1]] = Card(uuid[1], file.parent.name, int(minor[1]))
        return found

    def gpu_addresses(self) -> set[str]:
        """Of every NVIDIA display controller on the bus, with a driver or without."""
        found = set()
        for device in (self._bus / "devices").iterdir():
            with suppress(FileNotFoundError):
                vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
                if vendor.startswith("0x10de") and kind.startswith("0x03"):
                    found.add(device.name)
        return found

    def remove(self, address: str) -> None:
        self._trigger(self._bus / "devices" / address / "remove")

    def rescan(self) -> None:
        self._trigger(self._bus / "rescan")

    def _trigger(self, file: Path) -> None:
        try:
            with file.open("wb", buffering=0) as opened:
                opened.write(b"1")
        except OSError as error:
            raise MachineError(f"{file} cannot be written: {error.strerror}") from None
