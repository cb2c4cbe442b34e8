"""The thread that leads or stands by. Only it touches the engine, so others queue what they ask of it.

All that is asked during one commit shares the next, which is what makes many small writes cheap. A leader
that cannot commit forgets all that it knows and stands by again, so a failed write is one more crash.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import closing
from typing import Any, Final

from tenure.drivers.fabric import FabricDriver
from tenure.drivers.protocol import Driver, Seen, UnreachableError
from tenure.engine.authority import LEDGER
from tenure.engine.messages import PrerequisiteSeen
from tenure.ledger import Lease, Ledger
from tenure.ledger.rows import DeposedError, LedgerUnavailableError
from tenure.model.events import Provenance, Standing
from tenure.model.time import SECOND, wall_clock
from tenure.service.asks import Answers, Ask
from tenure.service.calls import UnavailableError
from tenure.service.fabrics.fabrics import Fabrics
from tenure.service.fabrics.term import Term
from tenure.service.journal import Journal
from tenure.service.leader import Leader
from tenure.service.observer.driver import ObservingDriver
from tenure.service.observer.observer import Observer
from tenure.service.periods import Cadence
from tenure.service.prerequisites import Prerequisites
from tenure.service.records import Records
from tenure.service.snapshots import Snapshots
from tenure.service.upkeep import Upkeep

_TICK_S: Final = 0.05
_BEAT_S: Final = 0.5
_STANDBY_S: Final = 0.25
_AFTER_A_FAILURE_S: Final = 1.0
_MOST_AT_ONCE: Final = 200
_MOST_QUEUED: Final = 10_000

_log = logging.getLogger(__name__)


class Loop:
    def __init__(
        self,
        ledger: Ledger,
        driver: Driver,
        fabrics: Mapping[str, FabricDriver],
        snapshots: Snapshots,
        begin: Callable[[Journal], None],
        *,
        address: str,
        cadence: Cadence,
    ) -> None:
        """`begin` is called with each term's journal before anything else is recorded."""
        self._ledger, self._driver, self._snapshots, self._begin = ledger, driver, snapshots, begin
        self._fabrics, self._address, self._cadence = fabrics, address, cadence
        self.leader: Leader | None = None
        self.commit_seconds: Callable[[float], None] = lambda _: None
        self._unavailable = UnavailableError("it is starting")
        self._asks: deque[Ask] = deque()
        self._lock, self._woken, self._stopping = threading.Lock(), threading.Event(), threading.Event()
        self.has_a_role = threading.Event()
        self._unrecorded: list[Seen] = []
        self.thread = threading.Thread(target=self._run, name="leader", daemon=True)

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()
        if self.thread.is_alive():
            self.thread.join()

    def leading(self) -> Leader:
        if not (leader := self.leader):
            raise UnavailableError(self._unavailable.cause, self._unavailable.leader)
        return leader

    def ask(self, ask: Ask) -> Future[Any]:
        with self._lock:
            self.leading()
            if len(self._asks) >= _MOST_QUEUED:
                raise UnavailableError("it has too much to do")
            self._asks.append(ask)
        self._woken.set()
        return ask.answer

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._stand_by()
            except DeposedError:
                _log.warning("another replica has taken over")
            except LedgerUnavailableError as error:
                if self._unavailable.cause != (cause := "the ledger takes no writes"):
                    _log.error(cause, extra={"cause": str(error)})
                self._unavailable = UnavailableError(cause)
                self._unrecorded = self._unrecorded or [
                    Seen(wall_clock(), PrerequisiteSeen(LEDGER, Standing.FAILED))
                ]
                self._stopping.wait(_AFTER_A_FAILURE_S)
            except UnreachableError as error:
                if self._unavailable.cause != str(error):
                    _log.error("nobody can lead", extra={"cause": str(error)})
                self._unavailable = UnavailableError(str(error))
                self._stopping.wait(_AFTER_A_FAILURE_S)
            except Exception:
                _log.exception("the leader failed, and starts again from the ledger")
                self._unavailable = UnavailableError("it failed, and is starting again")
                self._stopping.wait(_AFTER_A_FAILURE_S)

    def _stand_by(self) -> None:
        """Follows the ledger, so that there is little left to read when the lead comes free."""
        records = self._snapshots.newest(self._ledger)
        self._snapshot_at = records.size
        while not self._stopping.is_set():
            records.catch_up(self._ledger)
            if lease := self._ledger.try_to_lead(self._address):
                try:
                    return self._lead(lease, records)
                finally:
                    self._step_down(lease)
            self._unrecorded = []
            self._unavailable = UnavailableError("it stands by", self._ledger.leadership().address)
            self.has_a_role.set()
            self._stopping.wait(_STANDBY_S)
        return None

    def _lead(self, lease: Lease, records: Records) -> None:
        upkeep = Upkeep(lease, self._snapshots, self._snapshot_at)
        term, emulated = (
            Term(lambda work: self.ask(Ask(work))),
            self._driver.provenance is Provenance.EMULATED,
        )
        fabrics = Fabrics(self._fabrics, term, lease.epoch, self._woken.set, emulated=emulated)
        with closing(Prerequisites(self._driver, self._woken.set)) as prerequisites, closing(fabrics):
            with upkeep.showing_life():
                self._driver.open(self._woken.set)
                records.catch_up(self._ledger)
                self._begin(journal := Journal(self._ledger, lease, records))
                leader = (Observer if isinstance(self._driver, ObservingDriver) else Leader)(
                    journal, self._driver, prerequisites, fabrics, self._cadence, self._unrecorded
                )
            self._beat_at = float("-inf")
            self._commit(leader)
            self.leader, self._unrecorded = leader, []
            self.has_a_role.set()
            _log.info("leading", extra={"epoch": records.state.epoch, "events": records.size})
            while not self._stopping.is_set():
                if not self._asks:
                    self._woken.wait(min(_TICK_S, max(0, leader.next_wake() - wall_clock()) / SECOND))
                self._woken.clear()
                self._turn(leader)
                upkeep.after_a_turn(leader)

    def _step_down(self, lease: Lease) -> None:
        with self._lock:
            if self.leader:
                self._unavailable = UnavailableError("it no longer leads")
            self.leader, asks, self._asks = None, self._asks, deque()
        for ask in asks:
            if ask.answer.set_running_or_notify_cancel():
                ask.answer.set_exception(UnavailableError(self._unavailable.cause))
        self._driver.close()
        lease.release()

    def _turn(self, leader: Leader) -> None:
        asks = [self._asks.popleft() for _ in range(min(len(self._asks), _MOST_AT_ONCE))]
        asks = [each for each in asks if each.answer.set_running_or_notify_cancel()]
        try:
            answers = Answers(leader, asks)
            leader.catch_up()
            outcomes = [answers.to(each) for each in asks]
            if leader.has_news or time.monotonic() - self._beat_at >= _BEAT_S:
                self._commit(leader)
        except Exception:
            for ask in asks:
                ask.answer.set_exception(
                    UnavailableError("it stopped leading, and may have stored the request")
                )
            raise
        for ask, outcome in zip(asks, outcomes, strict=True):
            (ask.answer.set_exception if isinstance(outcome, Exception) else ask.answer.set_result)(outcome)

    def _commit(self, leader: Leader) -> None:
        began = time.monotonic()
        leader.commit()
        self.commit_seconds(time.monotonic() - began)
        if began - self._beat_at >= _BEAT_S:
            self._beat_at = began
            self._driver.renew()
