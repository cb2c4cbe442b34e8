from contextlib import suppress
from typing import Any

from starlette.responses import PlainTextResponse, Response

from tenure.server import metrics
from tenure.server.call import Call
from tenure.server.problems import standby, unavailable
from tenure.server.routing import Routes, Rule
from tenure.service.calls import UnavailableError

routes = Routes("health")


@routes.on("GET", "/healthz", Rule(None, gives=("text/plain",)))
async def check_health(call: Call) -> Response:
    """200 on a leader and on a standby. Anything else: restart the process."""
    if not call.service.alive:
        raise unavailable("the service has stopped")
    return PlainTextResponse("ok\n")


@routes.on("GET", "/readyz", Rule(None, gives=("text/plain",)))
async def check_readiness(call: Call) -> Response:
    """200 on the leader alone. Send requests there."""
    if not call.service.leads or call.site.closing:
        raise standby("this server does not lead")
    return PlainTextResponse("ok\n")


@routes.on("GET", "/metrics", Rule("read_metrics", gives=("text/plain",)))
async def get_metrics(call: Call) -> Response:
    """For Prometheus. A standby answers too."""
    status = None
    with suppress(UnavailableError):
        status = await call.service.status()
    return Response(call.site.metrics.page(status), media_type=metrics.MEDIA_TYPE)


@routes.on("GET", "/openapi.json", Rule(None))
async def get_openapi(call: Call) -> dict[str, Any]:
    """This document."""
    document: dict[str, Any] = call.app.openapi()
    return document
