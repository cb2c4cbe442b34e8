"""All that the engine knows, as a fold over its events. A restart replays events, never decisions."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Final

from msgspec.structs import replace

from tenure.allocator.fairshare import FairShare
from tenure.allocator.records import size_of
from tenure.engine.records import FabricState, JobState, OpenEffect
from tenure.engine.stages import Stage, advance
from tenure.model import events as e
from tenure.model.contract import Contract
from tenure.model.pool import Pool
from tenure.model.refusal import Exclusion
from tenure.model.time import FOREVER, MINUTE, Instant
from tenure.terms.amendment import amended
from tenure.terms.dues import Dues
from tenure.terms.eligibility import Site

GOVERNED: Final = "contract"
"""The scheduler of a live stream in which Tenure decides. One that names another is only observed."""


class State:
    def __init__(self, pool: Pool, contract: Contract, history: Iterable[e.Event] = ()) -> None:
        self.site = Site(pool, contract)
        self.dues = Dues(self.site)
        self.fair = FairShare(contract)
        self.live = self.observed = False
        self.revision = 0
        self.now: Instant = 0
        self.opened: Instant | None = None
        self.epoch = self.grants = self.effects = 0
        self.jobs: dict[str, JobState] = {}
        """Those that are not over, in order of submission."""
        self.voided: dict[int, tuple[str, Instant]] = {}
        """Void grants that may have started something, with when a leader last took on removing it."""
        self.screenings: dict[tuple[Exclusion, ...], int] = {}
        self.down: set[str] = set()
        self.excluded: dict[str, str] = {}
        """Hosts that take no new work, and why."""
        self.limits: dict[str, e.HostLimited] = {}
        self.failed: set[str] = set()
        self.lacking: dict[str, e.PrerequisiteChanged] = {}
        """Prerequisites that do not hold, and since when."""
        self.attested: dict[str, e.PrerequisiteAttested] = {}
        self.fabrics: dict[str, FabricState] = {}
        self._wire()
        self.replay(history)

    def replay(self, history: Iterable[e.Event]) -> None:
        for event in history:
            self.advance(event.at)
            self.apply(event)

    def _wire(self) -> None:
        for each in self.site.pool.fabrics:
            known = self.fabrics.setdefault(each.name, FabricState({}))
            known.attached = {gpu.name: known.attached.get(gpu.name, gpu.attached) for gpu in each.gpus}
            for gpu in known.quarantined.keys() - known.attached.keys():
                known.clear(gpu)
            if known.effect and known.effect.intent.gpu not in known.attached:
                known.effect = None  # Its outcome stays unknown, and no longer bears on anything.
        self.fabric_of = {gpu: fabric for fabric in self.fabrics.values() for gpu in fabric.attached}

    def advance(self, now: Instant) -> None:
        if now != self.now or self.opened is None:
            self.now = now
            self.dues.advance(now)
            self.fair.advance(now)

    def last_deadline(self) -> Instant:
        """The latest start deadline of any job that has yet to start."""
        deadlines = [due.deadline for _, due in self.dues.still_due() if not due.lapses]
        deadlines += [job.promised for job in self.jobs.values() if job.promised is not None and not job.run]
        return max(deadlines, default=-FOREVER)

    def deadline(self, name: str) -> Instant:
        """By when a waiting job was promised a start; `FOREVER` if it was not."""
        job, entry = self.jobs[name], self.dues.entries.get(name)
        if entry and entry.due:
            return FOREVER if entry.due.lapses else entry.due.deadline
        return FOREVER if job.run or job.promised is None else job.promised

    def hosts_of(self, job: JobState) -> Collection[str]:
        """Where it runs, or has been granted GPUs."""
        if job.grant:
            return job.grant.gpus
        return job.run.hosts if job.run and job.stage is Stage.RUNNING else ()

    def apply(self, event: e.Event) -> None:
        if fold := FOLDS.get(type(event)):
            fold(self, event)

    def _move(self, name: str, fact: type[e.Event] | e.Ending) -> JobState:
        job = self.jobs[name]
        job.stage = advance(name, job.stage, fact, observed=self.observed)
        return job

    def _forget(self, name: str) -> None:
        del self.jobs[name]
        self.dues.forget(name)

    def _opened(self, event: e.Opened) -> None:
        self.opened, self.live = event.at, event.live
        self.observed = event.live and event.scheduler != GOVERNED

    def _amended(self, event: e.TermsApplied) -> None:
        old = self.site
        self.site = site = Site(*amended(old.pool, old.contract, event))
        self.revision += 1
        going = (job for job in self.jobs.values() if job.stage < Stage.FINISHED)
        self.dues.amend(site, ((job.spec, job.stage < Stage.RUNNING and not job.held) for job in going))
        self.fair.amend(site.contract, self.now)
        self._wire()
        for host in old.hosts.keys() - site.hosts.keys():
            self.down.discard(host)
            self.excluded.pop(host, None)
            self.limits.pop(host, None)
        if self.failed:
            self.failed &= site.devices()
        for each in set(old.pool.prerequisites) - set(site.pool.prerequisites):
            self.lacking.pop(each.name, None)
            self.attested.pop(each.name, None)

    def _leader(self, event: e.LeaderStarted) -> None:
        self.epoch = event.epoch
        self.voided = {grant: (job, event.at) for grant, (job, _) in self.voided.items()}

    def _submitted(self, event: e.JobSubmitted) -> None:
        job, terms = event.spec, self.site.contract.classes[event.spec.service_class]
        within = None if (job.tenant, job.service_class) in self.dues.lines else terms.within
        self.jobs[job.name] = JobState(
            job, event.at, terms, terms, None if within is None else event.at + within
        )
        self.dues.submit(job)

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
        if self.jobs[event.job].stage is Stage.READY:
            # A leader that is still recording this long afterwards has sent its earlier commands.
            self.voided = {grant: each for grant, each in self.voided.items() if event.at < each[1] + MINUTE}
            self.voided[event.grant] = event.job, event.at
        self._move(event.job, e.GrantVoided).grant = None

    def _started(self, event: e.RunStarted) -> None:
        job = self.jobs[event.job]
        if job.stage is not Stage.BETWEEN_RUNS:
            job.placed = job.saved = event.at
            job.reports = 0
        classes = self.site.contract.classes
        job.own, job.terms = classes[job.spec.service_class], classes[event.service_class]
        self._move(event.job, e.RunStarted).run = event
        self.dues.start(event)
        if not event.reservation:
            self.fair.ran(job.spec.tenant, job.spec.gpus * size_of(event.model))

    def _identified(self, event: e.GpusIdentified) -> None:
        self.jobs[event.job].uuids = event.uuids

    def _progress(self, event: e.Progress) -> None:
        job = self.jobs[event.job]
        job.reports += 1
        if event.step is e.Step.DONE:
            job.done = True
        elif event.step is e.Step.CHECKPOINTED:
            job.saved = event.at

    def _notice(self, event: e.NoticeGiven) -> None:
        job = self.jobs[event.job]
        job.notice, job.delivered = event, not self.live

    def _delivered(self, event: e.NoticeDelivered) -> None:
        job = self.jobs[event.job]
        job.notice, job.delivered = job.notice and replace(job.notice, stop_at=event.stop_at), True

    def _stop(self, event: e.StopOrdered) -> None:
        self.jobs[event.job].stop = event

    def _lapsed(self, event: e.LeaseLapsed) -> None:
        self.jobs[event.job].lapsed = True

    def _ended(self, event: e.RunEnded) -> None:
        job = self._move(event.job, event.ended)
        if job.run and not job.run.reservation:
            self.fair.ran(job.spec.tenant, -job.spec.gpus * size_of(job.run.model))
        job.held = event.held
        self.dues.end(event.job, waits_again=job.stage is Stage.WAITING and not event.held)
        if job.stage is Stage.OVER or (job.stage is Stage.FINISHED and job.spec.kind == "service"):
            self._forget(event.job)
        elif job.stage is not Stage.BETWEEN_RUNS:
            job.grant = job.notice = job.stop = None
            job.lapsed = job.done = False
            job.uuids = {}

    def _lined_up(self, event: e.JobLinedUp) -> None:
        if (job := self.jobs[event.job]).held:
            job.held = False
            self.dues.rejoin(event.job)

    def _host(self, event: e.HostChanged) -> None:
        (self.down.discard if event.up else self.down.add)(event.host)

    def _gpus(self, event: e.GpusChanged) -> None:
        (self.failed.difference_update if event.healthy else self.failed.update)(event.gpus)

    def _limited(self, event: e.HostLimited) -> None:
        if event.lifted:
            self.limits.pop(event.host, None)
        else:
            self.limits[event.host] = event

    def _exclusion(self, event: e.HostExcluded | e.HostCleared) -> None:
        if isinstance(event, e.HostExcluded):
            self.excluded[event.host] = event.reason
        else:
            self.excluded.pop(event.host, None)

    def _attested(self, event: e.PrerequisiteAttested) -> None:
        self.attested[event.name] = event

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
        fabric, self.effects = self.fabrics[event.fabric], event.effect
        fabric.effect, fabric.refusal = OpenEffect(event), ""
        fabric.edits.begin_effect()

    def _call(self, event: e.CallIntended | e.CallAnswered) -> None:
        edits = self.fabrics[event.fabric].edits
        if isinstance(event, e.CallIntended):
            edits.intend(event)
        else:
            edits.answer(event)

    def _qualification(self, event: e.QualificationBegan | e.QualificationEnded) -> None:
        fabric = self.fabrics[event.fabric]
        if isinstance(event, e.QualificationEnded):
            fabric.qualified = event
        elif fabric.qualification and fabric.qualifying:
            fabric.qualification = replace(fabric.qualification, uuid=event.uuid)
        else:
            fabric.qualification, fabric.qualified, fabric.trial_effects = event, None, 0

    def open_effect(self, effect: int) -> OpenEffect | None:
        return next(
            (f.effect for f in self.fabrics.values() if f.effect and f.effect.intent.effect == effect), None
        )

    def _effect_news(self, event: e.EffectReplied | e.EffectUnknown | e.EffectSeen) -> None:
        if not (effect := self.open_effect(event.effect)):
            return
        if isinstance(event, e.EffectReplied):
            effect.reply = event.reply
            self.fabrics[effect.intent.fabric].refusal = event.detail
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
        fabric.clear(intent.gpu)
        if event.outcome == "applied":
            fabric.attached[intent.gpu] = intent.host if intent.kind == "attach" else None
            fabric.trial_effects += not intent.job and (
                not fabric.qualified or intent.at <= fabric.qualified.at
            )
            if (job := self.jobs.get(intent.job)) and job.grant and job.grant.at <= intent.at:
                job.effects += (intent.effect,)

    def _quarantined(self, event: e.GpuQuarantined) -> None:
        self.fabric_of[event.gpu].quarantined[event.gpu] = event.reason

    def _proposed(self, event: e.ResolutionProposed) -> None:
        self.fabric_of[event.gpu].proposed[event.gpu] = event

    def _resolution(self, event: e.ResolutionRecorded) -> None:
        self.fabric_of[event.gpu].proposed.pop(event.gpu, None)
        self.fabric_of[event.gpu].resolving.add(event.gpu)

    def _located(self, event: e.GpuLocated) -> None:
        fabric = self.fabric_of[event.gpu]
        fabric.attached[event.gpu] = event.host
        fabric.clear(event.gpu)


FOLDS: Final[dict[type, Callable[[State, Any], None]]] = {
    e.Opened: State._opened,
    e.LeaderStarted: State._leader,
    e.TermsApplied: State._amended,
    e.JobSubmitted: State._submitted,
    e.JobLinedUp: State._lined_up,
    e.HostsScreened: State._screened,
    e.JobAdmitted: State._passed,
    e.JobRefused: State._over,
    e.JobWaiting: State._waiting,
    e.GrantIssued: State._granted,
    e.GrantVoided: State._voided,
    e.GpusReassigned: State._passed,
    e.HostsReady: State._passed,
    e.RunStarted: State._started,
    e.GpusIdentified: State._identified,
    e.Progress: State._progress,
    e.NoticeGiven: State._notice,
    e.NoticeDelivered: State._delivered,
    e.StopOrdered: State._stop,
    e.RunEnded: State._ended,
    e.JobJudged: State._over,
    e.JobDropped: State._over,
    e.HostChanged: State._host,
    e.GpusChanged: State._gpus,
    e.HostLimited: State._limited,
    e.HostExcluded: State._exclusion,
    e.HostCleared: State._exclusion,
    e.PrerequisiteChanged: State._prerequisite,
    e.PrerequisiteAttested: State._attested,
    e.VersionsSeen: State._versions,
    e.LeaseLapsed: State._lapsed,
    e.EffectIntended: State._intended,
    e.CallIntended: State._call,
    e.CallAnswered: State._call,
    e.QualificationBegan: State._qualification,
    e.QualificationEnded: State._qualification,
    e.EffectReplied: State._effect_news,
    e.EffectUnknown: State._effect_news,
    e.EffectSeen: State._effect_news,
    e.EffectSettled: State._settled,
    e.GpuQuarantined: State._quarantined,
    e.ResolutionProposed: State._proposed,
    e.ResolutionRecorded: State._resolution,
    e.GpuLocated: State._located,
}
