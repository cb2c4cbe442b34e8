"""A pod's reports, from its own process to the ledger, with the chart's rights and real tokens."""

from tenure import Client
from tests.kubernetes import harness
from tests.servers.nodes import add_node
from tests.servers.process import wait_for

TERMS = harness.contract(reserved=8).replace("notice: 3s", "notice: 45s")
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


def run_pod(cluster, namespace, service_class, script):
    pod = harness.pod(namespace, "p", service_class)
    pod["spec"]["containers"][0]["command"] = ["python", "-c", script]
    pod["spec"]["terminationGracePeriodSeconds"] = 1
    cluster.plane.create(pod)


def test_a_pod_hears_of_its_notice_and_its_last_words_reach_the_ledger(cluster):
    add_node(cluster.plane, "n1")
    cluster.kubelets.run = True
    tenure = cluster.govern(TERMS)

    def steps(tenant):
        return [each["step"] for each in tenure.events() if "step" in each and each["job"][0] == tenant]

    run_pod(cluster, cluster.b, "burst", BORROWER)
    assert wait_for(lambda: steps("b") == ["working"])
    run_pod(cluster, cluster.a, "reserved", OWNER)
    assert wait_for(lambda: steps("a") == ["working", "done"])
    assert steps("b") == ["working", "checkpointing", "checkpointed"]


def test_the_charts_role_makes_an_account_its_namespaces_tenant(cluster):
    add_node(cluster.plane, "n1")
    binding = ("ci-tenure", "--clusterrole", "tenure-tenant", "--serviceaccount", f"{cluster.b}:default")
    cluster.plane.kubectl("-n", cluster.b, "create", "rolebinding", *binding)
    token = cluster.plane.kubectl(
        "-n", cluster.b, "create", "token", "default", "--audience", "tenure"
    ).stdout
    with Client(cluster.govern().url, token=token.strip()) as client:
        found = client.whoami()
    assert (found.role, found.tenant) == ("tenant", "b")
