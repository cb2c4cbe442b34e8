"""A proposal's life, on the leader's thread: each check is made in the same turn as what it guards."""

import secrets
from collections.abc import Callable
from typing import Final, NamedTuple

from tenure.client import wire
from tenure.model.events import rails as r
from tenure.model.rails import Cancel, Deed, Move, Prediction, Reserve, Submit, kind_of, tenant_in
from tenure.model.time import DAY, HOUR, Duration
from tenure.service import jobs, quotes, requests
from tenure.service.calls import Caller, RejectedError
from tenure.service.leader import Leader
from tenure.service.names import fresh, qualified
from tenure.service.rails import checks, launches, trials
from tenure.service.rails.checks import Breach
from tenure.service.rails.register import Proposal

WAITS_FOR: Final = DAY
LONGEST_APPROVAL: Final = 7 * DAY
_TIME_TO_START: Final = HOUR


class Draft(NamedTuple):
    deed: Deed
    trial: Callable[[], Prediction]
    launch: bytes = b""


def draft(leader: Leader, who: Caller, tenant: str | None, asked: wire.ProposalRequest) -> Draft:
    """The rails come first, so that a trial tells a model nothing of what lies beyond them."""
    warden, state, launch = leader.warden, leader.state, b""
    model = warden.model(who, asked.kind)
    warden.check(model, asked.kind, checks.of_kind(model.set.rails, asked.kind))
    warden.check(model, asked.kind, checks.of_call(model.set.rails, "propose", tenant))
    deed: Deed
    if asked.move:
        deed = Move(asked.move.gpu, asked.move.host)
    elif tenant is None:
        raise requests.invalid(asked.kind, "it is proposed to a tenant, not to the pool")
    elif asked.submit:
        name = asked.submit.name or fresh("job")
        digest, launch = launches.seal(asked.submit.model_copy(update={"name": name}))
        deed = Submit(requests.job_of(tenant, qualified(tenant, name), asked.submit), digest)
    elif asked.reserve:
        name = qualified(tenant, asked.reserve.name or fresh("reservation"))
        deed = Reserve(requests.reservation_of(tenant, name, asked.reserve, state.now))
    else:
        deed = Cancel(trials.unfinished(state, qualified(tenant, asked.cancel or "")))
    warden.check(model, asked.kind, checks.of_deed(model.set.rails, deed))
    if isinstance(deed, Submit):
        jobs.check_runnable(leader, deed.spec)
    elif isinstance(deed, Reserve):
        leader.heed_labels(deed.spec.require)
    return Draft(deed, trials.prepare(leader.engine, deed), launch)


def make(leader: Leader, who: Caller, drafted: Draft, reason: str, prediction: Prediction) -> Proposal:
    warden, now, deed, kind = leader.warden, leader.state.now, drafted.deed, kind_of(drafted.deed)
    model = warden.model(who, kind)
    warden.check(model, kind, checks.of_deed(model.set.rails, deed))
    warden.check(model, kind, checks.of_caps(model, leader.state, prediction))
    waits = checks.needs_a_person(model, deed)
    if waits and sum(each.state == "pending" for each in model.open.values()) >= checks.MOST_PENDING:
        warden.check(model, kind, Breach("pending", f"{checks.MOST_PENDING} of its proposals already wait"))
    if isinstance(deed, Submit):
        launches.keep(leader, deed.launch, drafted.launch)
    name, expires = (
        secrets.token_hex(6),
        min(now + WAITS_FOR, model.set.expires) if waits else model.set.expires,
    )
    warden.note(r.Proposed(now, name, who.name, deed, reason, prediction, expires, secrets.token_hex(16)))
    proposal = warden.register.proposals[name]
    if not waits:
        _carry_out(leader, proposal, prediction)
    return proposal


