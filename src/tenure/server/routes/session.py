import asyncio

from starlette.responses import Response

from tenure.client.wire.session import Session
from tenure.model.time import SECOND, Instant, to_datetime
from tenure.server import sessions
from tenure.server.call import Call
from tenure.server.problems import ProblemError
from tenure.server.routes.access import whoami
from tenure.server.routing import TENANT, Routes, Rule
from tenure.server.site import stated_claims
from tenure.server.tokens import SECRET

routes = Routes("access")


@routes.on("POST", sessions.PATH, Rule(None, errors=(403, 422)))
async def begin_session(call: Call, response: Response) -> Session:
    """Sets a cookie that stands for this bearer token, for 12 hours at most. It is for people's browsers."""
    if call.visit.session:
        raise ProblemError(403, "forbidden", "a session cannot prolong itself: send the token")
    if call.who.role == "host":
        raise ProblemError(403, "forbidden", "a host gets no session: send its token each time")
    session, cookie = await call.site.sessions.begin(call.visit.bearer, await _token_expiry(call))
    response.headers["Set-Cookie"] = cookie
    return await _shown(call, session)


@routes.on("GET", sessions.PATH, Rule(None))
async def get_session(call: Call) -> Session:
    """The session that the cookie stands for. 204 if there is none, or it has ended."""
    if not call.visit.session:
        # The annotation is for OpenAPI. FastAPI sends a Response as it is.
        return Response(status_code=204)  # type: ignore[return-value]
    return await _shown(call, call.visit.session)


@routes.on("DELETE", sessions.PATH, Rule(None, status=204, errors=(403,)))
async def end_session(call: Call) -> Response:
    """Signs out, and ends the session's streams. The token stays good."""
    return Response(status_code=204, headers={"Set-Cookie": await call.site.sessions.end(call.visit.session)})


async def _token_expiry(call: Call) -> Instant:
    """The gate has found the token genuine."""
    if own := SECRET.fullmatch(call.visit.bearer):
        row = await asyncio.to_thread(call.service.ledger.token, own[1])
        return row.expires if row else 0
    return int(stated_claims(call.visit.bearer)["exp"]) * SECOND


async def _shown(call: Call, session: sessions.Session) -> Session:
    who, access = call.who, call.site.access
    # Whoever belongs to no tenant is asked about one that no rule names.
    asked = {
        (route.rule.action, (who.tenant or "") if route.path.startswith(TENANT) else None)
        for route in call.app.routes
    }
    may = {action for action, tenant in asked if action and access.may(who, action, tenant)}
    return Session(
        principal=await whoami(call), may=sorted(may), csrf=session.csrf, expires=to_datetime(session.expires)
    )
