"""All that happens. Every invoice, scorecard and page is a function of a stream of these.

A stream is in time order, begins with `Opened` and, once its period is over, ends with `Closed`. An event's
number is its position in the stream, from 0. A type keeps its meaning for ever: it may gain a field with a
default, and any other change is a new type under a new `VERSION`.
"""

from decimal import Decimal
from enum import StrEnum
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from tenure.model.contract import Contract, Disposition, Reservation
from tenure.model.job import Job
from tenure.model.pool import Host, Pool
from tenure.model.refusal import Exclusion, Refusal
from tenure.model.scenario import EffectKind
from tenure.model.time import Duration, Instant

VERSION: Final = 1


class Provenance(StrEnum):
    SIMULATED = "simulated"
    EMULATED = "emulated"
    MEASURED = "measured"


class Ending(StrEnum):
    FINISHED = "finished"
    PREEMPTED = "preempted"
    FAULT = "fault"
    PROMOTED = "promoted"
    DEMOTED = "demoted"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Cause(StrEnum):
    """Why a run is told to go."""

    RECLAIM = "reclaim"
    PRIORITY = "priority"
    WINDOW_OPENS = "window_opens"
    MAINTENANCE = "maintenance"
    WINDOW_CLOSES = "window_closes"
    LIMIT = "limit"
    CANCELLED = "cancelled"
    HARDWARE = "hardware"
    LEASE = "lease"
    UNRECORDED = "unrecorded"
    """An audited history does not say."""


class Step(StrEnum):
    """What an application says of itself."""

    WORKING = "working"
    """Start-up, and any restoring, is over."""
    CHECKPOINTING = "checkpointing"
    CHECKPOINTED = "checkpointed"
    """The checkpoint is whole, and work goes on."""
    DONE = "done"


class Standing(StrEnum):
    """How a prerequisite stands."""

    HOLDS = "holds"
    FAILED = "failed"
    UNVERIFIABLE = "unverifiable"


class FabricCall(StrEnum):
    """One write to a fabric. An effect is an `OPEN`, an `ATTACH` or a `DETACH`, and a `COMMIT`."""

    OPEN = "open"
    ATTACH = "attach"
    DETACH = "detach"
    COMMIT = "commit"
    CANCEL = "cancel"


Reply: TypeAlias = Literal["done", "refused", "lost"]
"""`lost` is a timeout, a dropped connection, a 5xx or anything unreadable."""


class _Event(Struct, frozen=True, omit_defaults=True, gc=False, tag_field="type"):
    at: Instant


class Opened(_Event, frozen=True, tag="opened"):
    version: int
    provenance: Provenance
    scheduler: str
    """Who decided: one of Tenure's policies, or another scheduler."""
    live: bool = False
    """A service's stream. It states its own terms, has periods, and counts a notice from its delivery."""


class Closed(_Event, frozen=True, tag="closed"):
    """The end of the billed period."""


class LeaderStarted(_Event, frozen=True, tag="leader_started"):
    epoch: int


# Terms and bills.


class TermsApplied(_Event, frozen=True, tag="terms_applied"):
    """A run keeps the terms that it began under, and a reservation those that it was sold under."""

    by: str
    pool: Pool | None = None
    """Replaces the one in force. Likewise the contract, which never loses a tenant or a reservation."""
    contract: Contract | None = None
    hosts: tuple[Host, ...] = ()
    """Added to the pool. Likewise reservations."""
    reservations: tuple[Reservation, ...] = ()
    agreed: tuple[str, ...] = ()
    """Reservations that it ends or changes, with their tenants' agreement as the operator states it."""


class Bill(Struct, frozen=True, omit_defaults=True):
    total: Decimal | None
    could_be_owed: Decimal | None
    lent: dict[str, int] = {}
    """GPU-milliseconds, by reservation."""


class PeriodClosed(_Event, frozen=True, tag="period_closed"):
    """These invoices never change. Whatever is learnt of the period later is a line on a later one."""

    period: int
    """From 1."""
    by: str
    bills: dict[str, Bill]


class InvoiceCorrected(_Event, frozen=True, tag="invoice_corrected"):
    tenant: str
    period: int
    amount: Decimal
    """Negative for a credit."""
    reason: str
    by: str


# A job, from submission to its result.


class JobSubmitted(_Event, frozen=True, tag="job_submitted"):
    spec: Job
    held: bool = False
    """Its owner or a dependency holds it: it joins the line only on `JobReleased`."""


class JobReleased(_Event, frozen=True, tag="job_released"):
    job: str


