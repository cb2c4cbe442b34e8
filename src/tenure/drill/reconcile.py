"""One run, from its two witnesses.

Where they agree as far as the clocks can tell, the scheduler's times stand, since it bills by them. Where
they cannot both be right the probe's word stands, and all doubt goes to the scheduler.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from tenure.drill.clocks import Clocks, Skew, machine_of
from tenure.drill.journal import Course, Trail
from tenure.drill.probe import BEAT_MS
from tenure.drill.records import Record, instant, units, whole_work
from tenure.drill.targets.protocol import SeenRun
from tenure.formats.progress import Report, Said
from tenure.formats.slurm.allocation import State
from tenure.formats.spelling import listed
from tenure.model.time import FOREVER, Duration, Instant, format_duration

LAG: Final = 500
"""How late a busy host may be in delivering a signal or running the probe, with the probe's own step."""

PREEMPTED: Final = (State.PREEMPTED, State.REQUEUED)

About: TypeAlias = Literal["start", "hosts", "gpus", "notice", "end", "result"]


class Disagreement(Struct, frozen=True):
    job: str
    run: int | None
    """From 1."""
    about: About
    scheduler: str
    probe: str


@dataclass
class Run:
    """On the drill's clock."""

    start: Instant
    end: Instant | None
    state: State
    hosts: dict[str, int]
    reports: list[Report]
    notice: tuple[Instant, Instant] | None = None
    """When it came, and until when the run could stay."""
    stopped: Instant | None = None
    whole: bool = False
    heard: bool = False


def tenths(length: Duration) -> str:
    return f"{length / 1000:.1f}s" if abs(length) < 60_000 else format_duration(round(length, -3))


