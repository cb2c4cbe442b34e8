"""A stream's own events, and the words that the others use."""

from enum import StrEnum
from typing import Final, Literal, TypeAlias

from msgspec import Struct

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


class Record(Struct, frozen=True, omit_defaults=True, gc=False, tag_field="type"):
    at: Instant


class Opened(Record, frozen=True, tag="opened"):
    version: int
    provenance: Provenance
    scheduler: str
    """Who decided: one of Tenure's policies, or another scheduler."""
    live: bool = False
    """A service's stream. It states its own terms, has periods, and counts a notice from its delivery."""
    uncertainty: Duration = 0
    """How far the time between two events may be out. A promise that is missed by no more is not broken."""


class Closed(Record, frozen=True, tag="closed"):
    """The end of the billed period."""

    partial: str | None = None
    """Why a drill stopped before its scenario was over."""


class LeaderStarted(Record, frozen=True, tag="leader_started"):
    epoch: int
