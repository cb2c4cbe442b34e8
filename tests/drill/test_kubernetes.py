"""Drills on a real control plane, whose pods' commands run as local processes."""

import pytest

from tests.drill import beds
from tests.drill.conftest import SAVES, guest, kept, owner, terms, thorough
from tests.kubernetes import harness
from tests.servers.process import wait_for

JOBS = "/apis/batch/v1/namespaces/guest/jobs"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with beds.kubernetes(tmp_path_factory.mktemp("plane")) as plane:
        yield plane


def names(plane, namespace="guest"):
    paths = f"/apis/batch/v1/namespaces/{namespace}/jobs", f"/api/v1/namespaces/{namespace}/pods"
    return [each["metadata"]["name"] for path in paths for each in plane.get(path)["items"]]


def test_a_gang_that_is_preempted_goes_on_from_its_checkpoint_with_no_logs_and_no_shared_files(
    plane, drills, monkeypatch
):
    monkeypatch.setattr(plane, "logs", False)
    jobs = [guest("train", "7s", 4, SAVES), owner("owner", "5s")]
    found = drills.run("kubernetes", beds.kubernetes_mapping(plane), terms(notice="30s"), jobs, status=0)
    score = found["scorecard"]
    assert kept(score) == [1, 3, 1]
    assert (score["accepted"], found["scheduler"], found["provenance"]) == (2, "kubernetes", "emulated")
    assert drills.heard("restore") == 4
    assert names(plane) == names(plane, "owner") == []


def test_after_a_crash_jobs_whose_answers_were_lost_are_removed_and_no_others(plane, drills, monkeypatch):
    monkeypatch.setattr("tenure.drill.targets.kubernetes._PAGE", 2)
    labels = {"tenure-drill/id": "another", "tenure-drill/job": "drill-another-0"}
    pod = {"restartPolicy": "Never", "containers": [{"name": "c", "image": "i"}]}
    spec = {"suspend": True, "template": {"spec": pod}}
    plane.admin.post(
        JOBS, json={"metadata": {"name": "bystander", "labels": labels}, "spec": spec}
    ).raise_for_status()
    jobs = [guest("runs", "10m", 3), guest("waits", "10m", 2)]
    process = drills.start("kubernetes", beds.kubernetes_mapping(plane), terms(), jobs)
    try:
        # These come from the logs, since no pod has ended.
        assert wait_for(lambda: drills.heard("begin") == 4, 120)
    finally:
        process.kill()
        process.wait()
    drills.forget_answers()
    assert len(drills.clean()["removed"]) == 7
    assert names(plane) == ["bystander"]
    plane.admin.delete(f"{JOBS}/bystander", params={"propagationPolicy": "Background"})


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"classes": {"burst": {"priority_class": "gold"}}}, "no PriorityClass with name gold"),
        ({"tenants": {"guest": {"namespace": "nowhere"}}}, 'namespaces "nowhere" not found'),
    ],
)
def test_a_wrong_mapping_is_found_before_anything_is_submitted(plane, drills, tenure, change, said):
    result = tenure(
        *drills.command("kubernetes", beds.kubernetes_mapping(plane) | change, terms(), [guest("a", "1s")])
    )
    assert (result.exit_code, said in result.stderr) == (2, True), result.stderr
    assert not drills.out.exists()


@thorough
def test_a_grace_period_shorter_than_the_notice_is_measured_and_its_work_is_lost(plane, drills):
    mapping = beds.kubernetes_mapping(plane)
    mapping["classes"]["burst"]["grace"] = "2s"
    jobs = [guest("train", "12s", 4), owner("owner", "5s")]
    found = drills.run("kubernetes", mapping, terms(notice="30s"), jobs, status=1)
    assert [(each["promise"], each["job"]) for each in found["broken"]] == [("preemption", "train")]
    assert found["scorecard"]["gpu_seconds"]["lost"] > 32


@thorough
def test_a_pod_that_vanishes_leaves_its_notice_unknown_and_a_cancelled_job_is_not_run_again(plane, drills):
    text = terms() + "actions: [{kind: cancel, at: 20s, job: train}]\n"
    process = drills.start(
        "kubernetes", beds.kubernetes_mapping(plane), text, [guest("train", "10m")], "--json"
    )
    assert wait_for(lambda: drills.heard("start"), 120)
    pods = "/api/v1/namespaces/guest/pods"
    pod = f"{pods}/{plane.get(pods)['items'][0]['metadata']['name']}"
    plane.patch(pod, {"metadata": {"finalizers": None}})
    plane.admin.delete(pod, params={"gracePeriodSeconds": 0})
    assert process.wait(120) == 0
    found = drills.printed()
    assert [run["ended"] for run in found["jobs"][0]["runs"]] == ["preempted", "cancelled"]
    assert (found["scorecard"]["notices"]["not_evidenced"], "lost with its pod" in found["warnings"][0]) == (
        1,
        True,
    )


@thorough
def test_under_kueues_labels_a_job_waits_to_be_admitted_and_is_preempted_by_suspension(plane, drills):
    """Kueue is not installed, so this test does to the Jobs what its manual says that Kueue does."""
    mapping = beds.kubernetes_mapping(plane) | {"scheduler": "kueue", "tenants": {"guest": {"queue": "team"}}}
    process = drills.start(
        "kubernetes", mapping, terms(notice="30s"), [guest("train", "8s", 2, SAVES)], "--json"
    )

    def admit(run):
        def waiting():
            return [each for each in plane.get(JOBS)["items"] if each["metadata"]["name"].endswith(f"-{run}")]

        assert wait_for(waiting, 120)
        (job,) = waiting()
        kueues = {key: value for key, value in job["metadata"]["labels"].items() if "kueue" in key}
        assert kueues == {"kueue.x-k8s.io/queue-name": "team", "kueue.x-k8s.io/priority-class": "burst"}
        assert job["spec"]["suspend"]
        plane.patch(path := f"{JOBS}/{job['metadata']['name']}", {"spec": {"suspend": False}})
        return path

    try:
        first = admit(0)
        assert wait_for(lambda: drills.heard("progress") > 1)
        plane.patch(first, {"spec": {"suspend": True}})
        admit(1)
        assert process.wait(120) == 0
    finally:
        process.kill()
    found = drills.printed()
    assert (found["scheduler"], found["scorecard"]["notices"]["kept"], found["scorecard"]["accepted"]) == (
        "kueue",
        1,
        1,
    )


@thorough
def test_tenures_gate_is_drilled_like_any_other_scheduler(plane, drills, tmp_path):
    namespaces = {
        each: {"namespace": plane.namespace(f"gated-{each}", {"tenure/tenant": each})}
        for each in ("owner", "guest")
    }
    mapping = {"kubeconfig": str(plane.kubeconfig), "scheduler": "tenure", "tenants": namespaces}
    text = terms(notice="20s")
    with harness.governing(
        harness.install(plane), tmp_path, text[text.index("contract:") :], "--topology", "leaf=leaf"
    ):
        jobs = [guest("train", "12s", 4, SAVES), owner("owner", "8s")]
        found = drills.run("kubernetes", mapping, text, jobs, status=0)
    score = found["scorecard"]
    assert kept(score) == [1, 3, 1]
    assert (score["accepted"], found["scheduler"]) == (2, "tenure on kubernetes")
