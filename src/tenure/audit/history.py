"""sacct's rows, gathered into jobs within a period."""

from collections.abc import Iterator
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from tenure.audit.remarks import Remarks, jobs_named
from tenure.formats.slurm.allocation import COMMAND, RUN_INSTEAD, Allocation, Resources, State
from tenure.formats.slurm.sacct import Sacct
from tenure.model.errors import InputError, Problem
from tenure.model.time import FOREVER, SECOND, Duration, Instant, format_instant

NO_ACCOUNT: Final = "no-account"
NO_QOS: Final = "normal"

INTERRUPTED: Final = frozenset({State.PREEMPTED, State.REQUEUED, State.NODE_FAIL})

# Slurm makes a requeued job wait for its old credential to expire: 120 s by default, and one more.
_REQUEUE_DELAY: Final = range(120 * SECOND, 123 * SECOND)


class PastRun(Struct, frozen=True, gc=False):
    start: Instant
    end: Instant | None
    state: State
    suspended: Duration
    nodes: tuple[str, ...]
    gpu_type: str | None


class PastJob(Struct, frozen=True, kw_only=True):
    name: str
    ids: tuple[str, ...]
    """What its progress reports may call it."""
    tenant: str
    qos: str
    size: Resources
    wanted_type: str | None
    limit: Duration | None
    submitted: Instant | None
    """None where the history does not say."""
    eligible: Instant | None
    """None while it is held."""
    runs: tuple[PastRun, ...]
    left: tuple[Instant, State] | None
    """When and how it left the line, if it did so while waiting."""

    @property
    def first_seen(self) -> Instant:
        return self.runs[0].start if self.submitted is None else self.submitted

    @property
    def last_seen(self) -> Instant:
        if self.left:
            return self.left[0]
        over = self.runs and self.runs[-1].state not in INTERRUPTED and self.runs[-1].end
        return over or FOREVER


class History(Struct, frozen=True):
    jobs: list[PastJob]
    start: Instant
    end: Instant
    cut: bool
    """Whether the end was chosen, so that what begins at that instant belongs to the next period."""


def gather(sacct: Sacct, since: Instant | None, until: Instant | None, remarks: Remarks) -> History:
    rows_of: dict[str, list[Allocation]] = {}
    for row in sacct.allocations:
        rows_of.setdefault(row.job, []).append(row)
    rows_of = {job: _distinct(rows, sacct.file) if rows[1:] else rows for job, rows in rows_of.items()}
    _warn_of_missing_runs(rows_of, remarks)
    jobs, left_out = [], []
    for rows in rows_of.values():
        for number, life in enumerate(_lives(rows), 1):
            name = life[0].job if number == 1 else f"{life[0].job}#{number}"
            if job := _job(name, life, has_eligible="Eligible" in sacct.headings):
                jobs.append(job)
            else:
                left_out.append(name)
    if left_out:
        remarks.notes.append(f"Left out, with no GPU on record: {jobs_named(left_out)}.")
    jobs.sort(key=lambda job: (job.first_seen, _id_order(job.name)))
    history = _within(jobs, sacct, since, until, remarks)
    _remark_on(history.jobs, sacct, remarks)
    return history


def _ran(row: Allocation) -> bool:
    """A job that is cancelled while it waits gets a Start, but no resources."""
    return row.start is not None and row.allocated is not None and row.state is not State.PENDING


def _id_order(name: str) -> tuple[int, int, str]:
    first = name.split("_")[0].split("+")[0].split("#")[0]
    return int(first), len(name), name


def _distinct(rows: list[Allocation], file: str) -> list[Allocation]:
    """One row a run, in order. Exports of neighbouring periods repeat the runs that straddle them."""
    rows = sorted(rows, key=lambda row: (row.submit or 0, not _ran(row), row.start or 0, row.end or FOREVER))
    distinct = rows[:1]
    for row in rows[1:]:
        last = distinct[-1]
        if not (_ran(last) and _ran(row)):
            if row.submit != last.submit:
                distinct.append(row)
            elif not _ran(last) and row.state is not State.PENDING:
                distinct[-1] = row
        elif _same_run(last, row):
            whole = last if row.state is State.RUNNING and last.state is not State.RUNNING else row
            distinct[-1] = replace(whole, start=last.start)
        elif (last.end or FOREVER) > (row.start or 0):
            remedy = f"If exports were joined, a run is missing or was changed. {RUN_INSTEAD}"
            raise InputError(
                Problem(f"job {row.job} starts again before its last run ends", remedy, file, row.line)
            )
        else:
            distinct.append(row)
    return distinct


def _same_run(earlier: Allocation, later: Allocation) -> bool:
    if (earlier.submit, earlier.nodes) != (later.submit, later.nodes):
        return False
    touches = (earlier.end or FOREVER) >= (later.start or 0)
    return earlier.start == later.start or (touches and earlier.state in (later.state, State.RUNNING))


def _lives(rows: list[Allocation]) -> Iterator[list[Allocation]]:
    """Slurm uses ids again, and a job can be changed while it waits. Either makes it another job here."""

    def identity(row: Allocation) -> tuple[object, ...]:
        size = row.allocated or row.requested
        return row.account, row.qos, size and size.gpus

    life = rows[:1]
    for row in rows[1:]:
        last = life[-1]
        if _ran(last) and last.state in INTERRUPTED and (identity(last) == identity(row) or not _ran(row)):
            life.append(row)
        else:
            yield life
            life = [row]
    yield life


