"""A drill's course as events, under the terms as they stood in real time. Accounting does all the judging."""

from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from tenure.audit.history import INTERRUPTED, PastRun
from tenure.audit.remarks import Remarks, jobs_named
from tenure.audit.reservations import under_reservations
from tenure.audit.stream import CAUSES, ENDINGS, in_order
from tenure.audit.testimony import Testimony
from tenure.drill.clocks import Clocks, bound_clocks
from tenure.drill.journal import Course, Trail
from tenure.drill.plan import always_open, in_trial, with_reservations
from tenure.drill.reconcile import LAG, Disagreement, Reconciler, Run, beyond_runs
from tenure.formats.slurm.allocation import State
from tenure.formats.spelling import listed
from tenure.model import events as e
from tenure.model.contract import Contract, Reservation
from tenure.model.device import device_of
from tenure.model.job import Job
from tenure.model.pool import Host, Pool
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import FOREVER, SECOND, Instant
from tenure.terms.eligibility import Site

DIED = "it died, and was cleaned up afterwards"


class Stream(Struct, frozen=True):
    pool: Pool
    contract: Contract
    events: list[e.Event]
    clocks: Clocks
    uncertainty: int
    disagreements: list[Disagreement]


def stream_of(course: Course, remarks: Remarks) -> Stream:
    clocks, start = (
        bound_clocks(course),
        course.trials[0] if course.trials else course.began.at // SECOND * SECOND,
    )
    partial = course.stopped.partial if course.stopped else DIED
    known = {host.name for host in course.plan.scenario.pool.hosts}
    runs: dict[str, list[Run]] = {}
    disagreements: list[Disagreement] = []
    for key, trail in course.trails.items():
        seen = trail.seen.runs if trail.seen else ()
        each = [Reconciler(course, clocks, trail, run, number) for number, run in enumerate(seen, 1)]
        runs[key] = [reconciler.run(known) for reconciler in each]
        disagreements += (found for reconciler in each for found in reconciler.disagreements)
    if silent := [
        course.trails[key].order.job.name for key in runs for run in runs[key] if run.end and not run.heard
    ]:
        remarks.warnings.append(
            f"No record came from a run of {jobs_named(silent)}, so its notice and work are not evidenced."
        )
    used = {host for own in runs.values() for run in own for host in run.hosts}
    pool, contract = _with_strangers(
        course.plan.scenario.pool, _in_real_time(course, start), used - known, remarks
    )
    hosts = {host.name: host for host in pool.hosts}
    by_job = [
        list(_job_events(trail, runs[key], clocks, hosts, start)) for key, trail in course.trails.items()
    ]
    end = max(start, course.looked, *(events[-1].at for events in by_job if events and not partial))
    end = end // SECOND * SECOND if partial else -(-end // SECOND) * SECOND
    faults = [e.HostChanged(max(start, each.at), each.host, each.up) for each in course.faults]
    # Only a window's edge, or the drill's own stop, sets the drill's clock against the scheduler's.
    mixed = partial or any(each.opens > start or each.closes for each in contract.reservations)
    uncertainty = course.began.resolution + LAG + (clocks.scheduler.doubt if mixed else 0)
    events = [
        e.Opened(
            start, e.VERSION, _provenance(course, remarks), course.began.scheduler, uncertainty=uncertainty
        ),
        *in_order([*by_job, faults], end),
        e.Closed(end, partial),
    ]
    placed = list(under_reservations(events, Site(pool, contract)))
    return Stream(pool, contract, placed, clocks, uncertainty, [*disagreements, *beyond_runs(course)])


def _provenance(course: Course, remarks: Remarks) -> e.Provenance:
    found = [
        each.real
        for trail in course.trails.values()
        for each in trail.records.values()
        if each.event == "begin"
    ]
    reasons = {
        f"{found.count(False):,} of {len(found):,} probes found no real GPU": False in found,
        "the scheduler says so": course.began.emulated,
        "--emulated was given": course.plan.emulated,
    }
    if why := [reason for reason, holds in reasons.items() if holds]:
        remarks.notes.append(f"The GPUs were emulated: {why[0]}.")
        return e.Provenance.EMULATED
    if not found:
        remarks.warnings.append("No probe said whether the GPUs are real. If they are not, give --emulated.")
    return e.Provenance.MEASURED


