"""The fault simulator. `python -m tests.simulation.soak [SEEDS] [FIRST]` runs it across cores."""

import sys
import traceback
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.scenarios import sound_scenario, with_faults
from tests.simulation.truth import judge_convergence, run


def simulate(seed):
    world = run(with_faults(sound_scenario(seed, fabric=seed % 4 > 0, most_jobs=36), seed), seed=seed)
    judge_convergence(world)
    world.statement()
    return world


def _failure(seed):
    try:
        simulate(seed)
    except Exception:
        again = f"python -m tests.simulation.soak 1 {seed}"
        return f"Seed {seed} fails. To repeat it: {again}\n{traceback.format_exc()}"
    return None


def main(seeds=20_000, first=0):
    with ProcessPoolExecutor() as pool:
        failures = [each for each in pool.map(_failure, range(first, first + seeds), chunksize=50) if each]
    seeds_failed = ", ".join(each.split()[1] for each in failures) or "none"
    print(
        *failures[:3],
        f"Failing seeds: {seeds_failed}.",
        f"{seeds - len(failures)} of {seeds} seeds pass.",
        sep="\n",
    )
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
