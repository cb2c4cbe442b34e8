"""On a Kubernetes node. The kubelet here is a stand-in; tests/kubernetes/kubelet has the real one."""

import json
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tenure.agent.kubelet import Kubelet
from tenure.agent.node import NodeMachine
from tenure.agent.releases import Releases
from tenure.emulators.liqid import SMALL_FABRIC, Emulator
from tests.drivers.nvml_library import Device
from tests.servers.protobuf import field, serving

CPU_IDS = bytes([3 << 3, 0x81, 0x01])


def pod(name, *resources):
    return field(1, field(1, name), field(2, "research"), field(3, field(1, "main"), CPU_IDS, *resources))


def plugged(device, resource="nvidia.com/gpu"):
    return field(2, field(1, resource), field(2, device))


def claimed(device, driver="gpu.nvidia.com"):
    return field(5, field(2, "claim"), field(4, field(2, driver), field(3, "node"), field(4, device)))


@pytest.fixture
def kubelet(monkeypatch):
    monkeypatch.setattr("tenure.agent.kubelet.PATIENCE_S", 60)
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        it = SimpleNamespace(socket=Path(folder) / "kubelet.sock", answer=b"", stop=stack.close)
        it.answers = threading.Event()
        it.answers.set()
        service = {"v1.PodResourcesLister": {"List": lambda *_: it.answers.wait() and it.answer}}
        it.start = lambda: stack.enter_context(serving(it.socket, service))
        it.start()
        yield it
        it.answers.set()


@pytest.fixture
def node(host, machine, kubelet):
    host.b.slices = [None, Device("MIG-5e1f")]
    return NodeMachine(machine, Kubelet(kubelet.socket))


IDLE, UNKNOWN = (None, False, True), (None, True, False)


def states(node):
    return [(gpu.pod, gpu.busy, gpu.ready) for gpu in node.look().gpus]


@pytest.mark.parametrize(
    "resource",
    [
        plugged("GPU-b"),
        plugged("GPU-b::3", "nvidia.com/gpu.shared"),
        plugged("MIG-5e1f", "nvidia.com/mig-1g.10gb"),
        plugged("MIG-GPU-b/7/0"),
        plugged("nvidia1"),
        plugged("nvidia1/gi2"),
        claimed("gpu-1"),
        claimed("gpu-1-mig-19-0-1"),
    ],
)
def test_a_card_that_a_pod_was_given_is_busy_before_any_process_opens_it(node, kubelet, resource):
    kubelet.answer = pod("web") + pod(name := "t" * 200, resource)
    assert states(node) == [IDLE, (f"research/{name}", True, False)]


def test_other_devices_and_cards_that_have_left_are_passed_over(node, kubelet):
    kubelet.answer = pod("p", plugged("mlx5_0", "rdma/hca"), claimed("gpu-1", "other"), plugged("GPU-z"))
    assert states(node) == [IDLE, IDLE]


@pytest.mark.parametrize(
    "answer",
    [pod("p", plugged("MIG-other")), pod("p", claimed("gpu-9")), pod("p", plugged("GPU-a"))[:-2], b"\x0f"],
)
def test_an_answer_that_cannot_be_matched_to_cards_leaves_none_idle(node, kubelet, answer):
    kubelet.answer = answer
    assert states(node) == [UNKNOWN, UNKNOWN]


def test_while_the_kubelet_is_away_no_card_is_idle_or_released(host, node, kubelet, caplog):
    kubelet.stop()
    assert states(node) == states(node) == [UNKNOWN, UNKNOWN]
    assert ["does not answer" in each.cause for each in caplog.records] == [True]
    assert "the kubelet does not answer" in Releases(node, None).obey(["GPU-a"])["GPU-a"]
    assert not host.changes
    kubelet.start()
    assert states(node) == [IDLE, IDLE]


def test_one_report_from_the_command_says_why_its_cards_are_busy(tmp_path):
    with Emulator(SMALL_FABRIC).serving() as url:
        where = ["--emulator", url, "--host", SMALL_FABRIC.gpus[0].attached, "--kubelet", tmp_path / "none"]
        command = [sys.executable, "-m", "tenure", "agent", "--json", *where]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert {(each["pod"], each["busy"]) for each in json.loads(done.stdout)["gpus"]} == {(None, True)}
    assert f"the kubelet does not answer at {tmp_path}/none" in done.stderr


def test_a_kubelet_that_hangs_is_not_waited_for(node, kubelet, monkeypatch):
    monkeypatch.setattr("tenure.agent.kubelet.PATIENCE_S", 0.05)
    kubelet.answers.clear()
    assert states(node) == [UNKNOWN, UNKNOWN]


def test_a_card_is_released_only_once_no_pod_has_it(host, node, kubelet):
    kubelet.answer, releases = (
        pod("b", plugged("GPU-a::0")) + pod("a", plugged("GPU-a::1")),
        Releases(node, None),
    )
    assert releases.obey(["GPU-a"]) == {"GPU-a": "it is held by pod research/a, pod research/b"}
    assert not host.changes
    kubelet.answer = b""
    assert (releases.obey(["GPU-a"]), host.a.on_bus) == ({}, False)


@pytest.mark.parametrize("program", ["nvidia-device-plugin", "gpu-kubelet-plugin", "dcgm-exporter"])
def test_nvidias_own_pods_leave_a_card_idle_and_stand_in_the_way_of_its_release(host, node, hold, program):
    process = hold(host.a, host.b, program=program)
    assert states(node) == [IDLE, IDLE]
    assert f"held by process {process.pid} ({program[:15]})" in Releases(node, None).obey(["GPU-a"])["GPU-a"]
