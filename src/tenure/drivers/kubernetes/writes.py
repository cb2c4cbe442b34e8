"""Every change that Tenure makes to a workload. Each is safe to repeat, and bound to one object's UID."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Final

from msgspec.structs import replace

from tenure.drivers.kubernetes import hosts, matching, names
from tenure.drivers.kubernetes import objects as o
from tenure.drivers.kubernetes.api import MERGE, STRATEGIC, Api, ApiError, read
from tenure.drivers.kubernetes.view import DRA
from tenure.model.time import SECOND, Instant, format_instant, wall_clock

AT_ONCE_S: Final = 1
"""The shortest grace. With none, the object would go before its processes do."""
GONE: Final = (404, 409, 422)
"""How a write is refused when its object has gone, or another has its name."""


def pin(api: Api, pod: o.Pod, host: str, annotations: Mapping[str, str], tolerate: Iterable[str]) -> None:
    """Pins and ungates at once, and only the pod as it was seen."""
    there = o.Requirement(hosts.NAME, "In", (host,))
    own = pod.spec.affinity.node_affinity.required or o.NodeSelector((o.NodeTerm(),))
    terms = [replace(each, match_fields=(*each.match_fields, there)) for each in own.node_selector_terms]
    spec: dict[str, Any] = {"affinity": {"nodeAffinity": {o.REQUIRED: {"nodeSelectorTerms": terms}}}}
    if lacking := [key for key in tolerate if not matching.tolerates(pod, o.Taint(key, "NoSchedule"))]:
        spec["tolerations"] = [*pod.spec.tolerations, *(o.Toleration(key, "Exists") for key in lacking)]
    ungate(api, pod, spec, annotations)


def ungate(api: Api, pod: o.Pod, spec: Mapping[str, Any] = {}, annotations: Mapping[str, str] = {}) -> None:
    others = [each for each in pod.spec.scheduling_gates if each.name != names.GATE]
    metadata = {"resourceVersion": pod.metadata.resource_version, "annotations": annotations}
    patch = {"metadata": metadata, "spec": {**spec, "schedulingGates": others or None}}
    api.call("PATCH", pod.path, patch, media=MERGE)


def fence(api: Api, pod: o.Pod, job: str, grant: int) -> o.Pod | None:
    """Rewrites a pod, so that a pin that is still on its way is refused. Returns it as it then is."""
    patch = {"metadata": {"uid": pod.uid, "annotations": {names.FENCE: f"{grant} {job}"}}}
    try:
        return read(api.call("PATCH", pod.path, patch, media=MERGE, timeout=2), o.Pod)
    except ApiError as error:
        if error.status in GONE:
            return None
        raise


def is_fenced(pod: o.Pod, job: str, grant: int) -> bool:
    """A leader that was paused learns the fenced pod's new version too, and could pin it with that."""
    number, _, fenced = pod.metadata.annotations.get(names.FENCE, "").partition(" ")
    return fenced == job and number.isdecimal() and len(number) < 20 and int(number) >= grant


def make_claim(api: Api, namespace: str, claim: dict[str, Any]) -> None:
    """One that an earlier grant left behind is replaced: a claim's spec cannot change."""
    path = f"{DRA}/namespaces/{namespace}/resourceclaims"
    try:
        api.call("POST", path, claim)
    except ApiError as error:
        if error.status != 409:
            raise
        own = f"{path}/{claim['metadata']['name']}"
        old = read(api.call("GET", own), o.ResourceClaim)
        if old.spec != claim["spec"]:
            api.call("DELETE", own, {"preconditions": {"uid": old.metadata.uid}})
            api.call("POST", path, claim)


def interrupt(api: Api, pod: o.Pod, reason: str, stop_at: Instant | None = None) -> None:
    """Tells a Job's failure policy that the pod's end is not its own; with a time, gives the pod notice."""
    condition = {
        "type": names.INTERRUPTED,
        "status": "True",
        "reason": reason,
        "lastTransitionTime": format_instant(wall_clock() // SECOND * SECOND),
    }
    notice = {} if stop_at is None else {names.NOTICE: json.dumps({"stop_at": stop_at / SECOND})}
    patch = {"metadata": {"uid": pod.uid, "annotations": notice}, "status": {"conditions": [condition]}}
    api.call("PATCH", f"{pod.path}/status", patch, media=STRATEGIC)


def notice_on(pod: o.Pod) -> Instant | None:
    text = pod.metadata.annotations.get(names.NOTICE)
    try:
        return round(json.loads(text)["stop_at"] * SECOND) if text else None
    except (ValueError, LookupError, TypeError, ArithmeticError):
        return None


def evict(api: Api, pod: o.Pod, grace_s: int) -> None:
    """A disruption budget refuses with 429, and two that overlap with 500."""
    metadata = {"name": pod.metadata.name, "namespace": pod.metadata.namespace}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
    api.call("POST", f"{pod.path}/eviction", eviction | {"deleteOptions": _options(pod, grace_s)}, timeout=3)


def delete(api: Api, pod: o.Pod, grace_s: int = AT_ONCE_S) -> None:
    """Unless it has been interrupted, its controller takes this for the pod's own failure."""
    api.call("DELETE", pod.path, _options(pod, grace_s))


def remove(api: Api, pod: o.Pod, reason: str, grace_s: int) -> bool:
    """Ends a pod through no fault of its own. True if that took overriding a disruption budget."""
    if not pod.status.condition(names.INTERRUPTED):
        interrupt(api, pod, reason)
    try:
        evict(api, pod, grace_s)
    except ApiError as error:
        if error.status in GONE:
            raise
        delete(api, pod, grace_s)
        return "disruption" in error.detail.lower()
    return False


def suspend(api: Api, job: o.BatchJob) -> None:
    path = f"/apis/batch/v1/namespaces/{job.metadata.namespace}/jobs/{job.metadata.name}"
    api.call("PATCH", path, {"metadata": {"uid": job.metadata.uid}, "spec": {"suspend": True}}, media=MERGE)


def set_moving(api: Api, node: o.Node, *, moving: bool) -> None:
    taints = [each for each in node.spec.taints if each.key != names.MOVING]
    taints += [o.Taint(names.MOVING, "NoSchedule")] * moving
    patch = {"metadata": {"resourceVersion": node.metadata.resource_version}, "spec": {"taints": taints}}
    api.call("PATCH", f"/api/v1/nodes/{node.metadata.name}", patch, media=MERGE)


def _options(pod: o.Pod, grace_s: int) -> dict[str, Any]:
    return {"gracePeriodSeconds": max(AT_ONCE_S, grace_s), "preconditions": {"uid": pod.uid}}
