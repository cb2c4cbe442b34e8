"""Lets a job say how far it is, and learn that it must leave.

    progress.start(total=1000)                  # or, after loading a checkpoint: progress.restore(done)
    for done in range(1, 1001):
        work()
        progress.update(done)
        if progress.notice():
            with progress.checkpoint(done):
                save()
            sys.exit(0)                         # it is queued again
    progress.finish()

This file needs only Python 3.8 and can be copied beside a script. Outside Tenure it does nothing. It never
raises and never waits: a report that cannot be written is dropped.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, SupportsFloat

__all__ = ["Notice", "checkpoint", "finish", "notice", "restore", "start", "update"]

_UPDATE_SECONDS = 1.0
_NO_WAITING = getattr(os, "O_NONBLOCK", 0)

_updated = float("-inf")
_notice: Notice | None = None


class Notice(NamedTuple):
    stop_at: float
    """When the job will be killed, in seconds since 1970."""

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.stop_at - time.time())


def start(total: SupportsFloat | None = None) -> None:
    """Start-up is over. `total` is all the work, in units of the job's choosing."""
    _report("start", total=total)


def restore(done: SupportsFloat | None = None, total: SupportsFloat | None = None) -> None:
    """A checkpoint has been loaded, and work goes on from `done`."""
    _report("restore", done=done, total=total)


def update(done: SupportsFloat, total: SupportsFloat | None = None) -> None:
    """Some work is done. It writes once a second at most, so call it as often as you like."""
    global _updated
    if time.monotonic() - _updated >= _UPDATE_SECONDS:
        _updated = time.monotonic()
        _report("progress", done=done, total=total)


@contextmanager
def checkpoint(done: SupportsFloat | None = None) -> Iterator[None]:
    """Goes around the writing of a checkpoint. If the block raises, no checkpoint is reported."""
    began = time.monotonic()
    _report("checkpointing", done=done)
    try:
        yield
    except BaseException:
        _report("progress", done=done)
        raise
    _report("checkpoint", done=done, took=round(time.monotonic() - began, 3))


def finish(done: SupportsFloat | None = None) -> None:
    """All the work is done and saved. A job that has seen a notice is run again unless it says this."""
    _report("finish", done=done)


def notice() -> Notice | None:
    """The notice that the job has been given, if any. Cheap enough to ask at every step."""
    global _notice
    if path := os.environ.get("TENURE_NOTICE"):
        with suppress(Exception):
            file = os.open(path, os.O_RDONLY | _NO_WAITING)
            try:
                found = Notice(float(json.loads(os.read(file, 4096))["stop_at"]))
            finally:
                os.close(file)
            if found != _notice:
                _notice = found
                _report("notice", stop_at=found.stop_at)
    return _notice


def _report(event: str, **numbers: SupportsFloat | None) -> None:
    if not (path := os.environ.get("TENURE_PROGRESS")):
        return
    job = os.environ.get("TENURE_JOB") or os.environ.get("SLURM_JOB_ID")
    line: dict[str, object] = {"t": round(time.time(), 3), "job": job, "event": event}
    for key, value in numbers.items():
        with suppress(Exception):
            if value is not None and 0 <= (number := float(value)) < 1e18:
                line[key] = int(number) if number.is_integer() else number
    with suppress(Exception):
        file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | _NO_WAITING, 0o666)
        try:
            os.write(file, f"{json.dumps(line)}\n".encode())
        finally:
            os.close(file)
