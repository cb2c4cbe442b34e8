"""The simulated world's clock, and what it has to tell the engine."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any

from tenure.engine.messages import Observation
from tenure.model.time import FOREVER, Instant


class Agenda:
    def __init__(self, now: Instant) -> None:
        self.now = now
        self.news: list[Observation] = []
        self._heap: list[tuple[Instant, int, int, Callable[..., object], tuple[Any, ...]]] = []
        self._order = count()

    def at(
        self, when: Instant, action: Callable[..., object], *arguments: object, late: bool = False
    ) -> None:
        """Within an instant, applications act before faults and people, who are `late`."""
        heappush(self._heap, (when, late, next(self._order), action, arguments))

    def next(self) -> Instant:
        return self._heap[0][0] if self._heap else FOREVER

    def run(self) -> None:
        heap, now = self._heap, self.now
        while heap and heap[0][0] <= now:
            _, _, _, action, arguments = heappop(heap)
            action(*arguments)

    def drop_late(self) -> None:
        self._heap = sorted(each for each in self._heap if not each[1])
