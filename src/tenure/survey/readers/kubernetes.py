"""Kubernetes objects, from a dump or from the API server, each sent to its reader. Secrets go to none."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Final
from unicodedata import normalize

from msgspec import Struct

from tenure.formats.kubernetes import Entry, KubeObject, ListEnd, Other, dig, read_entries
from tenure.model.errors import InputError
from tenure.report.words import count
from tenure.survey.estate import MALFORMED, Estate
from tenure.survey.readers import documents, dra, kueue, nodes, pods, policies, schedulers, software
from tenure.survey.records import Outcome

Reader = Callable[[Estate, KubeObject], None]


class Kind(Struct, frozen=True):
    group: str
    kind: str
    plural: str
    read: Reader
    owner: str = ""
    """Tells it from another group's kind of the same name."""

    @property
    def name(self) -> str:
        return f"{self.owner} {self.kind}".strip()


def _node(estate: Estate, node: KubeObject) -> None:
    nodes.read_node(estate, node.name, node.body)


def _controller(estate: Estate, found: KubeObject) -> None:
    software.note_pod_spec(estate, dig(found.body, "spec", "template", "spec") or {})


def _dashboard(estate: Estate, found: KubeObject) -> None:
    policies.read_dashboard(estate, found.name, found.body.get("spec"))


def _definition(estate: Estate, found: KubeObject) -> None:
    software.note_group(estate, found.name.partition(".")[2])


def _config_map(estate: Estate, found: KubeObject) -> None:
    """Known by what an entry holds, since installers name these as they like. Nothing else in one is kept."""
    for key, text in (found.body.get("data") or {}).items():
        if key == "workerPoolsConfig.json":
            policies.read_ibm_autoscaler(estate, text)
        elif "DCGM_FI_" in text and '"panels"' in text:
            policies.read_dashboard(estate, key, text)
        elif re.search(r"config\.kueue\.x-k8s\.io|^\s*(actions|sharing):", text, re.MULTILINE):
            with suppress(InputError):
                for entry in read_entries(text.encode(errors="replace"), key):
                    if not isinstance(entry, ListEnd):
                        documents.read_settings(
                            estate, key, entry.value if isinstance(entry, Other) else entry.body
                        )


_KUEUE, _DRA, _PROMETHEUS = "kueue.x-k8s.io", "resource.k8s.io", "monitoring.coreos.com"

KINDS: Final = (
    Kind("", "Node", "nodes", _node),
    Kind("", "Pod", "pods", pods.read_pod),
    Kind("", "Namespace", "namespaces", policies.read_namespace),
    Kind("", "ResourceQuota", "resourcequotas", policies.read_quota),
    Kind("apps", "Deployment", "deployments", _controller),
    Kind("apps", "DaemonSet", "daemonsets", _controller),
    Kind("scheduling.k8s.io", "PriorityClass", "priorityclasses", policies.read_priority_class),
    Kind(_DRA, "ResourceSlice", "resourceslices", dra.read_slice),
    Kind(_DRA, "DeviceClass", "deviceclasses", dra.read_class),
    Kind(_DRA, "ResourceClaim", "resourceclaims", dra.read_claim),
    Kind("nvidia.com", "ClusterPolicy", "clusterpolicies", policies.read_cluster_policy),
    Kind(_KUEUE, "ClusterQueue", "clusterqueues", kueue.read_cluster_queue),
    Kind(_KUEUE, "LocalQueue", "localqueues", kueue.read_local_queue),
    Kind(_KUEUE, "ResourceFlavor", "resourceflavors", kueue.read_flavor),
    Kind(_KUEUE, "Cohort", "cohorts", kueue.read_cohort),
    Kind(_KUEUE, "WorkloadPriorityClass", "workloadpriorityclasses", kueue.read_priority),
    Kind(_KUEUE, "Topology", "topologies", kueue.read_topology),
    Kind(_KUEUE, "Workload", "workloads", kueue.read_workload),
    Kind("scheduling.volcano.sh", "Queue", "queues", schedulers.read_volcano_queue, "Volcano"),
    Kind("scheduling.run.ai", "Queue", "queues", schedulers.read_kai_queue, "KAI"),
    Kind("run.ai", "Project", "projects", schedulers.read_runai_project, "Run:ai"),
    Kind(_PROMETHEUS, "ServiceMonitor", "servicemonitors", policies.read_service_monitor),
    Kind(_PROMETHEUS, "PrometheusRule", "prometheusrules", policies.read_prometheus_rule),
    Kind("grafana.integreatly.org", "GrafanaDashboard", "grafanadashboards", _dashboard),
)
"""What is asked of a live cluster."""

