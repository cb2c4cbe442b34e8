"""Reads a stream of events once, in order, and says what it comes to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from operator import attrgetter
from typing import get_args

from tenure.accounting.billing import job_lines
from tenure.accounting.effects import EffectEvent, Effects
from tenure.accounting.errors import MalformedStreamError
from tenure.accounting.jobs import Handler, Jobs
from tenure.accounting.lending import Lending
from tenure.accounting.load import Load
from tenure.accounting.periods import LineSink, Periods
from tenure.accounting.reservations import Reservations, Sale
from tenure.accounting.settlement import Settlement, Sink, record_of
from tenure.accounting.story import Story
from tenure.model import events as e
from tenure.model.contract import Contract
from tenure.model.pool import Pool
from tenure.model.statement import Invoice, InvoiceLine, JobRecord, Statement
from tenure.model.time import Instant, format_duration
from tenure.terms.amendment import NO_CONTRACT, NO_POOL, amended
from tenure.terms.eligibility import Site


class Accountant:
    """Give it each event with `record`, then ask for the `statement`.

    `sink` is handed each job's record, with its invoice lines, once the job is over or the stream closes.
    Without `keep`, such jobs and settled effects then leave memory: the statement has the same scorecard and
    totals, but no jobs, no broken promises, and only those invoice lines that belong to no job.

    One tenant's events alone, between the same `Opened` and `Closed`, give that tenant the same lines as the
    whole stream does. The exception is the lending credit, which `lending=False` leaves out.

    A live stream states its own terms. `lines` is told each line of its periods' invoices.
    """

    _partial: str | None = None

    def __init__(
        self,
        pool: Pool = NO_POOL,
        contract: Contract = NO_CONTRACT,
        *,
        keep: bool = True,
        sink: Sink | None = None,
        lending: bool = True,
        lines: LineSink | None = None,
    ) -> None:
        self._keep, self._sink, self._line_sink, self._sees_all = keep, sink, lines, lending
        self._begin(pool, contract, lends=Lending.is_paid(contract))
        self.misbilled: list[MalformedStreamError] = []
        """Closed invoices that do not follow from the events before them."""
        self._opened: e.Opened | None = None
        self._bounds: tuple[int, ...] = ()
        """The numbers of `Opened` and `Closed`."""
        self._now: Instant | None = None
        """None before the stream opens and after it closes."""
        self._end: Instant = 0
        self._number = -1
        self._skipped = 0
        self._lent_before: dict[str, int] = {}

    def _begin(self, pool: Pool, contract: Contract, *, lends: bool) -> None:
        self._load, self._reservations = Load(0), Reservations()
        self._lending = Lending() if lends and self._sees_all else None
        self._settlement = Settlement(contract, keep=self._keep, sink=self._sink)
        self._effects = Effects(keep=self._keep)
        self._jobs = Jobs(Site(pool, contract), self._settlement, self._load, self._lending)
        self._adopt(pool, contract)
        self._handlers: dict[type, Handler] = {
            e.Opened: self._open,
            e.Closed: self._close,
            e.TermsApplied: self._amend,
            e.PeriodClosed: self._close_period,
            e.InvoiceCorrected: self._correct,
            **self._jobs.handlers(),
            **dict.fromkeys(get_args(EffectEvent), self._effects.record),
        }

    def _adopt(self, pool: Pool, contract: Contract) -> None:
        self.pool, self.contract, self._load.pool_gpus = pool, contract, pool.gpus
        self._settlement.amend(contract)
        self._reservations.amend(pool, contract)
        if self._lending:
            self._lending.amend(pool, contract, self._reservations.sales.values())

    def record(self, event: e.Event, number: int | None = None) -> None:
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

    def statement(self, *, lent: Mapping[str, int] | None = None) -> Statement:
        """Before the stream has closed, this is how things stand at its last event, and reading may go on.

        `lent` is GPU time by reservation, taken on trust for the lending credit of one tenant's events.
        """
        if self._opened is None:
            raise MalformedStreamError(0, "there is none: the stream is empty")
        start, closed = self._opened.at, self._now is None
        end = self._end if self._now is None else self._now
        settlement = self._settlement.trial()
        if not closed:
            self._jobs.close(end, (), into=settlement)
        jobs = settlement.jobs()
        invoices = settlement.invoices(self._standing_lines(start, end, lent or {}), jobs)
        return Statement(
            provenance=self._opened.provenance,
            scheduler=self._opened.scheduler,
            currency=self.contract.currency,
            start=start,
            end=end,
            closed=closed,
            events=self._number + 1 - self._skipped,
            scorecard=settlement.scorecard(invoices, self._load),
            jobs=jobs,
            broken=tuple(sorted((each for job in jobs for each in job.broken), key=attrgetter("at"))),
            effects=tuple(self._effects.by_number.values()),
            invoices=invoices,
            partial=self._partial,
        )

    def advance(self, to: Instant) -> None:
        """Lets time pass with no event, so that what is asked next is answered as of then."""
        if self._now is not None and to > self._now:
            self._pass_time(self._now, to, self._number + 1)

    def job(self, name: str) -> JobRecord | None:
        """One that is not over, as it stands."""
        stories = self._jobs.unfinished(self._now or self._end, only=name)
        return record_of(stories[0], job_lines(stories[0])) if stories else None

    def peek(self, name: str) -> Story | None:
        """Quicker than `job`, and not to be changed."""
        return self._jobs.stories.get(name)

    def lent(self, *, ever: bool = False) -> dict[str, int]:
        """The GPU time that earns each reservation a lending credit: in the open period, or ever."""
        lent = {str(line.reservation): int(line.gpu_ms) for _, line in self._loans()}
        before = {} if ever else self._lent_before
        return {name: more for name, total in lent.items() if (more := total - before.get(name, 0))}

    def on_loan(self) -> dict[str, Fraction]:
        """The GPUs of each reservation that count as lent at present."""
        return self._lending.on_loan(self._now or self._end) if self._lending else {}

    @property
    def sales(self) -> Mapping[str, Sale]:
        return self._reservations.sales

    def open_invoices(self, lent: Mapping[str, int]) -> dict[str, Invoice]:
        """A live stream's, were its period to close now. They list only the lines that are not yet final."""
        return self._invoices(self._jobs.unfinished(self._now or self._end), lent, ())

    def _invoices(
        self, unfinished: Iterable[Story], lent: Mapping[str, int], closed_by: tuple[int, ...]
    ) -> dict[str, Invoice]:
        periods, currency = self._periods(self._number), self.contract.currency
        stories, lines = defaultdict[str, list[Story]](list), defaultdict[str, list[InvoiceLine]](list)
        for story in unfinished:
            stories[story.spec.tenant].append(story)
        period = periods.starts[-1], self._now or self._end
        for tenant, line in self._reservations.lines(period, (periods.opened_by, *closed_by), lent):
            lines[tenant].append(line)
        return {
            name: periods.invoice(name, currency, stories[name], lines[name])
            for name in self.contract.tenants
        }

    def _advance(self, event: e.Event, number: int) -> None:
        now, to = self._now, event.at
        if now is None:
            if self._opened:
                raise MalformedStreamError(number, "it comes after the stream has closed")
            if not isinstance(event, e.Opened):
                raise MalformedStreamError(number, "a stream must begin with `opened`")
            if event.live:
                self._begin(NO_POOL, NO_CONTRACT, lends=True)
        elif to < now:
            raise MalformedStreamError(number, f"time goes back by {format_duration(now - to)}")
        self._pass_time(to if now is None else now, to, number)

    def _pass_time(self, now: Instant, to: Instant, next_event: int) -> None:
        if to > now:
            self._load.pass_time(to - now)
            if self._lending:
                self._lending.pass_time(now, to, next_event)
        self._jobs.advance(to)
        self._now = to

    def _open(self, event: e.Opened, number: int) -> None:
        if self._opened:
            raise MalformedStreamError(number, "the stream opens twice")
        if not 1 <= event.version <= e.VERSION:
            cause = f"the stream is of version {event.version}, and this release reads up to {e.VERSION}"
            raise MalformedStreamError(number, cause)
        self._opened, self._bounds = event, (number,)
        self._jobs.complete, self._jobs.live = event.provenance is e.Provenance.SIMULATED, event.live
        self._jobs.uncertainty = max(0, event.uncertainty)
        if event.live:
            self._settlement.periods = Periods(event.at, self._line_sink)

    def _close(self, event: e.Closed, number: int) -> None:
        self._jobs.close(event.at, (number,), into=self._settlement)
        self._now, self._end, self._partial = None, event.at, event.partial
        self._bounds += (number,)

    def _amend(self, event: e.TermsApplied, number: int) -> None:
        pool, contract = amended(self.pool, self.contract, event)
        if self.contract.tenants and contract.currency != self.contract.currency:
            raise MalformedStreamError(number, "it changes the currency")
        if rewritten := self._reservations.rewritten_by(contract, event.at):
            raise MalformedStreamError(number, f"it rewrites the past of reservation {rewritten!r}")
        self._adopt(pool, contract)
        self._jobs.amend(Site(pool, contract), event.at)

    def _periods(self, number: int) -> Periods:
        if not self._settlement.periods:
            raise MalformedStreamError(number, "only a live stream has periods")
        return self._settlement.periods

    def _close_period(self, event: e.PeriodClosed, number: int) -> None:
        periods, unfinished = self._periods(number), self._jobs.unfinished(event.at)
        if event.period != periods.number:
            raise MalformedStreamError(number, f"period {periods.number} is the open one, not {event.period}")
        stated = {name: gpu_ms for bill in event.bills.values() for name, gpu_ms in bill.lent.items()}
        invoices = self._invoices(unfinished, self.lent() if self._lending else stated, (number,))
        for tenant, invoice in invoices.items():
            bill = event.bills.get(tenant)
            if not bill or (bill.total, bill.could_be_owed) != (invoice.total, invoice.could_be_owed):
                billed = f"{bill.total} ({bill.could_be_owed} in doubt)" if bill else "nothing"
                found = f"{invoice.total} ({invoice.could_be_owed} in doubt)"
                cause = f"period {event.period} bills {tenant!r} {billed}, and the events give {found}"
                self.misbilled.append(MalformedStreamError(number, cause))
        periods.close(event.at, number, invoices.values(), unfinished)
        self._lent_before = self.lent(ever=True)

    def _correct(self, event: e.InvoiceCorrected, number: int) -> None:
        periods = self._periods(number)
        if event.tenant not in self.contract.tenants or not 1 <= event.period < periods.number:
            raise MalformedStreamError(number, f"tenant {event.tenant!r} has no closed period {event.period}")
        periods.adjust(event, number)

    def _loans(self) -> Iterable[tuple[str, InvoiceLine]]:
        return self._lending.lines() if self._lending else ()

    def _standing_lines(
        self, start: Instant, end: Instant, lent: Mapping[str, int]
    ) -> Iterator[tuple[str, InvoiceLine]]:
        yield from self._reservations.lines((start, end), self._bounds, lent)
        yield from self._loans()
        if self._settlement.periods:
            yield from self._settlement.periods.adjustments


def account(pool: Pool, contract: Contract, events: Iterable[e.Event]) -> Statement:
    accountant = Accountant(pool, contract)
    for event in events:
        accountant.record(event)
    return accountant.statement()
