"""Caps, fair share, and the two baselines."""

import pytest

from tests.rehearsal.scenes import OVERFLOWS, many, owns, play


def test_max_gpus_counts_reserved_runs_too():
    out = play(
        "own a reserved \n more a burst gpus: 4 \n over a burst gpus: 1", hosts=3, a=f"{owns()}, max_gpus: 12"
    )
    assert (out.starts("more", "over"), out.why("over")) == ([0, 60], "tenant_cap")


def test_max_borrowed_counts_only_runs_outside_reservations():
    out = play(many(3, "a# a reserved"), hosts=3, a=f"{owns()}, max_borrowed: 8", reserved=OVERFLOWS)
    assert out.starts("a1", "a2", "a3") == [0, 0, 60]


def test_a_job_larger_than_its_cap_is_refused():
    assert play("j a burst", a="max_gpus: 4").jobs["j"].state == "refused"


def test_a_tenant_at_its_cap_holds_up_nobody_else():
    out = play(many(2, "a# a fixed") + "b1 b fixed at: 1m", hosts=2, a="max_gpus: 8")
    assert out.starts("b1", "a2") == [1, 60]


@pytest.mark.parametrize(("hosts", "running"), [(1, 3), (2, 11)])
def test_max_lent_bounds_the_loans_but_not_the_unreserved_gpus(hosts, running):
    out = play(many(16, "b# b burst gpus: 1"), hosts=hosts, a=f"{owns()}, max_lent: 3")
    assert out.starts(*out.jobs).count(0) == running


def test_max_lent_of_one_tenant_does_not_stop_anothers_loans():
    out = play(many(2, "b# b burst"), hosts=2, a=f"{owns()}, max_lent: 0", c=owns())
    assert out.starts("b1", "b2") == [0, 60]


def test_a_tenant_that_lends_nothing_never_waits_for_a_borrower():
    out = play("b1 b burst \n a1 a reserved at: 10m", hosts=2, a=f"{owns()}, max_lent: 0", c=owns())
    assert out.starts("b1", "a1") == [0, 10]


def test_the_tenant_that_has_used_less_goes_first():
    out = play(many(2, "a# a burst") + "b1 b burst at: 30m")
    assert out.starts("b1", "a2") == [60, 120]


def test_job_priority_comes_before_fair_share():
    out = play("a1 a burst \n b1 b burst at: 1m \n a2 a burst at: 2m, priority: 1")
    assert out.starts("a2", "b1") == [60, 120]


@pytest.mark.parametrize("shape", ["gpus: 8", "gpus: 1"])
def test_shares_follow_weights_and_evict_nobody(shape):
    out = play(many(200, f"a# a burst {shape} \n b# b burst {shape}"), a="weight: 3", top="end: 20h")
    held = {name: each.held_gpu_ms for name, each in out.score.tenants.items()}
    assert (held["a"] / held["b"], out.notices()) == (pytest.approx(3, rel=0.2), {})


@pytest.mark.parametrize(("half_life", "first"), [("1h", "a2"), ("30d", "b2")])
def test_past_use_is_forgotten_at_its_half_life(half_life, first):
    out = play(
        "a1 a burst runtime: 5h \n b1 b burst at: 24h \n b2 b burst at: 1441m \n a2 a burst at: 1441m",
        contract=f"half_life: {half_life}",
    )
    assert out.starts(first) == [25 * 60]


def test_use_under_a_reservation_does_not_count_against_a_borrower():
    out = play(
        "own a reserved \n b1 b burst runtime: 30m \n b2 b burst at: 1m \n a2 a burst at: 2m",
        hosts=2,
        a=owns(),
    )
    assert out.starts("a2") == [30]


def test_static_lends_nothing_and_nothing_overflows():
    out = play(
        many(2, "a# a reserved") + "b1 b burst",
        hosts=2,
        a=owns(),
        c=owns(),
        reserved=OVERFLOWS,
        policy="static",
    )
    assert out.starts("a1", "a2", "b1") == [0, 60, 600]


@pytest.mark.parametrize(("order", "starts"), [("fifo", [60, 120]), ("sjf", [60, 1])])
def test_static_lets_nothing_pass_the_head_of_its_line(order, starts):
    out = play(
        """half a reserved gpus: 4
        whole a reserved at: 1m
        small a reserved gpus: 1, at: 1m, runtime: 9m""",
        a=owns(),
        policy="static",
        order=order,
    )
    assert out.starts("whole", "small") == starts


def test_quota_lends_to_any_borrower_and_is_late_for_it():
    out = play(
        "b1 b burst \n a1 a reserved at: 10m", a=owns(), burst="preemption: {notice: 20m}", policy="quota"
    )
    assert (out.starts("b1", "a1"), [each.job for each in out.broken]) == ([0, 30], ["a1"])
    assert out.bills["a"] == "156.00"


def test_quota_is_a_fair_rival_and_keeps_reserved_gpus_from_runs_that_cannot_leave():
    out = play("c1 c fixed \n a1 a reserved at: 10m", a=owns(), policy="quota")
    assert (out.starts("a1"), out.broken) == ([10], ())


@pytest.mark.parametrize("policy", ["static", "quota"])
def test_the_baselines_keep_to_topology_and_maintenance(policy):
    out = play(
        "gang c fixed workers: 2, at: 1m",
        hosts=['name: "h[1-2]", topology: {rack: r1}', "name: h3, topology: {rack: r2}"],
        pool="maintenance: [{hosts: [h1], until: 1h}]",
        fixed="topology: {within: rack}",
        policy=policy,
    )
    assert (out.starts("gang"), out.hosts("gang")) == ([60], [{"h1": 8, "h2": 8}])


@pytest.mark.parametrize("policy", ["static", "quota"])
def test_under_the_baselines_too_a_higher_class_preempts_a_lower(policy):
    assert play("b1 b burst \n top c high at: 1m", policy=policy).starts("top") == [3]


def test_shares_follow_weights_among_jobs_that_are_not_alike():
    out = play(many(30, "a# a burst limit: 2h \n b# b burst limit: 3h"), a="weight: 3", top="end: 20h")
    assert out.score.tenants["a"].held_gpu_ms / out.score.held_gpu_ms == pytest.approx(0.75, abs=0.06)


def test_shares_follow_weights_among_overflow_jobs():
    out = play(
        many(200, "a# a reserved \n b# b reserved"),
        hosts=6,
        a=f"{owns('until: 30h')}, weight: 3",
        b=owns("until: 30h"),
        reserved=OVERFLOWS,
        top="end: 20h",
    )
    borrowed = [job.spec.tenant for job in out.jobs.values() if job.runs and not job.runs[0].reservation]
    assert borrowed.count("a") / len(borrowed) == pytest.approx(0.75, abs=0.06)


def test_among_jobs_of_one_shape_a_shorter_limit_still_passes():
    out = play(
        """long b fixed limit: 3h
        longer b fixed limit: 4h
        short b fixed limit: 1h""",
        a=owns("from: 2h, until: 3h"),
    )
    assert out.starts("short", "long") == [0, 180]
