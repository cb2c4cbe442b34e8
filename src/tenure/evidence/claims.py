"""What a packet claims that its events come to, in the stored form.

Every field is listed here by hand, so that the stored form stays as it is when a statement gains a field.
Prose is left out for the same reason: all that is stored is checked.
"""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Final, TypeAlias

from tenure.model.statement import Invoice, InvoiceLine, JobRecord, Kind, Score, Statement, Tally

Claim: TypeAlias = dict[str, object]

_TALLY: Final = ("made", "kept", "broken", "not_evidenced", "not_promised")
_COUNTS: Final = (
    "jobs",
    "accepted",
    "self_reported",
    "refused",
    "preemptions",
    "faults",
    "started",
    "waited",
)


def _exact(number: int | Fraction | Decimal | None) -> str | None:
    """`7`, `22/3` or `1.20`. JSON's own numbers become floats in most readers."""
    if isinstance(number, Decimal):
        return f"{number:f}"
    return None if number is None else str(number)


def line_claim(tenant: str, line: InvoiceLine) -> Claim:
    return {
        "tenant": tenant,
        "job": line.job,
        "category": line.category,
        "kind": str(line.kind),
        "class": line.service_class,
        "reservation": line.reservation,
        "gpu_ms": str(line.gpu_ms),
        "rate": _exact(line.rate),
        "amount": _exact(line.amount),
        "clause": line.clause,
        "start": line.start,
        "end": line.end,
        "events": list(line.events),
    }


def standing_lines(statement: Statement) -> Iterator[Claim]:
    """The lines that belong to no job."""
    for invoice in statement.invoices:
        yield from (line_claim(invoice.tenant, line) for line in invoice.lines if line.job is None)


def job_lines(job: JobRecord) -> Iterator[Claim]:
    return (line_claim(job.spec.tenant, line) for line in job.lines)


def all_lines(statement: Statement) -> Iterator[Claim]:
    """In the order in which the jobs end, so that a verifier can tick them off as it reads the events."""
    for job in sorted(statement.jobs, key=lambda job: job.runs[-1].events[-1] if job.runs else job.event):
        yield from job_lines(job)
    yield from standing_lines(statement)


def invoices_claim(statement: Statement) -> Claim:
    return {
        "currency": statement.currency,
        "start": statement.start,
        "end": statement.end,
        "tenants": {invoice.tenant: _invoice(invoice) for invoice in statement.invoices},
    }


def _invoice(invoice: Invoice) -> Claim:
    return {
        "total": _exact(invoice.total),
        "charges": _exact(invoice.charges),
        "credits": _exact(invoice.credits),
        "could_be_owed": _exact(invoice.could_be_owed),
        "unreported_gpu_ms": _exact(invoice.unreported_gpu_ms),
    }


def scorecard_claim(statement: Statement, *, whole_pool: bool) -> Claim:
    card = statement.scorecard
    contention = {
        "pool_gpus": card.contention.pool_gpus,
        "peak_demand": _exact(card.contention.peak_demand),
        "queued_ms": card.contention.queued,
        "oversubscribed_ms": card.contention.oversubscribed,
        "utilisation": _exact(card.contention.utilisation),
    }
    return {
        **_score(card),
        "tenants": {tenant: _score(score) for tenant, score in card.tenants.items()},
        "contention": contention if whole_pool else None,
    }


def _score(score: Score) -> Claim:
    return {
        **{name: getattr(score, name) for name in _COUNTS},
        "states": dict(sorted(score.states.items())),
        "start_promises": _tally(score.start_promises),
        "placements": _tally(score.placements),
        "notices": _tally(score.notices),
        "gpu_ms": {
            "held": _exact(score.held_gpu_ms),
            **{str(kind): _exact(score.gpu_ms[kind]) for kind in Kind},
        },
        "mean_wait_ms": _exact(score.mean_wait),
        "p99_wait_ms": score.p99_wait,
        "mean_completion_ms": _exact(score.mean_completion),
        "billed": _exact(score.billed),
        "cost_per_accepted": _exact(score.cost_per_accepted),
    }


def _tally(tally: Tally) -> Claim:
    return {name: getattr(tally, name) for name in _TALLY}
