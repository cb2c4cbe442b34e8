"""When Tenure ends a job for good, its workload ends too. Or its pods would come back, as a new job."""

from functools import partial
from typing import NamedTuple

from tenure.drivers.kubernetes import writes
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.errands import Errands
from tenure.drivers.kubernetes.workloads import batch_job
from tenure.drivers.protocol import Workload


class _Retirement(NamedTuple):
    pods: set[str]
    """The UID of each that waited then."""
    errands: Errands


class Retiring:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._all: dict[Workload, _Retirement] = {}

    def __contains__(self, workload: Workload) -> bool:
        return workload in self._all

    def add(self, workload: Workload) -> None:
        self._all[workload] = _Retirement(
            {x.uid for x in self._cluster.gated.of(workload)}, self._cluster.errands()
        )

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
