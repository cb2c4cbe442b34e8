"""What every request passes first: who sent it, and how often. What goes wrong within is answered here."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any, Final
from urllib.parse import unquote

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenure.ledger.rows import LedgerUnavailableError
from tenure.server.identity import Identity
from tenure.server.problems import ProblemError, expected, headers_too_large, standby, unauthenticated
from tenure.server.site import Site
from tenure.server.tokens import PREFIX, SECRET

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
    who: Identity | None = None
    operation: str = "none"
    changes: bool = False
    status: int | None = None
    noted: dict[str, Any] = field(default_factory=dict)
    """For its line in the log."""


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
                message["headers"] = [*message["headers"], *_SAFE_HEADERS]
                self._record(scope, visit, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            await self._admit(scope, visit)
            await self._app(scope, receive, answer)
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

    async def _admit(self, scope: Scope, visit: Visit) -> None:
        path, query = scope["raw_path"], scope["query_string"]
        size = len(path) + len(query) + sum(len(name) + len(value) + 4 for name, value in scope["headers"])
        if size > (limit := self._site.options.limits.header_bytes):
            raise headers_too_large(limit)
        if b"%" in path:
            # A name may hold a slash, so that stays escaped until a route has been found.
            parts = (unquote(part) for part in path.split(b"/"))
            scope["path"] = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
        if scope["path"] not in PUBLIC:
            visit.who = await self._authenticate(scope, visit)
            self._site.rate.take(visit.who.account)
        elif scope["path"] not in PROBES:
            self._site.stranger_rate.take(self._network(scope, visit))
        if b"%00" in path or b"%00" in query:
            raise ProblemError(400, "malformed", "the URL holds a NUL byte")

    async def _authenticate(self, scope: Scope, visit: Visit) -> Identity:
        scheme, _, bearer = visit.headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        visit.bearer = bearer = bearer.strip()
        site = self._site
        if bearer.startswith(PREFIX) and not site.tokens.is_familiar(bearer):
            # Each guess would cost a read of the database.
            site.stranger_rate.check(self._network(scope, visit))
        try:
            if scheme.lower() != "bearer" or not bearer:
                raise unauthenticated("send a token, as `Authorization: Bearer TOKEN`")
            return await site.identify(bearer)
        except ProblemError:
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
            "address": self._address(scope, visit),
            "operation": visit.operation,
            "method": scope["method"],
            "path": scope["path"][:500],
            "status": status,
        }
        message = "denied" if denied else "change" if status < 400 else "change failed"
        log.log(logging.WARNING if denied else logging.INFO, message, extra=fields | visit.noted)
