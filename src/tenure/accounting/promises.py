"""Promises 1 to 3, judged after the fact."""

from functools import cache

from tenure.accounting.story import Blame, Delay, OpenRun, Story
from tenure.model.events import RunStarted
from tenure.model.job import Job
from tenure.model.refusal import REASONS
from tenure.model.statement import BrokenPromise, Promise, Verdict
from tenure.model.time import FOREVER, Duration, Instant, format_duration
from tenure.terms.eligibility import Site, needs_of
from tenure.terms.line import Due
from tenure.terms.notice import earliest_stop

KEPT, BROKEN, NOT_EVIDENCED, NOT_PROMISED = Verdict


@cache
def clause(service_class: str, path: str) -> str:
    return f"classes.{service_class}.{path}"


def _break(
    story: Story,
    promise: Promise,
    at: Instant,
    where: str,
    cause: str,
    events: tuple[int, ...],
    late: Duration | None = None,
) -> None:
    job = story.spec
    story.broken += (BrokenPromise(promise, job.name, job.tenant, at, where, cause, events, late),)


def miss_start(story: Story, delay: Delay, outcome: str) -> None:
    """`outcome` says what ended the delay, as in "started" or "was cancelled"."""
    late = delay.until - delay.deadline
    cause = f"{outcome} {format_duration(late)} after its deadline" if late else f"{outcome} at its deadline"
    # What held it up before it fell due is not why it was late.
    due = story.run.due if story.run else story.due
    if wait := story.waited_since(delay.deadline if due is None else due):
        cause += f" (why it waited: {REASONS[wait.refusal.reason]})"
    story.delays += (delay,)
    where = clause(story.spec.service_class, "start.within")
    _break(story, "start", delay.deadline, where, cause, delay.events, late)


def deadline_of(story: Story, due: Due | None) -> Instant:
    if due:
        return due.deadline
    within = story.terms.within
    return FOREVER if story.due is None or within is None else story.due + within


def miss_if_late(
    story: Story,
    due: Due | None,
    at: Instant,
    events: tuple[int, ...],
    outcome: str,
    uncertainty: Duration,
    *,
    over: bool = False,
) -> bool:
    """A job stops being due without a start. A deadline at `at` is missed only if that instant is `over`."""
    deadline = deadline_of(story, due)
    if missed := deadline + uncertainty < at or (over and not uncertainty and deadline == at):
        reservation = due.blocks.reservation.name if due else None
        miss_start(story, Delay(deadline, at, reservation, (story.in_line_since, *events)), outcome)
    return missed


class Placements:
    """Promise 2. Most runs are on one host, and ask what many have asked before."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._valid: dict[tuple[str | None, ...], Verdict] = {}

    def judge(self, story: Story, run: RunStarted, number: int) -> Verdict:
        job = story.spec
        if job.require or job.select or job.tolerates or len(run.hosts) != 1:
            return self._judge(story, run, number)
        key = (job.service_class, job.model, job.slice, job.data, run.service_class, run.model, *run.hosts)
        verdict = self._valid.get(key)
        if verdict is None:
            verdict = self._judge(story, run, number)
            if verdict is not BROKEN:
                self._valid[key] = verdict
        return verdict

    def _judge(self, story: Story, run: RunStarted, number: int) -> Verdict:
        job, contract = story.spec, self._site.contract
        needs = needs_of(job, contract, run.service_class)
        if violations := list(self._site.violations(needs, run.hosts, run.model)):
            where = clause(self._answerable(job, run), "topology")
            _break(story, "topology", run.at, where, "; ".join(violations), (number,))
            return BROKEN
        stated = contract.classes[job.service_class].topology or contract.classes[run.service_class].topology
        return KEPT if stated else NOT_PROMISED

    def _answerable(self, job: Job, run: RunStarted) -> str:
        """Of the two classes whose topology an overflow run owes, the one that it failed."""
        own = needs_of(job, self._site.contract)
        return (
            job.service_class if any(self._site.violations(own, run.hosts, run.model)) else run.service_class
        )


def judge_preemption(
    story: Story, run: OpenRun, end: Instant, uncertainty: Duration, *, complete: bool
) -> tuple[Verdict, Blame | None]:
    """Promise 3. In a `complete` record, a notice that is not there was not given."""
    terms, notice = run.terms, None if run.undelivered else run.notice
    started = run.started.at if run.started.began is None else run.started.began
    if terms.preemption is None:
        return NOT_PROMISED, None
    # A run that left early could have stayed until the time that it was given.
    stop = run.stopped if run.stopped is not None else notice.stop_at if notice else end
    warned = notice.at if notice else stop
    if run.started.reservation:
        path, cause = "preemption", f"preempted under reservation {run.started.reservation}"
    elif terms.notice is None:
        path, cause = "preemption", "preempted in a class that never is"
    elif stop >= earliest_stop(terms, started, warned):
        return KEPT, None
    elif stop + uncertainty >= earliest_stop(terms, started, warned):
        return NOT_EVIDENCED, None
    elif notice and not complete and run.stopped is None and stop == end:
        return NOT_EVIDENCED, None  # It left by itself, and nothing shows how long it could have stayed.
    elif stop < started + terms.min_run:
        ran, owed = format_duration(stop - started), format_duration(terms.min_run)
        path, cause = "preemption.min_run", f"allowed to run for {ran}, of {owed} owed"
    elif notice or complete or run.stopped is not None:
        given = f"{format_duration(stop - warned)} of notice" if notice else "no notice"
        path, cause = "preemption.notice", f"had {given}, of {format_duration(terms.notice)} owed"
    else:
        return NOT_EVIDENCED, None
    where = clause(terms.name, path)
    _break(story, "preemption", min(stop, end), where, cause, run.events)
    return BROKEN, Blame(where, cause, run.events[1:])
