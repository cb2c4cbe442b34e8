"""A pod's reports, from its own process to the ledger, with the chart's rights and real tokens."""

import ssl
import sys
from contextlib import suppress

import httpx
import pytest

from tenure.drivers.kubernetes import names
from tests.servers.chart import install
from tests.servers.control_plane import control_plane
from tests.servers.nodes import Kubelets, add_node
from tests.servers.process import free_ports, running, wait_for

CONTRACT = """
classes:
  spot:
    start: best-effort
    topology: any
    preemption: {notice: 2m}
    billing: {price: 1.00}
    sharing: {borrow: true}
  firm: {start: {within: 5m}, topology: any, preemption: never, billing: {price: 2.00}, sharing: {lend: true}}
tenants: {a: {}, b: {}}
"""
# Without the notice's file, only the server's answer can tell it to leave.
BORROWER = """
import os, time
from tenure import progress
del os.environ["TENURE_NOTICE"]
progress.start(total=10)
while not progress.notice():
    time.sleep(0.1)
with progress.checkpoint(1):
    pass
"""
OWNER = "from tenure import progress; progress.start(); progress.finish()"


@pytest.fixture
def served(tmp_path):
    port, webhook = free_ports(2)
    url, contract = f"https://127.0.0.1:{port}", tmp_path / "contract.yaml"
    contract.write_text(CONTRACT)
    with control_plane(tmp_path / "plane") as plane:
        add_node(plane, "n1", gpus=1)
        chart = install(plane, webhook_port=webhook)
        flags = {
            "kubeconfig": chart.kubeconfig,
            "state": tmp_path / "state",
            "listen": f"127.0.0.1:{port}",
            "tls-cert": chart.cert,
            "tls-key": chart.key,
            "webhook": f"127.0.0.1:{webhook}",
            "webhook-cert": chart.cert,
            "webhook-key": chart.key,
            "progress-url": url,
            "progress-ca": chart.ca,
        }
        command = [sys.executable, "-m", "tenure", "serve", str(contract), "--kubernetes", "--emulate"]
        command += [f"--{flag}={value}" for flag, value in flags.items()]
        plane.kubectl(
            *["create", "clusterrolebinding", "op", "--clusterrole", "tenure-operator"],
            "--serviceaccount=default:op",
        )
        bearer = {"Authorization": f"Bearer {plane.token_for('default', 'op', audience='tenure')}"}
        trust = ssl.create_default_context(cafile=chart.ca)
        with httpx.Client(base_url=url, headers=bearer, verify=trust, trust_env=False, timeout=60) as client:

            def ready():
                with suppress(httpx.TransportError):
                    return client.get("/v1/status").is_success

            with running(command, tmp_path, ready=ready), Kubelets(plane, run=True):
                yield plane, client


def run_pod(plane, tenant, service_class, script):
    plane.namespace(tenant, {names.TENANT: tenant, names.CLASS: service_class})
    container = {"name": "main", "image": "none", "command": ["python", "-c", script]}
    spec = {"restartPolicy": "Never", "containers": [container | {"resources": {"limits": {names.GPU: 1}}}]}
    plane.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": tenant}, "spec": spec}
    )


def steps(client, tenant):
    events = client.get(f"/v1/tenants/{tenant}/events", params={"limit": 1000}).json()["items"]
    return [each["event"]["step"] for each in events if "step" in each["event"]]


def test_a_pod_hears_of_its_notice_and_its_last_words_reach_the_ledger(served):
    plane, operator = served
    run_pod(plane, "a", "spot", BORROWER)
    assert wait_for(lambda: steps(operator, "a") == ["working"])
    reservation = {"class": "firm", "gpus": 1}
    operator.post("/v1/tenants/b/reservations", json=reservation).raise_for_status()
    run_pod(plane, "b", "firm", OWNER)
    assert wait_for(lambda: steps(operator, "b") == ["working", "done"])
    assert steps(operator, "a") == ["working", "checkpointing", "checkpointed"]
