"""How far a job says that it is."""

from typing import Final, NamedTuple

from tenure.client.wire.overview import JobProgress, Reported
from tenure.drivers.gauges import TellsWork, Work
from tenure.drivers.protocol import Driver
from tenure.engine.stages import Stage
from tenure.ledger import Ledger
from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.time import Instant, to_datetime
from tenure.service import stored
from tenure.service.jobs import no_such_job
from tenure.service.leader import Leader
from tenure.service.names import tenant_of
from tenure.service.overview.holdings import Stamp, stamp

_STEPS: Final = 20


class Sight(NamedTuple):
    stamp: Stamp
    driver: Driver
    run: tuple[Job, e.GrantIssued] | None = None
    stop_at: Instant | None = None


def look(leader: Leader, name: str) -> Sight:
    job = leader.state.jobs.get(name)
    if not job or not job.grant or job.stage is not Stage.RUNNING:
        return Sight(stamp(leader), leader.driver)
    return Sight(
        stamp(leader), leader.driver, (job.spec, job.grant), job.notice.stop_at if job.notice else None
    )


def draw(ledger: Ledger, name: str, sight: Sight) -> JobProgress:
    if not (rows := ledger.job_events(tenant_of(name), name)):
        raise no_such_job()
    steps, saved = list[e.Progress](), None
    for event in (stored.decode_event(row.body) for row in rows):
        if isinstance(event, e.GrantIssued):
            steps = []
        elif isinstance(event, e.Progress):
            steps.append(event)
            saved = to_datetime(event.at) if event.step is e.Step.CHECKPOINTED else saved
    work = sight.driver.work(*sight.run) if sight.run and isinstance(sight.driver, TellsWork) else Work()
    return JobProgress(
        **sight.stamp,
        steps=[Reported(at=to_datetime(each.at), step=each.step.value) for each in steps[-_STEPS:]],
        done=work.done,
        total=work.total,
        saved=saved,
        stop_at=to_datetime(sight.stop_at) if sight.stop_at else None,
    )
