"""What Slurm's settings, QOSs and associations say about sharing."""

import re
from collections.abc import Mapping
from typing import Final

from tenure.survey.estate import Estate, Listing
from tenure.survey.masks import code
from tenure.survey.readers.slurm_nodes import gpus_in_tres
from tenure.survey.records import Consumer, Layer, Part, Status, Tier

Fields = Mapping[str, str]

PRIVATE: Final = "dashboards.audience.slurm"

_QOS: Final = Listing(
    id="quotas.priorities.slurm-qos",
    text="A Slurm job runs under a QOS, which sets its priority and whom it may preempt.",
    columns=("QOS", "Priority", "May preempt", "When preempted"),
    feature="Priority by QOS (Slurm)",
    parts=(Part(Layer.ADMISSION, "Slurm accounts and QOS"),),
)
_GRACE: Final = Listing(
    id="preemption.notice.slurm",
    text=(
        "A preempted Slurm job runs on for its QOS's grace time. A batch script hears of it only if it asked "
        "for a signal or runs a step."
    ),
    columns=("QOS", "Grace time"),
)
_LIMITS: Final = Listing(
    id="quotas.limits.slurm",
    text="Slurm has these limits on GPUs.",
    columns=("Applies to", "Limit", "GPUs"),
    feature="GPU limits by account or QOS (Slurm)",
)
_LIMIT_NAMES: Final = {
    "grptres": "in all",
    "maxtres": "per job",
    "maxtrespernode": "per node",
    "maxtrespu": "per user",
    "maxtrespa": "per account",
    "grptresmins": "GPU-minutes in all",
}
_UNSET: Final = ("", "(null)", "none", "n/a")
_FACTORS: Final = ("Age", "Assoc", "FairShare", "JobSize", "Partition", "QOS")


def read_settings(estate: Estate, settings: Fields, *, whole: bool) -> None:
    """A setting that is not given has Slurm's default, but only if the `whole` configuration was seen."""

    def given(key: str, default: str = "") -> str:
        value = settings.get(key, default if whole else "").lower()
        return "" if value in _UNSET else value

    estate.saw("Slurm's configuration")
    text = "Slurm schedules the jobs."
    estate.add(
        "architecture.scheduler.slurm",
        text,
        parts=(Part(Layer.PLACEMENT, "Slurm"),),
        feature="Batch queueing (Slurm)",
    )
    if version := re.match(r"[\d.]+", given("slurm_version")):
        estate.add("architecture.platform.slurm", f"The controller runs Slurm {version[0]}.")
    if order := given("schedulertype", "sched/backfill"):
        passing = (
            "a later job may start early if it delays none" if "backfill" in order else "none passes another"
        )
        estate.add(
            "allocation.placement.slurm", f"Slurm starts waiting jobs in order of priority; {passing}."
        )
    if given("topologyplugin") in ("topology/tree", "topology/block"):
        text = f"Slurm prefers nodes that are close together ({code(given('topologyplugin'))})."
        estate.add("allocation.hosts.slurm", text, feature="Topology-aware placement (Slurm)")
    if given("privatedata"):
        text = "Slurm hides some of its records from ordinary users (`PrivateData`)."
        estate.add(PRIVATE, text, partial=True)
    if given("resumeprogram"):
        estate.add("provisioning.scaling.slurm", "Slurm starts and stops nodes on demand.", value="yes")
    if given("healthcheckprogram"):
        estate.add("dashboards.alerts.slurm", "Slurm runs a health check on its nodes.", partial=True)

    kind, mode = given("preempttype", "preempt/none"), given("preemptmode", "off")
    if kind and kind != "preempt/none" and mode != "off":
        by = "QOS" if kind == "preempt/qos" else "partition priority"
        text = (
            f"Slurm preempts by {by}. Unless overridden, "
            f"the mode is {code(','.join(sorted(mode.upper().split(','))))}."
        )
        estate.add("preemption.conditions.slurm", text, value="yes", feature=f"Preemption by {by} (Slurm)")
    elif whole:
        estate.add(
            "preemption.conditions.slurm", "Slurm's preemption is off.", status=Status.ABSENT, value="no"
        )
    if whole:
        _priorities(estate, settings)
        _accounting(estate, given("accountingstoragetype"), given("accountingstoragetres"))


