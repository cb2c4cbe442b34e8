"""Who holds GPUs in Kubernetes, and who waits for them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Final

from tenure.formats import devices
from tenure.formats.kubernetes import KubeObject, dig, quantity
from tenure.survey.estate import Estate, Holding
from tenure.survey.readers.software import note_pod_spec

EXPORTERS: Final = "exporter pods"
RESERVING: Final = frozenset(("kai-resource-reservation", "runai-reservation"))
"""Where KAI and Run:ai keep the pods that hold a card for its fractions."""

_FRACTIONS: Final = ("gpu-fraction", "gpu-memory")
_HAMI: Final = frozenset(("nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"))
_QUEUE_LABELS: Final = ("kueue.x-k8s.io/queue-name", "kai.scheduler/queue", "runai/queue")
_OWNERS: Final = {"ReplicaSet": "Deployment"}


def read_pod(estate: Estate, pod: KubeObject) -> None:
    spec, metadata = pod.body.get("spec") or {}, pod.body.get("metadata") or {}
    key = ("Pod", pod.namespace or "", pod.name)
    if dig(pod.body, "status", "phase") in ("Succeeded", "Failed"):
        estate.holdings.pop(key, None)
        return
    note_pod_spec(estate, spec)
    if "dcgm" in pod.name and spec.get("nodeName"):
        estate.deferred[EXPORTERS][pod.name] = str(spec["nodeName"])
    units = _requested(spec)
    fraction = any(name in (metadata.get("annotations") or ()) for name in _FRACTIONS)
    only_a_manifest = "status" not in pod.body and not spec.get("nodeName")
    if only_a_manifest or not (units or fraction):
        return
    owner = str(dig((metadata.get("ownerReferences") or [{}])[0], "kind") or "bare Pod")
    traits = {
        "scheduler": str(spec.get("schedulerName") or "default-scheduler"),
        "owner": _OWNERS.get(owner, owner),
        "grace": str(int(spec.get("terminationGracePeriodSeconds", 30))),
        "priority": str(spec.get("priorityClassName") or ""),
        "queue": next((label for label in _QUEUE_LABELS if label in (metadata.get("labels") or ())), ""),
    }
    estate.holdings[key] = Holding(
        source=estate.source.id,
        namespace=pod.namespace or "default",
        units=units,
        waiting=not spec.get("nodeName"),
        fraction=fraction and not units,
        traits=traits,
    )
    if any(_HAMI & _resources(each).keys() for each in spec.get("containers") or ()):
        estate.found("hami", "pods that ask for part of a card")


def _resources(container: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **(dig(container, "resources", "requests") or {}),
        **(dig(container, "resources", "limits") or {}),
    }


def _sum(containers: Iterable[Mapping[str, Any]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for container in containers:
        for resource, amount in _resources(container).items():
            if devices.is_gpu(resource):
                total[resource] += devices.bounded(quantity(amount))
    return total


def _requested(spec: Mapping[str, Any]) -> dict[str, int]:
    """As the scheduler counts: sidecars run beside everything after them, other init containers alone."""
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        peak |= sidecars + _sum([container])
        if container.get("restartPolicy") == "Always":
            sidecars += _sum([container])
    return dict(peak | (sidecars + _sum(spec.get("containers") or ())))
