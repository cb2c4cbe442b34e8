"""How a site's own prerequisites stand. With no answer, or an old one, a prerequisite is unverifiable."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Final

from tenure.drivers.protocol import Driver
from tenure.engine.messages import Observation, PrerequisiteSeen
from tenure.engine.state import State
from tenure.model.events import Standing
from tenure.model.pool import Prerequisite
from tenure.model.time import FOREVER, SECOND, Instant

PROBE_WITHIN: Final = 10 * SECOND
_FIRST_ANSWERS_S: Final = 2


class Prerequisites:
    def __init__(self, driver: Driver, wake: Callable[[], None]) -> None:
        self._driver, self._wake = driver, wake
        self._threads = ThreadPoolExecutor(32, "probe")
        self._asked: dict[Prerequisite, Instant] = {}
        self._running: dict[Prerequisite, Future[Standing]] = {}
        self._answers: dict[Prerequisite, tuple[Standing, Instant]] = {}

    def begin(self, state: State, now: Instant) -> None:
        """Waits a moment for each probe, so that a restart need not close what still holds."""
        self.news(state, now)
        wait(self._running.values(), _FIRST_ANSWERS_S)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def news(self, state: State, now: Instant) -> list[Observation]:
        found = ((each.name, self._standing(each, state, now)) for each in state.site.pool.prerequisites)
        return [PrerequisiteSeen(name, standing) for name, standing in found]

    def _standing(self, prerequisite: Prerequisite, state: State, now: Instant) -> Standing:
        if prerequisite.probe:
            standing, until = self._probed(prerequisite, now)
        elif attested := state.attested.get(prerequisite.name):
            standing, until = attested.standing, attested.until
        else:
            return Standing.UNVERIFIABLE
        return standing if now < until else Standing.UNVERIFIABLE

    def _probed(self, each: Prerequisite, now: Instant) -> tuple[Standing, Instant]:
        if each in self._running:
            if self._running[each].done():
                probe = self._running.pop(each)
                standing = Standing.UNVERIFIABLE if probe.exception() else probe.result()
                self._answers[each] = standing, self._asked[each] + each.valid_for
        elif now >= self._asked.get(each, -FOREVER) + each.every:
            self._asked[each] = now
            self._running[each] = self._threads.submit(self._driver.probe, each.probe, PROBE_WITHIN)
            self._running[each].add_done_callback(lambda _: self._wake())
        return self._answers.get(each, (Standing.UNVERIFIABLE, FOREVER))
