import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

import httpx
import pytest

from tenure.client import Client, ClientError, wire
from tests.kubernetes import harness, kueue
from tests.kubernetes.conftest import _clear as clear
from tests.kubernetes.harness import batch_job, pod, pod_spec, pods, running
from tests.servers.control_plane import control_plane
from tests.servers.nodes import Kubelets, add_node
from tests.servers.process import wait_for

CONTRACT = """
classes:
  reserved:
    start: {within: 1s}
    topology: any
    preemption: never
    billing: {price: 3600}
    sharing: {overflow: burst}
  burst: &burst
    start: best-effort
    topology: any
    preemption: {notice: 20s}
    billing: {price: 1800}
  racked: {<<: *burst, topology: {within: rack}}
tenants:
  a: {reservations: [{class: reserved, gpus: 8}]}
  b: {}
  c: {classes: [burst]}
"""
SURVIVES = {
    "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
}
ACCOUNT = "system:serviceaccount:{}:tenure"
_NUMBERS = count(1)


@pytest.fixture(scope="module")
def observed_plane(tmp_path_factory):
    """One of its own, since the shared one has the webhook that gates GPU pods."""
    with control_plane(tmp_path_factory.mktemp("observed"), audit=True) as plane:
        kueue.install(plane)
        urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
        plane.create(urgent | {"metadata": {"name": "urgent"}})
        yield plane, harness.install(plane, {"observe": True})


@pytest.fixture
def cluster(observed_plane, tmp_path):
    """One node, and a namespace for each tenant. Every test ends by showing that nothing was written."""
    plane, installed = observed_plane
    number = next(_NUMBERS)
    a, b, c = (plane.namespace(f"{each}{number}", {"tenure/tenant": each}) for each in "abc")
    other = plane.namespace(f"other{number}")
    add_node(plane, "n1", labels={"topology.kubernetes.io/rack": "r1"})
    with ExitStack() as stack:
        stack.callback(clear, plane, (a, b, c, other))
        kubelets = stack.enter_context(Kubelets(plane))

        def observe(terms=CONTRACT, **options):
            return stack.enter_context(harness.governing(installed, tmp_path, terms, "--observe", **options))

        yield SimpleNamespace(plane=plane, kubelets=kubelets, a=a, b=b, c=c, other=other, observe=observe)
    requests = plane.requests_by(ACCOUNT.format(harness.chart.NAMESPACE))
    assert {each["verb"] for each in requests} == {"get", "list", "watch"}


def finish(cluster, namespace, name, code=0, workers=1):
    for each in running(cluster.plane, namespace, name, workers):
        cluster.kubelets.exit(namespace, each["metadata"]["name"], code)


def endings(job):
    return [run.ended for run in job.runs]


def story(server, job):
    return [each for each in server.events() if each.get("job") == f"{job.tenant}/{job.name}"]


def after(seconds):
    """Lets the cluster's clock, which counts whole seconds, tell what follows from what came before."""
    time.sleep(seconds)


def verified(server, tenure, path, tenant=None):
    with server.client(tenant) as client:
        client.export(path)
    result = tenure("verify", path)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def queued_job(namespace, name, service_class="burst", **more):
    body = batch_job(namespace, name, service_class, job={"suspend": True}, **more)
    body["metadata"]["labels"] |= kueue.QUEUE
    return body


def test_the_schedulers_preemption_shows_in_the_packet_as_a_short_notice_and_a_late_start(
    cluster, tenure, tmp_path
):
    plane, a, b = cluster.plane, cluster.a, cluster.b
    cluster.kubelets.ignores_sigterm = lambda pod: True
    server = cluster.observe()
    plane.create(batch_job(b, "borrower", job=SURVIVES, terminationGracePeriodSeconds=5))
    server.until(b, "borrower", "running")
    plane.create(pod(a, "owner", "reserved", priorityClassName="urgent"))
    finish(cluster, a, "owner")
    finish(cluster, b, "borrower")

    borrower, owner = server.until(b, "borrower", "accepted"), server.until(a, "owner", "accepted")
    assert len(server.jobs(b, "borrower")) == 1
    assert endings(borrower) == ["preempted", "finished"]
    # Until the Job controller had made its next pod, no scheduler could have started it.
    assert [each["type"] for each in story(server, borrower)][3:6] == [
        "run_ended",
        "job_lined_up",
        "run_started",
    ]
    assert [each.cause for each in borrower.broken] == ["had 5s of notice, of 20s owed"]
    assert [each.promise for each in owner.broken] == ["start"]
    assert owner.runs[0].reservation
    assert [each.stage for each in owner.runs[0].stages] == ["place", "accept"]
    kinds = {each["type"] for each in server.events()}
    assert kinds.isdisjoint({"job_admitted", "job_waiting", "grant_issued", "hosts_ready"})
    said = verified(server, tenure, tmp_path / "all.zip")
    assert "Scheduled by kubernetes" in said
    assert "2 promises were broken" in said
    for tenant in "ab":
        assert "1 promise was broken" in verified(server, tenure, tmp_path / f"{tenant}.zip", tenant)
    with server.client("a") as client:
        assert "late" in {line.kind for line in client.invoice().lines}


