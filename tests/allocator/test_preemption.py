"""Promise 3: notice, victims, safe lending, and the line outside reservations."""

import pytest

from tenure.engine.engine import Engine
from tenure.model.events import NoticeGiven
from tests.rehearsal.scenes import OVERFLOWS, SAVES, many, owns, play

COSTS = ["name: h1, cost: 1", "name: h2, cost: 2"]


def test_job_priority_orders_the_line_and_evicts_nobody():
    out = play("held a burst \n next a burst at: 1m \n eager a burst at: 2m, priority: 9")
    assert (out.starts("eager", "next"), out.notices()) == ([60, 120], {})


def test_class_priority_stands_before_job_priority():
    out = play("held a fixed \n eager a fixed at: 1m, priority: 99 \n upper a high at: 2m")
    assert out.starts("upper", "eager") == [60, 120]


def test_a_run_under_a_reservation_is_never_preempted_whatever_its_class_says():
    out = play("a1 a reserved \n top b high at: 1m", a=owns(), reserved="preemption: {notice: 1m}")
    assert (out.runs("a1"), out.notices()) == ([(0, 60, "finished")], {})


def test_a_borrower_yields_to_the_owner_even_if_its_class_is_higher():
    out = play("b1 b burst \n a1 a reserved at: 10m", a=owns(), burst="priority: 50")
    assert out.starts("b1", "a1") == [0, 12]


def test_free_gpus_are_taken_before_anybody_is_warned_even_at_a_higher_cost():
    out = play("b1 b burst \n a1 a reserved at: 10m", hosts=COSTS, a=owns())
    assert (out.notices(), out.hosts("a1"), out.starts("a1")) == ({}, [{"h2": 8}], [10])


def test_the_victim_is_of_the_lowest_class():
    out = play(
        "low b burst \n mid b fixed at: 9m \n top a high at: 10m",
        hosts=2,
        fixed="priority: 5, preemption: {notice: 2m}",
    )
    assert out.notices() == {"low": 10}


def test_within_a_class_the_victim_is_the_job_of_lowest_priority():
    out = play("minor b burst \n major b burst at: 5m, priority: 5 \n top a high at: 10m", hosts=2)
    assert out.notices() == {"minor": 10}


def test_among_equals_the_victim_has_least_work_to_lose():
    out = play("saves b burst checkpoint: {every: 9m} \n newer b burst at: 5m \n top a high at: 10m", hosts=2)
    assert out.notices() == {"saves": 10}


def test_a_victim_that_frees_enough_alone_spares_the_others():
    out = play("big b burst gpus: 6 \n small b burst gpus: 2, at: 9m \n top a high gpus: 4, at: 10m")
    assert out.notices() == {"big": 10}


def test_one_gang_that_frees_both_hosts_is_the_only_victim():
    out = play("gang b burst workers: 2 \n one b burst \n top a high workers: 2, at: 10m", hosts=3)
    assert out.notices() == {"gang": 10}


def test_freed_gpus_are_held_for_the_claimant():
    out = play(
        f"""quick b burst gpus: 4, {SAVES}
        slow b burst gpus: 4
        a1 a reserved at: 10m
        other c burst gpus: 4, at: 11m""",
        a=owns(),
    )
    assert (out.runs("quick")[0], out.starts("a1", "other")) == ((0, 11, "preempted"), [12, 72])


def test_a_claimant_takes_gpus_that_come_free_sooner_and_the_notice_stands():
    out = play("b1 b burst \n c1 c fixed runtime: 11m \n top a high at: 10m", hosts=2)
    assert (out.starts("top"), out.runs("b1")) == ([11], [(0, 12, "preempted"), (12, 72, "finished")])


def test_a_run_whose_limit_is_near_is_not_warned_needlessly():
    out = play("b1 b burst limit: 11m \n a1 a reserved at: 10m", a=owns())
    assert (out.runs("b1"), out.starts("a1")) == ([(0, 11, "expired")], [11])


def test_min_run_protects_against_a_higher_class_too():
    out = play("b1 b burst \n top a high at: 1m", burst="preemption: {notice: 5m, min_run: 30m}")
    assert (out.notices(), out.starts("top")) == ({"b1": 25}, [30])


def test_a_notice_that_is_not_yet_given_is_dropped_when_the_claimant_starts_elsewhere():
    out = play(
        "b1 b burst \n c1 c fixed runtime: 10m \n top a high at: 1m",
        hosts=2,
        burst="preemption: {notice: 5m, min_run: 30m}",
    )
    assert (out.notices(), out.starts("top")) == ({}, [10])