def find(leader: Leader, who: Caller, tenant: str | None, name: str) -> Proposal:
    if (proposal := leader.records.rails.proposals.get(name)) and is_shown(proposal, who, tenant):
        return proposal
    raise RejectedError("missing", "no_such_proposal", "there is no such proposal, or it ended long ago")


def is_shown(proposal: Proposal, who: Caller, tenant: str | None) -> bool:
    """A model is shown only its own."""
    if tenant is not None and tenant_in(proposal.made.deed) != tenant:
        return False
    return proposal.made.model == who.name if who.token else who.sees_all or tenant is not None


def _check_pending(proposal: Proposal, who: Caller) -> None:
    if who.token:
        raise RejectedError("forbidden", "forbidden", "a model decides no proposal")
    if proposal.state != "pending":
        cause = f": {proposal.cause}" if proposal.cause else ""
        raise RejectedError("conflict", "not_pending", f"the proposal is {proposal.state}{cause}")


def approve(
    leader: Leader,
    who: Caller,
    proposal: Proposal,
    digest: str,
    valid_for: Duration | None,
    found: Prediction | RejectedError | None,
) -> None:
    """`found` is what a new trial of a job gave. Other deeds are tried here."""
    _check_pending(proposal, who)
    if digest != proposal.digest:
        raise RejectedError("conflict", "wrong_digest", "the digest is not that of this proposal")
    now = leader.state.now
    lasts = valid_for or max(0, (proposal.made.prediction.start or now) - now) + _TIME_TO_START
    expires = now + min(lasts, LONGEST_APPROVAL)
    leader.warden.note(r.ProposalApproved(now, proposal.made.proposal, who.name, digest, expires))
    _carry_out(leader, proposal, found)


def reject(leader: Leader, who: Caller, proposal: Proposal, reason: str) -> None:
    _check_pending(proposal, who)
    leader.warden.end(proposal, "rejected", reason, who.name)


def _carry_out(leader: Leader, proposal: Proposal, found: Prediction | RejectedError | None) -> None:
    warden, made = leader.warden, proposal.made
    try:
        if breach := _objection(leader, proposal, found):
            return warden.stop(proposal, breach)
        warden.note(r.ProposalCarriedOut(leader.state.now, made.proposal))
        _do(leader, proposal)
    except RejectedError as error:
        if proposal.state in ("pending", "underway"):
            warden.end(proposal, "stopped", "; ".join(error.causes))
    return None


def _objection(leader: Leader, proposal: Proposal, found: Prediction | RejectedError | None) -> Breach | None:
    state, made, model = leader.state, proposal.made, leader.records.rails.model_of(proposal)
    if breach := checks.of_authority(model, proposal, state.now) or checks.of_caps(
        model, state, made.prediction
    ):
        return breach
    if isinstance(made.deed, Move) and leader.records.rails.moves:
        return Breach("fabric", "another approved move is under way")
    if isinstance(made.deed, Reserve):
        leader.heed_labels(made.deed.spec.require)
        leader.settle_grants()
    # A job is checked again at dispatch. Nothing else is, so its trial is of this very instant.
    if not found or not isinstance(made.deed, Submit):
        found = trials.prepare(leader.engine, made.deed, ahead=False)()
    if isinstance(found, RejectedError):
        raise found
    return checks.of_prediction(made.prediction, found)


def _do(leader: Leader, proposal: Proposal) -> None:
    made, deed = proposal.made, proposal.made.deed
    if isinstance(deed, Submit):
        if not (asked := launches.of(leader, [proposal]).get(made.proposal)):
            raise RejectedError("conflict", "launch_lost", "its command is no longer in the ledger")
        jobs.submit(leader, deed.spec, launches.launch_of(asked))
    elif isinstance(deed, Reserve):
        quotes.book(leader, Caller(made.model), trials.as_of(deed.spec, leader.state.now))
        leader.warden.end(proposal, "done")
    elif isinstance(deed, Cancel):
        leader.warden.end(proposal, "done")
        jobs.cancel(leader, deed.spec.name)
