"""What a run's own progress reports show of it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from tenure.audit.history import History, PastRun
from tenure.audit.remarks import Remarks, jobs_named
from tenure.formats.progress import Count, Report, Reports, Said
from tenure.model.events import Step
from tenure.model.time import FOREVER, MINUTE, SECOND, Instant

# A node's clock may lag the controller's, and a killed process outlives its run's recorded end.
_EARLY: Final = 2 * SECOND
_LATE: Final = 10 * MINUTE
_STARTING: Final = (Said.START, Said.RESTORE)


class Work(Struct, frozen=True):
    """A run's work in the application's own units."""

    job: str
    run: int
    done: Count
    kept: Count
    """What reached a checkpoint or the finish."""


class Testimony(Struct, frozen=True):
    run: PastRun
    reports: list[Report]

    def steps(self) -> Iterator[tuple[Instant, Step]]:
        """In order, and within the run."""
        working = self._working()
        if working is None:
            return
        at = self._inside(working.at - working.took)
        yield at, Step.WORKING
        saving = False
        for report in self.reports:
            if report.said is (Said.PROGRESS if saving else Said.CHECKPOINTING):
                at, saving = max(at, self._inside(report.at)), not saving
                yield at, Step.CHECKPOINTING if saving else Step.WORKING
            elif report.said is Said.CHECKPOINT:
                if report.took and not saving:
                    yield max(at, self._inside(report.at - report.took)), Step.CHECKPOINTING
                at, saving = max(at, self._inside(report.at)), False
                yield at, Step.CHECKPOINTED
            elif report.said is Said.FINISH and self.run.end is not None and self.run.state == "COMPLETED":
                at = max(at, self._inside(report.at))
                yield at, Step.DONE

    def notice(self) -> Report | None:
        """The signal that comes with the end itself is the kill, and no warning."""
        end = self.run.end or FOREVER
        return next((each for each in self.reports if each.said is Said.NOTICE and each.at < end), None)

    def left_by_itself(self) -> bool:
        return any(each.said is Said.EXIT for each in self.reports)

    def finished(self) -> bool:
        if any(each.said is Said.FINISH for each in self.reports):
            return True
        done = [each.done for each in self.reports if each.done is not None]
        totals = [each.total for each in self.reports if each.total is not None]
        return bool(done and totals and max(done) >= totals[-1])

    def work(self, job: str, run: int) -> Work | None:
        working = self._working()
        counted = [(each.said, each.done) for each in self.reports if each.done is not None]
        if not working or not counted:
            return None
        first = working.done if working.said in _STARTING and working.done is not None else None
        if first is None:
            first = counted[0][1] if run else 0
        saved = [done for said, done in counted if said is Said.CHECKPOINT or self.finished()]
        return Work(job, run, max(done for _, done in counted) - first, max([first, *saved]) - first)

    def _working(self) -> Report | None:
        """The report from which it worked: its restore, or else its start, or else the first sign of work."""
        start = None
        for report in self.reports:
            if report.said is Said.RESTORE or (report.said is Said.START and start is None):
                start = report
            elif report.said in (Said.PROGRESS, Said.CHECKPOINTING, Said.CHECKPOINT, Said.FINISH):
                # With no start on record, nothing was start-up.
                return start or Report(self.run.start, Said.PROGRESS)
        return start

    def _inside(self, at: Instant) -> Instant:
        return min(max(at, self.run.start), self.run.end or FOREVER)


def hear(history: History, reports: Reports, remarks: Remarks) -> dict[tuple[str, int], Testimony]:
    """By job and run. A report belongs to the run of its job that had last started."""
    runs_of: defaultdict[str, list[tuple[PastRun, str, int]]] = defaultdict(list)
    for job in history.jobs:
        for called in job.ids:
            if called in reports.by_job:
                runs_of[called] += ((run, job.name, number) for number, run in enumerate(job.runs))
    heard: dict[tuple[str, int], Testimony] = {}
    stray = []
    for called, runs in runs_of.items():
        runs.sort(key=lambda each: each[0].start)
        starts = [run.start for run, _, _ in runs]
        for report in reports.by_job[called]:
            index = bisect_right(starts, report.at + (_EARLY if report.said in _STARTING else 0)) - 1
            if index >= 0 and report.at <= (runs[index][0].end or FOREVER) + _LATE:
                run, name, number = runs[index]
                if (name, number) not in heard:
                    heard[name, number] = Testimony(run, [])
                heard[name, number].reports.append(report)
            else:
                stray.append(called)
    for testimony in heard.values():
        testimony.reports.sort(key=lambda report: report.at)
    if stray:
        remarks.warnings.append(
            f"{len(stray):,} progress reports of {jobs_named(stray)} fall in no run, and are not used. "
            "Check the clocks, and --zone."
        )
    if unknown := [called for called in reports.by_job if called not in runs_of]:
        remarks.notes.append(
            f"Progress is not used for {jobs_named(unknown)}: not among the period's GPU jobs."
        )
    remarks.warnings.extend(reports.warnings)
    return heard
