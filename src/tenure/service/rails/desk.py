"""All that can be asked about models. Trials run aside; whatever guards a cap runs with the leader."""

from collections.abc import Collection
from contextlib import suppress
from typing import NoReturn

import msgspec

from tenure.client import wire
from tenure.formats.spelling import quoted, suggestion
from tenure.ledger.rows import WHOLE
from tenure.model import events as e
from tenure.model.contract import Contract
from tenure.model.events.rails import RailsSet
from tenure.model.rails import Deed, Prediction, Rails, Submit
from tenure.model.time import Duration, Instant, format_duration
from tenure.service import requests, stored
from tenure.service.calls import Caller, RejectedError, UnavailableError
from tenure.service.leader import Leader
from tenure.service.names import qualified
from tenure.service.rails import answers, checks, proposals, trials
from tenure.service.rails.checks import Breach
from tenure.service.rails.register import Model, Proposal
from tenure.service.service import Service

# Operators.


async def set_rails(
    service: Service,
    who: Caller,
    name: str,
    asked: wire.Rails,
    *,
    token: str | None = None,
    expires: Instant | None = None,
) -> wire.Model:
    """Without a token and an expiry, those of a model that stands are kept."""

    def work(leader: Leader) -> wire.Model:
        now, known = leader.state.now, leader.records.rails.models.get(name)
        rails = _rails(leader.state.site.contract, asked)
        if token and expires:
            event = RailsSet(now, name, who.name, token, expires, rails)
        elif known and known.is_active(now):
            event = RailsSet(now, name, who.name, known.set.token, known.set.expires, rails)
        else:
            raise RejectedError("missing", "no_such_model", "no model of that name is active")
        leader.warden.note(event)
        leader.warden.sweep()
        return answers.of_model(leader, leader.records.rails.models[name])

    return await service.change(who, wire.Model, work)


def _rails(contract: Contract, asked: wire.Rails) -> Rails:
    known: dict[str, Collection[str]] = {
        "tenants": contract.tenants,
        "classes": contract.classes,
        "data": contract.data,
    }
    for rail, names in known.items():
        for name in getattr(asked, rail):
            if name not in names:
                cause = f"the contract has no {quoted(name)} among its {rail}"
                raise requests.invalid(f"rails.{rail}", cause, suggestion(name, list(names)))
    return msgspec.convert(
        {key: [*dict.fromkeys(v)] if isinstance(v, list) else v for key, v in asked}, Rails
    )


async def revoke(service: Service, by: str, token: str) -> None:
    """The model that this token speaks for, if there is one."""

    def work(leader: Leader) -> None:
        for model in list(leader.records.rails.models.values()):
            if model.set.token == token and not model.revoked:
                leader.warden.revoke(model, by)

    await service.read(work)


async def models(service: Service) -> list[wire.Model]:
    return await service.read(
        lambda leader: [answers.of_model(leader, each) for each in leader.records.rails.models.values()]
    )


# A model's calls.


async def admit(service: Service, who: Caller, action: str, tenant: str | None) -> Duration:
    """Counts a call, and checks it. If it is one too many, gives the time to wait."""

    def work(leader: Leader) -> Duration:
        warden = leader.warden
        model = warden.model(who, action)
        if wait := warden.meter.take(model, leader.state.now):
            said = f"it has made its {model.set.rails.calls_a_minute:,} calls of this minute"
            warden.record(model, "call", Breach("calls_a_minute", said))
        else:
            warden.check(model, action, checks.of_call(model.set.rails, action, tenant))
        return wait

    return await service.read(work)


async def record_dead_call(service: Service, name: str, rail: str, cause: str) -> None:
    """It is refused whether or not a leader is there to record that."""

    def work(leader: Leader) -> None:
        if model := leader.records.rails.models.get(name):
            leader.warden.record(model, "call", Breach(rail, cause))

    with suppress(UnavailableError):
        await service.read(work)


async def refuse(service: Service, who: Caller, action: str, breach: Breach) -> None:
    await service.read(lambda leader: leader.warden.check(leader.warden.model(who, action), action, breach))


async def check_needs(
    service: Service, who: Caller, action: str, service_class: str | None, data: str | None
) -> None:
    def work(leader: Leader) -> None:
        model = leader.warden.model(who, action)
        leader.warden.check(model, action, checks.of_needs(model.set.rails, service_class, data))

    if who.token:
        await service.read(work)


