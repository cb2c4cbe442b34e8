"""What the ledger's rows hold. All of it is JSON, and later releases go on reading it."""

from decimal import Decimal
from fractions import Fraction
from typing import Any, Final

import msgspec

from tenure.accounting import document
from tenure.drivers.protocol import Launch
from tenure.model.events import Event, JobSubmitted
from tenure.model.job import Job
from tenure.model.refusal import Refusal
from tenure.model.statement import InvoiceLine, JobRecord, Kind, State
from tenure.model.time import Instant, format_instant
from tenure.service.names import short

encode: Final = msgspec.json.Encoder(enc_hook=str).encode
decode_event: Final = msgspec.json.Decoder[Event](Event).decode
decode_launch: Final = msgspec.json.Decoder(Launch).decode

_KINDS: Final = {kind.value: kind for kind in Kind}


def job_of(event: Event) -> str | None:
    return event.spec.name if type(event) is JobSubmitted else getattr(event, "job", None)


def decode_line(body: bytes) -> InvoiceLine:
    line = msgspec.json.decode(body)
    line |= {key: Decimal(line[key]) for key in ("rate", "flat") if line[key] is not None}
    line |= {"events": tuple(line["events"]), "kind": _KINDS.get(line["kind"], line["kind"])}
    if isinstance(line["gpu_ms"], str):
        line["gpu_ms"] = Fraction(line["gpu_ms"])
    return InvoiceLine(**line)


def summary(
    job: Job,
    state: State,
    submitted: Instant,
    started: Instant | None,
    ended: Instant | None,
    refusal: Refusal | None,
) -> dict[str, Any]:
    """A `wire.JobSummary`."""
    return {
        "name": short(job.name, job.tenant),
        "tenant": job.tenant,
        "class": job.service_class,
        "kind": job.kind,
        "workers": job.workers,
        "state": state,
        "submitted": format_instant(submitted),
        "started": started and format_instant(started),
        "ended": ended and format_instant(ended),
        "refusal": msgspec.to_builtins(refusal),
    }


def summary_of(job: JobRecord, dropped: Instant | None = None) -> dict[str, Any]:
    """`dropped` is when it ended, if that was not with a run."""
    last = job.runs[-1] if job.runs else None
    ended = last.end if last and last.ended in ("finished", "expired", "cancelled") else dropped
    return summary(job.spec, job.state, job.submitted, job.runs[0].start if last else None, ended, job.reason)


def job_document(job: JobRecord, its_summary: dict[str, Any]) -> dict[str, Any]:
    """A `wire.Job`."""
    whole, tenant = document.job_document(job), job.spec.tenant
    return {
        **its_summary,
        **{key: whole[key] for key in ("due", "judged_by", "stages")},
        "runs": [
            said | {"reservation": short(run.reservation, tenant), "exit_code": run.exit_code}
            for said, run in zip(whole["runs"], job.runs, strict=True)
        ],
        "broken": [document.broken_document(each) for each in job.broken],
        "lines": [line_document(each, tenant) for each in job.lines],
    }


def line_document(line: InvoiceLine, tenant: str) -> dict[str, Any]:
    names = {"job": short(line.job, tenant), "reservation": short(line.reservation, tenant)}
    return document.line_document(line) | names
