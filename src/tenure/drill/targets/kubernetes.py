"""Kubernetes: the stock scheduler, Kueue or Tenure. It needs rights in the tenants' namespaces only.

No file system is shared. The probe's records come from its log while it runs, and from its termination
message once it has ended. The drill is the job's controller: it makes a Job for each run.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, TypeVar

import msgspec
from msgspec.structs import replace

from tenure.audit.history import INTERRUPTED
from tenure.drill.mapping import KubernetesMapping, is_namespace
from tenure.drill.records import Record
from tenure.drill.targets.manifests import DRILL, GO, JOB, batch_job, job_name, namespace_of
from tenure.drill.targets.pods import Metadata, Object, Pods, Watched, run_of, witness_of
from tenure.drill.targets.protocol import (
    Order,
    RefusedError,
    Seen,
    SeenRun,
    TargetError,
    UnfitError,
    one_of_each,
    refuse_unequal,
)
from tenure.drivers.kubernetes.api import MERGE, Api, ApiError
from tenure.formats.slurm.allocation import State
from tenure.formats.spelling import quoted
from tenure.model.errors import InputError, Problem
from tenure.model.time import SECOND, Duration, Instant, to_instant, wall_clock

_JOBS: Final = "/apis/batch/v1/namespaces/{}/jobs"
_PODS: Final = "/api/v1/namespaces/{}/pods"
_NO_FAULT_OF_THE_POD: Final = ("cannot create resource", "exceeded quota")
_LOG_TRIES: Final = 3
_LIST_SECONDS: Final = 30
_PAGE: Final = 500

_T = TypeVar("_T")


class _Position(msgspec.Struct):
    more: str = msgspec.field(default="", name="continue")


class _List(msgspec.Struct):
    items: list[Object] | None
    metadata: _Position = msgspec.field(default_factory=_Position)


@dataclass
class _Job:
    until: Instant
    submitted: Instant | None = None
    number: int = 0
    made: bool = False
    """Whether the Job of this run is known to exist."""
    resume: tuple[int, str] | None = None
    past: list[SeenRun] = field(default_factory=list)
    over: bool = False
    stopping: bool = False
    cancelled: Instant | None = None


@contextmanager
def _answered() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise TargetError(str(error)) from None


def _decode(reply: bytes, kind: type[_T]) -> _T:
    try:
        return msgspec.json.decode(reply, type=kind)
    except (ValueError, RecursionError) as error:
        raise ApiError(None, f"it is not what was asked for ({error})") from None


def _kubeconfig(mapping: KubernetesMapping) -> Path | None:
    """None in a pod that has none, which then uses its service account."""
    usual = Path.home() / ".kube" / "config"
    listed = [each for each in os.environ.get("KUBECONFIG", "").split(os.pathsep) if each]
    if named := mapping.kubeconfig or next(iter(listed), None):
        return Path(named)
    if not usual.exists() and not os.environ.get("KUBERNETES_SERVICE_HOST"):
        remedy = "Set KUBECONFIG, or `kubeconfig` in the --mapping file."
        raise InputError(Problem("there is no kubeconfig", remedy, str(usual)))
    return usual if usual.exists() else None


class Kubernetes:
    resolution = SECOND

    def __init__(self, mapping: KubernetesMapping, orders: Sequence[Order], drill: str) -> None:
        self.scheduler = {"stock": "kubernetes", "tenure": "tenure on kubernetes"}.get(
            mapping.scheduler, "kueue"
        )
        self._mapping, self._orders, self._drill = mapping, orders, drill
        self._api = Api.connect(_kubeconfig(mapping), mapping.context)
        self._ours = {"labelSelector": f"{DRILL}={drill}"}
        self._jobs: dict[str, _Job] = {}
        self._pods = Pods(self._api, self._ours)

    def place(self) -> str:
        return f"the Kubernetes cluster at {self._api.address}"

    def check(self) -> None:
        refuse_unequal(self._orders, "Kubernetes")
        for order in one_of_each(self._orders):
            job, namespace = order.job, self._namespace(order)
            remedy = "Name its namespace and its priority class or queue in the --mapping file."
            if not is_namespace(namespace):
                raise InputError(Problem(f"tenant {quoted(job.tenant)} cannot be a namespace", remedy))
            try:
                self._try(namespace, batch_job(order, self._mapping, self._drill, 0, None, 0))
            except ApiError as error:
                if error.status is None:
                    raise TargetError(str(error)) from None
                cause = f"the cluster takes no job of tenant {job.tenant} in class {job.service_class}"
                raise InputError(Problem(f"{cause}: {error.detail}", remedy)) from None

    def _try(self, namespace: str, job: dict[str, Any]) -> None:
        """A Job is taken even if its pods never would be."""
        dry, template = {"dryRun": "All"}, job["spec"]["template"]
        self._api.call("POST", _JOBS.format(namespace), job, params=dry)
        self._api.call("GET", _PODS.format(namespace), params=self._ours)
        pod = template | {"metadata": template["metadata"] | {"name": job["metadata"]["name"]}}
        try:
            self._api.call("POST", _PODS.format(namespace), pod, params=dry)
        except ApiError as error:
            if not any(words in error.detail for words in _NO_FAULT_OF_THE_POD):
                raise

    def hosts(self) -> Collection[str] | None:
        try:
            return {each.name for each in self._list("/api/v1/nodes", {})} or None
        except ApiError:
            return None

    def emulated(self) -> bool:
        return False

    def _namespace(self, order: Order) -> str:
        return namespace_of(order, self._mapping)

    def _list(self, path: str, params: dict[str, str]) -> list[Metadata]:
        found: list[Metadata] = []
        params = params | {"limit": str(_PAGE)}
        while True:
            page = _decode(self._api.call("GET", path, params=params, timeout=_LIST_SECONDS), _List)
            found += (each.metadata for each in page.items or ())
            if not page.metadata.more:
                return found
            params["continue"] = page.metadata.more

    def submit(self, order: Order, time_left: Duration) -> None:
        namespace = self._namespace(order)
        self._pods.follow(namespace, _PODS.format(namespace))
        job = self._jobs[order.key] = _Job(wall_clock() + time_left)
        try:
            self._make(order, job)
        except ApiError as error:
            if error.status is None or error.status >= 500 or error.status in (408, 429):
                raise TargetError(str(error)) from None
            del self._jobs[order.key]
            raise RefusedError(error.detail) from None

    def _make(self, order: Order, job: _Job) -> None:
        """Its name is fixed, so it is safe to try again."""
        path = _JOBS.format(self._namespace(order))
        body = batch_job(order, self._mapping, self._drill, job.number, job.resume, job.until - wall_clock())
        try:
            made = self._api.call("POST", path, body)
        except ApiError as error:
            if error.status != 409:
                raise
            made = self._api.call("GET", f"{path}/{job_name(order, job.number)}")
        created = to_instant(_decode(made, Object).metadata.creation_timestamp)
        job.submitted, job.made = job.submitted or created, True

    def look(self, orders: Sequence[Order]) -> dict[str, Seen]:
        if trouble := self._pods.trouble():
            raise TargetError(str(trouble))
        with _answered():
            seen = {each.key: self._steer(each, job) for each in orders if (job := self._jobs.get(each.key))}
        return {key: each for key, each in seen.items() if each}

    def _steer(self, order: Order, job: _Job) -> Seen | None:
        with self._pods.lock:
            pods = self._pods.workers(order.key, job.number)
            run, witness = run_of(order, job.number, pods), witness_of(pods)
            broken, ended = bool(witness and witness.ended), all(each.ended for each in pods)
        if unfit := next((each.unfit for each in pods if each.unfit), None):
            raise UnfitError(f"the probe's container cannot start ({unfit[:200]})")
        if run and len(pods) > 1 and not witness:
            self._let_go(order, pods)
        if broken and not job.stopping:
            # A gang does not outlive one of its workers.
            self._delete([order])
            job.stopping = True
        if not job.over and ended and (job.stopping or (run and run.end is not None)):
            self._close_run(job, run, witness)
            run = None
        if not job.made and not job.over:
            self._make(order, job)
        runs = (*job.past, *([run] if run and not job.over else []))
        waited = job.cancelled and job.over and (not runs or runs[-1].state in INTERRUPTED)
        if job.submitted is None:
            return None
        return Seen(submitted=job.submitted, runs=runs, over=job.over, left=job.cancelled if waited else None)

    def _let_go(self, order: Order, pods: Sequence[Watched]) -> None:
        for metadata in (each.pod.metadata for each in pods if GO not in each.pod.metadata.annotations):
            path = f"{_PODS.format(self._namespace(order))}/{metadata.name}"
            try:
                self._api.call("PATCH", path, {"metadata": {"annotations": {GO: "1"}}}, media=MERGE)
            except ApiError as error:
                if error.status == 403:
                    raise UnfitError(f"a gang cannot be told to begin ({error.detail[:200]})") from None
                if error.status != 404:
                    raise

    def _close_run(self, job: _Job, run: SeenRun | None, witness: Watched | None) -> None:
        if run and job.cancelled and run.state is State.PREEMPTED:
            run = replace(run, state=State.CANCELLED, warned=None, stop_at=None)
        job.past += [run] if run else []
        job.over = bool(job.cancelled or (run and run.state not in INTERRUPTED))
        if job.over:
            return
        heard = witness.heard.values() if witness and run else ()
        saved = [
            (each.done, each.digest)
            for each in heard
            if each.event == "checkpoint" and each.done and each.digest
        ]
        job.resume = max(saved, default=job.resume)
        job.number, job.made, job.stopping = job.number + 1, False, False

    def gather(self, order: Order) -> list[Record]:
        with self._pods.lock:
            numbers = range(self._jobs[order.key].number + 1 if order.key in self._jobs else 0)
            pods = [each for number in numbers for each in self._pods.workers(order.key, number)]
        for each in pods:
            if each.pod.status.phase == "Running" and not each.ended and each.log_failures < _LOG_TRIES:
                path = f"{_PODS.format(self._namespace(order))}/{each.pod.metadata.name}/log"
                try:
                    log = self._api.call(
                        "GET", path, params={"container": "probe", "tailLines": "2000"}, timeout=3
                    )
                except ApiError:
                    each.log_failures += 1
                else:
                    with self._pods.lock:
                        each.hear(log)
                        each.log_failures = 0
        return [record for each in pods for record in each.heard.values()]

    def account(self, orders: Sequence[Order]) -> dict[str, Seen]:
        """Kubernetes keeps no books."""
        return {}

    def cancel(self, orders: Sequence[Order]) -> None:
        with _answered():
            self._delete(orders)
        for job in (self._jobs[each.key] for each in orders if each.key in self._jobs):
            job.cancelled, job.stopping = job.cancelled or wall_clock(), True

    def remove(self, orders: Sequence[Order]) -> list[str]:
        with _answered():
            return self._delete(orders)

    def _delete(self, orders: Sequence[Order]) -> list[str]:
        """Only what bears this drill's id and one of these keys, and is still the object that was listed."""
        keys, found = {each.key for each in orders}, []
        for namespace in dict.fromkeys(map(self._namespace, orders)):
            # Jobs first, so that they make no more pods.
            for kind, path in (("Job", _JOBS.format(namespace)), ("pod", _PODS.format(namespace))):
                for each in self._list(path, self._ours):
                    if each.labels.get(JOB) in keys:
                        found.append(f"{kind} {namespace}/{each.name}")
                        self._delete_one(f"{path}/{each.name}", each)
        return found

    def _delete_one(self, path: str, metadata: Metadata) -> None:
        # With no grace at all the pod would vanish while its process still ran.
        options = {"propagationPolicy": "Background", "gracePeriodSeconds": 1}
        try:
            self._api.call("DELETE", path, options | {"preconditions": {"uid": metadata.uid}})
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    def close(self) -> None:
        self._pods.close()
        self._api.close()
