import pytest

from tenure.model import events as e
from tenure.model.contract import Preemption, Start
from tenure.model.refusal import Reason, Refusal
from tenure.model.statement import Tally
from tenure.model.time import MINUTE
from tests.accounting.streams import Stream, burst, contract, credits, reserved, window

FULL = Refusal(Reason.CAPACITY, "pool", "8 GPUs", "0")
MEASURED = e.Provenance.MEASURED


def owner(at=10, **more):
    return Stream(contract(window(**more))).submit(at, "j", "a", "reserved")


def test_a_start_at_the_deadline_is_kept():
    statement = owner().start(15, "j", under="a-1").statement()
    assert statement.scorecard.start_promises == Tally(made=1, kept=1)
    assert statement.jobs[0].runs[0].due == 10 * MINUTE


def test_a_late_start_names_its_cause_and_is_credited_from_the_deadline():
    statement = owner().add(e.JobWaiting, 10, "j", FULL).start(60, "j", under="a-1").statement()
    (broken,) = statement.broken
    assert (broken.promise, broken.at, broken.late, broken.events) == (
        "start",
        15 * MINUTE,
        45 * MINUTE,
        (1, 3),
    )
    assert broken.cause == "started 45m after its deadline (why it waited: too few GPUs are free)"
    assert credits(statement, "a") == [("late", 45, "start.late_credit")]
    assert statement.scorecard.start_promises == Tally(made=1, broken=1)


def test_a_reason_from_before_the_job_fell_due_is_not_given_as_the_cause():
    shut = Refusal(Reason.WINDOW_NOT_OPEN, "tenants.a.reservations", "an open window", "a later one")
    stream = owner(opens=30).add(e.JobWaiting, 10, "j", shut).start(60, "j", under="a-1")
    assert [each.cause for each in stream.statement().broken] == ["started 25m after its deadline"]


def test_a_job_that_still_waits_is_late_for_the_reason_at_the_close():
    (broken,) = owner().add(e.JobWaiting, 60, "j", FULL).statement(60).broken
    assert broken.cause.endswith("(why it waited: too few GPUs are free)")


def test_a_job_is_not_due_while_its_reservation_is_full():
    stream = owner(0).start(0, "j", under="a-1").submit(1, "next", "a", "reserved").finish(60, "j")
    statement = stream.start(64, "next", under="a-1").statement()
    assert statement.jobs[1].runs[0].due == 60 * MINUTE
    assert statement.scorecard.start_promises == Tally(made=2, kept=2)


def test_lateness_ends_when_the_window_closes():
    assert credits(owner(closes=60).statement(close=100), "a") == [("late", 45, "start.late_credit")]


def test_a_deadline_after_the_windows_close_lapses():
    assert owner(58, closes=60).statement(close=100).scorecard.start_promises == Tally()


@pytest.mark.parametrize(("close", "tally"), [(14, Tally()), (15, Tally(made=1, broken=1))])
def test_a_job_that_waits_at_the_close_counts_once_its_deadline_has_come(close, tally):
    statement = owner().statement(close=close)
    assert (statement.scorecard.start_promises, statement.jobs[0].due) == (tally, 10 * MINUTE)


@pytest.mark.parametrize(("at", "tally"), [(15, Tally()), (20, Tally(made=1, broken=1))])
def test_cancelling_excuses_only_a_start_that_is_not_yet_late(at, tally):
    assert owner().add(e.JobDropped, at, "j", "cancelled").statement().scorecard.start_promises == tally


def test_a_faulted_job_falls_due_afresh():
    stream = owner(0).start(0, "j", under="a-1").end(50, "j", "fault").start(58, "j", {"h2": 8}, "a-1")
    assert stream.statement().scorecard.start_promises == Tally(made=2, kept=1, broken=1)


def test_a_promotion_is_no_start():
    stream = owner(0, opens=30).start(0, "j", service_class="burst").end(30, "j", "promoted")
    assert stream.place(30, "j", under="a-1").statement().scorecard.start_promises == Tally()


def unreserved(**more):
    return Stream(contract(burst(start=Start(within=5 * MINUTE)))).submit(0, "j", **more)


