"""Declaring a route. None can be declared without saying who may use it."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import wraps
from typing import Any, Final, Literal, TypeVar
from urllib.parse import unquote

from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tenure.server import models
from tenure.server.access import Context, check_wall
from tenure.server.call import Call
from tenure.server.gate import PUBLIC, Visit
from tenure.server.problems import naming_the_leader, standby
from tenure.service.calls import UnavailableError

Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])

TENANT: Final = "/v1/tenants/{tenant}"
EITHER: Final = "{either}"
"""Stands for both `/v1`, where `Call.tenant` is None, and a tenant's own prefix."""

_NAMED_TO_RULES: Final = ("host", "prerequisite")


@dataclass(frozen=True)
class Rule:
    action: str | None
    """In the Cedar schema, but for `report` and a model's own. None lets in whoever passed the gate."""
    context: Callable[[Any], Context] | None = None
    """What the access rules learn from the body. They then wait until it has been read and validated."""
    status: int = 200
    errors: tuple[int, ...] = ()
    """Beyond those that follow from the route's shape."""
    slot: Literal["heavy", "stream"] | None = None
    large: bool = False
    """The body may be as large as terms are."""
    reads: bool = False
    """Though not a GET, it takes no idempotency key and is not logged as a change."""
    gives: tuple[str, ...] = ()
    """Media types other than JSON."""


class Route(APIRoute):
    def __init__(self, method: str, path: str, endpoint: Any, rule: Rule, name: str, topic: str) -> None:
        self.rule, self.method = rule, method
        self.changes = method != "GET" and not rule.reads
        self.needs_leader = path.startswith("/v1/") and path not in PUBLIC
        super().__init__(
            path,
            _checking_body(endpoint, rule.action, rule.context) if rule.action and rule.context else endpoint,
            methods=[method],
            name=name,
            operation_id=name,
            status_code=rule.status,
            tags=[topic],
        )

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != self.method:
            return await super().handle(scope, receive, send)
        visit: Visit = scope["tenure"]
        visit.operation, site, who, rule = self.name, visit.site, visit.who, self.rule
        named = scope["path_params"] = {key: unquote(text) for key, text in scope["path_params"].items()}
        if who and who.role == "model":
            await self._need_a_leader(visit)
            await models.admit(site, who, rule.action or self.name, named.get("tenant"))
        elif rule.action:
            if who is None:
                raise RuntimeError(f"{self.path} is public, and yet needs an action")
            if rule.context:
                check_wall(who, named.get("tenant"))
            else:
                context = {key: named[key] for key in _NAMED_TO_RULES if key in named}
                site.access.check(who, rule.action, named.get("tenant"), context)
        if self.needs_leader:
            await self._need_a_leader(visit)
        visit.changes = self.changes
        if who and rule.slot:
            with site.slots[rule.slot].holding(who.account):
                return await super().handle(scope, receive, send)
        return await super().handle(scope, receive, send)

    @staticmethod
    async def _need_a_leader(visit: Visit) -> None:
        if not visit.site.service.leads:
            try:
                await visit.site.service.status()
            except UnavailableError as error:
                raise standby(naming_the_leader(error)) from None

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def with_call(request: Request) -> Response:
            call = Call(request)
            if self.body_field:
                limits = call.site.options.limits
                await call.read(limits.terms_bytes if self.rule.large else limits.body_bytes)
            return await handler(call)

        return with_call


def _checking_body(endpoint: Any, action: str, context: Callable[[Any], Context]) -> Any:
    @wraps(endpoint)
    async def checked(call: Call, body: Any, **others: Any) -> Any:
        call.site.access.check(call.who, action, call.tenant, context(body))
        return await endpoint(call=call, body=body, **others)

    return checked


class Routes(list[Route]):
    def __init__(self, topic: str) -> None:
        self._topic = topic

    def on(self, method: str, path: str, rule: Rule) -> Callable[[Endpoint], Endpoint]:
        """The function's name is the operation's id, and its docstring the description."""

        def add(endpoint: Endpoint) -> Endpoint:
            name = endpoint.__name__
            self.append(Route(method, path.replace(EITHER, TENANT), endpoint, rule, name, self._topic))
            if EITHER in path:
                whole = name.replace("_", "_pool_", 1)
                self.append(Route(method, path.replace(EITHER, "/v1"), endpoint, rule, whole, self._topic))
            return endpoint

        return add
