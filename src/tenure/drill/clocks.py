"""How far the scheduler's clock and each host's are from the drill's. Nothing is assumed: each is bounded.

A time cannot be read before it was written, nor a job be stamped before it was submitted.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from tenure.drill.journal import Course, Trail
from tenure.drill.probe import BEAT_MS
from tenure.drill.records import Record
from tenure.model.time import SECOND, Duration

_FRESH: Final = BEAT_MS + SECOND
"""Of records that are read again and again as they are written, one is taken to be no older than this."""


class Skew(Struct, frozen=True):
    """How far a clock is ahead of the drill's, at least and at most."""

    low: Duration = 0
    high: Duration = 0

    @property
    def estimate(self) -> Duration:
        """Clocks that may agree are taken to."""
        return 0 if self.low <= 0 <= self.high else (self.low + self.high) // 2

    @property
    def doubt(self) -> Duration:
        return max(self.high - self.estimate, self.estimate - self.low)


class Clocks(Struct, frozen=True):
    scheduler: Skew
    hosts: dict[str, Skew]


def machine_of(records: Iterable[Record]) -> str:
    """Of one process's records."""
    return next((each.node or each.host or "" for each in records if each.event == "begin"), "")


def bound_clocks(course: Course) -> Clocks:
    scheduler = _scheduler(course.trails.values(), course.began.resolution)
    lows, highs, followed = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list), set()
    for trail in course.trails.values():
        starts = {run.number: run.start - scheduler.high for run in (trail.seen.runs if trail.seen else ())}
        for run, worker in {key[:2] for key in trail.records}:
            records = trail.of(run, worker)
            machine, read = machine_of(records), [trail.read_at[run, worker, each.n] for each in records]
            lows[machine] += (each.at - at for each, at in zip(records, read, strict=True))
            # Some workers of a gang may begin before the last is placed.
            alone = len(trail.order.job.workers) == 1
            highs[machine].append(records[0].at - max(trail.intended, starts.get(run, 0) if alone else 0))
            if len(set(read)) > 2:
                followed.add(machine)
    hosts = {}
    for machine in sorted(lows):
        low, high = max(lows[machine]), min(highs[machine])
        if high < low or (machine in followed and high > low + _FRESH):
            high = low + _FRESH
        hosts[machine] = Skew(low, high)
    return Clocks(scheduler, hosts)


def _scheduler(trails: Iterable[Trail], resolution: Duration) -> Skew:
    """It stamped each job between the asking and the answer. Bounds that cross show that its clock moved."""
    stamps = [
        (each.seen.submitted, each.intended, each.answered) for each in trails if each.seen and each.answered
    ]
    low = max((stamp - answered for stamp, _, answered in stamps), default=0)
    high = min((stamp + resolution - asked for stamp, asked, _ in stamps), default=0)
    return Skew(min(low, high), max(low, high))
