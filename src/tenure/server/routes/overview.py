from typing import Annotated, Final

from fastapi import Query
from pydantic import AwareDatetime

from tenure.client.wire import Page
from tenure.client.wire import overview as wire
from tenure.model.time import HOUR
from tenure.server.call import Call
from tenure.server.paging import PAGE, After, Limit, page
from tenure.server.routing import EITHER, TENANT, Routes, Rule

routes = Routes("overview")

_WEEK_H: Final = 7 * 24

From = Annotated[AwareDatetime | None, Query(alias="from", description="By default, a day ago.")]
Until = Annotated[AwareDatetime | None, Query(description="By default, 30 days on.")]


@routes.on("GET", "/v1/overview", Rule("read_pool"))
async def get_overview(call: Call) -> wire.Overview:
    """The pool at a glance, in an answer of bounded size."""
    return await call.site.views.overview()


@routes.on("GET", "/v1/map", Rule("read_pool", errors=(404,)))
async def get_map(
    call: Call,
    host: Annotated[str | None, Query(description="Only this one, and its fabric.")] = None,
    holders: Annotated[bool, Query(description="Without them a large map is far smaller.")] = True,
) -> wire.PoolMap:
    """Every host and GPU, its state and its holder."""
    return await call.site.views.map(host, holders=holders)


@routes.on("GET", "/v1/closures", Rule("read_pool"))
async def list_closures(call: Call, after: After = None, limit: Limit = PAGE) -> Page[wire.Closure]:
    """Every prerequisite, built-in ones too, and what it has closed. By name."""
    return page(await call.site.views.closures(), lambda each: each.name, after, limit)


@routes.on("GET", f"{EITHER}/queue", Rule("read_jobs"))
async def get_queue(
    call: Call,
    after: After = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    estimates: Annotated[bool, Query(description="They are costly where many jobs wait.")] = True,
) -> wire.Queue:
    """Jobs that wait, oldest first, which need not be the order in which they start."""
    return await call.site.views.queue(call.caller, call.tenant, after, limit, estimates=estimates)


@routes.on("GET", f"{TENANT}/jobs/{{name}}/progress", Rule("read_jobs"))
async def get_progress(call: Call, tenant: str, name: str) -> wire.JobProgress:
    """The steps and the units of work that it last reported."""
    return await call.site.views.progress(tenant, name)


@routes.on("GET", f"{EITHER}/timeline", Rule("read_jobs", slot="heavy"))
async def get_timeline(call: Call, hours: Annotated[float, Query(ge=0.01, le=_WEEK_H)] = 6) -> wire.Timeline:
    """The last hours, for the console to draw."""
    return await call.site.views.timeline(call.tenant, round(hours * HOUR))


@routes.on("GET", f"{TENANT}/offer", Rule("read_terms"))
async def get_offer(call: Call, tenant: str) -> wire.Offer:
    """The classes that the tenant may ask for, in words."""
    return await call.site.views.offer(call.caller, tenant)


# Rules know of `read_reservations` and `read_invoices` for a tenant alone, so these come in pairs.


@routes.on("GET", f"{TENANT}/calendar", Rule("read_reservations"))
async def get_calendar(call: Call, tenant: str, since: From = None, until: Until = None) -> wire.Calendar:
    """Its reservations, and how much of each is in use."""
    return await call.site.views.calendar(tenant, since, until)


@routes.on("GET", "/v1/calendar", Rule("read_pool"))
async def get_pool_calendar(call: Call, since: From = None, until: Until = None) -> wire.Calendar:
    """All reservations, how much of each is in use or lent, and maintenance."""
    return await call.site.views.calendar(None, since, until)


@routes.on("GET", f"{TENANT}/usage", Rule("read_invoices"))
async def get_usage(call: Call, tenant: str) -> wire.Usage:
    """GPUs that it holds and keeps busy, its idle reservations, and what lending earned."""
    return await call.site.views.usage(tenant)


@routes.on("GET", "/v1/usage", Rule("read_pool"))
async def get_pool_usage(call: Call) -> wire.Usage:
    """GPUs held and busy, idle reservations, what lending earned, and fair shares."""
    return await call.site.views.usage(None)
