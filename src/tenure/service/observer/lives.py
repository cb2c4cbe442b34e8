"""When each of the tenants' GPU pods appeared, was bound, was told to go and left.

Times are the cluster's own, which are whole seconds, and never before the ledger's present. So what is seen
as it happens is dated to the leader's last turn, and what is found after an outage to when it happened.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from tenure.drivers.kubernetes import endings
from tenure.drivers.kubernetes.objects import Object, Pod
from tenure.drivers.kubernetes.requests import uses_gpus
from tenure.drivers.kubernetes.view import View
from tenure.drivers.protocol import Workload
from tenure.engine.state import State
from tenure.formats.times import MAX_DURATION
from tenure.model.time import FOREVER, SECOND, Duration, Instant, to_instant, wall_clock

UNCERTAINTY: Final = 2 * SECOND


def instant(at: datetime | None) -> Instant:
    """0 where the cluster does not say."""
    return to_instant(at) if at else 0


def created_at(each: Object) -> Instant:
    return instant(each.metadata.creation_timestamp)


def bound_at(pod: Pod) -> Instant:
    """One that was created on its node never met the scheduler."""
    scheduled = pod.status.condition("PodScheduled")
    return instant(scheduled.last_transition_time) if scheduled else created_at(pod)


def dated(at: Instant, state: State) -> Instant:
    return max(state.now, min(at, wall_clock()))


@dataclass(slots=True, eq=False)
class Life:
    pod: Pod
    appeared: Instant
    bound: Instant = FOREVER
    leaves: Instant = FOREVER
    """When it was told to go, or else ended."""
    left: Instant = FOREVER
    grace: Duration | None = None
    """None unless it is known to have been told to go."""
    blame: endings.Blame | None = None
    succeeded: bool = False
    vanished: bool = False
    """It went while nobody watched."""
    workload: Workload | None = None
    spent: bool = False
    """All that it did is on record, or came before the ledger."""


class Lives:
    def __init__(self, view: View, state: State, changed: Callable[[Life], None]) -> None:
        self._view, self._state, self._changed = view, state, changed
        self.by_uid: dict[str, Life] = {}
        view.pods.listeners.append(self._pod_changed)
        view.namespaces.listeners.append(self._namespace_changed)
        for pod in view.pods:
            self._pod_changed(None, pod)

    def _namespace_changed(self, old: Object | None, new: Object | None) -> None:
        if new and self._view.tenant_of(name := new.metadata.name) and (not old or _relabelled(old, new)):
            for pod in (each for each in self._view.pods if each.metadata.namespace == name):
                self._pod_changed(pod, pod)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        life = self.by_uid.get(pod.uid) if (pod := new or old) else None
        if new and not life and self._view.tenant_of(new.metadata.namespace) and uses_gpus(new):
            life = self.by_uid[new.uid] = Life(new, dated(created_at(new), self._state))
            life.spent = new.ended and (endings.ended_at(new) or 0) <= self._state.now
            self._follow(life, new)
        elif life and new:
            self._follow(life, new)
        elif life:
            self._went(self.by_uid.pop(life.pod.uid))
        if life:
            self._changed(life)

    def _follow(self, life: Life, pod: Pod) -> None:
        life.pod, state, metadata = pod, self._state, pod.metadata
        if pod.spec.node_name and life.bound == FOREVER:
            life.bound = max(life.appeared, dated(bound_at(pod), state))
        if life.leaves == FOREVER and (pod.terminating or pod.ended):
            ended, grace = endings.ended_at(pod) or 0, metadata.deletion_grace_period_seconds * SECOND
            # A kubelet takes the grace away once the pod has ended, so it is known only if seen before.
            if pod.terminating and (grace or not pod.ended):
                # A pod may ask for any grace, even one that ends after the calendar does.
                life.grace, ended = min(grace, MAX_DURATION), instant(metadata.deletion_timestamp) - grace
            life.leaves = max(life.appeared, _known(life.bound), dated(ended, state))
            life.blame = endings.blame(pod, self._view.nodes.get(pod.host), gone=False)
            # One that is sent SIGTERM and exits 0 has not thereby finished its work.
            life.succeeded = (
                pod.status.phase == "Succeeded" and life.grace is None and life.blame != "operator"
            )
        if pod.ended and life.left == FOREVER:
            life.left = max(life.leaves, dated(endings.ended_at(pod) or 0, state))

    def _went(self, life: Life) -> None:
        if life.leaves == FOREVER:
            life.leaves, life.vanished = max(life.appeared, _known(life.bound), self._state.now), True
        # With no end on record, it is billed to the last moment at which it was known to run.
        life.left = min(life.left, max(life.leaves, self._state.now))


def _known(at: Instant) -> Instant:
    return 0 if at == FOREVER else at


def _relabelled(old: Object, new: Object) -> bool:
    return old.metadata.labels != new.metadata.labels
