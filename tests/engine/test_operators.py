"""What closes, what goes on, and what only a person can put right."""

import pytest

from tenure.model import events as e
from tests.rehearsal.scenes import OVERFLOWS, SAVES, fabric, many, owns, play

MOVE = "j a fixed gpus: 1, at: 10m, runtime: 20m, require: {at: h2}"
RESOLVE = (
    "kind: resolve, gpu: gpu0, by: ada, approver: bo, fence: key revoked and Director restarted, at: 30m"
)
ATTESTED = "prerequisites: [{name: attested, hosts: [h1]}]"
COSTS = ["name: h1, cost: 1", "name: h2, cost: 2"]
LOST = "kind: prerequisite_lost, name: attested, at: 10m"


@pytest.mark.parametrize("applied", ["false", "1h"])
def test_a_resolution_with_its_fence_settles_an_unknown_and_the_call_is_made_again(applied):
    out = play(
        MOVE, faults=f"kind: reply_lost, effect: attach, applied: {applied}", actions=RESOLVE, **fabric()
    )
    assert [each[2] for each in out.effects] == ["applied", "not_applied", "applied"]
    (resolution,) = out.events(e.ResolutionRecorded)
    assert (resolution.by, resolution.approver, out.starts("j")) == ("ada", "bo", [31.5])


def test_a_resolution_settles_nothing_until_both_views_can_be_read():
    faults = [
        "kind: reply_lost, effect: attach, applied: false",
        "kind: observer_blind, fabric: f1, at: 29m, for: 11m",
    ]
    out = play(MOVE, faults=faults, actions=RESOLVE, **fabric())
    assert out.minutes(out.statement.effects[1].settled) == 40


def test_a_resolution_outlives_a_crash():
    faults = ["kind: reply_lost, effect: attach, applied: false", "kind: allocator_crash, at: 29m, for: 11m"]
    assert play(MOVE, faults=faults, actions=RESOLVE, **fabric()).starts("j") == [41.5]


def test_a_resolution_of_a_gpu_that_is_not_quarantined_is_refused():
    out = play(MOVE, actions=RESOLVE, **fabric())
    assert (out.times(e.ActionRefused), out.runs("j")) == ([30], [(12, 32, "finished")])


def test_a_resolution_puts_a_gpu_that_drifted_back_in_use_where_it_is():
    out = play(MOVE, faults="kind: gpu_moved, gpu: gpu0, to: h2, at: 5m", actions=RESOLVE, **fabric())
    assert (out.starts("j"), out.effects) == (pytest.approx([30.5], abs=0.5), [])


def test_a_host_that_is_not_ready_is_excluded_until_an_operator_clears_it():
    out = play(
        MOVE,
        faults="kind: host_not_ready, host: h2, for: 20m",
        actions="kind: clear_host, host: h2, by: ada, at: 1h",
        **fabric(),
    )
    assert [each.host for each in out.events(e.HostExcluded)] == ["h2"]
    assert (out.runs("j"), out.bills["a"]) == ([(60, 80, "finished")], "1.00")


def test_a_job_that_waits_for_an_excluded_host_says_so():
    reason = play(MOVE, faults="kind: host_not_ready, host: h2", **fabric()).jobs["j"].reason
    assert "h2" in reason.found


def test_a_job_goes_to_another_host_when_the_first_is_not_ready():
    site = fabric(gpus=[None]) | {"hosts": ["name: h1, gpus: 0, cost: 1", "name: h2, gpus: 0, cost: 2"]}
    out = play("j a fixed gpus: 1", faults="kind: host_not_ready, host: h1", **site)
    assert out.hosts("j") == [{"h2": 1}]


def test_host_not_ready_shows_only_after_an_attach():
    assert play("j a fixed gpus: 1", faults="kind: host_not_ready, host: h1", **fabric()).starts("j") == [0]


def test_a_gang_is_placed_only_when_all_its_hosts_are_ready():
    out = play(
        "j a fixed workers: 2, gpus: 1",
        faults="kind: host_not_ready, host: h2",
        **fabric(gpus=["h1", None], slots=1),
    )
    assert (out.starts("j"), out.bills["a"]) == ([None], "0.00")


DISPOSITIONS = [("finish", (0, 60, "finished")), ("notice", (0, 15, "fault")), ("stop", (0, 13, "fault"))]


@pytest.mark.parametrize(("disposition", "run"), DISPOSITIONS)
def test_each_disposition_under_a_lost_prerequisite(disposition, run):
    out = play(
        "j a burst", burst=f"disposition: {disposition}, lease: 3m", pool=ATTESTED, faults=f"{LOST}, for: 20m"
    )
    assert out.runs("j") == [run] + [(30, 90, "finished")] * (disposition != "finish")
    assert (out.bills["a"], out.score.preemptions) == ("9.60", 0)


