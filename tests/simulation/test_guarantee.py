"""The guarantee, over seeded random pools, contracts and jobs. A failing test's name gives its seed."""

from collections import Counter
from functools import cache

import pytest
from msgspec.structs import replace

from tenure import rehearse
from tenure.model import events as e
from tenure.model.device import share
from tenure.model.time import HOUR
from tests.simulation.scenarios import oversold_scenario, sound_scenario
from tests.simulation.truth import judge_convergence, run

SEEDS = range(240)


@cache
def scenario_of(seed):
    return sound_scenario(seed, fabric=seed % 3 == 0)


def events_of(scenario):
    events = []
    rehearse(scenario, on_event=events.append)
    return events


@pytest.mark.parametrize("seed", SEEDS)
def test_where_check_passes_and_nothing_fails_no_promise_is_broken(seed):
    world = run(scenario_of(seed))
    statement = world.statement()
    assert statement.broken == ()
    assert_kinds_add_up(statement)
    assert_limits_hold(world.scenario, world.events)
    judge_convergence(world)


def test_the_scenarios_are_busy_enough_that_counting_gpus_breaks_promises():
    breaking = [seed for seed in range(60) if rehearse(scenario_of(seed), "quota").broken]
    assert len(breaking) >= 10


@pytest.mark.parametrize("policy", ["contract", "static", "quota"])
@pytest.mark.parametrize("seed", range(25))
def test_no_gpu_has_two_holders_even_when_oversold(seed, policy):
    # The world itself refuses a second holder.
    assert_kinds_add_up(run(oversold_scenario(seed, fabric=seed % 3 == 0), policy=policy).statement())


@pytest.mark.parametrize("seed", range(20))
def test_the_same_input_gives_the_same_events(seed):
    assert events_of(scenario_of(seed)) == events_of(sound_scenario(seed, fabric=seed % 3 == 0))


@pytest.mark.parametrize("seed", range(30))
def test_changing_runtimes_changes_no_earlier_decision(seed):
    scenario = scenario_of(seed)
    events = events_of(scenario)
    done = {each.job: each.at for each in events if isinstance(each, e.Progress) and each.step is e.Step.DONE}
    horizon = sorted(done.values())[len(done) // 2]

    def longer(submission):
        if done.get(submission.job.name, horizon) < horizon:
            return submission
        runtime = submission.application.runtime + HOUR
        return replace(submission, application=replace(submission.application, runtime=runtime))

    changed = events_of(replace(scenario, jobs=tuple(map(longer, scenario.jobs))))
    assert [each for each in changed if each.at < horizon] == [each for each in events if each.at < horizon]
    assert changed != events


def assert_kinds_add_up(statement):
    runs = [run for job in statement.jobs for run in job.runs]
    held = sum(sum(run.hosts.values()) * share(run.model) * (run.end - run.start) for run in runs)
    assert sum(statement.scorecard.gpu_ms.values()) == statement.scorecard.held_gpu_ms == held


def assert_limits_hold(scenario, events):
    """Tenants' caps, maintenance, and that runs never take more blocks than were reserved."""
    jobs = {each.job.name: each.job for each in scenario.jobs}
    reservations = {each.name: each for each in scenario.contract.reservations}
    running = {}
    for event in events:
        if isinstance(event, e.RunEnded):
            run = running.pop(event.job)
            for window in scenario.pool.maintenance:
                overlaps = run.at < window.closes and window.opens < event.at
                assert not (overlaps and run.hosts.keys() & window.hosts)
        elif isinstance(event, e.RunStarted):
            running[event.job] = event
            if own := reservations.get(event.reservation):
                used = sum(
                    (Counter(x.hosts) for x in running.values() if x.reservation == own.name), Counter()
                )
                assert sum(-(-gpus // own.gpus) for gpus in used.values()) <= own.blocks
        elif isinstance(event, e.GrantIssued) and not event.reservation and not scenario.pool.fabrics:
            tenant = scenario.contract.tenants[jobs[event.job].tenant]
            sizes = [
                (sum(x.hosts.values()) * share(x.model), x.reservation)
                for x in running.values()
                if jobs[x.job].tenant == tenant.name
            ]
            new = jobs[event.job].gpus * share(event.model)
            if tenant.max_borrowed is not None:
                assert new + sum(size for size, under in sizes if not under) <= tenant.max_borrowed
            # A start that was promised stands, even if reserved runs have reached the cap since.
            if tenant.max_gpus is not None and event.service_class != "urgent":
                assert new + sum(size for size, _ in sizes) <= tenant.max_gpus
