"""Service-account tokens, against a real API server."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import jwt
import pytest

from tenure.drivers.kubernetes.api import Api
from tenure.drivers.kubernetes.names import TENANT
from tenure.server import cluster_tokens
from tenure.server.cluster_tokens import TRUSTED_S, ClusterTokens
from tests.server.issuer import issuing
from tests.server.live import JOB, TERMS, api_over, code, submit
from tests.server.test_roles import BODIES, EXPECTED
from tests.server.test_sessions import sign_in
from tests.servers.control_plane import control_plane
from tests.servers.kubernetes import write_certificate
from tests.servers.nodes import add_node
from tests.servers.process import wait_for
from tests.service.harness import serving

RBAC = "rbac.authorization.k8s.io"
AGENT = "ops/agent"
REPORT = BODIES["reports"]

_numbers = count()


def define(plane, name, *rules):
    plane.create(
        {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}
    )


def bind(plane, role, namespace, account, *, everywhere=False):
    path = f"/apis/{RBAC}/v1/" + (
        "clusterrolebindings" if everywhere else f"namespaces/{namespace}/rolebindings"
    )
    name = f"{role}-{account}"
    binding = {
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
    }
    assert plane.admin.post(path, json=binding).status_code in (201, 409)


def holder(plane, role, namespace, account, **where):
    """The token of an account that RBAC has been seen to give the role."""
    bind(plane, role, namespace, account, **where)
    acting = {"verb": "act", "group": "tenure", "resource": "roles", "name": role, "namespace": namespace}
    asked = {"spec": {"user": f"system:serviceaccount:{namespace}:{account}", "resourceAttributes": acting}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    assert wait_for(lambda: plane.admin.post(reviews, json=asked).json()["status"]["allowed"])
    return plane.token_for(namespace, account, audience="tenure")


def pod_of(plane, namespace, account, node=None):
    plane.token_for(namespace, account)
    spec = {"serviceAccountName": account, "nodeName": node, "containers": [{"name": "c", "image": "none"}]}
    metadata = {"name": f"pod-{next(_numbers)}", "namespace": namespace}
    return plane.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def made_up(**claims):
    shape = {"kubernetes.io": {}, "sub": "system:serviceaccount:ops:agent", "aud": ["tenure"], "exp": 1 << 32}
    return jwt.encode(shape | {"jti": str(next(_numbers))} | claims, "k" * 32)


class Watched:
    """The real API, with a list of what was sent to it."""

    def __init__(self, api):
        self.api, self.sent = api, []

    def call(self, method, path, body=None, **options):
        self.sent.append(body)
        return self.api.call(method, path, body, **options)


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane"), scheduler=False, controllers=None) as plane:
        for name, labels in {"ops": {}, "team-a": {TENANT: "a"}, "team-b": {TENANT: "b"}}.items():
            plane.create(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
            )
        for role in ("operator", "auditor", "tenant", "acceptor"):
            rule = {
                "apiGroups": ["tenure"],
                "resources": ["roles"],
                "resourceNames": [role],
                "verbs": ["act"],
            }
            define(plane, role, rule)
        reviews = {
            "apiGroups": ["authentication.k8s.io", "authorization.k8s.io"],
            "resources": ["tokenreviews", "subjectaccessreviews"],
            "verbs": ["create"],
        }
        define(plane, "server", reviews, {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]})
        bind(plane, "server", "ops", "server", everywhere=True)
        add_node(plane, "h1")
        yield plane


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service"), TERMS) as service:
        yield service


@pytest.fixture
def cluster(plane):
    api = Api.connect(plane.kubeconfig_for("ops", "server"))
    yield Watched(api)
    api.close()


@pytest.fixture
def api(service, cluster):
    with api_over(service, cluster=cluster, agent_account=AGENT, limits={"pod_rate": 0}) as api:
        yield api


def forget_in_time(api, cluster):
    """Gives a function that lets the answers grow old."""
    now = [0.0]
    api.server.app.state.site.cluster = ClusterTokens(cluster, AGENT, lambda: now[0])
    return lambda: now.__setitem__(0, now[0] + TRUSTED_S)


def who(client):
    found = client.get("/v1/whoami").raise_for_status().json()
    return found["name"], found["role"], found["tenant"]


def refusal(api, token):
    reply = api.bearing(token).get("/v1/whoami")
    return code(reply)[0], reply.json()["detail"]


def test_the_agent_reports_for_its_own_node_and_no_other(plane, api):
    token = plane.token_for("ops", "agent", audience="tenure", pod=pod_of(plane, "ops", "agent", "h1"))
    agent = api.bearing(token)
    assert who(agent) == ("h1", "host", None)
    # It is let through to the service, where no fabric reaches it.
    assert code(agent.post("/v1/hosts/h1/reports", json=REPORT)) == (404, "no_such_host")
    assert code(agent.post("/v1/hosts/h2/reports", json=REPORT)) == (403, "forbidden")
    assert code(agent.get("/v1/status")) == (403, "forbidden")


def test_only_the_agents_own_account_on_a_node_is_a_host(plane, api):
    for pod in (None, pod_of(plane, "ops", "agent")):
        status, cause = refusal(api, plane.token_for("ops", "agent", audience="tenure", pod=pod))
        assert (status, "on a node" in cause) == (403, True)
    namesake = plane.token_for(
        "team-a", "agent", audience="tenure", pod=pod_of(plane, "team-a", "agent", "h1")
    )
    assert code(api.bearing(namesake).post("/v1/hosts/h1/reports", json=REPORT)) == (403, "forbidden")


@pytest.mark.parametrize("audience", ["tenure", "tenure-progress"])
def test_the_token_of_a_deleted_pod_is_refused(plane, api, cluster, audience):
    age = forget_in_time(api, cluster)
    pod = pod_of(plane, "ops", "agent", "h1")
    token = plane.token_for("ops", "agent", audience=audience, pod=pod)
    plane.admin.delete(f"/api/v1/namespaces/ops/pods/{pod['metadata']['name']}?gracePeriodSeconds=0")
    client = api.bearing(token)
    assert wait_for(lambda: age() or client.post("/v1/progress").status_code == 401)


@pytest.mark.parametrize("audience", [None, "vault"])
def test_a_token_for_another_audience_is_refused_and_not_passed_on(plane, api, cluster, audience):
    holder(plane, "operator", "ops", "boss", everywhere=True)
    status, cause = refusal(api, plane.token_for("ops", "boss", audience=audience))
    assert (status, "--audience tenure" in cause, cluster.sent) == (401, True, [])


def test_an_account_has_the_role_that_rbac_gives_it_and_no_other(plane, api):
    for role in ("operator", "auditor"):
        token = holder(plane, role, "ops", f"an-{role}", everywhere=True)
        assert who(api.bearing(token)) == (f"system:serviceaccount:ops:an-{role}", role, None)
        assert who(sign_in(api, token))[1] == role
    status, cause = refusal(api, plane.token_for("team-a", "nobody", audience="tenure"))
    assert (status, "no role" in cause) == (403, True)


def test_a_binding_within_a_namespace_makes_no_operator(plane, api):
    assert refusal(api, holder(plane, "operator", "team-a", "climber"))[0] == 403


def test_a_namespace_that_is_no_tenants_has_no_tenant_role(plane, api):
    status, cause = refusal(api, holder(plane, "tenant", "ops", "lost"))
    assert (status, TENANT in cause) == (403, True)


def test_two_tenants_accounts_of_one_name_stay_apart(plane, api):
    ours, theirs = (api.bearing(holder(plane, "tenant", each, "ci")) for each in ("team-a", "team-b"))
    assert who(ours) == ("system:serviceaccount:team-a:ci", "tenant", "a")
    assert who(theirs) == ("system:serviceaccount:team-b:ci", "tenant", "b")
    assert code(theirs.get(submit(ours))) == (403, "forbidden")
    for client, tenant in ((ours, "a"), (theirs, "b")):
        reply = client.post(f"/v1/tenants/{tenant}/jobs", json=JOB, headers={"Idempotency-Key": "same"})
        assert (reply.status_code, reply.json()["tenant"]) == (201, tenant)


def test_an_account_called_ann_is_not_the_approver_ann(plane, api):
    job = submit(api.client("tenant", "a"), until="finished", **{"class": "judged"})
    account = api.bearing(holder(plane, "acceptor", "team-a", "ann"))
    assert code(account.post(f"{job}/acceptance", json=BODIES["acceptance"])) == (403, "not_the_approver")


@pytest.fixture
def heard(service, monkeypatch):
    """What reaches the service, which runs no pods here."""
    heard = []

    async def progress(pod_uid, lines):
        heard.append((pod_uid, lines))
        return 1_767_225_790_125 if lines else None

    monkeypatch.setattr(service, "progress", progress, raising=False)
    return heard


def test_the_module_and_the_manuals_curl_line_report_over_tls(plane, start, cluster, heard, tmp_path):
    write_certificate(tmp_path / "server", "tenure")
    api = start(cluster=cluster, tls_cert=tmp_path / "server.crt", tls_key=tmp_path / "server.key")
    pod = pod_of(plane, "team-a", "default", "h1")
    (tmp_path / "token").write_text(plane.token_for("team-a", "default", audience="tenure-progress", pod=pod))
    env = {
        "TENURE_PROGRESS_URL": f"https://127.0.0.1:{api.port}/v1/progress",
        "TENURE_PROGRESS_TOKEN": str(tmp_path / "token"),
        "TENURE_PROGRESS_CA": (tmp_path / "server.crt").read_text(),
    }
    curl = re.search("^curl .*", (Path(__file__).parents[2] / "docs" / "jobs.md").read_text(), re.M)[0]
    assert (
        json.loads(subprocess.check_output(["/bin/bash", "-c", curl], env=env))["stop_at"] == 1767225790.125
    )
    subprocess.run(
        [sys.executable, "-c", "from tenure import progress; progress.finish()"], env=env, check=True
    )
    said = [(uid, json.loads(line)["event"]) for uid, line in heard]
    assert said == [(pod["metadata"]["uid"], event) for event in ("checkpoint", "finish")]


def test_a_progress_token_reports_for_its_own_pod_and_does_nothing_else(plane, api, heard):
    account = holder(plane, "operator", "team-a", "mighty", everywhere=True)
    pod = pod_of(plane, "team-a", "mighty", "h1")
    client = api.bearing(plane.token_for("team-a", "mighty", audience="tenure-progress", pod=pod))
    assert client.post("/v1/progress").json() == {"stop_at": None, "again_in_s": 5}
    assert client.post("/v1/progress", content='{"event": "start"}').json()["stop_at"] == 1767225790.125
    assert code(client.post("/v1/progress", content=bytes(300_000))) == (413, "body_too_large")
    assert code(api.bearing(account).post("/v1/progress")) == (403, "forbidden")
    unbound = api.bearing(plane.token_for("team-a", "mighty", audience="tenure-progress"))
    assert code(unbound.post("/v1/progress")) == (403, "forbidden")
    uid = pod["metadata"]["uid"]
    assert heard == [(uid, b""), (uid, b'{"event": "start"}\n')]
    for method, path in {*EXPECTED, ("POST", "/v1/session")}:
        if EXPECTED.get((method, path), {}).get("stranger", 401) == 401 and path != "/v1/progress":
            assert code(client.request(method, path.replace("{tenant}", "a"))) == (403, "forbidden"), path


def test_an_answer_is_kept_briefly_and_then_a_lost_role_is_noticed(plane, api, cluster):
    age = forget_in_time(api, cluster)
    client = api.bearing(holder(plane, "auditor", "ops", "passing", everywhere=True))
    with ThreadPoolExecutor(8) as threads:
        assert {each[1] for each in threads.map(who, [client] * 16)} == {"auditor"}
    assert [each["kind"] for each in cluster.sent].count("TokenReview") == 1
    plane.admin.delete(f"/apis/{RBAC}/v1/clusterrolebindings/auditor-passing").raise_for_status()
    assert wait_for(lambda: age() or client.get("/v1/whoami").status_code == 403)


def test_made_up_tokens_cost_the_cluster_little(plane, start, cluster, monkeypatch):
    api = start(cluster=cluster, agent_account=AGENT, limits={"stranger_rate": 0.01})
    good = api.bearing(holder(plane, "auditor", "ops", "steady", everywhere=True))
    who(good)
    cluster.sent.clear()
    assert [refusal(api, made_up())[0] for _ in range(5)] == [401, 429, 429, 429, 429]
    assert len(cluster.sent) == 1
    monkeypatch.setattr(cluster_tokens, "MOST_WAITING", 0)
    assert refusal(start(cluster=cluster), made_up())[0] == 503
    assert who(good)[1] == "auditor"
    assert len(cluster.sent) == 1


@pytest.mark.parametrize(
    "token",
    [
        "nonsense",
        "a.b.c",
        made_up(exp=int(time.time()) - 1),
        made_up(exp="never"),
        made_up(aud={"tenure": 1}),
        made_up(aud=["tenure", "tenure-progress"]),
        made_up(sub="ann"),
    ],
    ids=lambda token: token[-8:] if len(token) < 9 else "jwt",
)
def test_what_cannot_be_good_is_refused_without_asking(api, cluster, token):
    assert (refusal(api, token)[0], cluster.sent) == (401, [])


def test_each_token_goes_only_to_whoever_issued_it(plane, start, cluster):
    with issuing() as issuer:
        api = start(cluster=cluster, oidc=issuer.settings())
        assert who(api.client("operator"))[1] == "operator"
        alike = {"kubernetes.io": {}, "sub": "system:serviceaccount:ops:agent", "tenure_role": "auditor"}
        assert who(api.bearing(issuer.token(**alike)))[1] == "auditor"
        assert cluster.sent == []
        token = holder(plane, "tenant", "team-b", "beside")
        assert who(api.bearing(token))[1:] == ("tenant", "b")
        assert "in no cluster" in refusal(start(oidc=issuer.settings()), token)[1]


def test_while_the_cluster_cannot_be_asked_only_its_own_tokens_wait(plane, api, cluster, caplog):
    age = forget_in_time(api, cluster)
    token = holder(plane, "auditor", "ops", "patient", everywhere=True)
    browser = sign_in(api, token)
    with plane.api_server_down():
        assert who(browser)[1] == "auditor"
        age()
        status, cause = refusal(api, token)
        assert (status, "API server cannot be asked" in cause) == (503, True)
        assert code(browser.get("/v1/session"))[0] == 503
        assert who(api.client("operator"))[1] == "operator"
    assert "cannot ask the cluster" in caplog.text
    assert wait_for(lambda: age() or browser.get("/v1/whoami").status_code == 200)


def test_a_stream_ends_when_its_account_is_given_a_lesser_role(plane, api, cluster):
    age, namespace = forget_in_time(api, cluster), "team-a"
    holder(plane, "tenant", namespace, "watcher")
    client = api.bearing(holder(plane, "auditor", namespace, "watcher", everywhere=True))
    assert wait_for(lambda: age() or who(client)[1] == "auditor")
    with client.stream("GET", "/v1/events/stream") as stream:
        lines = filter(None, stream.iter_lines())
        assert any(line.startswith("data: ") for line in lines)
        plane.admin.delete(f"/apis/{RBAC}/v1/clusterrolebindings/auditor-watcher").raise_for_status()
        assert wait_for(lambda: age() or who(client)[1] == "tenant")
        submit(api.client("tenant", "b"), "b", name="their-secret")
        last = next(line for line in lines if "their-secret" in line or line.startswith(": ended"))
    assert last == ": ended: unauthenticated"
