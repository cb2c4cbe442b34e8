"""Workloads that were refused or turned away, and when each may be submitted again."""

import time
from dataclasses import dataclass, field
from typing import Final

from tenure.drivers.protocol import Workload

FIRST_PAUSE_S = 30.0
"""It doubles each time."""

_LONGEST_PAUSE_S: Final = 3600.0


@dataclass
class Setback:
    until: float = 0
    length: float = 0
    hosts: set[str] = field(default_factory=set)
    """Those that the scheduler would not bind it to."""


class Setbacks:
    """A controller makes its pods again after each, so they are remembered for longer than the pods."""

    def __init__(self) -> None:
        self._all: dict[Workload, Setback] = {}

    def of(self, workload: Workload) -> Setback:
        return self._all.get(workload) or Setback()

    def add(self, workload: Workload, host: str | None = None) -> None:
        own = self.pause(
            workload, length := min(_LONGEST_PAUSE_S, 2 * self.of(workload).length or FIRST_PAUSE_S)
        )
        own.length = length
        own.hosts.update(filter(None, [host]))

    def pause(self, workload: Workload, seconds: float) -> Setback:
        now, own = time.monotonic(), self._all.pop(workload, None) or Setback()
        own.until, self._all[workload] = now + seconds, own
        while self._all[oldest := next(iter(self._all))].until + _LONGEST_PAUSE_S < now:
            del self._all[oldest]
        return own

    def clear(self, workload: Workload) -> None:
        self._all.pop(workload, None)

    def end_pauses(self) -> list[Workload]:
        """New terms may admit what was refused. They do nothing for what the scheduler turned away."""
        now = time.monotonic()
        paused = [workload for workload, own in self._all.items() if own.until > now and not own.hosts]
        for workload in paused:
            self._all[workload].until = now
        return paused
