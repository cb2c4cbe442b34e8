"""Which pods are one job."""

from collections import defaultdict
from typing import Final

from tenure.drivers.kubernetes import marks, names
from tenure.drivers.kubernetes.objects import BatchJob, Pod
from tenure.drivers.kubernetes.view import View
from tenure.drivers.protocol import Workload
from tenure.formats.spelling import SpellingError

_INDEX: Final = "batch.kubernetes.io/job-completion-index"
_KEEP_PODS_RUNNING: Final = ("ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController")


def workload_of(view: View, pod: Pod) -> Workload | None:
    """None while its Job has yet to be seen."""
    metadata, owner = pod.metadata, pod.metadata.controller
    alone = Workload(metadata.namespace, "pod", metadata.name, metadata.uid)
    if metadata.labels.get(names.GROUP_SIZE) == "1":
        return alone
    if group := metadata.labels.get(names.GROUP):
        return Workload(metadata.namespace, "group", group)
    if owner and (owner.api_version, owner.kind) == ("batch/v1", "Job"):
        if not (job := view.job_of(pod)):
            return None
        # With more completions than can run at once, it is a queue of tasks and no gang.
        if (job.spec.completions or 0) <= job.spec.parallelism:
            return Workload(metadata.namespace, "job", owner.name, owner.uid)
    return alone


def batch_job(view: View, workload: Workload) -> BatchJob | None:
    job = view.jobs.get(workload.name, workload.namespace) if workload.kind == "job" else None
    return job if job and job.metadata.uid == workload.uid else None


def is_service(pod: Pod) -> bool:
    owner = pod.metadata.controller
    return bool(owner and owner.kind in _KEEP_PODS_RUNNING)


def size_of(view: View, workload: Workload, pod: Pod) -> int | None:
    """How many pods start together. None if that is not stated properly."""
    if workload.kind == "group":
        try:
            return marks.group_size(pod.metadata.labels.get(names.GROUP_SIZE, ""))
        except SpellingError:
            return None
    if job := batch_job(view, workload):
        left = job.spec.parallelism if job.spec.completions is None else job.spec.completions
        spans = [
            [int(end) for end in each.split("-")] for each in job.status.failed_indexes.split(",") if each
        ]
        given_up = sum(span[-1] - span[0] + 1 for span in spans)
        return max(1, min(job.spec.parallelism, left - job.status.succeeded - given_up))
    return 1


def rank(pod: Pod) -> tuple[int, str]:
    index = pod.metadata.annotations.get(_INDEX, "")
    return int(index) if index.isascii() and index.isdigit() and len(index) < 10 else 0, pod.metadata.name


def _owner(pod: Pod) -> str:
    return owner.uid if (owner := pod.metadata.controller) else ""


class Gated:
    """The pods that wait at Tenure's gate, by workload."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._pods: defaultdict[Workload, dict[str, Pod]] = defaultdict(dict)
        self._workloads: dict[str, Workload] = {}
        self._ownerless: dict[str, dict[str, Pod]] = {}
        """By the UID of a Job that has yet to be seen."""
        self.changed: dict[Workload, None] = {}
        """Whoever acts on a change takes it out."""
        view.pods.listeners.append(self._pod_changed)
        view.jobs.listeners.append(self._job_changed)

    def of(self, workload: Workload) -> list[Pod]:
        return sorted(self._pods.get(workload, {}).values(), key=rank)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        workload = self._workloads.pop(old.uid, None) if old else None
        if (
            old
            and (siblings := self._ownerless.get(owner := _owner(old)))
            and siblings.pop(old.uid, None)
            and not siblings
        ):
            del self._ownerless[owner]
        if old and workload:
            del self._pods[workload][old.uid]
            if not self._pods[workload]:
                del self._pods[workload]
            self.changed[workload] = None
        if new and new.waits:
            if workload := workload or workload_of(self._view, new):
                self._pods[workload][new.uid], self._workloads[new.uid] = new, workload
                self.changed[workload] = None
            else:
                self._ownerless.setdefault(_owner(new), {})[new.uid] = new

    def _job_changed(self, old: BatchJob | None, new: BatchJob | None) -> None:
        if job := new or old:
            self.changed[Workload(job.metadata.namespace, "job", job.metadata.name, job.metadata.uid)] = None
        for pod in list(self._ownerless.get(new.metadata.uid, {}).values()) if new else ():
            self._pod_changed(pod, pod)
