"""The OpenAPI document: FastAPI's own, with what the gate and the routes' rules add."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Final

from fastapi.openapi.utils import get_openapi

from tenure.client import wire
from tenure.server import sessions
from tenure.server.call import KEY_PATTERN
from tenure.server.gate import PROBES, PUBLIC
from tenure.server.problems import MEDIA_TYPE
from tenure.server.routing import Route

_MEANINGS: Final = {
    400: "The request is not well-formed HTTP or JSON.",
    401: "The token is missing, unknown, expired or revoked.",
    403: "The role, or a rule of the site, does not allow it.",
    404: "There is no such thing.",
    408: "The request took too long to arrive.",
    409: "It cannot be done as things stand.",
    413: "The body is too large.",
    415: "The body is not marked as JSON.",
    422: "A field is wrong, or the idempotency key came with another request before.",
    429: "Too many requests, or too many at once.",
    431: "The URL and headers are too large.",
    500: "A fault in the server.",
    503: "This server does not lead, or is full. A change that was under way may have been stored.",
}
_RETRY_AFTER: Final = {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}
_TENANT: Final = {"name": "tenant", "in": "path", "required": True, "schema": {"type": "string"}}
_KEY: Final = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same request under the same key takes effect once.",
    "schema": {"type": "string", "pattern": KEY_PATTERN},
}
_COOKIE: Final = {
    "type": "apiKey",
    "in": "cookie",
    "name": "__Host-tenure",
    "description": f"From POST {sessions.PATH}. Without TLS its name is `tenure`.",
}


def document(routes: Sequence[Route]) -> dict[str, Any]:
    whole = get_openapi(title="Tenure", version=version("tenure"), description=wire.__doc__, routes=routes)
    components = whole["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    components["schemas"]["Problem"] = wire.Problem.model_json_schema()
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}, "session": _COOKIE}
    components["responses"] = {str(status): _error(status) for status in _MEANINGS}
    for route in routes:
        _complete(whole["paths"][route.path][route.method.lower()], route)
    whole["paths"][sessions.PATH]["get"]["responses"]["204"] = {"description": "There is no session."}
    return whole


def _complete(operation: dict[str, Any], route: Route) -> None:
    parameters = operation.setdefault("parameters", [])
    if "{tenant}" in route.path and all(each["name"] != "tenant" for each in parameters):
        parameters.insert(0, _TENANT)
    if route.changes:
        parameters.append(_KEY)
    operation["security"] = [] if route.path in PUBLIC else [{"bearer": []}, {"session": []}]
    if route.rule.action:
        operation["x-action"] = route.rule.action
    success = operation["responses"][str(route.rule.status)]
    if not route.response_field:
        success["content"] = {}
    success["content"] |= {media_type: {} for media_type in route.rule.gives}

    follows = {
        401: route.path not in PUBLIC,
        403: route.rule.action,
        404: route.param_convertors,
        413: route.body_field,
        415: route.body_field,
        422: parameters or route.body_field,
        429: route.path not in PROBES,
    }
    errors = {400, 408, 431, 500, 503, *route.rule.errors, *(status for status, so in follows.items() if so)}
    operation["responses"] = {str(route.rule.status): success} | {
        str(status): {"$ref": f"#/components/responses/{status}"} for status in sorted(errors)
    }


def _error(status: int) -> dict[str, Any]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    headers = {"headers": _RETRY_AFTER} if status in (429, 503) else {}
    return {"description": _MEANINGS[status], "content": content, **headers}
