"""Windows that open and close, maintenance, overflow and promotion."""

import pytest

from tests.rehearsal.scenes import OVERFLOWS, SAVES, many, owns, play

HOUR = owns("until: 1h")
MAINTAINED = "maintenance: [{hosts: [h1], from: 1h, until: 2h}]"
COSTS = ["name: h1, cost: 1", "name: h2, cost: 2"]


def test_at_the_close_a_run_goes_on_as_overflow_and_notices_nothing():
    out = play(f"a1 a reserved runtime: 90m, {SAVES}", a=HOUR, reserved=OVERFLOWS)
    assert (out.runs("a1"), out.notices()) == ([(0, 60, "demoted"), (60, 90, "finished")], {})
    assert (out.gpu_minutes(), out.bills["a"]) == ({"useful": 720}, "20.80")


def test_without_overflow_it_is_warned_ten_minutes_before_and_expires():
    out = play("a1 a reserved runtime: 90m \n a2 a reserved", a=HOUR)
    assert (out.runs("a1"), out.notices()) == ([(0, 60, "expired")], {"a1": 50})
    assert [job.state for job in out.jobs.values()] == ["expired", "expired"]
    assert (out.score.preemptions, out.score.notices.made, out.broken) == (0, 0, ())


def test_a_run_that_starts_in_the_last_ten_minutes_is_warned_at_once():
    out = play("a1 a reserved at: 54m", a=HOUR)
    assert (out.runs("a1"), out.notices()) == ([(54, 60, "expired")], {"a1": 54})


def test_a_run_that_finishes_exactly_at_the_close_has_finished():
    assert play("a1 a reserved", a=HOUR).jobs["a1"].state == "accepted"


def test_a_run_that_leaves_on_the_closing_notice_is_expired_for_good():
    out = play(f"a1 a reserved runtime: 2h, {SAVES}", a=HOUR)
    assert (out.runs("a1"), out.jobs["a1"].state) == ([(0, 51, "expired")], "expired")


def test_a_run_is_not_demoted_onto_a_block_that_is_not_lent():
    out = play(
        "a1 a reserved runtime: 2h \n b1 b reserved at: 1h",
        a=HOUR,
        b=owns("from: 1h"),
        reserved="sharing: {overflow: burst, lend: false}",
    )
    assert (out.runs("a1"), out.starts("b1"), out.broken) == ([(0, 60, "expired")], [60], ())


def test_a_demoted_run_yields_to_the_next_owner_with_its_notice():
    out = play(
        "a1 a reserved runtime: 2h \n b1 b reserved at: 1h", a=HOUR, b=owns("from: 1h"), reserved=OVERFLOWS
    )
    assert (out.runs("a1")[:2], out.starts("b1")) == ([(0, 60, "demoted"), (60, 62, "preempted")], [62])


def test_waiting_jobs_become_overflow_at_the_close():
    out = play(many(2, "a# a reserved runtime: 90m"), a=HOUR, reserved=OVERFLOWS)
    assert (out.starts("a2"), out.jobs["a2"].runs[0].service_class) == ([90], "burst")


def test_a_waiting_job_keeps_waiting_for_its_tenants_next_window():
    out = play(many(2, "a# a reserved"), a=owns("until: 1h", "from: 2h"))
    assert (out.dues("a2"), out.starts("a2")) == ([120], [120])


def test_a_run_goes_on_into_its_tenants_next_window():
    out = play("a1 a reserved runtime: 90m", a=owns("until: 1h", "from: 1h"), reserved=OVERFLOWS)
    assert (out.runs("a1")[-1], out.bills["a"]) == ((60, 90, "finished"), "160.00")


def test_a_limit_counts_across_a_demotion():
    out = play("a1 a reserved runtime: 3h, limit: 90m", a=HOUR, reserved=OVERFLOWS)
    assert out.runs("a1")[-1] == (60, 90, "expired")


@pytest.mark.parametrize("cap", ["max_borrowed", "max_gpus"])
def test_demotion_keeps_to_the_tenants_caps(cap):
    out = play(many(2, "a# a reserved gpus: 4, runtime: 2h"), a=f"{HOUR}, {cap}: 4", reserved=OVERFLOWS)
    assert sorted(job.state for job in out.jobs.values()) == ["accepted", "expired"]


def test_a_safe_borrower_stays_when_a_window_opens_unused():
    out = play("b1 b burst runtime: 3h", a=owns("from: 1h"))
    assert out.runs("b1") == [(0, 180, "finished")]


def test_a_class_that_may_not_borrow_is_cleared_for_the_opening_at_the_last_moment():
    out = play(
        "b1 b burst runtime: 3h \n a1 a reserved at: 1h",
        a=owns("from: 1h, until: 2h"),
        pool="handover: 0s",
        reserved="start: {within: 0s}",
        burst="sharing: {borrow: false}",
    )
    assert (out.notices()["b1"], out.starts("a1")) == (58, [60])


def test_a_slow_borrower_is_warned_so_that_the_first_deadline_holds():
    out = play(
        "b1 b burst runtime: 3h \n a1 a reserved at: 1h",
        a=owns("from: 1h"),
        pool="handover: 1m",
        burst="preemption: {notice: 20m}",
    )
    assert (out.notices()["b1"], out.starts("a1"), out.broken) == (44, [65], ())


def test_a_min_run_that_would_outlast_the_opening_keeps_a_job_out():
    out = play(
        "early b burst gpus: 4, at: 30m \n late b burst gpus: 4, at: 31m",
        a=owns("from: 1h, until: 2h"),
        reserved="start: {within: 0s}",
        burst="preemption: {notice: 2m, min_run: 30m}",
    )
    assert out.starts("early", "late") == [30, 120]


