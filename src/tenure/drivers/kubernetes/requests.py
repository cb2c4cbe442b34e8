"""What a pod asks of a node, counted as the scheduler counts it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import ceil
from typing import Any, Final, NamedTuple

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.objects import Pod, Resources
from tenure.formats.kubernetes import dig, quantity
from tenure.formats.values import MAX_BYTES

CPU: Final = "cpu"
MEMORY: Final = "memory"

_GPU_CLASSES: Final = (names.DRA_DRIVER, "mig.nvidia.com")


class Requests(NamedTuple):
    gpus: dict[str, int]
    """By resource. Those of DRA claims are not among them."""
    millicpus: int
    memory_bytes: int


@lru_cache(4096)
def amount(resource: str, text: str) -> int:
    """CPUs in thousandths. One that no host could have is cut down to one that still none has."""
    try:
        return max(0, min(ceil(quantity(text) * (1000 if resource == CPU else 1)), MAX_BYTES))
    except ValueError:
        return MAX_BYTES


def amounts(stated: Mapping[str, str]) -> Counter[str]:
    counted = (name for name in stated if name in (CPU, MEMORY) or names.is_gpu_resource(name))
    return Counter({name: amount(name, stated[name]) for name in counted})


def _asked(resources: Resources) -> Counter[str]:
    return amounts(resources.limits | resources.requests)


def requests_of(pod: Pod) -> Requests:
    spec, sidecars, at_start = pod.spec, Counter[str](), Counter[str]()
    for each in spec.init_containers:
        if each.restart_policy == "Always":
            sidecars += _asked(each.resources)
        else:
            at_start |= sidecars + _asked(each.resources)
    total = sum((_asked(each.resources) for each in spec.containers), sidecars) | at_start
    if spec.resources:
        total = Counter({**total, **amounts(spec.resources.requests)})
    total.update(amounts(spec.overhead))
    millicpus, memory = total.pop(CPU, 0), total.pop(MEMORY, 0)
    return Requests(dict(+total), millicpus, memory)


def uses_gpus(pod: Pod) -> bool:
    """Any claim may be for one."""
    return bool(pod.spec.resource_claims or requests_of(pod).gpus)


def gpu_requests(claim_spec: Any) -> Iterator[dict[str, Any]]:
    """The parts of a claim's spec that ask for NVIDIA's devices: each an `exactly`, or one alternative."""
    for request in dig(claim_spec, "devices", "requests") or ():
        for part in (request.get("exactly"), *request.get("firstAvailable", ())):
            if part and part.get("deviceClassName") in _GPU_CLASSES and not part.get("adminAccess"):
                yield part
