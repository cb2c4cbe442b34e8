"""A real `helm install`, `upgrade` and `uninstall`. With no image, the test runs the hook's command."""

import json
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure.drivers.kubernetes import names
from tenure.server.webhook import Settings, Webhook
from tests.chart.pods import CLAIMING, GATED, gates, path_of, pod
from tests.servers.chart import CHART, EVERYTHING, NAMESPACE, helm, wait_until_enforced
from tests.servers.control_plane import control_plane
from tests.servers.nodes import Kubelets, add_node
from tests.servers.process import free_ports, wait_for

OWN = f"/api/v1/namespaces/{NAMESPACE}"
TAINTS = [{"key": key, "effect": "NoSchedule"} for key in (names.MOVING, "example.com/other")]
TEMPLATE = {
    "apiVersion": "resource.k8s.io/v1",
    "kind": "ResourceClaimTemplate",
    "metadata": {"namespace": "a", "name": "two-gpus"},
    "spec": {
        "spec": {
            "devices": {"requests": [{"name": "gpus", "exactly": {"deviceClassName": names.DRA_DRIVER}}]}
        }
    },
}


class Cluster:
    def __init__(self, plane, kubelets):
        self.plane, self.kubelets, (self.port,) = plane, kubelets, free_ports(1)

    def helm(self, *arguments, **values):
        values = {"webhook": {"url": f"https://127.0.0.1:{self.port}/"}} | values
        given = None if arguments[0] == "uninstall" else values
        return helm(*arguments, "--kubeconfig", self.plane.kubeconfig, values=given).stdout

    def secret(self, name):
        return self.plane.get(f"{OWN}/secrets/{name}")["data"]

    def pods(self, component):
        return self.plane.get(f"{OWN}/pods", labelSelector=f"app.kubernetes.io/component={component}")[
            "items"
        ]

    def make(self, body):
        return self.plane.create(body | {"metadata": body["metadata"] | {"namespace": "a"}})

    def webhook(self):
        files = [self.plane.folder / name for name in ("tls.crt", "tls.key")]
        for each in files:
            each.write_bytes(b64decode(self.secret("tenure-tls")[each.name]))
        return Webhook(("127.0.0.1", self.port), *files, Settings())

    def through_the_hook(self, tenure, *arguments, **values):
        """Runs helm, and what its hook's pod would, under that pod's account."""
        with ThreadPoolExecutor(1) as threads:
            helming = threads.submit(self.helm, *arguments, "--timeout=2m", **values)

            def waiting():
                return [each for each in self.pods("ungate") if each["status"]["phase"] == "Running"]

            assert wait_for(waiting), helming.result()
            (hook,) = waiting()
            kubeconfig = self.plane.kubeconfig_for(NAMESPACE, hook["spec"]["serviceAccountName"])
            done = tenure(*hook["spec"]["containers"][0]["args"], "--kubeconfig", kubeconfig, "--json")
            self.kubelets.exit(NAMESPACE, hook["metadata"]["name"], 0)
            helming.result()
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as plane, Kubelets(plane) as kubelets:
        add_node(plane, "node")
        plane.namespace(NAMESPACE)
        plane.namespace("a", {names.TENANT: "a"})
        yield Cluster(plane, kubelets)


