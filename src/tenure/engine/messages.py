"""What the engine is told, and what it asks for. A command goes out only once its events are stored."""

from typing import Literal, TypeAlias

from msgspec import Struct

from tenure.model.events import EffectIntended, GrantIssued, HostLimited, Reply, Standing, Step
from tenure.model.job import Job
from tenure.model.scenario import Cancel, ClearHost, Resolve
from tenure.model.time import Duration, Instant

Result: TypeAlias = Literal["accepted", "rejected", "failed"]


class _Message(Struct, frozen=True, gc=False):
    pass


class Submitted(_Message, frozen=True):
    job: Job


class Placed(_Message, frozen=True):
    """Every worker is seen on what this grant names."""

    grant: GrantIssued


class Reported(_Message, frozen=True):
    job: str
    step: Step


class Exited(_Message, frozen=True):
    """No process of the job is left."""

    job: str
    result: Result | None = None
    """Its own word, if it ran to its end."""
    killed_by: Literal["hardware", "lease", "notice", "limit", "tenant"] | None = None
    """Its host failed, or enforced a lease, a notice or a limit by itself; or its tenant removed it."""
    code: int | None = None
    for_good: bool = False
    """Nothing is left that could run again, as when a bare pod has been evicted."""
    held: bool = False
    """It cannot run again until it is `LinedUp`."""


class LinedUp(_Message, frozen=True):
    job: str


class Warned(_Message, frozen=True):
    """A notice has reached the job."""

    job: str


class Judged(_Message, frozen=True):
    job: str
    result: Result
    by: str


class HostSeen(_Message, frozen=True):
    host: str
    up: bool


class LimitSeen(_Message, frozen=True):
    limit: HostLimited
    """Its time is of no account."""


class GpusSeen(_Message, frozen=True):
    gpus: tuple[str, ...]
    healthy: bool


class PrerequisiteSeen(_Message, frozen=True):
    name: str
    standing: Standing


class Replied(_Message, frozen=True):
    effect: int
    reply: Reply
    detail: str = ""


class FabricStirred(_Message, frozen=True):
    """Something may have changed on the fabric or its hosts. It proves nothing, and only prompts a look."""

    fabric: str


class HostView(_Message, frozen=True):
    """A host's own account of its pooled GPUs."""

    present: frozenset[str]
    busy: frozenset[str]
    ready: frozenset[str]
    crowded: bool = False
    """No GPU may leave it yet, even an idle one: its kubelet picks GPUs, and has a pod or may get one."""


class FabricView(_Message, frozen=True):
    """The answer to a `Look`: the committed inventory, and then a report from each host that gave one."""

    fabric: str
    look: int
    attached: dict[str, str | None] | None
    """None if the inventory could not be read."""
    hosts: dict[str, HostView]
    versions: dict[str, str]
    foreign_edit: bool
    edit_open: bool = False
    """Our own edit is not proved closed, so this view settles nothing."""
    staged: bool = False
    """The inventory may show what somebody has only staged, so a difference is no drift."""
    mistaken: dict[str, str] = {}
    """GPUs whose identity is contradicted, and how."""


Observation: TypeAlias = (
    Submitted
    | Placed
    | Reported
    | Exited
    | LinedUp
    | Warned
    | Judged
    | HostSeen
    | LimitSeen
    | GpusSeen
    | PrerequisiteSeen
    | Replied
    | FabricStirred
    | FabricView
    | Cancel
    | ClearHost
    | Resolve
)


class Place(_Message, frozen=True):
    grant: GrantIssued


class Remove(_Message, frozen=True):
    """Removes whatever was started under a grant that is void. Safe to repeat, like all but `Send`."""

    job: str
    grant: int


class Warn(_Message, frozen=True):
    job: str
    stop_at: Instant
    at_least: Duration = 0
    """What is owed from the notice's delivery, should that be late."""


class Stop(_Message, frozen=True):
    job: str


class Judge(_Message, frozen=True):
    """Asks the class's check or approver for a verdict."""

    job: str


class Send(_Message, frozen=True):
    """Makes one call to the fabric, once. No driver may repeat it."""

    effect: EffectIntended


class Look(_Message, frozen=True):
    fabric: str
    look: int


Command: TypeAlias = Place | Remove | Warn | Stop | Judge | Send | Look
