"""Effects on a fabric, and what operators do about them."""

from typing import Literal

from tenure.model.events.stream import FabricCall, Record, Reply
from tenure.model.scenario import EffectKind
from tenure.model.time import Instant


class EffectIntended(Record, frozen=True, tag="effect_intended"):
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


class CallIntended(Record, frozen=True, tag="call_intended"):
    """Stored before each write of a live driver. One with no `effect` only closes or tests for an edit."""

    fabric: str
    call: FabricCall
    host: str
    effect: int | None
    sender: str


class CallAnswered(Record, frozen=True, tag="call_answered"):
    """Of the fabric's last call."""

    fabric: str
    reply: Reply
    detail: str = ""


class EffectReplied(Record, frozen=True, tag="effect_replied"):
    """The fabric's claim, which settles nothing."""

    effect: int
    reply: Literal["done", "refused"]
    detail: str = ""


class EffectUnknown(Record, frozen=True, tag="effect_unknown"):
    """The effect has no settled outcome. Its GPU is quarantined and its fabric makes no other move."""

    effect: int
    cause: str


class EffectSeen(Record, frozen=True, tag="effect_seen"):
    """What the two views show of an unknown effect, recorded whenever that changes."""

    effect: int
    inventory: str
    host: str


class EffectSettled(Record, frozen=True, tag="effect_settled"):
    effect: int
    outcome: Literal["applied", "not_applied"]
    evidence: str


class GpuQuarantined(Record, frozen=True, tag="gpu_quarantined"):
    """Drift: a pooled GPU is not where the ledger has it, and no effect of ours explains that."""

    gpu: str
    reason: str


class GpuLocated(Record, frozen=True, tag="gpu_located"):
    """After a resolution both views agree on where a quarantined GPU is, and it is in use again."""

    gpu: str
    host: str | None


class ResolutionProposed(Record, frozen=True, tag="resolution_proposed"):
    """It awaits a second operator."""

    gpu: str
    by: str
    fence: str


class ResolutionRecorded(Record, frozen=True, tag="resolution_recorded"):
    gpu: str
    by: str
    approver: str
    fence: str


class QualificationBegan(Record, frozen=True, tag="qualification_began"):
    """The GPU is withheld, to be moved between two hosts. Told again if its UUID is learnt."""

    fabric: str
    gpu: str
    hosts: tuple[str, str]
    uuid: str | None
    by: str


class QualificationEnded(Record, frozen=True, tag="qualification_ended"):
    fabric: str
    failure: str | None = None
    """Without one, its record is in the terms."""


class ActionRefused(Record, frozen=True, tag="action_refused"):
    action: str
    subject: str
    reason: str
