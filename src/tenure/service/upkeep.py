"""A leader's housekeeping, kept off its own thread as far as it can be."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from tenure.ledger import Lease
from tenure.ledger.rows import Batch, DeposedError, LedgerUnavailableError
from tenure.model.time import DAY
from tenure.service.leader import Leader
from tenure.service.snapshots import Snapshots

KEYS_LAST: Final = 7 * DAY
_FORGET_EVERY_S: Final = 600
_SNAPSHOT_EVERY: Final = 25_000
"""Events, at the least. A snapshot costs in proportion to the jobs that are not over."""
_LONGEST_TAKEOVER_S: Final = 300

_log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, lease: Lease, snapshots: Snapshots, last_snapshot: int) -> None:
        self._lease, self._snapshots, self._last_snapshot = lease, snapshots, last_snapshot
        self._forgot_at = float("-inf")

    @contextmanager
    def showing_life(self) -> Iterator[None]:
        """A takeover with many jobs may last longer than a standby waits for a heartbeat."""
        done = threading.Event()

        def beat() -> None:
            for _ in range(_LONGEST_TAKEOVER_S):
                if done.wait(1):
                    return
                self._lease.commit(Batch(self._lease.horizon))

        thread = _aside("a heartbeat", beat)
        try:
            yield
        finally:
            done.set()
            thread.join()

    def after_a_turn(self, leader: Leader) -> None:
        records = leader.records
        if records.size - self._last_snapshot >= max(_SNAPSHOT_EVERY, 4 * len(records.state.jobs)):
            leader.commit()  # A snapshot may not be ahead of the horizon.
            self._last_snapshot, snapshot = records.size, self._snapshots.of(records)
            _aside("a snapshot", lambda: self._lease.save_snapshot(snapshot))
        if time.monotonic() - self._forgot_at >= _FORGET_EVERY_S:
            self._forgot_at, before = time.monotonic(), records.state.now - KEYS_LAST
            _aside("forgetting old keys", lambda: self._lease.forget_replies(before))


def _aside(what: str, work: Callable[[], None]) -> threading.Thread:
    def attempt() -> None:
        try:
            work()
        except (LedgerUnavailableError, DeposedError) as error:
            _log.warning("%s failed", what, extra={"cause": str(error)})

    thread = threading.Thread(target=attempt, name=what, daemon=True)
    thread.start()
    return thread
