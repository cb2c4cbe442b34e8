"""Which of another scheduler's runs were under a reservation.

Slurm knows nothing of the contract's reservations. So a tenant's runs in a reserved class fill its open
reservations by GPU count, oldest first, and the rest are overflow. A run changes class in place when that
changes, and so the tenant never pays for an idle reservation beside a run that it could have covered.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.time import FOREVER, Instant
from tenure.terms.blocks import Blocks, BlockSizes
from tenure.terms.eligibility import Site


@dataclass(slots=True)
class _Run:
    job: Job
    placed: e.RunStarted
    covered_by: list[Blocks]
    under: Blocks | None = None
    warned: bool = False


@dataclass(slots=True, eq=False)
class _Holding:
    """A tenant's reservations in one class, and its runs in that class."""

    overflow: str
    room: dict[Blocks, int] = field(default_factory=dict)
    runs: dict[str, _Run] = field(default_factory=dict)


def under_reservations(events: Iterable[e.Event], site: Site) -> Iterable[e.Event]:
    return Assigner(site).assign(events) if site.contract.reservations else events


class Assigner:
    """A live stream calls `pass_time` before each new instant, and `follow` with each event."""

    def __init__(self, site: Site) -> None:
        self._holdings: dict[tuple[str, str], _Holding] = {}
        self._jobs: dict[str, tuple[Job, _Holding]] = {}
        self._changed: dict[_Holding, None] = {}
        self._turns: list[tuple[Instant, _Holding]] = []
        sizes: BlockSizes = {}
        for each in site.contract.reservations:
            overflow = site.contract.classes[each.service_class].sharing.overflow or each.service_class
            holding = self._holdings.setdefault((each.tenant, each.service_class), _Holding(overflow))
            blocks = Blocks(each, site, sizes)
            holding.room[blocks] = each.blocks * each.gpus
            self._turns += (each.opens, holding), (blocks.closes, holding)
        self._turns.sort(key=lambda turn: -turn[0])

    def assign(self, events: Iterable[e.Event]) -> Iterator[e.Event]:
        now = -FOREVER
        for event in events:
            if event.at > now:
                yield from self.pass_time(now, event.at)
                now = event.at
            yield self.follow(event)

    def resume(self, job: Job, placed: e.RunStarted | None, *, warned: bool) -> None:
        """Takes on a job that is on record. If it runs, it stays where it is until time passes."""
        self.follow(e.JobSubmitted(0, job))
        if placed and job.name in self._jobs:
            holding, plain = self._jobs[job.name][1], replace(placed, service_class=job.service_class)
            under = next((each for each in holding.room if each.reservation.name == placed.reservation), None)
            covered_by = [blocks for blocks in holding.room if _covers(blocks, job, placed)]
            holding.runs[job.name] = _Run(job, replace(plain, reservation=None), covered_by, under, warned)
            if under:
                holding.room[under] -= job.gpus

    def forget(self, job: str) -> None:
        """It is over."""
        self._jobs.pop(job, None)

    def pass_time(self, now: Instant, to: Instant) -> Iterator[e.Event]:
        """Classes change once all else in an instant has happened, so no run changes just to end."""
        while now < to:
            while self._turns and self._turns[-1][0] <= now:
                self._changed[self._turns.pop()[1]] = None
            for holding in self._changed:
                yield from self._reassign(holding, now)
            self._changed.clear()
            now = self._turns[-1][0] if self._turns else to

    def follow(self, event: e.Event) -> e.Event:
        match event:
            case e.JobSubmitted(spec=job) if holding := self._holdings.get((job.tenant, job.service_class)):
                self._jobs[job.name] = job, holding
            case e.RunStarted() if event.job in self._jobs:
                job, holding = self._jobs[event.job]
                covered_by = [blocks for blocks in holding.room if _covers(blocks, job, event)]
                run = holding.runs[event.job] = _Run(job, event, covered_by)
                self._seat(holding, run, event.at)
                return self._placed(holding, run)
            case e.NoticeGiven() if event.job in self._jobs:
                self._jobs[event.job][1].runs[event.job].warned = True
            case e.RunEnded() if event.job in self._jobs:
                holding = self._jobs[event.job][1]
                self._unseat(holding, holding.runs.pop(event.job))
                self._changed[holding] = None
        return event

    def _reassign(self, holding: _Holding, now: Instant) -> Iterator[e.Event]:
        for name, run in holding.runs.items():
            before = run.under
            if before and now >= before.closes:
                self._unseat(holding, run)
            if not run.under and not run.warned:
                self._seat(holding, run, now)
            if run.under is not before:
                yield e.RunEnded(now, name, e.Ending.PROMOTED if run.under else e.Ending.DEMOTED)
                yield replace(self._placed(holding, run), at=now, began=run.placed.began or run.placed.at)

    def _seat(self, holding: _Holding, run: _Run, now: Instant) -> None:
        for blocks in run.covered_by:
            if blocks.reservation.opens <= now < blocks.closes and run.job.gpus <= holding.room[blocks]:
                holding.room[blocks] -= run.job.gpus
                run.under = blocks
                return

    def _unseat(self, holding: _Holding, run: _Run) -> None:
        if run.under:
            holding.room[run.under] += run.job.gpus
            run.under = None

    def _placed(self, holding: _Holding, run: _Run) -> e.RunStarted:
        if run.under:
            return replace(run.placed, reservation=run.under.reservation.name)
        return replace(run.placed, service_class=holding.overflow)


def _covers(blocks: Blocks, job: Job, placed: e.RunStarted) -> bool:
    on_its_model = placed.model is None or blocks.needs.accepts(placed.model)
    return placed.at < blocks.closes and on_its_model and not blocks.shortfall(job)
