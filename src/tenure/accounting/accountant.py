"""Reads a stream of events once, in order, and says what it comes to."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import get_args

from tenure.accounting.billing import reservation_line
from tenure.accounting.effects import EffectEvent, Effects
from tenure.accounting.errors import MalformedStreamError
from tenure.accounting.jobs import Handler, Jobs
from tenure.accounting.lending import Lending
from tenure.accounting.load import Load
from tenure.accounting.settlement import Settlement, Sink
from tenure.model.contract import Contract
from tenure.model.events import VERSION, Closed, Event, Opened, Provenance
from tenure.model.pool import Pool
from tenure.model.statement import InvoiceLine, Statement
from tenure.model.time import Instant, format_duration
from tenure.terms.eligibility import Site


class Accountant:
    """Give it each event with `record`, then ask for the `statement`.

    `sink` is handed each job's record, with its invoice lines, once the job is over or the stream closes.
    Without `keep`, such jobs and settled effects then leave memory: the statement has the same scorecard and
    totals, but no jobs, no broken promises, and only those invoice lines that belong to no job.

    One tenant's events alone, between the same `Opened` and `Closed`, give that tenant the same lines as the
    whole stream does. The exception is the lending credit, which `lending=False` leaves out.
    """

    def __init__(
        self,
        pool: Pool,
        contract: Contract,
        *,
        keep: bool = True,
        sink: Sink | None = None,
        lending: bool = True,
    ) -> None:
        self._pool = pool
        self._contract = contract
        self._load = Load(pool.gpus)
        self._lending = Lending(pool, contract) if lending and Lending.is_paid(contract) else None
        self._settlement = Settlement(contract, keep=keep, sink=sink)
        self._effects = Effects(keep=keep)
        self._jobs = Jobs(Site(pool, contract), self._settlement, self._load, self._lending)
        self._handlers: dict[type, Handler] = {
            Opened: self._open,
            Closed: self._close,
            **self._jobs.handlers(),
            **dict.fromkeys(get_args(EffectEvent), self._effects.record),
        }
        self._opened: Opened | None = None
        self._bounds: tuple[int, ...] = ()
        """The numbers of `Opened` and `Closed`."""
        self._now: Instant | None = None
        """None before the stream opens and after it closes."""
        self._end: Instant = 0
        self._number = -1
        self._skipped = 0

    def record(self, event: Event, number: int | None = None) -> None:
        """`number` is the event's place in the whole stream, for a reader who holds only part of it."""
        if number is None:
            number = self._number + 1
        elif number > self._number:
            self._skipped += number - self._number - 1
        else:
            raise MalformedStreamError(number, f"it comes after event {self._number}")
        self._number = number
        if event.at != self._now:
            self._advance(event, number)
        if handler := self._handlers.get(type(event)):
            handler(event, number)

    def statement(self, *, stated: Iterable[tuple[str, InvoiceLine]] = ()) -> Statement:
        """Before the stream has closed, this is how things stand at its last event, and reading may go on.

        `stated` are lines, by tenant, to add on trust: the lending credit of one tenant's events.
        """
        if self._opened is None:
            raise MalformedStreamError(0, "there is none: the stream is empty")
        start, closed = self._opened.at, self._now is None
        end = self._end if self._now is None else self._now
        settlement = self._settlement.trial()
        if not closed:
            self._jobs.close(end, (), into=settlement)
        jobs = settlement.jobs()
        invoices = settlement.invoices([*self._standing_lines(start, end), *stated], jobs)
        return Statement(
            provenance=self._opened.provenance,
            scheduler=self._opened.scheduler,
            currency=self._contract.currency,
            start=start,
            end=end,
            closed=closed,
            events=self._number + 1 - self._skipped,
            scorecard=settlement.scorecard(invoices, self._load, end - start),
            jobs=jobs,
            broken=tuple(sorted((each for job in jobs for each in job.broken), key=attrgetter("at"))),
            effects=tuple(self._effects.by_number.values()),
            invoices=invoices,
        )

    def _advance(self, event: Event, number: int) -> None:
        now, to = self._now, event.at
        if now is None:
            if self._opened:
                raise MalformedStreamError(number, "it comes after the stream has closed")
            if not isinstance(event, Opened):
                raise MalformedStreamError(number, "a stream must begin with `opened`")
        elif to < now:
            raise MalformedStreamError(number, f"time goes back by {format_duration(now - to)}")
        else:
            self._load.pass_time(to - now)
            if self._lending:
                self._lending.pass_time(now, to, number)
        self._jobs.advance(to)
        self._now = to

    def _open(self, event: Opened, number: int) -> None:
        if self._opened:
            raise MalformedStreamError(number, "the stream opens twice")
        if not 1 <= event.version <= VERSION:
            cause = f"the stream is of version {event.version}, and this release reads up to {VERSION}"
            raise MalformedStreamError(number, cause)
        self._opened, self._bounds = event, (number,)
        self._jobs.complete = event.provenance is Provenance.SIMULATED

    def _close(self, event: Closed, number: int) -> None:
        self._jobs.close(event.at, (number,), into=self._settlement)
        self._now, self._end = None, event.at
        self._bounds += (number,)

    def _standing_lines(self, start: Instant, end: Instant) -> Iterator[tuple[str, InvoiceLine]]:
        for each in self._contract.reservations:
            terms = self._contract.classes[each.service_class]
            if line := reservation_line(each, terms, self._pool, (start, end), self._bounds):
                yield each.tenant, line
        if self._lending:
            yield from self._lending.lines()


def account(pool: Pool, contract: Contract, events: Iterable[Event]) -> Statement:
    accountant = Accountant(pool, contract)
    for event in events:
        accountant.record(event)
    return accountant.statement()
