"""Models, their proposals and what they have used, as a fold over the ledger."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from hashlib import sha256
from typing import Final

from tenure.engine.clerk import INTERRUPTIONS
from tenure.engine.records import JobState
from tenure.model import events as e
from tenure.model.device import share
from tenure.model.events import rails as r
from tenure.model.money import cost
from tenure.model.rails import Move, ProposalState, Reserve, Submit, Victim
from tenure.model.time import FOREVER, Instant, or_forever
from tenure.service import stored
from tenure.terms.eligibility import Site

KEPT: Final = 200
"""Of each model's proposals that have ended. The rest are only in the events."""
_REFUSALS_KEPT: Final = 20
_GOES_ON: Final = (e.Ending.PROMOTED, e.Ending.DEMOTED)


@dataclass(slots=True, eq=False)
class Proposal:
    made: r.Proposed
    digest: str
    expires: Instant
    state: ProposalState = "pending"
    cause: str | None = None
    approved_by: str | None = None
    ended_by: str | None = None
    warned: list[Victim] = field(default_factory=list)
    """One for each notice that was given for it."""
    submitted: bool = False
    started: bool = False
    rate: Fraction = Fraction(0)
    """What a millisecond of its job's present run costs. Likewise when that began."""
    since: Instant = 0
    paid: Fraction = Fraction(0)
    """For the process that now runs, before it was last promoted or demoted."""
    effect: int | None = None
    """The last that was sent for its move."""


@dataclass(slots=True, eq=False)
class Model:
    set: r.RailsSet
    revoked: r.ModelRevoked | None = None
    spent: Fraction = Fraction(0)
    committed: Fraction = Fraction(0)
    """The most that its jobs' present runs can yet add to that."""
    notices: int = 0
    minute: Instant = -FOREVER
    calls: int = 0
    refusals: int = 0
    refused: deque[r.ModelRefused] = field(default_factory=lambda: deque(maxlen=_REFUSALS_KEPT))
    open: dict[str, Proposal] = field(default_factory=dict)
    """Pending, or under way."""
    ended: deque[str] = field(default_factory=deque)
    jobs: dict[str, Proposal] = field(default_factory=dict)
    """Those that are not over, whatever became of their proposals."""
    reservations: dict[str, Proposal] = field(default_factory=dict)
    _job_gpus: int = 0
    _job_notices: int = 0

    def is_active(self, now: Instant) -> bool:
        return not self.revoked and now < self.set.expires

    def gpus(self, now: Instant) -> int:
        return self._job_gpus + sum(each.made.prediction.gpus for each in self._unclosed(now))

    def notices_committed(self, now: Instant) -> int:
        return self._job_notices + sum(map(_notices_left, self._unclosed(now)))

    def _unclosed(self, now: Instant) -> list[Proposal]:
        return [each for each in self.reservations.values() if now < _closes(each)]

    def weigh(self, job: Proposal, sign: int) -> None:
        """Puts a job into the totals, or takes it out. One that waits again counts for a whole run again."""
        self._job_gpus += sign * job.made.prediction.gpus
        self._job_notices += sign * _notices_left(job)
        self.committed += sign * max(Fraction(0), Fraction(job.made.prediction.most_cost) - job.paid)


def _notices_left(proposal: Proposal) -> int:
    return max(0, proposal.made.prediction.most_preemptions - len(proposal.warned))


def _closes(proposal: Proposal) -> Instant:
    deed = proposal.made.deed
    return or_forever(deed.spec.closes) if isinstance(deed, Reserve) else FOREVER


