"""GPUs on a fabric as capacity. Moving one takes 30 s + 30 s, and its new host a minute more."""

import pytest

from tests.rehearsal.scenes import check, fabric, many, owns, play

ON_H1, ON_H2 = "require: {at: h1}", "require: {at: h2}"


def test_a_gpu_is_used_where_it_is_even_if_another_host_is_cheaper():
    site = fabric()
    site["hosts"] = ["name: h1, gpus: 0, cost: 9", "name: h2, gpus: 0, cost: 1"]
    out = play("j a fixed gpus: 1", **site)
    assert (out.hosts("j"), out.starts("j"), out.effects) == ([{"h1": 1}], [0], [])


def test_a_move_is_preferred_to_a_preemption():
    out = play(
        f"b1 b burst gpus: 1, {ON_H2} \n top a high gpus: 1, at: 9m, {ON_H2}", **fabric(gpus=["h1", "h2"])
    )
    assert (out.notices(), out.starts("top")) == ({}, [11])


def test_a_gpu_that_is_free_on_the_fabric_is_taken_before_one_that_must_be_detached():
    out = play(f"j a fixed gpus: 1, {ON_H2}", **fabric(gpus=["h1", None]))
    assert (out.effects, out.starts("j")) == ([("attach", "h2", "applied")], [1.5])


def test_gpus_are_gathered_on_the_host_that_has_most():
    out = play("j a fixed gpus: 4", **fabric(hosts=3, gpus=["h1", "h2", "h2", "h3"], slots=4))
    assert (out.hosts("j"), out.starts("j"), len(out.effects)) == ([{"h2": 4}], [3], 4)
    sent = [out.minutes(each.sent[0]) for each in out.statement.effects]
    assert sent == [0, 0.5, 1, 1.5]


def test_a_gang_of_small_workers_stays_where_its_gpus_are():
    out = play("j a fixed workers: 3, gpus: 1", **fabric(hosts=3, gpus=["h1", "h2", "h3"], slots=4))
    assert (out.starts("j"), out.effects) == ([0], [])


def test_fixed_and_pooled_gpus_make_up_one_worker():
    site = fabric()
    site["hosts"] = ["name: h1, gpus: 0", "name: h2, gpus: 2"]
    out = play("j a fixed gpus: 3", **site)
    assert (out.hosts("j"), out.starts("j")) == ([{"h2": 3}], [2])


def test_a_worker_larger_than_the_slots_is_refused():
    out = play("j a fixed gpus: 3", **fabric(gpus=["h1", "h1", "h2"]))
    assert (out.jobs["j"].state, out.jobs["j"].excluded[0].layer) == ("refused", "hardware")


def test_a_gpu_is_not_sent_home_between_jobs():
    out = play(many(3, f"j# a fixed gpus: 1, at: #0m, runtime: 5m, {ON_H2}"), **fabric())
    assert (len(out.effects), out.starts("j1", "j2", "j3")) == (2, [12, 20, 30])


def test_two_hosts_that_each_need_a_gpu_do_not_shuttle_one():
    turns = many(4, f"x# a fixed gpus: 1, at: #h, runtime: 9m, {ON_H1}")
    turns += many(4, f"y# a fixed gpus: 1, at: #h30m, runtime: 9m, {ON_H2}")
    assert len(play(turns, **fabric(gpus=["h1", "h1"])).effects) == 2


def test_a_gpu_on_its_way_is_not_turned_back_for_an_equal():
    out = play(f"x a fixed gpus: 1, {ON_H2} \n y b fixed gpus: 1, at: 10s, {ON_H1}", **fabric())
    assert (out.starts("x", "y"), len(out.effects)) == ([2, 64], 4)


def test_a_move_is_not_billed():
    assert play(f"j a fixed gpus: 1, {ON_H2}", **fabric()).bills["a"] == "3.00"


@pytest.mark.parametrize(("within", "start"), [("4m", 14), ("239s", None)])
def test_move_time_counts_in_an_unreserved_start_promise(within, start):
    out = play(
        f"b1 b burst gpus: 1, {ON_H1} \n p a prompt gpus: 1, at: 10m, {ON_H2}",
        prompt=f"start: {{within: {within}}}",
        **fabric(),
    )
    assert (out.starts("p"), bool(out.notices()), out.broken) == ([start], bool(start), ())


