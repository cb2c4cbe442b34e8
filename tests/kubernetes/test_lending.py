import json

import httpx

from tests.kubernetes.harness import batch_job, contract, gated, pod, pods, running, told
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
    cluster.kubelets.ignores_sigterm = lambda pod: True
    add_node(plane, "n1")
    server = cluster.govern(contract(reserved=8).replace("notice: 3s", "notice: 45s"))
    apply(plane, batch_job(b, "borrower", terminationGracePeriodSeconds=60))
    (first,) = running(plane, b, "borrower")
    apply(plane, pod(a, "owner", "reserved"))
    assert wait_for(lambda: "deletionTimestamp" in pods(plane, b)[0]["metadata"])
    cluster.kubelets.exit(b, first["metadata"]["name"], 0)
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
