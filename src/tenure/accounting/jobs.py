"""Follows every job through its events, and has each promise judged as soon as it can be."""

from collections.abc import Callable
from typing import Any, Final

from msgspec.structs import replace

from tenure.accounting.billing import weight
from tenure.accounting.errors import MalformedStreamError
from tenure.accounting.lending import Lending
from tenure.accounting.load import Load
from tenure.accounting.promises import (
    BROKEN,
    KEPT,
    NOT_EVIDENCED,
    NOT_PROMISED,
    Placements,
    clause,
    deadline_of,
    judge_preemption,
    miss_if_late,
    miss_start,
)
from tenure.accounting.settlement import Settlement
from tenure.accounting.story import DELIVERED, RESTART, THROWN_AWAY, UNDECIDED, Blame, Delay, OpenRun, Story
from tenure.model import events as e
from tenure.model.device import share
from tenure.model.refusal import Exclusion
from tenure.model.statement import Notice, Stage, State
from tenure.model.time import FOREVER, Duration, Instant
from tenure.terms.dues import Dues
from tenure.terms.eligibility import Site
from tenure.terms.line import Due

_FINISHED, _PREEMPTED, _FAULT = e.Ending.FINISHED, e.Ending.PREEMPTED, e.Ending.FAULT
_GOES_ON: Final = frozenset({e.Ending.PROMOTED, e.Ending.DEMOTED})

Handler = Callable[[Any, int], None]


