"""The `kubernetes` driver, as the service sees it."""

import time
from collections.abc import Callable, Sequence
from typing import Final

from tenure.drivers.gauges import Work
from tenure.drivers.kubernetes.api import Api, read
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.fence import Fence
from tenure.drivers.kubernetes.hosts import Conventions
from tenure.drivers.kubernetes.objects import Object, Pod
from tenure.drivers.kubernetes.placing import CalledOffError, Placing, grant_key, pinned_for, workload_in
from tenure.drivers.kubernetes.requests import uses_gpus
from tenure.drivers.kubernetes.run import Run
from tenure.drivers.protocol import Driver, Launch, Log, Order, Seen
from tenure.engine.messages import Observation, Placed
from tenure.model.contract import ServiceClass
from tenure.model.events import GrantIssued, Provenance, Standing
from tenure.model.job import Job
from tenure.model.pool import Pool
from tenure.model.time import Duration, Instant, to_instant, wall_clock

_SWEEP_S: Final = 0.5


def identity_of(api: Api) -> str:
    """A cluster has no name, but its first namespace is never made twice. Raises `ApiError`."""
    first = read(api.call("GET", "/api/v1/namespaces/kube-system"), Object)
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
        """For the service to take, like the next two."""
        self.vacated: set[str] = set()
        """Hosts where pods have ceased to be a run's."""
        self.vanished: set[str] = set()
        """Hosts where a pod went, and its processes were not seen to end."""
        self.last_runs: dict[str, Run] = {}
        """Of the jobs that have had one, and do not run."""
        self._jobs_by_pod: dict[str, str] = {}
        self._touched: set[str] = set()
        self._busy: set[str] = set()
        self._fence, self._swept_at = Fence(self.cluster), 0.0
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
                del self._jobs_by_pod[pod.uid]

    # From a grant to a run.

    def place(self, order: Order) -> None:
        self.placing[order.job.name] = Placing(self.cluster, order, self._pooled)
        self._touched.add(order.job.name)

    def fence(self, order: Order) -> Instant | None:
        """A pin cannot be taken back, so a gang that is wholly pinned has used its grant, bound or not."""
        placing, size = self.placing.get(order.job.name), len(order.job.workers)
        if not (placing and not placing.errands.started and placing.errands.call_off()):
            self._fence.settle(order, placing)
        pods = pinned_for(self.cluster, order)
        if len(pods) < size:
            self._stop_placing(order.job.name, used=False)
            return None
        self._begin(order, pods, self._stop_placing(order.job.name, used=True))
        bound = [each.status.condition("PodScheduled") for each in pods]
        times = [
            to_instant(each.last_transition_time) for each in bound if each and each.last_transition_time
        ]
        return max(order.grant.at, *times) if len(times) == size else wall_clock()

    def remove(self, job: str, grant: int) -> None:
        if (placing := self.placing.get(job)) and placing.order.grant.grant == grant:
            self._stop_placing(job, used=False)
        self._fence.void(job, grant)
        self.vacated |= {each.host for each in self.cluster.pinned.get((job, str(grant)), {}).values()}

    def _stop_placing(self, job: str, *, used: bool) -> Placing | None:
        if placing := self.placing.pop(job, None):
            placing.close()
            if not used:
                self._vacate(placing)
        return placing

    def _vacate(self, holder: Placing | Run) -> None:
        self.vacated |= holder.order.grant.gpus.keys()
        self.cluster.spoken_for.difference_update(*holder.uuids.values())

    def _begin(self, order: Order, pods: list[Pod], placing: Placing | None) -> Run:
        name, last = order.job.name, self.last_runs.pop(order.job.name, None)
        run = self.runs[name] = Run(self.cluster, order, pods, resumes=bool(last and last.checkpointed))
        run.uuids = placing.uuids if placing else {}
        self._touched.add(name)
        return run

    # While it runs.

    def recover(self, order: Order, reports: int, notice: Instant | None = None) -> None:
        """The order has its notice. Reports that were made in the meantime are sent again by the pod."""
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

    def hear(self, pod_uid: str, lines: bytes) -> tuple[Run, list[Observation]] | None:
        """The run that has this pod, if any, and what these reports tell of it."""
        run = self.runs.get(self._jobs_by_pod.get(pod_uid, ""))
        return (run, run.hear(run.pods[pod_uid], lines)) if run and pod_uid in run.pods else None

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
            self._fence.sweep()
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
            self._stop_placing(order.job.name, used=False)
            self.called_off.append((order, error))
            return []
        if not pods:
            return []
        self._begin(order, pods, self._stop_placing(order.job.name, used=True))
        return [Seen(wall_clock(), Placed(order.grant))]

    def _after_a_look(self, name: str, run: Run) -> None:
        (self._busy.add if run.busy and not run.exited else self._busy.discard)(name)
        if run.exited:
            self.last_runs[name] = self.runs.pop(name)
            self._vacate(run)

    def forget(self, job: str) -> None:
        """It is over."""
        self.last_runs.pop(job, None)
        self._fence.forget(job)

    # On the server's own machine.

    def judge(self, job: Job, launch: Launch, check: Sequence[str]) -> None:
        self._commands.judge(job, launch, check)

    def probe(self, command: Sequence[str], timeout: Duration) -> Standing:
        return self._commands.probe(command, timeout)

    def logs(self, grant: int, worker: int, offset: int, limit: int) -> Log | None:
        return None
