import json

import httpx

from tests.kubernetes.harness import batch_job, contract, endings, gated, pod, pods, running, suspended, told
from tests.servers.nodes import add_node
from tests.servers.process import wait_for


def apply(plane, body):
    plane.kubectl("apply", "-f", "-", input=json.dumps(body))


def borrowed(cluster, borrower):
    """A borrower on the only node, all of which tenant a has reserved."""
    add_node(cluster.plane, "n1")
    tenure = cluster.govern(contract(reserved=8))
    apply(cluster.plane, borrower)
    (first,) = running(cluster.plane, cluster.b, "borrower")
    tenure.until(cluster.b, "borrower", "running")
    return tenure, first


def test_borrow_and_return_by_kubectl_apply(cluster, tenure, tmp_path):
    plane, a, b = cluster.plane, cluster.a, cluster.b
    server, first = borrowed(cluster, batch_job(b, "borrower", terminationGracePeriodSeconds=1))
    apply(plane, batch_job(a, "owner", "reserved"))
    (owner,) = running(plane, a, "owner")
    assert "must be gone by" in told(plane, b, first["metadata"]["name"], "Notice")
    assert wait_for(lambda: [gated(each) for each in pods(plane, b)] == [True])
    # It was in no line while it had no pod, so it could take no GPU and was owed no start.
    assert wait_for(lambda: server.events("job_lined_up"))
    assert server.events("run_ended")[0]["held"]
    cluster.kubelets.exit(a, owner["metadata"]["name"], 0)
    (second,) = running(plane, b, "borrower")
    cluster.kubelets.exit(b, second["metadata"]["name"], 0)

    borrower, owner = server.until(b, "borrower", "accepted"), server.until(a, "owner", "accepted")
    assert len(server.jobs(b, "borrower")) == 1
    assert [run.ended for run in borrower.runs] == ["preempted", "finished"]
    assert (borrower.broken, owner.broken) == ([], [])
    assert [each.stage for each in owner.runs[0].stages] == ["admit", "dispatch", "ready", "place", "accept"]
    # It has no retry to spare, so the preemption used none.
    assert wait_for(lambda: plane.get(f"/apis/batch/v1/namespaces/{b}/jobs/borrower")["status"]["succeeded"])
    for tenant in (None, "a", "b"):
        with server.client(tenant) as client:
            client.export(packet := tmp_path / f"{tenant}.zip")
        assert tenure("verify", packet).exit_code == 0


def test_a_disruption_budget_cannot_hold_up_a_reclaim(cluster):
    plane, a, b = cluster.plane, cluster.a, cluster.b
    server, _ = borrowed(cluster, pod(b, "borrower", labels={"app": "x"}))
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "x"}}}
    metadata = {"name": "keep", "namespace": b}
    apply(
        plane,
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget},
    )
    assert wait_for(
        lambda: plane.get(f"/apis/policy/v1/namespaces/{b}/poddisruptionbudgets/keep")["status"][
            "currentHealthy"
        ]
    )
    apply(plane, pod(a, "owner", "reserved"))
    running(plane, a, "owner")
    assert "despite its disruption budget" in told(plane, b, "borrower", "BudgetOverridden")
    borrower = server.until(b, "borrower", "cancelled")
    assert ([run.ended for run in borrower.runs], borrower.broken) == (["preempted"], [])
    assert server.until(a, "owner", "running").broken == []


def test_a_pod_that_exits_0_on_notice_has_no_result_and_is_told_so(cluster):
    plane, a, b = cluster.plane, cluster.a, cluster.b
    server, (only,) = under_a_long_notice(cluster, ("borrower", 1))
    cluster.kubelets.exit(b, only, 0)
    borrower = server.until(b, "borrower", "cancelled")
    assert [run.ended for run in borrower.runs] == ["preempted"]
    assert "Exit 143" in told(plane, b, "borrower", "ExitedZeroOnNotice")
    running(plane, a, "owner")


