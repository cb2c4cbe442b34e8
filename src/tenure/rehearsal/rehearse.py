"""A whole rehearsal: the world makes events, and accounting and anybody else who asked read them."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from msgspec.structs import replace

from tenure.accounting import Accountant
from tenure.model.errors import InputError, Problem
from tenure.model.events import Event
from tenure.model.scenario import Scenario
from tenure.model.statement import Statement
from tenure.model.time import Instant
from tenure.rehearsal.failures import FailureRate, random_faults
from tenure.rehearsal.world import World

PolicyName = Literal["contract", "static", "quota"]
Order = Literal["fifo", "sjf"]


def rehearse(
    scenario: Scenario,
    policy: PolicyName = "contract",
    *,
    order: Order = "fifo",
    seed: int | None = None,
    failures: FailureRate | None = None,
    on_event: Callable[[Event], object] | None = None,
    on_arrivals: Callable[[int], None] | None = None,
    keep_jobs: bool = True,
) -> Statement:
    """Runs a scenario in a simulated world, and says what it came to.

    With a `seed`, hosts and GPUs also fail at random, at the rate of `failures`. Events are not kept:
    `on_event` is handed each in turn. Without `keep_jobs` the statement has totals only, and memory stays
    small.
    """
    refuse_drafts(scenario)
    if policy not in get_args(PolicyName) or order not in get_args(Order):
        raise InputError(Problem(f"no policy {policy} with order {order}", "See `tenure rehearse --help`."))
    if order == "sjf" and policy != "static":
        raise InputError(Problem("only the static policy is told runtimes", "Use sjf with --policy static."))
    if seed is not None:
        struck = random_faults(scenario, seed, failures or FailureRate(), _horizon(scenario))
        scenario = replace(scenario, faults=scenario.faults + struck)
    accountant = Accountant(scenario.pool, scenario.contract, keep=keep_jobs)
    record = accountant.record

    def store(events: list[Event]) -> None:
        for event in events:
            record(event)
            if on_event:
                on_event(event)

    with fewer_collections():
        world = World(scenario, store, policy=policy, shortest_first=order == "sjf")
        if on_arrivals:
            world.on_arrival = on_arrivals
        world.close()
        return accountant.statement()


def refuse_drafts(scenario: Scenario) -> None:
    classes = scenario.contract.classes.values()
    if unstated := [f"classes.{each.name}.{clause}" for each in classes for clause in each.unstated]:
        raise InputError(Problem("the contract is a draft", f"Fill in {', '.join(unstated)}."))


def _horizon(scenario: Scenario) -> Instant:
    """Random faults strike until the last job would end if none ever waited."""
    ends = (each.at + each.application.runtime for each in scenario.jobs)
    return max(ends, default=scenario.start) if scenario.end is None else scenario.end


@contextmanager
def fewer_collections() -> Iterator[None]:
    """A rehearsal makes millions of records and almost no cycles, so most collections would find nothing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
