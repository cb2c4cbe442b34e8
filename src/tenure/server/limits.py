"""How often, and how many at once."""

import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Final

from tenure.server.problems import too_many

_BURST_S: Final = 2


class Rate:
    """A token bucket for each key, stored as the time at which it will be full again."""

    def __init__(
        self, per_second: float, clock: Callable[[], float] = time.monotonic, most_keys: int = 50_000
    ) -> None:
        self._per_second, self._clock, self._most_keys = per_second, clock, most_keys
        self._cost_s = 1 / per_second if per_second else 0
        self._slack_s = max(0, _BURST_S - self._cost_s)
        self._full_at: OrderedDict[Hashable, float] = OrderedDict()

    def check(self, key: Hashable) -> float:
        """Raises if the bucket is empty, takes nothing, and says when it will be full."""
        now = self._clock()
        full_at = max(now, self._full_at.get(key, now))
        if (wait_s := full_at - now - self._slack_s) > 1e-6:
            raise too_many(
                "rate_limited", f"over the limit of {self._per_second:g} requests a second", wait_s
            )
        return full_at

    def take(self, key: Hashable) -> None:
        self._full_at[key] = self.check(key) + self._cost_s
        self._full_at.move_to_end(key)
        if len(self._full_at) > self._most_keys:
            self._full_at.popitem(last=False)


class Slots:
    def __init__(self, most: int, what: str) -> None:
        self._most, self._what = most, what
        self._held: Counter[Hashable] = Counter()

    @contextmanager
    def holding(self, key: Hashable) -> Iterator[None]:
        if self._held[key] >= self._most:
            raise too_many("too_many_at_once", f"over the limit of {self._most} {self._what} at once")
        self._held[key] += 1
        try:
            yield
        finally:
            self._held[key] -= 1
            if not self._held[key]:
                del self._held[key]
