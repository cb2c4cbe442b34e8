"""A leader with no engine. It keeps the ledger, and refuses whatever would take a decision."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import Final, NoReturn

from tenure.allocator.records import Pledge
from tenure.client.wire.observing import LeftOut, Observing
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.protocol import Seen
from tenure.engine import messages as m
from tenure.engine.authority import Authority
from tenure.engine.engine import Engine
from tenure.engine.records import JobState
from tenure.engine.risks import Risk
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model.answers import Finding
from tenure.model.contract import Contract
from tenure.model.pool import Pool
from tenure.model.time import FOREVER, Instant, format_instant, wall_clock
from tenure.service.amendments import examine
from tenure.service.calls import RejectedError
from tenure.service.cluster.following import Following
from tenure.service.cluster.limits import Limits
from tenure.service.cluster.submission import Submissions
from tenure.service.leader import Leader
from tenure.service.observer.books import Books
from tenure.service.observer.driver import ObservingDriver
from tenure.service.observer.recorder import Recorder
from tenure.service.observer.specs import Specs
from tenure.service.rails.warden import Warden

_RENEWING_S: Final = 1.0
"""A watch takes less than this to be renewed, and then to tell what it missed."""


def _refuse() -> NoReturn:
    cause = "this server only observes: the cluster's own scheduler decides, and Tenure changes nothing there"
    raise RejectedError("conflict", "only_observes", cause)


class Observer(Leader):
    driver: ObservingDriver

    def _take_over(self, known: Iterable[Seen]) -> None:
        """The ledger goes on from its last instant, so that what was missed is recorded at its own time."""
        journal, state, driver = self.journal, self.state, self.driver
        state.advance(max(state.now, journal.lease.horizon))
        self._books = Books(journal, self._cadence)
        self._books.commands += [m.Judge(n) for n, job in state.jobs.items() if job.stage is Stage.FINISHED]
        self._following, self._limits = Following(self, driver.cluster), Limits(self, driver)
        specs = Specs(driver.cluster, journal, Submissions(self, driver.cluster, self._following))
        self._recorder = Recorder(journal, self._books, driver, self._following, specs)
        self._following.changed |= {each.metadata.name for each in driver.cluster.view.nodes}
        self._revision, self._heard_from = -1, 0.0
        self._seats: tuple[int, dict[str, dict[str, tuple[str, ...]]]] = -1, {}
        driver.cluster.view.pods.listeners.append(self._pod_changed)
        self.catch_up()
        self.note(e.LeaderStarted(state.now, max(journal.lease.epoch, state.epoch + 1)))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self.driver.vacated |= {each.host for each in (old, new) if each and each.host}

    def next_wake(self) -> Instant:
        return FOREVER

    def catch_up(self) -> None:
        """While the cluster goes unheard, the ledger's time stands still."""
        if self.driver.behind_for() > _RENEWING_S:
            self._heard_from = time.monotonic() + _RENEWING_S
        if self._is_deaf:
            return
        following, verdicts = self._following, [each.observation for each in self.driver.poll()]
        following.welcome()
        self._recorder.catch_up(max(self.state.now, wall_clock()))
        self._books.hear(verdicts)
        self._look_at_hosts()
        following.turn()

    @property
    def _is_deaf(self) -> bool:
        return time.monotonic() < self._heard_from

    def _look_at_hosts(self) -> None:
        state, following, stirred = self.state, self._following, self.driver.vacated
        following.look(following.changed | (stirred & following.draining))
        changed = following.changed | stirred | self._limits.watched
        if self._revision != state.revision:
            self._revision = state.revision
            changed |= state.site.hosts.keys() | self.driver.cluster.down
            self._recorder.stir(state.site.hosts)
        following.changed.clear()
        stirred.clear()
        for name in sorted(changed):
            if name not in state.site.hosts:
                self._limits.forget(name)
                continue
            events = self._books.hear(self._limits.of(state.site.hosts[name], None))
            self._recorder.stir(each.host for each in events if isinstance(each, e.HostChanged))

    def commit(self) -> None:
        self._commands, self._books.commands = self._books.commands, []
        super().commit()

    # What it will do: all that concerns only the ledger.

    def step(self, news: list[m.Observation]) -> list[e.Event]:
        if not all(isinstance(each, m.Judged) for each in news):
            _refuse()
        return self._books.hear(news)

    def record(self, event: e.Event) -> None:
        if not isinstance(event, e.InvoiceCorrected):
            _refuse()
        self.note(event)

    def amend(self, event: e.TermsApplied) -> None:
        self._check_that_time_passes()
        self._books.record(event)

    def close_period(self, by: str) -> e.PeriodClosed:
        self._check_that_time_passes()
        return super().close_period(by)

    def _check_that_time_passes(self) -> None:
        if self._heard_from and self._is_deaf:
            cause = f"the ledger waits at {format_instant(self.state.now)} until the cluster is heard again"
            raise RejectedError("conflict", "cluster_unheard", cause)

    def examine(self, event: e.TermsApplied) -> tuple[list[Finding], list[Finding]]:
        """No trial can show how another scheduler would fare."""
        return examine(None, self.state, event)

    def as_found(self, pool: Pool, contract: Contract) -> Pool:
        return self._following.as_found(pool, contract)

    def settle_grants(self) -> None:
        """It has none."""

    # What it cannot.

    @cached_property
    def engine(self) -> Engine:  # type: ignore[override]
        _refuse()

    @cached_property
    def warden(self) -> Warden:  # type: ignore[override]
        _refuse()

    # What it can tell.

    @property
    def authority(self) -> Authority:
        """Nothing is closed for want of a prerequisite, not even a built-in one."""
        authority = Authority(self.state)
        authority.scopes = {}
        return authority

    @property
    def is_placing(self) -> bool:
        return False

    def risks(self) -> list[Risk]:
        """It cannot see ahead, so these are the starts that are late already."""
        state = self.state
        waiting = (job.spec for job in state.jobs.values() if job.stage < Stage.RUNNING)
        return [
            Risk(job.tenant, job.name, None, f"its deadline, {format_instant(deadline)}, has passed")
            for job in waiting
            if (deadline := state.deadline(job.name)) < state.now
        ]

    def pledges(self) -> Iterable[Pledge]:
        return ()

    def waits_for(self, name: str, *, thorough: bool = False) -> None:
        return None

    def waiting_to_borrow(self) -> list[str]:
        waiting = (job.spec for job in self.state.jobs.values() if job.stage < Stage.RUNNING)
        return [job.tenant for job in waiting if job.name not in self.state.dues.entries]

    def gpus_of(self, job: JobState) -> Mapping[str, tuple[str, ...]]:
        """Only hosts and counts are known, so each host's devices are dealt out in order."""
        if self._seats[0] != self.records.size:
            site, seats = self.state.site, dict[str, dict[str, tuple[str, ...]]]()
            free = {
                (host.name, kind): iter(own)
                for host in site.pool.hosts
                for kind, own in host.devices().items()
            }
            for name, each in self.state.jobs.items():
                if (run := each.run) and each.stage is Stage.RUNNING:
                    seats[name] = {
                        host: tuple(islice(free.get((host, run.model or ""), ()), count))
                        for host, count in run.hosts.items()
                    }
            self._seats = self.records.size, seats
        return self._seats[1].get(job.spec.name, {})

    def observing(self) -> Observing:
        pods = defaultdict[str, list[str]](list)
        for reason, pod in self._recorder.left_out():
            pods[reason].append(f"{pod.metadata.namespace}/{pod.metadata.name}")
        return Observing(
            scheduler=self.driver.scheduler,
            behind_s=round(self.driver.behind_for()) if self._is_deaf else 0,
            left_out=[
                LeftOut(reason=why, pods=len(own), example=min(own)) for why, own in sorted(pods.items())
            ],
        )
