"""One leader's term. It steps the engine, commits the events, and only then obeys the commands."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Final

from tenure.allocator.records import Pledge
from tenure.client.wire.observing import Observing
from tenure.drivers.kubernetes.driver import KubernetesDriver
from tenure.drivers.protocol import Driver, Seen
from tenure.engine import messages as m
from tenure.engine.authority import LEDGER, Authority
from tenure.engine.engine import Engine
from tenure.engine.records import JobState
from tenure.engine.risks import Risk, risks
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model.answers import Finding
from tenure.model.contract import Contract
from tenure.model.pool import Pool
from tenure.model.refusal import Refusal
from tenure.model.time import SECOND, Instant, wall_clock
from tenure.service.amendments import examine
from tenure.service.cluster.governor import Governor
from tenure.service.fabrics.fabrics import Fabrics
from tenure.service.journal import Journal
from tenure.service.periods import CALENDAR, Cadence, closing, next_close
from tenure.service.prerequisites import Prerequisites
from tenure.service.rails.warden import Warden
from tenure.service.takeover import record_the_outage

BEYOND_REACH: Final = "the driver can run no job there"
_ON_TIME: Final = SECOND
"""What fell due no longer ago than this is decided at its own instant, as it would be in a rehearsal."""


class Leader:
    def __init__(
        self,
        journal: Journal,
        driver: Driver,
        prerequisites: Prerequisites,
        fabrics: Fabrics,
        cadence: Cadence,
        known: Iterable[Seen] = (),
    ) -> None:
        """`known` is what this process saw, and could not record, since it last led."""
        self.journal, self.driver, self.records = journal, driver, journal.records
        self.state = journal.records.state
        self._prerequisites, self.fabrics, self._cadence = prerequisites, fabrics, cadence
        self._commands: list[m.Command] = []
        self.must_commit = False
        self.cluster: Governor | None = None
        self._placing: dict[JobState, e.GrantIssued] = {}
        """Grants that the driver has been given, and has not been seen to use."""
        self._reclassed: dict[str, None] = {}
        self.guards: list[Callable[[Leader, list[e.Event]], None]] = []
        """Each is shown every step's events before they are committed, and may take steps of its own."""
        self._take_over(known)

    def _take_over(self, known: Iterable[Seen]) -> None:
        journal, driver, state, cadence = self.journal, self.driver, self.state, self._cadence
        driver.follow(state.site.pool)
        self._prerequisites.begin(state, wall_clock())
        held = record_the_outage(journal, driver, known, cadence)
        self._next_close = next_close(self.records, cadence)
        self.engine = Engine(state, state.now, epoch=journal.lease.epoch)
        self.warden = Warden(self)
        if isinstance(driver, KubernetesDriver):
            self.cluster = Governor(self, driver)
        self._close_what_is_beyond_reach()
        self.step([*held, m.PrerequisiteSeen(LEDGER, e.Standing.HOLDS), *self._surroundings(state.now)])

    # What only the decider can tell. Whatever else uses `engine` is refused where the service only observes.

    @property
    def authority(self) -> Authority:
        return self.engine.authority

    @property
    def is_placing(self) -> bool:
        return bool(self.engine.runs.unplaced)

    def risks(self) -> list[Risk]:
        return risks(self.state, self.engine.allocator)

    def pledges(self) -> Iterable[Pledge]:
        return self.engine.allocator.booking.pledges

    def gpus_of(self, job: JobState) -> Mapping[str, tuple[str, ...]]:
        """By host. It is empty unless the job holds some."""
        return job.grant.gpus if job.grant else {}

    def waits_for(self, name: str, *, thorough: bool = False) -> Refusal | None:
        if self.state.jobs[name].stage >= Stage.READY:
            return None
        return self.engine.runs.why(self.engine.allocator.tickets[name], thorough=thorough)

    def waiting_to_borrow(self) -> list[str]:
        """The tenant of each such job."""
        tickets = self.engine.allocator.tickets.values()
        return [each.job.tenant for each in tickets if each.outside and not each.hold]

    def examine(self, event: e.TermsApplied) -> tuple[list[Finding], list[Finding]]:
        """Errors, and warnings."""
        return examine(self.engine, self.state, event)

    def as_found(self, pool: Pool, contract: Contract) -> Pool:
        """A cluster's hosts are its nodes, whatever new terms say."""
        return self.cluster.following.as_found(pool, contract) if self.cluster else pool

    def observing(self) -> Observing | None:
        return None

    # Deciding.

    def next_wake(self) -> Instant:
        return min(self.engine.next_wake(), self.engine.next_look(), self._next_close)

    def catch_up(self) -> None:
        """Brings the engine to the present, with all that has been seen."""
        news = [each.observation for each in self.driver.poll()]
        now = max(self.state.now, wall_clock())
        while self.state.now < (wake := self.next_wake()) < now and wake >= now - _ON_TIME:
            self._step_at(wake, [])
        news += self._surroundings(now)
        if self.engine.runs.unplaced and any(map(self._closes_something, news)):
            news = self._fence_grants(except_for=news) + news
        self._step_at(now, news)
        if self.cluster:
            self.cluster.turn()

    def _closes_something(self, seen: m.Observation) -> bool:
        if isinstance(seen, m.PrerequisiteSeen):
            return seen.standing is not e.Standing.HOLDS and seen.name not in self.state.lacking
        if isinstance(seen, m.GpusSeen):
            return not seen.healthy and not self.state.failed.issuperset(seen.gpus)
        return isinstance(seen, m.FabricView) and seen.attached is None

    def settle_grants(self) -> None:
        """Call it before anything that may void a grant: one whose process has started must become a run."""
        self.step(self._fence_grants())

    def _fence_grants(self, except_for: Sequence[m.Observation] = ()) -> list[m.Observation]:
        """Those that have gone out and were not used are called off, and their jobs are planned again."""
        used: list[m.Observation] = []
        for job in list(self.engine.runs.unplaced):
            if (grant := job.grant) and self._placing.get(job) is grant and m.Placed(grant) not in except_for:
                if self.driver.fence(self.journal.order(job, grant)) is None:
                    self.engine.allocator.revoke(grant.job, "it was called off, since something changed")
                else:
                    used.append(m.Placed(grant))
        return used

    def _step_at(self, now: Instant, news: list[m.Observation]) -> None:
        while self._next_close <= now:
            self._take(*self.engine.step(max(self.state.now, self._next_close)))
            self.close_period(CALENDAR)
        self._take(*self.engine.step(now, news))

    def step(self, news: list[m.Observation]) -> list[e.Event]:
        """Within the present instant."""
        events, commands = self.engine.step(self.state.now, news)
        self._take(events, commands)
        return events

    def record(self, event: e.Event) -> None:
        """An operator's doing."""
        self.settle_grants()
        self.engine.outbox.record_change(event)
        self.step(self._surroundings(self.state.now))

    def note(self, event: e.Event) -> None:
        """One that gives the engine nothing to decide."""
        self.state.apply(event)
        self.journal.add([event])

    def lapse(self, job: str, prerequisite: str) -> None:
        """A run has lost the right to go on, and its class's disposition applies at once."""
        if job in self.state.jobs:
            self.engine.runs.lapse(self.state.jobs[job], prerequisite)
            self.step([])

    def heed_labels(self, keys: Iterable[str]) -> None:
        """Call it before asking which hosts have these labels. A cluster's pool holds only those in use."""
        if self.cluster:
            self.cluster.following.heed(keys)

    def close_period(self, by: str) -> e.PeriodClosed:
        self.journal.add([event := closing(self.records, by)])
        self._next_close = next_close(self.records, self._cadence)
        return event

    def amend(self, event: e.TermsApplied) -> None:
        """Call `settle_grants` before the event is made, so that it is tried on the state that it meets."""
        self.engine.amend(event)
        news = self._surroundings(self.state.now)
        if event.pool:
            self._close_what_is_beyond_reach()
            self.driver.follow(event.pool)
            news += [each.observation for each in self.driver.poll()]
        self.step(news)

    def _close_what_is_beyond_reach(self) -> None:
        for host in sorted(self.driver.beyond_reach(self.state.site.pool) - self.state.excluded.keys()):
            self.engine.outbox.record_change(e.HostExcluded(self.state.now, host, BEYOND_REACH, "serve"))

    def _surroundings(self, now: Instant) -> list[m.Observation]:
        news = self._prerequisites.news(self.state, now) + self.fabrics.news(self.state)
        return self.cluster.added_to(news) if self.cluster else news

    def _take(self, events: list[e.Event], commands: list[m.Command]) -> None:
        self.journal.add(events)
        self._commands += commands
        for event in events:
            if type(event) is e.RunEnded and event.ended in (e.Ending.PROMOTED, e.Ending.DEMOTED):
                self._reclassed[event.job] = None
        for guard in self.guards:
            guard(self, events)

    @property
    def has_news(self) -> bool:
        batch = self.journal.batch
        return bool(batch.events or batch.replies or self._commands or self.must_commit)

    def commit(self) -> None:
        self.journal.commit()
        commands, self._commands, self.must_commit = self._commands, [], False
        self._placing = {
            job: grant for job, grant in self._placing.items() if job in self.engine.runs.unplaced
        }
        for command in commands:
            self._obey(command)
        while self._reclassed:
            if job := self.state.jobs.get(self._reclassed.popitem()[0]):
                self.driver.reclass(job.spec.name, job.terms)
        if self.cluster:
            self.cluster.intake.retiring.go_on()

    def _obey(self, command: m.Command) -> None:
        """Several steps are committed at once, so a later one may have overtaken a command."""
        driver, jobs = self.driver, self.state.jobs
        match command:
            case m.Place(grant) if (job := jobs.get(grant.job)) and job.grant is grant:
                self._placing[job] = grant
                driver.place(self.journal.order(job, grant))
            case m.Send() | m.Look():
                self.fabrics.obey(command)
            case m.Remove():
                driver.remove(command.job, command.grant)
            case m.Warn() if (job := jobs.get(command.job)) and job.notice:
                driver.warn(command.job, command.stop_at, command.at_least)
            case m.Stop() if (job := jobs.get(command.job)) and job.stop:
                driver.stop(command.job)
            case m.Judge() if (job := jobs.get(command.job)) and job.own.acceptance.rule == "check":
                driver.judge(job.spec, self.journal.launch(command.job), job.own.acceptance.command)
