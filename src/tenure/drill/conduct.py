"""Running a plan: each job at its time, watched until it is over, within the deadline and the budget."""

import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Final, TypeAlias

from tenure.drill import journal as j
from tenure.drill.plan import STOPPING, in_trial, spending
from tenure.drill.records import BEATS
from tenure.drill.targets.protocol import Order, RefusedError, Seen, Target, TargetError, UnfitError
from tenure.formats.slurm.allocation import State
from tenure.model.scenario import Cancel, HostDown
from tenure.model.time import (
    FOREVER,
    MINUTE,
    SECOND,
    Duration,
    Instant,
    format_duration,
    or_forever,
    wall_clock,
)

Say: TypeAlias = Callable[[str], object]

POLL: Final = SECOND
SILENCE: Final = MINUTE
"""How long a target may give no answer, or not show a job that it may have taken."""
_FAULT_SECONDS: Final = 300
_LONGEST_GATHER: Final = 30 * SECOND
_GATHERING: Final = 2 * POLL
"""How long one look may spend on records that can wait, since no limit is checked meanwhile."""
_SLOW_FILES: Final = MINUTE
"""How long a shared file system may take to show what a job wrote."""


class _StopError(Exception):
    """The drill is partial, for this reason."""


def fault_command(command: tuple[str, ...], host: str) -> None:
    words = [word.replace("{host}", host) for word in command]
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_FAULT_SECONDS, process_group=0
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TargetError(f"the command for host {host} failed: {error}") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[:300]
        raise TargetError(f"the command for host {host} exited with status {done.returncode}: {said}")


