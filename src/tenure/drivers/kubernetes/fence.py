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

_WAIT_S: Final = 2.0
_AFTER_ITS_JOB_S: Final = 120.0

_log = logging.getLogger(__name__)


class Fence:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._void: dict[str, dict[str, Errands]] = {}
        """By job and grant. A pin that no fence reached can land for as long as its pod waits."""
        self._over: dict[str, float] = {}
        self._waited, self._waited_at = 0.0, 0.0

    def settle(self, order: Order, placing: Placing | None) -> None:
        """Afterwards the view shows each pod that was pinned, and no other can be, if the cluster answers.

        This holds up the leader, so all the grants that are fenced together share one short wait.
        """
        cluster, began = self._cluster, time.monotonic()
        if began > self._waited_at + _WAIT_S:
            self._waited = 0
        deadline = began + _WAIT_S - self._waited
        if placing:
            placing.errands.wait(
                max(0, deadline - began)
            )  # A gang that is half let through had better go on.
            placing.errands.call_off()
            self._waited += time.monotonic() - began
        cluster.view.take_in()
        pinned = {each.uid for each in pinned_for(cluster, order)}
        for pod in cluster.gated.of(workload_in(order))[: len(order.job.workers) - len(pinned)]:
            asked = time.monotonic()
            try:
                if self._waited < 2 * _WAIT_S and (
                    now := writes.fence(cluster.api, pod, order.job.name, order.grant.grant)
                ):
                    pinned |= {now.uid} if now.grant == grant_key(order) else set()
            except ApiError as error:
                _log.warning("a pod could not be fenced", extra={"job": order.job.name, "cause": str(error)})
                self._waited += time.monotonic() - asked
                break
        asked = time.monotonic()
        while (
            len(pinned_for(cluster, order)) < len(pinned)
            and time.monotonic() < asked + 2 * _WAIT_S - self._waited
        ):
            time.sleep(0.01)
            cluster.view.take_in()
        self._waited_at = time.monotonic()
        self._waited += self._waited_at - asked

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
