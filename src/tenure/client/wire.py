"""What the `/v1` routes take and give.

Times are ISO 8601 in UTC, money is a decimal string, and what is unknown is null. Lengths and sizes that are
sent are spelt as in a scenario file. A request may hold no unknown key; an answer may gain some.
"""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool, StrictInt

from tenure.model.statement import State

T = TypeVar("T")

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")]
Word = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
Sentence = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00-\x1f\x7f]+$")]
Argument = Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,199}$")]
Count = Annotated[StrictInt, Field(ge=1, le=1024)]
Role = Literal["operator", "tenant", "acceptor", "auditor", "host"]
Provenance = Literal["simulated", "emulated", "measured"]
Standing = Literal["holds", "failed", "unverifiable"]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


class Request(Answer):
    model_config = ConfigDict(extra="forbid")


class Page(Answer, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Give it as `after` for the next page. Null on the last.")


class Problem(Answer):
    """An error, as in RFC 9457."""

    type: str = Field(description="`urn:tenure:problem:` and a stable code.")
    title: str
    status: int
    detail: str
    errors: list[str] = []


class Refusal(Answer):
    reason: str
    clause: str
    needed: str
    found: str


# Jobs.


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


class Verdict(Request):
    result: Literal["accepted", "rejected"]


# Quotes and reservations.


class JobQuoteRequest(JobRequest):
    runtime: Word | None = Field(default=None, description="What you expect. It bears on the cost alone.")


class ReservationRequest(Needs):
    name: Name | None = None
    gpus: Count
    blocks: Annotated[StrictInt, Field(ge=1, le=100_000)] = 1
    opens: Annotated[AwareDatetime | None, Field(alias="from", description="By default, now.")] = None
    closes: Annotated[AwareDatetime | None, Field(alias="until", description="By default, never.")] = None


class QuotedStart(Answer):
    kind: Literal["promise", "estimate"] | None
    promised: datetime | None
    estimate: datetime | None
    within_s: float | None


class QuotedTopology(Answer):
    within: list[str]
    networks: list[str]


class QuotedInterruption(Answer):
    notice_s: float
    min_run_s: float
    by: list[str]
    lost_work: Literal["billed", "credited"]
    restart: Literal["billed", "credited"]


class QuotedCost(Answer):
    currency: str
    best: Decimal | None
    worst: Decimal | None
    basis: str


class Window(Answer):
    opens: datetime = Field(alias="from")
    closes: datetime | None = Field(alias="until")


class Quote(Answer):
    """As `tenure quote --json` prints it. It holds nothing back for you: others may ask first."""

    provenance: Provenance
    offered: bool
    reason: Refusal | None
    service_class: str = Field(alias="class")
    reservation: str | None
    start: QuotedStart
    closes: datetime | None
    topology: QuotedTopology
    interruption: QuotedInterruption | None
    cost: QuotedCost
    earliest: Window | None


class Reservation(Window):
    name: str
    tenant: str
    service_class: str = Field(alias="class")
    blocks: int
    gpus: int
    model: str | None
    slice: str | None
    data: str | None
    require: dict[str, str]


# Bills.


class Period(Answer):
    number: int = Field(description="From 1.")
    start: datetime
    end: datetime
    closed: bool


class InvoiceSummary(Answer):
    tenant: str
    provenance: Provenance
    period: Period
    currency: str
    total: Decimal | None


class Invoice(InvoiceSummary):
    charges: Decimal | None
    credits: Decimal | None
    unreported_gpu_seconds: float
    could_be_owed: Decimal | None
    lines: list[Line]


class Correction(Request):
    amount: Annotated[str, Field(pattern=r"^-?[0-9]{1,12}(\.[0-9]{1,4})?$")] = Field(
        description="Negative for a credit."
    )
    reason: Sentence


# Terms.


class Terms(Answer):
    """A tenant is given its own part of the contract, and no pool."""

    revision: int | None
    start: datetime = Field(description="When the ledger opened. Offsets in a file count from it.")
    pool: str | None = Field(description="YAML.")
    contract: str = Field(description="YAML.")


class Amendment(Request):
    pool: Annotated[str, Field(max_length=8_000_000)] | None = Field(
        default=None, description="YAML; null keeps it."
    )
    contract: Annotated[str, Field(max_length=8_000_000)] | None = None
    agreed: list[Word] = Field(
        default=[], max_length=1000, description="Reservations whose tenants agreed to end or change them."
    )
    revision: Annotated[StrictInt, Field(ge=0)] | None = Field(
        default=None, description="Refuses unless this is still the revision in force."
    )
    dry_run: StrictBool = False


class Change(Answer):
    path: str
    before: str | None
    after: str | None


class Finding(Answer):
    code: str
    clause: str
    message: str


class Plan(Answer):
    """Nothing is applied if there is any error."""

    applied: bool
    revision: int = Field(description="The one now in force.")
    changes: list[Change]
    errors: list[Finding]
    warnings: list[Finding]


# The pool.


class Host(Answer):
    name: str
    gpus: int
    model: str | None
    up: bool
    cordoned: str | None = Field(description="Why it takes no new work.")
    held: dict[str, str] = Field(description="Each GPU that is granted, and to which job.")
    unhealthy: list[str]


class Cordon(Request):
    reason: Sentence


class Prerequisite(Answer):
    name: str
    kind: Literal["probe", "attestation"]
    standing: Standing
    attested_by: str | None
    until: datetime | None


class Attestation(Request):
    standing: Literal["holds", "failed"]
    evidence: Sentence


class Risk(Answer):
    tenant: str
    job: str | None
    reservation: str | None
    cause: str


class Status(Answer):
    provenance: Provenance
    epoch: int
    revision: int
    events: int
    period: int
    gpus: int
    gpus_held: dict[str, float] = Field(description="By tenant.")
    jobs: dict[str, int] = Field(description="Those that are waiting, running and finished.")
    broken: dict[str, int] = Field(description="Promises broken so far, by kind.")
    at_risk: list[Risk]
    unknown_effects: int
    prerequisites_lacking: list[str]


class SentCall(Answer):
    at: datetime
    call: Literal["open", "attach", "detach", "commit", "cancel"]
    host: str
    probe: bool = Field(description="It was made only to prove that no edit is open.")
    sender: str = Field(description="The label of the key that sent it.")
    reply: Literal["done", "refused", "lost"] | None = Field(description="Null if none was recorded.")
    detail: str


class Doubt(Answer):
    """A quarantined GPU, and the unknown effect behind it if there is one."""

    gpu: str
    fabric: str
    cause: str
    effect: int | None
    kind: Literal["attach", "detach"] | None
    host: str | None
    sent: datetime | None
    inventory_shows: str | None
    host_shows: str | None
    proposed_by: str | None = Field(description="Whose resolution awaits a second operator.")
    fence: str | None
    calls: list[SentCall] = Field(default=[], description="The effect's own, and the last probe's.")
    edit: Literal["closed", "ours", "unclear"] = Field(
        default="closed",
        description="`ours` is cancelled by a resolution. `unclear` never is: close it by hand.",
    )
    resolved: bool = Field(default=False, description="It is approved, and both views have yet to agree.")


class Resolution(Request):
    gpu: Word
    fence: Sentence | None = Field(
        default=None, description="Evidence that the call can no longer land. The second operator gives none."
    )


class QualificationRequest(Request):
    gpu: Word
    hosts: Annotated[list[Word], Field(min_length=2, max_length=2)] = Field(
        description="It goes from the first to the second, and back. Both must be cordoned and idle."
    )
    uuid: Word | None = Field(default=None, description="Needed where nothing else tells which card it is.")
    valid_for: Word = "180d"


class Qualification(Answer):
    """The last one that was begun on a fabric."""

    fabric: str
    gpu: str
    hosts: list[str]
    by: str
    began: datetime
    state: Literal["running", "qualified", "failed"]
    failure: str | None
    effects: int = Field(description="How many have been seen applied.")
    record: str | None = Field(description="The fabric as it now stands in the pool's file: YAML.")


# Agents.


class GpuReport(Request):
    uuid: Word
    serial: Word | None = None
    trouble: Sentence | None = Field(default=None, description="Why it is not healthy.")
    lost: StrictBool = Field(default=False, description="The trouble is certain: nothing can run on it.")
    busy: StrictBool = Field(description="A process holds it, or that could not be ruled out.")
    ready: StrictBool = Field(description="Healthy, set up after its attach, and cleared of the last tenant.")


class HostReport(Request):
    after: Word | None = Field(
        default=None, description="The `serial` of the orders that were carried out before this was read."
    )
    emulated: StrictBool = False
    gpus: Annotated[list[GpuReport], Field(max_length=256)] | None = Field(
        description="Every GPU that the host sees. Null if it could not look."
    )
    released: list[Word] = Field(default=[], max_length=256)
    unreleased: dict[Word, Sentence] = Field(default={}, max_length=256, description="Why not, by UUID.")
    versions: dict[Word, Word] = Field(default={}, max_length=16)
    enforced: list[Word] = Field(default=[], max_length=256, description="Leases that it ended by force.")


class Lease(Answer):
    id: str
    gpus: list[str]
    lasts_ms: int = Field(description="From these orders.")
    notice_ms: int = Field(description="Then from the warning to the stop; 0 for none.")


class HostOrders(Answer):
    """How the host is to stand. They name GPUs, and never a command."""

    epoch: int = Field(description="Orders of an earlier epoch than one already seen are ignored.")
    serial: str
    release: list[str] = Field(
        description="Any other GPU that it has released is taken back, if it is there."
    )
    leases: list[Lease] = Field(description="Those of the runs that must end if no more orders come.")


# Evidence.


class Event(Answer):
    number: int
    event: dict[str, Any] = Field(description="As in a packet's events.jsonl.")


# Access.


class Principal(Answer):
    name: str
    role: Role
    tenant: str | None
    provenance: Provenance | None = Field(default=None, description="Of the pool that the server governs.")


class TokenRequest(Request):
    principal: Word
    role: Role
    tenant: Word | None = Field(default=None, description="Needed for a tenant or an acceptor.")
    expires_in: Word = "90d"


class Token(Answer):
    id: str
    principal: str
    role: Role
    tenant: str | None
    created: datetime
    created_by: str
    expires: datetime
    revoked: datetime | None


class NewToken(Token):
    secret: str = Field(description="Shown once.")
