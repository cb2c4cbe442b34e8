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
        self._numbers: dict[str, int] = {}
        self._heard: dict[str, _Heard] = {}
        self._news = threading.Condition()
        self._next: dict[str, Future[None]] = {}

    def serial(self, host: str) -> str:
        return f"{self._epoch}.{self._numbers.get(host, 1)}"

    def hear(self, host: str, report: wire.HostReport) -> Future[None] | None:
        """Returns what to wait on for new orders, unless there are some already."""
        epoch, _, number = (report.after or "").partition(".")
        with self._news:
            known = epoch == str(self._epoch) and number.isascii() and number.isdigit()
            current = self._numbers.get(host, 1)
            after = int(number) if known and int(number) <= current else 0
            before = self._heard.get(host)
            if not before or after >= before.after or not after:
                self._heard[host] = _Heard(report, after, time.monotonic())
            self._news.notify_all()
            if host not in self._next:
                self._next[host] = Future()
                self._next[host].set_running_or_notify_cancel()
            waits = self._next[host] if after == current else None
        silent = not before or time.monotonic() - before.at > _SILENT_AFTER_S
        if silent or (before and _substance(before.report) != _substance(report)):
            self._changed(host)
        return waits

    def latest(self, host: str) -> wire.HostReport | None:
        heard = self._heard.get(host)
        return heard.report if heard and time.monotonic() - heard.at <= _SILENT_AFTER_S else None

    def has_heard(self, host: str) -> bool:
        return host in self._heard

    def ask(self, host: str) -> int:
        """Gives the host new orders. Returns their number, for `answer`."""
        with self._news:
            self._numbers[host] = self._numbers.get(host, 1) + 1
            if waiting := self._next.pop(host, None):
                waiting.set_result(None)
            return self._numbers[host]

    def answer(self, host: str, number: int) -> wire.HostReport | None:
        """Its latest report, if that was read after those orders were carried out."""
        heard = self._heard.get(host)
        return heard.report if heard and heard.after >= number else None

    def fresh(self, hosts: Collection[str], seconds: float) -> dict[str, wire.HostReport]:
        """Reports that are read after this call, and after the orders now in force were carried out."""
        with self._news:
            asked = {host: self.ask(host) for host in hosts}
            early = time.monotonic() - self._began <= _SILENT_AFTER_S
            awaited = {host for host in hosts if early or self.latest(host)}

            def answers() -> dict[str, wire.HostReport]:
                return {host: said for host, number in asked.items() if (said := self.answer(host, number))}

            self._news.wait_for(lambda: awaited <= answers().keys(), seconds)
            return answers()


def _substance(report: wire.HostReport) -> object:
    gpus = report.gpus and [each.model_copy(update={"utilisation": None}) for each in report.gpus]
    return gpus, report.released, report.versions
