"""The chart's webhook and policy, on a real control plane. No allocator runs, so a gated pod stays gated."""

import json
from pathlib import Path

import pytest

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.api import MERGE
from tenure.server.webhook import Settings, Webhook
from tests.chart.pods import CLAIMING, GATED, container, gates, job, path_of, pod
from tests.servers.chart import NAMESPACE, install
from tests.servers.control_plane import control_plane
from tests.servers.nodes import add_node
from tests.servers.process import free_ports, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples" / "kubernetes"
PODS = "/api/v1/namespaces/a/pods"
JOBS = "/apis/batch/v1/namespaces/a/jobs"
HOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/tenure"
ASKING = {
    "whole": pod(),
    "slice": pod(containers=[container({"nvidia.com/mig-1g.10gb": 1})]),
    "init": pod(0, initContainers=[container({names.GPU: 1}, "first")]),
    "claim": pod(0, **CLAIMING),
}
DEVICES = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]


class Cluster:
    def __init__(self, plane):
        self.plane, (self.port,) = plane, free_ports(1)
        self.installed = install(plane, webhook_port=self.port)
        plane.namespace("a", {names.TENANT: "a"})
        plane.namespace("free")
        add_node(plane, "node")
        plane.kubectl("create", "priorityclass", "urgent", "--value=100")
        # More than a tenant is ever given: all that can be done in its namespace.
        plane.kubectl(
            "-n", "a", "create", "rolebinding", "all", "--clusterrole=cluster-admin", "--user=tenant"
        )
        tokens = {"tenant": plane.tokens["tenant"], "tenure": plane.token_for(NAMESPACE, "tenure")}
        self.headers = {who: {"Authorization": f"Bearer {token}"} for who, token in tokens.items()}

    def post(self, body, path=PODS):
        return self.plane.admin.post(path, json=body, headers=self.headers["tenant"])

    def make(self, body, path=PODS):
        reply = self.post(body, path)
        assert reply.is_success, reply.text
        return reply.json()

    def patch(self, path, body, who="tenant"):
        return self.plane.admin.patch(path, json=body, headers=self.headers[who] | {"Content-Type": MERGE})

    def webhook(self):
        settings = Settings(("example.com/gpu",), "https://tenure.example/", "PEM")
        return Webhook(("127.0.0.1", self.port), self.installed.cert, self.installed.key, settings)

    def is_bound(self, made):
        return wait_for(lambda: self.plane.get(path_of(made))["spec"]["nodeName"])


@pytest.fixture(scope="module")
def down(tmp_path_factory):
    """The chart is installed, and Tenure is down."""
    with control_plane(tmp_path_factory.mktemp("plane"), users=("tenant",)) as plane:
        yield Cluster(plane)


@pytest.fixture
def up(down):
    with down.webhook():
        yield down


def refusal(reply):
    assert not reply.is_success, reply.text
    return reply.json()["message"]


def warnings(reply):
    assert reply.is_success, reply.text
    return " ".join(reply.headers.get_list("warning"))


def test_every_way_to_ask_for_a_gpu_is_gated(up):
    assert {way: gates(up.make(body)) for way, body in ASKING.items()} == {
        way: [names.GATE] for way in ASKING
    }


def test_a_gpu_pod_keeps_what_it_has_and_gains_what_tenure_needs(up):
    reply = up.post(pod(schedulingGates=[{"name": "example.com/other"}], priorityClassName="urgent"))
    assert "urgent is replaced by tenure-governed" in warnings(reply)
    spec = reply.json()["spec"]
    assert gates(reply.json()) == ["example.com/other", names.GATE]
    assert (spec["priority"], spec["preemptionPolicy"]) == (1_000_000_000, "Never")
    assert {"key": "example.com/gpu", "operator": "Exists"} in spec["tolerations"]
    assert {each["name"]: each["value"] for each in spec["containers"][0]["env"]} == {
        "TENURE_NOTICE": "/var/run/tenure/notice",
        "TENURE_PROGRESS_URL": "https://tenure.example/v1/progress",
        "TENURE_PROGRESS_TOKEN": "/var/run/tenure/token",
        "TENURE_PROGRESS_CA": "PEM",
    }
    assert up.make(pod(**GATED))["spec"]["priorityClassName"] == names.PRIORITY_CLASS