def test_a_job_whose_retry_a_preemption_will_use_is_warned(cluster):
    server, _ = borrowed(
        cluster, batch_job(cluster.b, "borrower", restartPolicy="OnFailure", job={"backoffLimit": 3})
    )
    apply(cluster.plane, pod(cluster.a, "owner", "reserved"))
    assert "backoffLimit" in told(cluster.plane, cluster.b, "borrower", "PreemptionUsesRetry")
    assert server.until(cluster.a, "owner", "running").broken == []


def test_a_waiting_pod_is_told_why_and_until_when_and_nothing_of_others(cluster):
    plane, a, b = cluster.plane, cluster.a, cluster.b
    add_node(plane, "n1")
    cluster.govern()
    apply(plane, pod(a, "secret-name", annotations={"tenure/limit": "2h"}))
    running(plane, a, "secret-name")
    apply(plane, pod(b, "second"))
    assert wait_for(lambda: "should start by" in told(plane, b, "second", "Waiting"))
    said = told(plane, b, "second", "Waiting")
    assert "too few GPUs are free" in said
    assert "secret-name" not in said


def test_a_pods_reports_reach_the_ledger_under_its_own_token(cluster):
    plane, b = cluster.plane, cluster.b
    server, first = borrowed(cluster, pod(b, "borrower"))
    token = plane.token_for(b, "default", audience="tenure-progress", pod=first)
    lines = b'{"event": "start"}\n{"event": "checkpoint"}\n{"event": "finish"}\n'
    headers = {"Authorization": f"Bearer {token}"}
    assert httpx.post(f"{server.url}/v1/progress", content=lines, headers=headers, trust_env=False).is_success
    assert [each["step"] for each in server.events("progress")] == ["working", "checkpointed", "done"]


def under_a_long_notice(cluster, *borrowers):
    """Each has had SIGTERM, and exits when the test says."""
    plane, b = cluster.plane, cluster.b
    cluster.kubelets.ignores_sigterm = lambda pod: True
    add_node(plane, "n1")
    terms = contract(reserved=8).replace("within: 1m", "within: 10m").replace("notice: 3s", "notice: 5m")
    server = cluster.govern(terms, constants={"tenure.service.cluster.limits.LINGERS_FOR_S": 0})
    for name, workers in borrowers:
        plane.create(batch_job(b, name, workers=workers, gpus=2, terminationGracePeriodSeconds=600))
        running(plane, b, name, workers), server.until(b, name, "running")
    plane.create(pod(cluster.a, "owner", "reserved"))
    assert wait_for(lambda: all("deletionTimestamp" in each["metadata"] for each in pods(plane, b)))
    assert wait_for(lambda: len(server.events("notice_delivered")) == len(borrowers))
    return server, [each["metadata"]["name"] for each in pods(plane, b)]


def test_half_a_gang_does_not_go_on_when_the_other_half_exits_0_on_notice(cluster):
    server, (first, second) = under_a_long_notice(cluster, ("gang", 2))
    cluster.kubelets.exit(cluster.b, first, 0), cluster.kubelets.exit(cluster.b, second, 143)
    assert suspended(cluster.plane, cluster.b, "gang")
    assert [(each.state, endings(each)) for each in server.jobs(cluster.b, "gang")] == [
        ("cancelled", ["preempted"])
    ]


def test_a_restart_neither_cuts_a_notice_short_nor_forgets_it(cluster):
    plane, b = cluster.plane, cluster.b
    server, (left, saving, resumes, zero) = under_a_long_notice(
        cluster, ("gang", 2), ("resumes", 1), ("zero", 1)
    )
    server.kill()
    for name, code in ((left, 143), (resumes, 143), (zero, 0)):
        cluster.kubelets.exit(b, name, code)
        assert wait_for(lambda name=name: not pods(plane, b, name))
    assert wait_for(lambda: plane.get(f"/apis/batch/v1/namespaces/{b}/jobs/zero")["status"]["succeeded"])
    server.start()
    assert endings(server.until(b, "zero", "cancelled")) == ["preempted"]
    assert endings(server.until(b, "resumes", "waiting")) == ["preempted"]
    assert pods(plane, b, saving)[0]["metadata"]["deletionGracePeriodSeconds"] > 200
    cluster.kubelets.exit(b, saving, 143)
    gang = server.until(b, "gang", "waiting")
    assert (endings(gang), gang.broken) == (["preempted"], [])
