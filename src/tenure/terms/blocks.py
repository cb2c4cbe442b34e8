"""Promise 1, in space: what a reservation covers, and whether a job fits in what is left of it."""

from collections.abc import Callable, Mapping
from operator import attrgetter

from tenure.model.contract import Contract, Reservation
from tenure.model.device import share, split
from tenure.model.job import Job
from tenure.model.pool import Host
from tenure.model.time import or_forever
from tenure.terms.amount import BYTE, GPU, GPUS, MILLICPU, Amount, count, fits
from tenure.terms.eligibility import Needs, Site, data_rules, labels_of, needs_of
from tenure.terms.selectors import follows_from


def _smallest_share(site: Site, needs: Needs, gpus: int) -> tuple[Amount, frozenset[str]]:
    """A block's size on the leanest host that could hold it, and the models that it could be made of."""
    offers = [
        (host, device)
        for host in site.pool.hosts
        for device, most in site.models_at(host).items()
        if most >= gpus and needs.accepts(device) and not site.objection(host, needs)
    ]

    def least(stated: Callable[[Host], int | None]) -> int:
        totals = ((stated(host), share(device), host) for host, device in offers)
        return min(
            (total * gpus * part // site.seats(host) for total, part, host in totals if total), default=0
        )

    size = gpus * GPU + least(attrgetter("millicpus")) * MILLICPU + least(attrgetter("memory_bytes")) * BYTE
    return size, frozenset(split(device)[0] for _, device in offers)


class Blocks:
    """A reservation's blocks, as its tenant may count on them.

    A block comes with its GPUs' share of a host's CPUs and memory. The allocator may move it among hosts, so
    what is owed is the share on the leanest of them.
    """

    def __init__(self, reservation: Reservation, site: Site, sizes: "BlockSizes") -> None:
        self.reservation = reservation
        self.closes = or_forever(reservation.closes)
        self.needs = needs_of(reservation, site.contract)
        key = (self.needs, reservation.gpus)
        if key not in sizes:
            sizes[key] = _smallest_share(site, *key)
        self.size, self.models = sizes[key]
        self._contract = site.contract
        self._limits = [(of, count(self.size, of)) for of in (MILLICPU, BYTE) if count(self.size, of)]

    def amend(self, reservation: Reservation, contract: Contract) -> None:
        """Only its window can change. Its size and models stay as they were sold, whatever the pool does."""
        self.reservation, self.closes, self._contract = reservation, or_forever(reservation.closes), contract

    def worker(self, job: Job, gpus: int) -> Amount:
        """What one worker takes of a block. Resources that no host states count for nothing."""
        amount = gpus
        for of, _ in self._limits:
            amount += of * (job.millicpus if of == MILLICPU else job.memory_bytes)
        return amount

    def held(
        self, job: Job, hosts: Mapping[str, int], workers: Mapping[str, int] | None
    ) -> dict[str, Amount]:
        """What a run takes on each host. Where the workers on each were not recorded, only GPUs count."""
        if not self._limits or not (job.millicpus or job.memory_bytes):
            return dict(hosts)
        if len(hosts) == 1:
            workers = dict.fromkeys(hosts, len(job.workers))
        each = self.worker(job, 0)
        return {host: gpus + each * (workers[host] if workers else 0) for host, gpus in hosts.items()}

    def taken(self, used: Amount) -> int:
        """How many blocks an amount on one host takes."""
        blocks = -(-(used & GPUS) // self.reservation.gpus)
        for of, each in self._limits:
            blocks = max(blocks, -(-count(used, of) // each))
        return blocks

    def shortfall(self, job: Job) -> tuple[str, str] | None:
        """Why the reservation does not cover a job, as what it needs and what there is; None if it does."""
        own = self.reservation
        if job.slice != own.slice:
            return f"{job.slice or 'whole GPUs'}", f"blocks of {own.slice or 'whole GPUs'}"
        if (largest := max(job.workers)) > own.gpus:
            return f"a worker of {largest} GPUs", f"blocks of {own.gpus}"
        if self._limits and not fits(self.worker(job, largest), self.size):
            return "more CPUs or memory for a worker", "a block's share of its host"
        if len(job.workers) > own.blocks and Room(Usage(self)).seat(job) is None:
            return f"{job.gpus} GPUs in {len(job.workers)} workers", f"{own.blocks} x {own.gpus} GPUs"
        if job.model and job.model != own.model and self.models != {job.model}:
            return f"model {job.model}", f"model {own.model or 'not named'}"
        if job.select and not all(follows_from(x, labels_of(self.needs, self._contract)) for x in job.select):
            return "hosts that its own selector matches", "a reservation whose labels do not ensure that"
        if job.require or job.data:
            needs = needs_of(job, self._contract)
            if not labels_of(needs, self._contract).items() <= labels_of(self.needs, self._contract).items():
                return "certain host labels", "a reservation that does not name them"
            data = data_rules(needs, self._contract)
            if job.data != own.data and (data.networks is not None or data.fabrics is not None):
                return f"data class {job.data}", "a reservation that does not name it"
        return None


BlockSizes = dict[tuple[Needs, int], tuple[Amount, frozenset[str]]]
"""Shared among reservations, since finding a size reads every host."""

Seat = str | int
"""Where a worker goes: the spare on a named host, or an untaken block, numbered from 0."""


class Usage:
    """What a tenant's runs take of one reservation, host by host."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks
        self.spare: dict[Seat, Amount] = {}
        self.untaken = blocks.reservation.blocks
        self.gpus_left = blocks.reservation.blocks * blocks.reservation.gpus
        self._used: dict[str, tuple[Amount, int]] = {}

    def add(self, held: Mapping[str, Amount], sign: int = 1) -> None:
        blocks = self.blocks
        for host, amount in held.items():
            used, was_taken = self._used.get(host, (0, 0))
            used += sign * amount
            taken = blocks.taken(used)
            self._used[host] = used, taken
            self.untaken += was_taken - taken
            self.gpus_left -= sign * (amount & GPUS)
            if spare := taken * blocks.size - used:
                self.spare[host] = spare
            else:
                self.spare.pop(host, None)
                if not used:
                    del self._used[host]


class Room:
    """What is left of a reservation: the spare in its taken blocks, and the untaken ones."""

    __slots__ = ("_blocks", "_gpus_left", "_opened", "_spare", "_untaken")

    def __init__(self, usage: Usage) -> None:
        self._blocks, self._spare, self._untaken = usage.blocks, usage.spare, usage.untaken
        self._gpus_left, self._opened = usage.gpus_left, 0

    def seat(self, job: Job) -> list[Seat] | None:
        """Takes room for a job, largest worker first, each into the tightest spare.

        Returns the seats in that order, or None, taking nothing, if the job does not fit.
        """
        if (gpus_left := self._gpus_left - sum(job.workers)) < 0:
            return None
        seats: list[Seat] = []
        # Another scheduler may have spread runs over too many blocks. Then only counts are compared.
        if self._untaken >= 0:
            spare, opened, each = self._spare.copy(), self._opened, self._blocks.worker(job, 0)
            for gpus in sorted(job.workers, reverse=True):
                worker = gpus + each
                seat = _tightest(spare, worker) if spare else None
                if seat is None:
                    if opened >= self._untaken:
                        return None
                    seat, opened = opened, opened + 1
                if left := spare.pop(seat, self._blocks.size) - worker:
                    spare[seat] = left
                seats.append(seat)
            self._spare, self._opened = spare, opened
        self._gpus_left = gpus_left
        return seats


def _tightest(spare: Mapping[Seat, Amount], worker: Amount) -> Seat | None:
    best, least, gpus = None, 0, worker & GPUS
    for seat, left in spare.items():
        has = left & GPUS
        if (
            has >= gpus
            and (best is None or has < least or (has == least and str(seat) < str(best)))
            and (worker == gpus or fits(worker, left))
        ):
            best, least = seat, has
    return best
