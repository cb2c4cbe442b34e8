"""A rolling update adds a pod before it removes one. With no GPU to spare, each would wait for the other."""

import time
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Final, NamedTuple

from tenure.drivers.kubernetes import writes
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.errands import Errands
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.protocol import Workload
from tenure.engine.stages import Stage
from tenure.model.refusal import Reason
from tenure.model.time import SECOND

if TYPE_CHECKING:
    from tenure.service.leader import Leader

STUCK_AFTER = 5 * SECOND

_EVERY_S: Final = 1.0
_REVISION: Final = "deployment.kubernetes.io/revision"
_NO_ROOM: Final = (
    *(Reason.RESERVATION_FULL, Reason.TENANT_CAP, Reason.CAPACITY, Reason.TOPOLOGY),
    *(Reason.UNSAFE_LOAN, Reason.SET_ASIDE, Reason.BEHIND_IN_LINE),
)


class _Replica(NamedTuple):
    revision: int
    pod: Pod


class Rollouts:
    """Makes room once for each new replica that is stuck, and only while all the others serve."""

    def __init__(self, leader: "Leader", cluster: Cluster) -> None:
        self._leader, self._cluster = leader, cluster
        self._looked_at = 0.0
        self._evicted_for: dict[str, tuple[list[Pod], Errands]] = {}
        """By the new replica's job."""
        self._blocked: set[str] = set()

    def turn(self, workloads: Mapping[str, Workload]) -> None:
        if time.monotonic() < self._looked_at + _EVERY_S:
            return
        self._looked_at = time.monotonic()
        state = self._leader.state
        for name in self._evicted_for.keys() - workloads.keys():
            self._blocked.discard(name)
            del self._evicted_for[name]
        services = [name for name in workloads if state.jobs[name].spec.kind == "service"]
        stuck = {
            name
            for name in services
            if (job := state.jobs[name]).stage is Stage.WAITING and state.now >= job.submitted + STUCK_AFTER
        }
        if not stuck:
            return
        deployments: defaultdict[str, dict[str, _Replica]] = defaultdict(dict)
        for name in services:
            if found := self._replica(workloads[name]):
                deployments[found[0]][name] = found[1]
        for replicas in deployments.values():
            newest = max(each.revision for each in replicas.values())
            if new := next((x for x in replicas if x in stuck and replicas[x].revision == newest), None):
                self._make_room(new, replicas)

    def _replica(self, workload: Workload) -> tuple[str, _Replica] | None:
        """With its Deployment's UID."""
        view = self._cluster.view
        pod = view.pods.get(workload.name, workload.namespace) if workload.kind == "pod" else None
        owner = pod.metadata.controller if pod else None
        own_set = view.replica_sets.get(owner.name, workload.namespace) if owner else None
        if not pod or not own_set or not (deployment := own_set.metadata.controller):
            return None
        revision = own_set.metadata.annotations.get(_REVISION, "")
        return (
            (deployment.uid, _Replica(int(revision), pod))
            if revision.isdecimal() and len(revision) < 19
            else None
        )

    def _make_room(self, name: str, replicas: dict[str, _Replica]) -> None:
        cluster, new = self._cluster, replicas[name].pod
        if name not in self._evicted_for:
            if not (old := self._to_evict(name, replicas)):
                return
            self._evicted_for[name] = old, cluster.errands()
            for pod in old:
                message = f"It makes room for {new.metadata.name}, since the update has no GPU to spare."
                cluster.events.say(pod, "RollingUpdate", message)
        old, errands = self._evicted_for[name]
        for pod in (each for each in old if each.uid in cluster.view.on_host.get(each.host, ())):
            if getattr(errands.failure(pod.uid), "status", None) == 429 and name not in self._blocked:
                self._blocked.add(name)
                message = "Its update needs a GPU from an old replica, and a disruption budget keeps that."
                cluster.events.say(new, "UpdateBlocked", message, warning=True)
            errands.ensure(
                pod.uid, partial(writes.evict, cluster.api, pod, pod.spec.termination_grace_period_seconds)
            )

    def _to_evict(self, name: str, replicas: dict[str, _Replica]) -> list[Pod]:
        """Old replicas on one host, as few as have the GPUs that the new one needs."""
        engine, jobs, newest = self._leader.engine, self._leader.state.jobs, replicas[name].revision
        old = {job: each.pod for job, each in replicas.items() if each.revision < newest}
        started = (each.pod for each in replicas.values() if each.revision == newest and not each.pod.gated)
        calm = all(map(_serves, started)) and not any(each.gated or each.terminating for each in old.values())
        if not old or not calm or engine.runs.why(engine.allocator.tickets[name]).reason not in _NO_ROOM:
            return []
        by_host: defaultdict[str, list[str]] = defaultdict(list)
        for job in sorted(old, key=lambda job: (_serves(old[job]), replicas[job].revision)):
            by_host[old[job].host].append(job)
        needed = jobs[name].spec.gpus
        there = max(by_host.values(), key=lambda own: min(needed, sum(jobs[job].spec.gpus for job in own)))
        freed = accumulate((jobs[job].spec.gpus for job in there), initial=0)
        return [old[job] for job, so_far in zip(there, freed, strict=False) if so_far < needed]


def _serves(pod: Pod) -> bool:
    return bool(pod.status.condition("Ready")) and not pod.terminating
