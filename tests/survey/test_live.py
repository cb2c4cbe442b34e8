import json
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest

from tenure.formats.kubernetes import read_objects
from tenure.survey.live import cluster
from tests.servers.kubernetes import api_server
from tests.servers.need import need
from tests.servers.process import wait_for
from tests.servers.prometheus import prometheus, serving
from tests.servers.slurm import slurm_controller
from tests.survey.objects import ESTATE, h100, kube, listing, scrape

SHIPPED_ROLE = Path(__file__).parents[2] / "examples" / "survey" / "read-only-role.yaml"
RBAC = "rbac.authorization.k8s.io"
DENIED = {"pods", "resourcequotas", "priorityclasses", "clusterqueues", "localqueues", "queues", "configmaps"}
DENIED |= {"deployments", "daemonsets", "resourceclaims", "cohorts", "workloads"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes"), ["reader", "half", "nobody"]) as api:
        custom = {(each["apiVersion"], each["kind"], "namespace" in each["metadata"]) for each in ESTATE}
        for version, kind, namespaced in custom:
            if "." in version and not version.startswith("scheduling.k8s.io"):
                api.define(*version.split("/"), kind, namespaced)
        for each in ESTATE:
            api.create(each)
        (shipped,) = (each.body for each in read_objects(SHIPPED_ROLE.read_bytes(), "role"))
        rules = [rule | {"resources": sorted(set(rule["resources"]) - DENIED)} for rule in shipped["rules"]]
        half = shipped | {
            "metadata": {"name": "half"},
            "rules": [each for each in rules if each["resources"]],
        }
        for role, users in ((shipped, ["reader", "certified"]), (half, ["half"])):
            api.create(role)
            name, subjects = role["metadata"]["name"], [{"kind": "User", "name": each} for each in users]
            reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
            api.create(kube(f"{RBAC}/v1", "ClusterRoleBinding", name, roleRef=reference, subjects=subjects))
        assert wait_for(
            lambda: api.admin.get("/api/v1/nodes", headers={"Impersonate-User": "half"}).is_success
        )
        yield api


def test_the_shipped_role_is_enough_and_the_audit_log_shows_only_reads(
    server, collect, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster, "PAGE_SIZE", 2)
    found = collect("--kubeconfig", server.kubeconfig(tmp_path / "config", "reader"))
    assert (found.counts, found["gpus"]["held"], found.troubles) == ((12, 30), 11, [])
    assert found.rows("quotas.limits.kueue")[0][:1] == ["acme-qa"]
    assert found.rows("partitioning.sharing.plugin-settings") == [
        ["acme-setting", "time-slicing", "nvidia.com/gpu", "4"]
    ]
    assert found.rows("allocation.placement.kueue-flavors") == [["acme-flavor", "acme.org/kind=big"]]
    assert found.statuses["quotas.fairness.kueue"] == "observed"
    assert found.statuses["preemption.conditions.volcano"] == "absent"
    assert (
        found.finding("architecture.scheduler.not-installed")["text"]
        == "Not installed: KAI Scheduler, Run:ai."
    )
    assert not [key for key in found.statuses if ".unread-" in key]

    requests = server.requests_by("reader")
    assert {each["verb"] for each in requests} == {"get", "list"}
    assert any("continue=" in each["requestURI"] for each in requests)
    touched = [each["objectRef"] for each in requests if "objectRef" in each]
    assert "secrets" not in {each["resource"] for each in touched}
    assert all(each.get("name") for each in touched if each["resource"] == "configmaps")
    written = "".join(path.read_text() for path in found.folder.iterdir())
    assert "hunter2" not in written
    assert server.tokens["reader"] not in written


@pytest.mark.parametrize(("user", "counts"), [("half", (12, 30)), ("nobody", (None, None))])
def test_denied_is_never_reported_as_absent(server, collect, tenure, tmp_path, user, counts):
    found = collect("--kubeconfig", server.kubeconfig(tmp_path / "config", user))
    assert (found.counts, found["gpus"]["held"]) == (counts, None)
    denied = {each["id"] for each in found["sources"] if each["outcome"] == "denied"}
    assert len(denied) >= 12
    assert {each["status"] for each in found["findings"] if denied & set(each["sources"])} == {"unanswered"}
    # Discovery is open to every user, and it alone shows an absence here.
    assert [key for key, status in found.statuses.items() if status == "absent"] == [
        "architecture.scheduler.not-installed"
    ]
    assert "access was denied" in found.finding("quotas.limits.unread-clusterqueue")["text"]
    asked = {
        each["id"]
        for each in json.loads(tenure("survey", "questions", found.folder, "--json").stdout)["questions"]
    }
    assert asked >= {
        "quotas.limits",
        "quotas.priorities",
        "quotas.fairness",
        "preemption.conditions",
        "usage.held",
    }


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_kubectls_own_dump_gives_what_the_server_gave(server, collect, survey, tmp_path, form):
    config = server.kubeconfig(tmp_path / "config", "admin")
    kinds = "nodes,pods,resourcequotas,priorityclasses,clusterqueues,crd,secrets"
    command = [need("kubectl"), "--kubeconfig", config, "--cache-dir", tmp_path / "cache"]
    dump = subprocess.check_output([*command, "get", kinds, "-A", "-o", form])
    live, saved = collect("--kubeconfig", config), survey(dump)
    assert saved["gpus"] == live["gpus"]
    for key in ("provisioning.inventory.cards", "quotas.limits.kueue", "usage.held.kubernetes"):
        assert saved.rows(key) == live.rows(key)


def test_kubectls_output_for_people_is_counted_too(server, survey, tmp_path):
    command = [need("kubectl"), "--kubeconfig", server.kubeconfig(tmp_path / "config", "admin")]
    command += ["--cache-dir", tmp_path / "cache"]
    described = survey(subprocess.check_output([*command, "describe", "nodes"]))
    assert (described.counts, described.troubles) == ((12, 30), [])
    assert survey(subprocess.check_output([*command, "get", "nodes", "--show-labels"])).counts == (12, None)
    assert survey(subprocess.check_output([*command, "get", "nodes"])).counts == (None, None)


def test_each_kind_of_credential_is_understood(server, collect, tmp_path):
    token = server.tokens["reader"]
    (tmp_path / "token").write_text(f"{token}\n")
    issued = json.dumps({"status": {"token": token}})
    inline = {
        f"client-{key}-data": b64encode((server.folder / f"client.{suffix}").read_bytes()).decode()
        for key, suffix in (("certificate", "crt"), ("key", "key"))
    }
    for credentials in (
        inline,
        {"tokenFile": "token"},
        {"auth-provider": {"name": "oidc", "config": {"id-token": token}}},
        {"exec": {"command": sys.executable, "args": ["-c", f"print({issued!r})"]}},
    ):
        config = server.kubeconfig(tmp_path / "config", "someone", credentials)
        assert collect("--kubeconfig", config).counts == (12, 30)


def test_a_bad_token_or_context_stops_before_anything_is_written(server, tenure, tmp_path):
    config = server.kubeconfig(tmp_path / "config", "someone", {"token": "expired"})
    for flags, message in (([], "Log in again"), (["--context", "tset"], "Did you mean 'test'")):
        result = tenure("survey", "collect", "--kubeconfig", config, *flags, "--out", tmp_path / "out")
        assert (result.exit_code, message in result.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_a_live_survey_is_redacted_too(server, collect, tmp_path):
    for user in ("reader", "half"):
        found = collect("--kubeconfig", server.kubeconfig(tmp_path / "config", user), "--redact")
        written = "".join(path.read_text() for path in found.folder.iterdir())
        assert [word for word in ("acme", "127.0.0.1", "10.77", f'"{user}') if word in written] == []


def test_prometheus_gives_cards_work_and_alerts(collect, tmp_path):
    rules = [{"alert": "Hot", "expr": "DCGM_FI_DEV_GPU_TEMP > 90"}, {"alert": "Down", "expr": "up == 0"}]
    (tmp_path / "nodes").write_text(listing(h100("acme-1", 4)))
    with prometheus(tmp_path, scrape("acme-1", [100, 60, 0, 0], held={0, 2}), rules) as url:
        found = collect(tmp_path / "nodes", "--prometheus", url)
    assert (found.counts, found["gpus"]["busy"], found.troubles) == ((4, 4), 2, [])
    assert "Of the 2 labelled as held, 1 showed none" in found.finding("usage.busy.cards")["text"]
    assert "averaged 40%" in found.finding("usage.busy.prometheus")["text"]
    assert found.rows("dashboards.alerts.prometheus") == [["Hot"]]


@pytest.mark.parametrize(("status", "outcome"), [(403, "denied"), (302, "failed"), (200, "failed")])
def test_a_prometheus_that_turns_us_away_leaves_the_question_open(survey, status, outcome):
    paths = []

    def reply(request):
        paths.append(request.path.partition("?")[0])
        return status, {"Location": "/login"}, "<html>Sign in</html>"

    with serving(reply) as address:
        found = survey(listing(h100("a")), flags=["--prometheus", f"http://me:hunter2@{address}/prom"])
    assert paths == ["/prom/api/v1/query", "/prom/api/v1/rules"]
    assert [each["outcome"] for each in found["sources"]] == [outcome, outcome, "read"]
    assert found.statuses["usage.busy.unread-prometheus-gpu-metrics"] == "unanswered"
    assert "hunter2" not in json.dumps(found)


def test_a_real_slurm_controller_is_read_and_its_missing_database_is_no_absence(
    collect, tmp_path, monkeypatch
):
    nodes = {"n1": "gpu:h100:8", "n2": "gpu:a100:2,gpu:a100_1g.10gb:7"}
    settings = [
        "PartitionName=gpu Nodes=ALL MaxTime=120",
        "PreemptType=preempt/partition_prio",
        "PreemptMode=REQUEUE",
    ]
    with slurm_controller(tmp_path, nodes, settings) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        found = collect("--slurm")
    assert (found.counts, found["gpus"]["slices"], found["gpus"]["held"]) == ((11, 17), 7, 0)
    assert "by partition priority" in found.finding("preemption.conditions.slurm")["text"]
    assert found.statuses["quotas.limits.unread-slurm-qoss"] == "unanswered"
    assert "quotas.limits.slurm" not in found.statuses


def test_without_slurms_commands_the_remedy_is_given(tenure, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = tenure("survey", "collect", "--slurm", "--out", tmp_path / "out")
    assert (result.exit_code, "login node" in result.stderr) == (2, True)


def test_the_shipped_role_is_the_one_that_the_command_prints(tenure):
    assert tenure("survey", "role").stdout == SHIPPED_ROLE.read_text()
    assert {verb for rule in cluster.role()["rules"] for verb in rule["verbs"]} == {"list"}
