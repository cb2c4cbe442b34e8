"""Submitting, following, cancelling and judging a job."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from codecs import utf_8_decode
from collections.abc import Collection

import msgspec

from tenure.client import wire
from tenure.drivers.protocol import Driver, Launch
from tenure.engine import messages as m
from tenure.engine.records import JobState
from tenure.engine.stages import Stage
from tenure.ledger import Ledger
from tenure.ledger.rows import WHOLE
from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.scenario import Cancel
from tenure.model.time import FOREVER, Instant
from tenure.service import stored
from tenure.service.calls import Caller, RejectedError
from tenure.service.leader import Leader
from tenure.service.names import tenant_of
from tenure.service.requests import check_admissible, invalid


def no_such_job() -> RejectedError:
    return RejectedError("missing", "no_such_job", "the tenant has no such job")


def check_runnable(leader: Leader, job: Job) -> None:
    """Of one that comes with a command, and not as pods."""
    if leader.cluster:
        raise RejectedError("conflict", "use_kubectl", "this pool's jobs are pods: create them with kubectl")
    check_admissible(leader.records, job)
    if leader.state.site.contract.isolates(job.data):
        cause = f"{job.data} data must be denied all egress, which only a cluster can show"
        raise RejectedError("conflict", "not_isolated", cause)


def submit(leader: Leader, job: Job, launch: Launch) -> wire.JobSummary:
    check_runnable(leader, job)
    leader.step([m.Submitted(job)])
    return wire.JobSummary.model_validate_json(leader.journal.add_job(job.name, launch).summary)


def cancel(leader: Leader, name: str) -> wire.JobSummary:
    if _unfinished(leader, name).stage is Stage.FINISHED:
        raise RejectedError("conflict", "job_is_over", "it has finished, and awaits acceptance")
    leader.step([Cancel(at=leader.state.now, job=name)])
    return _summary(leader, name)


def progress(leader: Leader, pod_uid: str, lines: bytes) -> Instant | None:
    if not (heard := leader.cluster and leader.cluster.driver.hear(pod_uid, lines)):
        raise RejectedError("missing", "no_such_run", "no run has this pod")
    run, reports = heard
    if reports:
        leader.step(reports)
    return run.stop_at


def accept(leader: Leader, who: Caller, name: str, asked: wire.Acceptance) -> wire.JobSummary:
    job = _unfinished(leader, name)
    acceptance = job.own.acceptance
    if acceptance.approver != who.name:
        by = acceptance.approver or ("a check" if acceptance.command else "its exit code")
        raise RejectedError(
            "forbidden", "not_the_approver", f"a result of class {job.own.name} is judged by {by}"
        )
    if job.stage is not Stage.FINISHED:
        raise RejectedError("conflict", "not_finished", "it has no result yet")
    leader.step([m.Judged(name, asked.result, who.name)])
    return _summary(leader, name)


def _unfinished(leader: Leader, name: str) -> JobState:
    if job := leader.state.jobs.get(name):
        return job
    journal = leader.journal
    if any(each.name == name for each in journal.batch.changes) or journal.ledger.job(name):
        raise RejectedError("conflict", "job_is_over", "the job is already over")
    raise no_such_job()


def _summary(leader: Leader, name: str) -> wire.JobSummary:
    return wire.JobSummary.model_validate_json(leader.journal.standing(name).summary)


def as_it_stands(leader: Leader, name: str) -> wire.Job | None:
    """None if it is over, or never was."""
    accountant = leader.records.account(tenant_of(name)).accountant
    accountant.advance(leader.state.now)
    if not (job := accountant.job(name)):
        return None
    return wire.Job.model_validate_json(stored.encode(stored.job_document(job, stored.summary_of(job))))


def as_it_ended(ledger: Ledger, name: str) -> wire.Job:
    if not (row := ledger.job(name)) or not row.record:
        raise no_such_job()
    return wire.Job.model_validate_json(row.record)


def page(
    ledger: Ledger, tenant: str | None, states: Collection[str], after: str | None, limit: int
) -> wire.Page[wire.JobSummary]:
    rows = ledger.jobs(tenant, states, None if after is None else _position(after), limit + 1)
    items = [wire.JobSummary.model_validate_json(row.summary) for row in rows[:limit]]
    last = rows[limit - 1] if rows[limit:] else None
    following = last and urlsafe_b64encode(stored.encode((last.submitted, last.name))).decode()
    return wire.Page[wire.JobSummary](items=items, next=following or None)


def _position(cursor: str) -> tuple[Instant, str]:
    try:
        at, name = msgspec.json.decode(urlsafe_b64decode(cursor), type=tuple[int, str])
    except (ValueError, msgspec.DecodeError):
        at, name = -1, ""
    if not 0 <= at < FOREVER or not name.isprintable():
        raise invalid("after", "it is not the `next` of an earlier page")
    return at, name


def logs(
    ledger: Ledger, driver: Driver, name: str, run: int | None, worker: int, offset: int, limit: int
) -> wire.Log:
    events = [stored.decode_event(row.body) for row in ledger.job_events(WHOLE, name)]
    if not events or not isinstance(submitted := events[0], e.JobSubmitted):
        raise no_such_job()
    if worker >= len(submitted.spec.workers):
        raise invalid("worker", f"the job has {len(submitted.spec.workers)}, numbered from 0")
    grants, live = _processes(events)
    if run is None and not grants:
        return wire.Log(text="", run=0, runs=0, offset=0, more=False, live=False)
    run = len(grants) if run is None else run
    if not 1 <= run <= len(grants):
        raise RejectedError("missing", "no_such_run", f"no such run: the job has had {len(grants)}")
    live = live and run == len(grants)
    if not (log := driver.logs(grants[run - 1], worker, offset, limit)):
        cause = "that run's log is not kept on this machine. For a pod's, use `kubectl logs`"
        raise RejectedError("missing", "no_such_log", cause)
    more = offset + len(log.data) < log.size
    # A part may end in the middle of a character, which then begins the next.
    text, used = utf_8_decode(log.data, "replace", not (more or live))
    return wire.Log(text=text, run=run, runs=len(grants), offset=offset + used, more=more, live=live)


def _processes(events: list[e.Event]) -> tuple[list[int], bool]:
    """The grants that were used, and whether the last one's process lives."""
    used, issued, live = list[int](), 0, False
    for event in events:
        if isinstance(event, e.GrantIssued):
            issued = event.grant
        elif isinstance(event, e.RunStarted | e.RunEnded):
            live = isinstance(event, e.RunStarted)
            used += [] if used[-1:] == [issued] else [issued]
    return used, live
