"""Faults that have been reported against other schedulers."""

import json

import pytest

from tenure.model.events import JobWaiting
from tests.rehearsal.scenes import OVERFLOWS, many, owns, play, text

AT_ONCE = "preemption: {notice: 0s}"
RACKS = ("r1", "r2")


def test_1_the_victim_does_not_jump_back_in():
    out = play(
        """small a reserved gpus: 2, runtime: 3h
        low b burst gpus: 4, runtime: 3h
        urgent a high gpus: 4, at: 10m""",
        a=owns("gpus: 2"),
        b=owns("gpus: 2"),
        burst=AT_ONCE,
    )
    assert out.runs("urgent") == [(10, 70, "finished")]
    assert out.runs("low") == [(0, 10, "preempted"), (70, 250, "finished")]


def test_2_equals_do_not_evict_each_other():
    out = play(many(8, "j# a burst gpus: 1"), hosts=["name: h1, gpus: 4"])
    assert [out.runs(job) for job in out.jobs] == [[(0, 60, "finished")]] * 4 + [[(60, 120, "finished")]] * 4


def test_3_no_scattered_victims():
    resident = [
        f"{kind}{host}-{n} a {kind} gpus: 1, runtime: 3h, require: {{at: h{host}}}"
        for host in range(4)
        for n, kind in enumerate(["high"] * 6 + ["burst"] * 2)
    ]
    out = play(
        "\n".join([*resident, "whole a high at: 10m", "one a high gpus: 1, at: 11m"]),
        hosts=[f"name: h{n}, labels: {{at: h{n}}}" for n in range(4)],
        burst=AT_ONCE,
        top="end: 30m",
    )
    assert list(out.notices().values()) == [11]
    assert out.starts("whole", "one") == [None, 11]
    assert next(each for each in out.events(JobWaiting) if each.job == "whole").refusal.reason == "topology"


def test_4_no_more_victims_than_needed():
    out = play(many(8, "b# b burst gpus: 1") + "a1 a reserved gpus: 1, at: 10m", a=owns("gpus: 4"))
    assert (len(out.notices()), out.starts("a1")) == (1, [12])


def test_5_nobody_is_evicted_for_a_gang_that_still_cannot_start():
    out = play(
        "low a burst runtime: 5h \n firm a fixed runtime: 100m \n gang a high workers: 2, at: 10m",
        hosts=2,
        burst=AT_ONCE,
    )
    assert (out.runs("low")[0], out.starts("gang")) == ((0, 100, "preempted"), [100])


def test_6_a_reclaim_clears_one_rack():
    out = play(
        """r1-old b burst gpus: 4, require: {rack: r1}
        r2-old b burst gpus: 4, require: {rack: r2}
        r1-new b burst gpus: 4, require: {rack: r1}, at: 1m
        r2-new b burst gpus: 4, require: {rack: r2}, at: 2m
        a1 a reserved workers: 2, gpus: 4, at: 10m""",
        hosts=[f'name: "{r}h[1-2]", gpus: 4, topology: {{rack: {r}}}, labels: {{rack: {r}}}' for r in RACKS],
        a=owns("blocks: 2, gpus: 4"),
        b=owns("blocks: 2, gpus: 4"),
        reserved="topology: {within: rack}",
    )
    assert (out.notices(), out.starts("a1")) == ({"r2-old": 10, "r2-new": 10}, [12])


def test_7_a_gang_is_not_admitted_on_totals():
    out = play(
        """on1 a fixed gpus: 1, limit: 1h, require: {at: h1}
        on2 a fixed gpus: 1, limit: 1h, require: {at: h2}
        gang a fixed workers: 2, at: 1m
        single a fixed at: 2m, runtime: 30m, limit: 30m""",
        hosts=[f"name: h{n}, labels: {{at: h{n}}}" for n in (1, 2, 3)],
    )
    assert (out.starts("single", "gang"), out.hosts("single")) == ([2, 60], [{"h3": 8}])


@pytest.mark.parametrize(("by", "start"), [("5m", 15), ("forever", None)])
def test_8_nothing_is_freed_before_it_is_free(by, start):
    out = play(
        "x a burst \n y a high at: 10m", burst=AT_ONCE, faults=f"kind: slow_exit, job: x, by: {by}, for: 1h"
    )
    assert out.starts("y") == [start]
    assert start or out.why("y") == "not_seen_gone"


def test_9_a_large_job_does_not_starve():
    small = [f"at{at} a fixed gpus: 1, runtime: 30m, limit: 30m, at: {at}m" for at in range(10, 100, 5)]
    out = play(
        many(8, "old# a fixed gpus: 1, runtime: #0m, limit: #0m") + "\n".join(["large a high at: 5m", *small])
    )
    early = [out.runs(job)[0] for job in out.jobs if job.startswith("at") and out.starts(job) < [80]]
    assert out.starts("large") == [80]
    assert [start for start, _, _ in early] == [10, 20, 30, 40, 40, 50, 50]


