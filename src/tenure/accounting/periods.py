"""A live stream's billing periods.

A period is billed as things stand when it closes. What is learnt later of its time, such as that unsaved work
was lost by the operator's fault, goes on the open period's invoice as lines that correct it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import deepcopy
from decimal import Decimal

from msgspec.structs import replace

from tenure.accounting.billing import Period, job_lines
from tenure.accounting.books import Book
from tenure.accounting.story import Story
from tenure.model.events import InvoiceCorrected
from tenure.model.statement import Invoice, InvoiceLine
from tenure.model.time import FOREVER, Instant

LineSink = Callable[[str, int, InvoiceLine], object]
"""Told each line of a tenant's invoice for a period, once that line is final."""

_Billed = dict[int, tuple[InvoiceLine, ...]]
"""What a job's time in each closed period has come to, corrections included."""


class Periods:
    def __init__(self, opened: Instant, sink: LineSink | None) -> None:
        self.starts = [opened]
        self.opened_by = 0
        """The event with which the open period began."""
        self.adjustments: list[tuple[str, InvoiceLine]] = []
        self._sink = sink
        self._books: defaultdict[str, Book] = defaultdict(Book)
        self._billed: dict[str, _Billed] = {}

    @property
    def number(self) -> int:
        """That of the open period."""
        return len(self.starts)

    def settle(self, story: Story, lines: tuple[InvoiceLine, ...]) -> None:
        """A job is over. `lines` are those of its whole life."""
        if story.submitted < self.starts[-1] or story.spec.name in self._billed:
            lines = self._owed(story)[0]
            self._billed.pop(story.spec.name, None)
        self._books[story.spec.tenant].add_doubts(story, self.starts[-1])
        self._add(story.spec.tenant, lines)

    def adjust(self, event: InvoiceCorrected, number: int) -> None:
        start, end = self.span(event.period)
        line = InvoiceLine(
            category="adjustment",
            kind="adjustment",
            job=None,
            service_class="",
            reservation=None,
            gpu_ms=0,
            rate=Decimal(0),
            clause="",
            reason=event.reason,
            start=start,
            end=end,
            events=(number,),
            corrects=event.period,
            flat=event.amount,
        )
        self.adjustments.append((event.tenant, line))
        self._add(event.tenant, [line])

    def span(self, period: int) -> Period:
        return self.starts[period - 1], self.starts[period] if period < self.number else FOREVER

    def invoice(
        self, tenant: str, currency: str, unfinished: Iterable[Story], standing: Iterable[InvoiceLine]
    ) -> Invoice:
        """The open period's, were it to close now. It lists only the lines that are not yet final."""
        book, lines = deepcopy(self._books[tenant]), list(standing)
        for story in unfinished:
            book.add_doubts(story, self.starts[-1])
            lines += self._owed(story)[0]
        for line in lines:
            book.add_line(line)
        return book.invoice(tenant, currency, tuple(lines))

    def close(
        self, at: Instant, number: int, invoices: Iterable[Invoice], unfinished: Iterable[Story]
    ) -> None:
        for invoice in invoices:
            self._add(invoice.tenant, invoice.lines)
        self._billed = {story.spec.name: self._owed(story)[1] for story in unfinished}
        self._books.clear()
        self.starts.append(at)
        self.opened_by = number

    def _add(self, tenant: str, lines: Iterable[InvoiceLine]) -> None:
        for line in lines:
            self._books[tenant].add_line(line)
            if self._sink:
                self._sink(tenant, self.number, line)

    def _owed(self, story: Story) -> tuple[tuple[InvoiceLine, ...], _Billed]:
        """The lines that a job puts on the open period's invoice, and what it has come to with them."""
        billed = self._billed.get(story.spec.name, {})
        known = {period: job_lines(story, self.span(period)) for period in (*billed, self.number)}
        corrections = (line for period in billed for line in _changes(billed[period], known[period], period))
        return (*corrections, *known[self.number]), known


def _changes(
    billed: Iterable[InvoiceLine], known: Iterable[InvoiceLine], period: int
) -> Iterator[InvoiceLine]:
    net: dict[Hashable, InvoiceLine] = {}
    for sign, lines in ((-1, billed), (1, known)):
        for line in lines:
            key = (line.category, line.kind, line.service_class, line.reservation, line.rate, line.clause)
            earlier = net[key].gpu_ms if key in net else 0
            net[key] = replace(line, gpu_ms=earlier + sign * line.gpu_ms, corrects=period)
    return (line for line in net.values() if line.gpu_ms)
