"""What Kueue says of the work that it queues. Its v1beta1 and v1beta2 agree on all that is read here."""

from typing import Final

from msgspec import Struct

from tenure.drivers.kubernetes.api import Api, ApiError, read
from tenure.drivers.kubernetes.objects import Condition, JobStatus, Object, Pod, PodTemplate
from tenure.drivers.kubernetes.view import Table, View
from tenure.drivers.protocol import UnreachableError

QUEUE: Final = "kueue.x-k8s.io/queue-name"
GROUP: Final = "kueue.x-k8s.io/pod-group-name"
GROUP_SIZE: Final = "kueue.x-k8s.io/pod-group-total-count"
WORKLOAD: Final = "kueue.x-k8s.io/workload"

_API: Final = "/apis/kueue.x-k8s.io"
_NEWEST: Final = "v1beta2"
_STOPPED: Final = "TerminationTarget"
_EVICTED: Final = "WorkloadEvictedDueTo"


class PodSet(Struct, frozen=True):
    count: int = 1
    template: PodTemplate = PodTemplate()


class _Spec(Struct, frozen=True, rename="camel"):
    pod_sets: tuple[PodSet, ...] = ()
    active: bool = True


class Queued(Object, frozen=True):
    """A Workload. Tenure has that word for something else."""

    spec: _Spec = _Spec()
    status: JobStatus = JobStatus()

    @property
    def stands(self) -> bool:
        """It runs, or will when Kueue lets it."""
        over = self.status.condition("Finished") or self.metadata.deletion_timestamp
        return self.spec.active and not over

    @property
    def is_of_several_kinds(self) -> bool:
        """Such as a JobSet's or a RayJob's, whose pods nothing else shows to be one job."""
        owners = {(each.api_version, each.kind) for each in self.metadata.owner_references}
        return bool(owners - {("v1", "Pod"), ("batch/v1", "Job")})

    @property
    def eviction(self) -> Condition | None:
        return self.status.condition("Evicted")

    @property
    def reclaimed(self) -> bool:
        preempted = self.status.condition("Preempted")
        return bool(preempted and preempted.reason.startswith("InCohortRecla"))


def evicted_for(pod: Pod) -> str | None:
    """Kueue tells a pod that it queues singly, or in a group, why it stops it."""
    told = pod.status.condition(_STOPPED)
    return told.reason.removeprefix(_EVICTED) if told and told.reason.startswith(_EVICTED) else None


class _Version(Struct):
    version: str


class _Served(Struct, rename="camel"):
    preferred_version: _Version


class Kueue:
    """It is empty where Kueue is not installed."""

    def __init__(self, api: Api, view: View) -> None:
        self._view = view
        self.table = Table(api, f"{_API}/{_version(api)}/workloads", Queued, optional=True)
        self._by_owner: dict[str, Queued] = {}
        self.table.listeners.append(self._changed)

    def open(self) -> None:
        self.table.feed.start()
        self.table.wait_for_its_list()
        self.table.take_in()

    def _changed(self, old: Queued | None, new: Queued | None) -> None:
        for owner in old.metadata.owner_references if old else ():
            if old and self._by_owner.get(owner.uid) is old:
                del self._by_owner[owner.uid]
        if new:
            self._by_owner |= dict.fromkeys((each.uid for each in new.metadata.owner_references), new)

    def owned_by(self, uid: str) -> Queued | None:
        return self._by_owner.get(uid)

    def of(self, pod: Pod) -> Queued | None:
        job = self._view.job_of(pod)
        owners = (pod.metadata, pod.metadata.controller, job and job.metadata.controller)
        found = (self._by_owner.get(each.uid) for each in owners if each)
        named = self.table.get(pod.metadata.annotations.get(WORKLOAD, ""), pod.metadata.namespace)
        return next(filter(None, found), named)


def _version(api: Api) -> str:
    try:
        return read(api.call("GET", _API), _Served).preferred_version.version
    except ApiError as error:
        if error.status == 404:
            return _NEWEST
        raise UnreachableError(f"the cluster does not say whether it has Kueue: {error}") from None
