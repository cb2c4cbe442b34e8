"""What a drill came to: its statement beside the rehearsal's, and all that a reader must know of both."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tenure.accounting import account
from tenure.accounting.document import scorecard_document, to_document
from tenure.audit.remarks import Remarks, jobs_named
from tenure.drill.clocks import Skew
from tenure.drill.journal import Course, Trail
from tenure.drill.plan import Plan, in_trial, length_of
from tenure.drill.reconcile import tenths
from tenure.drill.stream import Stream, stream_of
from tenure.formats.slurm.allocation import State
from tenure.model.events import Event
from tenure.model.statement import Statement
from tenure.model.time import SECOND
from tenure.rehearsal.rehearse import rehearse
from tenure.report.drill import Beside
from tenure.report.folder import write_folder


class Outcome(Struct, frozen=True, kw_only=True):
    plan: Plan
    stream: Stream
    statement: Statement
    beside: Beside
    remarks: Remarks

    @property
    def passed(self) -> bool:
        return not (self.statement.broken or self.statement.partial)

    def write(self, out: Path) -> list[Path]:
        stream, notes = self.stream, [*self.remarks.warnings, *self.remarks.notes]
        page = {"title": self.plan.title, "notes": notes, "drill": self.beside}
        return write_folder(out, stream.pool, stream.contract, self.statement, stream.events, **page)

    def document(self) -> dict[str, Any]:
        """That of a rehearsal, and more."""
        clocks = self.stream.clocks
        return to_document(self.statement) | {
            "partial": self.statement.partial,
            "trials": self.beside.trials,
            "rehearsal": scorecard_document(self.beside.rehearsal.scorecard),
            "disagreements": msgspec.to_builtins(self.stream.disagreements),
            "untested": self.plan.untested,
            "uncertainty_s": self.stream.uncertainty / SECOND,
            "clocks": {
                "scheduler": _seconds(clocks.scheduler),
                "hosts": {name: _seconds(skew) for name, skew in clocks.hosts.items()},
            },
            "warnings": self.remarks.warnings,
            "notes": self.remarks.notes,
        }


def _seconds(skew: Skew) -> dict[str, float]:
    return {"low_s": skew.low / SECOND, "high_s": skew.high / SECOND}


def outcome_of(course: Course) -> Outcome:
    remarks, plan = Remarks(), course.plan
    stream = stream_of(course, remarks)
    statement = account(stream.pool, stream.contract, stream.events)
    _remark(course, stream, remarks)
    by_name = {job.spec.name: job for job in statement.jobs}
    trials = range(len(course.trials))
    beside = Beside(
        rehearsal=rehearsal_of(plan),
        trials=len(course.trials),
        planned=plan.repeat,
        jobs={
            each.job.name: [
                by_name[name] for trial in trials if (name := in_trial(each.job.name, trial)) in by_name
            ]
            for each in plan.scenario.jobs
        },
        disagreements=[msgspec.structs.astuple(each) for each in stream.disagreements],
        runs_heard=sum(len({key[0] for key in each.records}) for each in course.trails.values()),
        untested=plan.untested,
    )
    return Outcome(plan=plan, stream=stream, statement=statement, beside=beside, remarks=remarks)


def rehearsal_of(plan: Plan) -> Statement:
    """Billed, like a trial, until its last job is over."""
    events: list[Event] = []
    whole, scenario = rehearse(plan.scenario, on_event=events.append), plan.scenario
    end = whole.start + length_of(whole)
    return account(
        scenario.pool,
        scenario.contract,
        [*(e for e in events[:-1] if e.at <= end), replace(events[-1], at=end)],
    )


def _remark(course: Course, stream: Stream, remarks: Remarks) -> None:
    trails, clocks = course.trails.values(), stream.clocks
    if late := [each for each in trails if each.intended - each.planned > 2 * SECOND]:
        most = tenths(max(each.intended - each.planned for each in late))
        names = jobs_named(each.order.job.name for each in late)
        remarks.notes.append(
            f"The drill submitted {names} up to {most} late. Waits count from the submission."
        )
    if unseen := [each.order.job.name for each in trails if not each.seen and each.refusal is None]:
        remarks.warnings.append(f"Never seen at the target, and so left out: {jobs_named(unseen)}.")
    if others := [each.order.job.name for each in trails if _cancelled_by_another(each)]:
        remarks.warnings.append(f"Ended for good, and not by the drill: {jobs_named(others)}.")
    if cut := [
        each.order.job.name for each in trails if each.seen and any(run.cut_off for run in each.seen.runs)
    ]:
        remarks.warnings.append(f"The last records of a run of {jobs_named(cut)} were lost with its pod.")
    remarks.notes.append(
        f"Times are good to {tenths(stream.uncertainty)}. A promise missed by no more is not evidenced, "
        "and is not called broken."
    )
    skews = {"the scheduler": clocks.scheduler} | {
        f"host {name}": each for name, each in clocks.hosts.items()
    }
    if off := [f"{name} by {tenths(each.estimate)}" for name, each in skews.items() if each.estimate]:
        remarks.notes.append(f"Clocks ahead of the drill's, and corrected for: {', '.join(off[:6])}.")
    elif clocks.hosts:
        widest = tenths(max(each.doubt for each in skews.values()))
        remarks.notes.append(f"The scheduler's clock and the hosts' were within {widest} of the drill's.")
    remarks.notes.append(
        "A result is accepted only if every worker's digest shows that all of its work was done."
    )
    remarks.notes.append("Bills follow from the scenario's contract. They are not the provider's invoice.")
    if course.plan.scale != "1":
        remarks.notes.append(
            f"Jobs and windows were shortened to {course.plan.scale}; the promises were not."
        )


def _cancelled_by_another(trail: Trail) -> bool:
    seen = trail.seen
    if not seen or not seen.over or trail.cancelled or seen.expired:
        return False
    return seen.left is not None or any(run.state is State.CANCELLED for run in seen.runs)