def test_a_restart_loses_and_doubles_nothing(cluster, tenure, tmp_path):
    plane, b = cluster.plane, cluster.b
    server = cluster.observe()
    for name in ("before", "across", "during", "vanishes"):
        plane.create(pod(b, name, gpus=1))
    plane.create(batch_job(b, "gang", workers=2, gpus=1))
    finish(cluster, b, "before")
    server.until(b, "before", "accepted")
    for name in ("across", "during", "vanishes", "gang"):
        server.until(b, name, "running")
    server.kill()

    plane.create(pod(b, "wholly", gpus=1))
    plane.create(batch_job(b, "retried", gpus=1, job={"backoffLimit": 1}))
    running(plane, b, "retried")
    after(2)
    finish(cluster, b, "retried", 3)
    finish(cluster, b, "wholly")
    finish(cluster, b, "during", 7)
    plane.kubectl("delete", "pod", "-n", b, "vanishes")
    finish(cluster, b, "retried")
    back = datetime.now(UTC)
    server.start()
    server.kill()
    server.start()
    finish(cluster, b, "across")
    finish(cluster, b, "gang", workers=2)
    server.until(b, "gang", "accepted")

    expected = {
        "before": ["accepted"],
        "across": ["accepted"],
        "gang": ["accepted"],
        "wholly": ["accepted"],
        "during": ["failed"],
        "retried": ["failed", "accepted"],
        "vanishes": ["cancelled"],
    }
    jobs = {name: server.jobs(b, name) for name in expected}
    assert {name: [job.state for job in own] for name, own in jobs.items()} == expected
    assert all(len(job.runs) == 1 and not job.broken for own in jobs.values() for job in own)
    (wholly,), (during,), (vanishes,) = jobs["wholly"], jobs["during"], jobs["vanishes"]
    assert wholly.runs[0].start < wholly.runs[0].end <= during.runs[0].end < back
    assert during.runs[0].exit_code == 7
    # Nothing shows when it went or why, so it is billed only for as long as it was seen.
    assert vanishes.runs[0].end <= wholly.runs[0].start
    assert [each["cause"] for each in story(server, vanishes) if "cause" in each] == ["unrecorded"]
    verified(server, tenure, tmp_path / "all.zip")


def test_what_came_before_has_no_wait_on_record_and_no_bill(cluster):
    plane, a = cluster.plane, cluster.a
    plane.create(pod(a, "over", "reserved"))
    finish(cluster, a, "over")
    plane.create(pod(a, "early", "reserved"))
    running(plane, a, "early")
    after(3)
    server = cluster.observe()
    early = server.until(a, "early", "running")
    (opened,), (started,) = server.events("opened"), server.events("run_started")
    assert started["began"] < opened["at"] <= started["at"]
    assert (early.broken, server.jobs(a, "over")) == ([], [])
    assert opened["scheduler"] == "kubernetes"


def test_a_run_beyond_its_reservation_is_overflow_until_there_is_room(cluster):
    plane, a = cluster.plane, cluster.a
    server = cluster.observe()
    plane.create(pod(a, "first", "reserved"))
    server.until(a, "first", "running")
    add_node(plane, "n2")
    plane.create(pod(a, "second", "reserved"))
    server.until(a, "second", "running")
    server.stop()
    server.start()
    finish(cluster, a, "first")
    assert wait_for(lambda: len(server.jobs(a, "second")[0].runs) == 2)
    runs = server.jobs(a, "second")[0].runs
    assert [(run.service_class, bool(run.reservation), run.ended) for run in runs] == [
        ("burst", False, "promoted"),
        ("reserved", True, None),
    ]


