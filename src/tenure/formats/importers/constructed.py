"""A pool and a contract around a history that has neither."""

from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cache
from math import ceil

from msgspec import Struct

from tenure.formats.hostlist import MAX_HOSTS
from tenure.formats.importers.assumed import BURST, RESERVED, checkpoints, reserved_and_burst
from tenure.formats.importers.history import History, PastJob
from tenure.formats.importers.imported import Assumption, Imported
from tenure.formats.keys.pool import DEFAULT_MODEL
from tenure.formats.spelling import listed
from tenure.model.contract import (
    Contract,
    Reservation,
    Tenant,
)
from tenure.model.errors import InputError, Problem
from tenure.model.job import Job
from tenure.model.pool import Host, Pool
from tenure.model.scenario import Application, Scenario, Submission
from tenure.model.time import DAY, Instant


class Options(Struct, frozen=True, kw_only=True):
    host_gpus: int = 8
    scale: Decimal = Decimal(1)
    """Of every tenant's hosts."""
    checkpoint: bool = True
    rack_size: int | None = None
    """Hosts in a rack. With it, reserved jobs are promised one rack."""
    since: Instant | None = None
    """Only jobs submitted from `since` up to but not including `until` are kept."""
    until: Instant | None = None

    def keeps(self, job: PastJob) -> bool:
        return (self.since is None or self.since <= job.at) and (self.until is None or job.at < self.until)


def selected(history: History, options: Options) -> History:
    jobs = [job for job in history.jobs if options.keeps(job)]
    if not jobs:
        raise InputError(Problem("no job was submitted between --from and --until"))
    if dropped := len(history.jobs) - len(jobs):
        note = Assumption("left out", f"{dropped:,} jobs submitted outside --from and --until")
        return History(jobs, [*history.assumptions, note])
    return history


def construct(source: str, history: History, hosts: Mapping[str, int] | None, options: Options) -> Imported:
    """Each tenant reserves its `hosts`, or where none are given, enough for its mean demand."""
    builder = _Builder(history, options)
    return builder.build(source, builder.by_demand() if hosts is None else hosts)


