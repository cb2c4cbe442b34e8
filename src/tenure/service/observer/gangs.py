"""Which pods are one job, and whether more of them are to come: a governed cluster's rules, and Kueue's."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.objects import BatchJob, Object, Owner, Pod, PodTemplate
from tenure.drivers.kubernetes.requests import uses_gpus
from tenure.drivers.kubernetes.view import View
from tenure.drivers.kubernetes.workloads import batch_job, size_of, workload_of
from tenure.drivers.protocol import Workload
from tenure.engine.state import State
from tenure.service.observer import kueue
from tenure.service.observer.kueue import Kueue, Queued
from tenure.service.observer.lives import Life, Lives

_MOST_PODS: Final = 10_000
"""That are counted from one template, which can ask for two thousand million."""


class Gangs:
    def __init__(self, view: View, queues: Kueue, state: State) -> None:
        self._view, self._kueue = view, queues
        self._gangs: defaultdict[Workload, dict[str, Life]] = defaultdict(dict)
        self._unsorted: dict[Life, None] = {}
        self.changed: dict[Workload, None] = {}
        """Whoever acts on a change takes it out."""
        self.lives = Lives(view, state, self._life_changed)
        view.jobs.listeners.append(self._job_changed)
        queues.table.listeners.append(self._queued_changed)
        for job in view.jobs:
            self._job_changed(None, job)
        for each in queues.table:
            self._queued_changed(None, each)

    def _life_changed(self, life: Life) -> None:
        if not life.workload:
            self._unsorted[life] = None
        elif not life.spent:
            self.changed[life.workload] = None

    def _job_changed(self, old: BatchJob | None, new: BatchJob | None) -> None:
        if job := new or old:
            self.changed[Workload(job.metadata.namespace, "job", job.metadata.name, job.metadata.uid)] = None

    def _queued_changed(self, old: Queued | None, new: Queued | None) -> None:
        if not (queued := new or old):
            return
        own = queued.metadata
        self.changed[Workload(own.namespace, "group", own.name, own.uid * queued.is_of_several_kinds)] = None
        for each in own.owner_references:
            if each.kind == "Job":
                self.changed[Workload(own.namespace, "job", each.name, each.uid)] = None

    def sort_out(self) -> None:
        """Call it once all that is new has been taken in, since a pod may be seen before its owner."""
        for life in list(self._unsorted):
            if workload := self._workload_of(life.pod):
                life.workload = workload
                if not life.spent:
                    self.revive(life)
            if workload or life.spent or life.pod.uid not in self.lives.by_uid:
                del self._unsorted[life]

    def _workload_of(self, pod: Pod) -> Workload | None:
        own, namespace = workload_of(self._view, pod), pod.metadata.namespace
        if not own or own.kind == "group":
            return own
        if group := pod.metadata.labels.get(kueue.GROUP) or pod.metadata.annotations.get(kueue.GROUP):
            return Workload(namespace, "group", group)
        if (queued := self._kueue.of(pod)) and queued.is_of_several_kinds:
            return Workload(namespace, "group", queued.metadata.name, queued.metadata.uid)
        return own

    def of(self, workload: Workload) -> list[Life]:
        """Those that are not spent."""
        return list(self._gangs.get(workload, {}).values())

    def revive(self, life: Life) -> None:
        if life.workload:
            life.spent, self._gangs[life.workload][life.pod.uid] = False, life
            self.changed[life.workload] = None

    def spend(self, life: Life) -> None:
        if life.workload and not life.spent:
            life.spent = True
            del self._gangs[life.workload][life.pod.uid]
            if not self._gangs[life.workload]:
                del self._gangs[life.workload]

    def size(self, workload: Workload, pod: Pod) -> int | None:
        """How many pods start together. None if that is not stated properly."""
        job = batch_job(self._view, workload)
        # After an outage, a Job has counted successes that are yet to be recorded.
        if job and (ahead := sum(each.succeeded for each in self.of(workload))):
            succeeded = max(0, job.status.succeeded - ahead)
            left = job.spec.parallelism if job.spec.completions is None else job.spec.completions
            return max(1, min(job.spec.parallelism, left - succeeded))
        if workload.kind == "group" and workload.uid:
            return len(self.asked_for(workload)) or None
        if workload.kind == "group" and (stated := pod.metadata.annotations.get(kueue.GROUP_SIZE)):
            pod = replace(pod, metadata=replace(pod.metadata, labels={names.GROUP_SIZE: stated}))
        return size_of(self._view, workload, pod)

    def queued(self, workload: Workload) -> Queued | None:
        if workload.kind != "group":
            return self._kueue.owned_by(workload.uid)
        found = self._kueue.table.get(workload.name, workload.namespace)
        return found if found and workload.uid in ("", found.metadata.uid) else None

    def in_a_queue(self, workload: Workload) -> Object | None:
        """What stands in Kueue's queue for pods that it has yet to let be made."""
        queued = self.queued(workload)
        if job := batch_job(self._view, workload):
            is_a_gang = (job.spec.completions or 0) <= job.spec.parallelism
            labelled = kueue.QUEUE in job.metadata.labels and not job.metadata.controller
            return job if is_a_gang and (queued or labelled) else None
        return queued if workload.kind == "group" and workload.uid else None

    def awaits_admission(self, workload: Workload) -> bool:
        source, queued = self.in_a_queue(workload), self.queued(workload)
        if isinstance(source, BatchJob):
            resumed = replace(source, spec=replace(source.spec, suspend=False))
            return source.spec.suspend and resumed.makes_pods and (not queued or queued.stands)
        return bool(source and queued and queued.stands and not queued.status.condition("Admitted"))

    def may_make_pods(self, workload: Workload) -> bool:
        if job := batch_job(self._view, workload):
            return job.makes_pods or self.awaits_admission(workload)
        return bool(workload.kind == "group" and (queued := self.queued(workload)) and queued.stands)

    def asked_for(self, workload: Workload) -> list[Pod]:
        """The GPU pods of what is in a queue, as its templates have them."""
        source = self.in_a_queue(workload)
        if isinstance(source, BatchJob):
            owner = Owner("batch/v1", "Job", workload.name, workload.uid, controller=True)
            count = min(source.spec.parallelism, source.spec.completions or _MOST_PODS)
            return list(_made_from(source.spec.template, count, workload, owner))
        sets = source.spec.pod_sets if isinstance(source, Queued) else ()
        return [pod for each in sets for pod in _made_from(each.template, each.count, workload)]


def _made_from(template: PodTemplate, count: int, workload: Workload, *owners: Owner) -> Iterator[Pod]:
    metadata = replace(template.metadata, namespace=workload.namespace, owner_references=owners)
    if uses_gpus(pod := Pod(metadata, template.spec)):
        yield from [pod] * min(count, _MOST_PODS)
