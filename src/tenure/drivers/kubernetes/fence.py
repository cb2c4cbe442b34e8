"""Kubernetes checks no epoch. So a pod is rewritten before its grant is voided, or removed after."""

import logging
import time
from functools import partial
from typing import Final

from tenure.drivers.kubernetes import writes
from tenure.drivers.kubernetes.api import ApiError
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.errands import Errands
from tenure.drivers.kubernetes.placing import Placing, grant_key, pinned_for, workload_in
from tenure.drivers.protocol import Order

_WITHIN_S: Final = 3.0
_APART_S: Final = 1.0
_AFTER_ITS_JOB_S: Final = 120.0

_log = logging.getLogger(__name__)


class Fence:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._void: dict[str, dict[str, Errands]] = {}
        """By job and grant. A pin that no fence reached can land for as long as its pod waits."""
        self._over: dict[str, float] = {}
        self._deadline = self._last = float("-inf")

    def settle(self, order: Order, placing: Placing | None) -> None:
        """Afterwards the view shows each pod that was pinned, and no other can be, if the cluster answers."""
        # This holds up the leader, so grants that are fenced one after another share a deadline.
        if time.monotonic() > self._last + _APART_S:
            self._deadline = time.monotonic() + _WITHIN_S
        if placing:
            # A gang that is half let through had better go on.
            placing.errands.wait(self._left())
            placing.errands.call_off()
        self._cluster.view.take_in()
        pinned = self._rewrite_gated_pods(order)
        while len(pinned_for(self._cluster, order)) < pinned and self._left():
            time.sleep(0.01)
            self._cluster.view.take_in()
        self._last = time.monotonic()

    def _left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def _rewrite_gated_pods(self, order: Order) -> int:
        """Returns how many are pinned, counting those that the view does not yet show so."""
        cluster, job, pinned = self._cluster, order.job, len(pinned_for(self._cluster, order))
        try:
            for pod in cluster.gated.of(workload_in(order))[: len(job.workers) - pinned]:
                if self._left() and (now := writes.fence(cluster.api, pod, job.name, order.grant.grant)):
                    pinned += now.grant == grant_key(order)
        except ApiError as error:
            _log.warning("a pod could not be fenced", extra={"job": job.name, "cause": str(error)})
        return pinned

    def void(self, job: str, grant: int) -> None:
        self._void.setdefault(job, {}).setdefault(str(grant), self._cluster.errands())

    def forget(self, job: str) -> None:
        """It is over. A grant of its may yet be voided, in the same commit."""
        self._over[job] = time.monotonic() + _AFTER_ITS_JOB_S

    def sweep(self) -> None:
        """Removes each pod that was pinned under a void grant."""
        cluster, now, left = self._cluster, time.monotonic(), set()
        for job, grants in self._void.items():
            for grant, errands in grants.items():
                for pod in (each for each in cluster.pinned.get((job, grant), {}).values() if not each.ended):
                    left.add(job)
                    errands.ensure(pod.uid, partial(cluster.remove, pod, "GrantVoided"))
        for job in [job for job, until in self._over.items() if until < now and job not in left]:
            del self._over[job]
            self._void.pop(job, None)
