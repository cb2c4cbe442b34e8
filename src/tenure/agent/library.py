"""Sessions with NVML, and what it says of one card."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final

import pynvml as nv  # type: ignore[import-untyped]

from tenure.agent.machine import Card, MachineError, sentence
from tenure.drivers import nvml_calls as calls
from tenure.drivers.nvml_calls import if_able

IDLE_BYTES: Final = 64 << 20
"""An idle card shows a few MiB as used, beyond what the driver reserves."""

_LIBRARY: Final = "libnvidia-ml.so.1"
_FOLDERS: Final = ("usr/lib64", "usr/lib/*-linux-gnu", "usr/lib", "lib64", "lib/*-linux-gnu")


def load_from(root: Path) -> None:
    """For a container, which has no driver of its own. NVML is then found by its name, as already loaded."""
    for folder in (each for pattern in _FOLDERS for each in sorted(root.glob(pattern))):
        # One may be for another architecture.
        with suppress(OSError):
            ctypes.CDLL(str(_within(root, folder / _LIBRARY)))
            return
    raise MachineError(f"no {_LIBRARY} can be loaded from under {root}")


def _within(root: Path, file: Path) -> Path:
    """Debian's is an absolute link, by way of /etc/alternatives."""
    for _ in range(8):
        if file.is_symlink():
            target = file.readlink()
            file = root / target.relative_to("/") if target.is_absolute() else file.parent / target
    return file


@contextmanager
def session(*, attach: bool = True) -> Iterator[None]:
    """A short one for each task, since cards come and go."""
    try:
        with calls.session(attach=attach):
            yield
    except nv.NVMLError as error:
        raise MachineError(f"NVML says: {error}") from error


def handles() -> dict[str, Any]:
    """By UUID, without the cards that NVML cannot reach."""
    found = {}
    for index in range(nv.nvmlDeviceGetCount()):
        with suppress(nv.NVMLError):
            handle = nv.nvmlDeviceGetHandleByIndex(index)
            found[nv.nvmlDeviceGetUUID(handle)] = handle
    return found


def card_of(uuid: str, handle: Any) -> Card:
    place = nv.nvmlDeviceGetPciInfo(handle)
    address = f"{place.domain:04x}:{place.bus:02x}:{place.device:02x}.0"
    persistent = bool(if_able(nv.nvmlDeviceGetPersistenceMode, handle))
    return Card(uuid, address, nv.nvmlDeviceGetMinorNumber(handle), persistent)


def place_of(card: Card) -> Any:
    domain, bus, device = (int(each, 16) for each in card.address.partition(".")[0].split(":"))
    bus_id = f"{domain:08X}:{bus:02X}:{device:02X}.0"
    return nv.nvmlPciInfo_t(domain=domain, bus=bus, device=device, busId=bus_id.encode())


def workers(handle: Any) -> set[int]:
    """The processes that have a context on it."""
    graphics = if_able(calls.pids, nv.nvmlDeviceGetGraphicsRunningProcesses, handle) or ()
    return {*calls.pids(nv.nvmlDeviceGetComputeRunningProcesses, handle), *graphics}


def model(handle: Any) -> str | None:
    with suppress(nv.NVMLError):
        return sentence(name) if (name := calls.name_of(handle)) else None
    return None


def ailment(handle: Any) -> str | None:
    _, _, pending, failed = if_able(nv.nvmlDeviceGetRemappedRows, handle) or (0, 0, 0, 0)
    if failed:
        return "a row of its memory could not be remapped"
    if pending:
        return "a row of its memory waits to be remapped, which takes a reset"
    if if_able(nv.nvmlDeviceGetRetiredPagesPendingStatus, handle):
        return "a page of its memory waits to be retired, which takes a reset"
    return None


def is_empty(handle: Any) -> bool:
    """False if NVML does not say. The call's first version counts what the driver reserves as used."""
    with suppress(nv.NVMLError_NoPermission):
        memory = if_able(nv.nvmlDeviceGetMemoryInfo, handle, nv.nvmlMemory_v2)
        return memory is not None and memory.used <= IDLE_BYTES
    return False
