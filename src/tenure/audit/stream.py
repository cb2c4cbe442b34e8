"""A history as events. Only what it shows is recorded: no stage, notice or progress is made up."""

from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter, itemgetter
from typing import Final

from msgspec.structs import replace

from tenure.audit.hardware import Placer, split_type
from tenure.audit.history import History, PastJob, PastRun
from tenure.audit.testimony import Testimony
from tenure.formats.slurm.allocation import State
from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.time import Instant

ENDINGS: Final = {
    State.COMPLETED: e.Ending.FINISHED,
    State.FAILED: e.Ending.FINISHED,
    State.RESIZING: e.Ending.FINISHED,
    State.TIMEOUT: e.Ending.EXPIRED,
    State.CANCELLED: e.Ending.CANCELLED,
    State.NODE_FAIL: e.Ending.FAULT,
    State.PREEMPTED: e.Ending.PREEMPTED,
    State.REQUEUED: e.Ending.PREEMPTED,
}
CAUSES: Final = {
    State.TIMEOUT: e.Cause.LIMIT,
    State.CANCELLED: e.Cause.CANCELLED,
    State.NODE_FAIL: e.Cause.HARDWARE,
}

# Within an instant: ends, then arrivals, then starts.
_TURNS: Final = {e.JobSubmitted: 1, e.JobLinedUp: 1, e.RunStarted: 2}

Heard = Mapping[tuple[str, int], Testimony]


def spec_of(job: PastJob, placer: Placer) -> Job:
    return Job(
        name=job.name,
        tenant=job.tenant,
        service_class=job.qos,
        workers=placer.workers(job),
        model=placer.wanted_model(job),
        slice=split_type(job.size.gpu_type)[1],
        limit=job.limit or None,
    )


def events_of(history: History, placer: Placer, heard: Heard, provenance: e.Provenance) -> Iterator[e.Event]:
    by_job = (_job_events(job, history.start, placer, heard) for job in history.jobs)
    yield e.Opened(history.start, e.VERSION, provenance, "slurm")
    yield from in_order(by_job, history.end, cut=history.cut)
    yield e.Closed(history.end)


def in_order(by_job: Iterable[Iterable[e.Event]], end: Instant, *, cut: bool = False) -> Iterator[e.Event]:
    """Each job's events, as one stream up to `end`. With `cut`, nothing begins at that instant."""
    ordered: list[tuple[Instant, int, e.Event]] = []
    for events in by_job:
        now, turn = None, 0
        for event in events:
            turn = max(_TURNS.get(type(event), 0), turn if event.at == now else 0)
            now = event.at
            if now > end or (now == end and turn and cut):
                break
            ordered.append((now, turn, event))
    ordered.sort(key=itemgetter(0, 1))
    return map(itemgetter(2), ordered)


def _job_events(job: PastJob, start: Instant, placer: Placer, heard: Heard) -> Iterator[e.Event]:
    """What came before the period is left out, and what goes on into it begins with it."""
    runs = [
        (n, run) for n, run in enumerate(job.runs) if run.end is None or run.end > start or run.start >= start
    ]
    submitted = max(job.first_seen, start)
    held = job.submitted is not None and (job.eligible is None or job.eligible > submitted)
    yield e.JobSubmitted(submitted, spec_of(job, placer), held)
    if held and job.eligible and not (job.left and job.left[0] < job.eligible):
        yield e.JobLinedUp(job.eligible, job.name)
    for number, run in runs:
        hosts = placer.hosts(job, run)
        wait_unknown = number == runs[0][0] and (job.submitted is None or run.start < start)
        placed = e.RunStarted(
            max(run.start, start), job.name, job.qos, None, placer.device(run, hosts), hosts
        )
        yield replace(placed, began=run.start) if wait_unknown else placed
        yield from _run_events(job.name, run, placed.at, heard.get((job.name, number)))
    if job.left:
        at, state = job.left
        yield e.JobDropped(max(at, submitted), job.name, "expired" if state is State.TIMEOUT else "cancelled")


def _run_events(job: str, run: PastRun, start: Instant, testimony: Testimony | None) -> Iterator[e.Event]:
    if testimony:
        yield from _reported(job, run, start, testimony)
    if run.end is None:
        return
    yield e.RunEnded(run.end, job, ENDINGS[run.state], run.suspended)
    if run.state is State.FAILED:
        yield e.JobJudged(run.end, job, "failed", "exit-code")
    elif run.state is State.COMPLETED:
        # A job that saves its work on notice and exits 0 is COMPLETED too.
        unfinished = testimony and not testimony.finished()
        yield e.JobJudged(
            run.end, job, *(("rejected", "progress") if unfinished else ("accepted", "exit-code"))
        )


def _reported(job: str, run: PastRun, start: Instant, testimony: Testimony) -> Iterator[e.Event]:
    said: list[e.Event] = [e.Progress(max(at, start), job, step) for at, step in testimony.steps()]
    notice, cause = testimony.notice(), CAUSES.get(run.state, e.Cause.UNRECORDED)
    warned_earlier = notice is not None and run.start <= notice.at < start
    if notice and not warned_earlier and (stop_at := notice.stop_at or run.end):
        at = max(notice.at, start)
        said.append(e.NoticeGiven(at, job, max(stop_at, at), cause))
    yield from sorted(said, key=attrgetter("at"))
    if warned_earlier:
        return  # The notice lies before the period, so this record cannot judge it.
    # A warned job may requeue itself, which Slurm records just as it does an operator's doing so.
    forced = run.state is State.PREEMPTED or (run.state is State.REQUEUED and not notice)
    if run.end is not None and forced and not (notice and testimony.left_by_itself()):
        yield e.StopOrdered(run.end, job, cause)