def claims_in_turn():
    """`second` counts on a run that was chosen for `first`, and cannot be warned until that is over."""
    return play(
        "b1 b burst \n first a high at: 1m \n second c high at: 3m",
        burst="preemption: {notice: 5m, min_run: 30m}",
        actions="kind: cancel, job: first, at: 2m",
    )


def test_a_late_notice_names_the_job_that_needs_the_gpus_by_then():
    out = claims_in_turn()
    assert [each.claimant for each in out.events(NoticeGiven)] == ["second"]
    assert (out.notices(), out.starts("second")) == ({"b1": 25}, [30])


def test_a_job_that_may_not_preempt_inherits_no_notice(monkeypatch):
    take_over = Engine._take_over

    def under_rails(engine):
        engine.consent = lambda job, victims: job.name != "second"
        take_over(engine)

    monkeypatch.setattr(Engine, "_take_over", under_rails)
    out = claims_in_turn()
    assert (out.notices(), out.starts("second")) == ({}, [60])


def test_a_higher_class_takes_only_what_it_could_keep_from_a_borrower():
    out = play("b1 b burst \n top c high at: 10m", a=owns())
    assert (out.notices(), out.starts("top")) == ({}, [600])


@pytest.mark.parametrize(
    ("site", "lent"),
    [
        ({"burst": "preemption: {notice: 5m}"}, True),
        ({"burst": "preemption: {notice: 301s}"}, False),
        ({"burst": "preemption: {notice: 1m, min_run: 6m}"}, False),
        ({"pool": "handover: 3m"}, True),
        ({"pool": "handover: 181s"}, False),
        ({"burst": "sharing: {borrow: false}"}, False),
        ({"reserved": "sharing: {lend: false}"}, False),
    ],
)
def test_a_loan_is_made_only_if_it_can_be_called_in_within_the_start_promise(site, lent):
    out = play("b1 b burst \n a1 a reserved at: 10m", a=owns(), **site)
    assert (out.starts("b1", "a1") == [0, 15]) if lent else (out.starts("b1") > [590])
    assert not out.broken


@pytest.mark.parametrize(("limit", "lent"), [("4m", True), ("241s", False)])
def test_a_limit_that_ends_a_run_in_time_lets_even_a_never_class_borrow(limit, lent):
    out = play(f"b1 b fixed limit: {limit}", a=owns(), pool="handover: 1m", fixed="sharing: {borrow: true}")
    assert (out.starts("b1") == [0]) is lent


def test_an_unsafe_borrower_starts_as_soon_as_the_owners_last_deadline_would_lapse_or_at_the_close():
    out = play("b1 b burst", a=owns("until: 1h"), burst="preemption: {notice: 10m}")
    assert (out.why("b1"), 55 <= out.starts("b1")[0] <= 60) == ("unsafe_loan", True)


def test_the_spare_of_a_used_block_is_not_for_a_run_that_cannot_leave():
    out = play("a1 a reserved gpus: 2 \n c1 c fixed gpus: 2 \n a2 a reserved gpus: 6, at: 5m", a=owns())
    assert out.starts("a2", "c1") == [5, 600]


def test_unreserved_work_leaves_a_whole_block_deliverable():
    out = play(many(2, "c# c fixed gpus: 5") + "a1 a reserved at: 10m", hosts=2, a=owns())
    assert out.starts("c1", "c2", "a1") == [0, 60, 10]


def test_an_unused_block_moves_aside_for_a_job_that_needs_its_host():
    for host in ("h1", "h2"):
        out = play(
            f"c1 c fixed require: {{at: {host}}} \n a1 a reserved at: 10m",
            hosts=[f"name: {each}, labels: {{at: {each}}}" for each in ("h1", "h2")],
            a=owns(),
        )
        assert out.starts("c1", "a1") == [0, 10]


def test_unused_blocks_move_to_another_rack_together():
    for rack in ("r1", "r2"):
        out = play(
            f"c1 c fixed require: {{in: {rack}}} \n a1 a reserved workers: 2, at: 10m",
            hosts=[f'name: "{r}h[1-2]", topology: {{rack: {r}}}, labels: {{in: {r}}}' for r in ("r1", "r2")],
            a=owns("blocks: 2"),
            reserved="topology: {within: rack}",
        )
        assert out.starts("c1", "a1") == [0, 10]


def test_unused_blocks_are_packed_together_to_free_a_host():
    out = play("c1 c fixed", hosts=2, a=owns("gpus: 4"), b=owns("gpus: 4"))
    assert out.starts("c1") == [0]


