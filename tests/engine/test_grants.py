"""The engine itself, shown what no simulated host would show it."""

import pytest
from msgspec.structs import replace

from tenure.engine import messages as m
from tenure.engine.engine import Engine
from tenure.engine.stages import IllegalTransitionError, Stage
from tenure.engine.state import State
from tenure.model import events as e
from tenure.model.scenario import Resolve
from tests.rehearsal.scenes import fabric, scenario


class Leader:
    """An engine that has been sent one job."""

    def __init__(self, job="j a fixed", **site):
        self.scenario, self.ledger = scenario(job, **site), []
        self.now = self.scenario.start
        self.take_over()
        self.step(m.Submitted(self.scenario.jobs[0].job))

    def take_over(self):
        pool, contract = self.scenario.pool, self.scenario.contract
        self.engine = Engine(State(pool, contract, self.ledger), self.now)

    def step(self, *seen):
        events, self.commands = self.engine.step(self.now, seen)
        self.ledger += events
        return [type(event) for event in events]

    def asked(self, kind):
        return [each for each in self.commands if isinstance(each, kind)]

    def show(self, at="h1", *, busy=False, look=None):
        """Answers the last look: both views have the GPU on this host."""
        seen = frozenset({"gpu0"})
        hosts = dict.fromkeys(("h1", "h2"), m.HostView(frozenset(), frozenset(), frozenset()))
        hosts |= {at: m.HostView(seen, seen if busy else frozenset(), seen)} if at else {}
        return self.step(
            m.FabricView("f1", look or self.asked(m.Look)[0].look, {"gpu0": at}, hosts, {}, False)
        )


@pytest.fixture
def mover():
    return Leader("j a fixed gpus: 1, require: {at: h2}", **fabric())


@pytest.mark.parametrize("how", ["replayed", "gpus", "class", "expiry", "job", "expired", "stale epoch"])
def test_grant_replayed_altered_or_expired(how):
    leader = Leader(hosts=2)
    grant = leader.asked(m.Place)[0].grant
    altered = {"gpus": {"gpus": {"h2": ("h2/0",)}}, "class": {"service_class": "burst"}}
    altered |= {"expiry": {"expires": grant.expires + 1}, "job": {"job": "other"}}
    if how == "replayed":
        assert e.RunStarted in leader.step(m.Placed(grant))
    elif how == "expired":
        leader.now = grant.expires + 1
    elif how == "stale epoch":
        leader.take_over()
        leader.step()
    recorded = leader.step(m.Placed(replace(grant, **altered.get(how, {}))))
    assert (e.ActionRefused in recorded, e.RunStarted in recorded) == (True, False)


def test_a_grant_of_an_earlier_run_cannot_start_the_next():
    leader = Leader()
    first = leader.asked(m.Place)[0].grant
    leader.step(m.Placed(first))
    leader.step(m.Exited("j", killed_by="hardware"))
    assert leader.step(m.Placed(first)) == [e.ActionRefused]
    assert leader.commands == [m.Remove("j", first.grant)]


def test_a_gang_that_misses_its_deadline_is_removed_whole_and_never_ran():
    leader = Leader("j a fixed workers: 2", hosts=2)
    grant = leader.asked(m.Place)[0].grant
    leader.now = leader.engine.next_wake()
    recorded = leader.step()
    assert (recorded[0], e.RunStarted in recorded) == (e.GrantVoided, False)
    assert leader.commands[0] == m.Remove("j", grant.grant)


def test_a_placement_seen_after_its_prerequisite_was_lost_starts_no_run():
    leader = Leader(pool="prerequisites: [{name: attested}]")
    grant = leader.asked(m.Place)[0].grant
    assert e.GrantVoided in leader.step(m.PrerequisiteSeen("attested", e.Standing.UNVERIFIABLE))
    assert leader.step(m.Placed(grant)) == [e.ActionRefused]


@pytest.mark.parametrize(
    "event",
    [
        e.JobAdmitted(0, "j"),
        e.GpusReassigned(0, "j", ()),
        e.HostsReady(0, "j"),
        e.RunEnded(0, "j", e.Ending.FINISHED),
        e.JobJudged(0, "j", "accepted", "check"),
        e.JobDropped(0, "j", "expired"),
    ],
    ids=lambda event: type(event).__name__,
)
def test_an_illegal_transition_changes_nothing(event):
    leader = Leader()
    grant = leader.asked(m.Place)[0].grant
    with pytest.raises(IllegalTransitionError):
        leader.engine.state.apply(event)
    assert leader.engine.state.jobs["j"].stage is Stage.READY
    assert leader.step(m.Placed(grant)) == [e.RunStarted]


def test_no_stage_is_inferred_from_news_of_a_later_one():
    leader = Leader()
    assert (
        leader.step(m.Reported("j", e.Step.DONE), m.Exited("j", "accepted"), m.Judged("j", "accepted", "x"))
        == []
    )


def test_idleness_is_checked_again_just_before_the_detach(mover):
    mover.show(busy=True)
    assert not mover.asked(m.Send)
    mover.now = mover.engine.next_wake()
    mover.step()
    assert e.EffectIntended in mover.show()
    assert [each.effect.kind for each in mover.asked(m.Send)] == ["detach"]


def test_a_view_that_is_too_old_permits_no_effect(mover):
    mover.now += 31_000
    assert e.EffectIntended not in mover.show()


def test_a_view_from_before_the_call_cannot_settle_it(mover):
    old = mover.asked(m.Look)[0].look
    mover.show()
    mover.step(m.Replied(1, "refused"))
    assert e.EffectSettled not in mover.show(look=old)


def test_a_reply_alone_settles_nothing_and_neither_does_time(mover):
    mover.show()
    assert e.EffectSettled not in mover.step(m.Replied(1, "done"))
    mover.now += 86_400_000
    recorded = mover.step() + mover.show()
    assert (e.EffectUnknown in recorded, e.EffectSettled in recorded, mover.asked(m.Send)) == (
        True,
        False,
        [],
    )


@pytest.mark.parametrize(("approver", "fence"), [("ada", "restarted"), (" Ada", "restarted"), ("bo", " ")])
def test_a_resolution_needs_a_second_person_and_a_fence(mover, approver, fence):
    mover.show()
    mover.step(m.Replied(1, "lost"))
    mover.show()
    refused = mover.step(Resolve(at=mover.now, gpu="gpu0", by="ada", approver=approver, fence=fence))
    assert (refused, e.EffectSettled in mover.show()) == ([e.ActionRefused], False)
