"""One job while its events are still coming in, and the sorting of its time into the six kinds.

Time is not of a kind until its fate is known: work is `useful` once a checkpoint or the job's end keeps it,
and `lost` once an interruption does not. Until then it is unsaved. A promotion or demotion ends a run but not
the process, so unsaved time can belong to several runs, and each keeps its own part.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Final, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tenure.model.contract import ServiceClass
from tenure.model.events import Cause, Ending, JobWaiting, RunStarted, Step
from tenure.model.job import Job
from tenure.model.refusal import Exclusion, Refusal
from tenure.model.statement import BrokenPromise, Kind, Notice, Span, Stage, State, Verdict
from tenure.model.time import Duration, Instant

# Reading a member from an enum costs as much as a function call, and these are read for every event.
STARTUP, USEFUL, CHECKPOINT, LOST, RESTART, UNREPORTED = Kind
_WORKING, _CHECKPOINTING = Step.WORKING, Step.CHECKPOINTING

Fate = Mapping[Kind, Kind]
"""What unsaved time becomes, by what the application was doing in it."""

_STARTING: Final[Fate] = {STARTUP: STARTUP, RESTART: RESTART}
SAVED: Final[Fate] = {**_STARTING, USEFUL: USEFUL, CHECKPOINT: CHECKPOINT}
DELIVERED: Final[Fate] = {**_STARTING, USEFUL: USEFUL, CHECKPOINT: USEFUL}
THROWN_AWAY: Final[Fate] = {**_STARTING, USEFUL: LOST, CHECKPOINT: LOST}
UNDECIDED: Final[Fate] = {**_STARTING, USEFUL: UNREPORTED, CHECKPOINT: UNREPORTED}
ALL_USEFUL: Final[Fate] = dict.fromkeys(SAVED, USEFUL)
ALL_UNREPORTED: Final[Fate] = dict.fromkeys(SAVED, UNREPORTED)


class Blame(NamedTuple):
    """Why the operator answers for an interruption."""

    clause: str
    reason: str
    events: tuple[int, ...]


class Delay(NamedTuple):
    """A missed start, to be credited."""

    deadline: Instant
    until: Instant
    reservation: str | None
    events: tuple[int, ...]


class OpenRun(Struct):
    started: RunStarted
    terms: ServiceClass
    gpus: int | Fraction
    granted: dict[str, tuple[str, ...]] | None
    stages: tuple[Stage, ...]
    events: tuple[int, ...]
    spans: list[Span]
    topology_verdict: Verdict
    due: Instant | None = None
    start_verdict: Verdict | None = None
    preemption_verdict: Verdict | None = None
    notice: Notice | None = None
    undelivered: bool = False
    """Its notice counts from a delivery that has not been recorded."""
    stopped: Instant | None = None
    stopped_for: Cause | None = None
    end: Instant | None = None
    ended: Ending | None = None
    exit_code: int | None = None
    goes_on: bool = False
    """Its process is that of the run before, which was promoted or demoted."""
    blame: Blame | None = None
    """For the interruption that ended its process, in this run or a later one."""
    blame_before: Blame | None = None
    """For the interruption that made its process necessary."""
    in_doubt: bool = False
    """The operator may yet prove to be at fault for the end of its process, or of the one before."""


class Story(Struct):
    spec: Job
    terms: ServiceClass
    """Its class, as it was when the job was submitted."""
    event: int
    submitted: Instant
    wants: int | Fraction
    """GPUs, with a slice counted as its share of a card."""
    runs: list[OpenRun]
    unsaved: list[tuple[OpenRun, Kind, Instant, Instant]]
    state: State = "waiting"
    lined_up: Instant | None = None
    held_again: bool = False
    in_line_since: int = 0
    """The event with which it last joined the line."""
    due: Instant | None = None
    """Set only outside any reservation's line; `terms.dues` knows about those."""
    run: OpenRun | None = None
    admitted: tuple[Stage, ...] = ()
    stages: tuple[Stage, ...] = ()
    """Towards its next run."""
    granted: dict[str, tuple[str, ...]] | None = None
    excluded: tuple[Exclusion, ...] = ()
    refusal: Refusal | None = None
    last_wait: JobWaiting | None = None
    judged: Stage | None = None
    judged_by: str | None = None
    broken: tuple[BrokenPromise, ...] = ()
    delays: tuple[Delay, ...] = ()
    doing: Kind = STARTUP
    since: Instant = 0
    reported: bool = False
    """Whether its present process has said anything of itself."""

    @property
    def in_line(self) -> bool:
        return self.state == "waiting" and not self.held_again

    def trial(self) -> "Story":
        """A copy that can be settled as it stands."""
        twins = {id(run): replace(run, spans=run.spans.copy()) for run in self.runs}
        return replace(
            self,
            runs=list(twins.values()),
            run=self.run and twins[id(self.run)],
            unsaved=[(twins[id(run)], doing, start, end) for run, doing, start, end in self.unsaved],
        )

    def wait(self, event: JobWaiting) -> None:
        self.refusal, self.last_wait = event.refusal, event

    def waited_since(self, at: Instant) -> JobWaiting | None:
        """The last record of its present wait, unless that is older than `at`."""
        wait = self.last_wait
        return wait if wait and wait.refusal is self.refusal and wait.at >= at else None

    @property
    def estimate(self) -> Instant | None:
        wait = self.last_wait
        return wait.estimate if wait and wait.refusal is self.refusal and self.state == "waiting" else None

    def report(self, run: OpenRun, step: Step, at: Instant) -> None:
        self.reported = True
        if at > self.since:
            self.cut(run, at)
        if step is _CHECKPOINTING:
            self.doing = CHECKPOINT
            return
        if step is _WORKING:
            if self.doing is CHECKPOINT:
                self._abandon_checkpoint()
        elif self.unsaved:
            self.resolve(SAVED if step is Step.CHECKPOINTED and self.spec.kind == "batch" else DELIVERED)
        self.doing = USEFUL

    def cut(self, run: OpenRun, at: Instant) -> None:
        if at > self.since:
            self.unsaved.append((run, self.doing, self.since, at))
            self.since = at

    def resolve(self, fate: Fate) -> None:
        for run, doing, start, end in self.unsaved:
            kind, spans = fate[doing], run.spans
            if spans and spans[-1].kind is kind:
                start = spans.pop().start
            spans.append(Span(kind, start, end))
        self.unsaved.clear()

    def fate(self, if_batch: Fate, *, always_reports: bool) -> Fate:
        """The fate of unsaved time when the process ends, or the period does.

        A simulated application that has said nothing is still starting. A real one may just be silent.
        """
        fate = if_batch if self.spec.kind == "batch" else DELIVERED
        if self.reported or (always_reports and if_batch is not DELIVERED):
            return fate
        return ALL_USEFUL if fate is DELIVERED else ALL_UNREPORTED

    def suspend(self, duration: Duration) -> None:
        """Nothing says when the pause was, so it is taken from the end of the process's work."""
        for run in reversed(self.process()):
            for index, span in reversed(list(enumerate(run.spans))):
                if duration > 0 and span.kind in (USEFUL, LOST):
                    cut = max(span.start, span.end - duration)
                    duration -= span.end - cut
                    parts = Span(span.kind, span.start, cut), Span(UNREPORTED, cut, span.end)
                    run.spans[index : index + 1] = [part for part in parts if part.start < part.end]

    def process(self) -> list[OpenRun]:
        """The runs of its latest process."""
        first = len(self.runs) - 1
        while self.runs[first].goes_on:
            first -= 1
        return self.runs[first:]

    def _abandon_checkpoint(self) -> None:
        """Work goes on without the checkpoint, so the attempt shares the fate of the work around it."""
        self.unsaved[:] = [
            (run, USEFUL if doing is CHECKPOINT else doing, start, end)
            for run, doing, start, end in self.unsaved
        ]
