"""What is costly to make is made once for all who ask, and the more seldom the more it costs."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from tenure.service.leader import Leader
from tenure.service.service import Service

T = TypeVar("T")
R = TypeVar("R")

REST: Final = 10
"""A view is not made again for this many times the processor time that it took."""
_FRESH_S: Final = 1
_TURN_S: Final = 0.01
_MOST_KEPT: Final = 256


class Meter:
    """Gets work done, and adds up its processor time."""

    def __init__(self, service: Service) -> None:
        self._service, self.seconds = service, 0.0

    def _timed(self, work: Callable[..., T], *arguments: object) -> T:
        began = time.thread_time()
        try:
            return work(*arguments)
        finally:
            self.seconds += time.thread_time() - began

    async def read(self, work: Callable[[Leader], T]) -> T:
        return await self._service.read(lambda leader: self._timed(work, leader))

    async def aside(self, work: Callable[..., T], *arguments: object) -> T:
        return await self._service.aside(lambda: self._timed(work, *arguments))

    async def read_each(self, work: Callable[[Leader, T], R | None], items: Iterable[T]) -> list[R]:
        """Over as many of the leader's turns as it takes, so that it decides in between."""
        rest, found = list(items)[::-1], list[R]()

        def some(leader: Leader) -> None:
            until = time.monotonic() + _TURN_S
            while rest:
                if (answer := work(leader, rest.pop())) is not None:
                    found.append(answer)
                if time.monotonic() >= until:
                    return

        while rest:
            await self.read(some)
        return found


@dataclass(slots=True)
class _Kept:
    task: asyncio.Task[Any]
    meter: Meter
    events: int
    began: float

    def serves(self, events: int) -> bool:
        if not self.task.done():
            return True
        if self.task.cancelled() or self.task.exception():
            return False
        age = time.monotonic() - self.began
        return age < REST * self.meter.seconds or (events == self.events and age < _FRESH_S)


class Shared:
    """For one event loop."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._kept: dict[Hashable, _Kept] = {}

    async def get(self, tenant: str | None, key: Hashable, make: Callable[[Meter], Awaitable[T]]) -> T:
        """A tenant's view ages by its own events alone, or its age would tell of the others'."""
        events, key = self._service.size(tenant), (tenant, key)
        kept = self._kept.pop(key, None)
        if not kept or not kept.serves(events):
            meter = Meter(self._service)
            kept = _Kept(asyncio.ensure_future(make(meter)), meter, events, time.monotonic())
            stale = [old for old, each in self._kept.items() if not each.serves(each.events)]
            for old in stale or list(self._kept)[:-_MOST_KEPT]:
                del self._kept[old]
        self._kept[key] = kept
        # One who hangs up must not take it from the others.
        view: T = await asyncio.shield(kept.task)
        return view
