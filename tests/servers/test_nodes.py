"""The stand-in for kubelets does what other tests rely on."""

import pytest

from tests.servers.control_plane import control_plane
from tests.servers.nodes import Kubelets, add_node, set_allocatable
from tests.servers.process import wait_for

PODS = "/api/v1/namespaces/lab/pods"
SCRIPT = """
trap 'cat "$NOTE" > "$END"; exit 7' TERM
echo "I am $ME, with $(wc -c < "$TOKEN") bytes"
until [ -s "$NOTE" ]; do sleep 0.05; done
echo warned
while :; do sleep 0.05; done
"""


def create(plane, name, container=None, **spec):
    first = {"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    spec = {"containers": [first | (container or {})], "restartPolicy": "Never"} | spec
    metadata = {"name": name, "namespace": "lab", "finalizers": ["example.com/keep"]}
    plane.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def reaches(plane, name, phase):
    assert wait_for(lambda: plane.get(f"{PODS}/{name}")["status"]["phase"] == phase)
    return plane.get(f"{PODS}/{name}")["status"]["containerStatuses"][0]["state"].get("terminated")


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    controllers = "serviceaccount-controller,root-ca-certificate-publisher-controller"
    with control_plane(tmp_path_factory.mktemp("plane"), controllers=controllers) as plane:
        plane.namespace("lab")
        add_node(plane, "a", gpus=0)
        set_allocatable(plane, "a", {"nvidia.com/gpu": 8})
        yield plane


def test_pretended_pods_end_as_told_by_sigterm_or_by_sigkill(plane):
    with Kubelets(plane) as kubelets:
        kubelets.ignores_sigterm = lambda pod: pod["metadata"]["name"] == "deaf"
        for name in ("done", "polite", "deaf"):
            create(plane, name, terminationGracePeriodSeconds=2)
            reaches(plane, name, "Running")
        kubelets.exit("lab", "done", 0)
        plane.kubectl("delete", "pod", "-n", "lab", "polite", "deaf", "--wait=false")
        assert reaches(plane, "done", "Succeeded")["exitCode"] == 0
        assert reaches(plane, "polite", "Failed")["exitCode"] == 143
        assert reaches(plane, "deaf", "Failed")["exitCode"] == 137
        plane.patch(f"{PODS}/deaf", {"metadata": {"finalizers": None}})
        assert wait_for(lambda: plane.get(f"{PODS}/deaf") is None)


def test_a_process_gets_its_variables_its_volumes_and_a_real_signal(plane):
    note = {"path": "note", "fieldRef": {"fieldPath": "metadata.annotations['note']"}}
    sources = [{"downwardAPI": {"items": [note]}}, {"serviceAccountToken": {"path": "token"}}]
    paths = {"NOTE": "/given/note", "TOKEN": "/given/token", "END": "/dev/termination-log"}
    variables = [{"name": name, "value": value} for name, value in paths.items()]
    container = {
        "command": ["sh", "-c", SCRIPT],
        "env": [*variables, {"name": "ME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "volumeMounts": [{"name": "given", "mountPath": "/given"}],
    }
    with Kubelets(plane, run=True) as kubelets:
        create(plane, "real", container, volumes=[{"name": "given", "projected": {"sources": sources}}])
        assert wait_for(lambda: kubelets.log("lab", "real").startswith("I am real, with "))
        assert int(kubelets.log("lab", "real").split()[-2]) > 100
        plane.patch(f"{PODS}/real", {"metadata": {"annotations": {"note": "go"}}})
        assert wait_for(lambda: "warned" in kubelets.log("lab", "real"))
        plane.admin.delete(f"{PODS}/real")
        ending = reaches(plane, "real", "Failed")
    assert (ending["exitCode"], ending["message"]) == (7, "go")
