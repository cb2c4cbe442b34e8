"""Why a run that another scheduler placed is ending, as far as the cluster tells."""

from typing import Final, Literal, NamedTuple

from tenure.model.events import Cause
from tenure.service.observer.kueue import Queued, evicted_for
from tenure.service.observer.lives import Life

_DISRUPTIONS: Final = {"PreemptionByScheduler": Cause.PRIORITY, "EvictionByEvictionAPI": Cause.MAINTENANCE}
_EVICTIONS: Final = {
    "Preempted": Cause.PRIORITY,
    "ClusterQueueStopped": Cause.MAINTENANCE,
    "LocalQueueStopped": Cause.MAINTENANCE,
}
_NODE_FAILURES: Final = "NodeFailures"
_TENANTS_OWN: Final = ("Deactivated", "InactiveWorkload", "PodsReadyTimeout", "WorkloadSliceReplaced")
"""A tenant can bring these about, and must not earn a credit by that."""


class Parting(NamedTuple):
    how: Literal["preempted", "fault", "failed", "cancelled", "unknown"]
    cause: Cause = Cause.UNRECORDED
    """Of a preemption."""


def parting(life: Life | None, evicted: Queued | None) -> Parting:
    """Of the first pod to leave with its work undone; None if that went while nobody watched."""
    if life and life.blame == "own":
        return Parting("failed")
    if life and life.blame == "operator":
        disruption = life.pod.status.condition("DisruptionTarget")
        cause = _DISRUPTIONS.get(disruption.reason) if disruption else None
        return Parting("preempted", cause) if cause else Parting("fault")
    reason = evicted.eviction.reason if evicted and evicted.eviction else life and evicted_for(life.pod)
    if not reason:
        return Parting("cancelled" if life and not life.vanished else "unknown")
    if reason.startswith(_TENANTS_OWN):
        return Parting("cancelled")
    if reason == _NODE_FAILURES:
        return Parting("fault")
    cause = _EVICTIONS.get(reason, Cause.UNRECORDED)
    return Parting("preempted", Cause.RECLAIM if evicted and evicted.reclaimed else cause)
