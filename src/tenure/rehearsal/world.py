"""The loop that drives the engine: tell it what was seen, store its events, then obey its commands."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from tenure.engine import messages as m
from tenure.engine.authority import NO_LEADER
from tenure.engine.engine import Engine
from tenure.engine.stages import Stage
from tenure.engine.state import State
from tenure.model import events as e
from tenure.model.contract import Disposition
from tenure.model.scenario import AllocatorCrash, Application, Scenario, Submission
from tenure.model.time import FOREVER, Instant, or_forever
from tenure.rehearsal.agenda import MISHAP, Agenda
from tenure.rehearsal.fabric import CallFault, SimulatedFabric
from tenure.rehearsal.faults import Faults
from tenure.rehearsal.hosts import Hosts
from tenure.rehearsal.process import Process
from tenure.terms.eligibility import Site
from tenure.terms.notice import notice_on_lapse

Store = Callable[[list[e.Event]], None]


class World:
    def __init__(
        self, scenario: Scenario, store: Store, *, policy: str = "contract", shortest_first: bool = False
    ) -> None:
        self.scenario, self.store, self.policy = scenario, store, policy
        self.site = Site(scenario.pool, scenario.contract)
        self.agenda = Agenda(scenario.start)
        self.hosts = Hosts(self.agenda)
        self.call_faults: list[CallFault] = []
        self.fabrics = {
            each.name: SimulatedFabric(each, self.agenda, self.hosts, self.call_faults)
            for each in scenario.pool.fabrics
        }
        if self.fabrics:
            self.hosts.reachable = self._is_plugged_in
        self.arrivals: list[Submission] = sorted(scenario.jobs, key=attrgetter("at"))[::-1]
        self.on_arrival: Callable[[int], None] = lambda _: None
        self.last_change = scenario.start
        runtimes = (
            {each.job.name: each.application.runtime for each in scenario.jobs} if shortest_first else None
        )
        self._sort_key = runtimes.__getitem__ if runtimes else None
        self.ledger: list[e.Event] | None = (
            [] if any(isinstance(f, AllocatorCrash) for f in scenario.faults) else None
        )
        """Kept only where a restart will need it."""
        self._outages = 0
        self._looked = False
        self._held_news: list[m.Observation] = []
        closes = [each.closes for each in scenario.contract.reservations if each.closes is not None]
        self._billed_until = max(closes, default=scenario.start) if scenario.end is None else scenario.end
        self.engine: Engine | None = self.new_engine()
        Faults(self).schedule(scenario)

    def new_engine(self) -> Engine:
        state = State(self.scenario.pool, self.scenario.contract, self.ledger or ())
        engine = Engine(state, self.agenda.now, policy=self.policy, sort_key=self._sort_key)
        self.hosts.epoch, self.clerk = engine.state.epoch, engine.clerk
        return engine

    def run(self, until: Instant = FOREVER) -> None:
        """Goes on until nothing more can change, or through the instant given."""
        agenda, arrivals, now = self.agenda, self.arrivals, self.agenda.now
        while now <= until and now < FOREVER:
            agenda.now = now
            agenda.fire(now)
            arrived = 0
            while arrivals and arrivals[-1].at <= now:
                submission = arrivals.pop()
                self.hosts.applications[submission.job.name] = submission.application
                agenda.news.append(m.Submitted(submission.job))
                arrived += 1
            if arrived:
                self.on_arrival(arrived)
            now = self._settle(now)
            if not arrivals and until == FOREVER and now > self._billed_until and self._is_idle():
                break
        if until < FOREVER:
            agenda.now = until

    def _is_idle(self) -> bool:
        """With no job left and no call under way, a later fault could only lengthen the billed period."""
        state = self.clerk.state
        return not state.jobs and all(each.effect.unknown for each in state.fabrics.values() if each.effect)

    def _settle(self, now: Instant) -> Instant:
        """Steps the engine until the instant is over, and returns the next at which anything can happen."""
        agenda, wake = self.agenda, FOREVER
        while engine := self.engine:
            news, agenda.news = agenda.news, []
            self.step(engine, news)
            if not agenda.news and engine is self.engine:
                wake = engine.next_wake()
                break
        else:
            self._take_reports()
        own = min(agenda.next, self.arrivals[-1].at if self.arrivals else FOREVER)
        if self.fabrics and self.engine and (min(own, wake) < FOREVER or not self._looked):
            wake = min(wake, self.engine.next_look())
            self._looked = own == FOREVER
        return max(now, min(own, wake))

    def step(self, engine: Engine, news: list[m.Observation]) -> None:
        self.deliver(*engine.step(self.agenda.now, news))

    def deliver(self, events: list[e.Event], commands: Iterable[m.Command]) -> None:
        if events:
            self.last_change = self.agenda.now
            if self.ledger is not None:
                self.ledger += events
            self.store(events)
        for command in commands:
            self.obey(command)

    def obey(self, command: m.Command) -> None:
        hosts = self.hosts
        match command:
            case m.Place():
                hosts.place(command.grant)
            case m.Warn() if command.job in hosts.processes:
                hosts.processes[command.job].warn()
            case m.Stop() if command.job in hosts.processes:
                hosts.processes[command.job].stop()
            case m.Remove():
                hosts.remove(command.job, command.grant)
            case m.Judge():
                self._judge(command.job)
            case m.Send():
                self.fabrics[command.effect.fabric].call(command.effect)
            case m.Look():
                self.agenda.news.append(self.fabrics[command.fabric].view(command.look))

    def _judge(self, name: str) -> None:
        if self.engine and (job := self.engine.state.jobs.get(name)):
            acceptance = job.own.acceptance
            by = (
                acceptance.approver
                if acceptance.rule == "approver" and acceptance.approver
                else acceptance.rule
            )
            self.agenda.news.append(m.Judged(name, self.hosts.applications[name].result, by))

    def _is_plugged_in(self, grant: e.GrantIssued) -> bool:
        granted = [(gpu, host) for host, names in grant.gpus.items() for gpu in names]
        return all(
            each.plugged.get(gpu, host) == host for each in self.fabrics.values() for gpu, host in granted
        )

    def set_crashed(self, change: int) -> None:
        """While no leader lives, the ledger still takes reports, and hosts enforce their leases."""
        self._outages += change
        if not self._outages:
            self._take_reports()
            self.agenda.news, self._held_news = self._held_news, []
            self.engine = self.new_engine()
        elif self.engine:
            self.deliver(*self.clerk.outbox.take())
            self.engine, state = None, self.clerk.state
            for name, process in self.hosts.processes.items():
                terms = state.jobs[name].terms
                if terms.disposition is not Disposition.FINISH:
                    notice = notice_on_lapse(terms)
                    lapses = self.agenda.now + terms.lease
                    self.agenda.at(lapses, self._enforce, process, self.hosts.epoch, notice, turn=MISHAP)

    def _take_reports(self) -> None:
        events, held = self.clerk.step(self.agenda.now, self.agenda.news)
        self.agenda.news = []
        self._held_news += held
        self.deliver(events, ())

    def _enforce(self, process: Process, epoch: int, notice: int) -> None:
        if not self.engine and self.hosts.epoch == epoch:
            process.lose_lease(notice)

    def forecast(self, jobs: Iterable[str]) -> dict[str, e.RunStarted]:
        """How each job would start if every run lasted to its limit and nothing else happened.

        It uses the world up. Runtimes play no part, so the answer is one that a live allocator could give.
        """
        starts: dict[str, e.RunStarted] = {}
        wanted = set(jobs)

        def note(events: list[e.Event]) -> None:
            for event in events:
                if isinstance(event, e.RunStarted) and event.job in wanted:
                    starts.setdefault(event.job, event)

        self.store = note
        self.arrivals.clear()
        self.call_faults.clear()
        self.hosts.slow_exits.clear()
        self.agenda.drop(MISHAP)
        self.hosts.applications = dict.fromkeys(self.hosts.applications, Application(runtime=FOREVER))
        for process in self.hosts.processes.values():
            process.freeze()
        self.run()
        return starts

    def close(self) -> None:
        """Runs the scenario out, says what still waits, and ends the billed period."""
        scenario, store = self.scenario, self.store
        self.run(or_forever(scenario.end))
        state, end = self.clerk.state, scenario.end
        if end is None:
            # A promise that is still open must be seen to run out.
            end = max(self.last_change, self._billed_until, state.last_deadline())
        if self.engine:
            waiting = self.engine.waiting()
        else:
            waiting = {name: NO_LEADER for name, job in state.jobs.items() if job.stage < Stage.RUNNING}
        starts = self.forecast(waiting) if waiting and scenario.end is not None else {}
        estimates = {job: run.at for job, run in starts.items()}
        store(
            [
                *(e.JobWaiting(end, job, why, estimates.get(job)) for job, why in waiting.items()),
                e.Closed(end),
            ]
        )
