"""`check` and `quote` at a terminal."""

from collections.abc import Iterator
from decimal import Decimal

from tenure.model.answers import Check, Quote
from tenure.model.refusal import REASONS
from tenure.model.time import Instant
from tenure.report.console import console, styled, table, verdict
from tenure.report.marks import Tone
from tenure.report.words import count, duration, moment, money


def print_check(check: Check) -> None:
    out = console()
    if check.passed:
        out.print(
            verdict(Tone.GOOD, "The contract can be kept, whatever the tenants submit, while nothing fails.")
        )
    else:
        out.print(verdict(Tone.BAD, "The contract cannot be kept."))
    for error in check.errors:
        out.print(f"  {error.message}")
    if check.absorbs is not None:
        least = "at least " if check.absorbs_more else ""
        if check.absorbs:
            which = "whichever it is" if check.absorbs == 1 else "whichever they are"
            out.print(f"  It absorbs the failure of {least}{count(check.absorbs, 'host')}, {which}.")
        elif check.absorbs_more:
            out.print(
                "  How many host failures it absorbs is not known: there are too many kinds of host to try."
            )
        else:
            out.print("  It absorbs no host failure: losing one can leave a reservation short.")
    for warning in check.warnings:
        out.print(styled(f"  Warning: {warning.message}", "yellow"))


def print_quote(quote: Quote, *, for_job: bool, simulated: bool = True) -> None:
    out = console()
    if not quote.offered:
        said = f"Not offered: {reason}." if (reason := _withheld(quote)) else f"Not offered. {quote.refusal}"
        out.print(verdict(Tone.BAD, said))
        if quote.earliest:
            out.print(f"  The earliest window of that length that fits is {_window(*quote.earliest)}.")
        elif not for_job:
            out.print("  No later window would be offered either.")
        return
    under = (
        f"reservation {quote.reservation}"
        if for_job and quote.reservation
        else f"class {quote.service_class}"
    )
    out.print(verdict(Tone.GOOD, f"Offered, under {under}."))
    out.print(table("", "", rows=[*(_job_start if for_job else _reserved_start)(quote), *_terms(quote)]))
    if for_job and simulated:
        out.print(styled("Simulated: the pool is as the scenario leaves it at that time.", "dim"))


def _withheld(quote: Quote) -> str | None:
    """The reason alone, where a tenant is not told its details."""
    return REASONS[quote.refusal.reason] if quote.refusal and quote.refusal.withheld else None


def _window(opens: Instant, closes: Instant | None) -> str:
    return f"from {moment(opens)} {'with no end' if closes is None else f'until {moment(closes)}'}"


def _job_start(quote: Quote) -> Iterator[tuple[str, str]]:
    if quote.promised is not None:
        yield "Start", f"promised by {moment(quote.promised)}"
    elif quote.within is not None:
        yield "Start", f"no time is promised yet; within {duration(quote.within)} of falling due"
    else:
        yield "Start", "not promised"
    if quote.estimate is None:
        yield "Estimate", "none: what is in its way has no limit"
    elif quote.estimate != quote.promised:
        yield "Estimate", f"{moment(quote.estimate)}, if runs last to their limits and nothing else arrives"
    if reason := _withheld(quote):
        yield "Waits as", reason
    elif quote.refusal:
        yield "Waits for", f"{quote.refusal.needed}; found {quote.refusal.found}"


def _reserved_start(quote: Quote) -> Iterator[tuple[str, str]]:
    if quote.promised is not None:
        yield "Window", _window(quote.promised, quote.closes)
    yield (
        "Start",
        "not promised"
        if quote.within is None
        else f"promised within {duration(quote.within)} of falling due",
    )


def _terms(quote: Quote) -> Iterator[tuple[str, str]]:
    connectivity = [
        *(f"within one {level}" for level in quote.levels),
        *(f"on {each}" for each in quote.networks),
    ]
    yield "Connectivity", ", ".join(connectivity) or "any hosts"
    if stop := quote.interruption:
        protected = f", and not in its first {duration(stop.min_run)}" if stop.min_run else ""
        by = " or ".join(stop.by) or "nobody under today's contract"
        yield "Interruption", f"by {by}, with {duration(stop.notice)} of notice{protected}"
        yield "", f"lost work is {stop.lost_work}; a restart is {stop.restart}"
    else:
        ends = "" if quote.closes is None else f"; its window closes at {moment(quote.closes)}"
        yield "Interruption", f"never preempted{ends}"

    def amount(total: Decimal | None, missing: str) -> str:
        return missing if total is None else f"{money(total)} {quote.currency}"

    yield "Cost at best", amount(quote.best, "not known")
    yield "Cost at worst", amount(quote.worst, "unbounded")
    yield "", quote.cost_basis