class Register:
    def __init__(self) -> None:
        self.models: dict[str, Model] = {}
        self.proposals: dict[str, Proposal] = {}
        self.jobs: dict[str, Proposal] = {}
        """Every model's, by name."""
        self.moves: dict[str, Proposal] = {}
        """Those under way, by GPU."""

    def model_of(self, proposal: Proposal) -> Model:
        return self.models[proposal.made.model]

    def apply(self, event: e.Event, site: Site, jobs: Mapping[str, JobState]) -> None:
        if not self.models and type(event) is not r.RailsSet:
            return
        if self.jobs and (proposal := self.jobs.get(stored.job_of(event) or "")):
            self._follow(proposal, event, site)
        match event:
            case e.NoticeGiven() if event.claimant:
                gpus = jobs[event.job].spec.gpus if event.job in jobs else 0
                self._count_notice(event.claimant, event.cause, Victim(event.job, gpus))
            case e.EffectIntended() if not event.job and event.gpu in self.moves:
                self.moves[event.gpu].effect = event.effect
            case e.EffectSettled() if event.outcome != "applied":
                for each in [each for each in self.moves.values() if each.effect == event.effect]:
                    self._end(each, "stopped", f"effect {event.effect} was not applied")
            case r.RailsSet():
                model = self.models.setdefault(event.model, Model(event))
                model.set, model.revoked = event, None
            case r.ModelRevoked():
                self.models[event.model].revoked = event
            case r.CallsCounted():
                model = self.models[event.model]
                model.minute, model.calls = event.since, event.calls
            case r.ModelRefused():
                model = self.models[event.model]
                model.refusals += event.count
                model.refused.append(event)
            case r.Proposed():
                proposal = Proposal(event, sha256(stored.encode(event)).hexdigest(), event.expires)
                self.proposals[event.proposal] = self.models[event.model].open[event.proposal] = proposal
            case r.ProposalApproved():
                proposal = self.proposals[event.proposal]
                proposal.approved_by, proposal.expires = event.by, event.expires
            case r.ProposalCarriedOut():
                self._begin(self.proposals[event.proposal], event.at)
            case r.ProposalEnded():
                self.proposals[event.proposal].ended_by = event.by
                self._end(self.proposals[event.proposal], event.outcome, event.cause)

    def _count_notice(self, claimant: str, cause: e.Cause, victim: Victim) -> None:
        """A job and a reservation may have the same name, so the cause tells which is meant."""
        if cause is e.Cause.WINDOW_OPENS:
            for model in (each for each in self.models.values() if claimant in each.reservations):
                model.reservations[claimant].warned.append(victim)
                model.notices += 1
        elif proposal := self.jobs.get(claimant):
            model = self.model_of(proposal)
            model.weigh(proposal, -1)
            proposal.warned.append(victim)
            model.weigh(proposal, 1)
            model.notices += 1

    def _begin(self, proposal: Proposal, now: Instant) -> None:
        model, deed, proposal.state = self.model_of(proposal), proposal.made.deed, "underway"
        if isinstance(deed, Submit):
            self.jobs[deed.spec.name] = model.jobs[deed.spec.name] = proposal
            model.weigh(proposal, 1)
        elif isinstance(deed, Reserve):
            model.reservations = {name: p for name, p in model.reservations.items() if now < _closes(p)}
            model.reservations[deed.spec.name] = proposal
        elif isinstance(deed, Move):
            self.moves[deed.gpu] = proposal

    def _end(self, proposal: Proposal, state: ProposalState, cause: str | None) -> None:
        model, made, deed = self.model_of(proposal), proposal.made, proposal.made.deed
        if proposal.state == "underway":
            if isinstance(deed, Submit) and not proposal.submitted:
                self._forget(deed.spec.name)
            elif isinstance(deed, Reserve) and state == "done":
                model.spent += Fraction(made.prediction.most_cost)
            elif isinstance(deed, Reserve):
                del model.reservations[deed.spec.name]
            elif isinstance(deed, Move):
                del self.moves[deed.gpu]
        proposal.state, proposal.cause = state, cause
        del model.open[made.proposal]
        model.ended.append(made.proposal)
        if len(model.ended) > KEPT:
            del self.proposals[model.ended.popleft()]

    def _forget(self, job: str) -> None:
        model = self.model_of(self.jobs.pop(job))
        model.weigh(model.jobs.pop(job), -1)

    def _follow(self, proposal: Proposal, event: e.Event, site: Site) -> None:
        match event:
            case e.JobSubmitted():
                proposal.submitted = True
            case e.RunStarted():
                price = (
                    None if event.reservation else site.contract.classes[event.service_class].billing.price
                )
                proposal.rate = cost(sum(event.hosts.values()) * share(event.model), price or Decimal(0))
                proposal.started, proposal.since = True, event.at
            case e.RunEnded():
                model, paid = self.model_of(proposal), proposal.rate * (event.at - proposal.since)
                model.spent += paid
                model.weigh(proposal, -1)
                proposal.paid = proposal.paid + paid if event.ended in _GOES_ON else Fraction(0)
                model.weigh(proposal, 1)
                if event.ended not in _GOES_ON + INTERRUPTIONS:
                    self._job_is_over(event.job, "done", None)
            case e.JobDropped():
                self._job_is_over(event.job, "done", None)
            case e.JobRefused():
                self._job_is_over(event.job, "stopped", "the contract refused its job")

    def _job_is_over(self, job: str, state: ProposalState, cause: str | None) -> None:
        if self.jobs[job].state == "underway":
            self._end(self.jobs[job], state, cause)
        self._forget(job)
