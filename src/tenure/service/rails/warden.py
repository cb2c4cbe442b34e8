"""Holds models to their rails for one leader's term. All of it runs on the leader's thread.

It sees each step before that is committed, so a grant that it objects to never reaches a driver. A notice
cannot be taken back, so for those the allocator asks first.
"""

from typing import TYPE_CHECKING, Literal

from tenure.engine.mover import Errand
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model import scenario
from tenure.model.events import rails as r
from tenure.model.job import Job
from tenure.model.rails import Move, Prediction, Submit, Victim, kind_of
from tenure.model.time import FOREVER, Instant
from tenure.service import stored
from tenure.service.calls import Caller, RejectedError
from tenure.service.rails import checks
from tenure.service.rails.checks import Breach
from tenure.service.rails.meter import Meter
from tenure.service.rails.register import Model, Proposal

if TYPE_CHECKING:
    from tenure.service.leader import Leader

Outcome = Literal["done", "rejected", "expired", "void", "stopped"]

_OF_THE_PROPOSAL = ("prediction", "approval", "fabric")
"""The other rails' details tell of what the model does for other tenants."""


class Warden:
    def __init__(self, leader: "Leader") -> None:
        self._leader, self._state, self.register = leader, leader.state, leader.records.rails
        self.meter = Meter(leader.note)
        self._due: Instant = -FOREVER
        """When something next expires."""
        self._vetoed: dict[str, Breach] = {}
        leader.engine.consent = self._consents
        leader.guards.append(self._guard)

    # Calls.

    def model(self, who: Caller, action: str) -> Model:
        """The caller's, if it still stands."""
        if not (model := self.register.models.get(who.name)):
            raise RejectedError("forbidden", "forbidden", "only a model that has rails may do this")
        self.check(model, action, checks.of_standing(model, who.token, self._state.now))
        return model

    def check(self, model: Model, action: str, breach: Breach | None) -> None:
        if breach:
            self.record(model, action, breach)
            raise RejectedError("forbidden", "beyond_rails", f"rail `{breach.rail}`: {breach.detail}")

    def record(self, model: Model, action: str, breach: Breach) -> None:
        self.meter.refuse(
            r.ModelRefused(self._state.now, model.set.model, breach.rail, action, breach.detail)
        )

    def note(self, event: r.RailEvent) -> None:
        self._leader.note(event)
        if isinstance(event, r.RailsSet | r.Proposed | r.ProposalApproved):
            self._due = min(self._due, event.expires)

    # Endings.

    def end(self, proposal: Proposal, how: Outcome, cause: str | None = None, by: str | None = None) -> None:
        made = proposal.made
        if proposal.state == "underway" and isinstance(made.deed, Move):
            for mover in self._leader.engine.runs.movers.values():
                if mover.errand and mover.errand.gpu == made.deed.gpu:
                    mover.errand = None
        self.note(r.ProposalEnded(self._state.now, made.proposal, how, cause, by))

    def stop(self, proposal: Proposal, breach: Breach) -> None:
        self.record(self.register.model_of(proposal), kind_of(proposal.made.deed), breach)
        told = breach.rail in _OF_THE_PROPOSAL
        self.end(
            proposal, "stopped", breach.detail if told else f"the rail `{breach.rail}` does not allow it"
        )

    def revoke(self, model: Model, by: str | None) -> None:
        self.note(r.ModelRevoked(self._state.now, model.set.model, by))
        for proposal in list(model.open.values()):
            self.end(proposal, "void", "its model was revoked" if by else "its model expired", by)
        # Those that wait go first, so that none is given what a stopped one leaves.
        self._cancel([name for name in model.jobs if self._waits(name)])
        for name in list(model.jobs):
            self._leader.lapse(name, "its model's authority")

    def _waits(self, name: str) -> bool:
        return name in self._state.jobs and self._state.jobs[name].stage < Stage.RUNNING

    def _cancel(self, names: list[str]) -> None:
        if names:
            self._leader.step([scenario.Cancel(at=self._state.now, job=name) for name in names])

    # Each step.

    def _guard(self, _: "Leader", events: list[e.Event]) -> None:
        if not self.register.models:
            return
        self.meter.tick(self._state.now)
        if self._state.now >= self._due:
            self.sweep()
        if self.register.jobs:
            named = (stored.job_of(each) for each in events if type(each) is not e.Progress)
            for name in dict.fromkeys(
                [*(each for each in named if each in self.register.jobs), *self._vetoed]
            ):
                self._hold_to_it(name)
        self._vetoed.clear()
        for proposal in list(self.register.moves.values()):
            self._see_to_move(proposal)

    def sweep(self) -> None:
        """Ends all that has expired, or that the rails no longer allow."""
        now, models, self._due = self._state.now, self.register.models.values(), FOREVER
        for model in models:
            if not model.revoked and now >= model.set.expires:
                self.revoke(model, None)
            for proposal in list(model.open.values()):
                if proposal.state == "pending" and now >= proposal.expires:
                    self.end(proposal, "expired", "nobody approved it in time")
        # Newest first, so that a cap which was lowered spares those that have waited longest.
        for name in list(reversed(self.register.jobs)):
            self._hold_to_it(name)
        standing = [each for each in models if not each.revoked]
        times = [each.set.expires for each in standing]
        times += [proposal.expires for each in standing for proposal in each.open.values()]
        self._due = min((at for at in times if at > now), default=FOREVER)

    def _hold_to_it(self, name: str) -> None:
        proposal, job, vetoed = (
            self.register.jobs.get(name),
            self._state.jobs.get(name),
            self._vetoed.pop(name, None),
        )
        if not proposal or not job:
            return
        if proposal.state == "underway":
            breach = checks.at_dispatch(self.register.model_of(proposal), proposal, self._state, job)
            if breach := breach or (None if job.grant else vetoed):
                self.stop(proposal, breach)
                self._cancel([name])
        elif self._waits(name):
            self._cancel([name])

    def _consents(self, claimant: Job, victims: list[Job]) -> bool:
        """Asked in the middle of a step, whose events the register has yet to hear of."""
        name = claimant.name
        if not (proposal := self.register.jobs.get(name)) or not isinstance(proposal.made.deed, Submit):
            return True
        unheard = [
            self._state.jobs[each.job].spec
            for each in self._leader.engine.outbox.events
            if type(each) is e.NoticeGiven and each.claimant == name and each.job in self._state.jobs
        ]
        # Its prediction covers all its runs together.
        now = Prediction(preempts=(*proposal.warned, *(Victim(x.name, x.gpus) for x in unheard + victims)))
        model, job = self.register.model_of(proposal), self._state.jobs[name]
        if breach := checks.of_prediction(proposal.made.prediction, now) or checks.at_dispatch(
            model, proposal, self._state, job
        ):
            self._vetoed[name] = breach
        return not breach and proposal.state == "underway"

    def _see_to_move(self, proposal: Proposal) -> None:
        """An errand is good for one effect, so all is checked again before the next."""
        state, model, (shift,) = self._state, self.register.model_of(proposal), proposal.made.prediction.moves
        movers = self._leader.engine.runs.movers.values()
        if not (mover := next((each for each in movers if shift.gpu in each.known.attached), None)):
            return self.stop(proposal, Breach("fabric", f"{shift.gpu} has left the pool"))
        at, effect = mover.known.attached[shift.gpu], mover.known.effect
        if effect and effect.intent.effect == proposal.effect and not effect.unknown:
            return None
        if at == shift.host and not (effect and effect.intent.gpu == shift.gpu):
            return self.end(proposal, "done")
        if breach := checks.of_authority(model, proposal, state.now):
            return self.stop(proposal, breach)
        if effect:
            return None
        if at not in (shift.source, None):
            return self.stop(proposal, Breach("prediction", f"{shift.gpu} has gone to {at} since"))
        if objection := mover.why_not_shift(shift.gpu, shift.host):
            return self.stop(proposal, Breach("fabric", objection))
        if not mover.errand:
            mover.take_errand(Errand(shift.gpu, shift.host, min(proposal.expires, model.set.expires)))
        return None