class _Builder:
    def __init__(self, history: History, options: Options) -> None:
        self._jobs, self._options = history.jobs, options
        self._assumptions = list(history.assumptions)
        self._start = min(job.at for job in self._jobs) // DAY * DAY
        self._workers = cache(self._split)
        self._largest: Counter[str] = Counter()
        for tenant, gpus, workers in {(job.tenant, job.gpus, job.workers) for job in self._jobs}:
            self._largest[tenant] = max(self._largest[tenant], self._hosts_for(gpus, workers))

    def _assume(self, about: str, assumed: str) -> None:
        self._assumptions.append(Assumption(about, assumed))

    def _split(self, gpus: int, workers: int | None) -> tuple[int, ...]:
        size = self._options.host_gpus
        if workers is None:
            return (size,) * (gpus // size) + ((gpus % size,) if gpus % size else ())
        if gpus > size:
            remedy = "With a workers column, gpus counts those of one worker. Check it, or pass --host-gpus."
            raise InputError(Problem(f"a worker has {gpus} GPUs, and a host has {size}", remedy))
        return (gpus,) * workers

    def _hosts_for(self, gpus: int, workers: int | None) -> int:
        sizes = self._workers(gpus, workers)
        return ceil(Fraction(len(sizes), self._options.host_gpus // sizes[0]))

    def by_demand(self) -> dict[str, int]:
        period = max(job.at + job.runtime for job in self._jobs) - min(job.at for job in self._jobs)
        used: Counter[str] = Counter()
        for job in self._jobs:
            used[job.tenant] += job.runtime * job.gpus * (job.workers or 1)
        self._assume(
            "sizes", "each tenant reserves enough hosts for its mean demand and its largest job (--sizes)"
        )
        per_host = max(period, 1) * self._options.host_gpus
        return {name: max(ceil(Fraction(used[name], per_host)), self._largest[name]) for name in used}

    def build(self, source: str, sizes: Mapping[str, int]) -> Imported:
        sizes = self._scaled({name: count for name, count in sizes.items() if count})
        if not 0 < (total := sum(sizes.values())) <= MAX_HOSTS:
            raise InputError(Problem(f"the pool would have {total:,} hosts", f"It needs 1 to {MAX_HOSTS:,}."))
        scenario = Scenario(
            start=self._start,
            pool=self._pool(total),
            contract=self._contract(sizes),
            jobs=self._submissions(sizes),
        )
        return Imported(source=source, scenario=scenario, assumptions=tuple(self._assumptions))

    def _scaled(self, sizes: dict[str, int]) -> dict[str, int]:
        scale = self._options.scale
        if scale == 1:
            return sizes
        self._assume(
            "scale", f"each tenant's hosts times {scale}, rounded up, and never shrunk below its largest job"
        )
        return {
            name: max(ceil(count * scale), min(count, self._largest[name])) for name, count in sizes.items()
        }

    def _pool(self, count: int) -> Pool:
        gpus, rack = self._options.host_gpus, self._options.rack_size
        self._assume(
            "pool",
            f"{count:,} hosts of {gpus} GPUs, all one model; only GPUs count; no handover time",
        )
        if rack:
            self._assume(
                "racks", f"{rack} hosts each, with a reservation split to fit. This is a constructed case"
            )

        def host(index: int) -> Host:
            topology = {"rack": f"r{index // rack + 1}"} if rack else {}
            return Host(
                name=f"h{index + 1:0{len(str(count))}}", gpus=gpus, model=DEFAULT_MODEL, topology=topology
            )

        return Pool(hosts=tuple(map(host, range(count))))

    def _contract(self, sizes: dict[str, int]) -> Contract:
        rack = self._options.rack_size
        classes, terms = reserved_and_burst(racked=bool(rack))
        self._assume("reservations", "each tenant holds whole hosts for the whole time, idle at the start")
        self._assumptions += terms
        pieces = _racked(sizes, rack) if rack else {name: [count] for name, count in sizes.items()}
        names = dict.fromkeys((*sizes, *(job.tenant for job in self._jobs)))
        tenants = {
            name: Tenant(name=name, reservations=tuple(self._reservations(name, pieces.get(name, []))))
            for name in names
        }
        return Contract(classes=classes, tenants=tenants)

    def _reservations(self, tenant: str, pieces: list[int]) -> Iterator[Reservation]:
        for number, blocks in enumerate(pieces, 1):
            yield Reservation(
                name=f"{tenant}-{number}",
                tenant=tenant,
                service_class=RESERVED,
                blocks=blocks,
                gpus=self._options.host_gpus,
                opens=self._start,
            )

    def _submissions(self, sizes: dict[str, int]) -> tuple[Submission, ...]:
        options = self._options
        if any(job.workers is None for job in self._jobs):
            self._assume(
                "workers",
                f"a job of over {options.host_gpus} GPUs is whole hosts and a remainder",
            )
        checkpoint, saving = checkpoints(saves=options.checkpoint)
        self._assumptions.append(saving)
        unsized = Counter(job.tenant for job in self._jobs if job.tenant not in sizes)
        if unsized:
            self._assume(
                "no reservation",
                f"{listed(unsized)} have no size, so their {unsized.total():,} jobs are burst",
            )
        submissions, wide = [], 0
        for past in self._jobs:
            too_wide = (
                options.rack_size is not None and self._hosts_for(past.gpus, past.workers) > options.rack_size
            )
            wide += too_wide
            job = Job(
                name=past.name,
                tenant=past.tenant,
                service_class=BURST if too_wide or past.tenant in unsized else RESERVED,
                workers=self._workers(past.gpus, past.workers),
                priority=past.priority,
                limit=past.limit or None,
            )
            application = Application(runtime=past.runtime, checkpoint=checkpoint, result=past.result)
            submissions.append(Submission(past.at, job, application))
        if wide:
            self._assume("larger than a rack", f"{wide:,} jobs are burst, with no rack promise")
        return tuple(submissions)


def _racked(sizes: dict[str, int], rack: int) -> dict[str, list[int]]:
    """Each tenant's hosts, in pieces that fill the racks exactly: largest first, into the tightest gap."""
    full, rest = divmod(sum(sizes.values()), rack)
    pieces = {name: [rack] * (count // rack) for name, count in sizes.items()}
    gaps = [rack] * (full - sum(map(len, pieces.values()))) + [rest]
    for name in sorted(sizes, key=lambda name: -(sizes[name] % rack)):
        left = sizes[name] % rack
        while left:
            gap = min((each for each in gaps if each >= left), default=max(gaps))
            piece = min(gap, left)
            gaps[gaps.index(gap)] -= piece
            pieces[name].append(piece)
            left -= piece
    return pieces