def _job(name: str, rows: list[Allocation], *, has_eligible: bool) -> PastJob | None:
    first, last = rows[0], rows[-1]
    size = first.allocated if _ran(first) else first.requested
    runs = tuple(_run(row) for row in rows if _ran(row))
    if not size or not size.gpus or not (runs or first.submit):
        return None
    submitted = first.submit or first.eligible
    eligible = first.eligible if has_eligible else submitted
    if runs and submitted:
        submitted = min(submitted, runs[0].start)
        eligible = min(eligible or submitted, runs[0].start)
    left = None
    if not _ran(last) and last.state is not State.PENDING:
        ended = (runs[-1].end if runs else submitted) or 0
        left = max(last.end or 0, ended), last.state
    elif _ran(last) and last.state in INTERRUPTED and last.end:
        left = last.end, State.CANCELLED
    return PastJob(
        name=name,
        ids=(first.job,) if first.raw in (None, first.job) else (first.job, first.raw or ""),
        tenant=first.account or NO_ACCOUNT,
        qos=first.qos or NO_QOS,
        size=size,
        wanted_type=first.requested.gpu_type if first.requested else None,
        limit=first.limit,
        submitted=submitted,
        eligible=eligible and max(eligible, submitted or 0),
        runs=runs,
        left=left,
    )


def _run(row: Allocation) -> PastRun:
    start, end = row.start or 0, None if row.state is State.RUNNING else row.end
    suspended = row.suspended
    if suspended is None:
        suspended = max(0, end - start - row.elapsed) if end and row.elapsed is not None else 0
    gpu_type = row.allocated.gpu_type if row.allocated else None
    return PastRun(start, end, row.state, suspended, row.nodes, gpu_type)


def _latest(row: Allocation) -> Instant:
    """The last moment that the row shows to have passed."""
    if row.start and not row.end and _ran(row):
        return row.start + (row.elapsed or 0) + (row.suspended or 0)
    return row.end or row.submit or 0


def _within(
    jobs: list[PastJob], sacct: Sacct, since: Instant | None, until: Instant | None, remarks: Remarks
) -> History:
    if not jobs:
        raise InputError(Problem("shows no GPU job that ran or was submitted", RUN_INSTEAD, sacct.file))
    first, latest = jobs[0].first_seen, max(map(_latest, sacct.allocations))
    start, end = since or first, until or latest
    kept = [
        job
        for job in jobs
        if (since is None or job.last_seen > since or job.first_seen >= since)
        and (until is None or job.first_seen < until)
    ]
    if not kept or start > end:
        cause = (
            f"has no GPU job in that period: it covers {format_instant(first)} to {format_instant(latest)}"
        )
        raise InputError(Problem(cause, "Check --from, --until and --zone.", sacct.file))
    unfinished = [job.name for job in kept if job.last_seen == FOREVER]
    if unfinished and end > latest:
        remarks.warnings.append(
            f"The history shows nothing after {format_instant(latest)}, yet {jobs_named(unfinished)} "
            "counted as running or waiting until --until."
        )
    if earlier := [job.name for job in kept if job.first_seen < start]:
        remarks.notes.append(
            f"Submitted before the period, and counted from its start: {jobs_named(earlier)}."
        )
    return History(kept, start, end, until is not None)


def _remark_on(jobs: list[PastJob], sacct: Sacct, remarks: Remarks) -> None:
    gone = [job.name for job in jobs if job.runs and job.left and job.left[0] == job.runs[-1].end]
    if gone:
        remarks.notes.append(f"Interrupted and not seen again, so shown as cancelled: {jobs_named(gone)}.")
    if parts := [job.name for job in jobs if "#" in job.name]:
        remarks.notes.append(
            f"Counted apart, as an id used again or a job that was changed: {jobs_named(parts)}."
        )
    lacking = {
        "QOS": f"every job is in class {NO_QOS}",
        "NodeList": "hosts are not known",
        "Eligible": "waits count from Submit" if "Submit" in sacct.headings else "waits are not known",
    }
    for heading, consequence in lacking.items():
        if heading not in sacct.headings:
            remarks.warnings.append(f"There is no {heading} column, so {consequence}.")


def _warn_of_missing_runs(rows_of: dict[str, list[Allocation]], remarks: Remarks) -> None:
    """Without --duplicates, sacct shows only a job's last run.

    A requeue resets Submit, so such a job seems to have been submitted after jobs with higher ids.
    """
    suspects, earliest_after = [], FOREVER
    for job in sorted(rows_of, key=_id_order, reverse=True):
        row = rows_of[job][0]
        delay = row.eligible - row.submit if row.eligible and row.submit else 0
        out_of_order = (row.submit or 0) > earliest_after + 2 * SECOND
        if (out_of_order or delay in _REQUEUE_DELAY) if row.restarts is None else row.restarts:
            suspects.append(job)
        earliest_after = min(earliest_after, row.submit or FOREVER)
    if suspects and not any(rows[1:] for rows in rows_of.values()):
        remarks.warnings.append(
            f"--duplicates seems left out: {jobs_named(reversed(suspects))} may have been requeued, yet "
            f"no job has two runs. GPU-hours and preemptions would then be too low. Run: {COMMAND}"
        )