def test_10_idle_gpus_are_lent_though_their_owner_has_a_job_waiting():
    out = play(
        "half a reserved gpus: 4 \n whole a reserved \n loan b burst gpus: 4, at: 5m, runtime: 20m", a=owns()
    )
    assert (out.runs("loan"), out.starts("whole")) == ([(5, 25, "finished")], [60])


def test_11_a_protected_bystander_does_not_end_the_search():
    out = play(
        "p c reserved gpus: 2, priority: -9"
        + many(3, "b# b burst gpus: 2")
        + "a1 a reserved gpus: 4, at: 9m",
        a=owns("gpus: 4"),
        c=owns("gpus: 4"),
    )
    assert ([job[0] for job in out.notices()], out.starts("a1")) == (["b", "b"], [11])


@pytest.mark.parametrize(
    ("within", "notices", "starts"), [("30m", {"b1": 25}, [0, 30]), ("15m", {}, [600, 10])]
)
def test_12_a_borrower_has_time_to_make_progress_or_gets_no_loan(within, notices, starts):
    out = play(
        "b1 b burst \n a1 a reserved at: 10m",
        a=owns(),
        reserved=f"start: {{within: {within}}}",
        burst="preemption: {notice: 5m, min_run: 30m}",
    )
    assert out.notices() == notices
    assert out.starts("b1", "a1") == pytest.approx(starts, abs=15 if starts[0] else 0)
    assert not out.broken


def test_13_a_future_window_is_lent_until_it_opens():
    out = play(
        "b1 b burst runtime: 300m \n c1 c fixed runtime: 150m \n a1 a reserved workers: 2, at: 2h",
        hosts=2,
        a=owns("blocks: 2, from: 2h, until: 3h"),
        reserved="start: {within: 0s}",
        burst="preemption: {notice: 10m}",
    )
    assert (out.notices()["b1"], out.runs("b1")[0]) == (110, (0, 120, "preempted"))
    assert out.starts("a1", "c1") == [120, 180]


QUEUE = "held a fixed runtime: 40m, limit: 1h" + many(2, "j# a fixed runtime: 30m, limit: 30m")


@pytest.mark.parametrize(("end", "estimates"), [(10, {"j1": 60, "j2": 90}), (45, {"j2": 70})])
def test_14_a_waiting_job_has_an_estimate_and_names_what_blocks_it(end, estimates):
    out = play(QUEUE, top=f"end: {end}m")
    last = [each for each in out.events(JobWaiting) if out.minutes(each.at) == end]
    assert {each.job: out.minutes(each.estimate) for each in last} == estimates
    assert "j1" in out.jobs["j2"].reason.found
    assert end > 40 or "held" in out.jobs["j1"].reason.found


def test_14_a_quote_estimates_by_limits_and_not_by_runtimes(tenure, tmp_path):
    (tmp_path / "s.yaml").write_text(text(QUEUE))
    ask = ("quote", "job", tmp_path / "s.yaml", "--tenant=a", "--class=fixed", "--gpus=8", "--json")
    estimates = [json.loads(tenure(*ask, "--at", at).stdout)["start"]["estimate"] for at in ("10m", "45m")]
    assert estimates == ["2026-01-01T02:00:00Z", "2026-01-01T01:40:00Z"]


@pytest.mark.parametrize("caps", [True, False])
def test_15_a_mig_slice_counts_for_its_share_of_a_card(caps):
    kind = "fixed" if caps else "reserved"
    out = play(
        many(7, f"a# a {kind} gpus: 1, slice: 1g.10gb") + many(2, f"b# b {kind} gpus: 1, slice: 7g.80gb"),
        hosts=[f"name: h1, gpus: 3, mig: [[{', '.join(['1g.10gb'] * 7)}], [7g.80gb], [7g.80gb]]"],
        a="max_gpus: 1" if caps else owns("gpus: 7, slice: 1g.10gb"),
        b="max_gpus: 1" if caps else owns("gpus: 1, slice: 7g.80gb"),
    )
    assert out.starts(*out.jobs) == [0] * 8 + [60]
    assert out.why("b2") == ("tenant_cap" if caps else "reservation_full")


def test_17_quota_beyond_the_hardware_never_allocates_more_than_there_is():
    out = play(
        "a1 a reserved gpus: 4 \n b1 b reserved gpus: 4",
        hosts=["name: h1, gpus: 4"],
        a=owns("gpus: 2"),
        b=owns("gpus: 2"),
        c=owns("gpus: 4"),
        reserved=OVERFLOWS,
    )
    first, second = out.starts("a1", "b1")
    assert second - first == 60
