"""Who holds what, as of one instant. Nothing here changes after it is taken."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypedDict

from msgspec import Struct

from tenure.allocator.records import size_of
from tenure.client.wire.common import Provenance
from tenure.engine.stages import Stage
from tenure.model.events import GrantIssued, RunStarted
from tenure.model.job import Job
from tenure.model.time import Instant, to_datetime
from tenure.service.leader import Leader


class Stamp(TypedDict):
    """What every `View` begins with."""

    provenance: Provenance
    at: datetime


def stamp(leader: Leader) -> Stamp:
    return Stamp(provenance=leader.records.provenance.value, at=to_datetime(leader.state.now))


class Holding(Struct, frozen=True, gc=False):
    job: Job
    gpus: Mapping[str, tuple[str, ...]]
    terms: RunStarted | GrantIssued
    """Its run, once the grant is used. A promotion changes a run's class and reservation, not its grant's."""
    stop_at: Instant | None
    uuids: dict[str, tuple[str, ...]]

    @property
    def run(self) -> RunStarted | None:
        return self.terms if isinstance(self.terms, RunStarted) else None

    @property
    def size(self) -> int:
        """In `CARD` units."""
        return self.job.gpus * size_of(self.terms.model)


def holdings(leader: Leader, tenant: str | None = None) -> list[Holding]:
    return [
        Holding(
            job.spec,
            leader.gpus_of(job),
            terms,
            job.notice.stop_at if job.notice else None,
            job.uuids,
        )
        for job in leader.state.jobs.values()
        if (terms := job.run if job.stage is Stage.RUNNING else job.grant)
        and tenant in (None, job.spec.tenant)
    ]
