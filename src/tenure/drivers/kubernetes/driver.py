"""The `kubernetes` driver, as the service sees it."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

import msgspec

from tenure.drivers.gauges import Work
from tenure.drivers.kubernetes import writes
from tenure.drivers.kubernetes.api import Api, ApiError
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.hosts import Conventions
from tenure.drivers.kubernetes.objects import Object, Pod
from tenure.drivers.kubernetes.placing import CalledOffError, Placing, grant_key, pinned_for, workload_in
from tenure.drivers.kubernetes.requests import uses_gpus
from tenure.drivers.kubernetes.run import Run
from tenure.drivers.protocol import Driver, Launch, Log, Order, Seen, UnreachableError
from tenure.engine.messages import Placed
from tenure.model.contract import ServiceClass
from tenure.model.events import GrantIssued, Provenance, Standing
from tenure.model.job import Job
from tenure.model.pool import Pool
from tenure.model.time import Duration, Instant, to_instant, wall_clock

_BINDS_WITHIN_S: Final = 5.0
_VOID_FOR_S: Final = 120.0
"""How long a pin that was on its way when its grant was voided is looked out for."""
_SWEEP_S: Final = 0.25


def identity_of(api: Api) -> str:
    """A cluster has no name, but its first namespace is never made twice. Raises `ApiError`."""
    first = msgspec.json.decode(api.call("GET", "/api/v1/namespaces/kube-system"), type=Object)
    return f"kubernetes:{first.metadata.uid}"


class KubernetesDriver:
    """Implements `Driver`. `commands` runs acceptance checks and probes, on the server's own machine."""

    cluster: Cluster

    def __init__(self, api: Api, conventions: Conventions, provenance: Provenance, commands: Driver) -> None:
        self.api, self.conventions, self.provenance, self._commands = api, conventions, provenance, commands
        self.identity = identity_of(api)
        self._pooled: dict[str, str | None] = {}
        self._open = False
        self.runs: dict[str, Run] = {}

    def objections(self, pool: Pool) -> list[str]:
        return []

    def beyond_reach(self, pool: Pool) -> set[str]:
        return set()

    def follow(self, pool: Pool) -> None:
        self._pooled = {gpu.name: gpu.uuid for fabric in pool.fabrics for gpu in fabric.gpus}

    def open(self, wake: Callable[[], None]) -> None:
        """The cluster's changes wake nobody: the leader looks often enough, and so takes many in at once."""
        self.close()
        self.cluster = Cluster(self.api, self.conventions)
        self.runs, self.placing = {}, dict[str, Placing]()
        self.called_off: list[tuple[Order, CalledOffError]] = []
        """For the service to take, like the next three."""
        self.released: set[str] = set()
        """Hosts where pods have ceased to be a run's."""
        self.vanished: set[str] = set()
        """Hosts where a pod went, and its processes were not seen to end."""
        self.abandoned: set[str] = set()
        """Jobs whose run ended with nothing left that could run again."""
        self._jobs_by_pod: dict[str, str] = {}
        self._voided: dict[tuple[str, str], float] = {}
        self._checkpointed: set[str] = set()
        self._touched: set[str] = set()
        self._busy: set[str] = set()
        self._removals, self._swept_at, self._binds_by = self.cluster.errands(), 0.0, 0.0
        self.cluster.view.pods.listeners.append(self._pod_changed)
        self._commands.open(wake)
        self._open = True
        self.cluster.view.open()
        self.cluster.view.take_in()

    def close(self) -> None:
        if self._open:
            self._open = False
            self.cluster.close()
            self._commands.close()

    def governs(self, pod: Pod) -> bool:
        """Whether the allocator already counts it, as part of a grant that stands."""
        own = (self.runs.get(pod.grant[0]) or self.placing.get(pod.grant[0])) if pod.grant else None
        return bool(
            own
            and pod.grant == grant_key(own.order)
            and pod.metadata.namespace == workload_in(own.order).namespace
        )

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and not new and old.spec.node_name and not old.ended and uses_gpus(old):
            self.vanished.add(old.spec.node_name)
        if (pod := new or old) and pod.grant:
            self._touched.add(job := pod.grant[0])
            self._jobs_by_pod[pod.uid] = job
            if (run := self.runs.get(job)) and pod.uid in run.pods:
                run.saw(pod, gone=not new)
            if not new:
                self._removals.forget(pod.uid)
                del self._jobs_by_pod[pod.uid]

    # From a grant to a run.

    def place(self, order: Order) -> None:
        self.placing[order.job.name] = Placing(self.cluster, order, self._pooled)
        self._touched.add(order.job.name)

    def fence(self, order: Order) -> Instant | None:
        """Raises `UnreachableError` if a pin may have landed, and the cluster cannot be asked."""
        placing = self.placing.pop(order.job.name, None)
        if placing and not placing.errands.started and placing.errands.call_off():
            return None
        if placing:
            placing.errands.wait(_BINDS_WITHIN_S)  # A gang that is half let through is better let through.
            placing.errands.call_off()
        cluster, pinned = self.cluster, {each.uid for each in pinned_for(self.cluster, order)}
        try:
            for pod in cluster.gated.of(workload_in(order))[: len(order.job.workers)]:
                if (now := writes.fence(self.api, pod, order.grant.grant)) and now.grant == grant_key(order):
                    pinned.add(pod.uid)
        except ApiError as error:
            raise UnreachableError(str(error)) from None
        if len(pinned) < len(order.job.workers) or not (pods := self._await_binding(order)):
            return None
        self._begin(order, pods, placing)
        bound = (each.status.condition("PodScheduled") for each in pods)
        times = [
            to_instant(each.last_transition_time) for each in bound if each and each.last_transition_time
        ]
        return max(order.grant.at, *times) if times else wall_clock()

    def _await_binding(self, order: Order) -> list[Pod] | None:
        """A pin cannot be taken back. All that are fenced together share one wait for the scheduler."""
        if time.monotonic() > self._binds_by + _BINDS_WITHIN_S:
            self._binds_by = time.monotonic() + _BINDS_WITHIN_S
        while True:
            self.cluster.view.take_in()
            pods = [each for each in pinned_for(self.cluster, order) if each.spec.node_name]
            if len(pods) == len(order.job.workers) or time.monotonic() > self._binds_by:
                return pods if len(pods) == len(order.job.workers) else None
            time.sleep(0.02)

    def remove(self, job: str, grant: int) -> None:
        if (placing := self.placing.get(job)) and placing.order.grant.grant == grant:
            self.placing.pop(job).errands.call_off()
        self._voided[key := (job, str(grant))] = time.monotonic() + _VOID_FOR_S
        self._release(key)

    def _release(self, grant: tuple[str, str]) -> None:
        cluster = self.cluster
        self.released |= {each.host for each in cluster.pinned.get(grant, {}).values()}
        if cluster.spoken_for:
            cluster.spoken_for = {uuid: each for uuid, each in cluster.spoken_for.items() if each != grant}

    def _begin(self, order: Order, pods: list[Pod], placing: Placing | None) -> Run:
        name = order.job.name
        run = self.runs[name] = Run(self.cluster, order, pods, resumes=name in self._checkpointed)
        run.uuids = placing.uuids if placing else {}
        self._checkpointed.discard(name)
        self._touched.add(name)
        return run

    # While it runs.

    def recover(self, order: Order, reports: int, notice: Instant | None = None) -> None:
        if self._begin(order, pinned_for(self.cluster, order), None).may_live_unseen:
            self.vanished |= order.grant.gpus.keys()

    def warn(self, job: str, stop_at: Instant, at_least: Duration) -> None:
        if run := self.runs.get(job):
            run.warn(stop_at, at_least)
            self._touched.add(job)

    def stop(self, job: str) -> None:
        if run := self.runs.get(job):
            run.stop()
            self._touched.add(job)

    def job_with(self, pod_uid: str) -> str:
        """Empty unless the pod has been pinned."""
        return self._jobs_by_pod.get(pod_uid, "")

    def hear(self, pod_uid: str, lines: bytes) -> Run | None:
        """The run that has this pod, if any."""
        if not (run := self.runs.get(self.job_with(pod_uid))) or pod_uid not in run.pods:
            return None
        run.hear(run.pods[pod_uid], lines)
        self._touched.add(run.order.job.name)
        return run

    def reclass(self, job: str, terms: ServiceClass) -> None:
        """A pod is told nothing of its class, and its host's agent has its lease."""

    def renew(self) -> None:
        """Likewise."""

    def work(self, job: Job, grant: GrantIssued) -> Work:
        return run.work if (run := self.runs.get(job.name)) else Work()

    def poll(self) -> list[Seen]:
        self.cluster.view.take_in()
        due, self._touched, news = self._touched | self._busy, set(), self._commands.poll()
        if time.monotonic() >= self._swept_at + _SWEEP_S:
            self._swept_at = time.monotonic()
            due |= self.placing.keys()
            self._remove_what_is_void()
        for name in sorted(due, key=self._turn):
            if name in self.placing:
                news += self._go_on_placing(self.placing[name])
            if run := self.runs.get(name):
                news += run.poll()
                self._after_a_look(name, run)
        return news

    def _turn(self, job: str) -> int:
        own = self.runs.get(job) or self.placing.get(job)
        return own.order.grant.grant if own else 0

    def _go_on_placing(self, placing: Placing) -> list[Seen]:
        order = placing.order
        try:
            pods = placing.bound()
        except CalledOffError as error:
            self.placing.pop(order.job.name).errands.call_off()
            self.called_off.append((order, error))
            return []
        if not pods:
            return []
        self._begin(order, pods, self.placing.pop(order.job.name))
        return [Seen(wall_clock(), Placed(order.grant))]

    def _after_a_look(self, name: str, run: Run) -> None:
        (self._busy.add if run.busy and not run.over else self._busy.discard)(name)
        if run.over:
            del self.runs[name]
            if run.for_good:
                self.abandoned.add(name)
            elif run.checkpointed:
                self._checkpointed.add(name)
            self._release(grant_key(run.order))

    def forget(self, job: str) -> None:
        """It is over."""
        self._checkpointed.discard(job)
        self.abandoned.discard(job)

    def _remove_what_is_void(self) -> None:
        for grant, until in list(self._voided.items()):
            pods = [each for each in self.cluster.pinned.get(grant, {}).values() if not each.ended]
            for pod in pods:
                self._removals.ensure(pod.uid, partial(self.cluster.remove, pod, "GrantVoided"))
            if not pods and time.monotonic() > until:
                del self._voided[grant]

    # On the server's own machine.

    def judge(self, job: Job, launch: Launch, check: Sequence[str]) -> None:
        self._commands.judge(job, launch, check)

    def probe(self, command: Sequence[str], timeout: Duration) -> Standing:
        return self._commands.probe(command, timeout)

    def logs(self, grant: int, worker: int, offset: int, limit: int) -> Log | None:
        return None
