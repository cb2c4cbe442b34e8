"""The hosts behind Kueue's flavors: the cluster's Nodes, or without those, stand-ins sized by the quotas."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Final

from tenure.formats import mig
from tenure.formats.importers.kueue_objects import Cluster, Flavor, KubeNode, texts
from tenure.formats.keys.common import MAX_HOST_GPUS
from tenure.formats.keys.pool import DEFAULT_MODEL
from tenure.formats.spelling import SpellingError
from tenure.formats.values import parse_segment
from tenure.model.device import split
from tenure.model.pool import Host

WHOLE: Final = ""
"""In place of a MIG profile: a whole GPU."""

_HOSTNAME: Final = "kubernetes.io/hostname"
_MODEL_LABELS: Final = (
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "amd.com/gpu.product-name",
)


def profile_of(resource: str, others: tuple[str, ...]) -> str | None:
    """What a Kubernetes resource counts: `WHOLE` GPUs, slices of a profile, or None if neither."""
    if resource.endswith("/gpu") or resource in others:
        return WHOLE
    found = re.fullmatch(r"nvidia\.com/mig-(.+)", resource)
    return mig.parse_profile(found[1]) if found else None


def devices(host: Host) -> Counter[str]:
    """How many it has of each profile."""
    return Counter({split(device)[1] or WHOLE: len(names) for device, names in host.devices().items()})


def selects(flavor: Flavor, labels: Mapping[str, str]) -> bool:
    return texts(flavor.node_labels).items() <= labels.items()


def levels_of(flavor: Flavor, cluster: Cluster) -> list[str]:
    """Named by their node labels. A hostname level is Tenure's `host`."""
    topology = cluster.topologies.get(flavor.topology_name)
    return (
        [level.node_label for level in topology.levels if level.node_label != _HOSTNAME] if topology else []
    )


def real_hosts(cluster: Cluster, others: tuple[str, ...]) -> list[Host]:
    """The Nodes that have GPUs."""
    return [host for name, node in cluster.nodes.items() if (host := _host(name, node, cluster, others)).gpus]


def _host(name: str, node: KubeNode, cluster: Cluster, others: tuple[str, ...]) -> Host:
    labels = texts(node.metadata.labels)
    counts: Counter[str] = Counter()
    for resource, amount in node.resources.items():
        if (profile := profile_of(resource, others)) is not None:
            counts[profile] += int(amount)
    if counts.total() > MAX_HOST_GPUS:
        raise SpellingError(f"node {name} has more GPUs than the limit of {MAX_HOST_GPUS:,}")
    model = _model(labels, DEFAULT_MODEL)
    whole = counts.pop(WHOLE, 0)
    cards = _cut(model, sorted(counts.elements(), reverse=True))
    flavors = [flavor for flavor in cluster.flavors.values() if selects(flavor, labels)]
    levels = max((levels_of(flavor, cluster) for flavor in flavors), key=len, default=[])
    cpus, memory = node.resources.get("cpu"), node.resources.get("memory")
    return Host(
        name=name,
        gpus=whole + len(cards),
        model=model,
        # Kueue leaves a node that lacks one of the labels out of the whole topology.
        topology={level: labels[level] for level in levels} if all(map(labels.get, levels)) else {},
        labels={key: labels[key] for flavor in flavors for key in flavor.node_labels},
        millicpus=None if cpus is None else int(cpus * 1000),
        memory_bytes=None if memory is None else int(memory),
        mig=cards,
    )


def stand_ins(name: str, flavor: Flavor, profile: str, count: int, host_gpus: int) -> Iterator[Host]:
    """Hosts that hold `count` devices of a flavor, all full but the last."""
    labels = texts(flavor.node_labels)
    model = _model(labels, name)
    per_card = len(_cut(model, [profile] * 7)[0]) if profile else 1
    prefix = f"{name}-{profile}" if profile else name
    for number, first in enumerate(range(0, count, host_gpus * per_card), 1):
        held = min(count - first, host_gpus * per_card)
        cards = _cut(model, [profile] * held) if profile else ()
        yield Host(name=f"{prefix}-h{number}", gpus=len(cards) or held, model=model, labels=labels, mig=cards)


def _model(labels: Mapping[str, str], otherwise: str) -> str:
    return parse_segment(next((labels[key] for key in _MODEL_LABELS if labels.get(key)), otherwise))


def _cut(model: str, profiles: list[str]) -> tuple[tuple[str, ...], ...]:
    """A Node counts its slices and does not say which share a card. Each goes on the first that has room."""
    cards: list[list[str]] = []
    for profile in profiles:
        mig.check_layout(model, [profile])
        card = next((card for card in cards if mig.fits(model, [*card, profile])), None)
        if card is None:
            cards.append(card := [])
        card.append(profile)
    return tuple(map(tuple, cards))
