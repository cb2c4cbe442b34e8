"""What a drill's pods have shown. A pod that is preempted vanishes, so all of it is kept here."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tenure.drill import records
from tenure.drill.targets.manifests import JOB, RUN
from tenure.drill.targets.protocol import Order, SeenRun
from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.api import Api, ApiError
from tenure.drivers.kubernetes.feed import Change, Deleted, Feed, Listed
from tenure.formats.slurm.allocation import State
from tenure.model.time import SECOND, Instant, to_instant, wall_clock

_INDEX: Final = "batch.kubernetes.io/job-completion-index"
_NODES_DOING: Final = ("DeletionByTaintManager", "DeletionByPodGC", "TerminationByKubelet")
_HOPELESS: Final = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_SILENT_SECONDS: Final = 30
"""A pod that outlasts its grace period by this has no kubelet to end it."""


class _Part(Struct, rename="camel", kw_only=True):
    pass


class Metadata(_Part):
    name: str
    uid: str
    creation_timestamp: datetime
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0


class _Condition(_Part):
    type: str
    status: str
    reason: str = ""
    last_transition_time: datetime | None = None


class _Terminated(_Part):
    message: str = ""
    finished_at: datetime | None = None


class _Waiting(_Part):
    reason: str = ""
    message: str = ""


class _ContainerState(_Part):
    waiting: _Waiting | None = None
    terminated: _Terminated | None = None


class _Container(_Part):
    name: str
    state: _ContainerState = msgspec.field(default_factory=_ContainerState)


class _Status(_Part):
    phase: str = ""
    reason: str = ""
    conditions: list[_Condition] = []
    container_statuses: list[_Container] = []


class _Spec(_Part):
    node_name: str = ""


class Object(_Part):
    metadata: Metadata


class Pod(Object):
    spec: _Spec
    status: _Status


@dataclass
class Watched:
    pod: Pod
    gone: bool = False
    bound: Instant | None = None
    warned: Instant | None = None
    stop_at: Instant | None = None
    end: Instant | None = None
    interrupted: float | None = None
    """When the drill first saw that it would not finish, by `time.monotonic`."""
    overdue: float = float("inf")
    state: State = State.FAILED
    """How its run ends, if it is the witness."""
    last_words: bool = False
    heard: dict[int, records.Record] = field(default_factory=dict)
    log_failures: int = 0

    @property
    def worker(self) -> int:
        index = self.pod.metadata.annotations.get(_INDEX, "")
        return int(index) if index.isdigit() else 0

    @property
    def succeeded(self) -> bool:
        return self.pod.status.phase == "Succeeded"

    @property
    def ended(self) -> bool:
        return (
            self.gone or self.pod.status.phase in ("Succeeded", "Failed") or time.monotonic() > self.overdue
        )

    @property
    def unfit(self) -> str | None:
        """Why its container cannot start."""
        waits = (each.state.waiting for each in self.pod.status.container_statuses if not self.ended)
        return next(
            (f"{each.reason}: {each.message}" for each in waits if each and each.reason in _HOPELESS), None
        )

    def hear(self, text: str | bytes) -> None:
        self.heard = self.heard | {each.n: each for each in records.parse_records(text)}

    def update(self, pod: Pod, *, gone: bool = False) -> None:
        if not self.ended:
            self._note_interruption(pod, gone=gone)
        for container in pod.status.container_statuses:
            if container.name == "probe" and (terminated := container.state.terminated):
                self.hear(terminated.message)
                self.last_words |= bool(terminated.message)
                self.end = self.end or (
                    to_instant(terminated.finished_at) if terminated.finished_at else None
                )
        if pod.spec.node_name and self.bound is None:
            self.bound = _since(_condition(pod, "PodScheduled")) or to_instant(
                pod.metadata.creation_timestamp
            )
        self.pod, self.gone = pod, self.gone or gone
        if self.ended:
            self.end = self.end or wall_clock()

    def _note_interruption(self, pod: Pod, *, gone: bool) -> None:
        meta = pod.metadata
        told, disrupted = _condition(pod, names.INTERRUPTED), _condition(pod, "DisruptionTarget")
        with suppress(KeyError, ValueError, TypeError, OverflowError):
            self.stop_at = records.instant(msgspec.json.decode(meta.annotations[names.NOTICE])["stop_at"])
            self.warned = self.warned or _since(told)
        # The last deletion, the kubelet's, rewrites both fields.
        if meta.deletion_timestamp and self.overdue == float("inf"):
            grace = meta.deletion_grace_period_seconds
            self.overdue = time.monotonic() + grace + _SILENT_SECONDS
            if self.stop_at is None:
                self.stop_at = to_instant(meta.deletion_timestamp)
                self.warned = self.stop_at - grace * SECOND
        if pod.status.reason == "DeadlineExceeded":
            self.state = State.TIMEOUT
        elif pod.status.reason or (disrupted and disrupted.reason in _NODES_DOING):
            self.state = State.PREEMPTED if pod.status.reason == "Preempting" else State.NODE_FAIL
        elif told or disrupted or meta.deletion_timestamp or gone:
            self.state = State.PREEMPTED
        elif pod.status.phase != "Failed":
            return
        self.interrupted = self.interrupted or time.monotonic()


class Pods:
    """Hold the `lock` while reading them, since feeds write from their own threads."""

    def __init__(self, api: Api, params: dict[str, str]) -> None:
        self._api, self._params = api, params
        self.lock = threading.Lock()
        self._feeds: dict[str, Feed[Pod]] = {}
        self._by_job: dict[str, dict[str, Watched]] = {}

    def follow(self, namespace: str, path: str) -> None:
        if namespace not in self._feeds:
            self._feeds[namespace] = Feed(
                self._api, path, Pod, partial(self._tell, namespace), params=self._params
            )
            self._feeds[namespace].start()

    def _tell(self, namespace: str, change: Change[Pod]) -> None:
        with self.lock:
            pods = change.items if isinstance(change, Listed) else [change.item]
            for pod in pods:
                own = self._by_job.setdefault(pod.metadata.labels.get(JOB, ""), {})
                watched = own.setdefault(pod.metadata.uid, Watched(replace(pod, status=_Status())))
                watched.update(pod, gone=isinstance(change, Deleted))
            if isinstance(change, Listed):
                present = {pod.metadata.uid for pod in pods}
                for uid, each in (item for own in self._by_job.values() for item in own.items()):
                    if each.pod.metadata.namespace == namespace and uid not in present:
                        each.update(each.pod, gone=True)

    def workers(self, key: str, run: int) -> list[Watched]:
        """The first pod of each. A controller may replace one, but the run is over by then."""
        first: dict[int, Watched] = {}
        for each in self._by_job.get(key, {}).values():
            if each.pod.metadata.labels.get(RUN) == str(run):
                first.setdefault(each.worker, each)
        return [first[worker] for worker in sorted(first)]

    def trouble(self) -> ApiError | None:
        return next((feed.trouble for feed in self._feeds.values() if feed.trouble), None)

    def close(self) -> None:
        for feed in self._feeds.values():
            feed.close()


def _condition(pod: Pod, kind: str) -> _Condition | None:
    return next((each for each in pod.status.conditions if each.type == kind and each.status == "True"), None)


def _since(condition: _Condition | None) -> Instant | None:
    return (
        to_instant(condition.last_transition_time) if condition and condition.last_transition_time else None
    )


def witness_of(pods: Sequence[Watched]) -> Watched | None:
    """The first that was interrupted, and did not finish all the same."""
    broken = (each for each in pods if each.interrupted and not each.succeeded)
    return min(broken, key=lambda each: each.interrupted or 0, default=None)


def run_of(order: Order, number: int, pods: Sequence[Watched]) -> SeenRun | None:
    """A run starts when all of its workers are bound."""
    bound = [each.bound for each in pods if each.bound is not None]
    if len(bound) < len(order.job.workers):
        return None
    hosts = Counter(each.pod.spec.node_name for each in pods)
    witness, end, state = witness_of(pods), None, State.RUNNING
    if all(each.ended for each in pods):
        end = max(*bound, *(each.end or each.stop_at or 0 for each in pods))
        state = witness.state if witness else State.COMPLETED
        if witness and order.job.limit and end - max(bound) >= order.job.limit:
            state = State.TIMEOUT
    speaks = witness or pods[0]
    return SeenRun(
        number=number,
        start=max(bound),
        hosts={host: workers * order.job.workers[0] for host, workers in sorted(hosts.items())},
        end=end,
        state=state,
        warned=speaks.warned,
        stop_at=speaks.stop_at,
        witness=speaks.worker,
        cut_off=end is not None and not speaks.last_words,
    )
