"""All the views. Whoever calls has already been allowed. A `tenant` of None stands for the whole pool."""

from datetime import datetime
from functools import partial

from tenure.client.wire import overview as wire
from tenure.model.time import Duration
from tenure.service import site
from tenure.service.calls import Caller
from tenure.service.jobs import no_such_job
from tenure.service.names import qualified
from tenure.service.overview import (
    calendar,
    closures,
    marks,
    offer,
    pool_map,
    progress,
    queue,
    timeline,
    usage,
)
from tenure.service.overview.dcgm import Dcgm
from tenure.service.overview.estimates import Estimates
from tenure.service.overview.sharing import Meter, Shared
from tenure.service.service import Service


class Views:
    """For one event loop."""

    def __init__(self, service: Service, prometheus: str | None = None) -> None:
        """Raises InputError if `prometheus` is no URL."""
        self._service, self._shared, self._estimates = service, Shared(service), Estimates(service)
        self._dcgm = None if prometheus is None else Dcgm(prometheus)

    def close(self) -> None:
        if self._dcgm:
            self._dcgm.close()

    async def overview(self) -> wire.Overview:
        return await self._shared.get(None, "overview", lambda meter: meter.read(site.overview))

    async def map(self, host: str | None, *, holders: bool) -> wire.PoolMap:
        async def mark(meter: Meter) -> marks.Marks:
            return await meter.aside(marks.Marks, await meter.read(marks.look))

        async def make(meter: Meter) -> wire.PoolMap:
            return await meter.aside(
                pool_map.draw, await self._shared.get(None, "marks", mark), host, holders
            )

        return await self._shared.get(None, ("map", host, holders), make)

    async def closures(self) -> list[wire.Closure]:
        async def make(meter: Meter) -> list[wire.Closure]:
            return await meter.read_each(closures.closure, await meter.read(closures.names))

        return await self._shared.get(None, "closures", make)

    async def queue(
        self, who: Caller, tenant: str | None, after: str | None, limit: int, *, estimates: bool
    ) -> wire.Queue:
        place = queue.place_of(after)

        async def make(meter: Meter) -> wire.Queue:
            line = await meter.read(lambda leader: queue.look(leader, tenant))
            names, following = await meter.aside(line.page, place, limit)
            items = await meter.read_each(partial(queue.waiting, sees_all=who.sees_all), names)
            return wire.Queue(
                **line.stamp,
                items=items,
                next=following,
                total=len(line.places),
                estimated=None,
                estimating=False,
            )

        page = await self._shared.get(tenant, ("queue", place, limit, who.sees_all), make)
        return await self._estimates.added_to(page) if estimates and page.items else page

    async def calendar(
        self, tenant: str | None, since: datetime | None, until: datetime | None
    ) -> wire.Calendar:
        look = partial(calendar.look, tenant=tenant)
        books = await self._shared.get(tenant, "calendar", lambda meter: meter.read(look))
        return await self._service.aside(lambda: calendar.draw(books, since, until))

    async def usage(self, tenant: str | None) -> wire.Usage:
        async def make(meter: Meter) -> wire.Usage:
            dcgm = await self._dcgm.utilisation() if self._dcgm else {}
            return await meter.aside(usage.draw, await meter.read(partial(usage.look, tenant=tenant)), dcgm)

        return await self._shared.get(tenant, "usage", make)

    async def timeline(self, tenant: str | None, window: Duration) -> wire.Timeline:
        make = partial(timeline.make, ledger=self._service.ledger, tenant=tenant, window=window)
        return await self._shared.get(tenant, ("timeline", window), make)

    async def progress(self, tenant: str, name: str) -> wire.JobProgress:
        async def make(meter: Meter) -> wire.JobProgress:
            if not name.isprintable():
                raise no_such_job()
            job = qualified(tenant, name)
            sight = await meter.read(partial(progress.look, name=job))
            return await meter.aside(progress.draw, self._service.ledger, job, sight)

        return await self._shared.get(tenant, ("progress", name), make)

    async def offer(self, who: Caller, tenant: str) -> wire.Offer:
        async def make(meter: Meter) -> wire.Offer:
            sight = await meter.read(partial(offer.look, tenant=tenant, sees_all=who.sees_all))
            return await meter.aside(offer.draw, sight, tenant)

        return await self._shared.get(tenant, ("offer", who.sees_all), make)
