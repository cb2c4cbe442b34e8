"""NVIDIA's programs that list the cards once, and keep them open. Ending one has it started afresh."""

import signal
from collections.abc import Collection, Iterable

from tenure.agent import processes
from tenure.agent.complaints import log
from tenure.agent.linux import Linux


class Restarts:
    def __init__(self, linux: Linux, programs: Collection[str]) -> None:
        """`programs` are those that something, such as the kubelet, starts again."""
        self._linux, self.programs = linux, frozenset(programs)
        self._listed: set[str] | None = None
        """The cards that they are taken to know of."""

    def let_go(self, uuid: str, holders: Iterable[int]) -> None:
        """For a card that is draining, which they will not find when they are back."""
        if self._end(holders) and self._listed:
            self._listed.discard(uuid)

    def follow(self, uuids: Collection[str]) -> None:
        """Takes the cards that NVML lists now."""
        if self.programs and self._listed is not None and set(uuids) - self._listed:
            self._end(self._linux.pids())
        self._listed = set(uuids)

    def _end(self, pids: Iterable[int]) -> bool:
        ended = False
        for pid in pids:
            process, program = processes.living(pid), processes.nvidia_program(pid)
            if process and program in self.programs and processes.send(process, signal.SIGTERM):
                log.info("ended, to be restarted", extra={"program": program, "pid": pid})
                ended = True
        return ended
