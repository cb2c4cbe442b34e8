"""Nodes as the hosts of a pool."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Final

from msgspec.structs import replace

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.objects import Node, Taint
from tenure.drivers.kubernetes.requests import CPU, MEMORY, amounts
from tenure.drivers.kubernetes.view import View
from tenure.formats import devices
from tenure.formats.keys.common import MAX_HOST_GPUS
from tenure.formats.keys.pool import DEFAULT_MODEL
from tenure.formats.text import MIB
from tenure.model.device import device_of
from tenure.model.pool import Host

NAME: Final = "metadata.name"
"""Stands among a host's labels for its name, which a pod can select by. Likewise how it offers GPUs."""
OFFERS: Final = "tenure/offers"
HOSTNAME: Final = "kubernetes.io/hostname"
DRA: Final = "dra"
DEVICE_PLUGIN: Final = "device-plugin"

PRODUCT: Final = ("nvidia.com/gpu.product", "cloud.google.com/gke-accelerator")
_SHARERS: Final = ("nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu")
_PASSING_TAINTS: Final = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedBy",
    "karpenter.sh/",
)


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """How a cluster is laid out."""

    topology: Mapping[str, str] = field(
        default_factory=lambda: {"zone": "topology.kubernetes.io/zone", "rack": "topology.kubernetes.io/rack"}
    )
    """The label of each level, widest first."""
    tolerate: tuple[str, ...] = (names.GPU,)
    """The keys of taints that every governed pod is made to tolerate."""
    spare_percent: int = 10
    """Of a node's CPUs and memory, left to pods that Tenure does not govern."""
    agents: bool = False
    """Every GPU node is to have one."""


def labels_of(view: View, node: Node) -> dict[str, str]:
    name = node.metadata.name
    return node.metadata.labels | {NAME: name, OFFERS: DRA if uses_dra(view, node) else DEVICE_PLUGIN}


def uses_dra(view: View, node: Node) -> bool:
    """A fabric's node may have no card to show that by, and then needs the label."""
    return node.metadata.labels.get(OFFERS) == DRA or bool(view.cards(node.metadata.name))


def lasting_taints(node: Node, conventions: Conventions) -> list[Taint]:
    return [each for each in _barring(node, conventions) if not each.key.startswith(_PASSING_TAINTS)]


def _barring(node: Node, conventions: Conventions) -> list[Taint]:
    ignored = (*conventions.tolerate, names.MOVING)
    return [
        each for each in node.spec.taints if each.effect != "PreferNoSchedule" and each.key not in ignored
    ]


def why_closed(node: Node, conventions: Conventions) -> str | None:
    if not node.status.condition("Ready"):
        return "its node is not ready"
    if node.spec.unschedulable or node.metadata.deletion_timestamp:
        return "its node is cordoned"
    passing = (each for each in _barring(node, conventions) if each.key.startswith(_PASSING_TAINTS))
    return next((f"its node has the taint {each.key}" for each in passing), None)


def profile_of(resource: str) -> str | None:
    return devices.profile_in(resource) if resource.startswith(names.MIG_PREFIX) else None


def by_device(model: str, resources: Mapping[str, int]) -> dict[str, int]:
    gpus = (name for name in resources if name == names.GPU or profile_of(name))
    return {device_of(model, profile_of(name)): resources[name] for name in gpus}


def offered(view: View, node: Node, model: str) -> dict[str, int]:
    """The healthy devices that the scheduler could give out, by kind."""
    if cards := view.cards(node.metadata.name):
        return {model: len(cards)}
    return by_device(model, amounts(node.status.allocatable))


def why_unusable(node: Node) -> str | None:
    """A node that counts shares of cards as `nvidia.com/gpu` would be billed as whole ones."""
    labels = node.metadata.labels
    product = labels.get(PRODUCT[0], "")
    if product.endswith("-SHARED") or any(labels.get(key, "1") not in ("0", "1") for key in _SHARERS):
        return "its GPUs are time-sliced"
    if "-MIG-" in product or "cloud.google.com/gke-gpu-partition-size" in labels:
        return "it offers MIG slices as nvidia.com/gpu; use the mixed strategy"
    return None


def host_of(
    view: View, node: Node, conventions: Conventions, keys: Collection[str], known: Host | None
) -> Host:
    """Only the labels with these `keys` are kept. `known` has what no node says, such as its cost."""
    name, labels, room = node.metadata.name, labels_of(view, node), amounts(node.status.allocatable)
    gpus, model, mig = _gpus(view, node)
    kept = 100 - conventions.spare_percent
    return replace(
        known or Host(name=name, gpus=0),
        gpus=gpus,
        model=model if gpus else None,
        mig=mig,
        topology={level: labels[key] for level, key in conventions.topology.items() if labels.get(key)},
        network=labels.get(names.NETWORK) or None,
        labels={key: labels[key] for key in sorted(keys) if key in labels},
        taints=tuple(sorted(map(str, lasting_taints(node, conventions)))),
        millicpus=room[CPU] * kept // 100 or None,
        # A node's memory differs by a few pages from one boot to the next.
        memory_bytes=room[MEMORY] * kept // 100 // (256 * MIB) * (256 * MIB) or None,
    )


def _gpus(view: View, node: Node) -> tuple[int, str, tuple[tuple[str, ...], ...]]:
    labels, cards = node.metadata.labels, view.cards(node.metadata.name)
    products = [card.attribute("productName") for _, card in cards.values()]
    product = next(filter(None, (*map(labels.get, PRODUCT), *products)), "")
    model = devices.model_of(product) or DEFAULT_MODEL
    if cards:
        return min(len(cards), MAX_HOST_GPUS), model, ()
    if why_unusable(node):
        return 0, model, ()
    capacity = amounts(node.status.capacity)
    slices = {profile: min(n, MAX_HOST_GPUS) for name, n in capacity.items() if (profile := profile_of(name))}
    mig = devices.pack(model, slices, MAX_HOST_GPUS) if any(slices.values()) else ()
    return min(capacity[names.GPU] + len(mig), MAX_HOST_GPUS), model, mig
