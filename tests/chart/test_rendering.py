"""What helm makes of the chart, with no cluster."""

import json
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from tenure.formats.terms import load_terms
from tests.server.conftest import shared  # noqa: F401
from tests.servers.chart import CHART, EVERYTHING, find, helm, render
from tests.servers.need import need

READS = {"get", "list", "watch"}


def writes(values):
    rules = find(render(values), "ClusterRole", "tenure-server")["rules"]
    found = {(name, verb) for rule in rules for name in rule["resources"] for verb in rule["verbs"]}
    assert not {"*", "secrets"} & {word for pair in found for word in pair}
    return {(name, verb) for name, verb in found if verb not in READS}


def test_helm_finds_no_fault_and_the_versions_agree():
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=EVERYTHING).stdout
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("tenure")


def test_an_observer_can_change_nothing_and_only_a_fabric_needs_to_change_nodes():
    assert writes({"observe": True}) == {("tokenreviews", "create"), ("subjectaccessreviews", "create")}
    assert writes({"fabrics": EVERYTHING["fabrics"]}) - writes({}) == {("nodes", "patch")}
    kinds = {each["kind"] for each in render({"observe": True})}
    assert not [kind for kind in kinds if re.search("Webhook|Policy|Priority|Job|DaemonSet", kind)]


def test_the_trial_database_keeps_an_observing_ledger_apart_from_a_governing_one():
    def database(observe):
        objects = render({"observe": observe, "database": EVERYTHING["database"]})
        (server,) = find(objects, "Deployment", "tenure")["spec"]["template"]["spec"]["containers"]
        return next(each["value"] for each in server["env"] if each["name"] == "TENURE_DATABASE")

    assert database(observe=True) != database(observe=False)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"image": {}}, "image.repository is required"),
        ({"database": {}}, "needs one database"),
        ({"database": {"secret": "s", "trial": {"enabled": True}}}, "needs one database"),
        ({"observe": True, "fabrics": EVERYTHING["fabrics"]}, "cannot have fabrics"),
        ({"observe": True, "agent": {"enabled": True}}, "cannot have agents"),
        ({"tls": {"source": "secret"}}, "tls.secret must name one"),
        ({"tls": {"source": "secret", "secret": "absent"}}, "no ca.crt was found"),
        ({"monitoring": {"serviceMonitor": True}}, "auditor's token"),
        ({"obsreve": True}, "obsreve"),
        ({"server": {"replicas": "two"}}, "replicas"),
    ],
)
def test_values_that_cannot_work_are_refused_with_the_cause(values, said):
    done = helm("template", "tenure", CHART, values=values, check=False)
    assert done.returncode
    assert said in done.stderr


def test_a_certificate_from_elsewhere_is_trusted_by_the_webhook():
    objects = render({"tls": {"source": "secret", "secret": "own", "caBundle": "PEM"}})
    hooks = find(objects, "MutatingWebhookConfiguration", "tenure")["webhooks"]
    assert {each["clientConfig"]["caBundle"] for each in hooks} == {"UEVN"}
    assert not find(objects, "Secret", "tenure-tls")

    objects = render({"tls": {"source": "cert-manager"}})
    hook = find(objects, "MutatingWebhookConfiguration", "tenure")
    namespace, name = hook["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].split("/")
    service = hook["webhooks"][0]["clientConfig"]["service"]["name"]
    assert f"{service}.{namespace}.svc" in find(objects, "Certificate", name)["spec"]["dnsNames"]
    assert find(objects, "Service", service)["spec"]["publishNotReadyAddresses"]


def test_the_terms_the_alerts_and_the_dashboard_arrive_unchanged():
    contract = Path(__file__).parents[2] / "examples" / "kubernetes" / "contract.yaml"
    assert load_terms(contract, 0)[1]
    objects = render(EVERYTHING, f"--set-file=terms={contract}")
    assert find(objects, "ConfigMap", "tenure-terms")["data"]["terms.yaml"] == contract.read_text()
    alerts = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
    assert find(objects, "PrometheusRule", "tenure")["spec"] == alerts
    dashboard = find(objects, "ConfigMap", "tenure-dashboard")["data"]["tenure.json"]
    assert dashboard == (CHART / "files" / "dashboard.json").read_text()


def test_the_dashboard_asks_only_for_metrics_and_labels_that_exist(shared, tmp_path):  # noqa: F811
    panels = json.loads((CHART / "files" / "dashboard.json").read_text())["panels"]
    queries = [
        each["expr"].replace("$__rate_interval", "5m") for panel in panels for each in panel["targets"]
    ]
    client = shared.client("auditor")
    client.get("/v1/status")
    page = client.get("/metrics").text
    for query in queries:
        metrics = re.findall(r"(\w+)\{", query)
        assert metrics
        assert {each.removesuffix("_bucket") for each in metrics} <= set(re.findall(r"# TYPE (\w+)", page))
        for label in re.findall(r"by \((\w+)\)", query):
            assert re.search(rf"^{metrics[0]}\{{.*\b{label}=", page, re.MULTILINE), query
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    subprocess.run([need("promtool"), "check", "rules", tmp_path / "rules.yaml"], check=True)