def test_secrets_outlive_an_upgrade_and_an_uninstall_leaves_no_pod_gated(cluster, tenure):
    plane, values = cluster.plane, EVERYTHING | {"monitoring": {"dashboard": True}}
    assert "tenure/tenant=default" in cluster.helm("install", "tenure", CHART, **values)
    assert wait_for(lambda: (len(cluster.pods("server")), len(cluster.pods("agent"))) == (2, 1))
    secrets = ("tenure-signing-key", "tenure-postgresql", "tenure-tls")
    first = list(map(cluster.secret, secrets))
    cluster.helm("upgrade", "tenure", CHART, **values)
    assert list(map(cluster.secret, secrets)) == first
    cluster.helm("upgrade", "tenure", CHART, **values, tls={"dnsNames": ["tenure.example"]})
    renamed = cluster.secret("tenure-tls")
    assert [renamed[key] == first[2][key] for key in ("ca.crt", "tls.crt")] == [True, False]

    wait_until_enforced(plane)
    plane.create(TEMPLATE)
    add_node(plane, "moving", taints=TAINTS)
    lacking = [{"name": "gpus", "resourceClaimTemplateName": "gone"}]
    with cluster.webhook():
        bodies = pod(), pod(schedulingGates=[{"name": "example.com/other"}]), pod(0, **CLAIMING)
        waiting = list(map(cluster.make, (*bodies, pod(0, resourceClaims=lacking))))

    def gates_now():
        return [gates(plane.get(path_of(each))) for each in waiting]

    rehearsed = tenure("ungate", "--kubeconfig", plane.kubeconfig, "--dry-run").stdout
    for said in ("delete 5 admission rules", "make 1 claim", "ungate 4 pods", "untaint 1 node"):
        assert f"Would {said}" in rehearsed
    assert gates_now() == list(map(gates, waiting))

    done = cluster.through_the_hook(tenure, "uninstall", "tenure")
    assert gates_now() == [[], ["example.com/other"], [], []]
    assert wait_for(lambda: plane.get(path_of(waiting[0]))["spec"]["nodeName"] == "node")
    assert plane.get("/api/v1/nodes/moving")["spec"]["taints"] == TAINTS[1:]
    (claim,) = plane.get("/apis/resource.k8s.io/v1/namespaces/a/resourceclaims")["items"]
    assert claim["metadata"]["name"] == waiting[2]["spec"]["resourceClaims"][0]["resourceClaimName"]
    assert claim["metadata"]["ownerReferences"][0]["uid"] == waiting[2]["metadata"]["uid"]
    assert ['"gone" not found' in each for each in done["warnings"]] == [True]
    assert gates(cluster.make(pod())) == []
    assert "tenure" not in plane.kubectl("get", "clusterroles,clusterrolebindings,priorityclasses").stdout
    assert list(map(cluster.secret, secrets[:2])) == first[:2]


def test_going_back_to_observing_frees_the_pods_too(cluster, tenure):
    cluster.helm("install", "tenure", CHART)
    waiting = cluster.make(pod(**GATED))
    cluster.through_the_hook(tenure, "upgrade", "tenure", CHART, observe=True, database={"secret": "other"})
    assert gates(cluster.plane.get(path_of(waiting))) == []
    cluster.helm("uninstall", "tenure")


def test_an_observer_is_not_upgraded_to_govern_on_the_same_ledger(cluster):
    cluster.helm("install", "tenure", CHART, observe=True)
    try:
        cluster.helm("upgrade", "tenure", CHART, observe=True)
        with pytest.raises(AssertionError, match="governing needs a ledger of its own"):
            cluster.helm("upgrade", "tenure", CHART)
        assert "Tenure governs" in cluster.helm("upgrade", "tenure", CHART, database={"secret": "other"})
    finally:
        cluster.helm("uninstall", "tenure", "--no-hooks")


def test_by_hand_it_asks_first_and_takes_the_policy_out_of_its_own_way(cluster, tenure):
    plane = cluster.plane
    cluster.helm("install", "tenure", CHART, uninstall={"ungate": False})
    try:
        wait_until_enforced(plane)
        waiting = cluster.make(pod(**GATED))
        ungate = ("ungate", "--kubeconfig")
        assert "Aborted" in tenure(*ungate, plane.kubeconfig).stderr
        refused = tenure(*ungate, plane.kubeconfig_for("a", "default"), "--yes")
        assert (refused.exit_code, "forbidden" in refused.stderr) == (2, True)
        assert gates(plane.get(path_of(waiting))) == [names.GATE]
        assert "Ungated 1 pod" in tenure(*ungate, plane.kubeconfig, "--yes").stdout
        assert gates(plane.get(path_of(waiting))) == gates(cluster.make(pod())) == []
    finally:
        cluster.helm("uninstall", "tenure")


def test_a_pod_that_cannot_be_freed_is_named(cluster, tenure):
    plane = cluster.plane
    rights = (
        "--verb=list,delete",
        "--resource=pods,nodes,validatingadmissionpolicybindings,mutatingwebhookconfigurations",
    )
    plane.kubectl("create", "clusterrole", "no-patch", *rights)
    plane.kubectl(
        "create", "clusterrolebinding", "no-patch", "--clusterrole=no-patch", "--serviceaccount=a:weak"
    )
    waiting = cluster.make(pod(**GATED))
    done = tenure("ungate", "--kubeconfig", plane.kubeconfig_for("a", "weak"), "--yes", "--timeout=0s")
    plane.admin.delete(path_of(waiting))
    assert done.exit_code == 1
    assert f"Left: pod a/{waiting['metadata']['name']}" in done.stdout