def test_without_a_reservation_a_job_is_due_on_submission_and_credited_at_the_price():
    statement = unreserved().start(35, "j").statement()
    assert [str(line.amount) for line in statement.jobs[0].lines] == ["-24/5"]


def test_a_held_job_is_due_and_waits_only_from_its_release():
    scorecard = unreserved(held=True).add(e.JobLinedUp, 60, "j").start(62, "j").statement().scorecard
    assert (scorecard.start_promises, scorecard.mean_wait) == (Tally(made=1, kept=1), 2 * MINUTE)


def test_a_refusal_stands_on_the_scorecard_and_a_late_one_is_a_broken_promise():
    statement = unreserved().add(e.JobRefused, 0, "j", FULL).statement(close=60)
    assert (statement.scorecard.refused, statement.scorecard.start_promises) == (1, Tally())
    assert statement.jobs[0].reason == FULL
    assert unreserved().add(e.JobRefused, 9, "j", FULL).statement().scorecard.start_promises.broken == 1


def test_an_overflow_run_owes_the_topology_of_its_own_class_too():
    stream = Stream().submit(0, "j", "a", "reserved", (8, 8))
    statement = stream.start(0, "j", {"h2": 8, "h3": 8}, service_class="burst").finish(10, "j").statement()
    assert statement.scorecard.placements == Tally(made=1, broken=1)
    assert (statement.broken[0].clause, statement.broken[0].cause) == (
        "classes.reserved.topology",
        "spans more than one rack: r1, r2",
    )


def test_the_same_invalid_placement_is_invalid_each_time():
    stream = Stream()
    for job in ("j", "k"):
        stream.submit(0, job, workers=(1,), model="A100").start(0, job)
    assert [each.job for each in stream.statement().broken] == ["j", "k"]


def running(*terms, **more):
    return Stream(contract(*terms), **more).submit(0, "j").start(0, "j")


def verdict(stream):
    statement = stream.statement()
    return statement.jobs[0].runs[0].preemption_verdict, *(each.cause for each in statement.broken)


def test_a_warned_run_may_leave_early():
    assert verdict(running().warn(10, "j", 12).end(11, "j", "preempted")) == ("kept",)


def test_a_run_that_is_stopped_before_its_notice_ends_was_short_of_it():
    assert verdict(running().warn(10, "j", 12).kill(11, "j")) == ("broken", "had 1m of notice, of 2m owed")


def test_leaving_does_not_make_a_short_notice_good():
    assert verdict(running().warn(10, "j", 11).end(10.5, "j", "preempted"))[0] == "broken"


def test_a_run_is_not_stopped_before_its_minimum():
    stream = running(burst(preemption=Preemption(notice=2 * MINUTE, min_run=30 * MINUTE)))
    assert verdict(stream.warn(10, "j", 12).kill(12, "j")) == (
        "broken",
        "allowed to run for 12m, of 30m owed",
    )


def test_some_runs_may_not_be_preempted_whatever_the_notice():
    never = running(burst(preemption=Preemption(notice=None)))
    assert verdict(never.warn(1, "j", 60).kill(60, "j")) == ("broken", "preempted in a class that never is")
    under = Stream(contract(window(), reserved(preemption=Preemption(notice=0))))
    under.submit(0, "j", "a", "reserved").start(0, "j", under="a-1").warn(1, "j", 60).kill(60, "j")
    assert verdict(under) == ("broken", "preempted under reservation a-1")


def test_a_real_history_that_shows_neither_notice_nor_stop_is_not_evidenced():
    silent = running(provenance=MEASURED).end(10, "j", "preempted")
    assert silent.statement().scorecard.notices == Tally(made=1, not_evidenced=1)
    assert verdict(running(provenance=MEASURED).kill(10, "j")) == ("broken", "had no notice, of 2m owed")
    assert verdict(running().end(10, "j", "preempted"))[0] == "broken"


def test_what_a_draft_leaves_unstated_is_not_promised():
    scorecard = running(burst(start=None, topology=None, preemption=None)).kill(10, "j").statement().scorecard
    assert scorecard.start_promises == scorecard.placements == scorecard.notices == Tally(not_promised=1)
