"""In a live stream a notice counts from its delivery, and a margin is kept for such delays."""

import pytest

from tenure.accounting import account
from tenure.engine import messages as m
from tenure.engine.engine import Engine
from tenure.engine.outbox import Outbox
from tenure.engine.state import State
from tenure.model import events as e
from tenure.model.time import MINUTE, SECOND
from tenure.terms.amendment import NO_CONTRACT, NO_POOL
from tests.rehearsal.scenes import owns, play, scenario


class Live:
    """A borrower has just been given two minutes' notice for the owner."""

    def __init__(self):
        terms = scenario("guest b burst\nowner a reserved", a=owns())
        self.start, outbox = terms.start, Outbox(State(NO_POOL, NO_CONTRACT))
        outbox.state.advance(self.start)
        outbox.record(e.Opened(self.start, e.VERSION, e.Provenance.MEASURED, "contract", live=True))
        outbox.record(e.TermsApplied(self.start, "test", terms.pool, terms.contract))
        self.events, self.engine = outbox.take()[0], Engine(outbox.state, self.start)
        (place,) = self.step(0, m.Submitted(terms.jobs[0].job))
        self.step(0, m.Placed(place.grant))
        assert self.step(0, m.Submitted(terms.jobs[1].job)) == [
            m.Warn("guest", self.start + 2 * MINUTE, 2 * MINUTE)
        ]

    def step(self, after, *news):
        events, commands = self.engine.step(self.start + after, news)
        self.events += events
        return commands

    def verdict(self):
        return account(NO_POOL, NO_CONTRACT, self.events).jobs[0].runs[0].preemption_verdict


def test_a_late_delivery_moves_the_stop_and_keeps_the_promise():
    live = Live()
    live.step(10 * SECOND, m.Warned("guest"))
    assert live.step(2 * MINUTE + 10 * SECOND - 1) == []
    assert live.step(2 * MINUTE + 10 * SECOND) == [m.Stop("guest")]
    live.step(2 * MINUTE + 11 * SECOND, m.Exited("guest"))
    assert live.verdict() == "kept"


def test_a_notice_that_never_arrives_was_not_given():
    live = Live()
    assert live.step(2 * MINUTE + 30 * SECOND - 1) == []
    assert live.step(2 * MINUTE + 30 * SECOND) == [m.Stop("guest")]
    live.step(2 * MINUTE + 31 * SECOND, m.Exited("guest"))
    assert live.verdict() == "broken"


@pytest.mark.parametrize(("margin", "guest_starts"), [("0s", 0), ("2s", 600)])
def test_a_margin_bars_a_loan_that_would_end_on_the_very_deadline(margin, guest_starts):
    outcome = play("guest b burst", a=owns(), burst="preemption: {notice: 5m}", pool=f"margin: {margin}")
    assert outcome.starts("guest") == [guest_starts]