class HostsScreened(_Event, frozen=True, tag="hosts_screened"):
    """The hosts that some needs rule out. Recorded once; every job with those needs refers to it."""

    screening: int
    excluded: tuple[Exclusion, ...]


class JobAdmitted(_Event, frozen=True, tag="job_admitted"):
    """Stage `admit`."""

    job: str
    screening: int | None = None
    """None where no host was excluded."""


class JobRefused(_Event, frozen=True, tag="job_refused"):
    job: str
    refusal: Refusal
    screening: int | None = None


class JobWaiting(_Event, frozen=True, tag="job_waiting"):
    """What holds a job up: recorded when it first waits, at its deadline, and at the close."""

    job: str
    refusal: Refusal
    estimate: Instant | None = None
    """When it would start if every run lasted to its limit and nothing else arrived. Never a promise."""


class GrantIssued(_Event, frozen=True, tag="grant_issued", rename={"service_class": "class"}):
    """Stage `dispatch`: single-use authority to start on these GPUs, whose last holders were seen gone."""

    job: str
    grant: int
    epoch: int
    expires: Instant
    service_class: str
    reservation: str | None
    model: str
    gpus: dict[str, tuple[str, ...]]
    """By host. A fixed GPU is named `HOST/INDEX`, a pooled one as in its fabric."""
    workers: dict[str, int] | None = None
    """As in `RunStarted`."""


class GrantVoided(_Event, frozen=True, tag="grant_voided"):
    """The job did not start, is not billed, and waits on."""

    job: str
    grant: int
    reason: str


class GpusReassigned(_Event, frozen=True, tag="gpus_reassigned"):
    """Stage `reassign`: every effect that the grant needed is seen applied."""

    job: str
    effects: tuple[int, ...]


class HostsReady(_Event, frozen=True, tag="hosts_ready"):
    """Stage `ready`: each host shows the granted GPUs healthy and idle."""

    job: str


class RunStarted(_Event, frozen=True, tag="run_started", rename={"service_class": "class"}):
    """Stage `place`. After a run that ended as promoted or demoted, the same process simply goes on."""

    job: str
    service_class: str
    reservation: str | None
    model: str | None
    """The kind of device (see `model.device`); None where an audited history does not say."""
    hosts: dict[str, int]
    """GPUs held, by host."""
    workers: dict[str, int] | None = None
    """Workers by host; given only for a job on several hosts that asks for CPUs or memory."""
    began: Instant | None = None
    """In an audit, when its process started, if no wait for this run is on record. It may be before `at`."""


class Progress(_Event, frozen=True, tag="progress"):
    job: str
    step: Step


class NoticeGiven(_Event, frozen=True, tag="notice_given"):
    job: str
    stop_at: Instant
    cause: Cause
    claimant: str | None = None
    """The job or reservation that needs the GPUs."""


class NoticeDelivered(_Event, frozen=True, tag="notice_delivered"):
    job: str
    stop_at: Instant
    """Later than was given, by as much as the delivery would otherwise take from the notice owed."""


class StopOrdered(_Event, frozen=True, tag="stop_ordered"):
    """The run is stopped by force. A warned run that ends without this left of its own accord.

    Of a real run that is preempted with neither this nor a notice, the record cannot say if it was warned.
    """

    job: str
    cause: Cause


class RunEnded(_Event, frozen=True, tag="run_ended"):
    """The run is seen gone. After `preempted` or `fault` its job waits again."""

    job: str
    ended: Ending
    suspended: Duration = 0
    """How long another scheduler kept the run paused on its GPUs, at times that it did not record."""
    exit_code: int | None = None
    """Where a live run failed by itself. Negative for a signal."""


class JobJudged(_Event, frozen=True, tag="job_judged"):
    """Stage `accept`. A service has no result and is never judged."""

    job: str
    result: Literal["accepted", "rejected", "failed"]
    by: str
    """`exit-code` (self-reported), `check`, or the approver's name."""


class JobDropped(_Event, frozen=True, tag="job_dropped"):
    """A waiting job leaves the line for good."""

    job: str
    state: Literal["expired", "cancelled"]


# Hardware and prerequisites.


class HostChanged(_Event, frozen=True, tag="host_changed"):
    host: str
    up: bool


class GpusChanged(_Event, frozen=True, tag="gpus_changed"):
    gpus: tuple[str, ...]
    healthy: bool


class HostExcluded(_Event, frozen=True, tag="host_excluded"):
    """The host takes no new work until an operator clears it."""

    host: str
    reason: str
    by: str | None = None
    """Who cordoned it; None if it missed its readiness deadline."""


