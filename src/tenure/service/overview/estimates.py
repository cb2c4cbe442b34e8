"""One forecast for all who look at the queue. It is made behind their backs, and seldom if it is costly."""

import asyncio
import io
import logging
import pickle
import time
from collections.abc import Collection
from datetime import datetime
from typing import Final, NamedTuple

from tenure.client.wire.overview import Queue
from tenure.engine.engine import Engine
from tenure.engine.state import State
from tenure.model.time import to_datetime
from tenure.service.calls import UnavailableError
from tenure.service.forecast import first_starts
from tenure.service.leader import Leader
from tenure.service.names import qualified
from tenure.service.overview.sharing import REST, Meter
from tenure.service.service import Service

MOST_JOBS: Final = 10_000
"""With more that are not over, the copy would hold up the leader too long to be made again and again."""
_FRESH_S: Final = 5
_PATIENCE_S: Final = 0.5

_log = logging.getLogger(__name__)


class Forecast(NamedTuple):
    made: datetime | None
    starts: dict[str, datetime | None]
    """For each job that it was asked about."""


class Estimates:
    def __init__(self, service: Service) -> None:
        self._service, self._last = service, Forecast(None, {})
        self._wanted: set[str] = set()
        self._making: asyncio.Task[None] | None = None
        self._rests_until = self._fresh_until = 0.0

    async def added_to(self, page: Queue) -> Queue:
        names = [qualified(each.tenant, each.name) for each in page.items]
        self._wanted.update(names)
        if not self._making and not self._serves(names) and time.monotonic() >= self._rests_until:
            self._making = asyncio.create_task(self._make())
            await asyncio.wait([self._making], timeout=_PATIENCE_S)
        made, starts = self._last
        items = [
            each.model_copy(update={"estimate": starts.get(name)})
            for name, each in zip(names, page.items, strict=True)
        ]
        # One that covers none of them was made for somebody else, which is not for this caller to know.
        made = made if any(name in starts for name in names) else None
        return page.model_copy(
            update={"items": items, "estimated": made, "estimating": not self._serves(names)}
        )

    def _serves(self, names: Collection[str]) -> bool:
        fresh = time.monotonic() < self._fresh_until
        return all(fresh and name in self._last.starts for name in names)

    async def _make(self) -> None:
        meter, names, self._wanted = Meter(self._service), self._wanted, set()
        try:
            copy = await meter.read(_copy)
            self._last = (
                await meter.aside(_forecast, copy, names) if copy else Forecast(None, dict.fromkeys(names))
            )
            self._fresh_until = time.monotonic() + max(_FRESH_S, REST * meter.seconds)
        except UnavailableError:
            pass
        except Exception:
            _log.exception("a forecast failed")
        finally:
            self._making, self._rests_until = None, time.monotonic() + REST * meter.seconds


def _copy(leader: Leader) -> bytes | None:
    state = leader.state
    if state.observed or len(state.jobs) > MOST_JOBS:
        return None
    return pickle.dumps(state, pickle.HIGHEST_PROTOCOL)


class _Yielding(io.BytesIO):
    """Unpickling lets other threads run only where it calls Python code, as it does here for each frame."""

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size)


def _forecast(copy: bytes, names: set[str]) -> Forecast:
    state: State = pickle.load(_Yielding(copy))
    made = to_datetime(state.now)
    starts = first_starts(Engine(state, state.now, on_a_copy=True), names)
    return Forecast(made, dict.fromkeys(names) | {name: to_datetime(run.at) for name, run in starts.items()})
