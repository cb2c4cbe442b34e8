"""A rehearsal's input: a pool, a contract, jobs with the applications inside them, and what goes wrong."""

from typing import Literal, TypeAlias

from msgspec import Struct

from tenure.model.contract import Contract
from tenure.model.job import Job
from tenure.model.pool import Pool
from tenure.model.time import Duration, Instant


class Checkpointing(Struct, frozen=True, kw_only=True, gc=False):
    every: Duration | None = None
    takes: Duration = 0
    restore: Duration = 0
    on_notice: bool = False


class Application(Struct, frozen=True, kw_only=True, gc=False):
    """How a simulated job behaves. Only the simulated world sees this."""

    runtime: Duration
    startup: Duration = 0
    checkpoint: Checkpointing = Checkpointing()
    result: Literal["accepted", "rejected", "failed"] = "accepted"


class Submission(Struct, frozen=True, gc=False):
    at: Instant
    job: Job
    application: Application


class _Fault(Struct, frozen=True, kw_only=True, tag_field="kind"):
    at: Instant
    """A file that gives no time means the scenario's start."""
    until: Instant | None = None


class HostDown(_Fault, frozen=True, kw_only=True, tag="host_down"):
    host: str


class GpuDown(_Fault, frozen=True, kw_only=True, tag="gpu_down"):
    """The first `gpus` GPUs of the host that still work fail: fixed ones, then attached ones."""

    host: str
    gpus: int = 1


class SlowExit(_Fault, frozen=True, kw_only=True, tag="slow_exit"):
    job: str
    by: Duration | None
    """How long the job's process outlives each exit; None is for ever."""


EffectKind: TypeAlias = Literal["detach", "attach"]


class ReplyLost(_Fault, frozen=True, kw_only=True, tag="reply_lost"):
    """The first such call while the fault holds gets no reply. Likewise the next two strike one call."""

    effect: EffectKind
    applied: bool
    delay: Duration | None = None
    """When an applied call lands, counted from sending; None is the fabric's usual time."""


class ReplyFalse(_Fault, frozen=True, kw_only=True, tag="reply_false"):
    """The fabric says done, and the host sees nothing new or, after an attach, another GPU."""

    effect: EffectKind
    host_sees: Literal["nothing", "another"] = "nothing"


class CallRefused(_Fault, frozen=True, kw_only=True, tag="call_refused"):
    effect: EffectKind


class ForeignEdit(_Fault, frozen=True, kw_only=True, tag="foreign_edit"):
    """Somebody else has an edit open on the fabric."""

    fabric: str


class GpuMoved(_Fault, frozen=True, kw_only=True, tag="gpu_moved"):
    """Somebody moves a pooled GPU without asking Tenure."""

    gpu: str
    to: str | None


class VersionChanged(_Fault, frozen=True, kw_only=True, tag="version_changed"):
    fabric: str
    component: str
    version: str


class PrerequisiteLost(_Fault, frozen=True, kw_only=True, tag="prerequisite_lost"):
    name: str


class ObserverBlind(_Fault, frozen=True, kw_only=True, tag="observer_blind"):
    fabric: str


class HostNotReady(_Fault, frozen=True, kw_only=True, tag="host_not_ready"):
    host: str


class AllocatorCrash(_Fault, frozen=True, kw_only=True, tag="allocator_crash"):
    pass


class LedgerDown(_Fault, frozen=True, kw_only=True, tag="ledger_down"):
    """The ledger refuses writes."""


Fault: TypeAlias = (
    HostDown
    | GpuDown
    | SlowExit
    | ReplyLost
    | ReplyFalse
    | CallRefused
    | ForeignEdit
    | GpuMoved
    | VersionChanged
    | PrerequisiteLost
    | ObserverBlind
    | HostNotReady
    | AllocatorCrash
    | LedgerDown
)


class _Action(Struct, frozen=True, kw_only=True, tag_field="kind"):
    at: Instant


class Resolve(_Action, frozen=True, kw_only=True, tag="resolve"):
    """Two operators fence the fabric and ask for a quarantined GPU to be read again."""

    gpu: str
    by: str
    approver: str
    fence: str
    """The evidence that the call can no longer land."""


class ClearHost(_Action, frozen=True, kw_only=True, tag="clear_host"):
    """An operator lets a host that missed its readiness deadline back in."""

    host: str
    by: str


class Cancel(_Action, frozen=True, kw_only=True, tag="cancel"):
    job: str


Action: TypeAlias = Resolve | ClearHost | Cancel


class Scenario(Struct, frozen=True, kw_only=True):
    start: Instant
    end: Instant | None = None
    pool: Pool
    contract: Contract
    jobs: tuple[Submission, ...] = ()
    """In file order, which breaks ties and need not be the order in time."""
    faults: tuple[Fault, ...] = ()
    actions: tuple[Action, ...] = ()
