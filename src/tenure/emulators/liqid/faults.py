"""What lies in wait for a chosen write: a fault, or a gate that holds it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, Generic, NamedTuple, TypeVar

from tenure.model.time import Duration

CALLS: Final = ("edit", "attach", "detach", "reprogram", "cancel", "write")
"""The last stands for any of the others."""
REPLIES: Final = ("done", "dropped", "silent", "garbled", "error")

_T = TypeVar("_T")


class Fault(NamedTuple):
    """What becomes of a write and, apart from that, what its sender hears."""

    effect: str = "whole"
    """Or `none`, `refused`, `revoked`, `left-open`; or only `listed`, or only `plugged`."""
    reply: str = "done"
    """One of `REPLIES`, where `done` also stands for a true refusal; or `task`, or `vanishing-task`."""
    late: Duration | None = None
    switch: str | None = None


class Hold:
    """A gate for one write."""

    def __init__(self, lock: threading.Condition) -> None:
        self._lock = lock
        self.write: int | None = None
        """The number of the write that it caught."""
        self._passes: bool | None = None
        self._holding = False

    def catch(self, write: int, dead: Callable[[], bool]) -> bool:
        """For the write's own thread, which has the lock. Returns whether it was let go."""
        self.write, self._holding = write, True
        self._lock.notify_all()
        self._lock.wait_for(lambda: self._passes is not None or dead())
        self._holding = False
        self._lock.notify_all()
        return bool(self._passes)

    def wait(self, timeout: float = 60) -> None:
        """Returns once the write is held."""
        with self._lock:
            if not self._lock.wait_for(lambda: self.write, timeout):
                raise TimeoutError(f"no write came to the gate in {timeout} s")

    def go(self) -> None:
        self._open(True)

    def drop(self) -> None:
        """Closes the write's connection. If it was held before it was processed, it never is."""
        self._open(False)

    def _open(self, passes: bool) -> None:
        with self._lock:
            if self._passes is None:
                self._passes = passes
            self._lock.notify_all()
            # The write keeps the lock until its next wait, so on return the log shows what became of it.
            self._lock.wait_for(lambda: not self._holding)


@dataclass
class _Aim(Generic[_T]):
    call: str
    nth: int
    thing: _T


class Aimed(Generic[_T]):
    """A write meets one thing at most. Another that was aimed at it waits for the next."""

    def __init__(self) -> None:
        self.waiting: list[_Aim[_T]] = []

    def aim(self, call: str, nth: int, thing: _T) -> None:
        self.waiting.append(_Aim(call, nth, thing))

    def take(self, call: str) -> _T | None:
        matching = [each for each in self.waiting if each.call in (call, "write")]
        for each in matching:
            each.nth -= 1
        due = next((each for each in matching if each.nth <= 0), None)
        self.waiting = [each for each in self.waiting if each is not due]
        return due.thing if due else None
