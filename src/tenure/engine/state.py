"""All that the engine knows, as a fold over its events. A restart replays events, never decisions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Final

from msgspec import Struct

from tenure.allocator.fairshare import FairShare
from tenure.allocator.records import size_of
from tenure.engine.stages import Stage, advance
from tenure.model import events as e
from tenure.model.contract import ServiceClass
from tenure.model.job import Job
from tenure.model.refusal import Exclusion
from tenure.model.time import FOREVER, Instant
from tenure.terms.dues import Dues
from tenure.terms.eligibility import Site


class JobState(Struct, eq=False):
    spec: Job
    submitted: Instant
    stage: Stage = Stage.SUBMITTED
    grant: e.GrantIssued | None = None
    effects: tuple[int, ...] = ()
    """Those applied for the current grant."""
    run: e.RunStarted | None = None
    """Its current run or, while it waits again, its last."""
    placed: Instant = 0
    """When its process started. A promotion does not change this, so a limit counts from it."""
    saved: Instant = 0
    notice: e.NoticeGiven | None = None
    stop: e.StopOrdered | None = None
    done: bool = False
    lapsed: bool = False
    explained: Instant | None = None


@dataclass(slots=True, eq=False)
class OpenEffect:
    intent: e.EffectIntended
    reply: str | None = None
    unknown: bool = False
    seen: tuple[str, str] | None = None


@dataclass(slots=True, eq=False)
class FabricState:
    attached: dict[str, str | None]
    """Where each GPU is plugged. Who may use it is a separate record: the grants."""
    effect: OpenEffect | None = None
    quarantined: dict[str, str] = field(default_factory=dict)
    resolving: set[str] = field(default_factory=set)
    versions: dict[str, str] | None = None
    first_versions: dict[str, str] = field(default_factory=dict)


class State:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.dues = Dues(site)
        self.fair = FairShare(site.contract)
        self.now: Instant = 0
        self.opened: Instant | None = None
        self.epoch = self.grants = self.effects = 0
        self.jobs: dict[str, JobState] = {}
        """Those that are not over, in order of submission."""
        self.screenings: dict[tuple[Exclusion, ...], int] = {}
        self.down: set[str] = set()
        self.excluded: set[str] = set()
        self.failed: set[str] = set()
        self.lacking: dict[str, e.PrerequisiteChanged] = {}
        """Prerequisites that do not hold, and since when."""
        self.fabrics = {f.name: FabricState({g.name: g.attached for g in f.gpus}) for f in site.pool.fabrics}
        self.fabric_of = {gpu: fabric for fabric in self.fabrics.values() for gpu in fabric.attached}

    def advance(self, now: Instant) -> None:
        if now != self.now or self.opened is None:
            self.now = now
            self.dues.advance(now)
            self.fair.advance(now)

    def terms_of(self, job: JobState) -> ServiceClass:
        return self.site.contract.classes[job.run.service_class if job.run else job.spec.service_class]

    def last_deadline(self) -> Instant:
        """The latest start deadline of any job that has yet to start."""
        deadlines = [due.deadline for _, due in self.dues.still_due() if not due.lapses]
        for job in self.jobs.values():
            within, reserved = (
                self.terms_of(job).within,
                (job.spec.tenant, job.spec.service_class) in self.dues.lines,
            )
            if within is not None and not job.run and not reserved:
                deadlines.append(job.submitted + within)
        return max(deadlines, default=-FOREVER)

    def apply(self, event: e.Event) -> None:
        if fold := FOLDS.get(type(event)):
            fold(self, event)

    def _move(self, name: str, fact: type[e.Event] | e.Ending) -> JobState:
        job = self.jobs[name]
        job.stage = advance(name, job.stage, fact)
        return job

    def _forget(self, name: str) -> None:
        del self.jobs[name]
        self.dues.forget(name)

    def _opened(self, event: e.Opened) -> None:
        self.opened = event.at

    def _leader(self, event: e.LeaderStarted) -> None:
        self.epoch = event.epoch

    def _submitted(self, event: e.JobSubmitted) -> None:
        self.jobs[event.spec.name] = JobState(event.spec, event.at)
        self.dues.submit(event.spec)

    def _screened(self, event: e.HostsScreened) -> None:
        self.screenings[event.excluded] = event.screening

    def _passed(self, event: e.JobAdmitted | e.GpusReassigned | e.HostsReady) -> None:
        self._move(event.job, type(event))

    def _over(self, event: e.JobRefused | e.JobDropped | e.JobJudged) -> None:
        self._move(event.job, type(event))
        self._forget(event.job)

    def _waiting(self, event: e.JobWaiting) -> None:
        self.jobs[event.job].explained = event.at

    def _granted(self, event: e.GrantIssued) -> None:
        job = self._move(event.job, e.GrantIssued)
        job.grant, job.effects, self.grants = event, (), event.grant

    def _voided(self, event: e.GrantVoided) -> None:
        self._move(event.job, e.GrantVoided).grant = None

    def _started(self, event: e.RunStarted) -> None:
        job = self.jobs[event.job]
        if job.stage is Stage.READY:
            job.placed = job.saved = event.at
        self._move(event.job, e.RunStarted).run = event
        self.dues.start(event)
        if not event.reservation:
            self.fair.ran(job.spec.tenant, job.spec.gpus * size_of(event.model))

    def _progress(self, event: e.Progress) -> None:
        if event.step is e.Step.DONE:
            self.jobs[event.job].done = True
        elif event.step is e.Step.CHECKPOINTED:
            self.jobs[event.job].saved = event.at

    def _notice(self, event: e.NoticeGiven) -> None:
        self.jobs[event.job].notice = event

    def _stop(self, event: e.StopOrdered) -> None:
        self.jobs[event.job].stop = event

    def _lapsed(self, event: e.LeaseLapsed) -> None:
        self.jobs[event.job].lapsed = True

    def _ended(self, event: e.RunEnded) -> None:
        job = self._move(event.job, event.ended)
        if job.run and not job.run.reservation:
            self.fair.ran(job.spec.tenant, -job.spec.gpus * size_of(job.run.model))
        self.dues.end(event.job, waits_again=job.stage is Stage.WAITING)
        if job.stage is Stage.OVER or (job.stage is Stage.FINISHED and job.spec.kind == "service"):
            self._forget(event.job)
        elif job.stage is not Stage.BETWEEN_RUNS:
            job.grant = job.notice = job.stop = None
            job.lapsed = job.done = False

    def _host(self, event: e.HostChanged) -> None:
        (self.down.discard if event.up else self.down.add)(event.host)

    def _gpus(self, event: e.GpusChanged) -> None:
        (self.failed.difference_update if event.healthy else self.failed.update)(event.gpus)

    def _exclusion(self, event: e.HostExcluded | e.HostCleared) -> None:
        (self.excluded.add if isinstance(event, e.HostExcluded) else self.excluded.discard)(event.host)

    def _prerequisite(self, event: e.PrerequisiteChanged) -> None:
        if event.standing is e.Standing.HOLDS:
            self.lacking.pop(event.name, None)
        else:
            since = self.lacking.get(event.name, event).at
            self.lacking[event.name] = e.PrerequisiteChanged(since, event.name, event.standing)

    def _versions(self, event: e.VersionsSeen) -> None:
        fabric = self.fabrics[event.fabric]
        if fabric.versions is None:
            fabric.first_versions = event.versions
        fabric.versions = event.versions

    def _intended(self, event: e.EffectIntended) -> None:
        self.fabrics[event.fabric].effect, self.effects = OpenEffect(event), event.effect

    def open_effect(self, effect: int) -> OpenEffect | None:
        return next(
            (f.effect for f in self.fabrics.values() if f.effect and f.effect.intent.effect == effect), None
        )

    def _effect_news(self, event: e.EffectReplied | e.EffectUnknown | e.EffectSeen) -> None:
        if not (effect := self.open_effect(event.effect)):
            return
        if isinstance(event, e.EffectReplied):
            effect.reply = event.reply
        elif isinstance(event, e.EffectSeen):
            effect.seen = (event.inventory, event.host)
        else:
            effect.unknown = True
            self.fabric_of[effect.intent.gpu].quarantined[effect.intent.gpu] = event.cause

    def _settled(self, event: e.EffectSettled) -> None:
        if not (effect := self.open_effect(event.effect)):
            return
        intent = effect.intent
        fabric = self.fabrics[intent.fabric]
        fabric.effect = None
        fabric.quarantined.pop(intent.gpu, None)
        fabric.resolving.discard(intent.gpu)
        if event.outcome == "applied":
            fabric.attached[intent.gpu] = intent.host if intent.kind == "attach" else None
            if (job := self.jobs.get(intent.job)) and job.grant and job.grant.at <= intent.at:
                job.effects += (intent.effect,)

    def _quarantined(self, event: e.GpuQuarantined) -> None:
        self.fabric_of[event.gpu].quarantined[event.gpu] = event.reason

    def _resolution(self, event: e.ResolutionRecorded) -> None:
        self.fabric_of[event.gpu].resolving.add(event.gpu)

    def _located(self, event: e.GpuLocated) -> None:
        fabric = self.fabric_of[event.gpu]
        fabric.attached[event.gpu] = event.host
        fabric.quarantined.pop(event.gpu, None)
        fabric.resolving.discard(event.gpu)


FOLDS: Final[dict[type, Callable[[State, Any], None]]] = {
    e.Opened: State._opened,
    e.LeaderStarted: State._leader,
    e.JobSubmitted: State._submitted,
    e.HostsScreened: State._screened,
    e.JobAdmitted: State._passed,
    e.JobRefused: State._over,
    e.JobWaiting: State._waiting,
    e.GrantIssued: State._granted,
    e.GrantVoided: State._voided,
    e.GpusReassigned: State._passed,
    e.HostsReady: State._passed,
    e.RunStarted: State._started,
    e.Progress: State._progress,
    e.NoticeGiven: State._notice,
    e.StopOrdered: State._stop,
    e.RunEnded: State._ended,
    e.JobJudged: State._over,
    e.JobDropped: State._over,
    e.HostChanged: State._host,
    e.GpusChanged: State._gpus,
    e.HostExcluded: State._exclusion,
    e.HostCleared: State._exclusion,
    e.PrerequisiteChanged: State._prerequisite,
    e.VersionsSeen: State._versions,
    e.LeaseLapsed: State._lapsed,
    e.EffectIntended: State._intended,
    e.EffectReplied: State._effect_news,
    e.EffectUnknown: State._effect_news,
    e.EffectSeen: State._effect_news,
    e.EffectSettled: State._settled,
    e.GpuQuarantined: State._quarantined,
    e.ResolutionRecorded: State._resolution,
    e.GpuLocated: State._located,
}
