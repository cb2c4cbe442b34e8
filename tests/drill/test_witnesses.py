"""The probe's word against the scheduler's, with clocks that may be wrong."""

import pytest

from tenure.model.statement import Kind
from tests.drill.conftest import guest, owner, terms
from tests.drill.courses import Told

SKEWS = [{}, {"host": 3600}, {"host": -90, "scheduler": 45}]


def about(outcome):
    return [each.about for each in outcome.stream.disagreements]


def verdict(outcome, promise):
    return getattr(outcome.statement.jobs[0].runs[0], f"{promise}_verdict")


@pytest.mark.parametrize(("start", "expected"), [(20, "kept"), (21, "not_evidenced"), (22, "broken")])
@pytest.mark.parametrize("skews", SKEWS)
def test_a_start_is_not_called_late_inside_the_uncertainty(start, expected, skews):
    told = Told(owner("o", "0s"), **skews).ran("o", start, start + 2, hosts=("n1", "n2"))
    for worker in (0, 1):
        told.said(
            "o", worker=worker, node=f"n{worker + 1}", start=start + 0.3, progress=start + 1, finish=start + 2
        )
    outcome = told.outcome()
    assert (verdict(outcome, "start"), about(outcome)) == (expected, [])


@pytest.mark.parametrize(
    ("killed", "expected", "disagreements"),
    [(20, "kept", []), (19, "kept", []), (13, "broken", ["notice"]), (25, "kept", ["end"])],
)
@pytest.mark.parametrize("skews", SKEWS)
def test_a_notice_is_as_long_as_the_probe_lived_whatever_the_clocks_say(
    killed, expected, disagreements, skews
):
    told = Told(guest("g", "1m"), **skews).ran("g", 0, 20, "PREEMPTED", warned=10, stop_at=20)
    outcome = told.said("g", start=0.3, notice=10.1, progress=killed).outcome()
    assert (verdict(outcome, "preemption"), about(outcome)) == (expected, disagreements)
    assert outcome.statement.scorecard.gpu_ms[Kind.LOST] > 8 * 17_000


@pytest.mark.parametrize(("lived", "expected"), [(10, "kept"), (9, "not_evidenced"), (8, "broken")])
def test_with_no_word_from_the_scheduler_the_probe_alone_times_the_notice(lived, expected):
    told = Told(guest("g", "1m")).ran("g", 0, 10 + lived, "PREEMPTED")
    assert (
        verdict(told.said("g", start=0.3, notice=10, progress=10 + lived).outcome(), "preemption") == expected
    )


def test_a_notice_that_never_arrived_is_none():
    told = Told(guest("g", "1m")).ran("g", 0, 20, "PREEMPTED", warned=10, stop_at=20)
    outcome = told.said("g", start=0.3, progress=19.5).outcome()
    assert outcome.statement.broken[0].cause == "had no notice, of 10s owed"
    assert outcome.stream.disagreements[0].probe == "no warning reached it"


def test_a_notice_that_came_late_counts_from_its_arrival():
    told = Told(guest("g", "1m")).ran("g", 0, 19, "PREEMPTED", warned=10, stop_at=20)
    outcome = told.said("g", start=0.3, notice=18, checkpoint=18.5, exit=18.6).outcome()
    assert (verdict(outcome, "preemption"), about(outcome)) == ("broken", ["notice"])


def test_a_probe_that_left_cannot_say_how_long_it_could_have_stayed():
    told = Told(guest("g", "1m")).ran("g", 0, 12, "REQUEUED")
    assert verdict(told.said("g", start=0.3, notice=10, exit=11).outcome(), "preemption") == "not_evidenced"


def test_records_that_may_have_been_cut_off_break_no_promise():
    told = Told(guest("g", "1m")).ran("g", 0, 20, "PREEMPTED", cut_off=True)
    outcome = told.said("g", start=0.3, progress=5).outcome()
    assert verdict(outcome, "preemption") == "not_evidenced"
    assert "lost with its pod" in outcome.remarks.warnings[0]


