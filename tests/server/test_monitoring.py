"""Health, metrics, alerts and the log."""

import io
import json
import logging
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus
from tenure.evidence.keys import signing_key
from tenure.ledger import Ledger
from tenure.ledger.rows import LedgerUnavailableError
from tenure.server.logs import JsonLines
from tenure.service.service import Service
from tests.server.live import JOB, api_over, code, submit
from tests.servers.need import need
from tests.servers.process import wait_for

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "examples" / "monitoring"


def promtool(*arguments, text=None):
    done = subprocess.run([need("promtool"), *arguments], input=text, text=True, capture_output=True)
    return done.returncode and done.stdout + done.stderr


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.fixture
def logged(caplog):
    text = io.StringIO()
    handler, logger = logging.StreamHandler(text), logging.getLogger("tenure")
    handler.setFormatter(JsonLines())
    caplog.set_level(logging.INFO, "tenure")
    logger.addHandler(handler)
    yield lambda: [json.loads(line) for line in text.getvalue().splitlines()]
    logger.removeHandler(handler)


@pytest.fixture
def standby(service, tmp_path):
    state = tmp_path / "state"
    driver = LocalDriver(state / "runs", EmulatedGpus(), run_as="root" if os.geteuid() == 0 else None)
    with closing(Ledger.open(state / "ledger.db")) as ledger:
        second = Service(ledger, driver, signing_key(state / "signing-key.pem"))
        second.start()
        with api_over(second) as api:
            yield api
        second.stop()


def test_the_leader_reports_the_pool_and_its_own_work(api):
    client = api.client("operator")
    submit(client, until="running", gpus=2, command=["sleep", "60"])
    found = scrape(client)
    assert found[("tenure_leader",)] == 1
    assert found[("tenure_gpus",)] == 48
    assert found["tenure_gpus_held", "a"] == 2
    assert found["tenure_promises_broken_total", "start"] == 0
    assert found["tenure_prerequisite_lacking", "sealed/100%"] == 1
    assert found["tenure_http_requests_total", "submit_job", "201"] == 1
    assert found[("tenure_commit_seconds_count",)] > 0


def test_a_standby_is_healthy_but_not_ready_and_reports_nothing_of_the_pool(standby):
    client = standby.client("operator")
    assert [client.get(url).status_code for url in ("/healthz", "/readyz", "/v1/key")] == [200, 503, 200]
    assert wait_for(lambda: "first.example" in client.get("/v1/whoami").json()["detail"])
    reply = client.post("/v1/tenants/a/jobs", json=JOB)
    assert (code(reply), reply.headers["retry-after"]) == ((503, "standby"), "1")
    found = {key[0]: value for key, value in scrape(client).items()}
    assert found.pop("tenure_leader") == 0
    assert [
        name for name in found if not name.startswith(("process_", "tenure_http_", "tenure_commit_"))
    ] == []


def test_a_token_that_cannot_be_checked_lets_nobody_in(api, monkeypatch):
    def down(_):
        raise LedgerUnavailableError("password=hunter2")

    monkeypatch.setattr(api.service.ledger, "token", down)
    reply = api.client("operator").get("/v1/status")
    assert code(reply) == (503, "standby")
    assert "hunter2" not in reply.text


def test_a_service_that_has_stopped_is_unhealthy(api):
    api.service.stop()
    assert api.client().get("/healthz").status_code == 503


def test_alerts_and_the_manual_name_only_metrics_that_exist(shared):
    page = shared.client("auditor").get("/metrics").text
    named = (MONITORING / "alerts.yaml").read_text() + (ROOT / "docs" / "api.md").read_text()
    assert set(re.findall(r"tenure_\w+", named)) <= set(re.findall(r"# TYPE (\w+)", page))


def test_prometheus_accepts_the_metrics_and_the_example(shared):
    assert promtool("check", "metrics", text=shared.client("auditor").get("/metrics").text) == 0
    assert promtool("check", "config", "--syntax-only", MONITORING / "prometheus.yaml") == 0


def test_each_alert_fires_when_it_should_and_only_then():
    assert promtool("test", "rules", Path(__file__).with_name("alerts_test.yaml")) == 0


def test_changes_and_denials_are_logged_with_their_principal_and_no_secret(api, logged):
    token = api.token("tenant", "a", "alice")
    alice = api.bearing(token.secret)
    alice.get(submit(alice, name="j", env={"KEY": "hunter2"}, command=["echo", "hunter2"]))
    alice.post("/v1/tenants/a/jobs/none/cancel")
    alice.delete(f"/v1/tokens/{token.secret}")
    api.bearing("hunter2").get('/v1/%0A{"level":"error"}')
    made = api.client("operator").post("/v1/tokens", json={"principal": "bo", "role": "auditor"}).json()
    lines = [each for each in logged() if each["logger"] == "tenure.server"]
    assert [(each["message"], each["principal"], each["operation"], each["status"]) for each in lines] == [
        ("change", "alice", "submit_job", 201),
        ("change failed", "alice", "cancel_job", 404),
        ("denied", "alice", "revoke_token", 403),
        ("denied", None, "none", 401),
        ("change", "operator", "create_token", 201),
    ]
    assert (lines[0]["job"], lines[0]["token"], lines[4]["new_token"]["id"]) == ("j", token.id, made["id"])
    assert not re.search(f"hunter2|{token.secret[-64:]}|{made['secret'][-64:]}", json.dumps(logged()))


def test_an_exception_is_one_line_without_passwords(logged):
    try:
        raise ValueError("postgresql://me:" + "hunter2@db/x\nis down")
    except ValueError:
        logging.getLogger("tenure.test").exception("failed", extra={"file": Path("x"), "level": "forged"})
    (line,) = logged()
    assert (line["level"], line["file"]) == ("error", "x")
    assert line["exception"].endswith("postgresql[secret]db/x\nis down")
