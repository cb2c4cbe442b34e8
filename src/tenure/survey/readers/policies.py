"""Kubernetes' own quotas and priorities, and the settings of the GPU Operator and what runs beside it."""

import json
from collections.abc import Mapping
from typing import Any, Final

from tenure.formats import devices
from tenure.formats.kubernetes import KubeObject, dig, quantity
from tenure.survey.estate import Estate, Listing
from tenure.survey.masks import code
from tenure.survey.records import Consumer, Layer, Part, Status, Tier

PLUGIN_CONFIGS: Final = "device plugin ConfigMaps"

_CLASSES: Final = "priority classes"
_BUILT_IN: Final = ("system-", "openshift-", "ibm-app-cluster-critical")
_QUOTAS: Final = Listing(
    id="quotas.limits.kubernetes",
    text="A ResourceQuota caps what a namespace may ask for. A pod over it is refused, not queued.",
    columns=("Namespace", "Resource", "Limit"),
    feature="GPU limits per namespace (ResourceQuota)",
    parts=(Part(Layer.ADMISSION, "ResourceQuota"),),
)
_PRIORITIES: Final = Listing(
    id="quotas.priorities.kubernetes",
    text="Pods take their priority from these classes. The cluster's own classes are left out.",
    columns=("Class", "Value", "Default", "May preempt"),
    feature="Pod priority classes",
    parts=(Part(Layer.ADMISSION, "Priority classes"),),
)
_IBM_POOLS: Final = Listing(
    id="provisioning.scaling.ibm-pools",
    text="IBM Cloud's autoscaler add-on has these settings. Sizes are workers per zone.",
    columns=("Worker pool", "Autoscaled", "Least", "Most"),
)
_SHARING: Final = Listing(
    id="partitioning.sharing.plugin-settings",
    text="The NVIDIA device plugin has these sharing settings. Nodes' labels show where one is in force.",
    columns=("Setting", "Method", "Resource", "Replicas"),
    partial=True,
)
_BOARDS: Final = Listing(
    id="dashboards.tools.grafana-boards",
    text="These Grafana dashboards show GPU metrics.",
    columns=("Dashboard",),
    feature="GPU dashboards in Grafana",
    parts=(Part(Layer.MONITORING, "Grafana"),),
)
_ALERTS: Final = Listing(
    id="dashboards.alerts.prometheus",
    text="These Prometheus alerts watch GPU metrics.",
    columns=("Alert",),
    feature="Alerts on GPU metrics",
    parts=(Part(Layer.MONITORING, "GPU alerts"),),
)


def read_quota(estate: Estate, quota: KubeObject) -> None:
    namespace = quota.namespace or "default"
    for key, amount in (dig(quota.body, "spec", "hard") or {}).items():
        resource = key.removeprefix("requests.").removeprefix("limits.")
        if devices.is_gpu(resource):
            cells = [estate.mask("namespace", namespace), code(key), quantity(amount)]
            estate.row(_QUOTAS, cells, (namespace, quota.name, key))
        scoped = dig(quota.body, "spec", "scopes") or dig(quota.body, "spec", "scopeSelector")
        if resource in devices.WHOLE and not scoped:
            other = estate.consumers.get(("ResourceQuota", namespace))
            limit = min(int(quantity(amount)), other.limit or 0) if other else int(quantity(amount))
            estate.consumers["ResourceQuota", namespace] = Consumer(
                name=estate.mask.plain("namespace", namespace), system="ResourceQuota", limit=limit
            )


def read_priority_class(estate: Estate, found: KubeObject) -> None:
    if found.name.startswith(_BUILT_IN):
        return
    value, default = int(found.body.get("value", 0)), found.body.get("globalDefault") is True
    preempts = found.body.get("preemptionPolicy") != "Never"
    estate.row(_PRIORITIES, [estate.mask("class", found.name), value, _yes(default), _yes(preempts)])
    estate.deferred[_CLASSES][found.name] = value, default, preempts
    name = estate.mask.plain("class", found.name)
    estate.tiers["Kubernetes", found.name] = Tier(name=name, system="Kubernetes", priority=value)


def read_namespace(estate: Estate, namespace: KubeObject) -> None:
    labels = dig(namespace.body, "metadata", "labels") or {}
    if "mlbatch-team-namespace" in labels:
        estate.found("mlbatch", "its label on team namespaces")


def read_cluster_policy(estate: Estate, policy: KubeObject) -> None:
    spec = policy.body.get("spec") or {}
    estate.found("gpu-operator", "its ClusterPolicy")
    does = "does not install" if dig(spec, "driver", "enabled") is False else "installs"
    parts = {
        "migManager": "the MIG manager",
        "dcgmExporter": "the DCGM exporter",
        "devicePlugin": "the device plugin",
    }
    runs = [name for key, name in parts.items() if key in spec and dig(spec, key, "enabled") is not False]
    text = f"The GPU Operator {does} the driver." + (f" It runs {', '.join(runs)}." if runs else "")
    estate.add("provisioning.drivers.cluster-policy", text)
    if name := dig(spec, "devicePlugin", "config", "name"):
        estate.deferred[PLUGIN_CONFIGS][str(name)] = True


def read_plugin_settings(estate: Estate, name: str, settings: Mapping[str, Any]) -> None:
    for key, method in (("timeSlicing", "time-slicing"), ("mps", "MPS")):
        for each in dig(settings, "sharing", key, "resources") or ():
            names = estate.mask("setting", name), method, code(each["name"])
            estate.row(_SHARING, [*names, int(each["replicas"])], names)


def read_ibm_autoscaler(estate: Estate, text: str) -> None:
    for pool in json.loads(text):
        cells = [_yes(pool.get("enabled") is True), int(pool["minSize"]), int(pool["maxSize"])]
        estate.row(_IBM_POOLS, [estate.mask("pool", pool["name"]), *cells])


def read_dashboard(estate: Estate, title: str, content: object) -> None:
    if "DCGM_FI_" in str(content) or dig(content, "grafanaCom", "id") == 12239:
        estate.row(_BOARDS, [estate.mask("dashboard", title)])


def read_alert(estate: Estate, name: object, expression: object) -> None:
    if name and "DCGM_" in str(expression):
        estate.row(_ALERTS, [estate.mask("alert", name)])


def read_prometheus_rule(estate: Estate, found: KubeObject) -> None:
    for group in dig(found.body, "spec", "groups") or ():
        for rule in group.get("rules") or ():
            read_alert(estate, rule.get("alert"), rule.get("expr"))


def read_service_monitor(estate: Estate, monitor: KubeObject) -> None:
    if "dcgm" in monitor.name:
        estate.found("dcgm", "a ServiceMonitor for it")


def _yes(flag: bool) -> str:
    return "yes" if flag else "no"


def conclude(estate: Estate) -> None:
    classes = list(estate.deferred[_CLASSES].values())
    unclassed = next((value for value, default, _ in classes if default), 0)
    lowest = min([unclassed, *(value for value, _, _ in classes)])
    if any(preempts and value > lowest for value, _, preempts in classes) or lowest < unclassed:
        text = (
            "A pending pod that fits on no node can evict pods of lower priority, "
            "unless its class forbids it."
        )
        feature = "Preemption of lower-priority pods"
        estate.add(
            "preemption.conditions.kubernetes",
            text,
            estate.seen["PriorityClass"],
            value="yes",
            feature=feature,
        )
    elif sources := estate.searched.get("PriorityClass"):
        text = "No priority class lets one user's pod evict another's."
        estate.add("preemption.conditions.kubernetes", text, sources, Status.ABSENT, value="no")
