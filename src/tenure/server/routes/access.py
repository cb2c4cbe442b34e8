import asyncio
from typing import Annotated

from fastapi import Path

from tenure.client import wire
from tenure.formats.spelling import quoted
from tenure.server import context, models
from tenure.server.call import Call
from tenure.server.paging import PAGE, After, Limit, page
from tenure.server.routing import Routes, Rule
from tenure.service.calls import RejectedError
from tenure.service.rails import desk

routes = Routes("access")


@routes.on("GET", "/v1/whoami", Rule(None))
async def whoami(call: Call) -> wire.Principal:
    """Whose token this is."""
    return wire.Principal.model_validate(call.who._asdict() | {"provenance": call.service.provenance.value})


@routes.on("GET", "/v1/tokens", Rule("read_tokens"))
async def list_tokens(call: Call, after: After = None, limit: Limit = PAGE) -> wire.Page[wire.Token]:
    """Oldest first, with those that have expired or were revoked."""
    tokens = await asyncio.to_thread(call.site.tokens.all)
    return page(tokens, lambda each: f"{each.created:%Y%m%d%H%M%S%f}-{each.id}", after, limit)


@routes.on("POST", "/v1/tokens", Rule("create_token", context.of_token, status=201, errors=(409,)))
async def create_token(call: Call, body: wire.TokenRequest) -> wire.NewToken:
    """The secret is not kept, so a repeat under the same idempotency key is a 409 that names the token."""
    if body.tenant is not None and body.tenant not in await call.service.tenants():
        raise RejectedError("invalid", "invalid", f"tenant: the contract has no tenant {quoted(body.tenant)}")
    if body.role == "host" and all(each.name != body.principal for each in await call.service.hosts()):
        raise RejectedError("invalid", "invalid", f"principal: the pool has no host {quoted(body.principal)}")
    row, secret = await asyncio.to_thread(call.site.tokens.draft, body, call.who.name, call.caller.key)
    if body.rails:
        await models.make(call, row, body.rails)
    token = await asyncio.to_thread(call.site.tokens.add, row, secret)
    call.note(new_token=token.model_dump(include={"id", "principal", "role", "tenant"}))
    return token


@routes.on("DELETE", "/v1/tokens/{id}", Rule("revoke_token"))
async def revoke_token(call: Call, id: Annotated[str, Path(pattern="^[0-9a-f]{16}$")]) -> wire.Token:
    """It stops working at once, and its streams end. A model is revoked with its token."""
    await desk.revoke(call.service, call.who.name, id)
    return await asyncio.to_thread(call.site.tokens.revoke, id)