def test_a_later_job_passes_one_that_waiting_cannot_help():
    out = play("gang c fixed workers: 2 \n one c fixed at: 1m", hosts=2, a=owns())
    assert out.starts("one", "gang") == [1, 600]


def test_without_limits_nothing_is_backfilled_onto_hosts_that_are_set_aside():
    out = play("half a fixed gpus: 4 \n whole a fixed at: 1m \n small a fixed gpus: 1, at: 2m, runtime: 1m")
    assert (out.starts("whole", "small"), out.why("small")) == ([60, 120], "set_aside")


def test_a_lower_class_that_can_be_preempted_uses_hosts_that_are_set_aside():
    out = play("half a fixed gpus: 4 \n whole a high at: 1m \n small b burst gpus: 1, at: 2m, runtime: 9m")
    assert out.starts("small", "whole") == [2, 60]


def test_only_the_hosts_that_the_first_in_line_needs_are_set_aside():
    out = play(
        many(2, "five# a fixed gpus: 5") + "whole a fixed at: 1m \n small a fixed gpus: 3, at: 2m", hosts=2
    )
    assert out.starts("small", "whole") == [2, 60]


def test_a_large_job_does_not_starve_among_borrowers():
    stream = [f"s{n} b burst gpus: 4, at: {n * 10}m, runtime: 20m" for n in range(12)]
    out = play("\n".join([*stream, "whole c burst at: 15m"]), a=owns())
    assert out.starts("whole") == [30]


def test_no_hosts_are_set_aside_for_an_overflow_job():
    out = play(
        """a1 a reserved runtime: 3h
        half c fixed gpus: 4
        a2 a reserved at: 1m
        small c burst gpus: 4, at: 2m""",
        hosts=2,
        a=owns(),
        reserved="sharing: {overflow: burst}",
    )
    assert out.starts("small") == [2]


def test_handover_passes_between_any_two_runs():
    out = play("first a fixed \n second a fixed", pool="handover: 90s")
    assert (out.starts("second"), out.bills["a"]) == ([61.5], "48.00")


def test_a_slow_exit_makes_the_owner_late_and_the_operator_pays():
    out = play("b1 b burst \n a1 a reserved at: 10m", a=owns(), faults="kind: slow_exit, job: b1, by: 18m")
    assert (out.runs("b1")[0], out.starts("a1")) == ((0, 30, "preempted"), [30])
    assert out.bills["a"] == "156.00"


def test_a_victim_that_never_leaves_is_given_up_for_another():
    out = play(
        "old b burst \n stuck b burst at: 5m \n a1 a reserved at: 10m",
        hosts=2,
        a=owns(),
        faults="kind: slow_exit, job: stuck, by: forever",
    )
    assert list(out.notices()) == ["stuck", "old"]
    assert out.starts("a1")[0] <= 15


@pytest.mark.parametrize(("tenant", "latest"), [("c", 63), ("b", 123)])
def test_a_large_job_does_not_starve_behind_a_standing_queue_of_small_ones(tenant, latest):
    stream = [f"s{n} b fixed gpus: 3, at: {n * 3}m, runtime: 20m" for n in range(60)]
    out = play("\n".join([*stream, f"whole {tenant} fixed at: 31m"]))
    assert out.starts("whole")[0] <= latest


def test_hosts_are_not_set_aside_behind_a_service_while_another_would_drain():
    stream = [f"s{n} b fixed gpus: 3, at: {n * 3}m, runtime: 20m" for n in range(60)]
    jobs = ["api a fixed gpus: 1, kind: service, runtime: 20h", *stream, "whole c fixed at: 31m"]
    assert play("\n".join(jobs), hosts=2).starts("whole")[0] <= 71


def test_a_victim_that_is_already_leaving_serves_a_second_claimant():
    out = play(
        many(2, "b# b burst") + "a1 a reserved gpus: 4, at: 5m \n top c high gpus: 4, at: 6m",
        hosts=2,
        a=owns("gpus: 4"),
    )
    assert (len(out.notices()), out.starts("a1", "top")) == (1, [7, 7])


def test_a_claimant_starts_although_its_victim_goes_back_to_the_head_of_their_line():
    out = play(
        """first a reserved gpus: 4
        wall c fixed gpus: 5, runtime: 3h
        big a reserved workers: 2, gpus: 3, at: 1m
        small a reserved gpus: 2, at: 10m""",
        hosts=2,
        pool="handover: 1m",
        a=owns(),
        reserved=OVERFLOWS,
        burst="preemption: {notice: 0s}",
    )
    assert (out.runs("big")[0], out.starts("small"), out.broken) == ((1, 10, "preempted"), [11], ())