def _priorities(estate: Estate, settings: Fields) -> None:
    weights = {name: int(settings.get(f"priorityweight{name.lower()}") or 0) for name in _FACTORS}
    if settings.get("prioritytype", "").lower() == "priority/basic":
        weights = {}
    used = ", ".join(f"{name} {weight:,}" for name, weight in weights.items() if weight)
    text = (
        f"A Slurm job's priority is a weighted sum: {used}."
        if used
        else "Slurm weighs no factor in a job's priority."
    )
    estate.add("quotas.priorities.slurm", text)
    if weights.get("FairShare"):
        text = "Slurm lowers the priority of accounts that have used more than their share."
        estate.add("quotas.fairness.slurm", text, value="yes", feature="Fair share by past use (Slurm)")
    else:
        text = "Fair share has no weight in a Slurm job's priority."
        estate.add("quotas.fairness.slurm", text, status=Status.ABSENT, value="no")


def _accounting(estate: Estate, storage: str, tracked: str) -> None:
    key = "usage.held.slurm-accounting"
    if "slurmdbd" in storage and "gres/gpu" in tracked:
        parts = (Part(Layer.MONITORING, "Slurm accounting"),)
        estate.add(
            key,
            "Slurm's accounting records the GPUs of every job.",
            feature="GPU use recorded per job (Slurm)",
            parts=parts,
        )
    else:
        text = (
            "Slurm's accounting does not record GPUs: that takes slurmdbd, "
            "and `gres/gpu` in `AccountingStorageTRES`."
        )
        estate.add(key, text, status=Status.ABSENT)


def read_qos(estate: Estate, row: Fields) -> None:
    name, mask = estate.mask("qos", row["name"]), estate.mask
    victims = ", ".join(mask("qos", each) for each in row.get("preempt", "").split(",") if each) or "nobody"
    mode = {"cluster": "as the cluster says"}.get(row.get("preemptmode", ""), row.get("preemptmode"))
    priority = int(row.get("priority") or 0)
    estate.row(_QOS, [name, priority, victims if "preempt" in row else None, mode])
    grace = row.get("gracetime", "")
    if grace.strip("0:"):
        estate.row(_GRACE, [name, grace])
    note = f"a grace time of {grace} is configured" if grace.strip("0:") else ""
    estate.tiers["Slurm", row["name"]] = Tier(
        name=mask.plain("qos", row["name"]), system="Slurm", priority=priority, note=note
    )
    _limits(estate, f"QOS {name}", row, "Slurm's QOSs")


def read_association(estate: Estate, row: Fields) -> None:
    account, user = row["account"], row.get("user")
    who = f"account {estate.mask('account', account)}"
    _limits(
        estate, f"user {estate.mask('user', user)} in {who}" if user else who, row, "Slurm's associations"
    )
    if not user and account != "root":
        limit = gpus_in_tres(row.get("grptres", ""))
        estate.consumers["Slurm", account] = Consumer(
            name=estate.mask.plain("account", account), system="Slurm", limit=limit
        )


def _limits(estate: Estate, who: str, row: Fields, kind: str) -> None:
    # Fixed-width output cuts a long value short and ends it with a plus.
    legible = "grptres" in row and not any(row.get(key, "").endswith("+") for key in _LIMIT_NAMES)
    estate.saw(kind, all_of_them=legible)
    if not legible and estate.source.id in estate.searched[kind]:
        estate.searched[kind].remove(estate.source.id)
    for key, meaning in _LIMIT_NAMES.items():
        if not row.get(key, "").endswith("+") and (gpus := gpus_in_tres(row.get(key, ""))) is not None:
            estate.row(_LIMITS, [who, meaning, gpus], (who, row.get("partition"), key))
