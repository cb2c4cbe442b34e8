from tests.kubernetes.harness import batch_job, contract, gated, pod, pods, running, told
from tests.servers.nodes import add_node, set_allocatable
from tests.servers.process import wait_for

GPU = "nvidia.com/gpu"


def hosts(server):
    with server.client() as client:
        return {each.name: (each.gpus, each.model) for each in client.hosts()}


def set_ready(plane, name, ready):
    plane.patch(
        f"/api/v1/nodes/{name}/status", {"status": {"conditions": [{"type": "Ready", "status": ready}]}}
    )


def test_the_pool_follows_the_nodes(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1"), add_node(plane, "cpu-only", gpus=0, model=None)
    add_node(plane, "shared", labels={f"{GPU}.replicas": "4"})
    server = cluster.govern(constants={"tenure.service.cluster.limits.LINGERS_FOR_S": 0})
    assert hosts(server) == {"n1": (8, "H100")}
    assert "time-sliced" in (server.folder / "serve.json").read_text()

    plane.create(pod(b, "first")), plane.create(pod(b, "second", gpus=4))
    running(plane, b, "")
    add_node(plane, "n2", gpus=8, model="L40S")
    assert len(running(plane, b, "", 2)) == 2
    assert hosts(server) == {"n1": (8, "H100"), "n2": (8, "L40S")}

    set_allocatable(plane, "n2", {GPU: 6})
    assert wait_for(lambda: "has changed" in server.host("n2")["closed"])
    assert hosts(server)["n2"] == (8, "L40S")
    (there,) = [each for each in pods(plane, b) if each["spec"]["nodeName"] == "n2"]
    plane.kubectl("delete", "pod", "-n", b, there["metadata"]["name"], "--force", "--grace-period=0")
    assert wait_for(lambda: hosts(server)["n2"] == (6, "L40S") and server.host("n2") == {})
    plane.kubectl("delete", "node", "n2")
    assert wait_for(lambda: list(hosts(server)) == ["n1"])


def test_cordons_and_unhealthy_gpus_take_no_work(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern()
    plane.kubectl("cordon", "n1")
    assert wait_for(lambda: server.host("n1") == {"closed": "its node is cordoned"})
    plane.create(pod(b, "whole")), plane.create(pod(b, "small", gpus=7))
    told(plane, b, "small", "Waiting")
    plane.patch("/api/v1/nodes/n1/status", {"status": {"allocatable": {GPU: "7"}}})
    plane.kubectl("uncordon", "n1")
    assert wait_for(lambda: server.host("n1") == {"taken": {"H100": 1}})
    plane.kubectl("delete", "pod", "-n", b, "whole")
    running(plane, b, "small")
    assert server.jobs(b, "whole")[0].runs == []


def test_pods_that_are_not_governed_count_as_used_and_endanger_a_reservation(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1", cpus="100")
    server = cluster.govern(contract(reserved=8))
    plane.create(pod(cluster.other, "stranger", gpus=2, requests={"cpu": "15"}))
    assert wait_for(lambda: server.host("n1") == {"taken": {"H100": 2}, "millicpus": 5000})
    with server.client() as client:
        (risk,) = client.status().at_risk
        assert (risk.tenant, "does not govern" in risk.cause) == ("a", True)
        plane.create(pod(b, "borrower"))
        told(plane, b, "borrower", "Waiting")
        assert gated(pods(plane, b)[0])
        cluster.kubelets.exit(cluster.other, "stranger", 0)
        running(plane, b, "borrower")
        assert client.status().at_risk == []


def test_a_drain_and_a_lost_node_are_the_operators_faults_and_a_tenants_eviction_is_not(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern(constants={"tenure.service.cluster.limits.DOWN_AFTER_S": 1})

    def evict(name):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        assert plane.admin.post(f"/api/v1/namespaces/{b}/pods/{name}/eviction", json=body).is_success

    def endings(name):
        return [run.ended for run in server.jobs(b, name)[0].runs]

    plane.create(pod(b, "own-doing"))
    running(plane, b, "own-doing"), evict("own-doing")
    assert wait_for(lambda: endings("own-doing") == ["cancelled"])

    plane.create(pod(b, "drained"))
    running(plane, b, "drained"), plane.kubectl("cordon", "n1")
    assert wait_for(lambda: server.host("n1"))
    evict("drained"), plane.kubectl("uncordon", "n1")
    assert wait_for(lambda: endings("drained") == ["fault"])

    plane.create(batch_job(b, "unlucky"))
    running(plane, b, "unlucky"), set_ready(plane, "n1", "Unknown")
    assert wait_for(lambda: endings("unlucky") == ["fault"])
    assert server.jobs(b, "unlucky")[0].state == "waiting"
