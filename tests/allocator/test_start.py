"""Promise 1: who is due, and when."""

import pytest

from tests.rehearsal.scenes import OVERFLOWS, SAVES, many, owns, play


def test_the_line_is_priority_then_submission_then_file_order():
    out = play(
        """running a reserved
        later a reserved at: 2m
        first a reserved at: 1m
        second a reserved at: 1m
        urgent a reserved at: 3m, priority: 1""",
        a=owns(),
    )
    assert out.starts("urgent", "first", "second", "later") == [60, 120, 180, 240]
    assert (out.dues("later"), out.broken) == ([240], ())


def test_nothing_passes_the_head_of_a_reservations_line():
    out = play("half a reserved gpus: 4 \n whole a reserved \n small a reserved gpus: 1", a=owns())
    assert (out.starts("whole", "small"), out.why("small")) == ([60, 120], "behind_in_line")


def test_jobs_that_fit_side_by_side_fall_due_together():
    out = play("b1 b burst" + many(3, "a# a reserved gpus: 4, at: 10m"), a=owns())
    assert [out.dues(job) for job in ("a1", "a2", "a3")] == [[10], [10], [72]]
    assert out.starts("a1", "a2", "a3") == [12, 12, 72]


def test_a_job_that_arrives_during_a_reclaim_falls_due_after_it():
    out = play(
        many(2, "b# b burst") + "a1 a reserved at: 10m \n a2 a reserved at: 11m", hosts=2, a=owns("blocks: 2")
    )
    assert (out.dues("a2"), out.starts("a1", "a2")) == ([12], [12, 14])


def test_runs_are_packed_into_their_blocks_though_other_hosts_are_idle():
    out = play(many(4, "a# a reserved gpus: 2"), hosts=4, a=owns())
    assert len({host for job in out.jobs for host in out.hosts(job)[0]}) == 1


def test_spare_on_two_hosts_does_not_add_up_to_a_worker():
    out = play(many(2, "five# a reserved gpus: 5") + "six a reserved gpus: 6", hosts=3, a=owns("blocks: 2"))
    assert (out.dues("six"), out.starts("six")) == ([60], [60])


def test_unequal_workers_go_largest_first_into_the_tightest_spare():
    out = play("two a reserved gpus: 2 \n gang a reserved gpus: [6, 8]", hosts=2, a=owns("blocks: 2"))
    (home,) = out.hosts("two")[0]
    assert (out.starts("gang"), out.hosts("gang")[0][home]) == ([0], 6)


def test_a_job_may_use_whichever_of_its_tenants_reservations_has_room():
    out = play(many(2, "a# a reserved"), hosts=2, a=owns("", ""))
    assert {job.runs[0].reservation for job in out.jobs.values()} == {"a-1", "a-2"}
    assert out.starts("a1", "a2") == [0, 0]


@pytest.mark.parametrize(
    "keys",
    ["gpus: 5", "workers: 3, gpus: 4", "gpus: 1, require: {region: eu}", "gpus: 1, at: 11h"],
    ids=["larger than a block", "more than it holds", "needs that it does not name", "after the window"],
)
def test_a_job_that_is_not_covered_overflows_or_is_refused(keys):
    job = f"j a reserved {keys}"
    site = {"hosts": ['name: "h[1-3]", labels: {region: eu}'], "a": owns("blocks: 2, gpus: 4")}
    refused, overflowed = play(job, **site), play(job, **site, reserved=OVERFLOWS)
    assert (refused.jobs["j"].state, refused.why("j"), refused.score.refused) == ("refused", "not_covered", 1)
    assert [(run.service_class, run.reservation) for run in overflowed.jobs["j"].runs] == [("burst", None)]


def test_a_job_that_is_not_covered_holds_up_nobody():
    out = play(
        "c1 c fixed \n huge a reserved workers: 2 \n small a reserved", hosts=2, a=owns(), reserved=OVERFLOWS
    )
    assert out.starts("small", "huge") == [0, 60]


def test_a_job_submitted_early_falls_due_when_the_window_opens():
    out = play("a1 a reserved", a=owns("from: 1h"))
    assert (out.dues("a1"), out.starts("a1"), out.why("a1")) == ([60], [60], "window_not_open")


def test_a_deadline_after_the_close_lapses():
    out = play("b1 b burst runtime: 2h \n a1 a reserved at: 59m", a=owns("until: 1h"))
    assert (out.jobs["a1"].state, out.broken, out.bills["a"]) == ("expired", (), "16.00")


