"""Records what tenants and hosts report. It decides nothing, so it goes on while no leader lives."""

from collections.abc import Callable
from typing import Any, Final

from msgspec.structs import replace

from tenure.engine import messages as m
from tenure.engine.outbox import Outbox
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model.time import Instant
from tenure.terms.notice import owed_from_delivery

_ENDINGS: Final = {
    e.Cause.RECLAIM: e.Ending.PREEMPTED,
    e.Cause.PRIORITY: e.Ending.PREEMPTED,
    e.Cause.WINDOW_OPENS: e.Ending.PREEMPTED,
    e.Cause.MAINTENANCE: e.Ending.PREEMPTED,
    e.Cause.WINDOW_CLOSES: e.Ending.EXPIRED,
    e.Cause.LIMIT: e.Ending.EXPIRED,
    e.Cause.CANCELLED: e.Ending.CANCELLED,
    e.Cause.HARDWARE: e.Ending.FAULT,
    e.Cause.LEASE: e.Ending.FAULT,
}
INTERRUPTIONS: Final = (e.Ending.PREEMPTED, e.Ending.FAULT)
"""After one of these a job waits again."""


class Clerk:
    def __init__(self, outbox: Outbox) -> None:
        self.outbox, self.state = outbox, outbox.state
        self.record, self.jobs = outbox.record, outbox.state.jobs
        self.handlers: dict[type, Callable[[Any], object]] = {
            m.Submitted: self.submitted,
            m.Reported: self.reported,
            m.Warned: self.warned,
            m.Exited: self.exited,
            m.Judged: self.judged,
            m.HostSeen: self.host_seen,
            m.LimitSeen: self.limit_seen,
            m.GpusSeen: self.gpus_seen,
            m.PrerequisiteSeen: lambda seen: outbox.set_standing(seen.name, seen.standing),
        }

    def step(self, now: Instant, news: list[m.Observation]) -> tuple[list[e.Event], list[m.Observation]]:
        """For a time without a leader. Returns the events, and the news that must wait for the next one."""
        self.state.advance(now)
        self.lose_track_of_effects()
        for seen in news:
            if handle := self.handlers.get(type(seen)):
                handle(seen)
        return self.outbox.take()[0], [each for each in news if type(each) not in self.handlers]

    def lose_track_of_effects(self) -> None:
        for name, fabric in self.state.fabrics.items():
            if fabric.qualifying:
                self.outbox.record_change(e.QualificationEnded(self.state.now, name, "its leader stopped"))
            if fabric.effect and not fabric.effect.unknown:
                cause = "its leader stopped before it was settled"
                self.outbox.record_change(e.EffectUnknown(self.state.now, fabric.effect.intent.effect, cause))

    def submitted(self, seen: m.Submitted) -> bool:
        job, contract = seen.job, self.state.site.contract
        if job.name in self.jobs:
            objection = "a job of that name is not over"
        elif job.tenant not in contract.tenants or job.service_class not in contract.classes:
            objection = "the contract has no such tenant or class"
        else:
            self.record(e.JobSubmitted(self.state.now, job))
            return True
        self.record(e.ActionRefused(self.state.now, "submit", job.name, objection))
        return False

    def reported(self, seen: m.Reported) -> bool:
        job = self.jobs.get(seen.job)
        if not job or job.stage is not Stage.RUNNING:
            return False
        self.record(e.Progress(self.state.now, seen.job, seen.step))
        return True

    def warned(self, seen: m.Warned) -> bool:
        job, now = self.jobs.get(seen.job), self.state.now
        if not job or not job.notice or job.delivered or job.stop:
            return False
        stop_at = max(job.notice.stop_at, now + owed_from_delivery(job.terms, job.notice))
        self.record(e.NoticeDelivered(now, seen.job, stop_at))
        return True

    def adopt(self, grant: e.GrantIssued) -> None:
        """Records a run that started under a grant which its leader did not live to see used."""
        hosts, now = {host: len(names) for host, names in grant.gpus.items()}, self.state.now
        self.record(
            e.RunStarted(
                now, grant.job, grant.service_class, grant.reservation, grant.model, hosts, grant.workers
            )
        )

    def exited(self, seen: m.Exited) -> e.Ending | None:
        job, now = self.jobs.get(seen.job), self.state.now
        if not job or job.stage is not Stage.RUNNING:
            return None
        if seen.killed_by == "lease" and not job.lapsed:
            self.record(e.LeaseLapsed(now, seen.job, "leader", job.terms.disposition))
        elif seen.killed_by == "limit" and not job.stop:
            self.record(e.StopOrdered(now, seen.job, e.Cause.LIMIT))
        elif seen.killed_by == "notice" and job.notice and not job.stop:
            self.record(e.StopOrdered(now, seen.job, job.notice.cause))
        elif seen.killed_by == "tenant" and not job.stop:
            self.record(e.StopOrdered(now, seen.job, e.Cause.CANCELLED))
        told = job.stop or job.notice
        if job.done or seen.result or not (told or seen.killed_by):
            ending = e.Ending.FINISHED
        else:
            ending = _ENDINGS[told.cause] if told and (job.stop or not seen.killed_by) else e.Ending.FAULT
        held = seen.held and ending in INTERRUPTIONS and not seen.for_good
        self.record(e.RunEnded(now, seen.job, ending, exit_code=seen.code, held=held))
        if ending is e.Ending.FINISHED and job.spec.kind != "service":
            if job.own.acceptance.rule == "exit-code" or seen.result in (None, "failed"):
                self.record(e.JobJudged(now, seen.job, seen.result or "failed", "exit-code"))
            else:
                self.outbox.commands.append(m.Judge(seen.job))
        elif seen.for_good and ending in INTERRUPTIONS:
            self.record(e.JobDropped(now, seen.job, "cancelled"))
        return ending

    def judged(self, seen: m.Judged) -> None:
        job = self.jobs.get(seen.job)
        if job and job.stage is Stage.FINISHED:
            self.record(e.JobJudged(self.state.now, seen.job, seen.result, seen.by))

    def host_seen(self, seen: m.HostSeen) -> None:
        if seen.up == (seen.host in self.state.down):
            self.outbox.record_change(e.HostChanged(self.state.now, seen.host, seen.up))

    def limit_seen(self, seen: m.LimitSeen) -> None:
        limit, state = seen.limit, self.state
        known = state.limits.get(limit.host) or e.HostLimited(0, limit.host)
        if limit.host in state.site.hosts and replace(known, at=limit.at) != limit:
            self.outbox.record_change(replace(limit, at=state.now))

    def gpus_seen(self, seen: m.GpusSeen) -> None:
        if changed := tuple(gpu for gpu in seen.gpus if seen.healthy == (gpu in self.state.failed)):
            self.outbox.record_change(e.GpusChanged(self.state.now, changed, seen.healthy))
