from tests.kubernetes.harness import contract, gated, pod, pods, running, told
from tests.servers.nodes import add_node
from tests.servers.process import wait_for


def policy(namespace, name, **spec):
    spec = {"podSelector": {"matchLabels": {"app": "model"}}, "policyTypes": ["Egress"]} | spec
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}


def test_isolated_data_runs_only_under_a_policy_that_denies_all_egress(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    server = cluster.govern(
        contract().replace("    sharing: {borrow: true}", "    lease: 1s\n    disposition: stop")
    )
    labels = {"app": "model", "tenure/data": "sealed"}
    plane.create(policy(b, "others", podSelector={"matchLabels": {"app": "other"}}))
    plane.create(policy(b, "ingress-only", policyTypes=["Ingress"]))
    plane.create(policy(cluster.a, "elsewhere"))
    plane.create(pod(b, "model", labels=labels, gpus=1))
    plane.create(pod(b, "on-the-host", labels=labels, gpus=1, hostNetwork=True))
    assert "no NetworkPolicy that denies egress" in told(plane, b, "model", "NotSubmitted")

    plane.create(policy(b, "allows", egress=[{}])), plane.create(policy(b, "denies"))
    assert wait_for(lambda: "allows it some egress" in told(plane, b, "model", "NotSubmitted"))
    assert all(map(gated, pods(plane, b)))
    plane.kubectl("delete", "networkpolicy", "-n", b, "allows")
    running(plane, b, "model")
    assert "host's network" in told(plane, b, "on-the-host", "NotSubmitted")

    plane.kubectl("delete", "networkpolicy", "-n", b, "denies")
    assert [run.ended for run in server.until(b, "model", "cancelled").runs] == ["fault"]
    assert [each["prerequisite"] for each in server.events("lease_lapsed")] == ["network-isolation"]