def test_promises_share_the_fabrics_time():
    out = play(
        many(3, f"p# a prompt gpus: 1, {ON_H2}"),
        prompt="start: {within: 3m}",
        **fabric(gpus=["h1"] * 3, slots=3),
    )
    assert (out.starts("p1", "p2", "p3"), out.broken) == ([2, 3, None], ())


def test_a_reservation_of_pooled_gpus_gathers_them_in_time():
    site = {"a": owns(f"gpus: 2, {ON_H2}"), **fabric(gpus=["h1", "h1"])}
    out = play("a1 a reserved gpus: 2, at: 10m", **site)
    assert (check(**site).passed, out.hosts("a1"), out.broken) == (True, [{"h2": 2}], ())
    assert out.starts("a1")[0] <= 13


def test_pooled_gpus_that_are_reserved_are_not_for_a_run_that_cannot_leave():
    out = play(f"c1 c fixed gpus: 1, {ON_H1}", a=owns(f"gpus: 1, {ON_H2}"), **fabric())
    assert out.starts("c1")[0] > 590


@pytest.mark.parametrize(("notice", "lent"), [("3m", True), ("181s", False)])
def test_move_time_counts_in_safe_lending(notice, lent):
    out = play(
        f"b1 b burst gpus: 1, {ON_H1} \n a1 a reserved gpus: 1, at: 10m",
        a=owns(f"gpus: 1, {ON_H2}"),
        burst=f"preemption: {{notice: {notice}}}",
        **fabric(),
    )
    assert (out.starts("b1") == [0], out.broken) == (lent, ())


def test_a_loan_that_needs_no_move_is_not_charged_for_one():
    out = play(
        f"b1 b burst gpus: 1, {ON_H1} \n a1 a reserved gpus: 1, at: 10m",
        a=owns("gpus: 1"),
        burst="preemption: {notice: 4m}",
        **fabric(),
    )
    assert out.starts("b1", "a1") == [0, 14]


@pytest.mark.parametrize(("within", "passed"), [("2m", True), ("119s", False)])
def test_move_time_counts_in_check(within, passed):
    site = {"a": owns(f"gpus: 1, {ON_H2}"), "reserved": f"start: {{within: {within}}}", **fabric()}
    assert check(**site).passed is passed


def test_a_reservation_with_no_time_for_a_move_keeps_its_gpu_where_it_is():
    site = {"a": owns("gpus: 1"), "reserved": "start: {within: 0s}", **fabric()}
    out = play(f"b1 b burst gpus: 1, {ON_H2} \n a1 a reserved gpus: 1, at: 10m", **site)
    assert (check(**site).passed, out.starts("a1"), out.broken) == (True, [10], ())


def test_check_counts_a_pooled_gpu_once():
    assert not check(a=owns(f"gpus: 1, {ON_H1}"), b=owns(f"gpus: 1, {ON_H2}"), **fabric()).passed


def test_one_pooled_gpu_serves_windows_on_two_hosts_in_turn():
    site = {"a": owns(f"gpus: 1, {ON_H1}, until: 1h"), "b": owns(f"gpus: 1, {ON_H2}, from: 1h"), **fabric()}
    out = play("a1 a reserved gpus: 1 \n b1 b reserved gpus: 1, at: 1h", **site)
    assert (check(**site).passed, out.starts("a1", "b1")) == (True, [0, 62])


def test_check_does_not_count_on_a_qualification_that_expires_within_the_window():
    site = {"a": owns(f"gpus: 1, {ON_H2}"), **fabric(qualified="evidence: qualified, until: 1h")}
    assert not (check(**site).passed and play("a1 a reserved gpus: 1, at: 2h", **site).broken)


def test_an_unreserved_promise_does_not_count_on_a_qualification_that_is_about_to_expire():
    out = play(
        f"b1 b burst gpus: 1, {ON_H1} \n p a prompt gpus: 1, at: 10m, {ON_H2}",
        **fabric(qualified="evidence: qualified, until: 11m"),
    )
    assert (out.jobs["p"].state, out.notices()) == ("refused", {})


def test_a_host_in_maintenance_gives_up_or_keeps_its_gpu_without_breaking_a_promise():
    site = {"a": owns("gpus: 1"), **fabric(pool="maintenance: [{hosts: [h1], from: 1h, until: 3h}]")}
    out = play("a1 a reserved gpus: 1, at: 2h", **site)
    assert (check(**site).passed, out.hosts("a1"), out.broken) == (True, [{"h2": 1}], ())
