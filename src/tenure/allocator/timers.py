"""Things to do at set times, in a fixed order."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Any, Final

from tenure.model.time import FOREVER, Instant

_NEVER_FROM: Final = FOREVER // 8
"""Times are often worked out from `FOREVER`, such as ten minutes before it."""


class Timers:
    def __init__(self) -> None:
        self.next: Instant = FOREVER
        self._heap: list[tuple[Instant, int, int, Callable[..., object], tuple[Any, ...]]] = []
        self._order = count()

    def at(self, when: Instant, action: Callable[..., object], *arguments: object, turn: int = 0) -> None:
        """Within an instant, a lower `turn` goes first, and then the one that was set first."""
        if when < _NEVER_FROM:
            heappush(self._heap, (when, turn, next(self._order), action, arguments))
            if when < self.next:
                self.next = when

    def fire(self, now: Instant) -> None:
        heap = self._heap
        while heap and heap[0][0] <= now:
            _, _, _, action, arguments = heappop(heap)
            action(*arguments)
        self.next = heap[0][0] if heap else FOREVER

    def drop(self, turn: int) -> None:
        self._heap[:] = [each for each in self._heap if each[1] != turn]
        heapify(self._heap)
        self.next = self._heap[0][0] if self._heap else FOREVER
