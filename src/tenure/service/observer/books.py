"""The observer's pen: it moves the ledger's time on, and puts runs under reservations as an audit does."""

from collections.abc import Iterable

from tenure.audit.reservations import Assigner
from tenure.engine import messages as m
from tenure.engine.clerk import Clerk
from tenure.engine.outbox import Outbox
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model.time import Instant
from tenure.service.journal import Journal
from tenure.service.periods import CALENDAR, Cadence, closing, next_close


class Books:
    def __init__(self, journal: Journal, cadence: Cadence) -> None:
        self._journal, self._cadence, self._state = journal, cadence, journal.records.state
        self._clerk = Clerk(Outbox(self._state))
        self.commands: list[m.Command] = []
        """Acceptance checks, which run on the server's own machine."""
        self._adopt_the_terms()

    def _adopt_the_terms(self) -> None:
        self._assigner = Assigner(self._state.site)
        for job in self._state.jobs.values():
            run = job.run if job.stage is Stage.RUNNING else None
            self._assigner.resume(job.spec, run, warned=bool(job.notice or job.stop))

    def record(self, event: e.Event) -> None:
        self._add(self._assigner.follow(event))
        self._forget([event])
        if isinstance(event, e.TermsApplied):
            self._adopt_the_terms()

    def hear(self, news: Iterable[m.Observation]) -> list[e.Event]:
        for seen in news:
            self._clerk.handlers[type(seen)](seen)
        events, commands = self._clerk.outbox.take()
        self._journal.add(list(map(self._assigner.follow, events)))
        self._forget(events)
        self.commands += commands
        return events

    def _add(self, event: e.Event) -> None:
        self._state.apply(event)
        self._journal.add([event])

    def _forget(self, events: list[e.Event]) -> None:
        for name in (getattr(each, "job", None) for each in events):
            if name and name not in self._state.jobs:
                self._assigner.forget(name)

    def reach(self, to: Instant) -> None:
        """Windows open and close on the way, and periods end."""
        state, records = self._state, self._journal.records
        while (close := max(state.now, next_close(records, self._cadence))) <= to:
            self._pass_time(close)
            self._journal.add([closing(records, CALENDAR)])
        self._pass_time(to)

    def _pass_time(self, to: Instant) -> None:
        for event in self._assigner.pass_time(self._state.now, to):
            self._state.advance(event.at)
            self._add(event)
        self._state.advance(to)
