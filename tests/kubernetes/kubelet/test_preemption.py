"""Real containers get real notices and signals, from `tenure serve` under the chart, beside its agent."""

import json
from itertools import count
from types import SimpleNamespace

import pytest

from tenure.service.cluster.limits import IN_DOUBT
from tests.kubernetes import harness
from tests.kubernetes.harness import told
from tests.kubernetes.kubelet import daemon_set
from tests.kubernetes.kubelet.conftest import NODE
from tests.servers.kubelet import pod_spec
from tests.servers.process import wait_for

TERMS = harness.contract(reserved=1).replace("notice: 3s", "notice: 20s").replace("within: 1m", "within: 5m")
PRELUDE = """
note() { echo "$*" >>/shared/story; }
report() {
  wget -qO- --header "Authorization: Bearer $(cat $TENURE_PROGRESS_TOKEN)" \\
    --post-data "{\\"event\\": \\"$1\\"}" $TENURE_PROGRESS_URL
}
idle() { while sleep 0.1; do :; done; }
"""
TRAINER = """
if [ -e /shared/checkpoint ]; then
  note resumed at $(cat /shared/checkpoint); report restore; report finish; exit 0
fi
trap 'note evicted; exit 143' TERM
report start; note started; step=0
until [ -s $TENURE_NOTICE ]; do step=$((step + 1)); sleep 0.1; done
report checkpointing; echo $step >/shared/checkpoint; report checkpoint; note saved at $step
idle
"""
# It holds the pipe open for as long as it lives, so that another can tell whether it does.
STUBBORN = """
trap 'note ignored SIGTERM' TERM
mkfifo /shared/alive; exec 3<>/shared/alive; note started
while sleep 0.1; do [ -s /shared/notice ] || cp $TENURE_NOTICE /shared/notice; done
"""
SUCCESSOR = "timeout 1 sh -c ': >/shared/alive' && note overlapped; note succeeded it"

_NUMBERS = count(1)


@pytest.fixture(scope="module")
def server(plane, emulator, tmp_path_factory):
    installed = chart, _ = harness.install(plane, {"agent": {"enabled": True}})
    flags = ("--agent-account", chart.agent_account)
    with (
        harness.governing(installed, tmp_path_factory.mktemp("tenure"), TERMS, *flags) as server,
        daemon_set.agents(plane, chart, server.url, emulator),
    ):
        yield server


@pytest.fixture
def site(plane, server, tmp_path):
    number = next(_NUMBERS)
    a, b = (plane.namespace(f"{each}{number}", {"tenure/tenant": each}) for each in "ab")

    def apply(namespace, name, script, kind=harness.batch_job, grace=5):
        spec = pod_spec(PRELUDE + script, shared=tmp_path, terminationGracePeriodSeconds=grace)
        body = kind(namespace, name, "reserved" if namespace == a else "burst", **spec)
        plane.kubectl("apply", "-f", "-", input=json.dumps(body))

    def story():
        return (tmp_path / "story").read_text().splitlines()

    def borrow(script, **options):
        apply(b, "borrower", script, **options)
        assert wait_for(lambda: story() == ["started"]), plane.kubectl("describe", "pods", "-n", b).stdout

    def reclaim():
        apply(a, "owner", "note the owner ran")
        assert server.until(a, "owner", "accepted").broken == []

    yield SimpleNamespace(a=a, b=b, apply=apply, story=story, borrow=borrow, reclaim=reclaim)
    for each in (a, b):
        plane.kubectl("delete", "jobs,pods", "--all", "--grace-period=1", "--namespace", each)


def job_status(plane, namespace):
    def status():
        return plane.get(f"/apis/batch/v1/namespaces/{namespace}/jobs/borrower")["status"]

    assert wait_for(lambda: status()["completionTime"]), status()
    return status().get("succeeded"), status().get("failed")


def test_a_pod_is_warned_checkpoints_is_evicted_and_resumes(plane, server, site, tenure, tmp_path):
    site.borrow(TRAINER)
    site.reclaim()
    borrower = server.until(site.b, "borrower", "accepted")

    step = int((tmp_path / "checkpoint").read_text())
    assert step > 0
    assert site.story() == ["started", f"saved at {step}", "evicted", "the owner ran", f"resumed at {step}"]
    assert ([run.ended for run in borrower.runs], borrower.broken) == (["preempted", "finished"], [])
    steps = [each["step"] for each in server.events("progress") if each["job"].endswith(borrower.name)]
    assert steps == ["working", "checkpointing", "checkpointed", "working", "done"]
    assert job_status(plane, site.b) == (1, None), "its backoffLimit is 0, and it used no retry"
    with server.client() as client:
        client.export(tmp_path / "evidence.zip")
    assert tenure("verify", tmp_path / "evidence.zip").exit_code == 0


def test_a_pod_that_ignores_sigterm_lives_out_its_notice_and_not_its_own_grace(server, site, tmp_path):
    site.borrow(STUBBORN, kind=harness.pod, grace=3600)
    site.apply(site.a, "owner", SUCCESSOR)
    assert server.until(site.a, "owner", "accepted").broken == []

    assert site.story()[:2] == ["started", "ignored SIGTERM"]
    assert "overlapped" not in site.story()
    stop_at = json.loads((tmp_path / "notice").read_text())["stop_at"]
    borrower = server.until(site.b, "borrower", "cancelled")
    assert ([run.ended for run in borrower.runs], borrower.broken) == (["preempted"], [])
    assert borrower.runs[0].end.timestamp() >= int(stop_at)


def test_a_pod_that_exits_0_on_notice_completes_its_job_and_has_no_result(plane, server, site):
    site.borrow("trap 'note left; exit 0' TERM; note started; idle", grace=60)
    site.reclaim()

    assert [run.ended for run in server.until(site.b, "borrower", "cancelled").runs] == ["preempted"]
    assert "Exit 143" in told(plane, site.b, "borrower", "ExitedZeroOnNotice")
    assert job_status(plane, site.b) == (1, None)
    assert site.story() == ["started", "left", "the owner ran"]


def test_a_force_deleted_pods_gpu_waits_until_the_agent_sees_its_process_gone(plane, server, site):
    site.borrow(STUBBORN, kind=harness.pod, grace=10)
    site.apply(site.b, "next", SUCCESSOR)
    server.until(site.b, "next", "waiting")
    before = len(server.events("host_limited"))
    plane.kubectl("delete", "pod", "borrower", "--force", "--grace-period=0", "--namespace", site.b)
    server.until(site.b, "next", "accepted")

    assert site.story() == ["started", "ignored SIGTERM", "succeeded it"]
    limits = [(each["host"], each.get("closed")) for each in server.events("host_limited")[before:]]
    assert (limits[0], limits[-1]) == ((NODE, IN_DOUBT), (NODE, None))
    server.until(site.b, "borrower", "cancelled")