class Reconciler:
    def __init__(self, course: Course, clocks: Clocks, trail: Trail, seen: SeenRun, number: int) -> None:
        self._course, self._trail, self._seen, self._number = course, trail, seen, number
        self._job, self._clocks = trail.order.job, clocks
        self._records = trail.of(seen.number, seen.witness)
        self._skew = clocks.hosts.get(machine_of(self._records), Skew())
        self._doubt = clocks.scheduler.doubt + self._skew.doubt
        self._tolerance = self._doubt + course.began.resolution + LAG
        self.disagreements: list[Disagreement] = []

    def _differ(self, about: About, scheduler: str, probe: str) -> None:
        self.disagreements.append(Disagreement(self._job.name, self._number, about, scheduler, probe))

    def _scheduled(self, at: Instant) -> Instant:
        return at - self._clocks.scheduler.estimate

    def _when(self, record: Record) -> Instant:
        return record.at - self._skew.estimate

    def _first(self, event: str) -> Record | None:
        return next((each for each in self._records if each.event == event), None)

    def run(self, known_hosts: Collection[str]) -> Run:
        seen, order = self._seen, self._trail.order
        everyone = self._trail.of(seen.number)
        begins = [each for each in everyone if each.event == "begin"]
        said = {each.value for each in Said}
        run = Run(
            start=self._start(begins),
            end=self._end(),
            state=seen.state,
            hosts=self._hosts(begins, known_hosts),
            reports=[
                Report(self._when(each), Said(each.event), each.done)
                for each in self._records
                if each.event in said
            ],
            whole=whole_work(order.key, order.application, len(self._job.workers), everyone),
            heard=bool(self._records),
        )
        self._check_gpus(begins)
        self._check_together(begins)
        if run.end is not None and not run.whole and self._in_a_fault(run, run.end):
            run.state = State.NODE_FAIL
        self._hear_notice(run)
        self._check_result(run)
        return run

    def _in_a_fault(self, run: Run, end: Instant) -> bool:
        if run.state in (State.COMPLETED, State.TIMEOUT) or self._trail.cancelled or self._first("crash"):
            return False
        return any(
            host in run.hosts and down - self._tolerance <= end <= up + self._tolerance
            for host, down, up in _outages(self._course)
        )

    def _start(self, begins: Sequence[Record]) -> Instant:
        """A start counts from the placement, and a process may take `launch` more to begin."""
        start, launch = self._scheduled(self._seen.start), self._course.plan.mapping.launch
        latest = max(
            (each.at - self._clocks.hosts[machine_of([each])].high for each in begins), default=start
        )
        gap = latest - self._clocks.scheduler.doubt - self._course.began.resolution - start
        if gap <= launch:
            return start
        self._differ("start", "it started", f"it began at least {tenths(gap)} later")
        return start + gap - launch

    def _end(self) -> Instant | None:
        if self._seen.end is None:
            return None
        end = self._scheduled(self._seen.end)
        if not self._records:
            return end
        last = self._when(self._records[-1])
        if last - end > self._tolerance:
            self._differ("end", "it had ended", f"it ran on its GPUs for about {tenths(last - end)} more")
            return last - self._doubt
        latest = max(self._when(each) for each in self._trail.of(self._seen.number))
        if (
            end - latest > self._tolerance + BEAT_MS + self._course.plan.mapping.launch
            and not self._seen.cut_off
        ):
            self._differ(
                "end", "it held its GPUs, and is billed", f"it had gone {tenths(end - latest)} before"
            )
        return end

    def _hosts(self, begins: Sequence[Record], known: Collection[str]) -> dict[str, int]:
        """A machine's own name comes first, if the pool knows it by that."""
        found = Counter[str]()
        for each in begins:
            own = each.host or ""
            name = next((name for name in (own, own.partition(".")[0]) if name in known), each.node)
            if name and 0 <= each.worker < len(self._job.workers):
                found[name] += self._job.workers[each.worker]
        if found.total() != self._job.gpus:
            return self._seen.hosts
        if found.keys() != self._seen.hosts.keys():
            self._differ(
                "hosts", f"it ran on {listed(sorted(self._seen.hosts))}", f"it ran on {listed(sorted(found))}"
            )
        return dict(sorted(found.items()))

    def _check_together(self, begins: Sequence[Record]) -> None:
        """A scheduler that knows nothing of gangs lets a worker hold its GPUs while it waits for the rest."""
        clocks, start = self._clocks, self._scheduled(self._seen.start)
        first = min((each.at - clocks.hosts[machine_of([each])].low for each in begins), default=start)
        if start - first > clocks.scheduler.doubt + self._course.began.resolution + LAG:
            self._differ("start", "it had not yet started", f"a worker began {tenths(start - first)} before")

    def _check_gpus(self, begins: Sequence[Record]) -> None:
        owed = dict(enumerate(self._job.workers))
        for each in begins:
            if each.gpus is not None and len(each.gpus) < owed.get(each.worker, 0):
                given = f"worker {each.worker} had {owed[each.worker]} GPUs"
                self._differ("gpus", given, f"it could see {len(each.gpus)}")

    def _told(self) -> tuple[Instant | None, Instant | None]:
        """The scheduler's word on the notice: the longer of what the drill saw and the probe was told."""
        told = [each for each in self._trail.of(self._seen.number) if each.event == "told"]
        given = min(
            filter(None, [self._seen.warned, *(instant(each.given or 0) for each in told)]), default=None
        )
        stop_at = max(
            filter(None, [self._seen.stop_at, *(instant(each.stop_at or 0) for each in told)]), default=None
        )
        return given and self._scheduled(given), stop_at and self._scheduled(stop_at)

    def _hear_notice(self, run: Run) -> None:
        heard, (given, stop_at) = self._first("notice"), self._told()
        killed = run.state in PREEMPTED and not (self._first("exit") or self._first("finish"))
        if run.state in (State.CANCELLED, State.NODE_FAIL, State.TIMEOUT):
            return
        if killed and self._records and not self._seen.cut_off:
            self._measure_notice(run, heard, given, stop_at)
        elif heard:
            # It left, or its end is not known, so how long it could have stayed is the scheduler's word.
            at = self._when(heard)
            if given is not None and at - given > self._tolerance:
                self._differ("notice", "it was warned", f"the warning came about {tenths(at - given)} later")
                at -= self._doubt
            elif given is not None:
                at = given
            until = stop_at or run.end
            run.notice = (at, until) if until else None

    def _measure_notice(
        self, run: Run, heard: Record | None, given: Instant | None, stop_at: Instant | None
    ) -> None:
        """From the warning to its last sign of life, both by its own clock, so that no skew enters."""
        end = run.end or run.start
        claimed = None if given is None else (stop_at or end) - given
        if heard is None:
            if claimed and claimed > self._course.began.resolution + LAG:
                self._differ("notice", f"it had {tenths(claimed)} of notice", "no warning reached it")
            run.stopped = end
            return
        at, length = self._when(heard), self._records[-1].at - heard.at
        if given is not None and claimed is not None:
            near = self._course.began.resolution + LAG
            if length + near < claimed:
                self._differ("notice", f"it had {tenths(claimed)} of notice", f"it had {tenths(length)}")
            else:
                at = given if abs(at - given) <= self._tolerance else at
                length = claimed if length <= claimed + near else length
        at = max(at, run.start)
        run.notice, run.stopped, run.end = (at, at + length), at + length, max(end, at + length)

    def _check_result(self, run: Run) -> None:
        application = self._trail.order.application
        if run.state is State.COMPLETED and not run.whole and application.result != "rejected":
            done = max((each.done or 0 for each in self._records), default=None)
            progress = (
                f"it had done {done:,} of {units(application.runtime):,} units of its work"
                if done is not None
                else ""
            )
            whole_itself = done is not None and done >= units(application.runtime)
            found = "a worker's result is wrong or missing" if whole_itself else progress
            self._differ("result", "it completed", found or "no record of it reached the drill")
        elif run.whole and run.state not in (State.COMPLETED, State.RUNNING):
            self._differ(
                "result", f"it ended as {run.state.lower().replace('_', ' ')}", "all of its work was done"
            )


