"""A tenant's invoices. A closed one is read from the ledger, and is never worked out again."""

from collections.abc import Iterable
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from tenure.accounting.books import Book
from tenure.accounting.document import invoice_document
from tenure.client import wire
from tenure.ledger import Ledger
from tenure.model.events import Bill, InvoiceCorrected
from tenure.model.money import minor_digits
from tenure.model.statement import Invoice, InvoiceLine, Kind, Statement
from tenure.model.time import to_datetime, to_instant
from tenure.service import stored
from tenure.service.calls import RejectedError
from tenure.service.leader import Leader
from tenure.service.periods import lent_by
from tenure.service.records import Records
from tenure.service.requests import invalid


class Draft(NamedTuple):
    """All of an invoice that the leader knows. The rest is in the ledger."""

    summary: wire.InvoiceSummary
    could_be_owed: Decimal | None
    stored_lines: int | None
    """How many; None for all, once no more can come."""
    lines: tuple[InvoiceLine, ...] = ()


def period(records: Records, number: int) -> wire.Period:
    bounds = [records.state.opened or 0, *(each.at for each in records.closed), records.state.now]
    start, end = map(to_datetime, bounds[number - 1 : number + 1])
    return wire.Period(number=number, start=start, end=end, closed=number <= len(records.closed))


def draft(records: Records, tenant: str, number: int | None) -> Draft:
    account, current = records.account(tenant), len(records.closed) + 1
    number = current if number is None else number
    if number != current:
        bill = _closed_bill(records, tenant, number)
        return Draft(_summary(records, tenant, number, bill.total), bill.could_be_owed, None)
    records.whole.advance(records.state.now)
    account.accountant.advance(records.state.now)
    invoice = account.accountant.open_invoices(lent_by(records, tenant, records.whole.lent()))[tenant]
    summary = _summary(records, tenant, number, invoice.total)
    return Draft(summary, invoice.could_be_owed, account.lines[number], invoice.lines)


def _closed_bill(records: Records, tenant: str, number: int) -> Bill:
    bill = records.closed[number - 1].bills.get(tenant) if 1 <= number <= len(records.closed) else None
    if not bill:
        raise RejectedError(
            "missing", "no_such_invoice", f"the tenant has no closed invoice for period {number}"
        )
    return bill


def _summary(records: Records, tenant: str, number: int, total: Decimal | None) -> wire.InvoiceSummary:
    return wire.InvoiceSummary(
        tenant=tenant,
        provenance=records.provenance.value,
        period=period(records, number),
        currency=records.state.site.contract.currency,
        total=total,
    )


def summaries(records: Records, tenant: str) -> list[wire.InvoiceSummary]:
    closed = [each.period for each in records.closed if tenant in each.bills]
    return [draft(records, tenant, number).summary for number in (*closed, None)]


def complete(ledger: Ledger, part: Draft) -> Invoice:
    summary, book = part.summary, Book()
    final = islice(ledger.lines(summary.tenant, summary.period.number), part.stored_lines)
    lines = sorted((*map(stored.decode_line, final), *part.lines), key=lambda each: each.job is not None)
    for line in lines:
        book.add_line(line)
    invoice = book.invoice(summary.tenant, summary.currency, tuple(lines))
    return replace(invoice, total=summary.total, could_be_owed=part.could_be_owed)


def summed_lines(lines: Iterable[InvoiceLine]) -> list[InvoiceLine]:
    """Like lines as one, with no events. Only lost work and restarts stay apart by job."""
    sums: dict[object, InvoiceLine] = {}
    for number, line in enumerate(lines):
        job = line.job if line.kind in (Kind.LOST, Kind.RESTART) else None
        likeness = replace(line, job=job, gpu_ms=0, start=0, end=0, events=())
        key = likeness if line.flat is None else number
        so_far = sums.get(key) or replace(likeness, start=line.start, end=line.end)
        start, end = min(so_far.start, line.start), max(so_far.end, line.end)
        sums[key] = replace(so_far, gpu_ms=so_far.gpu_ms + line.gpu_ms, start=start, end=end)
    return list(sums.values())


def as_answer(part: Draft, invoice: Invoice, *, summed: bool) -> wire.Invoice:
    shown = summed_lines(invoice.lines) if summed else invoice.lines
    lines = [stored.line_document(each, invoice.tenant) for each in shown]
    document = invoice_document(replace(invoice, lines=()))
    return wire.Invoice.model_validate({**document, **dict(part.summary), "lines": lines})


def as_statement(so_far: Statement, part: Draft, invoice: Invoice) -> Statement:
    span = part.summary.period
    start, end = to_instant(span.start), to_instant(span.end)
    return replace(so_far, start=start, end=end, closed=span.closed, period=span.number, invoices=(invoice,))


def correct(leader: Leader, by: str, tenant: str, number: int, asked: wire.Correction) -> wire.InvoiceSummary:
    records, amount = leader.records, Decimal(asked.amount)
    _closed_bill(records, records.account(tenant).name, number)
    currency = leader.state.site.contract.currency
    if not amount or amount != round(amount, minor_digits(currency)):
        raise invalid("amount", f"it must be a sum of {currency} that can be paid, and not zero")
    leader.record(InvoiceCorrected(leader.state.now, tenant, number, amount, asked.reason, by))
    return draft(records, tenant, None).summary
