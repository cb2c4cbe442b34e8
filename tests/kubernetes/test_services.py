from tests.kubernetes.harness import contract, gated, pod_spec, pods, running
from tests.servers.nodes import add_node
from tests.servers.process import wait_for


def deployment(namespace, replicas):
    labels = {"app": "serve", "tenure/class": "reserved"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(gpus=4, restartPolicy="Always")}
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": template,
        "strategy": strategy,
    }
    metadata = {"name": "serve", "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def test_replicas_start_singly_and_a_rolling_update_with_no_gpu_to_spare_ends(cluster):
    plane, a = cluster.plane, cluster.a
    add_node(plane, "n1")
    server = cluster.govern(
        contract(reserved=8), constants={"tenure.service.cluster.rollouts.STUCK_AFTER": 500}
    )
    plane.create(deployment(a, 3))
    running(plane, a, "serve", 2)
    assert wait_for(lambda: sorted(map(gated, pods(plane, a))) == [False, False, True])
    plane.kubectl("scale", "-n", a, "deployment/serve", "--replicas=2")
    assert wait_for(
        lambda: sorted(each.state for each in server.jobs(a, "serve")) == ["cancelled", "running", "running"]
    )

    plane.kubectl("set", "image", "-n", a, "deployment/serve", "main=newer")
    plane.kubectl("rollout", "status", "-n", a, "deployment/serve", "--timeout=120s")
    assert {each["spec"]["containers"][0]["image"] for each in running(plane, a, "serve", 2)} == {"newer"}
    jobs = server.jobs(a, "serve")
    assert {each.kind for each in jobs} == {"service"}
    assert sorted(str(run.ended) for each in jobs for run in each.runs) == [
        "None",
        "None",
        "finished",
        "finished",
    ]
    assert not [each for job in jobs for each in job.broken]
    serving, fewest = 0, []
    for each in server.events():
        serving += {"run_started": 1, "run_ended": -1}.get(each["type"], 0)
        fewest += [serving] * (each["type"] == "run_ended")
    assert fewest == [1, 1]
