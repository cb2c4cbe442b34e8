"""The runs that one leader follows, from their start until nothing of them is left."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Final, cast

from tenure.drivers.health import Health
from tenure.drivers.local.forks import Forks
from tenure.drivers.local.loop import Loop
from tenure.drivers.local.run import Entry, Run, entries, grant_in
from tenure.drivers.local.site import Site, lease_of
from tenure.drivers.local.supervisor.record import now
from tenure.drivers.protocol import Order, Seen
from tenure.engine.messages import Exited, Placed, Reported, Warned
from tenure.model.events import Step
from tenure.model.time import SECOND, Duration, Instant

_STARTING_AT_ONCE: Final = 4
_AGAIN: Final = 250
_LONGEST_PAUSE: Final = 10 * SECOND

_log = logging.getLogger(__name__)


class Term:
    def __init__(self, site: Site, health: Health, wake: Callable[[], None]) -> None:
        self.site, self.health, self.loop = site, health, Loop(wake)
        self.news: list[Seen] = []
        self.runs: dict[str, Run] = {}
        self._void: set[Run] = set()
        self._held_back: list[Run] = []
        self._forks = Forks()
        self._starters = ThreadPoolExecutor(_STARTING_AT_ONCE, "tenure-start")
        self._renewer = ThreadPoolExecutor(1, "tenure-renew")
        self._strays: dict[int, Run] = {}
        """Runs that had processes when the term began, and that the leader has not spoken of."""
        for number in {grant for _, grant in site.marks.living() if grant}:
            grant = grant_in(folder := site.run_folder(number))
            stray = self._strays[number] = Run(folder, grant.job if grant else "", number, grant)
            health.occupy(stray.gpus)

    def close(self) -> None:
        self._starters.shutdown(wait=False, cancel_futures=True)
        self._renewer.shutdown(wait=False, cancel_futures=True)
        self.loop.close()
        self._forks.close()

    def _add(self, order: Order) -> Run:
        grant = order.grant
        run = self.runs[grant.job] = Run(self.site.run_folder(grant.grant), grant.job, grant.grant, grant)
        run.order, run.leased = order, lease_of(order.terms) is not None
        self.health.occupy(run.gpus)
        return run

    def _follows(self, job: str, grant: int) -> Run | None:
        return run if (run := self.runs.get(job)) and run.number == grant else None

    def _attempt(self, action: Callable[[Run], None], run: Run) -> None:
        """Trouble with files, such as too many being open, puts a step off. It ends no run."""
        if run not in self._void and self.runs.get(run.job) is not run:
            return
        try:
            action(run)
        except OSError as error:
            if not run.troubled:
                _log.warning("Trouble with grant %d of %r: %s. Trying again.", run.number, run.job, error)
            run.troubled = True
            self.loop.later(_AGAIN, partial(self._attempt, action, run))

    # Starting.

    def place(self, order: Order) -> None:
        if self._follows(order.grant.job, order.grant.grant):
            return
        if earlier := self.runs.get(order.grant.job):
            self.remove(earlier.job, earlier.number)
        run = self._add(order)
        # A leader may have died between voiding a grant and removing it. The ledger says these GPUs are free.
        for stray in [each for each in self._strays.values() if each.grant and each.clashes_with(run)]:
            if stray.grant != run.grant:
                self._make_void(stray)
        self._start(run)

    def _start(self, run: Run, pause: Duration = _AGAIN) -> None:
        if self.runs.get(run.job) is not run or run.placed:
            return
        if any(run.clashes_with(each) for each in self._void):
            self._held_back.append(run)
        else:
            self._starters.submit(self._spawn, run, pause)

    def _spawn(self, run: Run, pause: Duration) -> None:
        try:
            plan = self.site.run(cast(Order, run.order), self.health.devices)
            said = self._forks.supervise(plan)
        except Exception as error:
            said = repr(error)
        self.loop.later(0, partial(self._attempt, partial(self._spawned, said=said, pause=pause), run))

    def _spawned(self, run: Run, said: str, pause: Duration) -> None:
        if run.void or run.placed:
            return
        if run.is_anothers():
            run.set_aside()
            self._start(run)
        elif run.folder.is_dir():
            self._look(run)
        elif run.folder.is_symlink() or now() > cast(Order, run.order).grant.expires:
            self._forget(run)
        else:
            _log.error("This machine cannot start %r: %s. Trying again.", run.job, said.strip()[-500:])
            self.loop.later(pause, partial(self._start, run, min(pause * 2, _LONGEST_PAUSE)))

    # Taking over from another leader.

    def recover(self, order: Order, reports: int, notice: Instant | None = None) -> None:
        run = self._follows(order.grant.job, order.grant.grant) or self._add(order)
        run.placed, run.skip = True, reports
        if notice is not None:
            run.notices.add(str(notice))
        run.dormant = self._strays.pop(run.number, None) is None
        self.set_lease(run, lease_of(order.terms))
        self._attempt(self._look, run)

    def fence(self, order: Order) -> Instant | None:
        grant = order.grant
        known = self._follows(grant.job, grant.grant)
        run = known or Run(self.site.run_folder(grant.grant), grant.job, grant.grant, grant)
        if run.is_anothers():
            self.site.marks.kill(run.number)
            run.set_aside()
        if run.bar():
            if known:
                self._forget(known)
            return None
        self._strays[run.number] = run  # It may have started since the term began.
        self.recover(order, 0)
        return next((each.at for each in entries(run.folder, 0)[0]), grant.at)

    def remove(self, job: str, grant: int) -> None:
        if run := self._follows(job, grant):
            self._forget(run, keep_listening=True)
        elif any(each.number == grant for each in self._void):
            return
        else:
            folder = self.site.run_folder(grant)
            run = Run(folder, job, grant, grant_in(folder))
            if run.grant and run.grant.job != job:
                return
        self._make_void(run)

    def _make_void(self, run: Run) -> None:
        run.void = True
        self._void.add(run)
        self._strays.pop(run.number, None)
        self._attempt(self._bar_or_stop, run)

    def _bar_or_stop(self, run: Run) -> None:
        if run.bar():
            self._forget(run)
        else:
            self.tell(run, "stop")
            self._look(run)

    # Following.

    def tell(self, run: Run, command: str) -> None:
        run.unsent.append(command)
        if len(run.unsent) == 1:
            self._attempt(Run.send, run)

    def renew(self) -> None:
        # Waking hundreds of supervisors would hold up the leader's loop.
        if leased := [run for run in self.runs.values() if run.leased]:
            self._renewer.submit(_renew, leased)

    def set_lease(self, run: Run, lease: tuple[Duration, Duration] | None) -> None:
        run.leased = lease is not None
        self.tell(run, " ".join(map(str, ("lease", *(lease or ())))))

    def _look(self, run: Run) -> None:
        if run.closing:
            return
        if run.bell is None and (bell := run.listen()) is not None:
            self.loop.listen(bell, partial(self._attempt, self._look, run))
            self._attempt(Run.send, run)
        # Asked first: whatever a supervisor that is gone had to say is then in the record.
        supervised = run.is_supervised()
        found, run.offset = entries(run.folder, run.offset)
        for entry in found:
            run.last = max(run.last, entry.at)
            if entry.kind == "exited":
                self._exited(run, entry)
                return
            self._hear(run, entry)
        if supervised:
            run.dormant = False
        else:
            self._orphaned(run)

    def _hear(self, run: Run, entry: Entry) -> None:
        if run.void:
            return
        if entry.kind == "started":
            self._placed(run, entry.at)
        elif entry.kind == "warned" and entry.words[0] in run.notices:
            self.news.append(Seen(entry.at, Warned(run.job)))
        elif entry.kind == "step":
            step = Step(str(entry.words[0]))
            run.finished |= step is Step.DONE
            run.skip -= 1
            if run.skip < 0:
                self.news.append(Seen(entry.at, Reported(run.job, step)))

    def _placed(self, run: Run, at: Instant) -> None:
        if run.grant and not run.placed:
            run.placed = True
            self.news.append(Seen(at, Placed(run.grant)))

    # Ending.

    def _exited(self, run: Run, entry: Entry) -> None:
        run.closing = True
        result, killed_by, code = cast(Any, entry.words[:3])
        exited = Exited(run.job, result, killed_by, int(code) if code and result == "failed" else None)
        if exited.killed_by == "hardware":
            _log.warning("Grant %d of %r ended by this machine's fault.", run.number, run.job)
        if exited.result != "failed" or run.finished:
            self._gone(run, entry.at, exited)
            return

        def blame() -> None:
            lost = not self.health.lost.isdisjoint(run.gpus)
            self._gone(run, entry.at, Exited(run.job, None, "hardware") if lost else exited)

        # A job notices a GPU's loss before we do, and that failure is not the tenant's.
        self.health.once_seen(entry.at, blame)

    def _orphaned(self, run: Run) -> None:
        run.closing = True
        if not run.void:
            self._placed(run, now())
            _log.warning("The supervisor of grant %d of %r is gone.", run.number, run.job)
        exited = Exited(run.job, "accepted" if run.finished else None, "hardware")
        if run.dormant:
            self._gone(run, run.last_alive() or now(), exited)
            return

        def sweep() -> None:
            self.site.marks.kill(run.number)
            self.loop.later(0, partial(self._gone, run, now(), exited))

        threading.Thread(target=sweep, name="tenure-sweep", daemon=True).start()

    def _gone(self, run: Run, at: Instant, exited: Exited) -> None:
        if self.runs.get(run.job) is run:
            self.news.append(Seen(max(at, run.last), exited))
        self._forget(run)

    def _forget(self, run: Run, *, keep_listening: bool = False) -> None:
        if self.runs.get(run.job) is run:
            del self.runs[run.job]
            self.health.vacate(run.gpus)
        if run.bell is not None and not keep_listening:
            self.loop.drop(run.bell)
            run.bell = None
        if run in self._void:
            self._void.remove(run)
            waiting, self._held_back = self._held_back, []
            for each in waiting:
                self._start(each)


def _renew(runs: list[Run]) -> None:
    for run in runs:
        run.renew()