class Jobs:
    uncertainty: Duration = 0

    def __init__(self, site: Site, settlement: Settlement, load: Load, lending: Lending | None) -> None:
        self.complete = False
        """Whether the record holds all that happened, as only a simulated one can."""
        self.live = False
        self._site = site
        self._classes = site.contract.classes
        self._settlement = settlement
        self._load = load
        self._lending = lending
        self._dues = Dues(site)
        self._placements = Placements(site)
        self.stories: dict[str, Story] = {}
        self._screenings: dict[int | None, tuple[Exclusion, ...]] = {None: ()}
        self._changing_class: dict[str, int] = {}

    def handlers(self) -> dict[type, Handler]:
        return {
            e.JobSubmitted: self._submitted,
            e.JobLinedUp: self._lined_up,
            e.HostsScreened: self._screened,
            e.JobAdmitted: self._admitted,
            e.JobRefused: self._refused,
            e.JobWaiting: self._waiting,
            e.GrantIssued: self._granted,
            e.GrantVoided: self._voided,
            e.GpusReassigned: self._reassigned,
            e.HostsReady: self._ready,
            e.RunStarted: self._started,
            e.Progress: self._progressed,
            e.NoticeGiven: self._warned,
            e.NoticeDelivered: self._delivered,
            e.StopOrdered: self._stopped,
            e.RunEnded: self._ended,
            e.JobJudged: self._judged,
            e.JobDropped: self._dropped,
        }

    def advance(self, to: Instant) -> None:
        if self._changing_class:
            self._no_run_followed()
        for entry, due in self._dues.advance(to):
            story = self.stories[entry.job.name]
            self._unserved(story, due, due.blocks.closes, (), "its window closed")

    def amend(self, site: Site, at: Instant) -> None:
        self._site, self._classes, self._placements = site, site.contract.classes, Placements(site)
        going = (each for each in self.stories.values() if each.state != "finished")
        for entry, due in self._dues.amend(site, ((each.spec, each.in_line) for each in going)):
            self._unserved(self.stories[entry.job.name], due, at, (), "its window closed")

    def close(self, at: Instant, events: tuple[int, ...], into: Settlement) -> None:
        """Settles every job as it stands. Into a trial settlement, this changes nothing here."""
        if into is self._settlement and self._changing_class:
            self._no_run_followed()
        for story in self.unfinished(at, events):
            missed = len(story.delays) - len(self.stories[story.spec.name].delays)
            into.books[story.spec.tenant].starts[BROKEN] += missed
            into.settle(story)

    def unfinished(self, at: Instant, events: tuple[int, ...] = (), only: str | None = None) -> list[Story]:
        """Copies of the stories of jobs that are not over, cut off as they stand."""
        names = self.stories.keys() if only is None else self.stories.keys() & {only}
        stories = [self.stories[name].trial() for name in names]
        dues = {entry.job.name: due for entry, due in self._dues.still_due()}
        for story in stories:
            if story.run:
                story.cut(story.run, at)
                story.resolve(story.fate(UNDECIDED, always_reports=self.complete))
                for run in story.process():
                    run.in_doubt = True
            elif story.state == "waiting":
                due = dues.get(story.spec.name)
                story.due = due.at if due else story.due
                miss_if_late(story, due, at, events, "still waited", self.uncertainty, over=bool(events))
        return stories

    # Before a run.

    def _submitted(self, event: e.JobSubmitted, number: int) -> None:
        job, contract = event.spec, self._site.contract
        if job.name in self.stories or job.name in self._settlement.records:
            raise MalformedStreamError(number, f"job {job.name!r} is submitted twice")
        if job.tenant not in contract.tenants:
            raise MalformedStreamError(number, f"the contract has no tenant {job.tenant!r}")
        if job.service_class not in self._classes:
            raise MalformedStreamError(number, f"the contract has no class {job.service_class!r}")
        if job.data and job.data not in contract.data:
            raise MalformedStreamError(number, f"the contract has no data class {job.data!r}")
        if not job.workers or min(job.workers) < 1:
            raise MalformedStreamError(number, f"job {job.name!r} has a worker with no GPU, or no worker")
        wants = sum(job.workers) * weight(job, self._site.pool) if job.slice else sum(job.workers)
        terms = self._classes[job.service_class]
        story = self.stories[job.name] = Story(job, terms, number, event.at, wants, [], [])
        if not event.held:
            self._join(story, event.at, number)

    def _lined_up(self, event: e.JobLinedUp, number: int) -> None:
        story = self._story(event.job, "waiting", number)
        if story.held_again:
            story.held_again, story.in_line_since = False, number
            self._dues.rejoin(event.job)
        elif story.lined_up is None:
            self._join(story, event.at, number)
        else:
            raise MalformedStreamError(number, f"job {event.job!r} joins the line, but was not held")

    def _join(self, story: Story, at: Instant, number: int) -> None:
        job = story.spec
        story.lined_up, story.in_line_since = at, number
        self._load.waiting += story.wants
        if (job.tenant, job.service_class) in self._dues.lines:
            self._dues.submit(job)
        elif story.terms.within is not None:
            story.due = at

    def _screened(self, event: e.HostsScreened, number: int) -> None:
        self._screenings[event.screening] = event.excluded

    def _admitted(self, event: e.JobAdmitted, number: int) -> None:
        story = self._story(event.job, "waiting", number)
        story.admitted = (Stage("admit", event.at, number),)
        if event.screening is not None:
            story.excluded = self._screening(event.screening, number)

    def _refused(self, event: e.JobRefused, number: int) -> None:
        story = self._story(event.job, "waiting", number)
        story.refusal = event.refusal
        story.excluded = self._screening(event.screening, number) or story.excluded
        self._leave(story, "refused", event.at, number)

    def _waiting(self, event: e.JobWaiting, number: int) -> None:
        self._story(event.job, "waiting", number).wait(event)

    def _dropped(self, event: e.JobDropped, number: int) -> None:
        self._leave(self._story(event.job, "waiting", number), event.state, event.at, number)

    def _leave(self, story: Story, state: State, at: Instant, number: int) -> None:
        """Refusing or dropping a job that is already late does not undo the delay."""
        if story.lined_up is not None:
            self._load.waiting -= story.wants
        due = self._dues.forget(story.spec.name)
        self._unserved(story, due, at, (number,), f"was {state}")
        story.state, story.due = state, None
        self._settlement.settle(self.stories.pop(story.spec.name))

    def _granted(self, event: e.GrantIssued, number: int) -> None:
        story = self._story(event.job, None, number)
        story.stages = (*story.admitted, Stage("dispatch", event.at, number))
        story.granted = event.gpus

    def _voided(self, event: e.GrantVoided, number: int) -> None:
        story = self._story(event.job, None, number)
        story.stages, story.granted = (), None

    def _reassigned(self, event: e.GpusReassigned, number: int) -> None:
        self._story(event.job, None, number).stages += (Stage("reassign", event.at, number),)

    def _ready(self, event: e.HostsReady, number: int) -> None:
        self._story(event.job, None, number).stages += (Stage("ready", event.at, number),)

    # A run.

    def _started(self, event: e.RunStarted, number: int) -> None:
        goes_on = bool(self._changing_class) and self._changing_class.pop(event.job, None) is not None
        story = self._story(event.job, "running" if goes_on else "waiting", number)
        self._check_placement(story, event, number)
        at, gpus = event.at, sum(event.hosts.values())
        run = story.run = OpenRun(
            event,
            self._classes[event.service_class],
            gpus * share(event.model) if event.model and "/" in event.model else gpus,
            story.granted,
            (*(story.stages or story.admitted), Stage("place", at, number)),
            (number,),
            [],
            self._placements.judge(story, event, number),
        )
        due = self._dues.start(event)
        if story.runs:
            before = story.runs[-1]
            if goes_on:
                run.goes_on, run.granted = True, before.granted
                run.blame_before, run.in_doubt = before.blame_before, before.in_doubt
            else:
                run.blame_before, run.in_doubt = before.blame, before.preemption_verdict is NOT_EVIDENCED
                story.doing, story.reported = RESTART, False
        if not goes_on:
            self._load.waiting -= story.wants
            self._judge_start(story, run, due, number)
        story.runs.append(run)
        story.state, story.since, story.stages, story.granted = "running", at, (), None
        self._load.held += run.gpus
        if self._lending:
            self._lending.hold(event.reservation, run.gpus)

    def _progressed(self, event: e.Progress, number: int) -> None:
        story, run = self._running(event.job, number)
        story.report(run, event.step, event.at)

    def _warned(self, event: e.NoticeGiven, number: int) -> None:
        """A notice is never withdrawn, so the first counts; a later one can only bring the stop nearer."""
        _, run = self._running(event.job, number)
        run.events += (number,)
        if run.notice is None:
            run.notice = Notice(event.at, event.stop_at, event.cause, event.claimant, number)
            run.undelivered = self.live
        elif event.stop_at < run.notice.stop_at:
            run.notice = replace(run.notice, stop_at=event.stop_at)

    def _delivered(self, event: e.NoticeDelivered, number: int) -> None:
        _, run = self._running(event.job, number)
        if run.notice is None:
            raise MalformedStreamError(number, f"job {event.job!r} was given no notice")
        at = event.at if run.undelivered else run.notice.at
        run.notice, run.undelivered = replace(run.notice, at=at, stop_at=event.stop_at), False
        run.events += (number,)

    def _stopped(self, event: e.StopOrdered, number: int) -> None:
        _, run = self._running(event.job, number)
        if run.stopped is None:
            run.stopped, run.stopped_for = event.at, event.cause
            run.events += (number,)

    def _ended(self, event: e.RunEnded, number: int) -> None:
        story, run = self._running(event.job, number)
        ended = event.ended
        story.cut(run, event.at)
        story.run, run.end, run.ended, run.exit_code = None, event.at, ended, event.exit_code
        run.events += (number,)
        self._load.held -= run.gpus
        if self._lending:
            self._lending.hold(run.started.reservation, -run.gpus)
        interrupted = ended is _PREEMPTED or ended is _FAULT
        story.held_again = interrupted and event.held
        self._dues.end(event.job, waits_again=interrupted and not event.held)
        if ended in _GOES_ON:
            self._changing_class[event.job] = number
            return
        story.resolve(
            story.fate(DELIVERED if ended is _FINISHED else THROWN_AWAY, always_reports=self.complete)
        )
        if event.suspended:
            story.suspend(event.suspended)
        if interrupted:
            self._interrupt(story, run, event, number)
            return
        self._dues.forget(event.job)
        story.state = "finished" if ended is _FINISHED else "expired" if ended == "expired" else "cancelled"
        if ended is not _FINISHED or story.spec.kind == "service":
            self._settlement.settle(self.stories.pop(event.job))

    def _interrupt(self, story: Story, run: OpenRun, event: e.RunEnded, number: int) -> None:
        blame: Blame | None
        if event.ended is _FAULT:
            lapsed = e.Cause.LEASE in (run.stopped_for, run.notice and run.notice.cause)
            reason = "a prerequisite of the operator's was lost" if lapsed else "the hardware failed"
            blame = Blame(clause(run.terms.name, "billing"), reason, (number,))
        else:
            run.preemption_verdict, blame = judge_preemption(
                story, run, event.at, self.uncertainty, complete=self.complete
            )
        for each in story.process():
            each.blame = blame
            each.in_doubt |= run.preemption_verdict is NOT_EVIDENCED
        story.state, story.in_line_since, story.refusal = "waiting", number, None
        self._load.waiting += story.wants

    def _judged(self, event: e.JobJudged, number: int) -> None:
        story = self._story(event.job, "finished", number)
        story.state, story.judged_by = event.result, event.by
        story.judged = Stage("accept", event.at, number)
        story.runs[-1].stages += (story.judged,)
        self._settlement.settle(self.stories.pop(event.job))

    # Promise 1.

    def _judge_start(self, story: Story, run: OpenRun, due: Due | None, number: int) -> None:
        starts, terms = self._settlement.books[story.spec.tenant].starts, story.terms
        run.due, deadline = due.at if due else story.due, deadline_of(story, due)
        at, story.due = run.started.at, None
        if (began := run.started.began) is not None:
            run.due = None
            if began == at and (terms.start is None or deadline < FOREVER):
                run.start_verdict = NOT_EVIDENCED if terms.start else NOT_PROMISED
        elif terms.start is None:
            run.start_verdict = None if story.runs else NOT_PROMISED
        elif deadline < at <= deadline + self.uncertainty:
            run.start_verdict = NOT_EVIDENCED
        elif at > deadline:
            reservation = due.blocks.reservation.name if due else None
            miss_start(story, Delay(deadline, at, reservation, (story.in_line_since, number)), "started")
            run.start_verdict = BROKEN
        elif deadline < FOREVER:
            run.start_verdict = KEPT
        starts[run.start_verdict] += 1

    def _unserved(
        self, story: Story, due: Due | None, at: Instant, events: tuple[int, ...], how: str
    ) -> None:
        if miss_if_late(story, due, at, events, how, self.uncertainty):
            self._settlement.books[story.spec.tenant].starts[BROKEN] += 1

    # What cannot have happened.

    def _story(self, job: str, state: State | None, number: int) -> Story:
        story = self.stories.get(job)
        if story is None:
            raise MalformedStreamError(number, f"job {job!r} was never submitted, or is already over")
        if state and story.state != state:
            raise MalformedStreamError(number, f"job {job!r} is {story.state}, not {state}")
        return story

    def _running(self, job: str, number: int) -> tuple[Story, OpenRun]:
        story = self.stories.get(job) or self._story(job, None, number)
        if story.run is None:
            raise MalformedStreamError(number, f"job {job!r} has no run that has started and not ended")
        return story, story.run

    def _screening(self, screening: int | None, number: int) -> tuple[Exclusion, ...]:
        if screening not in self._screenings:
            raise MalformedStreamError(number, f"screening {screening} was never recorded")
        return self._screenings[screening]

    def _check_placement(self, story: Story, event: e.RunStarted, number: int) -> None:
        job = story.spec
        if story.lined_up is None or story.held_again:
            raise MalformedStreamError(number, f"job {job.name!r} starts while it is held")
        if event.service_class not in self._classes:
            raise MalformedStreamError(number, f"the contract has no class {event.service_class!r}")
        if not event.hosts:
            raise MalformedStreamError(number, f"job {job.name!r} starts on no host")
        for host, gpus in event.hosts.items():
            if host not in self._site.hosts:
                raise MalformedStreamError(number, f"the pool has no host {host!r}")
            if gpus < 1:
                raise MalformedStreamError(number, f"job {job.name!r} holds {gpus} GPUs on {host!r}")
        if event.workers and event.workers.keys() != event.hosts.keys():
            raise MalformedStreamError(number, f"job {job.name!r} has workers and GPUs on different hosts")
        if event.reservation is not None:
            blocks = self._dues.blocks.get(event.reservation)
            own = blocks.reservation if blocks else None
            if not own or own.tenant != job.tenant or own.service_class != job.service_class:
                cause = f"tenant {job.tenant!r} has no reservation {event.reservation!r} in the job's class"
                raise MalformedStreamError(number, cause)

    def _no_run_followed(self) -> None:
        job, number = next(iter(self._changing_class.items()))
        raise MalformedStreamError(
            number, f"job {job!r} changes class, but its next run does not start at once"
        )
