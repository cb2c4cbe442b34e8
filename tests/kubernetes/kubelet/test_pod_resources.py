"""The agent reads a real kubelet. The GPU is the emulator's."""

import json
import subprocess
import sys

import pytest

from tenure.agent.kubelet import Given, Kubelet
from tenure.drivers.kubernetes.names import DRA_DRIVER
from tests.kubernetes.kubelet.conftest import NODE
from tests.servers.kubelet import POD_RESOURCES, pod_spec
from tests.servers.kubelet_plugins import dra_driver
from tests.servers.process import wait_for

PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture
def look(emulator):
    def run(socket=POD_RESOURCES):
        arguments = ["agent", "--json", "--emulator", emulator, "--host", NODE, "--kubelet", socket]
        (report,) = json.loads(subprocess.check_output([sys.executable, "-m", "tenure", *arguments]))["gpus"]
        return report["pod"], report["busy"], report["utilisation"]

    return run


def start(plane, name, spec):
    plane.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": spec}
    )
    running = wait_for(lambda: plane.get(f"{PODS}/{name}")["status"]["phase"] == "Running")
    assert running, plane.kubectl("describe", "pod", name).stdout


def test_a_gpu_is_its_pods_from_its_start_to_its_end(plane, look, tmp_path):
    assert look() == (None, False, 0)
    start(plane, "train", pod_spec("until [ -e /shared/stop ]; do sleep 0.1; done", shared=tmp_path))
    assert look() == ("default/train", True, 100)
    (tmp_path / "stop").touch()
    assert wait_for(lambda: look() == (None, False, 0))
    assert plane.get(f"{PODS}/train"), "a pod that has ended holds nothing, though it is still listed"


def test_a_gpu_that_its_pod_has_not_opened_is_busy(plane, look, tmp_path):
    script = "exec env -u CUDA_VISIBLE_DEVICES sh -c 'until [ -e /shared/stop ]; do sleep 0.1; done'"
    start(plane, "loading", pod_spec(script, shared=tmp_path))
    assert wait_for(lambda: look() == ("default/loading", True, 0))
    (tmp_path / "stop").touch()
    assert wait_for(lambda: look() == (None, False, 0))


def test_with_no_kubelet_at_the_socket_no_gpu_is_idle(look, tmp_path):
    assert look(tmp_path / "none.sock") == (None, True, 0)


def test_a_device_that_a_pod_claimed_is_read_too(plane):
    def create(kind, spec, **metadata):
        head = {"apiVersion": "resource.k8s.io/v1", "kind": kind}
        plane.create(head | {"metadata": {"name": "claimed", **metadata}, "spec": spec})

    with dra_driver(plane):
        pool = {"name": NODE, "generation": 1, "resourceSliceCount": 1}
        create(
            "ResourceSlice",
            {"driver": DRA_DRIVER, "nodeName": NODE, "pool": pool, "devices": [{"name": "gpu-3"}]},
        )
        create("DeviceClass", {})
        requests = [{"name": "gpu", "exactly": {"deviceClassName": "claimed"}}]
        create("ResourceClaim", {"devices": {"requests": requests}}, namespace="default")
        claims = [{"name": "gpu", "resourceClaimName": "claimed"}]
        spec = pod_spec("exec sleep 600", gpus=0, resourceClaims=claims, terminationGracePeriodSeconds=1)
        spec["containers"][0]["resources"] = {"claims": [{"name": "gpu"}]}
        start(plane, "claimer", spec)
        assert Kubelet(POD_RESOURCES).given() == {Given("gpu-3", "default/claimer")}
        plane.kubectl("delete", "pod/claimer", "resourceslice/claimed")
        assert wait_for(lambda: not Kubelet(POD_RESOURCES).given())
