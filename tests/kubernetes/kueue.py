"""Plays the part of Kueue's controller, which cannot run here, on real objects.

It follows Kueue's jobframework reconciler: a Workload is made for each job, admitting resumes the job, and
an eviction is marked on the Workload before the job is suspended. The CRD has Kueue's names and versions,
without its schema.
"""

from datetime import UTC, datetime

from tests.servers.process import wait_for

API = "/apis/kueue.x-k8s.io/v1beta2"
QUEUE = {"kueue.x-k8s.io/queue-name": "main"}


def install(plane):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    common = {"served": True, "schema": schema, "subresources": {"status": {}}}
    spec = {
        "group": "kueue.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "Workload", "plural": "workloads"},
        "versions": [
            common | {"name": each, "storage": each == "v1beta2"} for each in ("v1beta1", "v1beta2")
        ],
    }
    metadata = {"name": "workloads.kueue.x-k8s.io"}
    body = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata}
    plane.create(body | {"spec": spec})
    assert wait_for(lambda: plane.get(f"{API}/workloads") and plane.get("/apis/kueue.x-k8s.io"))


def condition(kind, reason, holds=True):
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"type": kind, "status": str(holds), "reason": reason, "message": "", "lastTransitionTime": now}


def owned_by(owner):
    names = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True} | names]


class Workload:
    def __init__(self, plane, owner, pod_sets=None):
        """By default, of a suspended batch Job."""
        self.plane, (namespace, name) = plane, (owner["metadata"][key] for key in ("namespace", "name"))
        self.path = f"{API}/namespaces/{namespace}/workloads/{name}"
        self.job = None if pod_sets else f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}"
        sets = pod_sets or [{"count": owner["spec"]["parallelism"], "template": owner["spec"]["template"]}]
        plane.create(
            {
                "apiVersion": "kueue.x-k8s.io/v1beta2",
                "kind": "Workload",
                "metadata": {"namespace": namespace, "name": name, "ownerReferences": owned_by(owner)},
                "spec": {"queueName": "main", "active": True, "podSets": sets},
            }
        )

    def _becomes(self, *conditions, suspend):
        self.plane.patch(f"{self.path}/status", {"status": {"conditions": conditions}})
        if self.job:
            self.plane.patch(self.job, {"spec": {"suspend": suspend}})

    def admit(self):
        self._becomes(*(condition(each, each) for each in ("QuotaReserved", "Admitted")), suspend=False)

    def evict(self, reason="Preempted", because=None):
        preempted = [condition("Preempted", because)] if because else []
        self._becomes(condition("Evicted", reason), *preempted, suspend=True)
