"""Speed on made-up pools: `python benchmarks/allocator.py reclaim|hopeless|scale|growth [JOBS]`."""

import resource
import sys
import time
from array import array

import pools

from tenure import rehearse
from tenure.engine import messages as m
from tenure.engine.engine import Engine
from tenure.engine.state import State
from tenure.model.events import NoticeGiven
from tenure.model.time import HOUR


def _filled(hosts, contract, jobs):
    engine = Engine(State(pools.pool(hosts), contract), 0)
    _, commands = engine.step(0, [m.Submitted(each) for each in jobs])
    engine.step(0, [m.Placed(each.grant) for each in commands])
    assert len(commands) == len(jobs)
    return engine


def _timed_step(make_engine, job, repeats=5):
    """The median time of the one step that takes the job, with the notices that it gave."""
    times = []
    for _ in range(repeats):
        engine, began = make_engine(), time.process_time()
        events, _ = engine.step(HOUR, [m.Submitted(job)])
        times.append(time.process_time() - began)
    return sorted(times)[repeats // 2], sum(isinstance(each, NoticeGiven) for each in events)


def reclaim():
    contract = pools.contract({"owner": 500, "borrower": 0})
    borrowers = [pools.job(f"b{n}", "borrower", "burst", (1,)) for n in range(8000)]
    gang = pools.job("gang", "owner", "reserved", (8,) * 500)
    seconds, notices = _timed_step(lambda: _filled(1000, contract, borrowers), gang)
    return f"Reclaim 500 x 8 GPUs from 8,000 one-GPU jobs on 1,000 hosts: {seconds:.3f} s, {notices} notices"


def hopeless():
    """Seven GPUs of each host could be taken, and one cannot, so no host can be cleared."""
    contract = pools.contract({"a": 0}, (pools.BURST, pools.FIXED, pools.URGENT))
    jobs = [pools.job(f"j{n}", "a", "burst" if n % 8 else "fixed", (1,)) for n in range(800)]
    gang = pools.job("gang", "a", "urgent", (8,) * 10)
    seconds, notices = _timed_step(lambda: _filled(100, contract, jobs), gang)
    return f"A reclaim that cannot succeed, 100 full hosts: {seconds * 1000:.1f} ms, {notices} notices"


def _run(hosts, tenants, jobs):
    scenario, steps, step = pools.busy(hosts, tenants, jobs), array("f"), Engine.step

    def timed(*arguments):
        began = time.perf_counter()
        result = step(*arguments)
        steps.append(time.perf_counter() - began)
        return result

    Engine.step, began = timed, time.process_time()
    try:
        score = rehearse(scenario, keep_jobs=False).scorecard
    finally:
        Engine.step = step
    return time.process_time() - began, score, sorted(steps)


def scale(jobs=1_000_000):
    seconds, score, steps = _run(12_500, 1000, jobs)
    return (
        f"12,500 hosts x 8 GPUs, 1,000 tenants, {jobs:,} jobs: {seconds:.0f} s; "
        f"99% of {len(steps):,} decisions within {steps[len(steps) * 99 // 100] * 1000:.2f} ms, "
        f"the longest {steps[-1] * 1000:.0f} ms; {score.waited:,} jobs waited, "
        f"{score.preemptions:,} preemptions, {score.start_promises.broken} late starts"
    )


def growth(jobs=20_000):
    costs = [_run(1250 * times, 100 * times, jobs * times)[0] / (jobs * times) for times in (1, 10)]
    return (
        f"Cost a job: {costs[0] * 1e6:.0f} us with 1,250 hosts and {jobs:,} jobs, "
        f"{costs[1] * 1e6:.0f} us with ten times both; {costs[1] / costs[0]:.2f} times"
    )


if __name__ == "__main__":
    result = {f.__name__: f for f in (reclaim, hopeless, scale, growth)}[sys.argv[1]](*map(int, sys.argv[2:]))
    print(f"{result}; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")
