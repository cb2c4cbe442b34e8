"""One row of `sacct`: a run of a job, or its wait for one. Each value's spelling is read here."""

import re
from datetime import tzinfo
from enum import StrEnum
from functools import lru_cache
from typing import Final

from msgspec import Struct

from tenure.formats import hostlist
from tenure.formats.spelling import SpellingError, quoted
from tenure.formats.times import parse_timestamp
from tenure.formats.values import parse_name
from tenure.model.time import SECOND, Duration, Instant

COMMAND: Final = (
    "SLURM_TIME_FORMAT=%s sacct --allusers --allocations --duplicates --noconvert --parsable2 "
    "-S START -E END -o JobID,JobIDRaw,Account,QOS,State,Submit,Eligible,Start,End,ElapsedRaw,Suspended,"
    "Timelimit,NodeList,ReqTRES,AllocTRES"
)
RUN_INSTEAD: Final = f"Run: {COMMAND}"

MAX_TASKS: Final = 100_000
MAX_GPUS: Final = 1_000_000

_NEVER: Final = 0xFFFFFFFE
"""Slurm's `NO_VAL`. It and `INFINITE`, one more, stand for a time that has not come."""
_MISSING: Final = frozenset({"", "unknown", "none", "n/a", "none assigned", "(null)"})
_JOB_ID: Final = re.compile(r"[0-9]{1,10}(?:_[0-9]{1,10}|_\[[0-9,:%.-]+\]?|\+[0-9]{1,4})?(?:\.\S+)?")
_RESOURCE: Final = re.compile(r"([A-Za-z][^=,\s]*)=([0-9.]+[KMGTP]?)")
_TASK_RANGE: Final = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?")


class State(StrEnum):
    """Slurm's states, with those that mean the same to a contract taken together."""

    PENDING = "PENDING"
    RUNNING = "RUNNING"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    TIMEOUT = "TIMEOUT"
    CANCELLED = "CANCELLED"
    NODE_FAIL = "NODE_FAIL"
    PREEMPTED = "PREEMPTED"
    REQUEUED = "REQUEUED"
    RESIZING = "RESIZING"


_STATES: Final = {state.value: state for state in State} | {
    **dict.fromkeys(("SUSPENDED", "STOPPED", "CONFIGURING", "COMPLETING", "SIGNALING"), State.RUNNING),
    **dict.fromkeys(("REQUEUE_HOLD", "REQUEUE_FED", "SPECIAL_EXIT"), State.REQUEUED),
    "OUT_OF_MEMORY": State.FAILED,
    "DEADLINE": State.TIMEOUT,
    "BOOT_FAIL": State.NODE_FAIL,
    "REVOKED": State.CANCELLED,
}


class Resources(Struct, frozen=True, gc=False):
    gpus: int = 0
    gpu_type: str | None = None
    """Given only if all the GPUs are of it."""
    nodes: int = 0


class Allocation(Struct, frozen=True, kw_only=True, gc=False):
    """None is a value that Slurm does not have, or a column that was not asked for."""

    job: str
    """As people write it: `12`, `10_2` for a task of an array, `14+1` for a part of a heterogeneous job."""
    raw: str | None = None
    """What the job itself sees in `SLURM_JOB_ID`."""
    cluster: str | None = None
    account: str | None = None
    qos: str | None = None
    state: State
    submit: Instant | None = None
    eligible: Instant | None = None
    start: Instant | None = None
    end: Instant | None = None
    elapsed: Duration | None = None
    suspended: Duration | None = None
    limit: Duration | None = None
    restarts: int | None = None
    nodes: tuple[str, ...] = ()
    requested: Resources | None = None
    allocated: Resources | None = None
    line: int | None = None


def parse_slurm_name(text: str) -> str:
    """Slurm ignores case in the names of clusters, accounts and QOS."""
    return parse_name(text).lower()


