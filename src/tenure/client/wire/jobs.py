"""Jobs."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field, StrictInt

from tenure.client.wire.common import (
    Answer,
    Argument,
    Count,
    Name,
    Provenance,
    Refusal,
    Request,
    Variable,
    Word,
)
from tenure.model.statement import State


class Needs(Request):
    # An alias that is a keyword is given in `Annotated`, so that type checkers go by the field's own name.
    service_class: Annotated[Word, Field(alias="class")]
    model: Word | None = None
    slice: Word | None = Field(default=None, description="A MIG profile; `gpus` then counts slices.")
    data: Word | None = None
    require: dict[Word, Word] = Field(default={}, max_length=64)


class JobRequest(Needs):
    gpus: Count | Annotated[list[Count], Field(min_length=1, max_length=1024)] = Field(
        description="For each worker, or a list for unequal ones."
    )
    workers: Count | None = None
    kind: Literal["batch", "service"] = "batch"
    cpus: Word | None = Field(default=None, examples=["4", "500m"])
    memory: Word | None = Field(default=None, examples=["64Gi"])
    priority: Annotated[StrictInt, Field(ge=-1_000_000, le=1_000_000)] = 0
    limit: Word | None = Field(default=None, examples=["4h"])


class Submission(JobRequest):
    name: Name | None = Field(
        default=None, description="Unique among all the tenant's jobs. By default one is made."
    )
    command: list[Argument] = Field(min_length=1, max_length=4096)
    env: dict[Variable, Argument] = Field(default={}, max_length=512)
    directory: Annotated[str, Field(max_length=4000, pattern=r"^/[^\x00]*$")] | None = None
    notice_signal: Literal["TERM", "INT", "HUP", "USR1", "USR2"] | None = None


class JobSummary(Answer):
    name: str
    tenant: str
    service_class: str = Field(alias="class")
    kind: Literal["batch", "service"]
    workers: list[int]
    state: State
    submitted: datetime
    started: datetime | None = Field(description="Its first run's start.")
    ended: datetime | None
    refusal: Refusal | None = Field(description="Why it was refused, or last recorded to wait.")


class Stage(Answer):
    stage: str
    at: datetime
    event: int


class Span(Answer):
    kind: str
    start: datetime
    end: datetime


class Run(Answer):
    service_class: str = Field(alias="class")
    reservation: str | None
    due: datetime | None
    start: datetime
    notice: datetime | None
    end: datetime | None
    hosts: dict[str, int]
    model: str | None
    gpus: dict[str, list[str]] | None
    ended: str | None
    exit_code: int | None = Field(
        default=None, description="Where it failed by itself; negative for a signal."
    )
    promises: dict[str, str | None]
    stages: list[Stage]
    spans: list[Span]


class BrokenPromise(Answer):
    promise: str
    at: datetime
    clause: str
    cause: str
    late_s: float | None
    events: list[int]


class Line(Answer):
    category: str
    kind: str
    job: str | None
    service_class: str = Field(alias="class")
    reservation: str | None
    start: datetime
    end: datetime
    gpu_seconds: float
    gpu_ms: str
    rate: Decimal | None
    amount: Decimal | None
    exact: str | None
    clause: str
    reason: str
    events: list[int]
    corrects: int | None = Field(default=None, description="The closed period that this line corrects.")


class Job(JobSummary):
    """Event numbers are those of the tenant's own stream, as in its packet."""

    due: datetime | None
    judged_by: str | None
    stages: list[Stage]
    runs: list[Run]
    broken: list[BrokenPromise]
    lines: list[Line]


class Told(Answer):
    event: int
    at: datetime
    text: str


class Why(Answer):
    provenance: Provenance
    currency: str
    job: Job
    waits_for: Refusal | None = Field(description="What holds it up right now.")
    estimate: datetime | None = Field(description="If every run lasts to its limit. Never a promise.")
    story: list[Told]


class Log(Answer):
    text: str
    run: int = Field(description="Which of the job's processes, from 1. A promotion starts no new one.")
    runs: int
    offset: int = Field(description="Where the next part begins, in bytes.")
    more: bool = Field(description="More has been written already.")
    live: bool = Field(description="The process still runs.")


class Acceptance(Request):
    result: Literal["accepted", "rejected"]
