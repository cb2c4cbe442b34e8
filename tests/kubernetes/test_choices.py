"""A pod's own say in where it runs."""

from tests.kubernetes.harness import contract, gated, pod, pods, running, told
from tests.servers.nodes import add_node

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DEDICATED = {"key": "dedicated", "value": "research", "effect": "NoSchedule"}
GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


def affinity(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def match(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def test_selectors_affinity_tolerations_cpus_and_memory_are_honoured(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "plain", taints=[GPU_TAINT], cpus="10", memory="20Gi")
    add_node(plane, "a100", model="A100", cpus="10", memory="20Gi")
    add_node(plane, "fast", labels={"disks": "4", "disk": "nvme"}, cpus="10", memory="20Gi")
    add_node(plane, "tainted", taints=[DEDICATED], cpus="100", memory="900Gi")
    add_node(plane, "roomy", cpus="50", memory="200Gi")
    add_node(plane, "cut", gpus=0, model="A100", resources={"nvidia.com/mig-3g.40gb": 2})
    cluster.govern()
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["plain"]}]}
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "first"}}}
    wishes = {
        "by-model": ("a100", {"nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB"}}),
        "by-label": ("fast", {"nodeSelector": {"disk": "nvme", "kubernetes.io/os": "linux"}}),
        "by-number": ("fast", {"affinity": affinity(match("disks", "Gt", "2"))}),
        "by-either": (
            "plain",
            {"affinity": affinity(match("nobody", "Exists"), by_name), "labels": {"app": "first"}},
        ),
        "by-cpus": ("roomy", {"requests": {"cpu": "20"}}),
        "by-memory": ("roomy", {"requests": {"memory": "100Gi"}}),
        "by-toleration": ("tainted", {"requests": {"cpu": "80"}, "tolerations": [DEDICATED]}),
        "by-slice": ("cut", {"resource": "nvidia.com/mig-3g.40gb"}),
        "by-other-pods": ("plain", {"affinity": {"podAffinity": {REQUIRED: [apart]}}}),
    }
    for name, (_, spec) in wishes.items():
        plane.create(pod(b, name, gpus=1, **spec))
    placed = {name: running(plane, b, name)[0]["spec"]["nodeName"] for name in wishes}
    assert placed == {name: node for name, (node, _) in wishes.items()}

    either = affinity(match("kubernetes.io/hostname", "In", "plain", "roomy"))
    plane.create(pod(b, "apart", gpus=1, affinity=either | {"podAntiAffinity": {REQUIRED: [apart]}}))
    assert running(plane, b, "apart")[0]["spec"]["nodeName"] == "roomy"
    plane.create(pod(b, "intolerant", gpus=1, requests={"cpu": "80"}))
    assert "could never fit" in told(plane, b, "intolerant", "Refused")


def test_a_selector_that_every_host_meets_keeps_a_pod_in_its_reservation(cluster):
    plane, a = cluster.plane, cluster.a
    add_node(plane, "n1"), add_node(plane, "n2"), add_node(plane, "kept", taints=[DEDICATED])
    server = cluster.govern(contract(reserved=8))
    plane.create(
        pod(
            a,
            "linux",
            "reserved",
            gpus=4,
            nodeSelector={"kubernetes.io/os": "linux"},
            tolerations=[DEDICATED],
        )
    )
    (run,) = server.until(a, "linux", "running").runs
    assert run.reservation
    assert "kept" not in run.hosts
    # Or a tenant could name a busy host, and be credited for the wait.
    plane.create(
        pod(a, "picky", "reserved", gpus=4, affinity=affinity(match("kubernetes.io/hostname", "In", "n2")))
    )
    assert "no reservation covers it" in told(plane, a, "picky", "Refused")


def test_a_pod_that_cannot_be_submitted_stays_gated_and_is_told_why(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1")
    cluster.govern()
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    classless = pod(b, "classless")
    del classless["metadata"]["labels"]
    for body, cause in (
        (pod(b, "misspelt", "brust"), "burst"),
        (pod(b, "spread", topologySpreadConstraints=[spread]), "topology spread"),
        (classless, "tenure/class"),
    ):
        plane.create(body)
        assert cause in told(plane, b, body["metadata"]["name"], "NotSubmitted")
    assert all(map(gated, pods(plane, b)))
    plane.kubectl("label", "namespace", b, "tenure/class=burst")
    running(plane, b, "classless")
    plane.kubectl("label", "namespace", b, "tenure/tenant-")
    cluster.kubelets.exit(b, "classless", 0)
    running(plane, b, "misspelt")


def test_pods_that_shun_each_other_are_kept_apart_and_may_not_ask_after_other_tenants(cluster):
    plane, b = cluster.plane, cluster.b
    add_node(plane, "n1"), add_node(plane, "n2")
    server = cluster.govern()
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "x"}}}
    shy = {"labels": {"app": "x"}, "gpus": 1, "schedulingGates": [{"name": "tenure/admission"}]}
    server.kill()  # So that they are all seen at once.
    for name in ("r1", "r2"):
        plane.create(pod(b, name, affinity={"podAntiAffinity": {REQUIRED: [term]}}, **shy))
    server.start()
    assert sorted(each["spec"]["nodeName"] for each in running(plane, b, "r", 2)) == ["n1", "n2"]
    plane.create(pod(b, "nosy", affinity={"podAntiAffinity": {REQUIRED: [term | {"namespaceSelector": {}}]}}))
    assert "another namespace" in told(plane, b, "nosy", "NotSubmitted")
