"""What an import needs of Kueue's objects, v1beta1 or v1beta2, and of the cluster's Nodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, Final, TypeAlias

import msgspec
from msgspec import Struct

from tenure.formats.kubernetes import KubeObject, quantity, read_objects
from tenure.formats.spelling import quoted
from tenure.formats.text import MIB, read_text
from tenure.model.errors import InputError, Problem

MAX_DUMP_BYTES: Final = 512 * MIB

_GROUP: Final = "kueue.x-k8s.io"
_VERSIONS: Final = ("v1alpha1", "v1beta1", "v1beta2")
"""Cohort and Topology began as v1alpha1, with the same fields."""

Label: TypeAlias = str | int | bool


class Quantity(Decimal):
    pass


class _Part(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Quota(_Part, frozen=True):
    name: str
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    """None is no limit, as for lending."""
    lending_limit: Quantity | None = None


class _FlavorQuotas(_Part, frozen=True):
    name: str
    resources: tuple[Quota, ...] = ()


class _ResourceGroup(_Part, frozen=True):
    flavors: tuple[_FlavorQuotas, ...] = ()


class _FairSharing(_Part, frozen=True):
    weight: Quantity = Quantity(1)


class Holder(_Part, frozen=True):
    """A ClusterQueue or a Cohort."""

    resource_groups: tuple[_ResourceGroup, ...] = ()
    fair_sharing: _FairSharing = _FairSharing()

    def quotas(self) -> Iterator[tuple[str, Quota]]:
        """Each with its flavor."""
        for group in self.resource_groups:
            for flavor in group.flavors:
                yield from ((flavor.name, quota) for quota in flavor.resources)


class _Preemption(_Part, frozen=True):
    within_cluster_queue: str = "Never"
    reclaim_within_cohort: str = "Never"


class ClusterQueue(Holder, frozen=True):
    cohort_name: str = ""
    cohort: str = ""
    """v1beta1's name for `cohort_name`."""
    preemption: _Preemption = _Preemption()
    queueing_strategy: str = "BestEffortFIFO"
    stop_policy: str = "None"
    namespace_selector: Any = None
    admission_checks: Any = None
    admission_checks_strategy: Any = None

    @property
    def member_of(self) -> str:
        return self.cohort_name or self.cohort


class Cohort(Holder, frozen=True):
    parent_name: str = ""
    parent: str = ""
    """v1alpha1's name for `parent_name`."""


class Flavor(_Part, frozen=True):
    node_labels: dict[str, Label] = {}
    node_taints: Any = None
    topology_name: str = ""


class _Level(_Part, frozen=True):
    node_label: str


class Topology(_Part, frozen=True):
    levels: tuple[_Level, ...]


class _Priority(_Part, frozen=True):
    value: int


class _Metadata(_Part, frozen=True):
    labels: dict[str, Label] = {}


class _Status(_Part, frozen=True):
    allocatable: dict[str, Quantity] = {}
    capacity: dict[str, Quantity] = {}


class KubeNode(_Part, frozen=True):
    metadata: _Metadata
    status: _Status = _Status()

    @property
    def resources(self) -> dict[str, Quantity]:
        return self.status.allocatable or self.status.capacity


class Cluster(Struct, frozen=True):
    queues: dict[str, ClusterQueue]
    cohorts: dict[str, Cohort]
    flavors: dict[str, Flavor]
    topologies: dict[str, Topology]
    priorities: dict[str, int]
    nodes: dict[str, KubeNode]


_KINDS: Final[dict[tuple[str, str], type[_Part]]] = {
    (_GROUP, "ClusterQueue"): ClusterQueue,
    (_GROUP, "Cohort"): Cohort,
    (_GROUP, "ResourceFlavor"): Flavor,
    (_GROUP, "Topology"): Topology,
    (_GROUP, "WorkloadPriorityClass"): _Priority,
    ("", "Node"): KubeNode,
}
_WITHOUT_SPEC: Final = (_Priority, KubeNode)


def texts(labels: dict[str, Label]) -> dict[str, str]:
    """A manifest written by hand may leave `true` or `8` unquoted."""
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in labels.items()
    }


def read_cluster(paths: Iterable[Path]) -> Cluster:
    """From files and folders of manifests or kubectl's output. Other kinds of object are passed over."""
    found: defaultdict[type[_Part], dict[str, Any]] = defaultdict(dict)
    problems: list[Problem] = []
    for file in _files(paths):
        try:
            for each in read_objects(read_text(file, limit_bytes=MAX_DUMP_BYTES).encode(), str(file)):
                if (kind := _KINDS.get((each.group, each.kind))) and (cause := _add(each, kind, found[kind])):
                    problems.append(
                        Problem(f"{each.kind} {quoted(each.name)} {cause}", None, str(file), each.line)
                    )
        except InputError as error:
            problems.extend(error.problems)
    if problems:
        raise InputError(problems)
    priorities = {name: each.value for name, each in found[_Priority].items()}
    return Cluster(
        found[ClusterQueue], found[Cohort], found[Flavor], found[Topology], priorities, found[KubeNode]
    )


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            inside = (each for each in path.rglob("*") if each.suffix.lower() in (".yaml", ".yml", ".json"))
            yield from sorted(each for each in inside if each.is_file() and not each.name.startswith("."))
        else:
            yield path


def _add(each: KubeObject, kind: type[_Part], known: dict[str, Any]) -> str | None:
    """Says what is wrong with the object, if anything."""
    version = str(each.body.get("apiVersion", "")).rpartition("/")[2]
    if each.group and version and version not in _VERSIONS:
        return f"is of API version {quoted(version)}; only {', '.join(_VERSIONS)} are known"
    if not each.name or not all(letter.isalnum() or letter in "-._" for letter in each.name):
        return "has no valid name"
    body = each.body if kind in _WITHOUT_SPEC else each.body.get("spec") or {}
    try:
        read = msgspec.convert(_without_nulls(body), kind, dec_hook=_quantity)
    except msgspec.ValidationError as error:
        return f"cannot be read: {error}".replace("`$", "`" if kind in _WITHOUT_SPEC else "`spec")
    if known.setdefault(each.name, read) != read:
        return "is given twice, and the two differ"
    return None


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _quantity(kind: type, value: object) -> Quantity:
    if (amount := quantity(value)) < 0:
        raise ValueError(f"{amount} is negative")
    return Quantity(amount)