def parse_job_id(text: str) -> str:
    if not _JOB_ID.fullmatch(text):
        raise SpellingError(f"{quoted(text)} is not a job's id")
    return text


@lru_cache(maxsize=1024)
def parse_state(text: str) -> State:
    state = _STATES.get(re.sub(r" BY [0-9]+\Z", "", text.upper()))
    if state is None:
        raise SpellingError(f"{quoted(text)} is not a state that Tenure knows")
    return state


def parse_time(text: str, zone: tzinfo) -> Instant | None:
    if text.isascii() and text.isdigit() and len(text) <= 10:
        return from_epoch(int(text))
    return None if text.lower() in _MISSING else parse_timestamp(text, zone)


def from_epoch(seconds: int | None) -> Instant | None:
    if seconds is None or seconds == 0 or _NEVER <= seconds <= _NEVER + 1:
        return None
    if not 10**8 <= seconds < _NEVER:
        raise SpellingError(f"{seconds} is not a time in seconds since 1970")
    return seconds * SECOND


@lru_cache(maxsize=4096)
def parse_nodes(text: str) -> tuple[str, ...]:
    if text.lower() in _MISSING:
        return ()
    if not text.isprintable() or re.search(r"[ =/|]|^,|,$", text):
        raise SpellingError(f"{quoted(text)} is not a list of nodes")
    return tuple(dict.fromkeys(hostlist.expand(text)))


@lru_cache(maxsize=4096)
def parse_resources(text: str) -> Resources | None:
    if not text:
        return None
    items = [_RESOURCE.fullmatch(item.strip()) for item in text.split(",")]
    counts = {item[1].lower(): item[2] for item in items if item}
    if len(counts) != len(items):
        raise SpellingError(f"{quoted(text)} is not a list of resources, such as cpu=1,gres/gpu=8")
    return resources(counts)


def resources(counts: dict[str, str]) -> Resources:
    """`gres/gpu:h100=8,gres/gpu=8` is 8 GPUs: the typed counts are parts of the untyped one."""
    gpus = {key: count for key, count in counts.items() if key.partition(":")[0] == "gres/gpu"}
    for key, count in gpus.items():
        if not count.isdigit() or len(count) > 7 or int(count) > MAX_GPUS:
            raise SpellingError(f"{quoted(f'{key}={count}')} is not an exact count of GPUs", RUN_INSTEAD)
    typed = {key.partition(":")[2]: int(count) for key, count in gpus.items() if ":" in key and int(count)}
    total = max(int(gpus.get("gres/gpu", 0)), sum(typed.values()))
    nodes = counts.get("node", "")
    return Resources(
        gpus=total,
        gpu_type=next((name for name, count in typed.items() if count == total), None),
        nodes=int(nodes) if nodes.isdigit() and len(nodes) <= 7 else 0,
    )


def parse_tasks(text: str) -> tuple[list[int], int | None]:
    """An array's pending tasks, written `0-9,12%2` or as a mask, and how many may run at once."""
    ranges, _, throttle = text.partition("%")
    if re.fullmatch(r"0x[0-9A-Fa-f]+", ranges):
        spans = [range(n, n + 1) for n, bit in enumerate(reversed(f"{int(ranges, 16):b}")) if bit == "1"]
    else:
        # Slurm cuts a long list short, in mid-number, and marks that with dots.
        parts = ranges.split(",")[:-1] if ".." in ranges else ranges.split(",")
        matches = [match for part in parts if (match := _TASK_RANGE.fullmatch(part))]
        if len(matches) != len(parts):
            raise SpellingError(f"{quoted(text)} is not a list of an array's tasks")
        spans = [range(int(m[1]), int(m[2] or m[1]) + 1, int(m[3] or 1)) for m in matches]
    if sum(map(len, spans)) > MAX_TASKS:
        raise SpellingError(f"{quoted(text)} is more pending tasks than the limit of {MAX_TASKS:,}")
    return [task for span in spans for task in span], int(throttle[:9]) if throttle.isdigit() else None