async def check_log(service: Service, who: Caller, tenant: str, name: str) -> None:
    """A job's output may hold its data."""

    def submitted() -> e.Event | None:
        rows = service.ledger.job_events(WHOLE, qualified(tenant, name)) if name.isprintable() else []
        return next((stored.decode_event(row.body) for row in rows), None)

    if who.token:
        if not isinstance(event := await service.aside(submitted), e.JobSubmitted):
            raise RejectedError("missing", "no_such_job", "the tenant has no such job")
        await check_needs(service, who, "read_logs", None, event.spec.data)


async def own_rails(service: Service, who: Caller) -> wire.Model:
    def work(leader: Leader) -> wire.Model:
        model: Model = leader.warden.model(who, "read_rails")
        return answers.of_model(leader, model)

    return await service.read(work)


# Proposals.


async def propose(
    service: Service, who: Caller, tenant: str | None, asked: wire.ProposalRequest
) -> wire.Proposal:
    try:
        draft = await service.read(lambda leader: proposals.draft(leader, who, tenant, asked))
        prediction = await service.aside(draft.trial)
    except RejectedError as error:
        # A repeat under the same key fails its trial because of the first, and is owed that one's answer.
        def fail(_: Leader, error: RejectedError = error) -> NoReturn:
            raise error

        return await service.change(who, wire.Proposal, fail)

    def work(leader: Leader) -> wire.Proposal:
        return _shown(leader, who, proposals.make(leader, who, draft, asked.reason, prediction))

    return await service.change(who, wire.Proposal, work, _new_job(draft.deed))


async def deed_of(service: Service, who: Caller, tenant: str | None, name: str) -> Deed:
    return await service.read(lambda leader: proposals.find(leader, who, tenant, name).made.deed)


async def approve(
    service: Service, who: Caller, tenant: str | None, name: str, asked: wire.Approval
) -> wire.Proposal:
    valid_for = requests.length("valid_for", asked.valid_for)
    if (valid_for or 0) > proposals.LONGEST_APPROVAL:
        raise requests.invalid("valid_for", f"it is at most {format_duration(proposals.LONGEST_APPROVAL)}")

    def prepare(leader: Leader) -> proposals.Draft | None:
        proposal = proposals.find(leader, who, tenant, name)
        if proposal.state != "pending" or not isinstance(deed := proposal.made.deed, Submit):
            return None
        return proposals.Draft(deed, trials.prepare(leader.engine, deed))

    found: Prediction | RejectedError | None = None
    if draft := await service.read(prepare):
        try:
            found = await service.aside(draft.trial)
        except RejectedError as error:
            found = error

    def work(leader: Leader) -> wire.Proposal:
        proposal = proposals.find(leader, who, tenant, name)
        proposals.approve(leader, who, proposal, asked.digest, valid_for, found)
        return _shown(leader, who, proposal)

    return await service.change(who, wire.Proposal, work, _new_job(draft.deed) if draft else None)


async def reject(
    service: Service, who: Caller, tenant: str | None, name: str, asked: wire.Rejection
) -> wire.Proposal:
    def work(leader: Leader) -> wire.Proposal:
        proposals.reject(leader, who, proposal := proposals.find(leader, who, tenant, name), asked.reason)
        return _shown(leader, who, proposal)

    return await service.change(who, wire.Proposal, work)


async def proposal(
    service: Service, who: Caller, tenant: str | None, name: str, *, commands: bool
) -> wire.Proposal:
    return await service.read(
        lambda leader: _shown(leader, who, proposals.find(leader, who, tenant, name), commands=commands)
    )


async def page(
    service: Service,
    who: Caller,
    tenant: str | None,
    states: Collection[str],
    after: str | None,
    limit: int,
    *,
    commands: bool,
) -> wire.Page[wire.Proposal]:
    """Newest first."""

    def position(each: Proposal) -> str:
        return f"{each.made.at:015d}-{each.made.proposal}"

    def work(leader: Leader) -> wire.Page[wire.Proposal]:
        shown = [
            each
            for each in leader.records.rails.proposals.values()
            if proposals.is_shown(each, who, tenant) and (not states or each.state in states)
            if after is None or position(each) < after
        ]
        shown.sort(key=position, reverse=True)
        items = answers.of_proposals(leader, who, shown[:limit], commands=commands)
        return wire.Page[wire.Proposal](
            items=items, next=position(shown[limit - 1]) if shown[limit:] else None
        )

    service.size(tenant)
    return await service.read(work)


def _shown(leader: Leader, who: Caller, proposal: Proposal, *, commands: bool = True) -> wire.Proposal:
    return answers.of_proposals(leader, who, [proposal], commands=commands)[0]


def _new_job(deed: Deed) -> str | None:
    return deed.spec.name if isinstance(deed, Submit) else None
