"""What a waiting pod is told in its Events: why, and until when. Nothing that `why` would withhold."""

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Final

from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.workloads import batch_job
from tenure.drivers.protocol import Workload
from tenure.engine.engine import Engine
from tenure.engine.stages import Stage
from tenure.engine.state import State
from tenure.evidence.tenant_events import own_part
from tenure.model.time import MINUTE, SECOND, Instant, format_instant
from tenure.service.forecast import first_starts
from tenure.service.snapshots import twin

if TYPE_CHECKING:
    from tenure.service.leader import Leader

_EVERY_S: Final = 1.0
_SCAN_S: Final = 1e-4
"""The pause grows by this for each job, since each is looked at."""
_MOST_AT_ONCE: Final = 25
_MOST_PODS: Final = 16
"""Of one gang."""
_EVENTS_LAST_S: Final = 1800.0
"""A cluster keeps one for an hour, so it is said again."""
_FORECAST_EVERY_S: Final = 30.0
_MOST_FORECAST: Final = 10_000
"""With more jobs than this, copying the state would hold up the leader for seconds."""
_FORECAST_SHARE: Final = 0.02
"""Of the time, at most."""

_log = logging.getLogger(__name__)


class Voice:
    def __init__(self, leader: "Leader", cluster: Cluster) -> None:
        self._leader, self._cluster = leader, cluster
        self._said: dict[Workload, tuple[object, float]] = {}
        self._gathering: dict[Workload, float] = {}
        self._round: deque[str] = deque()
        self._spoke_at = self._may_forecast_at = self._forecast_at = 0.0
        self._estimates: Mapping[str, Instant | None] = {}

    def say(self, workload: Workload, reason: str, message: str, *, warning: bool = False) -> None:
        """Unless it has just been said to these very pods."""
        cluster, now = self._cluster, time.monotonic()
        pods = cluster.gated.of(workload)[:_MOST_PODS]
        gist, (last, at) = (message, [each.uid for each in pods]), self._said.get(workload, (None, 0.0))
        if gist != last or now > at + _EVENTS_LAST_S:
            self._said[workload] = gist, now
            for each in filter(None, (*pods, batch_job(cluster.view, workload))):
                cluster.events.say(each, reason, message, warning=warning)

    def gathering(self, workload: Workload, has: int, size: int) -> None:
        """A controller makes a gang's pods one after another, which is not worth a word."""
        if time.monotonic() >= self._gathering.setdefault(workload, time.monotonic()) + _EVERY_S:
            self.say(workload, "Gathering", f"It starts with its whole gang, and {has} of {size} pods exist.")

    def forget(self, workload: Workload) -> None:
        self._said.pop(workload, None)
        self._gathering.pop(workload, None)

    def turn(self, workloads: Mapping[str, Workload]) -> None:
        state, now = self._leader.state, time.monotonic()
        if now < self._spoke_at + _EVERY_S:
            return
        self._spoke_at = now
        waiting = [
            name
            for name in workloads
            if (job := state.jobs[name]).stage < Stage.READY and state.now >= job.submitted + SECOND
        ]
        new = [name for name in waiting if name not in self._estimates]
        if (
            waiting
            and len(state.jobs) <= _MOST_FORECAST
            and now >= self._may_forecast_at
            and (new or now >= self._forecast_at + _FORECAST_EVERY_S)
        ):
            self._forecast(waiting)
        self._spoke_at += _SCAN_S * len(workloads)
        if not self._round:
            self._round.extend(waiting)
        untold = (name for name in reversed(waiting) if workloads[name] not in self._said)
        self._round.extendleft(islice(untold, _MOST_AT_ONCE))
        for name in (self._round.popleft() for _ in range(min(len(self._round), _MOST_AT_ONCE))):
            if name in workloads and state.jobs[name].stage < Stage.READY:
                self.say(workloads[name], "Waiting", self._wait_in_words(name))

    def _wait_in_words(self, name: str) -> str:
        engine = self._leader.engine
        why = own_part(engine.runs.why(engine.allocator.tickets[name]))
        said = f"It waits as {name}, since {why.text}"
        if name not in self._estimates:
            return said
        if (at := self._estimates[name]) is None:
            return f"{said} No start can be estimated from the limits of the jobs ahead."
        return (
            f"{said} It should start by {format_instant(-(-at // MINUTE) * MINUTE)}, if nothing else arrives."
        )

    def _forecast(self, names: list[str]) -> None:
        began, self._may_forecast_at = time.monotonic(), float("inf")

        def forecast(state: State) -> None:
            try:
                starts = first_starts(Engine(state, state.now, on_a_copy=True), names)
                self._estimates = {name: starts[name].at if name in starts else None for name in names}
            except Exception:
                _log.exception("a forecast failed")
            self._forecast_at = time.monotonic()
            self._may_forecast_at = began + (self._forecast_at - began) / _FORECAST_SHARE

        threading.Thread(
            target=forecast, args=(twin(self._leader.state),), name="forecast", daemon=True
        ).start()
