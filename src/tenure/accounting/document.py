"""A statement as the JSON document that `--json` prints.

Times are ISO 8601 in UTC, money is a decimal string, and what is unknown is null. Seconds and GPUs are JSON
numbers, so they are for reading: a line's `gpu_ms` and `exact` are strings, and are what adds up.
"""

from decimal import Decimal
from fractions import Fraction
from typing import Any, Final

from msgspec import to_builtins
from msgspec.structs import asdict

from tenure.model.money import to_decimal
from tenure.model.statement import (
    BrokenPromise,
    Effect,
    Invoice,
    InvoiceLine,
    JobRecord,
    Kind,
    Run,
    Score,
    Scorecard,
    Stage,
    Statement,
    Tally,
)
from tenure.model.time import SECOND, Instant, format_instant

Document = dict[str, Any]

LINE_DIGITS: Final = 6
"""A line is shown to this many decimals. Totals come from the exact amounts, never from these."""


def to_document(statement: Statement) -> Document:
    return {
        "provenance": statement.provenance.value,
        "scheduler": statement.scheduler,
        "currency": statement.currency,
        "period": {"start": _time(statement.start), "end": _time(statement.end), "closed": statement.closed},
        "scorecard": scorecard_document(statement.scorecard),
        "broken": [broken_document(each) for each in statement.broken],
        "jobs": [job_document(job) for job in statement.jobs],
        "effects": [effect_document(effect) for effect in statement.effects],
        "invoices": [invoice_document(invoice) for invoice in statement.invoices],
    }


def scorecard_document(scorecard: Scorecard) -> Document:
    contention = scorecard.contention
    return {
        **score_document(scorecard),
        "contention": {
            "pool_gpus": contention.pool_gpus,
            "peak_demand_gpus": _number(contention.peak_demand),
            "queued_s": _seconds(contention.queued),
            "oversubscribed_s": _seconds(contention.oversubscribed),
            "utilisation": None
            if contention.utilisation is None
            else float(round(contention.utilisation, 6)),
        },
        "tenants": {tenant: score_document(score) for tenant, score in scorecard.tenants.items()},
    }


def score_document(score: Score) -> Document:
    return {
        "jobs": score.jobs,
        "accepted": score.accepted,
        "self_reported": score.self_reported,
        "refused": score.refused,
        "preemptions": score.preemptions,
        "faults": score.faults,
        "states": score.states,
        "start_promises": asdict(score.start_promises),
        "placements": _placements(score.placements),
        "notices": asdict(score.notices),
        "gpu_seconds": {
            "held": _seconds(score.held_gpu_ms),
            **{kind.value: _seconds(gpu_ms) for kind, gpu_ms in score.gpu_ms.items()},
        },
        "lost_work_evidenced": not score.gpu_ms[Kind.UNREPORTED],
        "started": score.started,
        "waited": score.waited,
        "mean_wait_s": _mean(score.mean_wait),
        "p99_wait_s": _seconds(score.p99_wait),
        "mean_completion_s": _mean(score.mean_completion),
        "billed": _money(score.billed),
        "cost_per_accepted": _money(score.cost_per_accepted),
    }


def job_document(job: JobRecord) -> Document:
    return {
        "name": job.spec.name,
        "tenant": job.spec.tenant,
        "class": job.spec.service_class,
        "kind": job.spec.kind,
        "workers": list(job.spec.workers),
        "submitted": _time(job.submitted),
        "lined_up": _time(job.lined_up),
        "state": job.state,
        "reason": str(job.reason) if job.reason else None,
        "refusal": to_builtins(job.reason),
        "due": _time(job.due),
        "estimated_start": _time(job.estimate),
        "judged_by": job.judged_by,
        "excluded": {host: each.layer.value for each in job.excluded for host in each.hosts},
        "stages": _stages(job.stages),
        "runs": [_run(run) for run in job.runs],
    }


def broken_document(broken: BrokenPromise) -> Document:
    return {
        "promise": broken.promise,
        "job": broken.job,
        "tenant": broken.tenant,
        "at": _time(broken.at),
        "clause": broken.clause,
        "cause": broken.cause,
        "late_s": _seconds(broken.late),
        "events": list(broken.events),
    }


def effect_document(effect: Effect) -> Document:
    return {
        **asdict(effect),
        "sent": [_time(at) for at in effect.sent],
        "unknown_since": _time(effect.unknown_since),
        "settled": _time(effect.settled),
        "events": list(effect.events),
    }


def invoice_document(invoice: Invoice) -> Document:
    return {
        "tenant": invoice.tenant,
        "currency": invoice.currency,
        "total": _money(invoice.total),
        "charges": _amount(invoice.charges),
        "credits": _amount(invoice.credits),
        "unreported_gpu_seconds": _seconds(invoice.unreported_gpu_ms),
        "could_be_owed": _money(invoice.could_be_owed),
        "lines": [line_document(line) for line in invoice.lines],
    }


def line_document(line: InvoiceLine) -> Document:
    amount = line.amount
    return {
        "category": line.category,
        "kind": str(line.kind),
        "job": line.job,
        "class": line.service_class,
        "reservation": line.reservation,
        "start": _time(line.start),
        "end": _time(line.end),
        "gpu_seconds": _seconds(line.gpu_ms),
        "gpu_ms": str(line.gpu_ms),
        "rate": _money(line.rate),
        "amount": _amount(amount),
        "exact": None if amount is None else str(amount),
        "clause": line.clause,
        "reason": line.reason,
        "events": list(line.events),
        "corrects": line.corrects,
    }


def _run(run: Run) -> Document:
    return {
        "class": run.service_class,
        "reservation": run.reservation,
        "due": _time(run.due),
        "start": _time(run.start),
        "notice": _time(run.notice.at) if run.notice else None,
        "end": _time(run.end),
        "hosts": run.hosts,
        "model": run.model,
        "gpus": {host: list(names) for host, names in run.granted.items()} if run.granted else None,
        "ended": run.ended and run.ended.value,
        "promises": {
            "start": run.start_verdict and run.start_verdict.value,
            "topology": run.topology_verdict.value,
            "preemption": run.preemption_verdict and run.preemption_verdict.value,
        },
        "stages": _stages(run.stages),
        "spans": [
            {"kind": str(span.kind), "start": _time(span.start), "end": _time(span.end)} for span in run.spans
        ],
    }


def _stages(stages: tuple[Stage, ...]) -> list[Document]:
    return [{"stage": each.stage, "at": _time(each.at), "event": each.event} for each in stages]


def _placements(tally: Tally) -> Document:
    return {
        "made": tally.made,
        "valid": tally.kept,
        "invalid": tally.broken,
        "not_promised": tally.not_promised,
    }


def _time(instant: Instant | None) -> str | None:
    return None if instant is None else format_instant(instant)


def _number(value: int | Fraction) -> int | float:
    return int(value) if value.denominator == 1 else float(value)


def _seconds(milliseconds: int | Fraction | None) -> int | float | None:
    if milliseconds is None:
        return None
    return float(milliseconds / SECOND) if milliseconds % SECOND else milliseconds // SECOND


def _mean(milliseconds: Fraction | None) -> float | None:
    return None if milliseconds is None else float(milliseconds / SECOND)


def _money(amount: Decimal | None) -> str | None:
    return None if amount is None else f"{amount:f}"


def _amount(amount: Fraction | None) -> str | None:
    return None if amount is None else _money(to_decimal(amount, LINE_DIGITS))
