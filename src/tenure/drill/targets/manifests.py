"""One run of a drill's job, as a batch Job."""

from typing import Any, Final

from tenure.drill import records
from tenure.drill.mapping import KubernetesMapping, KubernetesNames
from tenure.drill.targets.protocol import Order
from tenure.drivers.kubernetes import names
from tenure.model.time import SECOND, Duration, format_duration

DRILL: Final = "tenure-drill/id"
JOB: Final = "tenure-drill/job"
RUN: Final = "tenure-drill/run"
GO: Final = "tenure-drill/go"
"""An annotation, by which the workers of a gang learn that all of them are placed."""

_SUMMARY: Final = "/dev/termination-log"
_NEWS: Final = "/var/run/tenure-drill"
_DEFAULT_GRACE: Final = 30 * SECOND
_NOBODY: Final = 65534
_NONE: Final = KubernetesNames()


def namespace_of(order: Order, mapping: KubernetesMapping) -> str:
    return mapping.tenants.get(order.job.tenant, _NONE).namespace or order.job.tenant


def job_name(order: Order, run: int) -> str:
    return f"{order.key}-{run}"


def _seconds(length: Duration) -> int:
    return -(-length // SECOND)


def batch_job(
    order: Order, mapping: KubernetesMapping, drill: str, run: int, resume: object, time_left: Duration
) -> dict[str, Any]:
    """It is never retried: the drill makes the next run's Job, with the checkpoint in its arguments."""
    job, terms = order.job, mapping.classes.get(order.job.service_class, _NONE)
    own = {DRILL: drill, JOB: order.key, RUN: str(run)}
    labels, annotations, on_job = terms.labels | own, dict(terms.annotations), {}
    pod = _pod(
        order,
        mapping,
        terms,
        records.command(mapping.python, order.key, order.application, run=run, resume=resume),
    )
    if len(job.workers) > 1:
        _wait_for_the_rest(pod)
    if terms.topology_key and len(job.workers) > 1:
        together = {"labelSelector": {"matchLabels": own}, "topologyKey": terms.topology_key}
        pod["affinity"] = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [together]}}
    if mapping.scheduler == "kueue":
        queue = terms.queue or mapping.tenants.get(job.tenant, _NONE).queue or "default"
        on_job["kueue.x-k8s.io/queue-name"] = queue
        on_job |= {"kueue.x-k8s.io/priority-class": terms.priority_class} if terms.priority_class else {}
    elif terms.priority_class:
        pod["priorityClassName"] = terms.priority_class
    if mapping.scheduler == "tenure":
        labels[names.CLASS] = terms.service_class or job.service_class
        labels |= {names.DATA: job.data} if job.data else {}
        annotations |= {names.LIMIT: format_duration(job.limit)} if job.limit else {}
        annotations |= {names.PRIORITY: str(job.priority)} if job.priority else {}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": job_name(order, run), "labels": labels | on_job},
        "spec": {
            "completionMode": "Indexed",
            "completions": len(job.workers),
            "parallelism": len(job.workers),
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "suspend": mapping.scheduler == "kueue",
            # Should the drill die, the cluster ends the job by itself.
            "activeDeadlineSeconds": _seconds(max(0, time_left)) + 60,
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
        },
    }


def _wait_for_the_rest(pod: dict[str, Any]) -> None:
    item = {"path": "go", "fieldRef": {"fieldPath": f"metadata.annotations['{GO}']"}}
    pod["volumes"] = [{"name": "drill", "downwardAPI": {"items": [item]}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "drill", "mountPath": _NEWS}]
    pod["containers"][0]["env"].append({"name": "TENURE_DRILL_GO", "value": f"{_NEWS}/go"})


def _pod(
    order: Order, mapping: KubernetesMapping, terms: KubernetesNames, command: list[str]
) -> dict[str, Any]:
    """It passes the `restricted` Pod Security Standard."""
    job = order.job
    resource = f"{names.MIG_PREFIX}{job.slice}" if job.slice else names.GPU
    wants = {"cpu": f"{job.millicpus}m"} if job.millicpus else {}
    wants |= {"memory": str(job.memory_bytes)} if job.memory_bytes else {}
    grace = next(each for each in (terms.grace, order.terms.notice, _DEFAULT_GRACE) if each is not None)
    container = {
        "name": "probe",
        "image": mapping.image,
        "command": command,
        "env": [
            {"name": "TENURE_DRILL_NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
            {"name": "TENURE_DRILL_SUMMARY", "value": _SUMMARY},
        ],
        "terminationMessagePath": _SUMMARY,
        "resources": {"limits": {resource: str(job.workers[0]), **wants}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "containers": [container],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": _seconds(grace),
        "activeDeadlineSeconds": _seconds(job.limit) if job.limit else None,
        "nodeSelector": terms.node_selector | (job.require or {}),
        "tolerations": [{"key": key, "operator": "Exists"} for key in (names.GPU, *mapping.tolerate)],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _NOBODY,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
