"""What a tenant asks for, as the engine's records. Lengths and sizes are read as in a scenario file."""

from collections.abc import Callable
from typing import Any, Final, TypeVar

from tenure.client import wire
from tenure.formats.mig import parse_profile
from tenure.formats.spelling import SpellingError, quoted, suggestion
from tenure.formats.times import MAX_DURATION, parse_duration
from tenure.formats.values import parse_bytes, parse_millicpus, parse_segment
from tenure.model.contract import Contract, Reservation
from tenure.model.job import Job
from tenure.model.time import Duration, Instant, to_instant
from tenure.service.calls import RejectedError
from tenure.service.records import Records

MOST_UNFINISHED: Final = 100_000
"""Of one tenant."""

T = TypeVar("T")


def invalid(field: str, cause: str, remedy: str | None = None) -> RejectedError:
    return RejectedError(
        "invalid", "invalid_request", f"{field}: {cause}" + (f". {remedy}" if remedy else "")
    )


def _parsed(field: str, parse: Callable[[str], T], text: str | None) -> T | None:
    try:
        return None if text is None else parse(text)
    except SpellingError as error:
        raise invalid(field, error.cause, error.remedy) from None


def length(field: str, text: str | None) -> Duration | None:
    duration = _parsed(field, parse_duration, text)
    if duration is not None and duration <= 0:
        raise invalid(field, "it must be longer than no time at all")
    return duration


def _needs(tenant: str, asked: wire.Needs) -> dict[str, Any]:
    named = {
        "service_class": asked.service_class,
        "model": _parsed("model", parse_segment, asked.model),
        "data": asked.data,
    }
    return {"tenant": tenant, **named, "slice": _parsed("slice", parse_profile, asked.slice)}


def job_of(tenant: str, name: str, asked: wire.JobRequest) -> Job:
    sizes = asked.gpus if isinstance(asked.gpus, list) else [asked.gpus] * (asked.workers or 1)
    if asked.workers not in (None, len(sizes)):
        raise invalid("workers", f"it is {asked.workers}, and gpus lists {len(sizes)}", "Leave it out.")
    return Job(
        name=name,
        workers=tuple(sizes),
        kind=asked.kind,
        require=asked.require or None,
        millicpus=_parsed("cpus", parse_millicpus, asked.cpus) or 0,
        memory_bytes=_parsed("memory", parse_bytes, asked.memory) or 0,
        priority=asked.priority,
        limit=length("limit", asked.limit),
        **_needs(tenant, asked),
    )


def reservation_of(tenant: str, name: str, asked: wire.ReservationRequest, now: Instant) -> Reservation:
    """A window cannot open in the past, so it opens now."""
    opens = max(now, to_instant(asked.opens)) if asked.opens else now
    closes = to_instant(asked.closes) if asked.closes else None
    if closes is not None and closes <= opens:
        raise invalid("until", "it must come after `from`, and after now")
    if (closes or opens) - now > MAX_DURATION:
        raise invalid("until" if closes else "from", "it is more than 100 years away")
    blocks: dict[str, Any] = {"blocks": asked.blocks, "gpus": asked.gpus, "require": asked.require}
    return Reservation(name=name, opens=opens, closes=closes, **_needs(tenant, asked) | blocks)


def check_admissible(records: Records, job: Job) -> None:
    if records.account(job.tenant).unfinished >= MOST_UNFINISHED:
        cause = f"the tenant has reached the limit of {MOST_UNFINISHED:,} jobs that are not over"
        raise RejectedError("conflict", "too_many_jobs", cause)
    check_names(records.state.site.contract, job)


def check_names(contract: Contract, asker: Job | Reservation) -> None:
    """A class that the tenant may not use is, to that tenant, no class."""
    allowed = contract.tenants[asker.tenant].classes
    classes = list(contract.classes if allowed is None else allowed)
    if asker.service_class not in classes:
        cause = f"the tenant has no class {quoted(asker.service_class)}"
        raise invalid("class", cause, suggestion(asker.service_class, classes))
    if asker.data and asker.data not in contract.data:
        raise invalid("data", f"there is no data class {quoted(asker.data)}")
