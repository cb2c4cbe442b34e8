"""The chart's own arguments, files and account start the server. Its containers run as local processes."""

import json
import ssl
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from tenure.cli import main
from tests.servers.chart import CHART, EVERYTHING, NAMESPACE, find, helm, render
from tests.servers.containers import Container
from tests.servers.control_plane import control_plane
from tests.servers.nodes import add_node
from tests.servers.postgresql import postgresql  # noqa: F401
from tests.servers.process import free_ports, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples" / "kubernetes"
OWN = f"/api/v1/namespaces/{NAMESPACE}"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        add_node(plane, "node")
        plane.namespace(NAMESPACE, {"pod-security.kubernetes.io/enforce": "restricted"})
        plane.kubectl("apply", "-f", EXAMPLES / "namespaces.yaml")
        yield plane


@contextmanager
def installed(plane, database, values):
    """Yields the server's pods, which no kubelet runs."""
    own = ("--kubeconfig", plane.kubeconfig)
    ledger = {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": NAMESPACE, "name": "ledger"}}
    plane.create(ledger | {"stringData": {"url": database}})
    helm("install", "tenure", CHART, *own, f"--set-file=terms={EXAMPLES / 'contract.yaml'}", values=values)
    try:
        count = values.get("server", {}).get("replicas", 1)
        assert wait_for(lambda: len(plane.get(f"{OWN}/pods")["items"]) == count)
        yield plane.get(f"{OWN}/pods")["items"]
    finally:
        helm("uninstall", "tenure", "--no-hooks", "--cascade=background", *own)
        plane.admin.delete(f"{OWN}/secrets/ledger")
        assert wait_for(lambda: not plane.admin.delete(f"{OWN}/pods?gracePeriodSeconds=0").json()["items"])


@contextmanager
def replica(plane, pod, api_port, webhook_port=0):
    """Only the addresses differ from a real pod's, and that the account's token comes in a kubeconfig."""
    (first,), (server,) = pod["spec"]["initContainers"], pod["spec"]["containers"]
    preparing = Container(plane, pod | {"spec": pod["spec"] | {"containers": [first]}})
    assert wait_for(preparing.result)
    assert preparing.result()[0] == 0, preparing.log.read_text()
    local = {"0.0.0.0:8642": f"127.0.0.1:{api_port}", "0.0.0.0:8643": f"127.0.0.1:{webhook_port}"}
    words = [local.get(word, word) for each in server["args"] for word in each.split("=", 1)]
    assert "0.0.0.0" not in " ".join(words)
    kubeconfig = plane.kubeconfig_for(NAMESPACE, pod["spec"]["serviceAccountName"])
    server = server | {"command": ["tenure"], "args": [*words, f"--kubeconfig={kubeconfig}"]}
    running = Container(plane, pod | {"spec": pod["spec"] | {"containers": [server]}})
    try:
        assert wait_for(lambda: running.result() or probe(plane, server, "livenessProbe", api_port), 120)
        assert not running.result(), running.log.read_text()
        yield lambda: probe(plane, server, "readinessProbe", api_port)
    finally:
        running.kill()


def authority(plane):
    path = plane.folder / "tenure-ca.crt"
    path.write_bytes(b64decode(plane.get(f"{OWN}/secrets/tenure-tls")["data"]["ca.crt"]))
    return path


def probe(plane, container, kind, port):
    trust = ssl.create_default_context(cafile=authority(plane))
    trust.verify_flags |= ssl.VERIFY_X509_STRICT  # As from Python 3.13.
    url = f"https://127.0.0.1:{port}{container[kind]['httpGet']['path']}"
    return httpx.get(url, verify=trust, trust_env=False).is_success


def status(plane, tenure, port):
    """As the chart's notes say."""
    token = plane.folder / "operator.token"
    token.write_text(
        plane.kubectl("-n", NAMESPACE, "create", "token", "tenure-operator", "--audience=tenure").stdout
    )
    done = tenure(
        "status", f"--url=https://localhost:{port}", "--ca", authority(plane), "--token-file", token, "--json"
    )
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_two_replicas_govern_and_the_standby_answers_the_webhook(plane, postgresql, tenure):  # noqa: F811
    first, second, hook = free_ports(3)
    values = {"server": {"replicas": 2}, "webhook": {"url": f"https://127.0.0.1:{hook}/"}}
    with installed(plane, postgresql.new_database(), values) as pods, ExitStack() as leader:
        assert wait_for(leader.enter_context(replica(plane, pods[0], first)))
        with replica(plane, pods[1], second, hook) as is_ready:
            assert not is_ready()
            plane.kubectl("apply", "-f", EXAMPLES / "job.yaml")

            def borrower():
                return plane.get("/api/v1/namespaces/interns/pods")["items"][0]

            assert wait_for(lambda: borrower()["spec"]["nodeName"])
            assert "tenure/grant" in borrower()["metadata"]["annotations"]
            leader.close()
            assert wait_for(is_ready)
            assert status(plane, tenure, second)["gpus_held"]["interns"] == 8


def test_an_observer_starts_with_its_fewer_rights(plane, postgresql, tenure):  # noqa: F811
    (port,) = free_ports(1)
    with (
        installed(plane, postgresql.new_database(), {"observe": True}) as (pod,),
        replica(plane, pod, port) as is_ready,
    ):
        assert wait_for(is_ready)
        assert status(plane, tenure, port)["gpus"] == 8


@pytest.mark.parametrize(("kind", "name"), [("Deployment", "tenure"), ("DaemonSet", "tenure-agent")])
def test_every_option_that_the_chart_can_give_exists(kind, name):
    workload = find(render(EVERYTHING | {"tolerate": ["example.com/gpu"]}), kind, name)
    command, *given = workload["spec"]["template"]["spec"]["containers"][0]["args"]
    known = {option for each in main.get_command(None, command).params for option in each.opts}
    assert {each.partition("=")[0] for each in given} <= known
