"""Promise 4: the lines that a job puts on its tenant's invoice."""

from collections.abc import Hashable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Final, TypeAlias

from msgspec.structs import replace

from tenure.accounting.promises import BROKEN, clause
from tenure.accounting.story import CHECKPOINT, LOST, RESTART, UNREPORTED, USEFUL, OpenRun, Story
from tenure.model.contract import Reservation
from tenure.model.device import device_of, share
from tenure.model.job import Job
from tenure.model.money import GpuTime
from tenure.model.pool import Pool
from tenure.model.statement import InvoiceLine, Kind, Span
from tenure.model.time import FOREVER, Instant

_FREE: Final = Decimal(0)

Period: TypeAlias = tuple[Instant, Instant]
_ALWAYS: Final = (-FOREVER, FOREVER)

Credit: TypeAlias = tuple[str, str, tuple[int, ...]]
"""The clause, why it applies, and the events that show so beside the run's own."""


def weight(asker: Job | Reservation, pool: Pool) -> int | Fraction:
    """What each device that is asked for counts as. A slice of no named model is of the first so cut."""
    if not asker.slice:
        return 1
    cut = (host.model for host in pool.hosts if any(asker.slice in card for card in host.mig))
    return share(device_of(asker.model or next(cut, None) or "GPU", asker.slice))


def credit_for(kind: Kind, run: OpenRun, story: Story) -> Credit | None:
    """The first clause that credits this kind of a run's time, so that none is credited twice."""
    terms = run.terms
    if run.topology_verdict is BROKEN:
        where = next(each.clause for each in story.broken if each.events == run.events[:1])
        return where, "the placement was invalid", ()
    if terms.billing.basis == "accepted" and story.spec.kind == "batch":
        judged = (story.judged.event,) if story.judged else ()
        if story.state != "accepted":
            return clause(terms.name, "billing.basis"), "the job has no accepted result", judged
        if kind is not USEFUL:
            return clause(terms.name, "billing.basis"), "only useful time is paid for", judged
    elif kind is LOST or kind is CHECKPOINT:
        if terms.preemption and terms.preemption.checkpoint == "operator":
            return clause(terms.name, "preemption.checkpoint"), "checkpoints are the operator's duty", ()
        if kind is LOST:
            return run.blame
    elif kind is RESTART:
        if terms.billing.restart == "credited":
            return clause(terms.name, "billing.restart"), "restarts are credited", ()
        return run.blame_before
    return None


def could_be_credited(run: OpenRun, story: Story) -> bool:
    """Whether a run's `unreported` time, though charged, might be of a kind that is credited."""
    if credit_for(UNREPORTED, run, story):
        return False
    kinds = (LOST, CHECKPOINT) if run is story.runs[0] else (LOST, CHECKPOINT, RESTART)
    by_basis = run.terms.billing.basis == "accepted"
    return run.in_doubt or by_basis or any(credit_for(kind, run, story) for kind in kinds)


def job_lines(story: Story, period: Period = _ALWAYS) -> tuple[InvoiceLine, ...]:
    """A line for each kind of time, class, price and clause."""
    name = story.spec.name
    lines: list[InvoiceLine] = []
    for run in story.runs:
        own, reservation, price = run.terms.name, run.started.reservation, run.terms.billing.price
        for kind, gpu_ms, start, end in _by_kind(
            run.spans if period is _ALWAYS else _within(run, period), run.gpus
        ):
            if reservation:
                charge = InvoiceLine(
                    "covered", kind, name, own, reservation, gpu_ms, _FREE,
                    clause(own, "billing.price"), "paid for by the reservation", start, end, run.events,
                )  # fmt: skip
            else:
                charge = InvoiceLine(
                    "usage", kind, name, own, None, gpu_ms, price,
                    clause(own, "billing.price"), "held outside a reservation", start, end, run.events,
                )  # fmt: skip
            lines.append(charge)
            if credit := credit_for(kind, run, story):
                where, reason, shown_by = credit
                events = _union(run.events, shown_by)
                lines.append(
                    replace(charge, category="credit", rate=price, clause=where, reason=reason, events=events)
                )
    if story.delays:
        lines += _late_credits(story, period)
    return _merged(lines) if len(story.runs) + len(story.delays) > 1 else tuple(lines)


def _within(run: OpenRun, period: Period) -> Iterable[Span]:
    clipped = (Span(each.kind, max(each.start, period[0]), min(each.end, period[1])) for each in run.spans)
    return (each for each in clipped if each.start < each.end)


def _by_kind(spans: Iterable[Span], gpus: int | Fraction) -> Iterable[tuple[Kind, GpuTime, Instant, Instant]]:
    """A run's GPU time of each kind, with when that kind first began and last ended."""
    totals: dict[Kind, tuple[Kind, GpuTime, Instant, Instant]] = {}
    for span in spans:
        kind, gpu_ms = span.kind, gpus * (span.end - span.start)
        if earlier := totals.get(kind):
            totals[kind] = kind, earlier[1] + gpu_ms, earlier[2], span.end
        else:
            totals[kind] = kind, gpu_ms, span.start, span.end
    return totals.values()


def _late_credits(story: Story, period: Period) -> list[InvoiceLine]:
    terms = story.terms
    stated = terms.start.late_credit if terms.start else None
    return [
        InvoiceLine(
            category="credit",
            kind="late",
            job=story.spec.name,
            service_class=terms.name,
            reservation=delay.reservation,
            gpu_ms=story.wants * (end - start),
            rate=terms.billing.price if stated is None else stated,
            clause=clause(terms.name, "start.late_credit"),
            reason="the start promise was missed",
            start=start,
            end=end,
            events=delay.events,
        )
        for delay in story.delays
        if (start := max(delay.deadline, period[0])) < (end := min(delay.until, period[1]))
    ]


def _merged(lines: list[InvoiceLine]) -> tuple[InvoiceLine, ...]:
    alike: dict[Hashable, list[InvoiceLine]] = {}
    for line in lines:
        key = (
            line.category,
            line.kind,
            line.service_class,
            line.reservation,
            line.rate,
            line.clause,
            line.reason,
        )
        alike.setdefault(key, []).append(line)
    return tuple(
        replace(
            group[0],
            gpu_ms=sum(line.gpu_ms for line in group),
            end=group[-1].end,
            events=_union(*(line.events for line in group)),
        )
        for group in alike.values()
    )


def _union(*events: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(set().union(*events)))
