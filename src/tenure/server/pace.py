"""How often pods should call when they have no news, so that thousands of them do not swamp the server."""

import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Final

_CALLS_A_SECOND: Final = 100
_LEAST_S: Final = 5
_MOST_S: Final = 120


class Pace:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._heard: OrderedDict[str, float] = OrderedDict()

    def after(self, pod: str) -> int:
        """Seconds until its next call."""
        now = self._heard[pod] = self._clock()
        self._heard.move_to_end(pod)
        while now - next(iter(self._heard.values())) > 2 * _MOST_S:
            self._heard.popitem(last=False)
        return min(_MOST_S, max(_LEAST_S, len(self._heard) // _CALLS_A_SECOND))