def test_a_drain_a_lost_node_and_a_tenants_own_eviction_are_told_apart(cluster):
    plane, b = cluster.plane, cluster.b
    for name in ("n2", "n3"):
        add_node(plane, name)
    server = cluster.observe()
    for name, node in {"drained": "n1", "lost": "n2", "own": "n3"}.items():
        plane.create(pod(b, name, nodeSelector={"kubernetes.io/hostname": node}))
        server.until(b, name, "running")
    plane.kubectl("drain", "n1", "--force")
    plane.admin.delete("/api/v1/nodes/n2")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "own"}}
    assert plane.admin.post(f"/api/v1/namespaces/{b}/pods/own/eviction", json=eviction).is_success

    drained = server.until(b, "drained", "cancelled")
    assert (endings(drained), drained.broken) == (["preempted"], [])
    (notice,) = server.events("notice_given")
    assert (notice["cause"], notice["stop_at"] - notice["at"]) == ("maintenance", 30_000)
    assert endings(server.until(b, "own", "cancelled")) == ["cancelled"]
    assert wait_for(lambda: endings(server.jobs(b, "lost")[0]) == ["fault"])
    assert wait_for(lambda: [each.name for each in server.client().hosts()] == ["n1", "n3"])


def test_a_pod_that_outlives_its_nodes_silence_is_billed_again(cluster):
    plane, b = cluster.plane, cluster.b
    server = cluster.observe(constants={"tenure.service.cluster.limits.DOWN_AFTER_S": 0.5})
    plane.create(pod(b, "hardy"))
    server.until(b, "hardy", "running")
    for ready, state in (("Unknown", "waiting"), ("True", "running")):
        conditions = [{"type": "Ready", "status": ready}]
        plane.patch("/api/v1/nodes/n1/status", {"status": {"conditions": conditions}})
        hardy = server.until(b, "hardy", state)
    assert endings(hardy) == ["fault", None]


def test_a_preemption_that_is_under_way_at_a_restart_keeps_its_notice(cluster):
    plane, a, b = cluster.plane, cluster.a, cluster.b
    cluster.kubelets.ignores_sigterm = lambda pod: True
    server = cluster.observe()
    plane.create(pod(b, "borrower", terminationGracePeriodSeconds=300))
    server.until(b, "borrower", "running")
    server.kill()
    plane.create(pod(a, "owner", "reserved", priorityClassName="urgent"))
    assert wait_for(lambda: "deletionTimestamp" in pods(plane, b)[0]["metadata"])
    for _ in range(2):
        server.start()
        server.kill()
    cluster.kubelets.exit(b, "borrower", 143)
    running(plane, a, "owner")
    server.start()
    borrower = server.until(b, "borrower", "cancelled")
    assert [(run.ended, run.promises["preemption"]) for run in borrower.runs] == [("preempted", "kept")]
    assert [each["stop_at"] - each["at"] for each in server.events("notice_given")] == [300_000]
    assert server.until(a, "owner", "running").runs[0].reservation


def test_a_gang_runs_only_while_it_is_whole_and_its_placement_is_judged(cluster):
    plane, b = cluster.plane, cluster.b
    server = cluster.observe()
    plane.create(batch_job(b, "gang", "racked", workers=2))
    running(plane, b, "gang")
    server.until(b, "gang", "waiting")
    assert wait_for(lambda: "rest of its gang" in server.client().status().observing.left_out[0].reason)
    add_node(plane, "n2", labels={"topology.kubernetes.io/rack": "r2"})
    gang = server.until(b, "gang", "running")
    assert [each.promise for each in gang.broken] == ["topology"]
    assert server.client().status().observing.left_out == []


def test_pods_that_cannot_be_billed_are_counted_until_they_can_be(cluster):
    plane, b, c = cluster.plane, cluster.b, cluster.c
    server = cluster.observe()
    for namespace in (b, c, cluster.other):
        body = pod(namespace, "plain", gpus=1, annotations={"tenure/limit": "nonsense"})
        del body["metadata"]["labels"]
        plane.create(body)
    plane.create(pod(b, "odd", "gold", gpus=1))
    plane.create(pod(b, "no-gpu", gpus=0))
    assert server.until(c, "plain", "running").service_class == "burst"

    def left_out():
        return {each.example: each.reason for each in server.client().status().observing.left_out}

    assert wait_for(lambda: left_out().keys() == {f"{b}/plain", f"{b}/odd"})
    assert "tenure/class" in left_out()[f"{b}/plain"]
    plane.kubectl("label", "namespace", b, "tenure/class=racked")
    assert server.until(b, "plain", "running").service_class == "racked"
    with server.client() as client:
        assert client.apply(
            wire.Amendment(contract=CONTRACT.replace("tenants:", "  gold: *burst\ntenants:"))
        ).applied
        server.until(b, "odd", "running")
        assert (left_out(), len(list(client.jobs()))) == ({}, 3)
    assert wait_for(lambda: server.host("n1") == {"taken": {"H100": 1}})


