"""Kueue's queues and configuration, in v1beta1 or v1beta2, and MLBatch's use of them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Final

from tenure.formats import devices
from tenure.formats.kubernetes import KubeObject, dig, quantity
from tenure.survey.estate import Estate, Listing, tally
from tenure.survey.masks import code
from tenure.survey.records import Consumer, Layer, Part, Status, Tier

SLACK_QUEUE: Final = "slack-cluster-queue"

_POLICIES, _WORKLOADS = "Kueue policies", "Kueue workloads"
_QUOTAS: Final = Listing(
    id="quotas.limits.kueue",
    text="Kueue admits a job when its queue has quota for it. Queues in one cohort can borrow what is idle.",
    columns=("Queue", "Cohort", "Flavor", "Resource", "Quota", "May borrow", "May lend"),
    feature="GPU quota per queue (Kueue)",
)
_COHORTS: Final = Listing(
    id="quotas.limits.kueue-cohorts",
    text="These cohorts have quota of their own, which is added to their members' and is no cap.",
    columns=("Cohort", "Flavor", "Resource", "Quota"),
)
_PREEMPTION: Final = Listing(
    id="preemption.conditions.kueue-queues",
    text="Whom a waiting job may preempt, by its Kueue queue.",
    columns=("Queue", "In its own queue", "To reclaim lent quota", "In order to borrow"),
    partial=True,
)
_ORDER: Final = Listing(
    id="allocation.placement.kueue",
    text=(
        "A job waits in its Kueue queue, by priority and then age. Once admitted, "
        "a scheduler places its pods."
    ),
    columns=("Queue", "A job that does not fit", "Waiting", "Admitted"),
)
_LOCAL: Final = Listing(
    id="abstractions.request.kueue",
    text="A job names a queue in its namespace with the label `kueue.x-k8s.io/queue-name`.",
    columns=("Namespace", "Local queue", "Cluster queue"),
    parts=(Part(Layer.REQUEST, "Job in a local queue"),),
    partial=True,
)
_PRIORITIES: Final = Listing(
    id="quotas.priorities.kueue",
    text="Kueue orders and preempts jobs by these workload priority classes.",
    columns=("Class", "Value"),
    feature="Job priority classes (Kueue)",
)
_TOPOLOGIES: Final = Listing(
    id="allocation.hosts.kueue-topology",
    text="Kueue can keep a job's pods within one domain of these topologies.",
    columns=("Topology", "Levels, widest first"),
    feature="Topology-aware placement (Kueue)",
)
_FLAVORS: Final = Listing(
    id="allocation.placement.kueue-flavors",
    text="Kueue gives an admitted job a flavor, which keeps its pods to the nodes that have these labels.",
    columns=("Flavor", "Node labels"),
    partial=True,
)
_VICTIMS: Final = {
    "Never": "nobody",
    "LowerPriority": "lower priority",
    "LowerOrNewerEqualPriority": "lower priority, or equal and newer",
    "Any": "any borrower",
}


def _gpu_quotas(spec: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for group in spec.get("resourceGroups") or ():
        for flavor in group["flavors"]:
            yield from (
                (flavor["name"], each) for each in flavor["resources"] if devices.is_gpu(each["name"])
            )


def read_cluster_queue(estate: Estate, queue: KubeObject) -> None:
    spec, mask = queue.body.get("spec") or {}, estate.mask
    if not (quotas := list(_gpu_quotas(spec))):
        return
    name, cohort = mask("queue", queue.name), spec.get("cohortName") or spec.get("cohort")

    def limit(quota: Mapping[str, Any], key: str, unset: str) -> object:
        return "nothing" if not cohort else unset if quota.get(key) is None else quantity(quota[key])

    for flavor, quota in quotas:
        cells = [
            name,
            mask("cohort", cohort) if cohort else "none",
            mask("flavor", flavor),
            code(quota["name"]),
        ]
        limits = [limit(quota, "borrowingLimit", "no limit"), limit(quota, "lendingLimit", "all")]
        estate.row(_QUOTAS, [*cells, quantity(quota["nominalQuota"]), *limits], (name, flavor, quota["name"]))

    policy = spec.get("preemption") or {}
    rules = [
        policy.get("withinClusterQueue"),
        policy.get("reclaimWithinCohort"),
        dig(policy, "borrowWithinCohort", "policy"),
    ]
    estate.row(_PREEMPTION, [name, *(_VICTIMS[rule or "Never"] for rule in rules)])
    estate.deferred[_POLICIES][queue.name] = (
        estate.source.id,
        any(rule not in (None, "Never") for rule in rules),
    )
    stuck = "blocks those behind it" if spec.get("queueingStrategy") == "StrictFIFO" else "may be passed"
    counts = [dig(queue.body, "status", key) for key in ("pendingWorkloads", "admittedWorkloads")]
    estate.row(_ORDER, [name, stuck, *counts], (name, estate.source.id))

    if queue.name == SLACK_QUEUE:  # It belongs to no team: it only lends what failed nodes leave over.
        estate.found("mlbatch", "its slack queue")
    elif whole := [quota for _, quota in quotas if quota["name"] in devices.WHOLE]:
        nominal = int(sum(quantity(each["nominalQuota"]) for each in whole))
        extra = [each.get("borrowingLimit") if cohort else 0 for each in whole]
        cap = None if None in extra else nominal + int(sum(map(quantity, extra)))
        estate.consumers["Kueue", queue.name] = Consumer(
            name=mask.plain("queue", queue.name), system="Kueue", guaranteed=nominal, limit=cap
        )


def read_cohort(estate: Estate, cohort: KubeObject) -> None:
    for flavor, quota in _gpu_quotas(cohort.body.get("spec") or {}):
        names = estate.mask("cohort", cohort.name), estate.mask("flavor", flavor), code(quota["name"])
        estate.row(_COHORTS, [*names, quantity(quota["nominalQuota"])], names)


def read_local_queue(estate: Estate, queue: KubeObject) -> None:
    names = estate.mask("namespace", queue.namespace or "default"), estate.mask("queue", queue.name)
    estate.row(_LOCAL, [*names, estate.mask("queue", queue.body["spec"]["clusterQueue"])], names)


def read_priority(estate: Estate, found: KubeObject) -> None:
    value = int(found.body["value"])
    estate.row(_PRIORITIES, [estate.mask("class", found.name), value])
    estate.tiers["Kueue", found.name] = Tier(
        name=estate.mask.plain("class", found.name), system="Kueue", priority=value
    )


def read_flavor(estate: Estate, flavor: KubeObject) -> None:
    labels = sorted((dig(flavor.body, "spec", "nodeLabels") or {}).items())
    selects = ", ".join(estate.mask("label", f"{key}={value}") for key, value in labels)
    estate.row(_FLAVORS, [estate.mask("flavor", flavor.name), selects or "any node"])


def read_topology(estate: Estate, found: KubeObject) -> None:
    levels = ", ".join(estate.mask("label", each["nodeLabel"]) for each in found.body["spec"]["levels"])
    estate.row(_TOPOLOGIES, [estate.mask("topology", found.name), levels])


def read_workload(estate: Estate, workload: KubeObject) -> None:
    conditions = dig(workload.body, "status", "conditions") or ()
    reason = next(
        (
            str(each.get("reason"))
            for each in conditions
            if each["type"] == "Preempted" and each.get("status") in ("True", True)
        ),
        None,
    )
    estate.deferred[_WORKLOADS][workload.namespace, workload.name] = estate.source.id, reason


def read_configuration(estate: Estate, configuration: Mapping[str, Any]) -> None:
    """v1beta1 has a switch for fair sharing. In v1beta2 the section's presence is the switch."""
    estate.saw("Kueue's configuration")
    estate.found("kueue", "its configuration")
    section, old = configuration.get("fairSharing"), str(configuration.get("apiVersion")).endswith("v1beta1")
    if section is not None and section.get("enable", not old):
        text = "Kueue's fair sharing is on: the queue that has borrowed least, for its weight, goes first."
        estate.add("quotas.fairness.kueue", text, value="yes", feature="Weighted fair sharing (Kueue)")
    elif configuration.get("admissionFairSharing"):
        text = "Kueue admits first from the local queue that has used least of late."
        estate.add("quotas.fairness.kueue", text, value="yes", feature="Fair admission by past use (Kueue)")
    else:
        estate.add("quotas.fairness.kueue", "Kueue's fair sharing is off.", status=Status.ABSENT, value="no")


def conclude(estate: Estate) -> None:
    if policies := list(estate.deferred[_POLICIES].values()):
        sources, able = [source for source, _ in policies], sum(may for _, may in policies)
        if able:
            text = f"Kueue preemption is on in {able} of {len(policies)} GPU queues."
            estate.add(
                "preemption.conditions.kueue",
                text,
                sources,
                value="yes",
                feature="Preemption by queue policy (Kueue)",
            )
        else:
            text = "No Kueue GPU queue that was read may preempt, so quota that is lent is not taken back."
            estate.add("preemption.conditions.kueue", text, sources, Status.ABSENT, value="no")
    if workloads := list(estate.deferred[_WORKLOADS].values()):
        reasons = Counter(code(reason) for _, reason in workloads if reason)
        text = (
            f"Of the Kueue workloads still stored ({len(workloads):,}), {reasons.total():,} stand preempted"
        )
        text += f": {tally(reasons, 'workload')}." if reasons else "."
        estate.add("preemption.terms.kueue", text, (source for source, _ in workloads), partial=True)
