"""Signalling a process, and never another that was given its id."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

_NVIDIAS: Final = frozenset(
    {
        "dcgm-exporter",
        "gpu-feature-discovery",
        "gpu-kubelet-plugin",
        "nv-fabricmanager",
        "nv-hostengine",
        "nvidia-cuda-mps-control",
        "nvidia-cuda-mps-server",
        "nvidia-device-plugin",
        "nvidia-gridd",
        "nvidia-imex",
        "nvidia-persistenced",
        "nvidia-powerd",
        "nvidia-smi",
    }
)


class Process(NamedTuple):
    pid: int
    started: int
    """In clock ticks since the boot."""


def boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def living(pid: int) -> Process | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    # A process whose first thread has ended shows as a zombie while its others run.
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None
    return Process(pid, int(fields[19]))


def nvidia_program(pid: int) -> str | None:
    """Which of NVIDIA's own it runs. It goes by the file, since a process can call itself anything."""
    with suppress(OSError):
        program = Path(f"/proc/{pid}/exe")
        name = program.readlink().name.removesuffix(" (deleted)")
        if name in _NVIDIAS and program.stat().st_uid in (0, os.geteuid()):
            return name
    return None


def is_work(pid: int) -> bool:
    """NVIDIA's own programs keep every card's file open, and are no tenant."""
    return nvidia_program(pid) is None


def is_spared(pid: int) -> bool:
    return pid <= 1 or pid == os.getpid() or not is_work(pid)


def send(process: Process, number: signal.Signals) -> bool:
    """False if it has gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        # The handle stays with this process, whoever is given its id next.
        handle = os.open(f"/proc/{process.pid}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            if living(process.pid) == process:
                signal.pidfd_send_signal(handle, number)
                return True
        finally:
            os.close(handle)
    return False
