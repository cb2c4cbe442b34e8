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
raises and never waits: a report that cannot be written is dropped. In a pod a thread sends the reports, and
the process's exit waits a few seconds at most for the last of them.
"""

from __future__ import annotations

import atexit
import encodings.idna  # noqa: F401 (were the thread to import it during a fork, the child could hang)
import http.client
import json
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, SupportsFloat
from urllib.parse import urlsplit

__all__ = ["Notice", "checkpoint", "finish", "notice", "restore", "start", "update"]

_UPDATE_SECONDS = 1.0
_QUIET_SECONDS = 5.0
_TIMEOUT_SECONDS = 10.0
_RETRY_SECONDS = 0.25
_FLUSH_SECONDS = 5.0
_MOST_LINES = 256
_NO_WAITING = getattr(os, "O_NONBLOCK", 0)

_updated = float("-inf")
_notice: Notice | None = None
_senders: dict[int, _Sender] = {}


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
    times = []
    if path := os.environ.get("TENURE_NOTICE"):
        with suppress(Exception):
            file = os.open(path, os.O_RDONLY | _NO_WAITING)
            try:
                times.append(float(json.loads(os.read(file, 4096))["stop_at"]))
            finally:
                os.close(file)
    if sender := _sender():
        sender.asked = True
        if sender.stop_at is not None:
            times.append(sender.stop_at)
    if times and (found := Notice(min(times))) != _notice:
        _notice = found
        _report("notice", stop_at=found.stop_at)
    return _notice


def _report(event: str, **numbers: SupportsFloat | None) -> None:
    path, sender = os.environ.get("TENURE_PROGRESS"), _sender()
    if not (path or sender):
        return
    job = os.environ.get("TENURE_JOB") or os.environ.get("SLURM_JOB_ID")
    line: dict[str, object] = {"t": round(time.time(), 3), "job": job, "event": event}
    for key, value in numbers.items():
        with suppress(Exception):
            if value is not None and 0 <= (number := float(value)) < 1e18:
                line[key] = int(number) if number.is_integer() else number
    text = f"{json.dumps(line)}\n".encode()
    if sender and sender.inbox.qsize() < 4 * _MOST_LINES:
        sender.inbox.put((event, text))
    if path:
        with suppress(Exception):
            file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | _NO_WAITING, 0o666)
            try:
                os.write(file, text)
            finally:
                os.close(file)


class _Sender:
    """Posts reports in order. The job takes no lock here, so it may report from a signal's handler."""

    def __init__(self, url: str) -> None:
        self.inbox: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()
        self.flushed = threading.Event()
        self.asked = False
        """Whether the job has looked for a notice since the last post."""
        self.stop_at: float | None = None
        self._url, self._last, self._leaving = url, "", False
        self._quiet = _QUIET_SECONDS
        self._lines: deque[bytes] = deque(maxlen=_MOST_LINES)

    def run(self) -> None:
        pause, failures = self._quiet, 0
        while True:
            self._collect(time.monotonic() + pause)
            if self._lines or (self.asked and not self._leaving):
                self.asked, failures = False, failures + 1
                with suppress(Exception):
                    self._post()
                    failures = 0
            pause = self._quiet
            if self._lines:
                pause = min(pause, _RETRY_SECONDS * (1 if self._leaving else failures))
            elif self._leaving:
                self.flushed.set()

    def _collect(self, until: float) -> None:
        """Returns early for news. A count that follows a count is none, and replaces it."""
        with suppress(queue.Empty):
            for _ in range(4 * _MOST_LINES):
                event, text = self.inbox.get(timeout=max(0.0, until - time.monotonic()))
                if not event == self._last == "progress":
                    until = 0.0
                elif self._lines:
                    self._lines.pop()
                self._last = event
                if text:
                    self._lines.append(text)
                else:
                    self._leaving = True

    def _post(self) -> None:
        # Unlike urllib, this follows no redirect and uses no proxy: the token goes to Tenure alone.
        # The kubelet replaces it as it ages.
        with open(os.environ["TENURE_PROGRESS_TOKEN"]) as file:  # noqa: PTH123
            headers = {"Authorization": f"Bearer {file.read().strip()}", "Content-Type": "application/jsonl"}
        url = urlsplit(self._url)
        if url.scheme == "http":
            connection = http.client.HTTPConnection(url.netloc, timeout=_TIMEOUT_SECONDS)
        else:
            import ssl  # A Python may lack it. If not, http.client has loaded it.

            trust = ssl.create_default_context(cadata=os.environ.get("TENURE_PROGRESS_CA") or None)
            connection = http.client.HTTPSConnection(url.netloc, timeout=_TIMEOUT_SECONDS, context=trust)
        try:
            connection.request("POST", url.path, b"".join(self._lines), headers)
            reply = connection.getresponse()
            if reply.status != 200:
                raise OSError(reply.status)
            self._lines.clear()
            answer = json.loads(reply.read(4096))
            if answer["stop_at"] is not None:
                self.stop_at = float(answer["stop_at"])
            self._quiet = min(600.0, max(_QUIET_SECONDS, answer["again_in_s"]))
        finally:
            connection.close()


def _sender() -> _Sender | None:
    """One for each process, since a fork leaves the thread behind."""
    if not (url := os.environ.get("TENURE_PROGRESS_URL")):
        return None
    if (pid := os.getpid()) not in _senders and _senders.setdefault(pid, new := _Sender(url)) is new:
        try:
            threading.Thread(target=new.run, name="tenure-progress", daemon=True).start()
        except Exception:
            del _senders[pid]
    return _senders.get(pid)


@atexit.register
def _flush() -> None:
    if sender := _senders.get(os.getpid()):
        sender.inbox.put(("", b""))
        sender.flushed.wait(_FLUSH_SECONDS)
