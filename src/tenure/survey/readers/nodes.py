"""A Kubernetes node's GPUs, from its labels and its resources.

The labels mislead in known ways. Under the single MIG strategy `gpu.count` counts slices; `mig.strategy` says
nothing of whether MIG is on; and with time-slicing the capacity is cards times replicas.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, Final

from tenure.formats import devices
from tenure.formats.kubernetes import dig, quantity
from tenure.survey.estate import Basis, Estate, Sighting

_IBM: Final = "ibm-cloud.kubernetes.io/"
_GKE: Final = "cloud.google.com/gke-"
_GKE_SLICE: Final = f"{_GKE}gpu-partition-size"

# `gx3d.160x1792.8h100`, `gx3.16x80.l4`, `mg4c.32x384.2xp100`, or a VPC profile, `gx3d-160x1792x8h100`.
_IBM_FLAVOR: Final = re.compile(
    r"(?:gx|mg)\d\w?[.-](?:metal[.-])?\d+x\d+(?:\.|x-?)(\d*)x?([a-z]+\d+[a-z]?)\b.*"
)
_IBM_MODELS: Final = {"a100p": "A100-80GB"}

_PRODUCT: Final = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    f"{_GKE}accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
)
_TRAITS: Final = {
    "flavor": (f"{_IBM}machine-type", "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"),
    "pool": (
        f"{_IBM}worker-pool-name",
        f"{_IBM}worker-pool-id",
        f"{_GKE}nodepool",
        "eks.amazonaws.com/nodegroup",
        "karpenter.sh/nodepool",
        "kubernetes.azure.com/agentpool",
    ),
    "driver": ("nvidia.com/cuda.driver-version.full",),
    "mig-strategy": ("nvidia.com/mig.strategy",),
    "mig-state": ("nvidia.com/mig.config.state",),
    "health": ("autopilot.ibm.com/gpuhealth",),
    "clique": ("nvidia.com/gpu.clique",),
}
_LEVELS: Final = {
    "region": ("topology.kubernetes.io/region", f"{_IBM}region", "failure-domain.beta.kubernetes.io/region"),
    "zone": ("topology.kubernetes.io/zone", f"{_IBM}zone", "failure-domain.beta.kubernetes.io/zone"),
    "rack": ("topology.kubernetes.io/rack",),
}
_HAS_HARDWARE: Final = (
    "nvidia.com/gpu.present",
    "feature.node.kubernetes.io/pci-10de.present",
    "feature.node.kubernetes.io/pci-0302_10de.present",
    f"{_IBM}gpu-enabled",
)
_FAST_NETWORK: Final = re.compile(r"rdma|roce|hostdev|mlnx|infiniband|/efa$")
_HAMI_CARD: Final = re.compile(r"GPU-[0-9a-f-]{36}")


def is_label_map(value: object) -> bool:
    return isinstance(value, dict) and any(
        str(key).startswith(("nvidia.com/", "kubernetes.io/", _IBM)) for key in value
    )


def read_node(estate: Estate, name: str | None, node: Mapping[str, Any]) -> None:
    labels = {str(key): _text(value) for key, value in (dig(node, "metadata", "labels") or {}).items()}
    capacity, allocatable = dig(node, "status", "capacity"), dig(node, "status", "allocatable")
    has, offers = _gpus(capacity or allocatable), _gpus(allocatable or capacity)
    name = name or labels.get("kubernetes.io/hostname")
    flavor, product = _first(labels, _TRAITS["flavor"]), _first(labels, _PRODUCT) or ""
    by_flavor = flavor_sighting(name, flavor or "")
    if capacity or allocatable:
        estate.saw("Node")
    if not (has or product or by_flavor or "true" in (labels.get(key) for key in _HAS_HARDWARE)):
        return
    addresses = [each.get("address") for each in dig(node, "status", "addresses") or ()]
    sighting = Sighting(
        basis=Basis.OFFERED,
        host=name,
        aliases=tuple(
            str(each)
            for each in (labels.get("kubernetes.io/hostname"), labels.get(f"{_IBM}worker-id"), *addresses)
            if each
        ),
        model=devices.model_of(product),
        offers=offers if capacity or allocatable else None,
        scheduler="Kubernetes",
        withheld=max(0, sum(has.values()) - sum(offers.values())),
        traits=_traits(node, labels),
        topology={level: value for level, keys in _LEVELS.items() if (value := _first(labels, keys))},
    )
    if cpus := dig(allocatable, "cpu"):
        sighting.millicpus = int(quantity(cpus) * 1000)
    if memory := dig(allocatable, "memory"):
        sighting.memory_bytes = int(quantity(memory))
    _count(sighting, labels, has, product)
    _split_by_hami(sighting, dig(node, "metadata", "annotations") or {}, has)
    estate.sight(sighting)
    if by_flavor:
        estate.sight(by_flavor)
    _software(estate, labels)


def flavor_sighting(host: str | None, flavor: str) -> Sighting | None:
    if not (found := _IBM_FLAVOR.fullmatch(flavor.lower())):
        return None
    model = _IBM_MODELS.get(found[2], found[2].upper())
    return Sighting(basis=Basis.FLAVOR, host=host, model=model, cards=devices.bounded(found[1] or 1))


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def _first(labels: Mapping[str, str], keys: tuple[str, ...]) -> str | None:
    return next((labels[key] for key in keys if labels.get(key)), None)


def _number(labels: Mapping[str, str], *keys: str) -> int:
    return devices.bounded(_first(labels, keys) or 0)


def _gpus(resources: Mapping[str, Any] | None) -> dict[str, int]:
    counts = {key: quantity(value) for key, value in (resources or {}).items() if devices.is_gpu(key)}
    return {key: devices.bounded(count) for key, count in counts.items() if count}


def _count(sighting: Sighting, labels: Mapping[str, str], has: Mapping[str, int], product: str) -> None:
    replicas = _number(labels, "nvidia.com/gpu.replicas", f"{_GKE}max-shared-clients-per-gpu") or 1
    plain = {key: count for key, count in has.items() if not devices.profile_in(key)}
    shared = replicas > 1 or product.endswith("-SHARED") or any(key.endswith(".shared") for key in has)
    strategy = _first(labels, ("nvidia.com/gpu.sharing-strategy", f"{_GKE}gpu-sharing-strategy"))
    labelled = _number(labels, "nvidia.com/gpu.count", "karpenter.k8s.aws/instance-gpu-count")
    # A renamed resource stands beside the cards that are not shared.
    renamed = "nvidia.com/gpu.shared" in plain
    units = labelled or sum(
        count if renamed and key in devices.WHOLE else -(-count // replicas) for key, count in plain.items()
    )
    if shared and replicas == 1:
        replicas, units = (max(1, sum(plain.values()) // labelled), units) if labelled else (1, 0)
    sliced, slice_replicas = _mixed_slices(labels, has)
    sighting.replicas = max(replicas, slice_replicas)
    if shared or slice_replicas > 1:
        sighting.sharing = "MPS" if strategy == "mps" else "time-slicing"
    elif labelled and sum(plain.values()) > labelled:
        sighting.sharing, sighting.replicas = "unlabelled replicas", sum(plain.values()) // labelled
    elif strategy or "nvidia.com/gpu.replicas" in labels:
        sighting.sharing = "none"
    if labelled:
        sighting.basis = Basis.LABELS

    if devices.is_virtual(product) or labels.get("nvidia.com/vgpu.present") == "true":
        sighting.virtual = units
    elif product.endswith("-MIG-INVALID"):
        sighting.traits["mig-state"] = "invalid layout"
    elif units and (single := devices.profile_in(f"{product} {labels.get(_GKE_SLICE, '')}")):
        sighting.slices = {single: units}
        # Only a layout that fills every card tells how many cards there are.
        filled = (
            labels.get("nvidia.com/mig.config") == f"all-{single.replace('+', '.')}" or _GKE_SLICE in labels
        )
        known = devices.has_known_geometry(sighting.model) and devices.fits(sighting.model, (single,))
        sighting.cards, sighting.at_least = (
            devices.least_cards(sighting.model, sighting.slices),
            not (filled and known),
        )
    elif sliced:
        sighting.slices = sliced
        least = units + devices.least_cards(sighting.model, sliced)
        sighting.cards, sighting.at_least = labelled or least, not labelled
    else:
        sighting.cards = units or None
        if units and product and ("nvidia.com/mig.capable" in labels or "nvidia.com/mig.config" in labels):
            # With no strategy the plugin does not look at MIG, so slices could go unseen.
            unseen = labels.get("nvidia.com/mig.strategy") == "none"
            off = (
                labels.get("nvidia.com/mig.capable") == "false"
                or labels.get("nvidia.com/mig.config") == "all-disabled"
            )
            sighting.slices = None if unseen and not off else {}


def _mixed_slices(labels: Mapping[str, str], has: Mapping[str, int]) -> tuple[dict[str, int], int]:
    """Slices by profile, and the most replicas that any has."""
    slices: Counter[str] = Counter()
    most = 1
    counted = {
        key.removesuffix(".count")
        for key in labels
        if key.startswith("nvidia.com/mig-") and key.endswith(".count")
    }
    for resource in sorted(counted | {key.removesuffix(".shared") for key in has}):
        if profile := devices.profile_in(resource):
            replicas = _number(labels, f"{resource}.replicas") or 1
            offered = has.get(resource, 0) + has.get(f"{resource}.shared", 0)
            slices[profile] += _number(labels, f"{resource}.count") or offered // replicas
            most = max(most, replicas)
    return dict(+slices), most


def _split_by_hami(sighting: Sighting, annotations: Mapping[str, Any], has: Mapping[str, int]) -> None:
    """HAMi and Volcano's vGPU offer each card many times, and list the real ones in an annotation."""
    register = annotations.get("hami.io/node-nvidia-register") or annotations.get(
        "volcano.sh/node-vgpu-register"
    )
    if uuids := frozenset(each.lower() for each in _HAMI_CARD.findall(str(register or ""))):
        sighting.basis, sighting.cards, sighting.uuids = Basis.DRIVER, len(uuids), uuids
        sighting.sharing, sighting.replicas = "HAMi", max(1, sum(has.values()) // len(uuids))
    elif "volcano.sh/vgpu-number" in has:
        sighting.sharing = "HAMi"
        if sighting.basis is Basis.OFFERED:
            sighting.cards = None


def _traits(node: Mapping[str, Any], labels: Mapping[str, str]) -> dict[str, str]:
    traits = {trait: value for trait, keys in _TRAITS.items() if (value := _first(labels, keys))}
    platform = "OpenShift" if "node.openshift.io/os_id" in labels else "Kubernetes"
    if any(key.startswith(_IBM) for key in labels):
        platform += " on IBM Cloud"
    version = re.match(r"v?(\d+\.\d+)", str(dig(node, "status", "nodeInfo", "kubeletVersion")))
    traits["platform"] = f"{platform}, kubelet {version[1]}" if version else platform
    if fast := sorted(key for key in dig(node, "status", "capacity") or () if _FAST_NETWORK.search(key)):
        traits["network"] = fast[0]
    if labels.get("feature.node.kubernetes.io/cpu-cpuid.HYPERVISOR") == "true":
        traits["hypervisor"] = "yes"
    return traits


def _software(estate: Estate, labels: Mapping[str, str]) -> None:
    if labels.get("nvidia.com/gpu.deploy.operator-validator") == "true":
        estate.found("gpu-operator", "its labels on nodes")
    if "autopilot.ibm.com/gpuhealth" in labels:
        estate.found("autopilot", "its labels on nodes")
    if "karpenter.sh/nodepool" in labels:
        estate.found("karpenter", "its labels on nodes")
