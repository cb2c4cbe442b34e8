"""The simulated application, and when a rehearsal ends. The owner's job, at minute 10, lasts ten minutes."""

import pytest

from tenure import FailureRate
from tenure.model.events import Closed
from tests.rehearsal.scenes import OVERFLOWS, Outcome, many, owns, play, scenario


def reclaimed(keys, **site):
    return play(f"b1 b burst gpus: 1, {keys} \n a1 a reserved at: 10m, runtime: 10m", a=owns(), **site)


def test_it_pauses_after_each_interval_but_not_at_its_very_end():
    out = play("j a fixed gpus: 1, startup: 5m, checkpoint: {every: 20m, takes: 2m}")
    assert out.gpu_minutes() == {"startup": 5, "useful": 60, "checkpoint": 4}


@pytest.mark.parametrize(
    ("keys", "runs"),
    [
        ("checkpoint: {takes: 1m, restore: 3m, on_notice: true}", [(0, 11), (21, 74)]),
        ("runtime: 601s, checkpoint: {takes: 1m, on_notice: true}", [(0, 11), (21, 21 + 1 / 60)]),
        ("checkpoint: {every: 570s, takes: 1m, on_notice: true}", [(0, 10.5), (20.5, 76)]),
        ("checkpoint: {every: 9m, takes: 1m, on_notice: true}", [(0, 10), (20, 76)]),
        ("startup: 15m, checkpoint: {takes: 1m, restore: 3m, on_notice: true}", [(0, 10), (20, 95)]),
        ("checkpoint: {takes: 2m, on_notice: true}", [(0, 12), (22, 72)]),
        ("checkpoint: {takes: 3m, restore: 3m, on_notice: true}", [(0, 12), (22, 82)]),
        ("checkpoint: {every: 11m}", [(0, 12), (22, 71)]),
        ("runtime: 12m", [(0, 12)]),
    ],
    ids=[
        "saves and leaves",
        "however near its end",
        "warned while writing",
        "just saved",
        "still starting",
        "saved at the last instant",
        "half written",
        "works until stopped",
        "finishes within its notice",
    ],
)
def test_what_it_does_when_warned(keys, runs):
    out = reclaimed(keys)
    assert [run[:2] for run in out.runs("b1")] == [pytest.approx(run) for run in runs]
    assert (out.jobs["b1"].state, out.score.preemptions) == ("accepted", len(runs) - 1)


def test_a_half_written_checkpoint_is_lost_with_the_work_in_it():
    out = reclaimed("checkpoint: {takes: 3m, on_notice: true}")
    assert out.gpu_minutes() == {"useful": 60 + 80, "lost": 12}


@pytest.mark.parametrize(("runtime", "state"), [("30m", "accepted"), ("1801s", "expired")])
def test_one_that_finishes_exactly_at_its_limit_has_finished(runtime, state):
    out = play(f"j a fixed limit: 30m, runtime: {runtime}")
    assert (out.jobs["j"].state, out.runs("j")[0][1], out.bills["a"]) == (state, 30, "12.00")


def test_a_limit_is_for_each_run():
    assert reclaimed("limit: 1h").runs("b1")[1] == (22, 82, "finished")


def test_a_job_that_ends_as_its_host_fails_has_finished():
    assert play("j a fixed", faults="kind: host_down, host: h1, at: 1h").jobs["j"].state == "accepted"


def test_a_preempted_service_loses_nothing_and_ends_as_finished():
    out = reclaimed("kind: service, startup: 1m")
    assert (out.jobs["b1"].state, "lost" in out.gpu_minutes()) == ("finished", False)


def test_a_failed_job_is_not_run_again():
    out = play("j a fixed result: failed")
    assert (out.jobs["j"].state, out.runs("j")) == ("failed", [(0, 60, "finished")])


def test_a_cancelled_run_ends_its_job():
    out = play("j a fixed", actions="kind: cancel, job: j, at: 20m")
    assert (out.jobs["j"].state, out.runs("j"), out.bills["a"]) == (
        "cancelled",
        [(0, 20, "cancelled")],
        "8.00",
    )


def test_lending_is_credited_for_what_is_borrowed_beyond_the_unreserved_gpus():
    out = play("b1 b burst workers: 3, gpus: 4", hosts=2, a=owns(), reserved="sharing: {lend_credit: 0.50}")
    assert out.bills["a"] == "158.00"


@pytest.mark.parametrize(
    ("site", "end", "bill"),
    [
        ({"a": owns("until: 30m"), "hosts": 2}, 60, "32.00"),
        ({"a": owns("until: 3h"), "hosts": 2}, 180, "72.00"),
        ({"a": "reservations: [{class: reserved, gpus: 8}]", "hosts": 2}, 60, "40.00"),
        ({"a": owns(), "hosts": 2, "top": "end: 30m"}, 30, "20.00"),
        ({"hosts": 2, "faults": "kind: host_down, host: h2, at: 5h, for: 1h"}, 60, "24.00"),
        ({"hosts": 2, "pool": "maintenance: [{hosts: [h2], from: 5h, until: 6h}]"}, 60, "24.00"),
    ],
)
def test_the_period_ends_with_the_last_job_or_finite_window_unless_an_end_is_given(site, end, bill):
    out = play("j a fixed", **site)
    assert (out.times(Closed), out.bills["a"]) == ([end], bill)


def test_a_promise_that_can_never_be_kept_is_seen_to_break():
    out = play(
        "a1 a reserved at: 10m",
        a="reservations: [{class: reserved, gpus: 8}]",
        faults="kind: host_down, host: h1",
    )
    assert (out.jobs["a1"].state, out.score.start_promises.broken) == ("waiting", 1)


def test_the_allocator_does_not_see_a_fault_before_it_strikes():
    hosts = ["name: h1, cost: 1", "name: h2, cost: 2"]
    out = play("j a fixed", hosts=hosts, faults="kind: host_down, host: h1, at: 1m")
    assert out.hosts("j") == [{"h1": 8}, {"h2": 8}]


def test_a_seed_gives_the_same_faults_each_time_and_another_gives_others():
    busy = scenario(many(9, "j# a reserved runtime: 2h"), hosts=3, a=owns(), reserved=OVERFLOWS)
    one, again, other = (Outcome(busy, seed=n, failures=FailureRate(host_every=3_600_000)) for n in (1, 1, 2))
    assert (one.stream == again.stream, one.stream == other.stream, one.score.faults > 0) == (
        True,
        False,
        True,
    )
