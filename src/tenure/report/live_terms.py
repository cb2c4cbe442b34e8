"""A server's terms at the terminal: quotes, reservations, amendments and the list of invoices."""

from collections.abc import Sequence
from datetime import datetime
from textwrap import indent

import msgspec

from tenure.client import wire
from tenure.model.answers import Interruption, Quote
from tenure.model.refusal import Refusal
from tenure.model.time import SECOND, Instant, format_instant, to_instant
from tenure.report import words
from tenure.report.answers import print_quote
from tenure.report.console import figures, styled, table, verdict
from tenure.report.live import say, when
from tenure.report.marks import Tone


def print_live_quote(quote: wire.Quote, *, for_job: bool) -> None:
    start, stop, cost, earliest = quote.start, quote.interruption, quote.cost, quote.earliest
    record = Quote(
        offered=quote.offered,
        refusal=msgspec.convert(quote.reason, Refusal | None, from_attributes=True),
        service_class=quote.service_class,
        reservation=quote.reservation,
        promised=_instant(start.promised),
        estimate=_instant(start.estimate),
        within=None if start.within_s is None else round(start.within_s * SECOND),
        closes=_instant(quote.closes),
        levels=tuple(quote.topology.within),
        networks=tuple(quote.topology.networks),
        interruption=_interruption(stop) if stop else None,
        currency=cost.currency,
        best=cost.best,
        worst=cost.worst,
        cost_basis=cost.basis,
        earliest=(to_instant(earliest.opens), _instant(earliest.closes)) if earliest else None,
    )
    print_quote(record, for_job=for_job, simulated=False)


def _interruption(stop: wire.QuotedInterruption) -> Interruption:
    return Interruption(
        notice=round(stop.notice_s * SECOND),
        min_run=round(stop.min_run_s * SECOND),
        by=tuple(stop.by),
        lost_work=stop.lost_work,
        restart=stop.restart,
    )


def _instant(at: datetime | None) -> Instant | None:
    return None if at is None else to_instant(at)


def print_reserved(reservation: wire.Reservation) -> None:
    until = "with no end" if reservation.closes is None else f"until {when(reservation.closes)}"
    say(verdict(Tone.GOOD, f"Reserved {reservation.name}, from {when(reservation.opens)} UTC {until}."))


def print_reservations(reservations: Sequence[wire.Reservation], *, of_all: bool) -> None:
    if not reservations:
        say("No reservations.")
        return
    listed = table("Reservation", "Class", figures("Blocks"), figures("GPUs each"), "From, UTC", "Until", "")
    for each in reservations:
        needs = (
            each.model,
            each.slice,
            each.data,
            *(f"{key}={value}" for key, value in each.require.items()),
        )
        size, window = (str(each.blocks), str(each.gpus)), (when(each.opens), when(each.closes, "no end"))
        name = f"{each.tenant}/{each.name}" if of_all else each.name
        listed.add_row(name, each.service_class, *size, *window, ", ".join(filter(None, needs)))
    say(listed)


def print_invoices(invoices: Sequence[wire.InvoiceSummary]) -> None:
    listed = table(figures("Period"), "From, UTC", "To", "State", figures("Total"))
    for each in invoices:
        period, state = each.period, "closed" if each.period.closed else "open"
        listed.add_row(str(period.number), when(period.start), when(period.end), state, total(each))
    say(listed)


def total(invoice: wire.InvoiceSummary) -> str:
    return words.UNSTATED if invoice.total is None else f"{words.money(invoice.total)} {invoice.currency}"


def terms_file(terms: wire.Terms) -> str:
    """A scenario with no jobs. A tenant is given no pool, so its file is the contract alone."""
    if terms.pool is None:
        return words.printable(terms.contract)
    start = format_instant(to_instant(terms.start))
    head = f"# The terms in force, at revision {terms.revision}.\nstart: {start}\n"
    return words.printable(
        f"{head}pool:\n{indent(terms.pool, '  ')}contract:\n{indent(terms.contract, '  ')}"
    )


def print_plan(plan: wire.Plan, *, dry_run: bool) -> None:
    for change in plan.changes:
        if change.before is None:
            say(styled(f"+ {change.path}: {change.after}", "green"))
        elif change.after is None:
            say(styled(f"- {change.path}: {change.before}", "red"))
        else:
            say(styled(f"~ {change.path}: {change.before} -> {change.after}", "yellow"))
    if plan.changes:
        say("")
    say(*(styled(f"Warning: {_finding(each)}", "yellow") for each in plan.warnings))
    say(*(f"Error: {_finding(each)}" for each in plan.errors))
    changes = words.count(len(plan.changes), "change")
    if plan.errors:
        said = "It would be refused" if dry_run else "Refused"
        say(verdict(Tone.BAD, f"{said}. Revision {plan.revision} stays in force."))
    elif not plan.changes:
        say(f"Nothing differs from revision {plan.revision}, which is in force.")
    elif plan.applied:
        say(verdict(Tone.GOOD, f"Applied {changes}. Revision {plan.revision} is in force."))
    else:
        say(verdict(Tone.GOOD, f"{changes} can be applied. This was a dry run: nothing has changed."))


def _finding(finding: wire.Finding) -> str:
    return f"{finding.message} ({finding.clause})" if finding.clause else finding.message
