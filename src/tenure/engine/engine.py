"""`step(now, observations) -> events, commands`."""

from collections.abc import Callable, Iterable
from typing import Any, Final

from tenure.allocator.allocator import Allocator
from tenure.engine import messages as m
from tenure.engine.authority import Authority
from tenure.engine.clerk import INTERRUPTIONS, Clerk
from tenure.engine.mover import Mover
from tenure.engine.outbox import Outbox
from tenure.engine.runs import Runs
from tenure.engine.stages import Stage
from tenure.engine.state import State
from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.refusal import Refusal
from tenure.model.scenario import Cancel, ClearHost, Resolve
from tenure.model.time import FOREVER, Instant

_ANSWERED_AT_ONCE: Final = frozenset({m.Place, m.Look})
"""While one of these is out, a job that waits may yet start in the same instant."""


class Engine:
    """A leader. Given the state that earlier leaders left, it goes on from where they stopped.

    The caller stores each step's events before it carries out that step's commands, in order. It steps again
    when it has news, and at `next_wake` at the latest; time never goes back.
    """

    def __init__(
        self,
        state: State,
        now: Instant,
        *,
        epoch: int | None = None,
        on_a_copy: bool = False,
        policy: str = "contract",
        sort_key: Callable[[str], int] | None = None,
    ) -> None:
        """A state that has never opened is a simulation's. `on_a_copy` of a live one, no leader was lost."""
        self.state, self._policy, self._sort_key = state, policy, sort_key
        state.advance(now)
        self.outbox = Outbox(state)
        self.clerk = Clerk(self.outbox)
        if state.opened is None:
            self.outbox.record(e.Opened(now, e.VERSION, e.Provenance.SIMULATED, policy))
        self.outbox.record(e.LeaderStarted(now, max(epoch or 0, state.epoch + 1)))
        if not on_a_copy:
            # What the last leader had under way is not assumed to have happened, nor assumed not to have.
            self.clerk.lose_track_of_effects()
        self.outbox.commands += [m.Judge(n) for n, job in state.jobs.items() if job.stage is Stage.FINISHED]
        self.outbox.commands += [m.Remove(job, grant) for grant, (job, _) in state.voided.items()]
        self.consent: Callable[[Job, list[Job]], bool] | None = None
        """Asked before any notice: may this claimant have these victims warned?"""
        self._assemble()

    def amend(self, event: e.TermsApplied) -> None:
        """Between two steps of one instant. Unused grants are void."""
        for job in list(self.runs.unplaced):
            self.runs.void(job, "the terms changed")
        self.outbox.record(event)
        self._assemble()

    def _assemble(self) -> None:
        """Makes an allocator for the terms in force, around the jobs that stand."""
        state = self.state
        self.authority = Authority(state)
        self.runs = runs = Runs(self.outbox, self.authority)
        wirings = self.authority.wirings_as_built()
        self.allocator = runs.allocator = Allocator(
            state.site, state.dues, state.fair, wirings, runs, state.now, self._policy, self._sort_key
        )
        self.allocator.desk.planner.consent = lambda job, victims: (
            not self.consent or self.consent(job, victims)
        )
        runs.movers = {
            f.name: Mover(f, self.outbox, self.authority, self.allocator, runs.pass_stages)
            for f in state.site.pool.fabrics
        }
        self._movers = list(runs.movers.values())
        for at in self.authority.expiries():
            runs.timers.at(at, self._qualification_expires)
        self._take_over()
        self._handlers: dict[type, Callable[[Any], object]] = {
            **self.clerk.handlers,
            m.Submitted: self._submitted,
            m.Placed: runs.placed,
            m.Reported: self._reported,
            m.Warned: self._warned,
            m.Exited: self._exited,
            m.LinedUp: self._lined_up,
            m.HostSeen: self._host_seen,
            m.Replied: self._replied,
            m.FabricStirred: lambda seen: self._look_at(seen.fabric),
            m.FabricView: lambda view: runs.movers[view.fabric].receive(view),
            Cancel: lambda action: runs.cancel(action.job),
            ClearHost: self._clear_host,
            Resolve: self._resolve,
        }

    def step(
        self, now: Instant, observations: Iterable[m.Observation] = ()
    ) -> tuple[list[e.Event], list[m.Command]]:
        state, outbox, runs = self.state, self.outbox, self.runs
        if now != state.now:
            if now < state.now:
                raise ValueError(f"time went back from {state.now} to {now}")
            state.advance(now)
            self.allocator.advance(now)
        for seen in observations:
            self._handlers[type(seen)](seen)
        if runs.timers.next <= now:
            runs.timers.fire(now)
        if self._movers or outbox.hardware_changed:
            self._govern()
        if runs.unplaced:
            runs.review_grants()
        self.allocator.decide()
        if self._movers:
            for mover in self._movers:
                mover.act()
            self._tell_allocator()
        if not outbox.commands or _ANSWERED_AT_ONCE.isdisjoint(map(type, outbox.commands)):
            self._explain_waits()
        return outbox.take()

    def next_wake(self) -> Instant:
        """When something is next to be done even if nothing is seen; `FOREVER` if never."""
        wake = min(self.runs.timers.next, self.allocator.next_wake())
        if self.runs.unplaced:
            wake = min(wake, *(job.grant.expires + 1 for job in self.runs.unplaced if job.grant))
        for mover in self._movers:
            wake = min(wake, mover.next_wake())
        return wake

    def next_look(self) -> Instant:
        """When a fabric in doubt is next looked at. Unless something changes, this goes on for ever."""
        return min((mover.next_look() for mover in self._movers), default=FOREVER)

    def waiting(self) -> dict[str, Refusal]:
        """What holds up each job that has been admitted and is not running."""
        waiting = (name for name, job in self.state.jobs.items() if job.stage < Stage.RUNNING)
        return {name: self.runs.why(self.allocator.tickets[name], thorough=True) for name in waiting}

    def _govern(self) -> None:
        for mover in self._movers:
            mover.check_deadlines()
        self._tell_allocator()
        for mover in self._movers:
            mover.review()
        self._tell_allocator()

    def _tell_allocator(self) -> None:
        if not self.outbox.hardware_changed:
            return
        self.outbox.hardware_changed = False
        state, authority = self.state, self.authority
        cut_off, fixed = authority.cut_off(), state.failed - state.fabric_of.keys()
        closed = cut_off | state.excluded.keys() | authority.closed_by_the_cluster()
        self.allocator.set_hardware(
            closed, cut_off, fixed, authority.closed_data(), authority.wirings(), dict(state.limits)
        )
        quarantined = {gpu for fabric in state.fabrics.values() for gpu in fabric.quarantined}
        for name in self.allocator.running_on(state.down, state.failed | quarantined):
            self.runs.stop(state.jobs[name], e.Cause.HARDWARE)
        self.runs.review_leases()

    def _take_over(self) -> None:
        state, runs, allocator = self.state, self.runs, self.allocator
        for job in list(state.jobs.values()):
            if job.stage < Stage.RUNNING:
                runs.void(job, "the leader that issued it is gone")
            if job.stage is Stage.SUBMITTED:
                allocator.submit(job.spec, job.submitted)
            elif job.stage is Stage.WAITING:
                allocator.resume(job.spec, None if job.run else job.promised, held=job.held)
                runs.watch_promise(job)
            elif job.run and job.grant:
                allocator.restore(job.spec, job.run, job.terms, job.grant.gpus, job.placed, job.saved)
                runs.watch_limit(job)
                runs.deliver_notice(job)
                if job.stop:
                    self.outbox.commands.append(m.Stop(job.spec.name))
                if job.stop or job.notice:
                    stop_at = job.notice.stop_at if job.notice and not job.stop else state.now
                    allocator.departs(job.spec.name, max(state.now, stop_at))
        allocator.open()
        self.outbox.hardware_changed = True

    def _submitted(self, seen: m.Submitted) -> None:
        if self.clerk.submitted(seen):
            self.allocator.submit(seen.job, self.state.now)

    def _explain_waits(self) -> None:
        """Records what holds a job up: when it arrives, and again if it reaches its deadline."""
        state, unexplained = self.state, self.runs.unexplained
        for entry in state.dues.at_deadline():
            unexplained.append(state.jobs[entry.job.name])
        for job in unexplained:
            if Stage.WAITING <= job.stage < Stage.READY and job.explained != state.now:
                why = self.runs.why(self.allocator.tickets[job.spec.name])
                self.outbox.record(e.JobWaiting(state.now, job.spec.name, why))
        unexplained.clear()

    def _reported(self, seen: m.Reported) -> None:
        if self.clerk.reported(seen) and seen.step is e.Step.CHECKPOINTED:
            self.allocator.saved(seen.job)

    def _warned(self, seen: m.Warned) -> None:
        if self.clerk.warned(seen):
            self.runs.deliver_notice(self.state.jobs[seen.job])

    def _exited(self, seen: m.Exited) -> None:
        if ending := self.clerk.exited(seen):
            waits_again = ending in INTERRUPTIONS and not seen.for_good
            self.allocator.ended(seen.job, waits_again=waits_again, held=seen.held)

    def _lined_up(self, seen: m.LinedUp) -> None:
        if (job := self.state.jobs.get(seen.job)) and job.held:
            self.outbox.record(e.JobLinedUp(self.state.now, seen.job))
            self.allocator.line_up(seen.job)

    def _qualification_expires(self) -> None:
        self.outbox.hardware_changed = True

    def _host_seen(self, seen: m.HostSeen) -> None:
        self.clerk.host_seen(seen)
        if fabric := self.state.site.fabric_of.get(seen.host):
            self._look_at(fabric.name)

    def _replied(self, seen: m.Replied) -> None:
        if effect := self.state.open_effect(seen.effect):
            self.runs.movers[effect.intent.fabric].effects.replied(effect, seen)
            self._look_at(effect.intent.fabric)

    def _look_at(self, fabric: str) -> None:
        self.runs.movers[fabric].wants_look = True

    def _clear_host(self, action: ClearHost) -> None:
        if action.host in self.state.excluded:
            self.outbox.record_change(e.HostCleared(self.state.now, action.host, action.by))
        else:
            self.outbox.record(
                e.ActionRefused(self.state.now, "clear_host", action.host, "it is not excluded")
            )

    def _resolve(self, action: Resolve) -> None:
        for mover in self._movers:
            if action.gpu in mover.known.attached:
                mover.effects.resolve(action)
                mover.look_afresh()