@pytest.mark.parametrize(("disposition", "run"), DISPOSITIONS)
def test_each_disposition_under_a_dead_allocator(disposition, run):
    out = play(
        "j a burst",
        burst=f"disposition: {disposition}, lease: 3m",
        faults="kind: allocator_crash, at: 10m, for: 20m",
    )
    assert [each[2] for each in out.runs("j")] == [run[2]] + ["finished"] * (disposition != "finish")
    assert (out.runs("j")[-1][1], out.bills["a"]) == (60 if disposition == "finish" else 90, "9.60")


@pytest.mark.parametrize(("disposition", "run"), DISPOSITIONS)
def test_a_dead_allocator_does_not_lengthen_a_lease_that_was_running_out(disposition, run):
    faults = [f"{LOST}, for: 20m", "kind: allocator_crash, at: 12m, for: 2m"]
    out = play("j a burst", burst=f"disposition: {disposition}, lease: 3m", pool=ATTESTED, faults=faults)
    assert out.runs("j")[0] == pytest.approx(run, abs=1)


@pytest.mark.parametrize("fault", [LOST, "kind: allocator_crash, at: 10m"])
def test_an_outage_shorter_than_the_lease_stops_nothing(fault):
    out = play("j a burst", burst="disposition: stop", pool=ATTESTED, faults=f"{fault}, for: 59s")
    assert out.runs("j") == [(0, 60, "finished")]


def test_under_the_notice_disposition_the_application_can_save_its_work():
    out = play(f"j a burst {SAVES}", hosts=COSTS, burst="disposition: notice", pool=ATTESTED, faults=LOST)
    assert (out.runs("j"), out.hosts("j")[1]) == ([(0, 12, "fault"), (12, 63, "finished")], {"h2": 8})


def test_a_lost_prerequisite_closes_its_own_hosts_only():
    out = play(many(2, "j# a fixed at: 11m"), hosts=COSTS, pool=ATTESTED, faults=LOST, top="end: 1h")
    assert (out.hosts("j1"), out.why("j2")) == ([{"h2": 8}], "prerequisite")


def test_a_prerequisite_over_a_data_class_closes_that_data_only():
    out = play(
        "secret a fixed at: 11m, data: secret \n plain a fixed at: 12m",
        pool="prerequisites: [{name: attested, data: secret}]",
        contract="data: {secret: {}}",
        faults=f"{LOST}, for: 2h",
    )
    assert out.starts("plain", "secret") == [12, 130]


def test_a_prerequisite_over_a_fabric_leaves_fixed_gpus_open():
    site = fabric(pool="prerequisites: [{name: attested, fabric: f1}]")
    site["hosts"].append("name: h3, gpus: 1")
    out = play(many(2, "j# a fixed gpus: 1, at: 11m"), faults=f"{LOST}, for: 20m", **site)
    assert (out.hosts("j1"), out.starts("j1", "j2")) == ([{"h3": 1}], [11, 30])


def test_a_run_that_ends_while_the_allocator_is_dead_is_billed_to_its_real_end():
    out = play("j a fixed", faults="kind: allocator_crash, at: 50m, for: 70m")
    assert (out.jobs["j"].state, out.bills["a"]) == ("accepted", "24.00")


def test_a_job_submitted_while_the_allocator_is_dead_is_late_from_its_submission():
    out = play("a1 a reserved at: 10m", a=owns(), faults="kind: allocator_crash, at: 5m, for: 25m")
    assert (out.minutes(out.jobs["a1"].submitted), out.starts("a1"), len(out.broken)) == (10, [30], 1)


def test_a_job_submitted_to_an_allocator_that_never_returns_is_still_on_the_scorecard():
    out = play("early a fixed \n late a fixed at: 20m", faults="kind: allocator_crash, at: 10m")
    assert out.score.jobs == 2


@pytest.mark.parametrize("minute", [1, 9, 11, 13, 25, 43, 49, 51, 59, 61, 75])
def test_a_short_crash_changes_no_run(minute):
    jobs = """a1 a reserved gpus: 4, runtime: 20m
        b1 b burst runtime: 3h
        a2 a reserved at: 10m, runtime: 2h
        a3 a reserved gpus: 2, at: 10m, runtime: 30m
        c1 c reserved at: 10m, runtime: 32m"""
    site = {"hosts": 2, "a": owns("until: 1h"), "c": owns(), "reserved": OVERFLOWS}
    calm, crashed = (
        play(jobs, **site),
        play(jobs, **site, faults=f"kind: allocator_crash, at: {minute}m10s, for: 10s"),
    )
    assert list(map(crashed.runs, crashed.jobs)) == list(map(calm.runs, calm.jobs))


def test_an_allocator_that_never_returns_leaves_its_effect_unknown_and_its_promise_broken():
    out = play(MOVE.replace("fixed", "prompt"), faults="kind: allocator_crash, at: 10m10s", **fabric())
    assert (out.effects, out.score.start_promises.broken) == ([("detach", "h1", "unknown")], 1)


def test_a_promise_that_is_refused_for_a_lost_prerequisite_names_it():
    refusal = play("p a prompt at: 11m", pool=ATTESTED, faults=LOST).jobs["p"].reason
    assert (refusal.reason, "attested" in refusal.found) == ("promise_impossible", True)