class HostCleared(_Event, frozen=True, tag="host_cleared"):
    host: str
    by: str


class PrerequisiteChanged(_Event, frozen=True, tag="prerequisite_changed"):
    name: str
    """A site's own, or a built-in one: `ledger`, `inventory:FABRIC`, `edits:FABRIC`."""
    standing: Standing


class PrerequisiteAttested(_Event, frozen=True, tag="prerequisite_attested"):
    name: str
    standing: Standing
    until: Instant
    by: str
    evidence: str


class VersionsSeen(_Event, frozen=True, tag="versions_seen"):
    fabric: str
    versions: dict[str, str]


class LeaseLapsed(_Event, frozen=True, tag="lease_lapsed"):
    job: str
    prerequisite: str
    disposition: Disposition


# Effects on a fabric.


class EffectIntended(_Event, frozen=True, tag="effect_intended"):
    """Stored before the call is sent, and the call is sent once."""

    effect: int
    kind: EffectKind
    fabric: str
    gpu: str
    host: str
    job: str
    """Empty for a qualification's."""
    epoch: int
    deadline: Instant


class CallIntended(_Event, frozen=True, tag="call_intended"):
    """Stored before each write of a live driver. One with no `effect` only closes or tests for an edit."""

    fabric: str
    call: FabricCall
    host: str
    effect: int | None
    sender: str


class CallAnswered(_Event, frozen=True, tag="call_answered"):
    """Of the fabric's last call."""

    fabric: str
    reply: Reply
    detail: str = ""


class EffectReplied(_Event, frozen=True, tag="effect_replied"):
    """The fabric's claim, which settles nothing."""

    effect: int
    reply: Literal["done", "refused"]
    detail: str = ""


class EffectUnknown(_Event, frozen=True, tag="effect_unknown"):
    """The effect has no settled outcome. Its GPU is quarantined and its fabric makes no other move."""

    effect: int
    cause: str


class EffectSeen(_Event, frozen=True, tag="effect_seen"):
    """What the two views show of an unknown effect, recorded whenever that changes."""

    effect: int
    inventory: str
    host: str


class EffectSettled(_Event, frozen=True, tag="effect_settled"):
    effect: int
    outcome: Literal["applied", "not_applied"]
    evidence: str


class GpuQuarantined(_Event, frozen=True, tag="gpu_quarantined"):
    """Drift: a pooled GPU is not where the ledger has it, and no effect of ours explains that."""

    gpu: str
    reason: str


class GpuLocated(_Event, frozen=True, tag="gpu_located"):
    """After a resolution both views agree on where a quarantined GPU is, and it is in use again."""

    gpu: str
    host: str | None


class ResolutionProposed(_Event, frozen=True, tag="resolution_proposed"):
    """It awaits a second operator."""

    gpu: str
    by: str
    fence: str


class ResolutionRecorded(_Event, frozen=True, tag="resolution_recorded"):
    gpu: str
    by: str
    approver: str
    fence: str


class QualificationBegan(_Event, frozen=True, tag="qualification_began"):
    """The GPU is withheld, to be moved between two hosts. Told again if its UUID is learnt."""

    fabric: str
    gpu: str
    hosts: tuple[str, str]
    uuid: str | None
    by: str


class QualificationEnded(_Event, frozen=True, tag="qualification_ended"):
    fabric: str
    failure: str | None = None
    """Without one, its record is in the terms."""


class ActionRefused(_Event, frozen=True, tag="action_refused"):
    action: str
    subject: str
    reason: str


Event: TypeAlias = (
    Opened
    | Closed
    | LeaderStarted
    | TermsApplied
    | PeriodClosed
    | InvoiceCorrected
    | JobSubmitted
    | JobReleased
    | HostsScreened
    | JobAdmitted
    | JobRefused
    | JobWaiting
    | GrantIssued
    | GrantVoided
    | GpusReassigned
    | HostsReady
    | RunStarted
    | Progress
    | NoticeGiven
    | NoticeDelivered
    | StopOrdered
    | RunEnded
    | JobJudged
    | JobDropped
    | HostChanged
    | GpusChanged
    | HostExcluded
    | HostCleared
    | PrerequisiteChanged
    | PrerequisiteAttested
    | VersionsSeen
    | LeaseLapsed
    | EffectIntended
    | CallIntended
    | CallAnswered
    | EffectReplied
    | EffectUnknown
    | EffectSeen
    | EffectSettled
    | GpuQuarantined
    | GpuLocated
    | ResolutionProposed
    | ResolutionRecorded
    | QualificationBegan
    | QualificationEnded
    | ActionRefused
)
