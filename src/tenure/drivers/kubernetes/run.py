"""One run's pods, from bound to gone: their reports, their notice, their eviction and what it all came to."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import Final

from msgspec.structs import replace

from tenure.drivers.gauges import Work
from tenure.drivers.kubernetes import endings, names, writes
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.placing import Patience, workload_in
from tenure.drivers.kubernetes.workloads import batch_job
from tenure.drivers.local.supervisor.exchange import event_of
from tenure.drivers.local.supervisor.steps import Steps
from tenure.drivers.protocol import Order, Seen
from tenure.engine import messages as m
from tenure.model.events import Cause, Step
from tenure.model.time import SECOND, Duration, Instant, format_instant, wall_clock

_FOR_GOOD: Final = (Cause.CANCELLED, Cause.LIMIT)


class Run:
    def __init__(self, cluster: Cluster, order: Order, pods: Sequence[Pod], *, resumes: bool = False) -> None:
        self.order, self.workload, self._cluster = order, workload_in(order), cluster
        self.pods = {each.uid: each for each in pods}
        """As each was last seen."""
        self.uuids: dict[str, tuple[str, ...]] = {}
        self.work, self.steps = Work(), Steps(resumes=resumes)
        self.steps.finished = order.done
        self.exited: m.Exited | None = None
        self.falsely_complete = False
        """Kubernetes has a worker down as succeeded that was cut short."""
        self.checkpointed = resumes
        told = order.notice.stop_at if order.notice else None
        self.stop_at: Instant | None = told or max(filter(None, map(writes.notice_on, pods)), default=None)
        """Once a notice has reached it."""
        self.stopped_for = order.stop.cause if order.stop else None
        self.blame: endings.Blame | None = None
        """For the first pod that left of itself. The rest of its gang goes with it."""
        self._errands, self._news, self._patience = cluster.errands(), list[m.Observation](), Patience()
        self._gone: set[str] = set()
        self._succeeded: set[str] = set()
        self._notice: tuple[Instant, Duration] | None = None
        self._stopping = order.stop is not None
        self._code: int | None = None
        self._lost = len(pods) < len(order.job.workers)
        """Some of its pods went while nobody watched."""
        if self.stop_at:
            # An earlier leader may have heard it answer the notice.
            self.steps.warn()
            self.steps.heeded = True
        for pod in pods:
            self.saw(pod, gone=False)

    @property
    def busy(self) -> bool:
        """Whether it needs looking at even when none of its pods changes."""
        unbound = not all(each.spec.node_name for each in self.pods.values())
        return bool(self._notice or self.stop_at or self._stopping or self.blame or self._lost or unbound)

    @property
    def may_live_unseen(self) -> bool:
        return self._lost and not self._job_is_complete()

    def _job_is_complete(self) -> bool:
        job = batch_job(self._cluster.view, self.workload)
        return bool(job and job.succeeded)

    def saw(self, pod: Pod, *, gone: bool) -> None:
        self.pods[pod.uid] = pod
        if gone:
            self._gone.add(pod.uid)
        # One that is sent SIGTERM and exits 0 has not thereby finished its work.
        if pod.status.phase == "Succeeded" and not pod.terminating:
            self._succeeded.add(pod.uid)
        if pod.uid not in self._succeeded and not self.blame and not self._stopping:
            self.blame = endings.blame(pod, self._cluster.view.nodes.get(pod.host), gone=gone)
            self._code = endings.exit_code(pod) if self.blame == "own" else None

    def hear(self, pod: Pod, lines: bytes) -> list[m.Observation]:
        """Every worker may run the same script. Only the first is heard."""
        if pod.metadata.annotations.get(names.WORKER) != "0":
            return []
        self.work = self.work.after(lines)
        events = filter(None, map(event_of, lines.split(b"\n")))
        steps = [Step(step) for each in events for step in self.steps.take(each, time.monotonic())]
        self.checkpointed |= Step.CHECKPOINTED in steps
        return [m.Reported(self.order.job.name, each) for each in steps]

    def warn(self, stop_at: Instant, at_least: Duration) -> None:
        self._notice = stop_at, at_least
        self.steps.warn()

    def stop(self) -> None:
        self._stopping = True

    def poll(self) -> Iterator[Seen]:
        now, left = wall_clock(), [each for each in self.pods.values() if not self._has_left(each)]
        if any(self._patience.runs_out_with(each) for each in left if not each.spec.node_name):
            self.blame = self.blame or "operator"
        if self._notice and left:
            self._deliver(left, *self._notice)
        if self._stopping:
            self._end_at_once(left)
        elif self.stop_at:
            self._evict(left, self.stop_at, now)
        elif self.blame or self._lost:
            for pod in (each for each in left if not each.terminating):
                remove = partial(
                    self._cluster.remove, pod, "GangBroken", pod.spec.termination_grace_period_seconds
                )
                self._errands.ensure(("follow", pod.uid), remove)
        news, self._news = self._news, []
        yield from (Seen(now, each) for each in news)
        if not left:
            self.exited = self._exit()
            # With no time on record, it is billed to the last moment at which it was known to run.
            yield Seen(max(filter(None, map(endings.ended_at, self.pods.values())), default=0), self.exited)

    def _end_at_once(self, pods: list[Pod]) -> None:
        # A Job's gang is suspended. Any other controller would make an interrupted pod again, without end.
        counts = self.stopped_for in _FOR_GOOD and self.workload.kind != "job"
        for pod in pods:
            end = (
                partial(writes.delete, self._cluster.api, pod)
                if counts
                else partial(self._cluster.remove, pod, "Stopped")
            )
            self._errands.ensure(("end", pod.uid), end)

    def _has_left(self, pod: Pod) -> bool:
        """No kubelet answers for a pod on a host that is down. Its GPUs stay taken until it has gone."""
        return pod.ended or pod.uid in self._gone or (pod.terminating and pod.host in self._cluster.down)

    def _deliver(self, pods: list[Pod], stop_at: Instant, at_least: Duration) -> None:
        def give(pod: Pod) -> None:
            writes.interrupt(self._cluster.api, pod, "Notice", max(stop_at, wall_clock() + at_least))

        reached = [self._errands.ensure(("warn", each.uid, stop_at), partial(give, each)) for each in pods]
        if all(reached):
            self._notice, self.stop_at = None, max(stop_at, wall_clock() + at_least)
            self._news.append(m.Warned(self.order.job.name))
            for pod in pods:
                message = f"It must be gone by {format_instant(self.stop_at)}, as its class allows."
                self._cluster.events.say(pod, "Notice", message, warning=True)
            self._mind_the_retries(pods[0])

    def _mind_the_retries(self, pod: Pod) -> None:
        job = self._cluster.view.job_of(pod)
        rules = job.spec.pod_failure_policy.rules if job else ()
        ignored = {each.type for rule in rules if rule.action == "Ignore" for each in rule.on_pod_conditions}
        if job and names.INTERRUPTED not in ignored:
            message = (
                f"The preemption of {pod.metadata.name} will count against backoffLimit. To prevent that, "
                f"set restartPolicy: Never and a podFailurePolicy that ignores {names.INTERRUPTED}."
            )
            self._cluster.events.say(job, "PreemptionUsesRetry", message, warning=True)

    def _evict(self, pods: list[Pod], stop_at: Instant, now: Instant) -> None:
        """SIGTERM comes as long before the end as the pod itself asks for, and SIGKILL at the end."""

        def evict(pod: Pod) -> None:
            writes.evict(self._cluster.api, pod, ceil((stop_at - wall_clock()) / SECOND))

        for pod in pods:
            due = stop_at - pod.spec.termination_grace_period_seconds * SECOND <= now < stop_at
            if due and writes.notice_on(pod):
                self._errands.ensure(("evict", pod.uid, stop_at), partial(evict, pod))

    def _exit(self) -> m.Exited:
        name, job = self.order.job.name, batch_job(self._cluster.view, self.workload)
        told = bool(self._stopping or self.stop_at or self._notice)
        all_succeeded = len(self._succeeded) == len(self.order.job.workers) and not self.steps.heeded
        if self.blame != "own" and (
            self.steps.finished or all_succeeded or (self._job_is_complete() and not told)
        ):
            return m.Exited(name, "accepted")
        self._mind_false_successes()
        if self.blame == "own":
            return m.Exited(name, "failed", code=self._code)
        if self.blame == "tenant":
            # Being scaled down is how a service finishes.
            return m.Exited(
                name, killed_by=None if self.order.job.kind == "service" else "tenant", for_good=True
            )
        comes_back = self.workload.kind == "group" or bool(job and job.makes_pods)
        exited = m.Exited(name, for_good=self.falsely_complete or not comes_back, held=True)
        if self.blame or not told:
            return replace(exited, killed_by="hardware")
        killed = any(endings.exit_code(each) == endings.KILLED for each in self.pods.values())
        return replace(exited, killed_by="notice") if killed and self.stop_at else exited

    def _mind_false_successes(self) -> None:
        cut_short = [
            each
            for each in self.pods.values()
            if each.status.phase == "Succeeded" and each.status.condition(names.INTERRUPTED)
            if self.steps.heeded or each.uid not in self._succeeded
        ]
        job = batch_job(self._cluster.view, self.workload)
        unseen = job if job and job.succeeded and self._lost else None
        if self.order.job.kind == "batch" and (about := unseen or (cut_short and (job or cut_short[0]))):
            self.falsely_complete = True
            message = (
                "A pod exited 0 when told to leave, which Kubernetes takes for success, so it will not "
                "run again. Tenure accepts no result from it. Exit 143 to be resumed."
            )
            self._cluster.events.say(about, "ExitedZeroOnNotice", message, warning=True)

    @property
    def is_half_complete(self) -> bool:
        """Its Job would make only some of its pods again."""
        return self.falsely_complete and any(each.status.phase != "Succeeded" for each in self.pods.values())
