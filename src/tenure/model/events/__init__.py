"""All that happens. Every invoice, scorecard and page is a function of a stream of these.

A stream is in time order, begins with `Opened` and, once its period is over, ends with `Closed`. An event's
number is its position in the stream, from 0. A type keeps its meaning for ever: it may gain a field with a
default, and any other change is a new type under a new `VERSION`.
"""

from typing import TypeAlias

from tenure.model.events.fabric import (
    ActionRefused,
    CallAnswered,
    CallIntended,
    EffectIntended,
    EffectReplied,
    EffectSeen,
    EffectSettled,
    EffectUnknown,
    GpuLocated,
    GpuQuarantined,
    QualificationBegan,
    QualificationEnded,
    ResolutionProposed,
    ResolutionRecorded,
)
from tenure.model.events.hardware import (
    GpusChanged,
    HostChanged,
    HostCleared,
    HostExcluded,
    HostLimited,
    LeaseLapsed,
    PrerequisiteAttested,
    PrerequisiteChanged,
    VersionsSeen,
)
from tenure.model.events.jobs import (
    GpusIdentified,
    GpusReassigned,
    GrantIssued,
    GrantVoided,
    HostsReady,
    HostsScreened,
    JobAdmitted,
    JobDropped,
    JobJudged,
    JobLinedUp,
    JobRefused,
    JobSubmitted,
    JobWaiting,
    NoticeDelivered,
    NoticeGiven,
    Progress,
    RunEnded,
    RunStarted,
    StopOrdered,
)
from tenure.model.events.rails import RailEvent
from tenure.model.events.stream import (
    VERSION,
    Cause,
    Closed,
    Ending,
    FabricCall,
    LeaderStarted,
    Opened,
    Provenance,
    Reply,
    Standing,
    Step,
)
from tenure.model.events.terms import Bill, InvoiceCorrected, PeriodClosed, TermsApplied

__all__ = [
    "VERSION",
    "ActionRefused",
    "Bill",
    "CallAnswered",
    "CallIntended",
    "Cause",
    "Closed",
    "EffectIntended",
    "EffectReplied",
    "EffectSeen",
    "EffectSettled",
    "EffectUnknown",
    "Ending",
    "Event",
    "FabricCall",
    "GpuLocated",
    "GpuQuarantined",
    "GpusChanged",
    "GpusIdentified",
    "GpusReassigned",
    "GrantIssued",
    "GrantVoided",
    "HostChanged",
    "HostCleared",
    "HostExcluded",
    "HostLimited",
    "HostsReady",
    "HostsScreened",
    "InvoiceCorrected",
    "JobAdmitted",
    "JobDropped",
    "JobJudged",
    "JobLinedUp",
    "JobRefused",
    "JobSubmitted",
    "JobWaiting",
    "LeaderStarted",
    "LeaseLapsed",
    "NoticeDelivered",
    "NoticeGiven",
    "Opened",
    "PeriodClosed",
    "PrerequisiteAttested",
    "PrerequisiteChanged",
    "Progress",
    "Provenance",
    "QualificationBegan",
    "QualificationEnded",
    "Reply",
    "ResolutionProposed",
    "ResolutionRecorded",
    "RunEnded",
    "RunStarted",
    "Standing",
    "Step",
    "StopOrdered",
    "TermsApplied",
    "VersionsSeen",
]

Event: TypeAlias = (
    Opened
    | Closed
    | LeaderStarted
    | TermsApplied
    | PeriodClosed
    | InvoiceCorrected
    | JobSubmitted
    | JobLinedUp
    | HostsScreened
    | JobAdmitted
    | JobRefused
    | JobWaiting
    | GrantIssued
    | GrantVoided
    | GpusReassigned
    | HostsReady
    | RunStarted
    | GpusIdentified
    | Progress
    | NoticeGiven
    | NoticeDelivered
    | StopOrdered
    | RunEnded
    | JobJudged
    | JobDropped
    | HostChanged
    | GpusChanged
    | HostLimited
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
    | RailEvent
)
