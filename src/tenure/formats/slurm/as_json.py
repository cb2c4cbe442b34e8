"""`sacct --json`. Its shape follows Slurm's release: later ones wrap numbers and list states."""

import re
from collections.abc import Iterator
from typing import Final, TypeAlias

import msgspec
from msgspec import Struct

from tenure.formats.slurm import allocation as spelt
from tenure.formats.slurm.allocation import RUN_INSTEAD, Allocation, Resources, State
from tenure.formats.spelling import SpellingError, quoted
from tenure.formats.values import parse_name
from tenure.model.errors import InputError, Problem
from tenure.model.time import MINUTE, SECOND, Duration

HEADINGS: Final = frozenset({"JobID", "QOS", "Submit", "Eligible", "NodeList"})
"""Of the columns that a table may lack, those that this form always has."""

_NO_VALUE: Final = 0xFFFFFFFE


class _Wrapped(Struct, frozen=True):
    set: bool = True
    infinite: bool = False
    number: int = 0


_Number: TypeAlias = int | _Wrapped | None


class _Times(Struct, frozen=True):
    submission: _Number
    start: _Number
    end: _Number
    eligible: _Number = None
    elapsed: _Number = None
    suspended: _Number = None
    limit: _Number = None


class _State(Struct, frozen=True):
    current: str | list[str]


class _Resource(Struct, frozen=True):
    type: str
    name: str | None = None
    count: _Number = None


class _Tres(Struct, frozen=True):
    allocated: list[_Resource] | None = None
    requested: list[_Resource] | None = None


class _Running(Struct, frozen=True):
    tasks: _Number = None


class _Most(Struct, frozen=True):
    running: _Running = _Running()


class _Limits(Struct, frozen=True):
    max: _Most = _Most()


class _Array(Struct, frozen=True):
    job_id: _Number = None
    task_id: _Number = None
    task: str | None = None
    limits: _Limits = _Limits()


class _Het(Struct, frozen=True):
    job_id: _Number = None
    job_offset: _Number = None


class _Job(Struct, frozen=True):
    job_id: int
    time: _Times
    state: _State
    tres: _Tres
    account: str | None = None
    cluster: str | None = None
    qos: str | None = None
    nodes: str | None = None
    array: _Array = _Array()
    het: _Het = _Het()
    restart_cnt: _Number = None


class _Document(Struct):
    jobs: list[_Job]
    errors: list[object] | None = None


def allocations(text: str, file: str, problems: list[Problem]) -> Iterator[Allocation]:
    for job in _decode(text, file).jobs:
        try:
            yield _allocation(job)
        except SpellingError as error:
            problems.append(Problem(f"job {job.job_id}: {error.cause}", error.remedy, file))


def _decode(text: str, file: str) -> _Document:
    try:
        document = msgspec.json.decode(text, type=_Document)
    except msgspec.ValidationError as error:
        raise InputError(Problem(f"is not what sacct --json prints: {error}", RUN_INSTEAD, file)) from None
    except (msgspec.DecodeError, RecursionError) as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode().count(b"\n", 0, int(byte[1])) + 1 if byte else None
        raise InputError(Problem(f"is not whole JSON: {error}", "Run sacct again.", file, line)) from None
    if document.errors:
        cause = f"sacct reported an error, so jobs may be missing: {quoted(str(document.errors[0]))}"
        raise InputError(Problem(cause, "Run sacct again.", file))
    return document


def _allocation(job: _Job) -> Allocation:
    times = job.time
    return Allocation(
        job=_id(job),
        raw=str(job.job_id),
        cluster=job.cluster or None,
        account=spelt.parse_slurm_name(job.account) if job.account else None,
        qos=spelt.parse_slurm_name(job.qos) if job.qos else None,
        state=_state(job.state.current),
        submit=spelt.from_epoch(_number(times.submission)),
        eligible=spelt.from_epoch(_number(times.eligible)),
        start=spelt.from_epoch(_number(times.start)),
        end=spelt.from_epoch(_number(times.end)),
        elapsed=_duration(times.elapsed, SECOND),
        suspended=_duration(times.suspended, SECOND),
        limit=_duration(times.limit, MINUTE),
        restarts=_number(job.restart_cnt),
        nodes=spelt.parse_nodes(job.nodes or ""),
        requested=_resources(job.tres.requested),
        allocated=_resources(job.tres.allocated),
    )


def _id(job: _Job) -> str:
    if parent := _number(job.array.job_id):
        if (task := _number(job.array.task_id)) is not None:
            return f"{parent}_{task}"
        if job.array.task:
            throttle = _number(job.array.limits.max.running.tasks)
            suffix = f"%{throttle}" if throttle and "%" not in job.array.task else ""
            return f"{parent}_[{job.array.task}{suffix}]"
    if leader := _number(job.het.job_id):
        return f"{leader}+{_number(job.het.job_offset) or 0}"
    return str(job.job_id)


def _state(current: str | list[str]) -> State:
    """A list is the state and then its flags."""
    base, *flags = [current] if isinstance(current, str) else current or [""]
    if base in ("PENDING", "RUNNING"):
        base = next((flag for flag in flags if flag in ("REQUEUED", "RESIZING")), base)
    return spelt.parse_state(base)


def _number(value: _Number) -> int | None:
    if isinstance(value, _Wrapped):
        value = value.number if value.set and not value.infinite else None
    return value if value is not None and 0 <= value < _NO_VALUE else None


def _duration(value: _Number, unit: Duration) -> Duration | None:
    count = _number(value)
    return None if count is None else count * unit


def _resources(listed: list[_Resource] | None) -> Resources | None:
    if not listed:
        return None
    named = ((f"{each.type}/{each.name}" if each.name else each.type, each.count) for each in listed)
    return spelt.resources({parse_name(key).lower(): str(_number(count) or 0) for key, count in named})
