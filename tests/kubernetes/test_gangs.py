from tests.kubernetes.harness import batch_job, gated, pod, pods, running, suspended, told
from tests.servers.nodes import add_node
from tests.servers.process import wait_for

RACK = "topology.kubernetes.io/rack"


def names(found):
    return [each["metadata"]["name"] for each in found]


def nodes(found):
    return sorted(each["spec"]["nodeName"] for each in found)


def test_an_indexed_job_starts_whole_in_one_rack_or_not_at_all(cluster):
    plane, a, b = cluster.plane, cluster.a, cluster.b
    for name, rack in (("n1", "r1"), ("n2", "r1"), ("n3", "r2")):
        add_node(plane, name, labels={RACK: rack})
    server = cluster.govern()
    plane.create(pod(a, "in-the-way", gpus=1, nodeSelector={"kubernetes.io/hostname": "n1"}))
    running(plane, a, "in-the-way")
    plane.create(batch_job(b, "gang", "racked", workers=2, job={"completionMode": "Indexed"}))
    assert "not in the shape" in told(plane, b, "gang", "Waiting")
    assert [gated(each) for each in pods(plane, b)] == [True, True]
    cluster.kubelets.exit(a, "in-the-way", 0)
    workers = running(plane, b, "gang", 2)
    assert nodes(workers) == ["n1", "n2"]
    assert [each["metadata"]["annotations"]["tenure/worker"] for each in workers] == ["0", "1"]

    cluster.kubelets.exit(b, names(workers)[1], 3)
    job = server.until(b, "gang", "failed")
    assert (job.runs[0].exit_code, job.broken) == (3, [])
    assert wait_for(lambda: all(each["status"]["phase"] == "Failed" for each in pods(plane, b)))


def test_a_group_of_unequal_pods_waits_for_all_of_them(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1"), add_node(plane, "n2", gpus=4)
    server = cluster.govern()
    group = {"tenure/group": "ray", "tenure/group-size": "3"}
    plane.create(pod(b, "head", labels=group, gpus=4))
    plane.create(pod(b, "worker-1", labels=group, gpus=5))
    assert "2 of 3" in told(plane, b, "head", "Gathering")
    assert server.jobs(b, "ray") == []
    plane.create(pod(b, "worker-2", labels=group, gpus=3))
    assert [each["spec"]["nodeName"] for each in running(plane, b, "", 3)] == ["n2", "n1", "n1"]
    for each in ("head", "worker-1", "worker-2"):
        cluster.kubelets.exit(b, each, 0)
    assert server.until(b, "ray", "accepted").workers == [4, 5, 3]


def test_a_queue_of_tasks_starts_singly(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern()
    plane.create(batch_job(b, "tasks", workers=2, job={"completions": 3}))
    for _ in range(3):
        cluster.kubelets.exit(b, names(running(plane, b, "tasks"))[0], 0)
    assert wait_for(lambda: [each.state for each in server.jobs(b, "tasks")] == ["accepted"] * 3)


def test_what_ends_in_tenure_ends_in_kubernetes_and_the_reverse(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern()

    plane.create(batch_job(b, "limited", annotations={"tenure/limit": "1s"}))
    assert server.until(b, "limited", "expired")
    assert suspended(plane, b, "limited")

    plane.create(batch_job(b, "runs"))
    runs = server.until(b, "runs", "running")
    for body in (
        batch_job(b, "job-waits"),
        pod(b, "pod-waits"),
        batch_job(b, "job-deleted"),
        pod(b, "pod-deleted"),
    ):
        plane.create(body)
        server.until(b, body["metadata"]["name"], "waiting")
    plane.kubectl("delete", "-n", b, "job/job-deleted", "pod/pod-deleted")
    with server.client("b") as client:
        for each in ("job-waits", "pod-waits"):
            client.cancel(server.jobs(b, each)[0].name)
        server.until(b, "job-deleted", "cancelled"), server.until(b, "pod-deleted", "cancelled")
        client.cancel(runs.name)
    assert suspended(plane, b, "job-waits")
    assert suspended(plane, b, "runs")
    assert wait_for(lambda: not [each for each in pods(plane, b) if each["status"]["phase"] != "Failed"])
    assert sorted(each.state for each in server.jobs(b, "")) == ["cancelled"] * 5 + ["expired"]

    plane.patch(f"/apis/batch/v1/namespaces/{b}/jobs/job-waits", {"spec": {"suspend": False}})
    server.until(b, "job-waits", "running")
    plane.kubectl("delete", "-n", b, "job/job-waits")
    assert [run.ended for run in server.until(b, "job-waits", "cancelled").runs] == ["cancelled"]


def test_a_cancelled_group_goes_whole_and_a_deleted_pod_keeps_its_grace(cluster):
    plane, b = cluster.plane, cluster.b
    cluster.kubelets.ignores_sigterm = lambda pod: True
    add_node(plane, "n1")
    server = cluster.govern()
    plane.create(batch_job(b, "slow", workers=2, gpus=4, terminationGracePeriodSeconds=300))
    first, _ = names(running(plane, b, "slow", 2))
    for number in range(3):
        plane.create(pod(b, f"g{number}", labels={"tenure/group": "g", "tenure/group-size": "3"}, gpus=1))
    with server.client("b") as client:
        client.cancel(server.until(b, "g", "waiting").name)
    assert wait_for(lambda: not pods(plane, b, "g"))

    plane.kubectl("delete", "pod", "-n", b, first, "--wait=false")
    assert wait_for(lambda: all("deletionTimestamp" in each["metadata"] for each in pods(plane, b)))
    assert [each["metadata"]["deletionGracePeriodSeconds"] for each in pods(plane, b)] == [300, 300]


def test_a_jobs_own_policies_for_success_and_failure_hold(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server, indexed = cluster.govern(), {"completionMode": "Indexed"}
    leader_decides = indexed | {"successPolicy": {"rules": [{"succeededIndexes": "0"}]}}
    by_index = indexed | {"backoffLimitPerIndex": 0, "backoffLimit": 100}
    plane.create(batch_job(b, "led", workers=2, gpus=1, job=leader_decides))
    plane.create(batch_job(b, "by-index", workers=2, gpus=1, job=by_index))
    plane.create(batch_job(b, "tasks", gpus=1, job={"completions": 2}, annotations={"tenure/limit": "1s"}))
    cluster.kubelets.exit(b, names(running(plane, b, "led", 2))[0], 0)
    cluster.kubelets.exit(b, names(running(plane, b, "by-index", 2))[1], 3)
    server.until(b, "led", "accepted")
    # A task that runs out of time has failed, or it would be made again for ever.
    assert wait_for(lambda: plane.get(f"/apis/batch/v1/namespaces/{b}/jobs/tasks")["status"]["failed"])
    assert [each.state for each in server.jobs(b, "tasks")] == ["expired"]
    found = [("failed", [1, 1]), ("running", [1])]
    assert wait_for(lambda: [(each.state, each.workers) for each in server.jobs(b, "by-index")] == found)
