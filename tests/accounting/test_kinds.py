import pytest

from tenure.model import events as e
from tenure.model.time import MINUTE
from tests.accounting.streams import Stream, contract, credits, minutes, window

MEASURED = e.Provenance.MEASURED


def test_every_second_of_an_interrupted_job_has_one_kind():
    stream = Stream().submit(0, "j").start(0, "j", startup=2).checkpoint(30, 31, "j")
    stream.warn(48, "j", 50).kill(50, "j").start(60, "j", startup=3).finish(90, "j")
    statement = stream.statement()
    assert minutes(statement) == {"startup": 2, "useful": 55, "checkpoint": 1, "lost": 19, "restart": 3}
    spans = [
        (span.kind, span.start // MINUTE, span.end // MINUTE) for span in statement.jobs[0].runs[0].spans
    ]
    assert spans == [("startup", 0, 2), ("useful", 2, 30), ("checkpoint", 30, 31), ("lost", 31, 50)]


def test_a_half_written_checkpoint_is_lost_with_the_work_before_it():
    stream = Stream().submit(0, "j").start(0, "j").add(e.Progress, 10, "j", e.Step.CHECKPOINTING)
    assert minutes(stream.end(11, "j", "fault").statement()) == {"lost": 11}


def test_an_abandoned_checkpoint_is_not_counted_as_one():
    stream = Stream().submit(0, "j").start(0, "j").add(e.Progress, 10, "j", e.Step.CHECKPOINTING)
    stream.add(e.Progress, 12, "j", e.Step.WORKING).checkpoint(20, 21, "j").finish(30, "j")
    assert minutes(stream.statement()) == {"useful": 29, "checkpoint": 1}


@pytest.mark.parametrize("ended", ["expired", "cancelled"])
def test_a_run_that_ends_its_job_early_loses_its_unsaved_work(ended):
    statement = Stream().submit(0, "j").start(0, "j").end(10, "j", ended).statement()
    assert (minutes(statement), statement.jobs[0].state) == ({"lost": 10}, ended)


def test_a_silent_run_is_starting_in_a_rehearsal_and_unreported_on_a_real_pool():
    def silent(provenance):
        return minutes(
            Stream(provenance=provenance).submit(0, "j").place(0, "j").end(5, "j", "fault").statement()
        )

    assert silent(e.Provenance.SIMULATED) == {"startup": 5}
    assert silent(MEASURED) == {"unreported": 5}


def test_a_silent_run_that_reaches_its_own_end_is_useful():
    stream = Stream(provenance=MEASURED).submit(0, "j").place(0, "j").finish(5, "j")
    assert minutes(stream.statement()) == {"useful": 5}


def test_a_suspension_is_unreported():
    stream = Stream(provenance=MEASURED).submit(0, "j").start(0, "j").checkpoint(6, 7, "j")
    stream.end(10, "j", "finished", suspended=4 * MINUTE)
    assert minutes(stream.statement()) == {"useful": 5, "checkpoint": 1, "unreported": 4}


def test_unsaved_work_at_the_close_is_not_yet_useful_or_lost():
    statement = Stream().submit(0, "j").start(0, "j").checkpoint(30, 31, "j").statement(close=40)
    assert minutes(statement) == {"useful": 30, "checkpoint": 1, "unreported": 9}
    assert (statement.jobs[0].state, statement.jobs[0].runs[0].end) == ("running", None)


def test_all_of_a_services_time_after_startup_is_useful():
    stream = Stream().submit(0, "api", kind="service").start(0, "api", startup=1).checkpoint(5, 6, "api")
    stream.end(10, "api", "fault").start(20, "api", startup=1).end(30, "api", "finished")
    statement = stream.statement()
    assert minutes(statement) == {"startup": 1, "useful": 18, "restart": 1}
    assert statement.jobs[0].state == "finished"


def promoted(startup=0):
    stream = Stream(contract(window())).submit(0, "j", "a", "reserved")
    stream.start(0, "j", service_class="burst", startup=startup)
    return stream.end(30, "j", "promoted").place(30, "j", under="a-1")


def test_work_before_a_promotion_is_saved_by_a_checkpoint_after_it():
    statement = promoted().checkpoint(40, 41, "j").end(45, "j", "fault").statement()
    assert minutes(statement) == {"useful": 40, "checkpoint": 1, "lost": 4}


def test_work_before_a_promotion_is_lost_with_a_fault_after_it_and_credited_at_its_own_price():
    statement = promoted().end(45, "j", "fault").statement()
    assert credits(statement, "a") == [("lost", 30, "billing"), ("lost", 15, "billing")]
    assert [str(line.rate) for line in statement.jobs[0].lines if line.category == "credit"] == ["1.20", "2"]


def test_a_promotion_during_startup_is_no_restart():
    assert minutes(promoted(startup=35).finish(60, "j").statement()) == {"startup": 35, "useful": 25}
