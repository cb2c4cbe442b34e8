"""What every request passes first: who sent it, and how often. What goes wrong within is answered here."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any, Final
from urllib.parse import unquote

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenure.ledger.rows import LedgerUnavailableError
from tenure.server import pages, sessions
from tenure.server.cluster_tokens import POD, PROGRESS
from tenure.server.identity import Identity
from tenure.server.problems import ProblemError, expected, headers_too_large, standby, unauthenticated
from tenure.server.site import Site
from tenure.server.tokens import SECRET

PROBES: Final = frozenset({"/healthz", "/readyz"})
"""Never limited: a flood must not make a healthy server look dead."""
PUBLIC: Final = PROBES | {"/openapi.json", "/v1/key"}

_SAFE_HEADERS: Final = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"),
]

log = logging.getLogger("tenure.server")


@dataclass(slots=True)
class Visit:
    """One request, as far as it has come. It is `scope["tenure"]`."""

    site: Site
    headers: dict[bytes, bytes]
    bearer: str = ""
    session: sessions.Session | None = None
    """If the bearer token came in a cookie."""
    who: Identity | None = None
    operation: str = "none"
    changes: bool = False
    status: int | None = None
    noted: dict[str, Any] = field(default_factory=dict)
    """For its line in the log."""

    async def identify(self) -> Identity:
        """An answer that lasts asks again as it goes."""
        if self.session:
            await self.site.sessions.check(self.session)
        who = await self.site.identify(self.bearer)
        # A cluster can give one token another role, or another tenant.
        if self.who not in (None, who):
            raise unauthenticated("the token's role or tenant has changed")
        return who


class Gate:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.perf_counter()
        visit = scope["tenure"] = Visit(self._site, dict(scope["headers"]))

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                visit.status = message["status"]
                own = dict(message["headers"])
                message["headers"] = [*message["headers"], *(h for h in _SAFE_HEADERS if h[0] not in own)]
                self._record(scope, visit, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            app = await self._admit(scope, visit)
            await app(scope, receive, answer)
        except ClientDisconnect:
            pass
        except Exception as error:
            if visit.status is not None:
                raise
            if not (problem := expected(error)):
                log.exception("unexpected error", extra={"operation": visit.operation})
                problem = ProblemError(500, "internal", "the server failed; its log says why")
            visit.noted["problem"] = problem.code
            if problem.status in (401, 403):
                visit.noted["cause"] = problem.causes[0][:500]
            await problem.response()(scope, receive, answer)

    async def _admit(self, scope: Scope, visit: Visit) -> ASGIApp:
        """Gives what is to answer."""
        path, query = scope["raw_path"], scope["query_string"]
        size = len(path) + len(query) + sum(len(name) + len(value) + 4 for name, value in scope["headers"])
        if size > (limit := self._site.options.limits.header_bytes):
            raise headers_too_large(limit)
        if b"%" in path:
            # A name may hold a slash, so that stays escaped until a route has been found.
            parts = (unquote(part) for part in path.split(b"/"))
            scope["path"] = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
        if pages.is_page(scope["path"]):
            # One page is dozens of files, which is more than a stranger may ask for.
            self._site.rate.take(self._network(scope, visit))
            visit.operation = "get_page"
            return pages.page(scope["method"], scope["path"], visit.headers)
        if scope["path"] not in PUBLIC:
            try:
                visit.who = await self._authenticate(scope, visit)
            except ProblemError as problem:
                # A browser shows every 401 as a fault, and being signed out is none.
                if problem.status in (401, 403) and (scope["method"], scope["path"]) == (
                    "GET",
                    sessions.PATH,
                ):
                    return Response(status_code=204)
                raise
            self._check(scope, visit, visit.who)
        elif scope["path"] not in PROBES:
            self._site.stranger_rate.take(self._network(scope, visit))
        if b"%00" in path or b"%00" in query:
            raise ProblemError(400, "malformed", "the URL holds a NUL byte")
        return self._app

    def _check(self, scope: Scope, visit: Visit, who: Identity) -> None:
        if visit.session and scope["method"] != "GET":
            sessions.check_sender(visit.session, visit.headers)
        (self._site.pod_rate if who.role == POD else self._site.rate).take(who.account)
        if who.role == POD and scope["path"] != PROGRESS:
            raise ProblemError(403, "forbidden", f"a progress token is good only for POST {PROGRESS}")

    async def _authenticate(self, scope: Scope, visit: Visit) -> Identity:
        scheme, _, bearer = visit.headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        visit.bearer = bearer = bearer.strip()
        site = self._site
        if site.is_costly(bearer):
            site.stranger_rate.check(self._network(scope, visit))
        try:
            if not scheme and (session := await site.sessions.presented(visit.headers)):
                visit.session, visit.bearer = session, session.bearer
            elif scheme.lower() != "bearer" or not bearer:
                raise unauthenticated("send a token, as `Authorization: Bearer TOKEN`")
            return await visit.identify()
        except ProblemError as problem:
            if problem.status < 500:
                site.stranger_rate.take(self._network(scope, visit))
            raise
        except LedgerUnavailableError:
            raise standby("the ledger is out of reach, so the token cannot be checked") from None

    def _address(self, scope: Scope, visit: Visit) -> str:
        if self._site.options.behind_proxy:
            # Only the last entry is the proxy's own word.
            with suppress(ValueError):
                last = visit.headers.get(b"x-forwarded-for", b"").rpartition(b",")[2]
                return str(ip_address(last.decode().strip()))
        return str(scope["client"][0]) if scope.get("client") else ""

    def _network(self, scope: Scope, visit: Visit) -> str:
        """One machine often has a whole IPv6 /64."""
        address = self._address(scope, visit)
        if ":" not in address:
            return address
        return str(IPv6Address(address).ipv4_mapped or ip_network((address.partition("%")[0], 64), False))

    def _record(self, scope: Scope, visit: Visit, status: int, seconds: float) -> None:
        self._site.metrics.answered(visit.operation, status, seconds)
        denied = status in (401, 403)
        if not denied and not visit.changes:
            return
        who, token = visit.who, SECRET.fullmatch(visit.bearer)
        fields = {
            "principal": who and who.name,
            "role": who and who.role,
            "tenant": who and who.tenant,
            "token": token and token[1],
            **({"session": visit.session.id[:8]} if visit.session else {}),
            "address": self._address(scope, visit),
            "operation": visit.operation,
            "method": scope["method"],
            "path": scope["path"][:500],
            "status": status,
        }
        message = "denied" if denied else "change" if status < 400 else "change failed"
        log.log(logging.WARNING if denied else logging.INFO, message, extra=fields | visit.noted)
