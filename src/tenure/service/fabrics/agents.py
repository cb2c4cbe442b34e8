"""What the hosts' agents have said during this term. None of it comes through a fabric's driver."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Final, NamedTuple

from tenure.client import wire

_SILENT_AFTER_S: Final = 6


class _Heard(NamedTuple):
    report: wire.HostReport
    after: int
    at: float


class Agents:
    """Orders are numbered, and a report names those that it follows: that is how it is known to be newer."""

    def __init__(self, epoch: int, changed: Callable[[str], None]) -> None:
        self._epoch, self._changed, self._began = epoch, changed, time.monotonic()
        self._number = 1
        self._heard: dict[str, _Heard] = {}
        self._news = threading.Condition()
        self._next: Future[None] = Future()
        self._next.set_running_or_notify_cancel()

    @property
    def serial(self) -> str:
        return f"{self._epoch}.{self._number}"

    def hear(self, host: str, report: wire.HostReport) -> Future[None] | None:
        """Returns what to wait on for new orders, unless there are some already."""
        epoch, _, number = (report.after or "").partition(".")
        with self._news:
            known = epoch == str(self._epoch) and number.isascii() and number.isdigit()
            after = int(number) if known and int(number) <= self._number else 0
            before = self._heard.get(host)
            if not before or after >= before.after or not after:
                self._heard[host] = _Heard(report, after, time.monotonic())
            self._news.notify_all()
            waits = self._next if after == self._number else None
        silent = not before or time.monotonic() - before.at > _SILENT_AFTER_S
        if silent or (before and _substance(before.report) != _substance(report)):
            self._changed(host)
        return waits

    def latest(self, host: str) -> wire.HostReport | None:
        heard = self._heard.get(host)
        return heard.report if heard and time.monotonic() - heard.at <= _SILENT_AFTER_S else None

    def fresh(self, hosts: Collection[str], seconds: float) -> dict[str, wire.HostReport]:
        """Reports that are read after this call, and after the orders now in force were carried out."""
        with self._news:
            self._number = wanted = self._number + 1
            waiting, self._next = self._next, Future()
            self._next.set_running_or_notify_cancel()
            waiting.set_result(None)
            early = time.monotonic() - self._began <= _SILENT_AFTER_S
            awaited = {host for host in hosts if early or self.latest(host)}

            def answers() -> dict[str, wire.HostReport]:
                return {
                    name: each.report
                    for name, each in self._heard.items()
                    if name in hosts and each.after >= wanted
                }

            self._news.wait_for(lambda: awaited <= answers().keys(), seconds)
            return answers()


def _substance(report: wire.HostReport) -> object:
    return report.gpus, report.released, report.versions
