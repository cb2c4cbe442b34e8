"""The fault simulator on 300 seeds, and on bugs planted to show that it would notice. See `make soak`."""

import pytest

from tenure.engine import messages as m
from tenure.engine.authority import Authority
from tenure.engine.effects import Effects
from tenure.engine.engine import Engine
from tenure.model.events import EffectSettled
from tests.simulation.soak import simulate

SEEDS = (*range(300), 7661, 9352)
"""In the last two, two leaders in a row die before they remove what a void grant started."""


@pytest.mark.parametrize("seed", SEEDS)
def test_faults_never_make_the_engine_unsafe_or_stuck(seed):
    assert simulate(seed).events


def retry_on_timeout(monkeypatch):
    def lose_track(self, effect, cause):
        self.outbox.record_change(EffectSettled(self.state.now, effect.intent.effect, "not_applied", cause))

    monkeypatch.setattr(Effects, "lose_track", lose_track)


def take_a_stopped_run_for_gone(monkeypatch):
    step = Engine.step

    def step_and_assume(self, now, observations):
        assumed = [m.Exited(name) for name, job in self.state.jobs.items() if job.stop]
        return step(self, now, [*observations, *assumed])

    monkeypatch.setattr(Engine, "step", step_and_assume)


def fail_open(monkeypatch):
    monkeypatch.setattr(Authority, "_lacking", lambda self: iter(()))


@pytest.mark.parametrize(
    ("plant", "caught_as"),
    [
        (retry_on_timeout, "may still land"),
        (take_a_stopped_run_for_gone, "two owners"),
        (fail_open, "while closed"),
    ],
)
def test_the_simulator_catches_a_planted_bug(monkeypatch, plant, caught_as):
    plant(monkeypatch)

    def complaint(seed):
        try:
            simulate(seed)
        except AssertionError as error:
            return str(error)
        return ""

    assert any(caught_as in complaint(seed) for seed in SEEDS)
