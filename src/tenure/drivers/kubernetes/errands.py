"""Writes are made off the leader's thread. Whoever wants one asks again and again, until it has been made."""

import logging
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future, wait
from typing import Final

from tenure.drivers.kubernetes.api import ApiError
from tenure.drivers.kubernetes.writes import GONE

_AGAIN_S: Final = 1.0
_LONGEST_PAUSE_S: Final = 30.0

_log = logging.getLogger(__name__)


def complain(error: BaseException | None) -> None:
    if error and not (isinstance(error, ApiError) and error.status in (*GONE, 429)):
        bug = None if isinstance(error, ApiError) else error
        _log.warning("a write to the cluster failed", extra={"cause": str(error)}, exc_info=bug)


class Errands:
    """Those of one owner, each under a key."""

    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self._begun: dict[Hashable, tuple[Future[object], float]] = {}

    def ensure(self, key: Hashable, write: Callable[[], object]) -> bool:
        """Whether it has been made. One that failed is tried again, as late as the server asks."""
        if begun := self._begun.get(key):
            if not begun[0].done():
                return False
            if not (error := self.failure(key)):
                return True
            asked = (error.retry_after or 0) if isinstance(error, ApiError) else 0
            if time.monotonic() < begun[1] + max(_AGAIN_S, min(asked, _LONGEST_PAUSE_S)):
                return False
            complain(error)
        self._begun[key] = self._threads.submit(write), time.monotonic()
        return False

    def failure(self, key: Hashable) -> BaseException | None:
        future = self._begun[key][0] if key in self._begun else None
        return future.exception() if future and future.done() and not future.cancelled() else None

    @property
    def started(self) -> bool:
        return any(each.running() or each.done() for each, _ in self._begun.values())

    def call_off(self) -> bool:
        """Those that have not started never will. True if that is all of them."""
        return all([each.cancel() for each, _ in self._begun.values()])  # noqa: C419

    def wait(self, seconds: float) -> None:
        wait([each for each, _ in self._begun.values() if not each.cancelled()], seconds)
