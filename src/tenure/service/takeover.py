"""What happened while nobody led is recorded first, at the times when it happened.

So an outage counts against start promises, and is not billed to a job that ended during it.
"""

from collections.abc import Iterable
from operator import itemgetter

from tenure.drivers.protocol import Driver, Seen
from tenure.engine.clerk import Clerk
from tenure.engine.messages import Observation, Placed
from tenure.engine.outbox import Outbox
from tenure.engine.stages import Stage
from tenure.model.time import Instant, wall_clock
from tenure.service.journal import Journal
from tenure.service.periods import CALENDAR, Cadence, closing, next_close


def record_the_outage(
    journal: Journal, driver: Driver, known: Iterable[Seen], cadence: Cadence
) -> list[Observation]:
    """Returns the news that only a leader can act on."""
    records, state = journal.records, journal.records.state
    clerk, held = Clerk(Outbox(state)), list[Observation]()
    missed = _in_order([*known, *_find_runs(journal, driver), *driver.poll()])
    earliest = max(state.now, journal.lease.horizon)
    now = max(earliest, wall_clock())

    def reach(at: Instant) -> None:
        while (close := max(earliest, next_close(records, cadence))) <= at:
            state.advance(close)
            journal.add([closing(records, CALENDAR)])
        state.advance(at)

    for at, observation in missed:
        reach(min(now, max(earliest, at)))
        if isinstance(observation, Placed):
            clerk.adopt(observation.grant)
        events, rest = clerk.step(state.now, [] if isinstance(observation, Placed) else [observation])
        journal.add(events)
        held += rest
    reach(now)
    return held


def _find_runs(journal: Journal, driver: Driver) -> list[Seen]:
    """Follows every run again. A grant that was used is adopted, so that its job is not started twice."""
    granted = [
        job for job in journal.records.state.jobs.values() if job.stage in (Stage.READY, Stage.RUNNING)
    ]
    journal.fetch_launches(job.spec.name for job in granted)
    used = []
    for job in granted:
        if job.grant and job.stage is Stage.RUNNING:
            undelivered = job.notice.stop_at if job.notice and not job.delivered else None
            driver.recover(journal.order(job, job.grant), job.reports, undelivered)
        elif job.grant and (at := driver.fence(journal.order(job, job.grant))) is not None:
            used.append(Seen(at, Placed(job.grant)))
    return used


def _in_order(news: list[Seen]) -> list[Seen]:
    """By time. A job dates its own reports, so none may pass what came after it."""
    latest: dict[str, Instant] = {}
    dated = []
    for at, observation in reversed(news):
        job = observation.grant.job if isinstance(observation, Placed) else getattr(observation, "job", None)
        if isinstance(job, str):
            at = latest[job] = min(at, latest.get(job, at))
        dated.append(Seen(at, observation))
    dated.reverse()
    return sorted(dated, key=itemgetter(0))