def test_nobody_is_warned_for_a_job_whose_window_closes_before_it_could_start():
    out = play("b1 b burst runtime: 2h \n a1 a reserved at: 59m", a=owns("until: 1h"))
    assert out.notices() == {}


def test_a_faulted_job_regains_its_place_and_falls_due_afresh():
    out = play(
        "a1 a reserved \n a2 a reserved at: 1m",
        a=owns(),
        faults="kind: host_down, host: h1, at: 30m, for: 20m",
    )
    assert (out.dues("a1"), out.runs("a1")[1], out.starts("a2")) == ([0, 30], (50, 110, "finished"), [110])
    # 160.00, less 15 minutes late and 30 lost, on 8 GPUs at 2.00.
    assert out.bills["a"] == "148.00"


def test_an_oversold_pool_serves_jobs_in_the_order_they_fell_due():
    out = play(
        """a1 a reserved
        c1 c reserved at: 10m
        b1 b reserved at: 20m, priority: 9
        a2 a reserved at: 5m""",
        a=owns(),
        b=owns(),
        c=owns(),
    )
    assert out.starts("a1", "c1", "b1", "a2") == [0, 60, 120, 180]


def test_an_unreserved_promise_is_due_on_submission_and_kept_by_preempting():
    out = play(f"low b burst {SAVES} \n p a prompt at: 10m")
    assert (out.dues("p"), out.starts("p"), out.notices()) == ([10], [11], {"low": 10})


@pytest.mark.parametrize(
    "site",
    [
        {"jobs": "held b fixed runtime: 12m"},
        {"jobs": "held b fixed limit: 21m"},
        {"jobs": "held b burst", "burst": "preemption: {notice: 11m}"},
        {"jobs": "held b burst", "burst": "preemption: {notice: 9m}", "pool": "handover: 61s"},
        {"jobs": "", "b": owns()},
        {"jobs": "held a fixed gpus: 1", "hosts": 2, "a": "max_gpus: 8"},
    ],
    ids=["no limit", "a late limit", "long notice", "handover", "reserved", "cap"],
)
def test_an_unreserved_promise_that_cannot_be_kept_is_refused_at_once(site):
    out = play(**site | {"jobs": site["jobs"] + "\n p a prompt at: 10m"})
    assert (out.jobs["p"].state, out.score.refused, out.notices()) == ("refused", 1, {})


def test_an_unreserved_promise_may_count_on_a_limit_but_only_once():
    out = play("held b fixed limit: 20m \n p1 a prompt at: 10m \n p2 a prompt at: 11m")
    assert (out.starts("p1"), out.jobs["p2"].state, out.broken) == ([20], "refused", ())


def test_an_unreserved_promise_passes_a_lower_job_that_hosts_are_set_aside_for():
    out = play("half b fixed gpus: 4 \n whole b fixed at: 1m \n p a prompt gpus: 4, at: 2m, runtime: 5m")
    assert out.starts("p", "whole") == [2, 60]


def test_a_faulted_job_with_an_unreserved_promise_starts_again_by_its_priority():
    out = play(
        "p a prompt \n low b burst runtime: 3h",
        hosts=["name: h1, cost: 1", "name: h2, cost: 2"],
        faults="kind: host_down, host: h1, at: 30m",
    )
    assert out.runs("p") == [(0, 30, "fault"), (32, 92, "finished")]


def test_a_class_that_the_tenant_may_not_use_is_refused():
    out = play("j a high", a="classes: [burst]")
    assert (out.jobs["j"].state, out.why("j")) == ("refused", "class_not_allowed")


def test_a_cancelled_due_job_gives_up_its_room_and_the_notice_stands():
    out = play("b1 b burst \n a1 a reserved at: 10m", a=owns(), actions="kind: cancel, job: a1, at: 11m")
    assert out.runs("b1") == [(0, 12, "preempted"), (12, 72, "finished")]
    assert (out.jobs["a1"].state, out.broken) == ("cancelled", ())


def test_a_job_that_reclaims_from_a_deaf_borrower_says_why_it_waits():
    assert play("x b burst runtime: 3h \n first a reserved at: 10m", a=owns()).why("first") == "reclaiming"


def test_a_job_that_falls_due_after_it_arrives_and_is_late_has_a_cause():
    out = play(
        "first a reserved \n second a reserved",
        a=owns(),
        faults="kind: host_down, host: h1, at: 1h, for: 20m",
    )
    assert [(each.job, "too few GPUs are free" in each.cause) for each in out.broken] == [("second", True)]
    assert "h1 is down" in out.jobs["second"].waited_for.found