def test_a_dra_pod_is_billed_for_the_gpus_that_its_template_claims(cluster):
    plane, b = cluster.plane, cluster.b
    dra, name = {"apiVersion": "resource.k8s.io/v1"}, {"metadata": {"name": "gpu.nvidia.com"}}
    add_node(plane, "dra", gpus=0)
    cards = [{"name": f"gpu-{n}", "attributes": {"uuid": {"string": f"GPU-{n}"}}} for n in range(4)]
    offer = {"driver": "gpu.nvidia.com", "nodeName": "dra", "devices": cards}
    offer["pool"] = {"name": "dra", "generation": 1, "resourceSliceCount": 1}
    plane.create(dra | name | {"kind": "ResourceSlice", "spec": offer})
    plane.create(dra | name | {"kind": "DeviceClass", "spec": {}})
    requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": 2}}]
    template = {
        "metadata": {"namespace": b, "name": "two"},
        "spec": {"spec": {"devices": {"requests": requests}}},
    }
    plane.create(dra | {"kind": "ResourceClaimTemplate"} | template)
    server = cluster.observe()
    plane.create(
        pod(b, "claims", gpus=0, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "two"}])
    )
    assert server.until(b, "claims", "running").broken == []
    assert [each["hosts"] for each in server.events("run_started")] == [{"dra": 2}]


def test_a_kueue_job_waits_from_its_creation_and_is_one_job_across_a_preemption(cluster):
    plane, b = cluster.plane, cluster.b
    server = cluster.observe()
    job = plane.create(queued_job(b, "train", workers=2, gpus=4, terminationGracePeriodSeconds=25))
    assert (server.until(b, "train", "waiting").workers, pods(plane, b)) == ([4, 4], [])
    workload = kueue.Workload(plane, job)
    workload.admit()
    server.until(b, "train", "running")
    workload.evict(because="InCohortReclamation")
    server.until(b, "train", "waiting")
    server.kill()
    server.start()
    workload.admit()
    finish(cluster, b, "train", workers=2)

    train = server.until(b, "train", "accepted")
    assert (endings(train), train.broken, len(server.jobs(b, "train"))) == (["preempted", "finished"], [], 1)
    (notice,) = server.events("notice_given")
    assert (notice["cause"], notice["stop_at"] - notice["at"]) == ("reclaim", 25_000)


def test_kueues_preemption_during_an_outage_has_no_evidenced_notice_and_a_deactivation_is_none(cluster):
    plane, b = cluster.plane, cluster.b
    server = cluster.observe()
    missed, stopped = (
        kueue.Workload(plane, plane.create(queued_job(b, x, gpus=1))) for x in ("missed", "off")
    )
    for each, name in ((missed, "missed"), (stopped, "off")):
        each.admit()
        server.until(b, name, "running")
    plane.patch(stopped.path, {"spec": {"active": False}})
    stopped.evict("Deactivated")
    assert endings(server.until(b, "off", "cancelled")) == ["cancelled"]
    server.kill()
    missed.evict()
    assert wait_for(lambda: not pods(plane, b))
    server.start()
    (run,) = server.until(b, "missed", "waiting").runs
    assert (run.ended, run.promises["preemption"]) == ("preempted", "not_evidenced")
    assert len(server.jobs(b, "off")) == 1


def test_the_pods_of_any_kind_that_kueue_queues_are_one_job(cluster):
    plane, b = cluster.plane, cluster.b
    server = cluster.observe()
    # It stands for a PyTorchJob or the like, which owns both its Workload and its pods.
    owner = plane.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": b, "name": "torch"}}
    )
    labels = {"labels": {"tenure/class": "burst"}}
    sizes = {"launcher": (1, 0), "worker": (2, "3")}
    sets = [
        {"count": n, "template": {"metadata": labels, "spec": pod_spec(gpus)}} for n, gpus in sizes.values()
    ]
    kueue.Workload(plane, owner, sets).admit()
    for name, gpus in {"launcher": 0, "worker-0": 3, "worker-1": 3}.items():
        body = pod(b, name, gpus=gpus)
        body["metadata"]["ownerReferences"] = kueue.owned_by(owner)
        plane.create(body)
    group, size = {"kueue.x-k8s.io/pod-group-name": "group"}, {"kueue.x-k8s.io/pod-group-total-count": "2"}
    for name in ("one", "two"):
        plane.create(pod(b, name, labels=group | kueue.QUEUE, annotations=size, gpus=1))
    assert server.until(b, "torch", "running").workers == [3, 3]
    assert server.until(b, "group", "running").workers == [1, 1]
    told = kueue.condition("TerminationTarget", "WorkloadEvictedDueToPreempted")
    for name in ("one", "two"):
        plane.patch(f"/api/v1/namespaces/{b}/pods/{name}/status", {"status": {"conditions": [told]}})
    plane.kubectl("delete", "pod", "-n", b, "one", "two")
    assert endings(server.until(b, "group", "waiting")) == ["preempted"]
    assert len(list(server.client().jobs())) == 2