CONFIG_MAP: Final = Kind("", "ConfigMap", "configmaps", _config_map)
_DEFINITION: Final = Kind("apiextensions.k8s.io", "CustomResourceDefinition", "", _definition)
_BY_KEY: Final = {
    (each.group, each.kind.lower()): each
    for each in (*KINDS, CONFIG_MAP, _DEFINITION, Kind("apps", "StatefulSet", "", _controller))
}


def _known(group: str, kind: str) -> Kind | None:
    """A kind that was retyped by hand is not passed over as some other kind."""
    return _BY_KEY.get((group, normalize("NFKC", kind).lower().strip(" .")))


class Contents:
    """Reads one source's entries, and then says what it held."""

    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self.held: Counter[str] = Counter()
        self._namespaces: defaultdict[Kind, set[str | None]] = defaultdict(set)
        self._malformed = self._unknown = self._secrets = 0

    def read(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            try:
                self._take(entry)
            except MALFORMED:
                self._malformed += 1

    def _take(self, entry: Entry) -> None:
        if isinstance(entry, ListEnd):
            self._end(entry)
        elif isinstance(entry, Other):
            self._other(entry.value)
        elif entry.kind == "Secret" or (entry.kind == "Config" and not entry.group):
            self._secrets += 1
        elif entry.group == "config.kueue.x-k8s.io":
            self._other(entry.body)
        else:
            software.note_group(self._estate, entry.group)
            kind = _known(entry.group, entry.kind)
            self.held[kind.name if kind else "other Kubernetes object"] += 1
            if kind:
                kind.read(self._estate, entry)
                self._estate.saw(kind.name)
                if entry.listed:
                    self._namespaces[kind].add(entry.namespace)

    def _other(self, value: Any) -> None:
        if held := documents.read_document(self._estate, value):
            self.held[held] += 1
        else:
            self._unknown += 1

    def _end(self, end: ListEnd) -> None:
        """A list shows that there are no others only if it was not taken from one namespace."""
        if not self._namespaces and not self._unknown:
            self.held["empty list"] += not self.held
            if kind := _known(end.group, end.kind):
                self._namespaces[kind] = {None}
        for kind, namespaces in self._namespaces.items():
            if not self._malformed and (len(namespaces) > 1 or None in namespaces):
                self._estate.saw(software.API_GROUPS if kind is _DEFINITION else kind.name, all_of_them=True)
        self._namespaces.clear()

    @property
    def recognised(self) -> bool:
        return bool(+self.held or self._secrets)

    @property
    def whole(self) -> bool:
        return not (self._malformed or self._unknown)

    def describe(self) -> None:
        estate = self._estate
        estate.source.holds = ", ".join(
            count(n, kind, _plural(kind)) for kind, n in (+self.held).most_common()
        )
        if self._secrets:
            outcome = Outcome.READ if +self.held else Outcome.SKIPPED
            estate.mark(outcome, f"credentials were passed over unread ({count(self._secrets, 'object')})")
        if self._malformed:
            estate.mark(Outcome.PARTIAL, f"{count(self._malformed, 'object')} had fields of the wrong shape")
        if self._unknown:
            estate.mark(Outcome.PARTIAL, f"{count(self._unknown, 'document')} in it went unrecognised")


def _plural(kind: str) -> str:
    return f"{kind}es" if kind.endswith("s") else f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"


def conclude(estate: Estate) -> None:
    for reader in (dra, kueue, schedulers, policies, software):
        reader.conclude(estate)
