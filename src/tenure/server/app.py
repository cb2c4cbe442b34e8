"""The routes behind the gate."""

from functools import cache
from typing import Final, NoReturn

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from tenure.server import openapi
from tenure.server.gate import Gate
from tenure.server.options import Options
from tenure.server.problems import ProblemError
from tenure.server.routes import (
    access,
    bills,
    evidence,
    health,
    jobs,
    overview,
    pool,
    progress,
    proposals,
    reservations,
    session,
    terms,
)
from tenure.server.site import Site
from tenure.service.service import Service

# They are tried in order, so submissions come first.
ROUTES: Final = [
    route
    for topic in (
        jobs,
        progress,
        reservations,
        proposals,
        bills,
        terms,
        pool,
        overview,
        evidence,
        access,
        session,
        health,
    )
    for route in topic.routes
]


def create_app(service: Service, options: Options) -> FastAPI:
    """Raises InputError if the access rules or the issuer cannot be used."""
    # FastAPI's own documentation pages load scripts from other sites.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.router.routes.extend(ROUTES)
    app.openapi = cache(lambda: openapi.document(ROUTES))  # type: ignore[method-assign]
    app.state.site = Site(service, options)
    app.add_middleware(Gate, site=app.state.site)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _leave_to_the_gate)
    return app


async def _leave_to_the_gate(request: Request, error: Exception) -> NoReturn:
    if not isinstance(error, HTTPException):
        raise error
    if error.status_code == 404:
        raise ProblemError(404, "no_such_route", "there is no such route; /openapi.json lists them")
    if error.status_code == 405:
        path = request.scope["path"]
        allowed = ", ".join(sorted(route.method for route in ROUTES if route.path_regex.match(path)))
        raise ProblemError(405, "wrong_method", f"this route takes {allowed}", headers={"Allow": allowed})
    raise ProblemError(error.status_code, "malformed", error.detail)
