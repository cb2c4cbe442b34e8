"""Jobs that are over become records and totals; at the close, those become a statement's parts."""

from collections.abc import Callable, Iterable
from copy import copy, deepcopy
from operator import attrgetter

from msgspec.structs import asdict

from tenure.accounting.billing import job_lines
from tenure.accounting.books import Book, sum_of
from tenure.accounting.load import Load
from tenure.accounting.periods import Periods
from tenure.accounting.story import Story
from tenure.model.contract import Contract
from tenure.model.statement import Invoice, InvoiceLine, JobRecord, Run, Scorecard

Sink = Callable[[JobRecord], object]


class Settlement:
    def __init__(self, contract: Contract, *, keep: bool, sink: Sink | None) -> None:
        self.books = {tenant: Book() for tenant in contract.tenants}
        self.records: dict[str, JobRecord] = {}
        self.periods: Periods | None = None
        self._contract = contract
        self._keep = keep
        self._sink = sink

    def amend(self, contract: Contract) -> None:
        self._contract = contract
        self.books |= {tenant: Book() for tenant in contract.tenants if tenant not in self.books}

    def trial(self) -> "Settlement":
        """A copy on which unfinished jobs can be settled as they stand, with nobody told."""
        trial = copy(self)
        trial.books, trial.records, trial._sink = deepcopy(self.books), dict(self.records), None
        trial.periods = None
        return trial

    def settle(self, story: Story) -> None:
        spec = story.spec
        lines = job_lines(story)
        if self.periods:
            self.periods.settle(story, lines)
        self.books[spec.tenant].add_job(story, lines)
        if self._keep or self._sink:
            record = record_of(story, lines)
            if self._keep:
                self.records[spec.name] = record
            if self._sink:
                self._sink(record)

    def jobs(self) -> tuple[JobRecord, ...]:
        return tuple(sorted(self.records.values(), key=attrgetter("event")))

    def invoices(
        self, standing: Iterable[tuple[str, InvoiceLine]], jobs: Iterable[JobRecord]
    ) -> tuple[Invoice, ...]:
        """Adds the lines that belong to no job, by tenant, so call it once."""
        lines: dict[str, list[InvoiceLine]] = {tenant: [] for tenant in self.books}
        for tenant, line in standing:
            self.books[tenant].add_line(line)
            lines[tenant].append(line)
        for job in jobs:
            lines[job.spec.tenant] += job.lines
        currency = self._contract.currency
        return tuple(book.invoice(name, currency, tuple(lines[name])) for name, book in self.books.items())

    def scorecard(self, invoices: tuple[Invoice, ...], load: Load) -> Scorecard:
        currency = self._contract.currency
        whole = sum_of(self.books.values()).score(invoices, currency)
        return Scorecard(
            **asdict(whole),
            tenants={each.tenant: self.books[each.tenant].score([each], currency) for each in invoices},
            contention=load.contention(whole.held_gpu_ms),
        )


def record_of(story: Story, lines: tuple[InvoiceLine, ...]) -> JobRecord:
    runs = []
    for run in story.runs:
        placed = run.started
        runs.append(
            Run(
                placed.service_class,
                placed.reservation,
                placed.model,
                placed.hosts,
                run.granted,
                run.due,
                placed.at,
                run.notice,
                run.stopped,
                run.end,
                run.ended,
                run.stages,
                tuple(run.spans),
                run.start_verdict,
                run.topology_verdict,
                run.preemption_verdict,
                run.events,
                run.exit_code,
            )
        )
    return JobRecord(
        story.spec,
        story.submitted,
        story.lined_up,
        story.state,
        story.refusal if story.state in ("waiting", "refused") else None,
        story.refusal,
        story.excluded,
        tuple(runs),
        story.due,
        story.stages if story.stages or runs else story.admitted,
        story.judged_by,
        story.broken,
        lines,
        story.event,
        story.estimate,
    )
