"""What was looked for and is absent, and what could not be looked at. The two are kept apart."""

from typing import Final

from tenure.survey.estate import Estate
from tenure.survey.readers.slurm_policy import PRIVATE
from tenure.survey.readers.software import API_GROUPS, SYSTEMS
from tenure.survey.records import Outcome, Status

_QUEUE_SYSTEMS: Final = ("kueue", "volcano", "kai", "runai")

# What must be read to answer a question, and the systems without which it need not be.
_NEEDS: Final[tuple[tuple[str, str, tuple[str, ...]], ...]] = (
    ("provisioning.inventory", "Node", ()),
    ("provisioning.inventory", "ResourceSlice", ("dra",)),
    ("provisioning.drivers", "ClusterPolicy", ("gpu-operator",)),
    ("provisioning.scaling", "Deployment", ()),
    ("architecture.scheduler", API_GROUPS, ()),
    ("abstractions.request", "LocalQueue", ("kueue",)),
    ("abstractions.request", "DeviceClass", ("dra",)),
    ("usage.held", "Pod", ()),
    ("usage.held", "ResourceClaim", ("dra",)),
    ("dashboards.tools", "DaemonSet", ()),
    ("quotas.limits", "ResourceQuota", ()),
    ("quotas.limits", "ClusterQueue", ("kueue",)),
    ("quotas.limits", "Volcano Queue", ("volcano",)),
    ("quotas.limits", "KAI Queue", ("kai", "runai", "kai-or-runai")),
    ("quotas.priorities", "PriorityClass", ()),
    ("quotas.fairness", "Kueue's configuration", ("kueue",)),
    ("quotas.fairness", "Volcano's configuration", ("volcano",)),
    ("quotas.fairness", "KAI Queue", ("kai", "runai", "kai-or-runai")),
    ("preemption.conditions", "PriorityClass", ()),
    ("preemption.conditions", "ClusterQueue", ("kueue",)),
    ("preemption.conditions", "Volcano's configuration", ("volcano",)),
    ("preemption.conditions", "KAI Queue", ("kai", "runai", "kai-or-runai")),
    ("partitioning.mig", "Node", ()),
    ("partitioning.sharing", "Node", ()),
)
# An estate need not have these, so they are missed only where a request for them was turned away.
_OPTIONAL: Final = (
    ("provisioning.scaling", "IBM's autoscaler settings"),
    ("dashboards.alerts", "PrometheusRule"),
    ("quotas.limits", "Cohort"),
    ("quotas.priorities", "WorkloadPriorityClass"),
    ("usage.busy", "Prometheus's GPU metrics"),
    ("dashboards.alerts", "Prometheus's rules"),
)
_SLURM_NEEDS: Final = (
    ("provisioning.inventory", "Slurm's nodes"),
    ("quotas.limits", "Slurm's QOSs"),
    ("quotas.limits", "Slurm's associations"),
    ("quotas.priorities", "Slurm's QOSs"),
    ("preemption.conditions", "Slurm's configuration"),
)


def conclude(estate: Estate) -> None:
    _absences(estate)
    kubernetes = {source for _, kind, _ in _NEEDS for source in estate.seen[kind]}
    for question, kind, systems in _NEEDS:
        needed = not systems or bool(estate.software.keys() & set(systems))
        _gap(estate, question, kind, kubernetes if needed else set())
    slurm = {source for _, kind in _SLURM_NEEDS for source in estate.seen[kind]}
    for question, kind in _SLURM_NEEDS:
        _gap(estate, question, kind, slurm)
    for question, kind in _OPTIONAL:
        _gap(estate, question, kind, set())


def _gap(estate: Estate, question: str, kind: str, looked_in: set[str]) -> None:
    """`looked_in` are the sources that would have held it. With none, only a refusal is worth a finding."""
    if estate.searched[kind] or (estate.seen[kind] and kind not in estate.blocked):
        return
    key = f"{question}.unread-" + kind.lower().replace("'s", "").replace(" ", "-")
    what = kind if "'" in kind or kind == API_GROUPS else f"`{kind}` objects"
    if source := estate.blocked.get(kind):
        why = (
            "access was denied" if estate.sources[source].outcome is Outcome.DENIED else "the request failed"
        )
        estate.add(key, f"Could not read {what}: {why}.", [source], Status.UNANSWERED)
    elif looked_in:
        estate.add(key, f"Could not read {what}: not among what was collected.", looked_in, Status.UNANSWERED)


def _absences(estate: Estate) -> None:
    def absent(key: str, text: str, *kinds: str, **details: object) -> None:
        if all(estate.searched[kind] for kind in kinds):
            sources = (source for kind in kinds for source in estate.searched[kind])
            estate.add(key, text, sources, Status.ABSENT, **details)

    def lacks(*systems: str) -> bool:
        return not estate.software.keys() & set(systems)

    undecided = ("kai", "runai") if "kai-or-runai" in estate.software else ()
    if missing := [SYSTEMS[key].name for key in _QUEUE_SYSTEMS if lacks(key) and key not in undecided]:
        absent("architecture.scheduler.not-installed", f"Not installed: {', '.join(missing)}.", API_GROUPS)
    if lacks(*_QUEUE_SYSTEMS, "kai-or-runai", "yunikorn"):
        text = "Kubernetes has no queueing system installed, and by itself has no fair sharing."
        absent("quotas.fairness.kubernetes", text, API_GROUPS, value="no")
    if not estate.has("quotas.limits.kubernetes"):
        absent("quotas.limits.kubernetes", "No ResourceQuota limits GPUs.", "ResourceQuota")
    for system, kind in (("kueue", "ClusterQueue"), ("volcano", "Volcano Queue"), ("kai", "KAI Queue")):
        if not lacks(system) and not estate.has(f"quotas.limits.{system}"):
            absent(f"quotas.limits.{system}", f"No {kind} has GPU quota.", kind)
    if not estate.has("quotas.priorities.kubernetes"):
        absent(
            "quotas.priorities.kubernetes",
            "The only pod priority classes are the cluster's own.",
            "PriorityClass",
        )
    if lacks("cluster-autoscaler", "karpenter"):
        text = "No autoscaler runs in the cluster. A provider may run one outside it."
        absent("provisioning.scaling.kubernetes", text, "Deployment", partial=True)
    if lacks("dcgm"):
        absent("dashboards.tools.dcgm", "No DCGM exporter runs in the cluster.", "DaemonSet", partial=True)
    if not estate.has("quotas.limits.slurm") and not estate.has(PRIVATE):
        absent(
            "quotas.limits.slurm",
            "No Slurm QOS or association limits GPUs.",
            "Slurm's QOSs",
            "Slurm's associations",
        )
