"""A statement at the terminal: alone, or beside those of other policies."""

from collections.abc import Mapping
from typing import Final

from rich.console import Console
from rich.text import Text

from tenure.model.events import Provenance
from tenure.model.statement import Statement
from tenure.report import scorecard, words
from tenure.report.console import console, figures, heading, styled, table, verdict
from tenure.report.invoice import totals
from tenure.report.marks import Tone
from tenure.report.verdicts import cautions, findings, headline

_MOST_BROKEN: Final = 5
_MOST_TENANTS: Final = 20


def print_statement(statement: Statement) -> None:
    """Verdicts, the scorecard, the first broken promises and each tenant's total."""
    out = console()
    print_verdicts(out, statement)
    outcomes = scorecard.outcome_rows(statement.scorecard, statement.currency)
    out.print(heading("Scorecard"))
    out.print(table("", figures(), rows=((label, each.text) for label, each in outcomes.items())))
    _print_totals(out, statement)


def print_verdicts(out: Console, statement: Statement) -> None:
    out.print(styled(headline(statement.scorecard, statement.partial), "bold"))
    out.print(provenance(statement.provenance))
    out.print(styled(f"Scheduled by {statement.scheduler}, {period(statement)}.\n", "dim"))
    rows = ((each.promise, verdict(each.tone, each.verdict), each.detail) for each in findings(statement))
    out.print(table("", "", "", rows=rows))
    if said := cautions(statement):
        out.print()
        out.print(styled(" ".join(said), "yellow"))
    _print_broken(out, statement)


def print_policies(statements: Mapping[str, Statement]) -> None:
    """One column for each policy that the same scenario was rehearsed under."""
    out = console()
    first = next(iter(statements.values()))
    rows = scorecard.side_by_side([each.scorecard for each in statements.values()], first.currency)
    out.print(provenance(first.provenance))
    out.print()
    shown = ([styled(label), *map(cell, cells)] for label, cells in rows.items())
    out.print(table("", *map(figures, statements), rows=shown))
    for note in scorecard.billing_notes(statements):
        out.print(styled(f"\n{note}", "dim"))


def provenance(kind: Provenance) -> Text:
    return Text.assemble(styled(f"{kind.capitalize()}.", "bold"), f" {words.PROVENANCE[kind]}")


def period(statement: Statement) -> str:
    return f"{words.moment(statement.start)} to {words.moment(statement.end)} UTC"


def cell(figure: scorecard.Cell) -> Text:
    return verdict(figure.tone, figure.text) if figure.tone else styled(figure.text)


def _print_broken(out: Console, statement: Statement) -> None:
    if not statement.broken:
        return
    shown = statement.broken[:_MOST_BROKEN]
    more = f"the first {len(shown)} of {len(statement.broken):,}" if shown != statement.broken else ""
    rows = ((words.moment(each.at), each.job, verdict(Tone.BAD, each.promise), each.cause) for each in shown)
    out.print(heading("Broken promises", more))
    out.print(table("When", "Job", "Promise", "Cause", rows=rows))


def _print_totals(out: Console, statement: Statement) -> None:
    invoices, currency = statement.invoices, statement.currency
    more = ""
    if len(invoices) > _MOST_TENANTS:
        more = f", the {_MOST_TENANTS} largest of {len(invoices):,}"
        invoices = tuple(sorted(invoices, key=lambda each: -(each.total or 0))[:_MOST_TENANTS])
    rows = ([invoice.tenant, *totals(invoice)] for invoice in invoices)
    out.print(heading("Invoices", currency + more))
    out.print(table("Tenant", *map(figures, ("Charges", "Credits", "Total")), rows=rows))
