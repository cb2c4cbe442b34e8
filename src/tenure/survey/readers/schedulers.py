"""The queues and configuration of Volcano, KAI Scheduler and Run:ai."""

from collections.abc import Mapping
from typing import Any, Final

from tenure.formats import devices
from tenure.formats.kubernetes import KubeObject, dig, quantity
from tenure.survey.estate import Estate, Listing
from tenure.survey.masks import code
from tenure.survey.records import Consumer, Layer, Part, Status

_PARENTS: Final = "parent queues"
_VOLCANO: Final = Listing(
    id="quotas.limits.volcano",
    text="Volcano shares the cluster among these queues.",
    columns=("Queue", "Parent", "Guaranteed", "Deserved", "Limit", "Weight", "Can be reclaimed from"),
    feature="Queues with guarantees and limits (Volcano)",
    parts=(Part(Layer.ADMISSION, "Volcano queues"),),
)
_KAI: Final = Listing(
    id="quotas.limits.kai",
    text="Each KAI or Run:ai queue has a GPU quota, and may go over it up to a limit.",
    columns=("Queue", "Parent", "Quota", "Limit", "Over-quota weight", "Protected run time"),
    feature="A tree of queues with quota and limits (KAI or Run:ai)",
    parts=(Part(Layer.ADMISSION, "KAI or Run:ai queues"),),
)
_PROJECTS: Final = Listing(
    id="abstractions.request.runai",
    text="Users submit to a Run:ai project, which is a namespace.",
    columns=("Project",),
    parts=(Part(Layer.REQUEST, "Run:ai project"),),
    partial=True,
)


def read_volcano_queue(estate: Estate, queue: KubeObject) -> None:
    spec = queue.body.get("spec") or {}
    amounts = [dig(spec, "guarantee", "resource"), spec.get("deserved"), spec.get("capability")]
    gpus = [
        {key: quantity(value) for key, value in (each or {}).items() if devices.is_gpu(key)}
        for each in amounts
    ]
    cells = [", ".join(f"{count} {code(key)}" for key, count in each.items()) or "none" for each in gpus]
    reclaimable = "yes" if spec.get("reclaimable", True) else "no"
    parent = _parent(estate, "Volcano", spec.get("parent"))
    estate.row(
        _VOLCANO, [estate.mask("queue", queue.name), parent, *cells, int(spec.get("weight", 1)), reclaimable]
    )
    guaranteed, _, limit = (
        next((int(each[key]) for key in each if key in devices.WHOLE), None) for each in gpus
    )
    if queue.name != "root":
        _consumer(estate, "Volcano", queue.name, guaranteed, limit)


def read_volcano_configuration(estate: Estate, configuration: Mapping[str, Any]) -> None:
    actions = [each.strip() for each in str(configuration["actions"]).split(",")]
    plugins = [plugin["name"] for tier in configuration.get("tiers") or () for plugin in tier["plugins"]]
    estate.saw("Volcano's configuration")
    estate.found("volcano", "its configuration")
    steps, using = (", ".join(map(code, each)) or "none" for each in (actions, plugins))
    estate.add("allocation.placement.volcano", f"Each Volcano cycle runs {steps}. Its plugins: {using}.")
    if evicting := [code(each) for each in actions if "preempt" in each or "reclaim" in each]:
        text = f"Volcano evicts running jobs: its actions include {' and '.join(evicting)}."
        estate.add(
            "preemption.conditions.volcano", text, value="yes", feature="Preemption or reclaim (Volcano)"
        )
    else:
        text = "Volcano has no preempt or reclaim action, so it evicts nothing."
        estate.add("preemption.conditions.volcano", text, status=Status.ABSENT, value="no")
    if fair := [code(each) for each in plugins if each in ("drf", "proportion", "capacity")]:
        text = f"Volcano shares GPUs out with {' and '.join(fair)}."
        estate.add(
            "quotas.fairness.volcano", text, value="yes", feature="Fair shares between queues (Volcano)"
        )
    else:
        estate.add(
            "quotas.fairness.volcano", "Volcano runs no fairness plugin.", status=Status.ABSENT, value="no"
        )


def read_kai_queue(estate: Estate, queue: KubeObject) -> None:
    spec = queue.body.get("spec") or {}
    gpu = dig(spec, "resources", "gpu") or {}
    quota, limit, weight = (quantity(gpu.get(key, 0)) for key in ("quota", "limit", "overQuotaWeight"))
    protected = [
        f"{code(spec[key])} from {key[:7]}"
        for key in ("preemptMinRuntime", "reclaimMinRuntime")
        if spec.get(key)
    ]
    cells = ["no limit" if each < 0 else each for each in (quota, limit)]
    parent = _parent(estate, "KAI", spec.get("parentQueue"))
    estate.row(
        _KAI, [estate.mask("queue", queue.name), parent, *cells, weight, ", ".join(protected) or "none"]
    )
    # A limit that is left out has meant different things in different releases, so it gives no cap.
    _consumer(
        estate,
        "KAI",
        queue.name,
        int(quota) if quota >= 0 else None,
        -int(-limit // 1) if limit > 0 else None,
    )
    if weight > 0:
        text = "GPUs that no queue's quota needs are shared out by the queues' over-quota weights."
        estate.add(
            "quotas.fairness.kai", text, value="yes", feature="Spare GPUs shared by weight (KAI or Run:ai)"
        )
    if spec.get("parentQueue") or gpu:
        text = (
            "KAI or Run:ai queues are in use. By that scheduler's defaults, "
            "work of priority below 100 can be "
            "preempted, and gives way when a queue reclaims its quota. The defaults themselves were not read."
        )
        estate.add("preemption.conditions.kai", text, partial=True)


def read_runai_project(estate: Estate, project: KubeObject) -> None:
    estate.row(_PROJECTS, [estate.mask("queue", project.name)])


def _parent(estate: Estate, system: str, name: object) -> str:
    if not name:
        return "none"
    estate.deferred[_PARENTS][system, str(name)] = True
    return estate.mask("queue", name)


def _consumer(estate: Estate, system: str, name: str, guaranteed: int | None, limit: int | None) -> None:
    estate.consumers[system, name] = Consumer(
        name=estate.mask.plain("queue", name), system=system, guaranteed=guaranteed, limit=limit
    )


def conclude(estate: Estate) -> None:
    """Jobs go to the leaves of a tree of queues, so only those are tenants."""
    for key in estate.deferred[_PARENTS]:
        estate.consumers.pop(key, None)
