"""Carries out the allocator's orders, and follows each run from its grant to its result."""

from typing import Final

from tenure.allocator.allocator import Allocator
from tenure.allocator.records import Hold, Phase, Ticket
from tenure.allocator.timers import Timers
from tenure.engine import messages as m
from tenure.engine.authority import Authority
from tenure.engine.mover import Mover, allowance
from tenure.engine.outbox import Outbox
from tenure.engine.records import JobState
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model.contract import Disposition
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import MINUTE, SECOND, Instant
from tenure.terms.notice import lease_notice, owed_from_delivery

PLACE_WITHIN: Final = 5 * MINUTE
"""How long a grant lasts once its GPUs can be in place."""
DELIVER_WITHIN: Final = 30 * SECOND
"""How long past its time a run may go on while its notice cannot be delivered."""


class Runs:
    allocator: Allocator

    def __init__(self, outbox: Outbox, authority: Authority) -> None:
        self.outbox, self.state, self.authority = outbox, outbox.state, authority
        self.record, self.jobs = outbox.record, outbox.state.jobs
        self.timers = Timers()
        self.movers: dict[str, Mover] = {}
        self.unexplained: list[JobState] = []
        self.unplaced: dict[JobState, None] = {}
        """Jobs with a grant that has not been used."""

    # The allocator's orders.

    def admit(self, ticket: Ticket) -> None:
        self.record(e.JobAdmitted(self.state.now, ticket.job.name, self._screening(ticket)))
        job = self.jobs[ticket.job.name]
        self.unexplained.append(job)
        self.watch_promise(job)

    def watch_promise(self, job: JobState) -> None:
        if job.promised is not None and job.promised >= self.state.now:
            self.timers.at(job.promised, self._explain_if_late, job)

    def _explain_if_late(self, job: JobState) -> None:
        if not job.run:
            self.unexplained.append(job)

    def refuse(self, ticket: Ticket, refusal: Refusal) -> None:
        self.record(e.JobRefused(self.state.now, ticket.job.name, refusal, self._screening(ticket)))

    def _screening(self, ticket: Ticket) -> int | None:
        if not (excluded := self.allocator.screening(ticket)):
            return None
        if excluded not in self.state.screenings:
            self.record(e.HostsScreened(self.state.now, len(self.state.screenings), excluded))
        return self.state.screenings[excluded]

    def grant(self, hold: Hold) -> None:
        state, job = self.state, self.jobs[hold.ticket.job.name]
        expires, movers = state.now + PLACE_WITHIN, []
        if hold.phase is Phase.MOVING:
            pooled = {card.name for card in self.allocator.hardware.cards_of(hold)}
            movers = [each for each in self.movers.values() if not pooled.isdisjoint(each.known.attached)]
            # Every other GPU of the fabric may have to move first.
            expires += max(
                allowance(x.switch.worst_move(len(x.switch.cards)) + x.fabric.timing.ready) for x in movers
            )
        reservation = hold.pledge.name if hold.pledge else None
        terms, name = hold.want.terms.name, job.spec.name
        self.record(
            e.GrantIssued(
                state.now,
                name,
                state.grants + 1,
                state.epoch,
                expires,
                terms,
                reservation,
                hold.device,
                hold.gpus,
                _workers_by_host(hold),
            )
        )
        self.unplaced[job] = None
        for mover in movers:
            mover.take_on(job)
        if not movers:
            self._ready(job)

    def revoke(self, ticket: Ticket, reason: str) -> None:
        self.void(self.jobs[ticket.job.name], reason)

    def void(self, job: JobState, reason: str) -> None:
        if grant := job.grant:
            if job.stage is Stage.READY:
                self.outbox.commands.append(m.Remove(grant.job, grant.grant))
            self.record(e.GrantVoided(self.state.now, grant.job, grant.grant, reason))
            self.unplaced.pop(job, None)
            for mover in self.movers.values():
                mover.drop(job)

    def warn(self, ticket: Ticket, stop_at: Instant, cause: e.Cause, claimant: str | None) -> None:
        self._warn(self.jobs[ticket.job.name], stop_at, cause, claimant)

    def reclass(self, hold: Hold, ended: e.Ending) -> None:
        name = hold.ticket.job.name
        self.record(e.RunEnded(self.state.now, name, ended))
        self._record_start(hold)
        self.allocator.runs_on(hold)

    def expire(self, ticket: Ticket) -> None:
        self.record(e.JobDropped(self.state.now, ticket.job.name, "expired"))

    def why(self, ticket: Ticket, *, thorough: bool = False) -> Refusal:
        if ticket.job.name in self.jobs and self.jobs[ticket.job.name].held:
            return Refusal(Reason.HELD, "job", "all of its pods", "that some are missing")
        state, refusal = self.state, self.allocator.reasons.of(ticket, thorough=thorough)
        if refusal.reason not in (Reason.CAPACITY, Reason.TOPOLOGY, Reason.UNSAFE_LOAN):
            return refusal
        if not (state.lacking or state.down or state.excluded or state.limits or state.fabrics):
            return refusal
        return self.authority.blocker(ticket.job, self.allocator.eligible_hosts(ticket), refusal)

    # From a grant to a run.

    def pass_stages(self, job: JobState) -> None:
        """Records what the fabrics' views have shown of a grant."""
        movers = [each for each in self.movers.values() if job in each.jobs]
        if job.stage is Stage.DISPATCHED and job.effects and all(each.has_brought(job) for each in movers):
            self.record(e.GpusReassigned(self.state.now, job.spec.name, job.effects))
        if all(job in each.ready for each in movers) and self.allocator.confirm(job.spec.name):
            for mover in movers:
                mover.drop(job)
            self._ready(job)

    def _ready(self, job: JobState) -> None:
        if job.grant:
            self.record(e.HostsReady(self.state.now, job.spec.name))
            self.outbox.commands.append(m.Place(job.grant))

    def review_grants(self) -> None:
        state = self.state
        amiss, now = state.lacking or state.down or state.excluded or state.failed, state.now
        for job in [each for each in self.unplaced if amiss or (each.grant and each.grant.expires < now)]:
            if job.grant and (objection := self.authority.objection(job.spec, job.grant)):
                self.allocator.revoke(job.spec.name, objection)

    def placed(self, seen: m.Placed) -> None:
        """A grant is good once, exactly as it was issued, by this leader, until it expires."""
        grant, job = seen.grant, self.jobs.get(seen.grant.job)
        if not job or job.stage is not Stage.READY or (job.grant is not grant and job.grant != grant):
            used = job is not None and job.stage is Stage.RUNNING and job.grant == grant
            reason = "the grant was already used" if used else "the grant is not one that stands"
            self.record(e.ActionRefused(self.state.now, "place", grant.job, reason))
            if not (job and job.grant and job.grant.grant == grant.grant):
                self.outbox.commands.append(m.Remove(grant.job, grant.grant))
        elif grant.expires < self.state.now:
            self.record(e.ActionRefused(self.state.now, "place", grant.job, "the grant has expired"))
            self.allocator.revoke(grant.job, "it expired")
        else:
            del self.unplaced[job]
            self._record_start(self.allocator.started(grant.job))
            self.watch_limit(job)

    def _record_start(self, hold: Hold) -> None:
        hosts, workers = {host: len(names) for host, names in hold.gpus.items()}, _workers_by_host(hold)
        name, reservation = hold.ticket.job.name, hold.pledge.name if hold.pledge else None
        self.record(
            e.RunStarted(self.state.now, name, hold.want.terms.name, reservation, hold.device, hosts, workers)
        )

    # While it runs.

    def watch_limit(self, job: JobState) -> None:
        if job.spec.limit is not None:
            self.timers.at(
                job.placed + job.spec.limit, self.stop_if_still_under, job, job.grant, e.Cause.LIMIT
            )

    def _warn(self, job: JobState, stop_at: Instant, cause: e.Cause, claimant: str | None) -> None:
        if not job.stop and not (job.notice and job.notice.stop_at <= stop_at):
            self.record(e.NoticeGiven(self.state.now, job.spec.name, stop_at, cause, claimant))
            self.deliver_notice(job)

    def deliver_notice(self, job: JobState) -> None:
        if not (notice := job.notice):
            return
        if not (self.state.live and job.delivered):
            self.outbox.commands.append(
                m.Warn(notice.job, notice.stop_at, owed_from_delivery(job.terms, notice))
            )
        if job.delivered:
            self.timers.at(notice.stop_at, self.stop_if_still_under, job, job.grant, notice.cause)
        else:
            self.timers.at(
                max(self.state.now, notice.stop_at) + DELIVER_WITHIN, self._undelivered, job, notice
            )

    def _undelivered(self, job: JobState, notice: e.NoticeGiven) -> None:
        if job.notice is notice:
            self.stop(job, notice.cause)

    def stop_if_still_under(self, job: JobState, grant: e.GrantIssued | None, cause: e.Cause) -> None:
        if job.grant is grant:
            self.stop(job, cause)

    def stop(self, job: JobState, cause: e.Cause) -> None:
        overrules = cause is e.Cause.CANCELLED and job.stop and job.stop.cause is not cause
        if job.stage is Stage.RUNNING and (not job.stop or overrules):
            self.record(e.StopOrdered(self.state.now, job.spec.name, cause))
            self.outbox.commands.append(m.Stop(job.spec.name))
            self.allocator.departs(job.spec.name, self.state.now)

    def review_leases(self) -> None:
        """A lease is renewed while its prerequisites hold, so it runs from the moment one was lost."""
        for job in self.jobs.values() if self.state.lacking else ():
            if (
                job.stage is Stage.RUNNING
                and job.grant
                and (lost := self.authority.over(job.spec, job.grant.gpus))
            ):
                self.timers.at(lost.at + job.terms.lease, self._lapse, job)

    def _lapse(self, job: JobState) -> None:
        if job.stage is not Stage.RUNNING or job.lapsed or not job.grant:
            return
        lost, terms, now = self.authority.over(job.spec, job.grant.gpus), job.terms, self.state.now
        if lost and now >= lost.at + terms.lease:
            self.lapse(job, lost.name)

    def lapse(self, job: JobState, prerequisite: str) -> None:
        """Applies a run's disposition."""
        if job.stage is not Stage.RUNNING or job.lapsed:
            return
        terms, now = job.terms, self.state.now
        self.record(e.LeaseLapsed(now, job.spec.name, prerequisite, terms.disposition))
        if terms.disposition is Disposition.STOP:
            self.stop(job, e.Cause.LEASE)
        elif terms.disposition is Disposition.NOTICE:
            stop_at = now + lease_notice(terms)
            self.allocator.departs(job.spec.name, stop_at)
            self._warn(job, stop_at, e.Cause.LEASE, None)

    # Its end.

    def cancel(self, name: str) -> None:
        job = self.jobs.get(name)
        if not job or job.stage is Stage.FINISHED:
            self.record(e.ActionRefused(self.state.now, "cancel", name, "no such job is waiting or running"))
        elif job.stage is Stage.RUNNING:
            self.stop(job, e.Cause.CANCELLED)
        else:
            self.allocator.cancel(name)
            self.record(e.JobDropped(self.state.now, name, "cancelled"))


def _workers_by_host(hold: Hold) -> dict[str, int] | None:
    if hold.want.each and len(hold.shares) > 1:
        return {bin.name: share.workers for bin, share in hold.shares.items()}
    return None