def test_a_claim_is_left_for_tenure_to_make(up):
    shared = {"name": "nic", "resourceClaimName": "shared"}
    made = up.make(pod(0, resourceClaims=[*CLAIMING["resourceClaims"], shared]))
    deferred, kept = made["spec"]["resourceClaims"]
    assert kept == shared
    assert json.loads(made["metadata"]["annotations"][names.CLAIMS]) == {
        deferred["resourceClaimName"]: "two-gpus"
    }


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (pod(labels={"tenure/clas": "burst"}), "Did you mean 'tenure/class'?"),
        (pod(labels={"tenure/class": ""}), "the label tenure/class"),
        (pod(labels={"tenure/group": "g"}), "go together"),
        (pod(labels={"tenure/group-size": "2"}), "go together"),
        (pod(labels={"tenure/group": "g", "tenure/group-size": "0"}), "the label tenure/group-size"),
        (pod(labels={"tenure/limit": "4h"}), "Move it to the annotations"),
        (pod(annotations={"tenure/limit": "soon"}), "the annotation tenure/limit"),
        (pod(annotations={"tenure/priority": "high"}), "the annotation tenure/priority"),
        (pod(annotations={"tenure/claims": "[]"}), "the annotation tenure/claims"),
        (pod(annotations={"tenure/grant": "1"}), "only Tenure sets tenure/grant"),
        (pod(0, annotations={"tenure/grant": "1"}), "Only Tenure sets"),
        (pod(nodeName="node"), "Remove nodeName"),
        (pod(containers=[container(env=DEVICES)]), "NVIDIA_VISIBLE_DEVICES"),
        (pod(0, initContainers=[container(name="first", env=DEVICES)]), "NVIDIA_VISIBLE_DEVICES"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(up, body, said):
    assert said in refusal(up.post(body))


@pytest.mark.parametrize("side", ["false", "true"])
def test_a_job_passes_on_its_marks_spends_no_retry_on_a_preemption_and_can_be_applied_again(up, side):
    own = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [143]}}
    marks = {"labels": {names.CLASS: "burst", names.DATA: "open"}, "annotations": {names.LIMIT: "4h"}}
    template = pod(labels={names.DATA: "secret"}, restartPolicy="Never")
    body = job(side, **marks, template=template, podFailurePolicy={"rules": [own]})
    for _ in range(2):
        assert (
            up.plane.kubectl(
                "-n", "a", "apply", f"--server-side={side}", "-f", "-", input=json.dumps(body)
            ).stderr
            == ""
        )
    spec = up.plane.get(f"{JOBS}/{side}")["spec"]
    first, second = spec["podFailurePolicy"]["rules"]
    assert [each["type"] for each in first["onPodConditions"]] == ["DisruptionTarget", names.INTERRUPTED]
    assert (first["action"], second["action"]) == ("Ignore", "FailJob")
    metadata = spec["template"]["metadata"]
    assert (metadata["labels"][names.CLASS], metadata["labels"][names.DATA]) == ("burst", "secret")
    assert metadata["annotations"] == marks["annotations"]


def test_a_job_is_told_when_a_preemption_may_cost_it_a_retry(up):
    assert warnings(up.post(job("plain", {names.GROUP_SIZE: "1"}, suspend=True), JOBS)) == ""
    restarting = job("restarting", template=pod(restartPolicy="OnFailure"), suspend=True)
    assert "set restartPolicy to Never" in warnings(up.post(restarting, JOBS))
    rules = [{"action": "Count", "onExitCodes": {"operator": "In", "values": [n + 1]}} for n in range(20)]
    assert "no room" in warnings(up.post(job("full", podFailurePolicy={"rules": rules}, suspend=True), JOBS))
    assert "tenure/limit" in refusal(up.post(job("odd", annotations={names.LIMIT: "0s"}), JOBS))


def test_a_gpu_pod_that_skips_the_webhook_is_refused_by_the_policy(down):
    hooks = down.plane.get(HOOKS)["webhooks"]
    down.plane.patch(HOOKS, {"webhooks": None})
    try:
        assert wait_for(lambda: "must wait for Tenure" in down.post(pod()).text)
        for body in ASKING.values():
            assert "must wait for Tenure" in refusal(down.post(body))
    finally:
        down.plane.patch(HOOKS, {"webhooks": hooks})
        assert wait_for(lambda: "failed calling webhook" in down.post(pod()).text)