def test_maintenance_is_cleared_in_time():
    out = play("b1 b burst runtime: 90m", pool=MAINTAINED)
    assert (out.notices(), out.runs("b1")) == ({"b1": 58}, [(0, 60, "preempted"), (120, 210, "finished")])


def test_a_run_that_cannot_be_cleared_keeps_off_a_host_before_maintenance():
    out = play("endless c fixed gpus: 4, runtime: 5m \n bounded c fixed gpus: 4, limit: 1h", pool=MAINTAINED)
    assert out.starts("endless", "bounded") == [120, 0]


def test_a_reservation_is_laid_out_around_maintenance():
    out = play("a1 a reserved runtime: 3h", hosts=COSTS, a=owns(), pool=MAINTAINED)
    assert (out.hosts("a1"), out.notices()) == ([{"h2": 8}], {})


def test_nobody_borrows_during_maintenance():
    assert play("b1 b burst at: 70m, runtime: 1m, limit: 1m", pool=MAINTAINED).starts("b1") == [120]


def test_an_overflow_run_is_promoted_when_the_window_opens():
    out = play("a1 a reserved runtime: 2h", a=owns("from: 1h, until: 3h"), reserved=OVERFLOWS)
    assert (out.runs("a1"), out.bills["a"]) == ([(0, 60, "promoted"), (60, 120, "finished")], "41.60")


def test_a_run_is_not_promoted_past_a_job_that_waits_ahead_of_it():
    out = play(
        """first a reserved runtime: 30m
        second a reserved runtime: 2h
        urgent a reserved at: 1m, priority: 1""",
        hosts=2,
        a=owns(),
        reserved=OVERFLOWS,
    )
    assert (out.starts("urgent"), out.runs("second")[0]) == ([30], (0, 90, "promoted"))


def test_a_run_is_promoted_before_a_job_that_waits_behind_it():
    out = play(
        "a1 a reserved runtime: 30m" + many(2, "next# a reserved"), hosts=2, a=owns(), reserved=OVERFLOWS
    )
    assert out.runs("next1")[0] == (0, 30, "promoted")
    assert (out.starts("next2"), out.jobs["next2"].runs[0].service_class) == ([30], "burst")


def test_a_run_under_notice_is_not_promoted():
    out = play(
        "a1 a reserved runtime: 11m \n a2 a reserved \n top c high at: 10m",
        hosts=2,
        a=owns(),
        reserved=OVERFLOWS,
    )
    assert out.runs("a2")[0] == (0, 12, "preempted")
    assert (out.jobs["a2"].runs[1].reservation, out.dues("a2")[1]) == ("a-1", 12)


def test_a_run_is_not_promoted_on_a_host_that_its_reservation_excludes():
    out = play(
        "a1 a reserved runtime: 10m \n a2 a reserved",
        hosts=["name: h1, labels: {region: eu}", "name: h2"],
        a=owns("require: {region: eu}"),
        reserved=OVERFLOWS,
    )
    assert out.runs("a2") == [(0, 60, "finished")]


def test_an_overflow_run_owes_the_topology_of_both_classes():
    out = play(
        "a1 a reserved workers: 2",
        hosts=[
            "name: h1, topology: {rack: r1}, network: ib",
            "name: h2, topology: {rack: r2}, network: ib",
            'name: "h[3-4]", topology: {rack: r3}',
            'name: "h[5-6]", topology: {rack: r4}, network: ib, cost: 9',
        ],
        a=owns(),
        reserved=f"topology: {{within: rack}}, {OVERFLOWS}",
        burst="topology: {network: ib}",
    )
    assert out.hosts("a1") == [{"h5": 8, "h6": 8}]


@pytest.mark.parametrize(
    ("friday", "hours"), [("2026-03-27", [8, 79]), ("2026-10-23", [7, 80])], ids=["spring", "autumn"]
)
def test_a_recurring_window_follows_the_local_clock_across_daylight_saving(friday, hours):
    out = play(
        many(2, "a# a reserved runtime: 8h"),
        a=owns("until: 4d, recurs: {days: weekdays, hours: '09:00-17:00', zone: Europe/Berlin}"),
        top=f"start: {friday}T00:00:00Z",
    )
    assert (out.starts("a1", "a2"), out.bills["a"]) == ([60 * hour for hour in hours], "256.00")


def test_an_opening_clears_only_as_much_as_its_blocks_need():
    out = play(
        many(4, "b# b burst gpus: 2, runtime: 3h"),
        a=owns("gpus: 4, from: 1h"),
        reserved="start: {within: 0s}",
    )
    assert list(out.notices().values()) == [58, 58]


def test_as_many_runs_are_demoted_as_the_next_window_leaves_room_for():
    out = play(
        many(2, "a# a reserved runtime: 2h") + "b1 b reserved at: 1h",
        hosts=2,
        a=owns("blocks: 2, until: 1h"),
        b=owns("from: 1h"),
        reserved="sharing: {overflow: fixed}",
    )
    assert sorted(out.jobs[job].state for job in ("a1", "a2")) == ["accepted", "expired"]
    assert out.starts("b1") == [60]


def test_a_run_is_not_promoted_where_it_would_strand_anothers_block():
    out = play(
        "a1 a reserved gpus: 4, runtime: 10m \n a2 a reserved gpus: 4 \n c1 c reserved at: 30m",
        hosts=["name: h1, gpus: 4", "name: h2"],
        a=owns("gpus: 4"),
        c=owns(),
        reserved=OVERFLOWS,
    )
    assert (out.runs("a2")[0], out.starts("c1")) == ((0, 32, "preempted"), [32])
