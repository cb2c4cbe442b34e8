"""What a stream of events comes to: each job's story, the promises kept and broken, and the bills.

An `event` or `events` field holds event numbers (see `model.events`). None stands for what is not known or
has not happened; it never stands for zero.
"""

from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from typing import Literal, TypeAlias

from msgspec import Struct

from tenure.model.events import Cause, Ending, Provenance
from tenure.model.job import Job
from tenure.model.money import GpuTime, cost
from tenure.model.refusal import Exclusion, Refusal
from tenure.model.scenario import EffectKind
from tenure.model.time import Duration, Instant


class Kind(StrEnum):
    """Every GPU-second that a run holds is of exactly one kind."""

    STARTUP = "startup"
    USEFUL = "useful"
    CHECKPOINT = "checkpoint"
    LOST = "lost"
    RESTART = "restart"
    UNREPORTED = "unreported"
    """No evidence says which of the others it is. So is the unsaved work of a run that has not ended."""


class Verdict(StrEnum):
    KEPT = "kept"
    BROKEN = "broken"
    NOT_EVIDENCED = "not_evidenced"
    """Promised, but the record cannot show whether it was kept."""
    NOT_PROMISED = "not_promised"
    """The contract is a draft that leaves this promise `unstated`."""


State: TypeAlias = Literal[
    "waiting", "running", "finished", "accepted", "rejected", "failed", "cancelled", "expired", "refused"
]
StageName: TypeAlias = Literal["admit", "dispatch", "reassign", "ready", "place", "accept"]
Promise: TypeAlias = Literal["start", "topology", "preemption"]


class Span(Struct, frozen=True, gc=False):
    kind: Kind
    start: Instant
    end: Instant


class Stage(Struct, frozen=True, gc=False):
    stage: StageName
    at: Instant
    event: int


class Notice(Struct, frozen=True, gc=False):
    at: Instant
    stop_at: Instant
    cause: Cause
    claimant: str | None
    event: int


class Run(Struct, frozen=True, gc=False):
    service_class: str
    reservation: str | None
    model: str | None
    hosts: dict[str, int]
    """Devices held, by host. Each counts for `device.share(model)` of a GPU."""
    granted: dict[str, tuple[str, ...]] | None
    """The devices' names, by host; None where no grant was recorded, as in an audit."""
    due: Instant | None
    start: Instant
    notice: Notice | None
    stopped: Instant | None
    """When it was stopped by force."""
    end: Instant | None
    ended: Ending | None
    stages: tuple[Stage, ...]
    spans: tuple[Span, ...]
    """In order and without gaps, from its start to its end or, if it has not ended, the period's."""
    start_verdict: Verdict | None
    """None where it owed no start: it was best-effort, was not due, or went on from the run before."""
    topology_verdict: Verdict
    preemption_verdict: Verdict | None
    """None unless it was preempted."""
    events: tuple[int, ...]
    """Its start, then any notice, stop and end. Progress reports lie between the first and the last."""
    exit_code: int | None = None


class BrokenPromise(Struct, frozen=True, gc=False):
    promise: Promise
    job: str
    tenant: str
    at: Instant
    """The missed deadline, the invalid run's start, or the preempted run's stop."""
    clause: str
    """A path into the contract, such as `classes.reserved.start.within`."""
    cause: str
    events: tuple[int, ...]
    late: Duration | None = None
    """Of a start."""


Category: TypeAlias = Literal["reservation", "usage", "covered", "credit", "adjustment"]
LineKind: TypeAlias = Kind | Literal["reservation", "late", "lent", "adjustment"]


class InvoiceLine(Struct, frozen=True, gc=False):
    category: Category
    """`usage` is time held outside a reservation; `covered` is time under one, which has paid for it."""
    kind: LineKind
    job: str | None
    """None for a reservation's own charge and its lending credit."""
    service_class: str
    reservation: str | None
    gpu_ms: GpuTime
    rate: Decimal | None
    """Per GPU-hour, never negative; 0 where `covered`; None where the price is unstated."""
    clause: str
    reason: str
    """Why the clause applies, in a few words."""
    start: Instant
    end: Instant
    """All the time that it bills lies between these two."""
    events: tuple[int, ...]
    corrects: int | None = None
    """The closed period that it corrects. Its `gpu_ms` is then negative if it takes back what was billed."""
    flat: Decimal | None = None
    """An operator's `adjustment`, which bills no GPU time."""

    @property
    def amount(self) -> Fraction | None:
        """Exact, and negative for a credit."""
        if self.flat is not None:
            return Fraction(self.flat)
        if self.rate is None:
            return None
        return cost(-self.gpu_ms if self.category == "credit" else self.gpu_ms, self.rate)


