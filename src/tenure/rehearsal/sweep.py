"""One scenario, rehearsed for each value of a key and each seed, across cores."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

from tenure.formats.scenario import load_scenario
from tenure.model.statement import Scorecard
from tenure.rehearsal.failures import FailureRate
from tenure.rehearsal.rehearse import Order, PolicyName, rehearse


@dataclass
class Sweep:
    path: Path
    key: str
    values: list[str]
    seeds: list[int] | list[int | None]
    policy: PolicyName
    order: Order
    failures: FailureRate
    currency: str = field(init=False)

    def __post_init__(self) -> None:
        # Every value is read here first, so that a bad one is named before any work is done.
        for value in self.values:
            self.currency = load_scenario(self.path, overrides={self.key: value}).contract.currency

    def run(self, one_done: Callable[[], None]) -> dict[str, list[Scorecard]]:
        trials = [(value, seed) for value in self.values for seed in self.seeds]
        results: dict[str, list[Scorecard]] = {value: [] for value in self.values}
        workers = min(len(trials), os.cpu_count() or 1)
        with ProcessPoolExecutor(workers, mp_context=get_context("spawn")) as pool:
            for (value, _), scorecard in zip(trials, pool.map(self._trial, trials), strict=True):
                results[value].append(scorecard)
                one_done()
        return results

    def _trial(self, trial: tuple[str, int | None]) -> Scorecard:
        value, seed = trial
        scenario = load_scenario(self.path, overrides={self.key: value})
        return rehearse(
            scenario, self.policy, order=self.order, seed=seed, failures=self.failures, keep_jobs=False
        ).scorecard