def test_the_ledger_waits_while_the_cluster_goes_unheard(cluster):
    plane, b = cluster.plane, cluster.b
    server = cluster.observe()
    plane.create(pod(b, "steady"))
    server.until(b, "steady", "running")
    with plane.api_server_down(), server.client() as client:
        assert wait_for(lambda: client.status().observing.behind_s)
        with pytest.raises(ClientError, match="until the cluster is heard again"):
            client.close_period()
    finish(cluster, b, "steady")
    assert endings(server.until(b, "steady", "accepted")) == ["finished"]


def test_a_replica_that_is_scaled_down_has_finished_and_a_result_waits_for_its_approver(cluster):
    plane, b = cluster.plane, cluster.b
    judged = "  judged: {<<: *burst, acceptance: {approver: judge}}\ntenants:"
    server = cluster.observe(CONTRACT.replace("tenants:", judged))
    labels = {"tenure/class": "burst"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(1, restartPolicy="Always")}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    metadata = {"namespace": b, "name": "web"}
    plane.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    plane.create(pod(b, "scan", "judged", gpus=1))
    finish(cluster, b, "scan")
    assert server.until(b, "web", "running").kind == "service"
    plane.kubectl("scale", "deployment", "-n", b, "web", "--replicas=0")
    server.until(b, "web", "finished")
    scan = server.until(b, "scan", "finished")
    asked = wire.TokenRequest(principal="judge", role="acceptor", tenant="b")
    with Client(server.url, token=server.client().create_token(asked).secret, tenant="b") as judge:
        assert judge.accept(scan.name, reject=True).state == "rejected"


def test_it_answers_every_read_and_refuses_every_decision(cluster, tenure, monkeypatch):
    plane, a = cluster.plane, cluster.a
    server = cluster.observe()
    for name, state in {"runs": "running", "waits": "waiting"}.items():
        plane.create(pod(a, name, "reserved"))
        job = server.until(a, name, state)
    own, needs = "/v1/tenants/a", {"class": "reserved", "gpus": 1}
    model = {"principal": "agent", "role": "model", "rails": {"actions": ["read_jobs"]}}
    decisions = {
        f"POST {own}/jobs": needs | {"command": ["true"]},
        f"POST {own}/jobs/{job.name}/cancel": None,
        f"POST {own}/quotes/job": needs,
        f"POST {own}/quotes/reservation": needs,
        f"POST {own}/reservations": needs,
        "PUT /v1/hosts/n1/cordon": {"reason": "a test"},
        "POST /v1/tokens": model,
    }
    headers = {"Authorization": f"Bearer {server.token}"}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=60) as http:
        for call, body in decisions.items():
            answer = http.request(*call.split(), json=body)
            assert (answer.status_code, "only observes" in answer.text) == (409, True), answer.text
        paths = http.get("/openapi.json").json()["paths"]
        reads = (x for x in paths if "get" in paths[x] and not re.search("stream|{id}|/rails", x))
        answers = {x: http.get(x.format(tenant="a", name=job.name, period="current")) for x in reads}
    assert [path for path, each in answers.items() if not each.is_success] == []
    assert answers["/v1/map"].json()["counts"]["held"] == 8
    (waiting,) = answers["/v1/queue"].json()["items"]
    assert (waiting["name"], waiting["waits_for"], waiting["estimate"]) == (job.name, None, None)
    with server.client("a") as client:
        assert client.close_period().number == 1
        client.correct(1, wire.Correction(amount="-1", reason="goodwill"))
    assert len(server.events("invoice_corrected")) == 1
    monkeypatch.setenv("TENURE_URL", server.url)
    monkeypatch.setenv("TENURE_TOKEN", server.token)
    said = tenure("status").output
    assert "Only observing" in said
    assert "not forecast" in said


def test_a_ledger_either_observes_or_governs_for_good(cluster):
    server = cluster.observe()
    assert json.loads((server.folder / "serve.json").read_text())["observes"]
    server.stop()
    observing, governing = server.command, [each for each in server.command if each != "--observe"]

    def refusal(command):
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert result.returncode == 2
        return result.stderr

    assert "this ledger only observes" in refusal(governing)
    shutil.rmtree(server.folder / "state")
    server.command, server.token = governing, None
    server.start()
    server.stop()
    assert "this ledger governs" in refusal(observing)