class Invoice(Struct, frozen=True, kw_only=True):
    tenant: str
    currency: str
    total: Decimal | None
    """The lines' sum, rounded once. None if any has no price; likewise the next three."""
    charges: Fraction | None
    credits: Fraction | None
    """Not negative."""
    could_be_owed: Decimal | None
    """The most that would be credited, were the kind of its `unreported` time known."""
    unreported_gpu_ms: GpuTime
    lines: tuple[InvoiceLine, ...]
    """Reservations and lending credits, then the lines of each job that the statement holds."""


class JobRecord(Struct, frozen=True, gc=False):
    spec: Job
    submitted: Instant
    lined_up: Instant | None
    """When it joined the line: at submission, unless it was held. None while it still is."""
    state: State
    reason: Refusal | None
    """Why it waits, or was refused."""
    waited_for: Refusal | None
    """The last thing that was recorded to hold it up, whatever became of it."""
    excluded: tuple[Exclusion, ...]
    runs: tuple[Run, ...]
    due: Instant | None
    """When it fell due, if it is due now and has not started."""
    stages: tuple[Stage, ...]
    """Those that it passed towards a run that never began."""
    judged_by: str | None
    broken: tuple[BrokenPromise, ...]
    lines: tuple[InvoiceLine, ...]
    event: int
    """Its submission."""
    estimate: Instant | None
    """When it may start, if it still waits. Never a promise."""


class Effect(Struct, frozen=True, kw_only=True):
    """One detach or attach on a fabric."""

    effect: int
    kind: EffectKind
    fabric: str
    gpu: str
    host: str
    job: str
    sent: tuple[Instant, ...]
    outcome: Literal["pending", "unknown", "applied", "not_applied"] = "pending"
    reply: Literal["done", "refused"] | None = None
    unknown_since: Instant | None = None
    cause: str | None = None
    """Why it became unknown, if it ever did."""
    inventory_shows: str | None = None
    host_shows: str | None = None
    """What the two views last showed while it was unknown."""
    settled: Instant | None = None
    evidence: str | None = None
    events: tuple[int, ...]


class Tally(Struct, frozen=True):
    """One promise, counted. `made` is those kept, broken and not evidenced."""

    made: int = 0
    kept: int = 0
    broken: int = 0
    not_evidenced: int = 0
    not_promised: int = 0


class Score(Struct, frozen=True, kw_only=True):
    """What one tenant, or all together, asked for and got."""

    jobs: int
    states: dict[State, int]
    """Only those that some job is in."""
    accepted: int
    self_reported: int
    """Of those accepted, how many by their own exit code alone."""
    refused: int
    preemptions: int
    faults: int
    start_promises: Tally
    placements: Tally
    notices: Tally
    held_gpu_ms: GpuTime
    gpu_ms: dict[Kind, GpuTime]
    """Every kind; they add up to `held_gpu_ms`."""
    started: int
    """Jobs whose first start, and the wait before it, are on record."""
    waited: int
    """Of the jobs that started, how many not at once."""
    mean_wait: Fraction | None
    """Milliseconds from joining the line to the first start, over jobs that started."""
    p99_wait: Duration | None
    """Nearest rank, rounded up to a whole second and to four significant digits."""
    mean_completion: Fraction | None
    """From joining the line to the last end, over jobs that ran to their own end."""
    billed: Decimal | None
    """None where a price is unstated."""
    cost_per_accepted: Decimal | None
    """Leaves out services' own lines. None also where nothing was accepted."""


class Contention(Struct, frozen=True, kw_only=True):
    """How hard the pool was pressed. Promises kept in an idle pool prove little."""

    pool_gpus: int
    peak_demand: int | Fraction
    """The most GPUs that were held or waited for at once."""
    queued: Duration
    """How long some job was waiting."""
    oversubscribed: Duration
    """How long demand exceeded the pool."""
    utilisation: Fraction | None
    """GPU time held, over all the pool's in the period; None for an empty period or pool."""


class Scorecard(Score, frozen=True, kw_only=True):
    tenants: dict[str, Score]
    contention: Contention


class Statement(Struct, frozen=True, kw_only=True):
    provenance: Provenance
    scheduler: str
    currency: str
    start: Instant
    end: Instant
    closed: bool
    """False if the stream has no `Closed` yet: `end` is then its last event's time."""
    events: int
    """How many were read."""
    scorecard: Scorecard
    jobs: tuple[JobRecord, ...]
    """In order of submission. Empty, like `broken`, if the accountant was told not to keep them."""
    broken: tuple[BrokenPromise, ...]
    """In order of time."""
    effects: tuple[Effect, ...]
    invoices: tuple[Invoice, ...]
    """One for each tenant, in the contract's order."""
    period: int | None = None
    """Its number, if this is one billing period of a live service."""
    partial: str | None = None
    """Why a drill stopped before its scenario was over."""
