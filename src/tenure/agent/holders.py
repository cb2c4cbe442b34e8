"""Which processes work on a real GPU, surely enough to end them, even while NVML hangs."""

import time
from collections.abc import Collection
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Final

import pynvml as nv  # type: ignore[import-untyped]

from tenure.agent import library
from tenure.agent.background import begin
from tenure.agent.linux import Linux
from tenure.agent.machine import MachineError
from tenure.agent.processes import is_work

PATIENCE_S: Final = 2.0
"""With NVML, before going on without it."""

_KEEPS_S: Final = 30.0


class Holders:
    def __init__(self, linux: Linux) -> None:
        self._linux = linux
        self._asking: Future[None] | None = None
        self._told: tuple[float, dict[str, tuple[int, set[int]]]] = 0, {}
        """When NVML last answered; and each card's minor number and the processes with a context on it."""

    def of(self, uuids: Collection[str]) -> set[int]:
        asked = time.monotonic()
        if not self._asking or self._asking.done():
            self._asking = begin(self._ask)
            wait([self._asking], PATIENCE_S)
        # Where NVML is merely slow, its answer serves the next call.
        at, told = self._told
        told = {uuid: told[uuid] for uuid in uuids if uuid in told and asked - at < _KEEPS_S}
        driven = {uuid: card.minor for uuid, card in self._linux.driven().items() if uuid in uuids}
        minors = {*driven.values(), *(minor for minor, _ in told.values())}
        working = {pid for _, pids in told.values() for pid in pids}
        files = self._linux.open_files()
        holding = {pid: its for pid, its in files.minors.items() if its & minors and is_work(pid)}
        # A program may open every card's file and work on one, so a neighbour's files prove nothing.
        sure = {pid for pid, its in holding.items() if pid in working or its <= minors}
        answered = at >= asked and driven.keys() <= told.keys()
        if not sure and not answered and (holding or not minors):
            raise MachineError("NVML does not say who works on its GPUs")
        if not sure and (working - files.minors.keys() or not files.whole):
            raise MachineError("it cannot see every process. Run it as root, in the host's process namespace")
        return sure

    def _ask(self) -> None:
        told = {}
        with library.session():
            for uuid, handle in library.handles().items():
                with suppress(nv.NVMLError):
                    told[uuid] = nv.nvmlDeviceGetMinorNumber(handle), library.workers(handle)
        self._told = time.monotonic(), told
