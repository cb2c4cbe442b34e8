"""Why a pod left, as far as Kubernetes tells."""

from typing import Final, Literal

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.objects import Node, Pod
from tenure.model.time import Instant, to_instant

Blame = Literal["own", "tenant", "operator"]

KILLED: Final = 137

_DISRUPTED: Final = "DisruptionTarget"
_BY_EVICTION: Final = "EvictionByEvictionAPI"
_DRAINING: Final = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")
_OWN_FAILURES: Final = ("", "DeadlineExceeded")


def blame(pod: Pod, node: Node | None, *, gone: bool) -> Blame | None:
    """For leaving with its work undone. None while it stays, if it succeeded, or if Tenure sent it off."""
    deleted = gone or pod.terminating
    if not deleted and pod.status.phase != "Failed":
        return None
    if pod.status.condition(names.INTERRUPTED):
        return None
    if disruption := pod.status.condition(_DISRUPTED):
        # A tenant can evict its own pods, and must not earn a credit by that. A drain shuts the node first.
        drained = not node or node.spec.unschedulable or any(x.key in _DRAINING for x in node.spec.taints)
        return "operator" if disruption.reason != _BY_EVICTION or drained else "tenant"
    if deleted:
        return "tenant"
    # Any other reason is the kubelet's, such as having no room. It evicts a pod that overran its own limits.
    return "own" if pod.status.reason in (*_OWN_FAILURES, "Evicted") else "operator"


def exit_code(pod: Pod) -> int | None:
    return next((each.exit_code for each in pod.exits if each.exit_code), None)


def ended_at(pod: Pod) -> Instant | None:
    return max((to_instant(each.finished_at) for each in pod.exits if each.finished_at), default=None)
