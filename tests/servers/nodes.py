"""Nodes with no machine behind them, and a stand-in for their kubelets."""

import queue
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from tenure.drivers.kubernetes.api import STRATEGIC, Api, ApiError
from tenure.drivers.kubernetes.feed import Deleted, Feed, Listed
from tenure.drivers.kubernetes.names import GPU
from tests.servers.containers import Container, Pretended
from tests.servers.process import wait_for

# As GPU Feature Discovery labels them: the product, and its memory in MiB.
PRODUCTS = {
    "H100": ("NVIDIA-H100-80GB-HBM3", 81559),
    "A100": ("NVIDIA-A100-SXM4-80GB", 81920),
    "L40S": ("NVIDIA-L40S", 46068),
}


def add_node(
    plane, name, gpus=8, model="H100", labels=None, taints=(), cpus="64", memory="512Gi", resources=None
):
    """A `model` that is not in PRODUCTS is the product label itself, and None leaves the GPU labels out."""
    own = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    if model:
        product, mebibytes = PRODUCTS.get(model, (model, None))
        own |= {f"{GPU}.present": "true", f"{GPU}.product": product, f"{GPU}.count": str(gpus)}
        own |= {f"{GPU}.memory": str(mebibytes)} if mebibytes else {}
    offered = {"cpu": cpus, "memory": memory, "pods": 110} | ({GPU: gpus} if gpus else {}) | (resources or {})
    return plane.create(
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": own | (labels or {})},
            "spec": {"taints": list(taints)},
            "status": _offering(offered) | {"conditions": [_condition("Ready", True)]},
        }
    )


def set_allocatable(plane, name, resources):
    """Sets the capacity too. None takes a resource away."""
    return plane.patch(f"/api/v1/nodes/{name}/status", {"status": _offering(resources)})


def _offering(resources):
    amounts = {name: None if amount is None else str(amount) for name, amount in resources.items()}
    return {"capacity": amounts, "allocatable": amounts}


def _now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _condition(kind, holds):
    return {"type": kind, "status": str(holds), "lastTransitionTime": _now()}


@dataclass
class _Pod:
    body: dict
    container: Container | Pretended | None = None
    started: str | None = None
    restarts: int = 0
    start_at: float = 0
    signalled_at: float | None = None
    unsent: dict | None = None
    """A status that the API server has yet to take."""
    ended: bool = False
    gone: bool = False

    @property
    def name(self):
        return self.body["metadata"]["namespace"], self.body["metadata"]["name"]


