"""Drills on a real Slurm cluster of four nodes, whose borrowers have 3 s of grace."""

import signal

import pytest

from tests.drill import beds
from tests.drill.conftest import SAVES, guest, kept, owner, terms, thorough
from tests.servers.process import wait_for


@pytest.fixture(scope="module")
def cluster():
    with beds.slurm(grace=3) as cluster:
        yield cluster


def astride(cluster, *reserved_options, **more):
    """The guest's job takes one node of each leaf."""
    mapping = beds.slurm_mapping(cluster, *reserved_options, **more)
    mapping["classes"]["burst"] = {"options": ["--nodelist=n2,n3"]}
    return mapping


def test_it_finds_a_late_start_a_short_notice_an_invalid_placement_and_lost_work(cluster, drills):
    # The first of the owner's jobs takes the free nodes, and the second must wait for the guest's.
    jobs = [guest("train", "10m", 2), owner("first", "5s", "10m"), owner("second", "6s")]
    text = terms(within="1s", notice="5m", reservations=2)
    process = drills.start("slurm", astride(cluster, "--switches=1@00:00:01"), text, jobs, "--json")
    assert wait_for(lambda: drills.heard("finish") == 2, 180)
    process.send_signal(signal.SIGINT)
    assert process.wait(240) == 1

    found = drills.printed()
    broken = {(each["promise"], each["job"]): each["cause"] for each in found["broken"]}
    assert "after its deadline" in broken["start", "second"]
    assert "of 5m owed" in broken["preemption", "train"]
    assert ("topology", "first") in broken
    assert found["scorecard"]["gpu_seconds"]["lost"] > 16
    assert found["rehearsal"]["start_promises"]["broken"] == 0
    assert (found["provenance"], found["partial"]) == ("emulated", "it was interrupted")
    assert cluster.jobs() == {}


def test_it_passes_a_set_up_that_keeps_looser_terms(cluster, drills):
    jobs = [guest("train", "9s", 2, SAVES), owner("owner", "6s")]
    found = drills.run("slurm", astride(cluster, beds.ONE_LEAF), terms(), jobs, status=0)
    score = found["scorecard"]
    assert kept(score) == [1, 3, 1]
    assert (score["accepted"], score["gpu_seconds"]["unreported"]) == (2, 0)
    assert [run["ended"] for run in found["jobs"]["train"]["runs"]] == ["preempted", "finished"]
    assert list(cluster.shared.iterdir()) == []


def test_killed_half_way_and_cleaned_it_leaves_no_job_and_spares_a_bystander(cluster, drills, tenure):
    def submit(user, name, *options):
        place = f"--chdir={cluster.shared}", "--output=/dev/null"
        cluster.run("sbatch", f"--job-name={name}", *place, *options, "--wrap=sleep 600", user=user)

    submit("bob", "bystander", "--gpus=8")
    jobs = [guest("runs", "10m", 2, SAVES), guest("waits", "10m", 4), owner("never-submitted", "9m")]
    process = drills.start("slurm", beds.slurm_mapping(cluster), terms(), jobs)
    try:
        assert wait_for(lambda: drills.heard("start") == 2 and len(cluster.jobs()) == 3, 120)
        assert "still going" in tenure("drill", "clean", drills.out).stderr
    finally:
        process.kill()
        process.wait()
    namesake = next(name for name, state in cluster.jobs().items() if state == "PENDING")
    submit("carol", namesake, "--hold")
    assert "may have left jobs" in tenure(*drills.command("slurm", {}, terms(), jobs)).stderr

    cleaned = drills.clean()
    assert (len(cleaned["removed"]), cleaned["left"]) == (2, [])
    left = cluster.run("squeue", "--noheader", "--sort=u", "--format=%u %j %T").splitlines()
    assert left == ["bob bystander RUNNING", f"carol {namesake} PENDING"]
    assert "died" in drills.verified()["partial"]
    cluster.run("scancel", "--partition=gpu")
    assert wait_for(lambda: not cluster.jobs())


def test_a_wrong_account_is_found_before_anything_is_submitted(cluster, drills, tenure):
    mapping = beds.slurm_mapping(cluster)
    mapping["tenants"]["guest"]["account"] = "nobody; touch x"
    result = tenure(*drills.command("slurm", mapping, terms(), [guest("a", "1s")]))
    assert result.exit_code == 2
    assert "Slurm takes no job of tenant guest in class burst" in result.stderr
    assert not drills.out.exists()


@thorough
def test_a_submission_whose_answer_was_lost_is_found_and_watched(cluster, drills, tmp_path):
    lossy = tmp_path / "lossy"
    loses = '*--test-only*) ;; *" sbatch "*) echo timed out >&2; exit 1;;'
    lossy.write_text(f'#!/bin/sh\n"$@" || exit\ncase "$*" in {loses} esac\n')
    lossy.chmod(0o755)
    mapping = beds.slurm_mapping(cluster)
    mapping["tenants"]["guest"]["through"].insert(0, str(lossy))
    found = drills.run("slurm", mapping, terms(), [guest("a", "1s"), guest("huge", "1s", 9)], status=0)
    assert [each["state"] for each in found["jobs"].values()] == ["accepted", "refused"]
    assert sum(each["type"] == "answered" for each in drills.journal()) == 1


@thorough
def test_a_half_done_job_that_slurm_calls_completed_is_rejected(cluster, drills):
    jobs = [guest("train", "10m", 2, SAVES), owner("owner", "6s")]
    found = drills.run("slurm", astride(cluster, beds.ONE_LEAF, leave="exit"), terms(), jobs, status=0)
    assert found["jobs"]["train"]["state"] == "rejected"
    (said,) = (each for each in found["disagreements"] if each["about"] == "result")
    assert (said["scheduler"], "of 6,000 units" in said["probe"]) == ("it completed", True)


@thorough
def test_the_failure_drill_fails_a_node_with_the_operators_command_and_brings_it_back(cluster, drills):
    update = [*cluster.through(), "scontrol", "update", "NodeName={host}"]
    commands = {"host_down": [*update, "State=DOWN", "Reason=drill"], "host_up": [*update, "State=RESUME"]}
    mapping = beds.slurm_mapping(cluster, beds.ONE_LEAF, **commands)
    found = drills.run("slurm", mapping, terms(within="50s"), [], "--standard", "failure", status=0)
    assert (found["jobs"]["dies"]["state"], found["jobs"]["next"]["state"]) == ("failed", "accepted")
    assert found["scorecard"]["faults"] == found["rehearsal"]["faults"] == 1
    assert "down" not in cluster.run("sinfo", "--noheader", "--format=%T")


@thorough
def test_the_topology_drill_catches_a_switch_count_that_gives_up(cluster, drills):
    mapping = beds.slurm_mapping(cluster, "--switches=1@00:00:01")
    found = drills.run("slurm", mapping, terms(within="10s"), [], "--standard", "topology", status=1)
    assert ("topology", "owner") in [(each["promise"], each["job"]) for each in found["broken"]]


@thorough
def test_a_probe_that_cannot_run_is_no_pass(cluster, drills):
    found = drills.run(
        "slurm", beds.slurm_mapping(cluster, python="python9"), terms(), [guest("a", "1s")], status=1
    )
    assert "no probe was heard from" in found["partial"]
    assert "python9" in next((drills.out / "logs").iterdir()).read_text()
