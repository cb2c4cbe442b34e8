"""Acceptance checks and probes: the operator's commands, run inside a job's walls and waited for."""

import logging
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Final

from tenure.drivers.local.run import Entry, entries
from tenure.drivers.local.spawn import encode, spawn
from tenure.drivers.local.supervisor.plan import Plan
from tenure.drivers.local.supervisor.record import log_name
from tenure.engine.messages import Judged
from tenure.model.time import MINUTE, SECOND, format_duration

CHECK_TIMEOUT = 10 * MINUTE

_AT_ONCE: Final = 4
_LONGEST_PAUSE: Final = 10 * MINUTE
_STUCK: Final = 5 * SECOND

_log = logging.getLogger(__name__)


class NoAnswerError(Exception):
    """The command did not run to an exit of its own."""


def exit_code(plan: Plan, abandoned: threading.Event | None = None) -> int:
    folder, limit = Path(plan["folder"]), plan["limit"] or 0
    try:
        said = _wait(plan, limit + _STUCK, abandoned)
        *_, (kind, _, words) = entries(folder, 0)[0] or [Entry("", 0, [])]
        if kind != "exited":
            raise NoAnswerError(f"its supervisor failed: {said!r}")
        if words[1] == "limit":
            raise NoAnswerError(f"it took more than {format_duration(limit)}")
        if words[2] is None:
            raise NoAnswerError(f"it did not start: {(folder / log_name(0)).read_bytes()[-500:]!r}")
        if (code := int(words[2])) < 0:
            raise NoAnswerError(f"signal {-code} ended it")
        return code
    except OSError as error:
        raise NoAnswerError(str(error)) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _wait(plan: Plan, patience: int, abandoned: threading.Event | None) -> bytes:
    process = spawn("supervise")
    instructions: bytes | None = encode(plan)
    for _ in range(0, patience, 100):
        with suppress(TimeoutExpired):
            return process.communicate(instructions, 0.1)[0][-500:]
        instructions = None
        if abandoned and abandoned.is_set():
            break
    process.terminate()
    threading.Thread(target=process.communicate, daemon=True).start()
    raise NoAnswerError("it could not be stopped in time")


class Checks:
    """Runs each check until it gives a verdict, or the term ends."""

    def __init__(
        self, tell: Callable[[Judged], None], later: Callable[[int, Callable[[], None]], None]
    ) -> None:
        self._tell, self._later = tell, later
        self._closed = threading.Event()
        self._pool = ThreadPoolExecutor(_AT_ONCE, "tenure-check")
        self._open: set[str] = set()

    def judge(self, job: str, plan: Callable[[], Plan]) -> None:
        if job not in self._open:
            self._open.add(job)
            self._begin(job, plan, SECOND)

    def _begin(self, job: str, plan: Callable[[], Plan], pause: int) -> None:
        self._pool.submit(self._try, job, plan, pause)

    def _try(self, job: str, plan: Callable[[], Plan], pause: int) -> None:
        try:
            code = exit_code(plan(), self._closed)
        except NoAnswerError as error:
            if not self._closed.is_set():
                _log.warning("No verdict on %r: %s. Trying again in %s.", job, error, format_duration(pause))
                self._later(pause, lambda: self._begin(job, plan, min(pause * 2, _LONGEST_PAUSE)))
            return
        self._open.discard(job)
        self._tell(Judged(job, "rejected" if code else "accepted", "check"))

    def close(self) -> None:
        self._closed.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