class Kubelets:
    """Plays kubelet for the named nodes, or for all.

    A bound pod becomes Running and Ready. A terminating one ends with 143 and goes; if `ignores_sigterm`
    says so, it lasts until `exit` is called or its grace ends (137). Restart policies are honoured.
    With `run`, each pod's first container is a local process: see `containers`.
    """

    def __init__(self, plane, nodes=None, *, run=False, ignores_sigterm=None):
        self.plane, self.nodes, self.run = plane, nodes, run
        self.ignores_sigterm = ignores_sigterm or (lambda pod: False)
        self._pods, self._logs, self._changes = {}, {}, queue.SimpleQueue()
        self._finished, self._closed, self._failure = set(), threading.Event(), None

    def __enter__(self):
        self._api = Api.connect(self.plane.kubeconfig)
        bound = {"fieldSelector": "spec.nodeName!="}
        self._feed = Feed(self._api, "/api/v1/pods", dict, self._changes.put, params=bound)
        self._thread = threading.Thread(target=self._work, name="kubelets", daemon=True)
        self._feed.start()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._feed.close()
        self._thread.join()
        self._api.close()
        for pod in self._pods.values():
            if pod.container:
                pod.container.kill()
        if self._failure:
            raise self._failure

    def exit(self, namespace, pod, code, message=""):
        """Ends the pod's container, once it runs, and waits until the API server has been told."""
        found = []

        def running():
            live = (each for each in list(self._pods.values()) if each.name == (namespace, pod))
            found[:] = [(each, each.container) for each in live if each.container]
            return found

        assert wait_for(running), f"{namespace}/{pod} does not run"
        state, container = found[-1]
        container.exit(code, message)
        assert wait_for(lambda: state.container is not container and not state.unsent)

    def log(self, namespace, pod):
        """What the pod's process has written so far."""
        path = self._logs.get((namespace, pod))
        return path.read_text(errors="replace") if path else ""

    def _work(self):
        try:
            while not self._closed.wait(0.02):
                while not self._changes.empty():
                    self._take(self._changes.get())
                for pod in list(self._pods.values()):
                    self._tend(pod)
        except BaseException as error:
            self._failure = error
            raise

    def _take(self, change):
        bodies = change.items if isinstance(change, Listed) else [change.item]
        by_uid = {body["metadata"]["uid"]: body for body in bodies}
        if isinstance(change, Listed):
            for uid in self._pods.keys() - by_uid.keys():
                self._pods[uid].gone = True
        for uid, body in by_uid.items():
            if uid not in self._finished and (self.nodes is None or body["spec"]["nodeName"] in self.nodes):
                pod = self._pods.setdefault(uid, _Pod(body))
                pod.body, pod.gone = body, isinstance(change, Deleted)
                pod.ended |= body["status"].get("phase") in ("Succeeded", "Failed")
                if pod.container:
                    pod.container.refresh(body)

    def _tend(self, pod):
        leaving = pod.gone or "deletionTimestamp" in pod.body["metadata"]
        if pod.container and leaving:
            self._stop(pod)
        if pod.container and (result := pod.container.result()):
            self._ended(pod, *result, leaving)
        elif not (pod.container or pod.ended):
            if leaving:
                self._ended(pod, 143, "", leaving)
            elif time.monotonic() >= pod.start_at:
                self._start(pod)
        try:
            self._send(pod, leaving)
        except ApiError as error:
            if error.status in (400, 415):
                raise
            # It has gone, or another has its name. Anything else is an outage, and is tried again.
            if error.status in (404, 409) or (error.status == 422 and "uid" in error.detail):
                pod.gone = True
            elif error.status == 422:
                raise

    def _start(self, pod):
        if self.run:
            try:
                pod.container = Container(self.plane, pod.body)
            except LookupError:  # What it mounts or reads is not there yet.
                pod.start_at = time.monotonic() + 0.5
                return
            self._logs[pod.name] = pod.container.log
        else:
            pod.container = Pretended(lambda body: self.ignores_sigterm(body))
        pod.started = _now()
        pod.unsent = _status(pod, "Running", {"running": {"startedAt": pod.started}})

    def _stop(self, pod):
        if pod.signalled_at is None:
            pod.signalled_at = time.monotonic()
            pod.container.terminate(pod.body)
        # A real kubelet, too, gives two seconds at least, even after a forced deletion.
        grace = max(pod.body["metadata"].get("deletionGracePeriodSeconds", 0), 2)
        if time.monotonic() >= pod.signalled_at + grace:
            pod.container.kill()

    def _ended(self, pod, code, message, leaving):
        policy = pod.body["spec"]["restartPolicy"]
        pod.ended = leaving or policy == "Never" or (policy == "OnFailure" and not code)
        phase = "Running" if not pod.ended else "Failed" if code else "Succeeded"
        reason = "Error" if code else "Completed"
        times = {"startedAt": pod.started, "finishedAt": _now()}
        ending = {"exitCode": code, "reason": reason, "message": message, **times}
        pod.unsent = _status(pod, phase, {"terminated": ending})
        pod.container, pod.restarts, pod.start_at = None, pod.restarts + 1, time.monotonic() + 1

    def _send(self, pod, leaving):
        path, uid = "/api/v1/namespaces/{}/pods/{}".format(*pod.name), pod.body["metadata"]["uid"]
        if pod.unsent and not pod.gone:
            patch = {"metadata": {"uid": uid}, "status": pod.unsent}
            self._api.call("PATCH", f"{path}/status", patch, media=STRATEGIC)
        pod.unsent = None
        if pod.ended and leaving:
            if not pod.gone:
                self._api.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})
            self._finished.add(uid)  # Older news of it may still come.
            del self._pods[uid]


def _status(pod, phase, state):
    up = "running" in state
    shared = {"imageID": "", "ready": up, "started": up, "restartCount": pod.restarts, "state": state}
    containers = pod.body["spec"]["containers"]
    return {
        "phase": phase,
        "startTime": pod.body["status"].get("startTime") or pod.started,
        "hostIP": "127.0.0.1",
        "podIP": "127.0.0.1",
        "conditions": [
            _condition("Initialized", True),
            _condition("ContainersReady", up),
            _condition("Ready", up),
        ],
        "containerStatuses": [{"name": each["name"], "image": each["image"]} | shared for each in containers],
    }
