"""Slow questions, asked off the event loop: once at a time for each key, and remembered briefly."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")


class Answers(Generic[T]):
    """Belongs to one event loop. An error is not remembered."""

    def __init__(
        self,
        name: str,
        *,
        threads: int,
        kept_s: float,
        most_kept: int = 50_000,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._kept_s, self._most_kept, self._clock = kept_s, most_kept, clock
        self._threads = ThreadPoolExecutor(threads, name)
        self._kept: OrderedDict[Hashable, tuple[T, float]] = OrderedDict()
        self.asking: dict[Hashable, asyncio.Task[T]] = {}

    def has(self, key: Hashable) -> bool:
        return key in self._kept and self._clock() - self._kept[key][1] < self._kept_s

    def last(self, key: Hashable) -> T | None:
        """However old it is."""
        return self._kept[key][0] if key in self._kept else None

    async def get(self, key: Hashable, ask: Callable[[], T]) -> T:
        if self.has(key):
            return self._kept[key][0]
        if key not in self.asking:
            self.asking[key] = asyncio.create_task(self._ask(key, ask))
        return await asyncio.shield(self.asking[key])

    def put(self, key: Hashable, answer: T) -> None:
        self._kept[key] = answer, self._clock()
        self._kept.move_to_end(key)
        if len(self._kept) > self._most_kept:
            self._kept.popitem(last=False)

    async def _ask(self, key: Hashable, ask: Callable[[], T]) -> T:
        try:
            answer = await asyncio.wrap_future(self._threads.submit(ask))
        finally:
            del self.asking[key]
        # What was put there meanwhile is newer.
        if not self.has(key):
            self.put(key, answer)
        return self._kept[key][0]