def test_only_tenure_ungates_a_pod_or_changes_its_marks(down):
    path = path_of(made := down.make(pod(labels={names.CLASS: "burst"}, **GATED)))
    ungate = {"metadata": {"annotations": {names.GRANT: "1"}}, "spec": {"schedulingGates": None}}
    assert "Only Tenure removes" in refusal(down.patch(path, {"spec": ungate["spec"]}))
    assert down.patch(path, ungate, "tenure").is_success
    assert down.is_bound(made)
    for target in (path, f"{path}/status"):
        for key in (*names.RESERVED_ANNOTATIONS, names.CLAIMS):
            assert "Only Tenure" in refusal(down.patch(target, {"metadata": {"annotations": {key: "2"}}}))
        assert "Only Tenure" in refusal(down.patch(target, {"metadata": {"annotations": None}}))
        for labels in ({names.CLASS: "reserved"}, {names.CLASS: None}, {names.DATA: "open"}):
            assert "cannot change" in refusal(down.patch(target, {"metadata": {"labels": labels}}))
        assert down.patch(
            target, {"metadata": {"labels": {"own": "1"}, "annotations": {"own": "1"}}}
        ).is_success
    debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "none", "env": DEVICES}]}}
    assert "NVIDIA_VISIBLE_DEVICES" in refusal(down.patch(f"{path}/ephemeralcontainers", debug))
    del debug["spec"]["ephemeralContainers"][0]["env"]
    assert down.patch(f"{path}/ephemeralcontainers", debug).is_success


def test_a_tenant_cannot_bind_a_pod(down):
    made = down.make(pod(schedulerName="none", **GATED))
    assert down.patch(path_of(made), {"spec": {"schedulingGates": None}}, "tenure").is_success
    binding = {"metadata": {"name": made["metadata"]["name"]}, "target": {"name": "node"}}
    for path in (f"{path_of(made)}/binding", "/api/v1/namespaces/a/bindings"):
        assert "only a scheduler" in refusal(down.post(binding, path))


def test_with_tenure_down_other_pods_are_untouched(down):
    harmless = container({names.GPU: "0"}, env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}])
    others = [down.make(pod(0)), down.make(pod(containers=[harmless]))]
    others.append(down.plane.admin.post("/api/v1/namespaces/free/pods", json=pod()).json())
    for made in others:
        assert "tenure-" not in json.dumps(made["spec"])
        assert down.is_bound(made)


def test_with_tenure_down_gpu_pods_wait(down):
    for body in ASKING.values():
        assert "pods.admission.tenure" in refusal(down.post(body))
    assert gates(down.make(pod(**GATED))) == [names.GATE]
    assert "may not preempt" in refusal(down.post(pod(priorityClassName="urgent", **GATED)))
    assert "Tenure did not answer" in warnings(down.post(job("patient"), JOBS))
    tries = {"fieldSelector": "involvedObject.name=patient,reason=FailedCreate"}
    assert wait_for(lambda: down.plane.get("/api/v1/namespaces/a/events", **tries)["items"])
    with down.webhook():
        assert wait_for(lambda: down.plane.get(PODS, labelSelector="job-name=patient")["items"])
    assert [gates(each) for each in down.plane.get(PODS, labelSelector="job-name=patient")["items"]] == [
        [names.GATE]
    ]


def test_the_api_server_finds_no_fault_in_the_policies_types(down):
    def checks():
        policies = down.plane.get("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies")[
            "items"
        ]
        return [each["status"]["typeChecking"] for each in policies]

    assert wait_for(checks)
    assert checks() == [{}] * 4


def test_the_examples_apply_without_a_warning_and_their_pods_wait(up):
    files = [each for each in sorted(EXAMPLES.glob("*.yaml")) if each.stem not in ("contract", "namespaces")]
    up.plane.kubectl("apply", "-f", EXAMPLES / "namespaces.yaml")
    assert wait_for(lambda: up.plane.get("/api/v1/namespaces/research/serviceaccounts/default"))
    assert up.plane.kubectl("apply", *(f"--filename={each}" for each in files)).stderr == ""

    def found():
        listed = (
            up.plane.get(f"/api/v1/namespaces/{each}/pods")["items"] for each in ("research", "interns")
        )
        return [gates(each) for items in listed for each in items]

    assert wait_for(lambda: found() == [[names.GATE]] * 6)