def test_a_result_is_accepted_only_from_every_worker():
    told = Told(guest("g", "1s", 2)).ran("g", 0, 2, hosts=("n1", "n2")).said("g", start=0.3, finish=1.3)
    outcome = told.outcome()
    assert (outcome.statement.jobs[0].state, about(outcome)) == ("rejected", ["result"])
    assert (
        told.said("g", worker=1, node="n2", start=0.3, finish=1.3).outcome().statement.jobs[0].state
        == "accepted"
    )


def test_the_placement_that_is_judged_is_the_one_that_the_probes_found():
    told = Told(owner("o", "0s")).ran("o", 0, 2, hosts=("n1", "n2")).said("o", start=0.3, finish=1)
    outcome = told.said("o", worker=1, node="n3", start=0.3, finish=1).outcome()
    assert (verdict(outcome, "topology"), about(outcome)) == ("broken", ["hosts"])


def test_a_start_that_is_only_on_paper_is_late():
    told = Told(owner("o", "0s")).ran("o", 1, 101, hosts=("n1", "n2"))
    for worker in (0, 1):
        told.said("o", worker=worker, node=f"n{worker + 1}", start=99, progress=100, finish=101)
    outcome = told.outcome()
    assert (verdict(outcome, "start"), about(outcome)) == ("broken", ["start"])


def test_a_worker_that_began_long_before_its_gang_is_reported():
    told = Told(guest("g", "1s", 2)).ran("g", 30, 32, hosts=("n1", "n2")).said("g", start=0.3, finish=1.3)
    assert about(told.said("g", worker=1, node="n2", start=30.3, finish=31.3).outcome()) == ["start"]


def test_gpus_that_are_missing_or_shared_are_reported():
    told = Told(guest("a", "5s"), guest("b", "5s")).ran("a", 0, 6).ran("b", 0, 6)
    told.said("a", gpus=tuple(f"GPU-{n}" for n in range(8)), start=0.3, finish=5.3)
    outcome = told.said("b", gpus=("GPU-7",), start=0.3, finish=5.3).outcome()
    assert [each.probe for each in outcome.stream.disagreements] == [
        "it could see 1",
        "a held GPU-7 too, for 5.0s",
    ]


def test_a_host_that_the_pool_lacks_breaks_no_promise():
    outcome = Told(owner("o", "0s")).ran("o", 0, 2, hosts=("n1", "x9")).outcome()
    assert verdict(outcome, "topology") == "not_promised"
    assert any("x9" in each for each in outcome.remarks.warnings)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "measured"), ({"real": False}, "emulated"), ({"emulated": True}, "emulated")],
)
def test_gpus_are_emulated_by_the_probes_finding_or_the_users_word(options, expected):
    told = Told(guest("g", "1s"), **options).ran("g", 0, 2).said("g", start=0.3, finish=1.3)
    assert told.outcome().statement.provenance == expected


def test_a_window_opens_anew_in_each_trial():
    text = terms().replace("gpus: 8}", "gpus: 8, from: 1s, until: 1h}")
    told = Told(owner("o", "2s"), text=text, repeat=2).ran("o", 2, 4, hosts=("n1", "n2"))
    told.trial(10)
    outcome = told.ran("o#2", 12, 14, hosts=("n1", "n2")).outcome()
    assert [job.runs[0].reservation for job in outcome.statement.jobs] == ["owner-1", "owner-1#2"]
    assert (
        sum(line.gpu_ms for line in outcome.statement.invoices[0].lines if line.kind == "reservation")
        == 16 * 13_000
    )


def test_a_drill_that_stopped_before_any_job_was_seen_still_gives_a_packet(tmp_path, tenure):
    Told(guest("g", "1s")).outcome("it was interrupted").write(tmp_path)
    assert "partial: it was interrupted" in tenure("verify", tmp_path).output


def test_a_partial_drill_does_not_say_that_every_promise_was_kept(tmp_path, tenure):
    told = Told(guest("g", "1m"), owner("o", "1s")).ran("g", 0, None, "RUNNING")
    told.outcome("it was interrupted").write(tmp_path)
    page = (tmp_path / "report.html").read_text()
    for said in (page, tenure("verify", tmp_path).output):
        assert ("The drill stopped early, and" in said, "Every promise was kept" in said) == (True, False)
    assert "No job was owed a start" not in page
