"""Every move that a job can make, as one table.

A job is admitted and waits. A grant dispatches it; if pooled GPUs must come to its hosts they are reassigned;
the hosts are seen ready; its workers are seen placed; and after its last run its result is judged. A grant
can be voided at any point before the run starts. No stage is ever inferred from another.
"""

from enum import IntEnum, auto
from typing import Final

from tenure.model import events


class Stage(IntEnum):
    SUBMITTED = auto()
    WAITING = auto()
    DISPATCHED = auto()
    REASSIGNED = auto()
    READY = auto()
    RUNNING = auto()
    BETWEEN_RUNS = auto()
    """Promoted or demoted: the next run begins in the same instant."""
    FINISHED = auto()
    OVER = auto()


class IllegalTransitionError(Exception):
    """An event that cannot follow those before it. The ledger is damaged, or the engine has a bug."""


Fact = type[events.Event] | events.Ending

TRANSITIONS: Final[dict[tuple[Stage, Fact], Stage]] = {
    (Stage.SUBMITTED, events.JobAdmitted): Stage.WAITING,
    (Stage.SUBMITTED, events.JobRefused): Stage.OVER,
    (Stage.SUBMITTED, events.JobDropped): Stage.OVER,
    (Stage.WAITING, events.GrantIssued): Stage.DISPATCHED,
    (Stage.WAITING, events.JobDropped): Stage.OVER,
    (Stage.DISPATCHED, events.GpusReassigned): Stage.REASSIGNED,
    (Stage.DISPATCHED, events.HostsReady): Stage.READY,  # Its GPUs were already there.
    (Stage.DISPATCHED, events.GrantVoided): Stage.WAITING,
    (Stage.REASSIGNED, events.HostsReady): Stage.READY,
    (Stage.REASSIGNED, events.GrantVoided): Stage.WAITING,
    (Stage.READY, events.RunStarted): Stage.RUNNING,
    (Stage.READY, events.GrantVoided): Stage.WAITING,
    (Stage.RUNNING, events.Ending.FINISHED): Stage.FINISHED,
    (Stage.RUNNING, events.Ending.PREEMPTED): Stage.WAITING,
    (Stage.RUNNING, events.Ending.FAULT): Stage.WAITING,
    (Stage.RUNNING, events.Ending.PROMOTED): Stage.BETWEEN_RUNS,
    (Stage.RUNNING, events.Ending.DEMOTED): Stage.BETWEEN_RUNS,
    (Stage.RUNNING, events.Ending.EXPIRED): Stage.OVER,
    (Stage.RUNNING, events.Ending.CANCELLED): Stage.OVER,
    (Stage.BETWEEN_RUNS, events.RunStarted): Stage.RUNNING,
    (Stage.FINISHED, events.JobJudged): Stage.OVER,
}

OBSERVED: Final[dict[tuple[Stage, Fact], Stage]] = {
    (Stage.SUBMITTED, events.RunStarted): Stage.RUNNING,
    (Stage.WAITING, events.RunStarted): Stage.RUNNING,
} | {
    move: stage
    for move, stage in TRANSITIONS.items()
    if move[0] >= Stage.RUNNING or move[1] is events.JobDropped
}
"""Where another scheduler decides, nothing is admitted or granted."""


def advance(job: str, stage: Stage, fact: Fact, *, observed: bool = False) -> Stage:
    following = (OBSERVED if observed else TRANSITIONS).get((stage, fact))
    if following is None:
        raise IllegalTransitionError(
            f"{job} is {stage.name.lower()}, and {getattr(fact, '__name__', fact)} cannot follow"
        )
    return following
