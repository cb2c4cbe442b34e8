"""When Tenure ends a job for good, its workload ends too. Or its pods would come back, as a new job."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from tenure.drivers.kubernetes import writes
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.errands import Errands
from tenure.drivers.kubernetes.workloads import batch_job
from tenure.drivers.protocol import Workload
from tenure.service.journal import Journal


class _Retirement(NamedTuple):
    pods: set[str]
    """The UID of each that waited then."""
    errands: Errands


class Retiring:
    def __init__(self, cluster: Cluster, journal: Journal) -> None:
        self._cluster, self._journal = cluster, journal
        self._all: dict[Workload, _Retirement] = {}

    def __contains__(self, workload: Workload) -> bool:
        return workload in self._all

    def add(self, workload: Workload) -> None:
        """It is noted with the job's end, for a later leader to finish if this one cannot."""
        notes = self._notes(workload)
        for note in notes.keys() - self._journal.kept(notes).keys():
            self._journal.keep(note)
        self._begin(workload, {pod for pods in notes.values() for pod in pods})

    def resume(self, workloads: Iterable[Workload]) -> None:
        """Those among them that an earlier leader had begun to retire."""
        notes = {workload: self._notes(workload) for workload in workloads}
        kept = self._journal.kept({note for own in notes.values() for note in own})
        for workload, own in notes.items():
            if noted := own.keys() & kept.keys():
                self._begin(workload, {pod for note in noted for pod in own[note]})

    def _notes(self, workload: Workload) -> dict[str, list[str]]:
        """Each with the pods that it is about. A Job that is suspended or resumed has a new generation."""
        pods = [each.uid for each in self._cluster.gated.of(workload)]
        if job := batch_job(self._cluster.view, workload):
            return {f"retired:{workload.uid}@{job.metadata.generation}": pods}
        return {f"retired:{uid}": [uid] for uid in pods}

    def _begin(self, workload: Workload, pods: set[str]) -> None:
        self._all[workload] = _Retirement(pods, self._cluster.errands())

    def go_on(self) -> None:
        """Call it only once those ends are in the ledger."""
        cluster = self._cluster
        for workload, (uids, errands) in list(self._all.items()):
            job, left = (
                batch_job(cluster.view, workload),
                [x for x in cluster.gated.of(workload) if x.uid in uids],
            )
            if (
                job
                and job.makes_pods
                and not errands.ensure("suspend", partial(writes.suspend, cluster.api, job))
            ):
                continue
            for pod in () if job else left:
                errands.ensure(pod.uid, partial(writes.delete, cluster.api, pod))
            if not left:
                del self._all[workload]
                cluster.gated.changed[workload] = None
