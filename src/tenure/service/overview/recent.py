"""What the ledger holds of the last hours, read back from its end."""

from datetime import datetime
from typing import Final, NamedTuple

import msgspec

from tenure.client import wire
from tenure.ledger import Ledger
from tenure.model.device import split
from tenure.model.events import Cause, Ending, Event
from tenure.model.job import Job
from tenure.model.refusal import Reason, Refusal
from tenure.model.statement import BrokenPromise, JobRecord, Kind, Notice, Run, Span, Verdict
from tenure.model.time import Instant, to_instant
from tenure.service import stored
from tenure.service.names import qualified

MOST_EVENTS: Final = 20_000
_CHUNK: Final = 1000


class Tail(NamedTuple):
    start: Instant
    """Later than was asked, if there were too many events since then."""
    first: int
    events: list[Event]


def tail(ledger: Ledger, stream: str, size: int, since: Instant) -> Tail:
    events: list[Event] = []
    for stop in range(size, 0, -_CHUNK):
        events[:0] = map(stored.decode_event, ledger.events(stream, stop - _CHUNK, stop))
        if events[0].at < since or len(events) > MOST_EVENTS:
            break
    events = [each for each in events if each.at >= since]
    if len(events) > MOST_EVENTS:
        events = events[-MOST_EVENTS:]
        since = events[0].at
    return Tail(since, size - len(events), events)


def as_it_ended(ledger: Ledger, name: str, spec: Job | None) -> JobRecord | None:
    """As much of its record as is drawn. Its `spec` is known only if it was submitted lately."""
    if not (row := ledger.job(name)) or not row.record:
        return None
    job = wire.Job.model_validate_json(row.record)
    submitted, refusal = to_instant(job.submitted), job.refusal
    model, profile = split(job.runs[0].model) if job.runs and job.runs[0].model else (None, None)
    spec = spec or Job(
        name=name,
        tenant=job.tenant,
        service_class=job.service_class,
        workers=tuple(job.workers),
        model=model,
        slice=profile,
    )
    reason = (
        Refusal(Reason(refusal.reason), refusal.clause, refusal.needed, refusal.found) if refusal else None
    )
    broken = [
        msgspec.convert(
            {**dict(each), "job": name, "tenant": job.tenant, "at": to_instant(each.at)}, BrokenPromise
        )
        for each in job.broken
    ]
    return JobRecord(
        spec=spec,
        submitted=submitted,
        lined_up=submitted,
        state=job.state,
        reason=reason,
        waited_for=reason,
        excluded=(),
        runs=tuple(_run(run, job.tenant) for run in job.runs),
        due=None,
        stages=(),
        judged_by=job.judged_by,
        broken=tuple(broken),
        lines=(),
        event=0,
        estimate=None,
    )


def _run(run: wire.Run, tenant: str) -> Run:
    verdicts = {promise: Verdict(verdict) for promise, verdict in run.promises.items() if verdict}
    warned, end = _instant(run.notice), _instant(run.end)
    return Run(
        service_class=run.service_class,
        reservation=run.reservation and qualified(tenant, run.reservation),
        model=run.model,
        hosts=run.hosts,
        granted={host: tuple(names) for host, names in (run.gpus or {}).items()},
        due=_instant(run.due),
        start=to_instant(run.start),
        notice=Notice(warned, end or warned, Cause.UNRECORDED, None, 0) if warned else None,
        stopped=None,
        end=end,
        ended=Ending(run.ended) if run.ended else None,
        stages=(),
        spans=tuple(
            Span(Kind(each.kind), to_instant(each.start), to_instant(each.end)) for each in run.spans
        ),
        start_verdict=verdicts.get("start"),
        topology_verdict=verdicts["topology"],
        preemption_verdict=verdicts.get("preemption"),
        events=(),
    )


def _instant(moment: datetime | None) -> Instant | None:
    return None if moment is None else to_instant(moment)
