import socket
import time
from collections import Counter
from contextlib import closing

import msgspec

from tenure.client import wire
from tenure.drivers.kubernetes import writes
from tenure.drivers.kubernetes.api import Api
from tenure.drivers.kubernetes.objects import Pod
from tests.kubernetes.harness import batch_job, gated, pod, pods, running, suspended, told
from tests.servers.nodes import add_node
from tests.servers.process import wait_for

GATE = [{"name": "tenure/admission"}]
LIMITS = "tenure.service.cluster.limits"


def force_delete(plane, namespace, name):
    plane.kubectl("delete", "pod", "-n", namespace, name, "--force", "--grace-period=0")


def test_a_force_deleted_pod_closes_its_host_until_the_agent_shows_it_idle(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1", gpus=1)
    server = cluster.govern(
        None, "--agent-account", "tenure-system/tenure-agent", constants={f"{LIMITS}.LINGERS_FOR_S": 0}
    )
    with server.client() as client:
        secret = client.create_token(wire.TokenRequest(principal="n1", role="host")).secret

    def report(busy, pod=None, after=None):
        card = wire.GpuReport(uuid="GPU-1", busy=busy, ready=not busy, pod=pod)
        with server.client(token=secret) as agent:
            return agent.report("n1", wire.HostReport(gpus=[card], emulated=True, after=after)).serial

    plane.create(pod(b, "first", gpus=1)), running(plane, b, "first")
    plane.create(pod(b, "second", gpus=1))
    assert wait_for(lambda: report(True, f"{b}/first") and server.events("gpus_identified"))
    assert server.events("gpus_identified")[0]["uuids"] == {"n1": ["GPU-1"]}
    before = report(False)
    force_delete(plane, b, "first")
    assert wait_for(lambda: "were seen to end" in server.host("n1")["closed"])
    # Neither a look from before the deletion counts, nor a new leader.
    report(False, after=before)
    server.kill(), server.start()
    report(True, after=report(True))
    assert gated(pods(plane, b, "second")[0])
    report(False, after=report(True))
    running(plane, b, "second")
    assert [run.ended for run in server.jobs(b, "first")[0].runs] == ["cancelled"]


def test_without_agents_the_host_opens_again_after_a_while(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern(constants={f"{LIMITS}.LINGERS_FOR_S": 2})
    plane.create(pod(b, "first")), running(plane, b, "first")
    plane.create(pod(b, "second")), server.until(b, "second", "waiting")
    force_delete(plane, b, "first")
    running(plane, b, "second")
    closed, opened = server.events("host_limited")
    assert ("closed" in closed, "closed" in opened) == (True, False)
    assert server.events("grant_issued")[1]["at"] >= opened["at"]


def test_what_happens_while_tenure_is_down_is_recorded_when_it_is_back(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern(constants={f"{LIMITS}.LINGERS_FOR_S": 0})
    for name in ("goes-on", "finishes", "fails", "vanishes"):
        plane.create(pod(b, name, gpus=2))
        server.until(b, name, "running")
    plane.create(batch_job(b, "waits", gpus=4))
    server.until(b, "waits", "waiting")
    server.kill()

    cluster.kubelets.exit(b, "finishes", 0), cluster.kubelets.exit(b, "fails", 2)
    force_delete(plane, b, "vanishes")
    plane.create(pod(b, "meanwhile", gpus=2, schedulingGates=GATE))
    plane.create(pod(b, "no-gpu", gpus=0)), running(plane, b, "no-gpu")
    assert gated(pods(plane, b, "meanwhile")[0])
    server.start()

    running(plane, b, "waits"), running(plane, b, "meanwhile")
    server.until(b, "meanwhile", "running"), server.until(b, "waits", "running")
    found = {
        each.name.split(".")[1][:-9]: (each.state, [run.ended for run in each.runs])
        for each in server.jobs(b, "")
    }
    assert found == {
        "goes-on": ("running", [None]),
        "finishes": ("accepted", ["finished"]),
        "fails": ("failed", ["finished"]),
        "vanishes": ("cancelled", ["fault"]),
        "waits": ("running", [None]),
        "meanwhile": ("running", [None]),
    }


def test_nothing_starts_while_the_api_server_is_away_and_all_goes_on_after(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern(constants={"tenure.service.cluster.governor.STALE_AFTER_S": 1})
    plane.create(pod(b, "first")), server.until(b, "first", "running")
    plane.create(pod(b, "second")), server.until(b, "second", "waiting")
    with server.client() as client:
        with plane.api_server_down():
            assert wait_for(lambda: client.status().prerequisites_lacking == ["kubernetes:api"])
        cluster.kubelets.exit(b, "first", 0)
        server.until(b, "second", "running")
        assert (client.status().prerequisites_lacking, client.status().epoch) == ([], 1)
    assert server.jobs(b, "first")[0].state == "accepted"


def test_a_job_that_was_cancelled_just_before_a_crash_does_not_come_back(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern()
    plane.create(pod(b, "first")), server.until(b, "first", "running")
    plane.create(batch_job(b, "gang")), plane.create(pod(b, "bare"))
    waiting = [server.until(b, name, "waiting") for name in ("gang", "bare")]
    with server.client("b") as client, plane.api_server_down():
        for job in waiting:
            client.cancel(job.name)
        server.kill()
    server.start()

    assert suspended(plane, b, "gang")
    assert wait_for(lambda: not pods(plane, b, "bare"))
    assert sorted(each.state for each in server.jobs(b, "")) == ["cancelled", "cancelled", "running"]


def test_a_gang_that_the_scheduler_will_not_bind_is_removed_whole_and_unbilled(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1"), add_node(plane, "full", resources={"pods": 0})
    server = cluster.govern(
        constants={
            "tenure.drivers.kubernetes.placing.UNSCHEDULABLE_FOR_S": 1,
            "tenure.service.cluster.setbacks.FIRST_PAUSE_S": 1,
        }
    )
    plane.create(batch_job(b, "gang", workers=2))
    assert "Too many pods" in told(plane, b, "gang", "CalledOff")
    voided = str(server.events("grant_issued")[0]["grant"])

    def left():
        live = (each for each in pods(plane, b) if each["status"]["phase"] != "Failed")
        return [
            each for each in live if each["metadata"].get("annotations", {}).get("tenure/grant") == voided
        ]

    assert wait_for(lambda: not left())
    job = server.jobs(b, "gang")[0]
    assert (job.state, job.runs, job.lines) == ("cancelled", [], [])
    assert not plane.get(f"/apis/batch/v1/namespaces/{b}/jobs/gang")["status"].get("failed")
    # Its next try avoids that node.
    add_node(plane, "n2")
    assert sorted(each["spec"]["nodeName"] for each in running(plane, b, "gang", 2)) == ["n1", "n2"]


def test_a_pod_that_cannot_be_written_to_holds_up_nobody_else(cluster):
    plane, a, b = cluster.plane, cluster.a, cluster.b
    add_node(plane, "n1", labels={"disk": "nvme"}), add_node(plane, "n2")
    server = cluster.govern()
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hook = {
            "name": "policy.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{deaf.getsockname()[1]}/"},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": b}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}
            ],
        }
        plane.create(pod(b, "probe", gpus=0))
        assert plane.admin.post(hooks, json={"metadata": {"name": b}, "webhooks": [hook]}).is_success
        assert wait_for(
            lambda: (
                plane.kubectl(
                    "label", "--overwrite", "-n", b, "pod/probe", f"x={time.time()}", check=False
                ).returncode
            )
        )
        plane.create(pod(b, "stuck", gpus=1))
        assert wait_for(lambda: server.events("grant_issued"))
        # A new label amends the pool, which must fence that grant first. So must a new leader.
        plane.create(pod(a, "picky", gpus=1, nodeSelector={"disk": "nvme"}))
        running(plane, a, "picky")
        server.kill(), server.start()
        plane.admin.delete(f"{hooks}/{b}")
    assert len(server.until(b, "stuck", "running").runs) == 1


def test_a_pin_under_a_grant_that_a_later_leader_fenced_is_not_sent(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern()
    plane.create(pod(b, "first")), running(plane, b, "first")
    plane.create(pod(b, "second"))
    job = server.until(b, "second", "waiting")
    with closing(Api.connect(server.chart.kubeconfig)) as api:
        writes.fence(api, msgspec.convert(pods(plane, b, "second")[0], Pod), f"b/{job.name}", 2)
    cluster.kubelets.exit(b, "first", 0)
    assert running(plane, b, "second")[0]["metadata"]["annotations"]["tenure/grant"] == "3"
    assert [each["reason"] for each in server.events("grant_voided")] == ["a later leader has fenced it"]


def test_killed_while_gangs_are_pinned_it_starts_none_twice_and_none_in_part(cluster):
    plane, b = cluster.plane, cluster.b
    for number in range(6):
        add_node(plane, f"n{number}")
    server = cluster.govern()
    for number in range(3):
        for gang in range(2):
            plane.create(batch_job(b, f"g{number}{gang}", workers=4, gpus=2))
        assert wait_for(
            lambda n=number: any(f".g{n}" in each["job"] for each in server.events("grant_issued"))
        )
        server.kill(), server.start()
    # The Job controller waits 10 s to replace one removed pod, and twice as long for each further one.
    assert wait_for(lambda: sum(each.state == "running" for each in server.jobs(b, "")) == 6, 400)
    live = running(plane, b, "g", 24)
    marks = Counter(each["metadata"]["annotations"]["tenure/grant"] for each in live)
    assert sorted(marks.values()) == [4] * 6
    assert len(server.events("run_started")) == 6
