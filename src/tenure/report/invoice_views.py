"""One tenant's invoice: at the terminal, and in each format that it is written in."""

from typing import Final

import msgspec
from rich.console import Console

from tenure.accounting.document import invoice_document
from tenure.formats.focus import focus_csv
from tenure.formats.invoice_csv import invoice_csv
from tenure.model.statement import Invoice, Statement
from tenure.model.time import format_instant
from tenure.report import invoice as invoices
from tenure.report.console import as_text, console, figures, heading, styled, table
from tenure.report.page import render
from tenure.report.terminal import period, provenance
from tenure.report.words import amount

_MOST_LINES: Final = 40


def invoice_as(form: str, statement: Statement, invoice: Invoice, issuer: str = "") -> str:
    """`form` is text, json, html, csv or focus. The last raises `InputError` where a price is unstated."""
    match form:
        case "text":
            return as_text(lambda out: _show(out, statement, invoice))
        case "json":
            return invoice_json(statement, invoice)
        case "html":
            return invoice_html(statement, invoice, issuer.strip())
        case "csv":
            return invoice_csv(statement, invoice)
        case "focus":
            return focus_csv(statement, invoice, issuer.strip() or "unstated")
    raise ValueError(f"no invoice format is named {form!r}")


def print_invoice(statement: Statement, invoice: Invoice) -> None:
    _show(console(), statement, invoice)


def _show(out: Console, statement: Statement, invoice: Invoice) -> None:
    numbered = f", period {statement.period}" if statement.period else ""
    out.print(styled(f"Invoice for {invoice.tenant}{numbered}, {period(statement)}", "bold"))
    out.print(provenance(statement.provenance))
    if not statement.closed:
        out.print(styled("The period is still open, so this invoice may change.", "yellow"))
    out.print()
    sums = table("Item", "Class", *map(figures, ("GPU-hours", "Rate", f"Amount, {invoice.currency}")))
    for item in invoices.summary(invoice):
        sums.add_row(item.what, item.service_class, item.gpu_hours, item.rate, item.amount)
    sums.add_section()
    sums.add_row("Total", "", "", "", amount(invoice.total, invoice.currency), style="bold")
    out.print(sums)
    if doubt := invoices.unreported(invoice):
        out.print(styled(f"\n{doubt}", "yellow"))
    if len(invoice.lines) > _MOST_LINES:
        hint = f"\nFor all {len(invoice.lines):,} lines, with clauses and events, use --format csv or html."
        out.print(styled(hint, "dim"))
    elif invoice.lines:
        lines = table("Job", "Item", figures("GPU-hours"), figures("Amount"))
        for line in invoice.lines:
            item = invoices.item(line, invoice.currency)
            what = styled(f"{item.what}: {line.reason}")
            if grounds := invoices.grounds(line):
                what.append(styled(f"\n{grounds}", "dim"))
            lines.add_row(line.job, what, item.gpu_hours, item.amount)
        out.print(heading("Lines", "exact, and shown rounded"), lines)


def invoice_html(statement: Statement, invoice: Invoice, issuer: str = "") -> str:
    return render("invoice.html", statement=statement, invoice=invoice, issuer=issuer, invoices=invoices)


def invoice_json(statement: Statement, invoice: Invoice) -> str:
    start, end = format_instant(statement.start), format_instant(statement.end)
    billed = {"start": start, "end": end, "closed": statement.closed}
    document = {"provenance": statement.provenance, "period": billed, **invoice_document(invoice)}
    return msgspec.json.encode(document).decode() + "\n"
