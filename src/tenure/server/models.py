"""A model's calls. Its rails come first, on the leader's thread; a site's rules can then only refuse more."""

import asyncio

from tenure.client import wire
from tenure.ledger.rows import TokenRow
from tenure.model.time import SECOND
from tenure.server.access import Context
from tenure.server.call import Call
from tenure.server.identity import Identity
from tenure.server.problems import too_many
from tenure.server.site import Site
from tenure.service.calls import Caller
from tenure.service.rails import desk
from tenure.service.rails.checks import Breach


async def admit(site: Site, who: Identity, action: str, tenant: str | None) -> None:
    if wait := await desk.admit(site.service, Caller(who.name, token=who.token), action, tenant):
        raise too_many(
            "rate_limited", "rail `calls_a_minute`: it has made this minute's calls", wait / SECOND
        )
    await check_rules(site, who, action, tenant, {})


async def check_rules(site: Site, who: Identity, action: str, tenant: str | None, context: Context) -> None:
    if objection := site.access.against_model(who, action, tenant, context):
        await desk.refuse(site.service, Caller(who.name, token=who.token), action, Breach("rules", objection))


async def make(call: Call, token: TokenRow, rails: wire.Rails) -> None:
    """Before its token exists, so that no token is ever without rails. An earlier one is revoked."""
    call.site.access.check(call.who, "set_rails", None, {})
    earlier = [each.token for each in await desk.models(call.service) if each.name == token.principal]
    by = Caller(call.who.name)
    await desk.set_rails(call.service, by, token.principal, rails, token=token.id, expires=token.expires)
    for each in earlier:
        if await asyncio.to_thread(call.service.ledger.token, each):
            await asyncio.to_thread(call.site.tokens.revoke, each)
