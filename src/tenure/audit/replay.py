"""A history as a scenario, to ask what another contract would have done with it."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Final

from msgspec.structs import replace

from tenure.audit.history import PastJob
from tenure.audit.offer import with_reservations
from tenure.audit.remarks import jobs_named
from tenure.audit.slurm import Past, Sources, read_past
from tenure.audit.stream import spec_of
from tenure.formats.importers.assumed import checkpoints
from tenure.formats.importers.imported import Assumption, Imported
from tenure.formats.slurm.allocation import State
from tenure.model.contract import Contract, Preemption, ServiceClass, Start, Topology
from tenure.model.errors import InputError, Problem
from tenure.model.scenario import Application, Checkpointing, Scenario, Submission
from tenure.model.time import FOREVER, MINUTE

_PLACEHOLDER_PRICE: Final = Decimal("1.00")


def import_slurm(sources: Sources, *, checkpoint: bool = True, reserve: bool = False) -> Imported:
    if reserve and sources.contract:
        raise InputError(Problem("--reserve and --contract both give the terms", "Give one."))
    past = read_past(sources)
    checkpointing, saving = checkpoints(saves=checkpoint)
    submissions = {job.name: _submission(job, past, checkpointing) for job in past.history.jobs}
    jobs = tuple(each for each in submissions.values() if each)
    if not jobs:
        raise InputError(Problem("no GPU job ran, so none has a runtime", file=str(sources.sacct)))
    assumptions = [Assumption("history", note.removesuffix(".")) for note in past.remarks.notes]
    if idle := [name for name, each in submissions.items() if not each]:
        assumptions.append(Assumption("left out", f"{jobs_named(idle)}, which never ran and have no runtime"))
    assumptions += [
        Assumption("jobs", "each arrives when it became eligible, with its GPUs spread as in its first run"),
        Assumption("runtimes", "the sum of a job's runs within the period, less any suspension"),
        Assumption("results", "COMPLETED is accepted, and every other end is failed"),
        saving,
        Assumption(
            "not replayed", "node failures, dependencies, priorities, and requests for CPUs and memory"
        ),
    ]
    contract, stated = _stated(past)
    scenario = Scenario(start=past.history.start, pool=past.pool, contract=contract, jobs=jobs)
    if reserve:
        scenario, stated = with_reservations(scenario, past.history.end)
    elif not contract.reservations:
        stated.append(Assumption("reservations", "none, so there is nothing to lend. --reserve drafts some"))
    return Imported(
        source=f"Slurm's history in {sources.sacct.name!r}.",
        scenario=scenario,
        assumptions=(*assumptions, *stated),
        warnings=tuple(past.remarks.warnings),
    )


def _submission(job: PastJob, past: Past, checkpointing: Checkpointing) -> Submission | None:
    start, end = past.history.start, past.history.end
    lengths = (min(run.end or FOREVER, end) - max(run.start, start) - run.suspended for run in job.runs)
    runtime = sum(length for length in lengths if length > 0)
    if not runtime:
        return None
    spec, last = spec_of(job, past.placer), job.runs[-1]
    if spec.limit and runtime > spec.limit and last.state is not State.TIMEOUT:
        spec = replace(spec, limit=None)  # It fitted its limit only in several runs, or by Slurm's grace.
    accepted = last.state is State.COMPLETED and (last.end or FOREVER) <= end
    application = Application(
        runtime=runtime, checkpoint=checkpointing, result="accepted" if accepted else "failed"
    )
    return Submission(max(job.eligible or job.first_seen, start), spec, application)


def _stated(past: Past) -> tuple[Contract, list[Assumption]]:
    """A rehearsal needs every term, so those that are unstated become the least that fits the history."""
    preempted = {
        job.qos for job in past.history.jobs if any(run.state is State.PREEMPTED for run in job.runs)
    }
    classes, assumptions = {}, []
    for name, terms in past.contract.classes.items():
        changes = list(_filled(terms, preempted=name in preempted, others_yield=bool(preempted)))
        classes[name] = replace(terms, **{key: value for key, value, _ in changes})
        if changes:
            assumptions.append(Assumption(f"class {name}", "; ".join(words for _, _, words in changes)))
    return replace(past.contract, classes=classes), assumptions


def _filled(terms: ServiceClass, *, preempted: bool, others_yield: bool) -> Iterator[tuple[str, object, str]]:
    if terms.start is None:
        yield "start", Start(within=None), "best-effort"
    if terms.topology is None:
        yield "topology", Topology(), "on any hosts"
    if terms.preemption is None and preempted:
        yield "preemption", Preemption(notice=2 * MINUTE), "2m notice, as its jobs were preempted"
        yield "sharing", replace(terms.sharing, borrow=True), "borrows"
    elif terms.preemption is None:
        yield "preemption", Preemption(notice=None), "never preempted"
        if others_yield and not terms.priority:
            yield "priority", 1, "outranks the classes that were"
    if terms.billing.price is None:
        price = f"{_PLACEHOLDER_PRICE} a GPU-hour, a placeholder"
        yield "billing", replace(terms.billing, price=_PLACEHOLDER_PRICE), price
