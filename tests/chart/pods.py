"""Pods and Jobs for the chart's tests."""

from tenure.drivers.kubernetes import names

GATED = {"schedulingGates": [{"name": names.GATE}]}
CLAIMING = {"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "two-gpus"}]}


def container(limits=None, name="main", **more):
    return {"name": name, "image": "none", "resources": {"limits": limits or {}}, **more}


def pod(gpus=1, labels=None, annotations=None, **spec):
    metadata = {"generateName": "p-", "labels": labels or {}, "annotations": annotations or {}}
    containers = [container({names.GPU: str(gpus)} if gpus else None)]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": containers} | spec,
    }


def job(name, labels=None, annotations=None, template=None, **spec):
    template = template or pod(restartPolicy="Never")
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    own = {"metadata": {"labels": template["metadata"]["labels"]}, "spec": template["spec"]}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": own} | spec}


def path_of(made):
    return "/api/v1/namespaces/{namespace}/pods/{name}".format_map(made["metadata"])


def gates(made):
    return [each["name"] for each in made["spec"].get("schedulingGates", ())]
