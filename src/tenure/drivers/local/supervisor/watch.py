"""One run, from its claim to its exit."""

from __future__ import annotations

import os
import select
import time

from .exchange import Exchange
from .gang import Gang
from .logs import Log
from .record import Record, create, log_name, now
from .steps import Steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal

    from .plan import Plan
else:
    import _signal as signal

_LEAST_LEASE = 2000
"""Renewals come about once a second, so a shorter lease would lapse under a live leader."""
_IDLE, _DEAF, _BRIEF = 5000, 100, 10
"""Milliseconds between looks: at most; where the kernel tells of no writes; and at least, under a flood."""
_NEVER = 1 << 60


class Watch:
    def __init__(self, plan: Plan, record: Record) -> None:
        self.plan, self.record = plan, record
        self.logs: dict[int, Log] = {}
        self.exchange: Exchange | None = None
        self.saved = f"{os.path.dirname(plan['work'])}/checkpointed" if plan["work"] else ""
        self.gang, self.steps = Gang(), Steps(resumes=os.path.exists(self.saved))
        self.lease, self.renewed = plan["lease"], time.monotonic()
        self.deadlines = {"limit": record.started + plan["limit"] + plan["grace"]} if plan["limit"] else {}
        self.stop_at, self.signalled, self.lapsed = _NEVER, False, False
        self.delivered: dict[int, int] = {}
        """When each notice was, by the time that it named."""
        self.code = 0
        """Of the first worker that failed by itself."""
        self.ending = False
        self.killed: str | None = None
        """Why it was cut short: `stop`, or a cause that the leader is told."""
        self.read_at = 0.0
        self.poller = select.poll()

    def run(self) -> None:
        trouble = None
        try:
            self._start()
            self._follow()
        except Exception as error:
            trouble = str(error) or repr(error)
        while self.gang.reap()[1]:
            self.gang.kill()
            time.sleep(0.002)
        complaints = self.gang.complaints()
        trouble = trouble or complaints.get("machine")
        for log in self.logs.values():
            log.finish()
            if trouble:
                log.say(f"this machine could not run the job: {trouble}")
        if self.exchange:
            self._read(everything=True, last=True)
            self.exchange.close()
        if trouble:
            self.killed = "hardware"
            time.sleep(1)  # The job is placed again at once, and would fill the ledger with its faults.
        code = None if complaints or self.killed else self.code
        self.record.add("exited", now(), *self._outcome(), code)

    def _outcome(self) -> tuple[str | None, str | None]:
        by_notice = self.signalled and self.code in (-self.plan["signal"], 128 + self.plan["signal"])
        if self.steps.finished:
            return "failed" if self.code and not by_notice else "accepted", None
        if self.killed or self.signalled or self.steps.heeded:
            cause = None if self.killed == "stop" else self.killed
            return None, cause or ("lease" if self.lapsed else None)
        return "failed" if self.code else "accepted", None

    def _start(self) -> None:
        plan = self.plan
        self.signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for number in (signal.SIGCHLD, signal.SIGIO, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._end("hardware"))
        for worker in range(len(plan["workers"])):
            log = Log(f"{plan['folder']}/{log_name(worker)}", plan["log_bytes"])
            self.logs[log.pipe] = log
        if plan["exchange"]:
            self.exchange = Exchange(plan["exchange"], plan["walls"]["user"])
        self.gang.start(plan, [log.inlet for log in self.logs.values()])
        for each in (self.signals, self.record.control, *self.logs):
            self.poller.register(each, select.POLLIN)

    def _follow(self) -> None:
        touched = time.monotonic()
        while True:
            codes, left = self.gang.reap()
            if not self.ending:
                self.code = self.code or next(filter(None, codes), 0)
                # A worker that the notice's signal ended must not cost another its checkpoint.
                self.ending = not self.gang.workers or bool(self.code and not self.signalled)
            if not left:
                return
            wait = min(self._enforce(), self._listen())
            if self.ending:
                self.gang.kill()
                wait = min(wait, _DEAF)
            for each, _ in self.poller.poll(max(wait, 0)):
                if each == self.signals:
                    os.read(each, 4096)
                elif each == self.record.control:
                    for line in os.read(each, 1 << 16).decode().splitlines():
                        self._obey(*line.split())
                elif not self.logs[each].pump():
                    self.poller.unregister(each)
            if time.monotonic() - touched > _IDLE / 1000:
                touched = time.monotonic()
                self.record.touch()

    def _end(self, cause: str) -> None:
        if not self.ending:
            self.ending, self.killed = True, cause

    def _obey(self, verb: str = "", *words: str) -> None:
        if verb == "renew":
            self.renewed = time.monotonic()
        elif verb == "lease":
            self.lease = (int(words[0]), int(words[1])) if words else None
            self.renewed = time.monotonic()
        elif verb == "stop":
            self._end(words[0] if words else "stop")
        elif verb == "warn":
            stop_at, at_least = int(words[0]), int(words[1])
            if stop_at not in self.delivered:
                self._read(everything=True)
                self.delivered[stop_at] = at = now()
                self._notify(max(stop_at, at + at_least))
                self.deadlines["notice"] = self.stop_at + self.plan["grace"]
            self.record.add("warned", self.delivered[stop_at], stop_at)

    def _notify(self, stop_at: int) -> None:
        if self.ending or stop_at >= self.stop_at or not self.exchange:
            return
        self.stop_at = stop_at
        self.steps.warn()
        self.exchange.post(stop_at)
        # Once only: many programs take a second signal as an order to quit at once.
        if self.plan["signal"] and not self.signalled:
            self.signalled = True
            self.gang.send(self.plan["signal"])

    def _enforce(self) -> int:
        """Does what an absent leader would. Returns the milliseconds until there may be more to do."""
        wait = _IDLE
        if self.lease and not self.lapsed and not self.ending:
            lasts, notice = self.lease
            left = max(lasts, _LEAST_LEASE) - int((time.monotonic() - self.renewed) * 1000)
            if left > 0:
                wait = min(wait, left)
            else:
                self._read(everything=True)
                self.lapsed, self.deadlines["lease"] = True, now() + notice
                if notice:
                    self._notify(self.deadlines["lease"])
        if self.deadlines and not self.ending:
            at, cause = min((at, cause) for cause, at in self.deadlines.items())
            wait = min(wait, at - now())
            if wait <= 0:
                self._end(cause)
        return wait

    def _listen(self) -> int:
        if not self.exchange:
            return _IDLE
        if time.monotonic() - self.read_at < _BRIEF / 1000:
            return _BRIEF
        told = self.exchange.listen()
        if self.exchange.unread():
            self._read()
            self.read_at = time.monotonic()
            return _BRIEF
        return _IDLE if told else _DEAF

    def _read(self, *, everything: bool = False, last: bool = False) -> None:
        for event in self.exchange.read(everything=everything, last=last) if self.exchange else ():
            for step in self.steps.take(event, time.monotonic()):
                self.record.add("step", now(), step, spare=step != "done")
                if step == "checkpointed":
                    try:
                        os.close(create(self.saved))
                    except OSError:
                        pass