def _in_real_time(course: Course, opened: Instant) -> Contract:
    """A window that is open throughout stays one. Any other opens anew in each trial."""
    scenario, starts = course.plan.scenario, course.trials or [opened]
    held: list[Reservation] = []
    for each in scenario.contract.reservations:
        if always_open(each, scenario):
            held.append(replace(each, opens=starts[0]))
            continue
        for trial, (start, following) in enumerate(zip(starts, [*starts[1:], FOREVER], strict=True)):
            shift = start - scenario.start
            closes = min(following, each.closes + shift if each.closes else FOREVER)
            window = {"opens": max(start, each.opens + shift), "closes": closes if closes < FOREVER else None}
            held.append(replace(each, name=in_trial(each.name, trial), **window))
    return with_reservations(scenario.contract, held)


def _with_strangers(
    pool: Pool, contract: Contract, strangers: set[str], remarks: Remarks
) -> tuple[Pool, Contract]:
    """Nothing is known of a host that the pool lacks, and that must not pass for a broken promise."""
    if not strangers:
        return pool, contract
    remarks.warnings.append(
        f"Jobs ran on hosts that the pool lacks: {listed(sorted(strangers))}. They are taken to be like "
        f"{pool.hosts[0].name}, and no topology is judged. Add them to the pool."
    )
    added = (replace(pool.hosts[0], name=name, topology={}) for name in sorted(strangers))
    classes = {name: replace(terms, topology=None) for name, terms in contract.classes.items()}
    return replace(pool, hosts=(*pool.hosts, *added)), replace(contract, classes=classes)


def _job_events(
    trail: Trail, runs: list[Run], clocks: Clocks, hosts: dict[str, Host], opened: Instant
) -> Iterator[e.Event]:
    """In order of time, whatever rounding has done to the scheduler's."""
    job, seen = trail.order.job, trail.seen
    if trail.refusal is not None:
        yield e.JobSubmitted(trail.intended, job)
        refusal = Refusal(
            Reason.OTHER_SCHEDULER, f"classes.{job.service_class}", "to be taken", trail.refusal
        )
        yield e.JobRefused(trail.intended, job.name, refusal)
        return
    if not seen:
        return
    now = max(opened, seen.submitted - clocks.scheduler.estimate)
    yield e.JobSubmitted(now, job)
    for run, following in zip(runs, [*runs[1:], None], strict=False):
        run.start = max(run.start, now)
        if following:
            run.end = min(run.end or FOREVER, following.start)
            run.state = run.state if run.state in INTERRUPTED else State.REQUEUED
        run.end = run.end and max(run.end, run.start)
        yield e.RunStarted(run.start, job.name, job.service_class, None, _device(job, run, hosts), run.hosts)
        yield from _run_events(job, run)
        now = run.end or now
    if seen.over and (not runs or runs[-1].state in INTERRUPTED):
        left = max(now, seen.left - clocks.scheduler.estimate if seen.left else now)
        yield e.JobDropped(left, job.name, "expired" if seen.expired else "cancelled")


def _device(job: Job, run: Run, hosts: dict[str, Host]) -> str | None:
    models = {hosts[name].model for name in run.hosts}
    model = models.pop() if len(models) == 1 else None
    return device_of(model, job.slice) if model and job.slice else model


def _run_events(job: Job, run: Run) -> Iterator[e.Event]:
    def inside(at: Instant) -> Instant:
        return min(max(at, run.start), run.end or FOREVER)

    testimony = Testimony(PastRun(run.start, run.end, run.state, 0, (), None), run.reports)
    said: list[e.Event] = [e.Progress(at, job.name, step) for at, step in testimony.steps()]
    cause = CAUSES.get(run.state, e.Cause.UNRECORDED)
    if run.notice:
        said.append(
            e.NoticeGiven(inside(run.notice[0]), job.name, max(inside(run.notice[0]), run.notice[1]), cause)
        )
    if run.stopped:
        said.append(e.StopOrdered(inside(run.stopped), job.name, cause))
    yield from sorted(said, key=attrgetter("at"))
    if run.end is None:
        return
    yield e.RunEnded(run.end, job.name, ENDINGS[run.state])
    if ENDINGS[run.state] is e.Ending.FINISHED and job.kind == "batch":
        completed = run.state is State.COMPLETED
        yield e.JobJudged(
            run.end, job.name, "accepted" if run.whole else "rejected" if completed else "failed", "check"
        )
