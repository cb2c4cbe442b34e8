"""A drill from end to end, and the same again after a crash: jobs, clean-up, packet and report."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tenure.drill import journal as j
from tenure.drill.cleanup import PATIENCE_SECONDS, Cleanup, clean_up
from tenure.drill.conduct import Conductor, Say
from tenure.drill.mapping import KubernetesMapping, SlurmMapping
from tenure.drill.outcome import Outcome, outcome_of
from tenure.drill.plan import STOPPING, Plan
from tenure.drill.stream import DIED
from tenure.drill.targets.protocol import Target, TargetError
from tenure.formats import hostlist
from tenure.formats.spelling import listed
from tenure.formats.writing import write_scenario
from tenure.model.errors import InputError, Problem
from tenure.model.scenario import HostDown
from tenure.model.time import wall_clock
from tenure.report.words import amount


@contextmanager
def reach(plan: Plan, out: Path) -> Iterator[Target]:
    with closing(_target(plan, out)) as target:
        try:
            yield target
        except TargetError as error:
            raise InputError(Problem(f"{plan.mapping.target} cannot be reached: {error}")) from None


def _target(plan: Plan, out: Path) -> Target:
    mapping, orders = plan.mapping, plan.all_orders()
    if isinstance(mapping, SlurmMapping):
        from tenure.drill.targets.slurm import Slurm

        return Slurm(mapping, orders, out)
    if isinstance(mapping, KubernetesMapping):
        from tenure.drill.targets.kubernetes import Kubernetes

        return Kubernetes(mapping, orders, plan.id)
    from tenure.drill.targets.tenure import Tenure

    return Tenure(mapping, orders)


def preflight(plan: Plan, target: Target) -> list[str]:
    """All that can be found out before anything is spent. Returns warnings."""
    scenario, contract, least = plan.scenario, plan.scenario.contract, plan.full_rate() * STOPPING
    if plan.budget is not None and plan.budget <= least:
        cause = f"stopping this drill may itself cost {amount(least, contract.currency)} {contract.currency}"
        raise InputError(Problem(cause, "Raise --budget, or drill fewer GPUs."))
    target.check()
    theirs, ours = target.hosts(), [host.name for host in scenario.pool.hosts]
    if theirs is None:
        return ["The target does not list its hosts, so the pool's names are not checked."]
    missing, more = [name for name in ours if name not in theirs], sorted(set(theirs) - set(ours))
    if missing == ours:
        cause = f"the target has none of the pool's hosts, such as {ours[0]}"
        remedy = f"Its own are {listed(hostlist.ranges(more)) or 'none'}. `tenure survey` drafts a pool."
        raise InputError(Problem(cause, remedy))
    # To a command, a name that is no host's may mean more than one, as ALL does to scontrol.
    if lost := [each.host for each in scenario.faults if isinstance(each, HostDown) and each.host in missing]:
        raise InputError(Problem(f"the target has no host {lost[0]} to fail", "Name its own in the pool."))
    said = [f"The target lacks {listed(hostlist.ranges(missing))}."] if missing else []
    if more:
        said.append(
            f"The target also has {listed(hostlist.ranges(more))}. If the jobs may run there, they may not "
            "collide, and their topology cannot be judged."
        )
    return said


def run_drill(
    plan: Plan, target: Target, out: Path, stop: threading.Event, say: Say
) -> tuple[Outcome, Cleanup]:
    """Setting `stop` makes it partial. Whatever happens, it cleans up."""
    facts = target.place(), target.scheduler, target.resolution, target.emulated()
    with j.new_journal(out, j.Began(wall_clock(), j.VERSION, plan, *facts)) as journal:
        # An earlier drill's packet must not pass for this one's.
        for name in ("evidence.zip", "report.html"):
            (out / name).unlink(missing_ok=True)
        write_scenario(plan.scenario, out / "drilled", comment="One trial of this drill, as it was run.")
        try:
            Conductor(journal, target, stop, say).run()
        finally:
            say("Cleaning up")
            cleanup = clean_up(journal, target)
        return _written(journal, out), cleanup


def clean(out: Path, patience: float = PATIENCE_SECONDS) -> tuple[Outcome, Cleanup]:
    """The packet ends where the journal does. It is written even if the target cannot be reached."""
    with j.old_journal(out) as journal:
        course = journal.course
        if not course.stopped:
            journal.write(j.Stopped(course.looked, DIED))
        try:
            with reach(course.plan, out) as target:
                if (place := target.place()) != course.began.place:
                    cause = f"this drill ran on {course.began.place}, and its mapping now leads to {place}"
                    raise InputError(Problem(cause, "Use the context, address or login node that it had."))
                cleanup = clean_up(journal, target, patience)
        except InputError as error:
            down = (Problem(f"host {host} may still be down") for host in course.down)
            raise InputError([*error.problems, *down]) from None
        finally:
            outcome = _written(journal, out)
        return outcome, cleanup


def _written(journal: j.Journal, out: Path) -> Outcome:
    outcome = outcome_of(journal.course)
    outcome.write(out)
    return outcome
