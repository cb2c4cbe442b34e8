"""What the engine knows of one job, and of one fabric."""

from dataclasses import dataclass, field

from msgspec import Struct

from tenure.engine.edits import Edits
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model.contract import ServiceClass
from tenure.model.job import Job
from tenure.model.time import Instant


class JobState(Struct, eq=False):
    spec: Job
    submitted: Instant
    own: ServiceClass
    """Its class, as it was when its last run began or else when it was submitted."""
    terms: ServiceClass
    """Likewise the class that its last run was under."""
    promised: Instant | None
    """The deadline of a first start that is promised outside any reservation."""
    stage: Stage = Stage.SUBMITTED
    grant: e.GrantIssued | None = None
    effects: tuple[int, ...] = ()
    """Those applied for the current grant."""
    run: e.RunStarted | None = None
    """Its current run or, while it waits again, its last."""
    placed: Instant = 0
    """When its process started. A promotion does not change this, so a limit counts from it."""
    saved: Instant = 0
    uuids: dict[str, tuple[str, ...]] = {}
    """The cards that its run was seen to have, by host."""
    notice: e.NoticeGiven | None = None
    delivered: bool = False
    """Whether the notice has reached it."""
    stop: e.StopOrdered | None = None
    reports: int = 0
    """How many its process has made."""
    done: bool = False
    lapsed: bool = False
    held: bool = False
    """It waits again, and is in no line until it is lined up."""
    explained: Instant | None = None


@dataclass(slots=True, eq=False)
class OpenEffect:
    intent: e.EffectIntended
    reply: str | None = None
    unknown: bool = False
    seen: tuple[str, str] | None = None


@dataclass(slots=True, eq=False)
class FabricState:
    attached: dict[str, str | None]
    """Where each GPU is plugged. Who may use it is a separate record: the grants."""
    effect: OpenEffect | None = None
    quarantined: dict[str, str] = field(default_factory=dict)
    proposed: dict[str, e.ResolutionProposed] = field(default_factory=dict)
    resolving: set[str] = field(default_factory=set)
    versions: dict[str, str] | None = None
    first_versions: dict[str, str] = field(default_factory=dict)
    edits: Edits = field(default_factory=Edits)
    refusal: str = ""
    """Why the last effect was refused, if a live driver said."""
    qualification: e.QualificationBegan | None = None
    """The last one. Likewise how it ended, and how many of its effects were applied."""
    qualified: e.QualificationEnded | None = None
    trial_effects: int = 0

    @property
    def qualifying(self) -> str | None:
        """The GPU that is withheld for that."""
        return self.qualification.gpu if self.qualification and not self.qualified else None

    def clear(self, gpu: str) -> None:
        self.quarantined.pop(gpu, None)
        self.proposed.pop(gpu, None)
        self.resolving.discard(gpu)