class Conductor:
    def __init__(self, journal: j.Journal, target: Target, stop: threading.Event, say: Say) -> None:
        self._journal, self._course, self._plan = journal, journal.course, journal.course.plan
        self._target, self._stop, self._say = target, stop, say
        # Its own clock is steady, whatever is done to the machine's meanwhile.
        self._epoch = wall_clock() - round(time.monotonic() * SECOND)
        self._deadline = self._now() + self._plan.deadline
        self._spent, self._rate, self._metered = Fraction(), Fraction(), self._now()
        self._to_stop = self._plan.full_rate() * STOPPING
        self._gathered: dict[str, Instant] = {}
        self._noticed: set[str] = set()
        self._start = self._checked = self._now()

    def _now(self) -> Instant:
        return self._epoch + round(time.monotonic() * SECOND)

    def run(self) -> None:
        """Ends with `Stopped` in the journal. Jobs may be left: cleaning up is the caller's."""
        why = None
        try:
            for trial in range(self._plan.repeat):
                self._trial(trial)
        except (_StopError, UnfitError) as stop:
            why = str(stop)
            # A look moves the packet's end, and with it the bill. A late one would only delay the clean-up.
            if self._going() and self._now() - self._checked < STOPPING // 2:
                with suppress(TargetError, UnfitError):
                    self._watch(closely=True)
        self._journal.write(j.Stopped(self._course.looked, why))

    def _trial(self, trial: int) -> None:
        # On a whole second, since most schedulers round their times down to one.
        start = self._start = (self._now() // SECOND + 1) * SECOND
        self._stop.wait((start - self._now()) / SECOND)
        self._check_limits()
        self._journal.write(j.Trial(start))
        if self._plan.repeat > 1:
            self._say(f"Trial {trial + 1} of {self._plan.repeat}")
        agenda, submissions = self._agenda(trial), len(self._plan.scenario.jobs) * (trial + 1)
        next_look = start + POLL // 2
        while len(self._course.trails) < submissions or self._going():
            self._check_limits()
            if agenda and start + agenda[0][0] <= self._now():
                agenda.pop(0)[1]()
            elif self._now() < next_look:
                due = min(next_look, start + agenda[0][0] if agenda else FOREVER)
                self._stop.wait((due - self._now()) / SECOND)
            if self._now() >= next_look:
                self._watch_patiently()
                next_look = self._now() + POLL
        for host in self._course.down:
            self._fault(host, up=True)
        self._settle([self._course.trails[order.key] for _, order in self._plan.orders(trial)])

    def _agenda(self, trial: int) -> list[tuple[Duration, Callable[[], None]]]:
        scenario, orders = self._plan.scenario, self._plan.orders(trial)
        agenda: list[tuple[Duration, Callable[[], None]]] = [
            (at, partial(self._submit, each)) for at, each in orders
        ]
        for each in (*scenario.faults, *scenario.actions):
            if isinstance(each, HostDown):
                agenda.append((each.at - scenario.start, partial(self._fault, each.host, up=False)))
                if each.until is not None:
                    agenda.append((each.until - scenario.start, partial(self._fault, each.host, up=True)))
            elif isinstance(each, Cancel):
                agenda.append((each.at - scenario.start, partial(self._cancel, in_trial(each.job, trial))))
        if scenario.end is not None:
            agenda.append((scenario.end - scenario.start, partial(self._cancel, None)))
        return sorted(agenda, key=lambda each: each[0])

    def _going(self) -> list[j.Trail]:
        return [each for each in self._course.trails.values() if not each.over]

    def _check_limits(self) -> None:
        now, plan = self._now(), self._plan
        if self._stop.is_set():
            raise _StopError("it was interrupted")
        if now >= self._deadline:
            raise _StopError(f"its deadline of {format_duration(plan.deadline)} passed")
        if plan.budget is not None and self._meter(now) + self._to_stop >= plan.budget:
            raise _StopError(f"it reached its budget of {plan.budget} {plan.scenario.contract.currency}")
        self._checked = now

    def _meter(self, now: Instant) -> Fraction:
        """What has been spent. A job that has not just been seen waiting counts as running."""
        scenario = self._plan.scenario
        at, blind = scenario.start + now - self._start, now - self._course.looked > 3 * POLL
        held = (each for each in scenario.contract.reservations if each.opens <= at < or_forever(each.closes))
        running = (each.order.job for each in self._going() if blind or not each.waiting)
        rate = spending(scenario.contract, held, running)
        self._spent += max(rate, self._rate) * (now - self._metered)
        self._rate, self._metered = rate, now
        return self._spent

    def _submit(self, order: Order) -> None:
        self._journal.write(j.Intended(self._now(), order.key))
        try:
            self._target.submit(order, self._deadline - self._now())
        except RefusedError as error:
            self._journal.write(j.Answered(self._now(), order.key, str(error)))
            self._say(f"{order.job.name} was refused: {error}")
            trial = len(self._course.trials) - 1
            # Without it nothing may collide, and every promise that is left would be kept.
            if order.job.name not in (in_trial(name, trial) for name in self._plan.refused):
                raise _StopError(
                    f"the target refused job {order.job.name}, which the contract admits"
                ) from None
        except TargetError as error:
            self._say(f"{order.job.name} may or may not have been submitted: {error}")
        else:
            self._journal.write(j.Answered(self._now(), order.key))
            self._say(f"{order.job.name} was submitted")

    def _cancel(self, name: str | None) -> None:
        trails = [each for each in self._going() if name in (None, each.order.job.name)]
        for each in trails:
            self._journal.write(j.Cancelled(self._now(), each.order.key))
        try:
            self._target.cancel([each.order for each in trails])
        except TargetError as error:
            raise _StopError(f"a job could not be cancelled: {error}") from None

    def _fault(self, host: str, *, up: bool) -> None:
        if up != (host in self._course.down):
            return
        if not up:
            self._journal.write(j.Faulted(self._now(), host, up))
        mapping = self._plan.mapping
        try:
            self._within_limits(partial(fault_command, mapping.host_up if up else mapping.host_down, host))
        except TargetError as error:
            raise _StopError(str(error)) from None
        if up:
            self._journal.write(j.Faulted(self._now(), host, up))
        self._say(f"host {host} was {'brought back' if up else 'failed'}")

    def _within_limits(self, work: Callable[[], None]) -> None:
        """A command may take minutes, and must not be cut in half. At a limit the jobs go meanwhile."""
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            try:
                while not wait([working], POLL / SECOND).done:
                    self._check_limits()
            except _StopError:
                self._cancel(None)
                raise
            working.result()

    def _watch_patiently(self) -> None:
        try:
            self._watch()
        except TargetError as error:
            if str(error) not in self._noticed:
                self._noticed.add(str(error))
                self._say(f"The target gives no answer: {error}")
            if self._now() - self._course.looked > SILENCE:
                raise _StopError(f"the target stopped answering: {error}") from None
            return
        for each in self._going():
            if not each.seen and self._now() - each.intended > SILENCE:
                raise _StopError(f"the target never showed job {each.order.job.name}")

    def _watch(self, *, closely: bool = False) -> None:
        trails = self._going()
        changed = self._changed(self._target.look([each.order for each in trails]) if trails else {})
        at = self._now()
        # Records first. A run's end without them would say that it had no notice, or left its work undone.
        for each in sorted(trails, key=lambda each: self._gathered.get(each.order.key, 0)):
            # Often at first, which bounds the host's clock; then seldom, since a log is read whole.
            age = self._now() - each.intended
            due = self._now() - self._gathered.get(each.order.key, 0) >= min(age // 20, _LONGEST_GATHER)
            spare = self._now() - at < _GATHERING
            if each.order.key in changed or (each.seen and spare and (closely or due)):
                self._gather(each)
        for key, seen in changed.items():
            if news := _news(self._course.trails[key].seen, seen):
                self._say(f"{self._course.trails[key].order.job.name} {news}")
        self._journal.write(j.Looked(at, changed))

    def _changed(self, seen: dict[str, Seen]) -> dict[str, Seen]:
        return {key: each for key, each in seen.items() if each != self._course.trails[key].seen}

    def _gather(self, trail: j.Trail) -> None:
        found = self._target.gather(trail.order)
        now = self._gathered[trail.order.key] = self._now()
        newest: dict[tuple[int, int], int] = {}
        for each in found:
            newest[each.run, each.worker] = max(each.n, newest.get((each.run, each.worker), 0))
        fresh = [
            each
            for each in found
            if (each.run, each.worker, each.n) not in trail.records
            and (each.event not in BEATS or each.n == newest[each.run, each.worker])
        ]
        if fresh:
            self._journal.write(j.Heard(now, trail.order.key, fresh))

    def _settle(self, trails: list[j.Trail]) -> None:
        """The last records, and the scheduler's own books. Without them, what was watched stands."""
        patience, unheard = min(self._now() + _SLOW_FILES, self._deadline), trails
        with suppress(TargetError):
            while unheard:
                for each in unheard:
                    self._gather(each)
                unheard = [each for each in unheard if _owes_last_word(each) and self._now() < patience]
                if unheard and self._stop.wait(POLL / SECOND):
                    break
        with suppress(TargetError):
            books = self._target.account([each.order for each in trails])
            self._journal.write(j.Looked(self._course.looked, self._changed(books)))
        if any(each.seen and each.seen.runs for each in trails) and not any(each.records for each in trails):
            raise UnfitError("no probe was heard from; see the jobs' output, and `python` in the mapping")


def _owes_last_word(trail: j.Trail) -> bool:
    runs = trail.seen.runs if trail.seen else ()
    if not runs or runs[-1].state is not State.COMPLETED or runs[-1].cut_off:
        return False
    said = {each.worker for each in trail.of(runs[-1].number) if each.event in ("finish", "exit")}
    return len(said) < len(trail.order.job.workers)


def _news(before: Seen | None, now: Seen) -> str:
    said, known = [], {run.number: run for run in before.runs} if before else {}
    for run in now.runs:
        was = known.get(run.number)
        if was is None:
            said.append(f"started on {', '.join(run.hosts)}")
        if run.warned and not (was and was.warned):
            said.append("was warned")
        if run.end is not None and (was is None or was.end is None):
            said.append(f"ended ({run.state.lower().replace('_', ' ')})")
    return ", then ".join(said)
