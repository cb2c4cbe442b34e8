from typing import Annotated, Final

from fastapi import Query

from tenure.client import wire
from tenure.model.rails import ProposalState, kind_of, model_name, tenant_in
from tenure.server import context, models
from tenure.server.call import Call
from tenure.server.paging import PAGE, After, Limit, page
from tenure.server.routing import EITHER, Routes, Rule
from tenure.service.rails import desk
from tenure.service.requests import invalid

routes = Routes("models")

_PROPOSAL: Final = f"{EITHER}/proposals/{{id}}"


@routes.on("POST", f"{EITHER}/proposals", Rule("propose", status=201, errors=(404, 409), slot="heavy"))
async def make_proposal(call: Call, body: wire.ProposalRequest) -> wire.Proposal:
    """For a model. A move is proposed to the pool, and the rest to a tenant. Read its `state`."""
    if (body.move is None) == (call.tenant is None):
        raise invalid(body.kind, "a move is proposed to the pool, and anything else to a tenant")
    await models.check_rules(call.site, call.who, body.kind, call.tenant, context.of_proposal(body))
    return _noted(call, await desk.propose(call.service, call.caller, call.tenant, body))


@routes.on("GET", f"{EITHER}/proposals", Rule("read_proposals"))
async def list_proposals(
    call: Call,
    state: Annotated[tuple[ProposalState, ...], Query()] = (),
    after: After = None,
    limit: Limit = PAGE,
) -> wire.Page[wire.Proposal]:
    """Newest first: all that are open, and each model's last 200 others. A model sees only its own."""
    commands = _sees_commands(call)
    return await desk.page(call.service, call.caller, call.tenant, state, after, limit, commands=commands)


@routes.on("GET", _PROPOSAL, Rule("read_proposals", errors=(404,)))
async def get_proposal(call: Call, id: str) -> wire.Proposal:
    """What is proposed, its predicted effect, and what became of it."""
    return await desk.proposal(call.service, call.caller, call.tenant, id, commands=_sees_commands(call))


@routes.on("POST", f"{_PROPOSAL}/approval", Rule("approve", errors=(404, 409), slot="heavy"))
async def approve_proposal(call: Call, id: str, body: wire.Approval) -> wire.Proposal:
    """It is checked again, and carried out. If it may no longer be, its state is `stopped`."""
    deed = await desk.deed_of(call.service, call.caller, call.tenant, id)
    call.site.access.check(call.who, "approve", tenant_in(deed), {})
    call.site.access.check(call.who, kind_of(deed), tenant_in(deed), context.of_deed(deed))
    return _noted(call, await desk.approve(call.service, call.caller, call.tenant, id, body))


@routes.on("POST", f"{_PROPOSAL}/rejection", Rule("approve", errors=(404, 409)))
async def reject_proposal(call: Call, id: str, body: wire.Rejection) -> wire.Proposal:
    """The model is told the reason."""
    deed = await desk.deed_of(call.service, call.caller, call.tenant, id)
    call.site.access.check(call.who, "approve", tenant_in(deed), {})
    return _noted(call, await desk.reject(call.service, call.caller, call.tenant, id, body))


@routes.on("GET", "/v1/models", Rule("read_models"))
async def list_models(call: Call, after: After = None, limit: Limit = PAGE) -> wire.Page[wire.Model]:
    """By name, each with its rails, what it has used, and its last refusals."""
    return page(await desk.models(call.service), lambda each: each.name, after, limit)


@routes.on("PUT", "/v1/models/{name}/rails", Rule("set_rails", errors=(404,)))
async def set_rails(call: Call, name: str, body: wire.Rails) -> wire.Model:
    """Replaces them. Its waiting jobs that they do not allow are cancelled; running ones go on."""
    return await desk.set_rails(call.service, call.caller, model_name(name), body)


@routes.on("GET", "/v1/rails", Rule("read_rails"))
async def get_rails(call: Call) -> wire.Model:
    """For a model: its own, and what it has used of them."""
    return await desk.own_rails(call.service, call.caller)


def _sees_commands(call: Call) -> bool:
    """Like a log, a command may hold a secret. But nobody should approve what they cannot see."""
    return call.who.role == "model" or call.site.access.may(call.who, "approve", call.tenant)


def _noted(call: Call, proposal: wire.Proposal) -> wire.Proposal:
    call.note(proposal=proposal.id, state=proposal.state)
    return proposal