def _outages(course: Course) -> Iterator[tuple[str, Instant, Instant]]:
    for index, fault in enumerate(course.faults):
        if not fault.up:
            later = (each.at for each in course.faults[index:] if each.up and each.host == fault.host)
            yield fault.host, fault.at, next(later, FOREVER)


def beyond_runs(course: Course) -> Iterator[Disagreement]:
    """Processes of which the scheduler shows no run, and GPUs that two probes held at once."""
    holders: dict[tuple[str, str], list[tuple[Instant, Instant, str]]] = {}
    for trail in course.trails.values():
        name, shown = trail.order.job.name, {run.number for run in trail.seen.runs} if trail.seen else set()
        for run, worker in sorted({key[:2] for key in trail.records}):
            records = trail.of(run, worker)
            if run not in shown and trail.over:
                ran = f"worker {worker} ran for {tenths(records[-1].at - records[0].at)}"
                yield Disagreement(name, None, "start", "the job had not started", ran)
            # A number names a GPU only within its own job.
            for gpu in (each for each in records[0].gpus or () if not each.isdigit()):
                holders.setdefault((machine_of(records), gpu), []).append(
                    (records[0].at, records[-1].at, name)
                )
    shared: dict[tuple[str, str], Disagreement] = {}
    for (_, gpu), spans in holders.items():
        until, holder = 0, ""
        for start, end, name in sorted(spans):
            if min(until, end) - start > LAG and name != holder:
                found = f"{holder} held {gpu} too, for {tenths(min(until, end) - start)}"
                shared.setdefault(
                    (name, holder), Disagreement(name, None, "gpus", "its GPUs were its own", found)
                )
            until, holder = max((until, holder), (end, name))
    yield from shared.values()
