"""The jobs that wait, oldest first, and what holds each up."""

from heapq import nsmallest
from typing import NamedTuple

from msgspec import to_builtins

from tenure.client.wire import Refusal
from tenure.client.wire.overview import Waiting
from tenure.engine.stages import Stage
from tenure.evidence.tenant_events import own_part
from tenure.model.time import FOREVER, Instant, to_datetime
from tenure.service.leader import Leader
from tenure.service.names import short
from tenure.service.overview.holdings import Stamp, stamp
from tenure.service.requests import invalid

Place = tuple[Instant, str]
"""When a job was submitted, and its name."""


class Line(NamedTuple):
    stamp: Stamp
    places: list[Place]

    def page(self, after: Place, limit: int) -> tuple[list[str], str | None]:
        """Its jobs, and where the next begins."""
        first = nsmallest(limit + 1, (place for place in self.places if place > after))
        following = "{}.{}".format(*first[limit - 1]) if first[limit:] else None
        return [name for _, name in first[:limit]], following


def place_of(cursor: str | None) -> Place:
    at, dot, name = ("0." if cursor is None else cursor).partition(".")
    if not (dot and at.isascii() and at.isdigit()):
        raise invalid("after", "it is not the `next` of an earlier page")
    return int(at), name


def look(leader: Leader, tenant: str | None) -> Line:
    places = [
        (job.submitted, name)
        for name, job in leader.state.jobs.items()
        if job.stage < Stage.RUNNING and (tenant is None or job.spec.tenant == tenant)
    ]
    return Line(stamp(leader), places)


def waiting(leader: Leader, name: str, *, sees_all: bool) -> Waiting | None:
    """None if it has left the line since. Only `why` names the runs in its way, which takes long."""
    job = leader.state.jobs.get(name)
    if not job or job.stage >= Stage.RUNNING:
        return None
    spec, refusal, deadline = job.spec, leader.waits_for(name), leader.state.deadline(name)
    refusal = refusal and (refusal if sees_all else own_part(refusal))
    return Waiting(
        name=short(name, spec.tenant),
        tenant=spec.tenant,
        service_class=spec.service_class,
        workers=list(spec.workers),
        model=spec.model,
        slice=spec.slice,
        submitted=to_datetime(job.submitted),
        deadline=to_datetime(deadline) if deadline < FOREVER else None,
        again=job.run is not None,
        waits_for=Refusal(**to_builtins(refusal)) if refusal else None,
        estimate=None,
    )
