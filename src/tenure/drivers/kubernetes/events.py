"""Events, which `kubectl describe` shows. The ledger is the record, so one of these may be lost."""

import logging
import secrets
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from tenure.drivers.kubernetes.api import Api, ApiError
from tenure.drivers.kubernetes.objects import BatchJob, Metadata, Pod
from tenure.model.time import SECOND, format_instant, wall_clock

_MOST_QUEUED: Final = 2000
_LONGEST_MESSAGE: Final = 1000

_log = logging.getLogger(__name__)


class Events:
    def __init__(self, api: Api) -> None:
        self._api, self._thread = api, ThreadPoolExecutor(1, "kubernetes-events")
        self._warnings: deque[Callable[[], None]] = deque(maxlen=_MOST_QUEUED)
        self._others: deque[Callable[[], None]] = deque(maxlen=_MOST_QUEUED)
        self._trouble = ""

    def close(self) -> None:
        self._warnings.clear()
        self._others.clear()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def say(self, about: Pod | BatchJob, reason: str, message: str, *, warning: bool = False) -> None:
        kind = ("v1", "Pod") if isinstance(about, Pod) else ("batch/v1", "Job")
        queue = self._warnings if warning else self._others
        queue.append(lambda: self._send(kind, about.metadata, reason, message, warning))
        try:
            self._thread.submit(self._send_the_next)
        except RuntimeError:  # The term is over.
            queue.clear()

    def _send_the_next(self) -> None:
        if queue := self._warnings or self._others:
            queue.popleft()()

    def _send(self, kind: tuple[str, str], about: Metadata, reason: str, message: str, warning: bool) -> None:
        now = format_instant(wall_clock() // SECOND * SECOND)
        involved = {"apiVersion": kind[0], "kind": kind[1], "name": about.name, "uid": about.uid}
        event = {
            "metadata": {"name": f"{about.name[:200].rstrip('.-')}.{secrets.token_hex(8)}"},
            "involvedObject": involved | {"namespace": about.namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "source": {"component": "tenure"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            self._api.call("POST", f"/api/v1/namespaces/{about.namespace}/events", event)
        except ApiError as error:
            if self._trouble != (trouble := str(error.status)):
                _log.warning("an Event could not be written", extra={"cause": str(error)})
            self._trouble = trouble
