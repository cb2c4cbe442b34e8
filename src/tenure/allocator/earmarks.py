"""Hosts set aside for the first in line, so that a large job does not starve."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Final

from tenure.allocator.backlog import Backlog
from tenure.allocator.bins import Bin
from tenure.allocator.capacity import Capacity
from tenure.allocator.records import Hold, HostSet, Ticket, Want
from tenure.model.time import FOREVER, Instant
from tenure.terms.amount import Amount, count

_HOSTS_COMPARED: Final = 64
_DOMAINS_COMPARED: Final = 8


@dataclass(slots=True, eq=False)
class Earmark:
    ticket: Ticket
    want: Want
    amounts: dict[Bin, Amount]
    device: str
    seats: list[Bin]
    """The host of each worker."""
    estimate: Instant | None = None

    @property
    def hosts(self) -> HostSet:
        return sum({1 << bin.index for bin in self.seats})

    def has_room(self) -> bool:
        return all(bin.holds_up(bin.held + bin.claimed + amount) for bin, amount in self.amounts.items())

    def ready_at(self) -> Instant:
        """When limits will have made room; `FOREVER` if they do not say."""
        if self.estimate is None:
            self.estimate = -FOREVER
            for bin, amount in self.amounts.items():
                if self.estimate < FOREVER:
                    self.estimate = max(self.estimate, _room_at(bin, amount))
        return self.estimate


def _room_at(bin: Bin, amount: Amount) -> Instant:
    load, at = bin.held + bin.claimed + amount, -FOREVER
    for hold in sorted(bin.holds, key=Hold.leaves_at):
        if bin.holds_up(load):
            return at
        load, at = load - bin.holds[hold], hold.leaves_at()
    return at if bin.holds_up(load) else FOREVER


class Earmarks:
    def __init__(self, capacity: Capacity, backlog: Backlog) -> None:
        self.capacity, self.backlog = capacity, backlog
        self.of: dict[Ticket, Earmark] = {}
        self.bins: dict[Bin, Earmark] = {}

    def let_pass(self, hold: Hold, bin: Bin, amount: Amount, pooled: int) -> bool:
        """Whether a run may start here without delaying the job that the host is set aside for."""
        if pooled and not self._harmless(hold, bin.islands[hold.device], pooled):
            return False
        return self._harmless(hold, bin, amount)

    def _harmless(self, hold: Hold, bin: Bin, amount: Amount) -> bool:
        earmark = self.bins.get(bin)
        if not earmark or earmark.ticket is hold.ticket or self._is_ahead(hold.ticket, hold.want, earmark):
            return True
        if hold.lead < FOREVER and hold.want.rank[0] < earmark.want.rank[0]:
            return True
        ready_at = earmark.ready_at()
        if ready_at == FOREVER:
            return bin.holds_up(bin.held + bin.claimed + earmark.amounts[bin] + amount)
        staying = sum(each for other, each in bin.holds.items() if other.leaves_at() > ready_at)
        return hold.expires <= ready_at or bin.holds_up(staying + bin.claimed + earmark.amounts[bin] + amount)

    def drop(self, ticket: Ticket) -> bool:
        earmark = self.of.pop(ticket, None)
        for bin in earmark.amounts if earmark else ():
            del self.bins[bin]
        return earmark is not None

    def room_freed(self) -> None:
        for earmark in self.of.values():
            earmark.estimate = None

    def hand_over(self, ticket: Ticket, to: Ticket, want: Want) -> None:
        self.drop(to)
        self.of[to] = self.of.pop(ticket)
        self.of[to].ticket, self.of[to].want = to, want

    def drop_on(self, bin: Bin) -> None:
        if earmark := self.bins.get(bin):
            self.drop(earmark.ticket)

    def still_helps(self, probe: Hold) -> bool:
        """For a job that just failed to start: whether its hosts are yet to drain, and would serve then."""
        earmark = self.of[probe.ticket]
        drained = (self._once_drained(bin, probe, amount) for bin, amount in earmark.amounts.items())
        return not earmark.has_room() and all(drained)

    def ahead_of(self, ticket: Ticket, want: Want) -> Ticket | None:
        """A job before this one in line that has hosts set aside that this one could use."""
        rivals = (each for each in self._rivals(want) if each.ticket is not ticket)
        return next((each.ticket for each in rivals if not self._is_ahead(ticket, want, each)), None)

    def _is_ahead(self, ticket: Ticket, want: Want, of: Earmark) -> bool:
        return self.backlog.is_ahead(ticket, want, of.ticket, of.want)

    def set_aside(self, probe: Hold) -> bool:
        """Chooses the hosts that will have room soonest. False if no amount of waiting would give it room."""
        plans = islice(filter(None, self._plans(probe)), _DOMAINS_COMPARED)
        best = min(
            plans, key=lambda plan: (plan.ready_at(), sum(len(b.holds) for b in plan.amounts)), default=None
        )
        if not best:
            return False
        for rival in self._rivals(probe.want):
            self.drop(rival.ticket)
        for bin in best.amounts:
            self.drop_on(bin)
            self.bins[bin] = best
        self.of[probe.ticket] = best
        return True

    def _rivals(self, want: Want) -> list[Earmark]:
        return [each for each in self.of.values() if any(each.hosts & hosts for hosts in want.hosts.values())]

    def _plans(self, probe: Hold) -> Iterator[Earmark | None]:
        capacity, want = self.capacity, probe.want
        capacity.refresh()
        for device, hosts in want.hosts.items():
            if not want.may_borrow:
                hosts &= capacity.unreserved[device].at_least(want.workers[-1]) | capacity.windowed
            probe.device = device
            for domain in capacity.domains(want.needs.levels if len(want.workers) > 1 else (), hosts):
                yield self._plan(probe, hosts & domain)

    def _plan(self, probe: Hold, hosts: HostSet) -> Earmark | None:
        want, amounts = probe.want, dict[Bin, Amount]()
        possible = (
            b
            for b in self.capacity.emptiest(probe.device, hosts)
            if self._with(probe, b, want.workers[-1], {})
        )
        ranked = sorted(
            islice(possible, len(want.workers) + _HOSTS_COMPARED),
            key=lambda bin: (
                _room_at(bin, bin.amount(probe.device, want.workers[0] + want.each, 0)),
                # A service or a reservation's run may never end.
                any(hold.pledge or hold.ticket.job.kind == "service" for hold in bin.holds),
            ),
        )
        seats = []
        for gpus, alike in groupby(want.workers):
            left = len(list(alike))
            for bin in ranked:
                while left and (more := self._with(probe, bin, gpus, amounts)):
                    amounts |= more
                    seats.append(bin)
                    left -= 1
            if left:
                return None
        return Earmark(probe.ticket, want, amounts, probe.device, seats)

    def _with(self, probe: Hold, bin: Bin, gpus: int, so_far: dict[Bin, Amount]) -> dict[Bin, Amount] | None:
        """What the job would have with one more worker here, if it could run there once others had left."""
        device, had = probe.device, so_far.get(bin, 0)
        lane = bin.units[device]
        pooled = max(0, gpus - count(bin.cap, lane) + count(had, lane)) if device in bin.reach else 0
        amounts = {bin: had + bin.amount(device, gpus + probe.want.each, pooled)}
        if pooled:
            island = bin.islands[device]
            amounts[island] = so_far.get(island, 0) + pooled
        return amounts if all(self._once_drained(b, probe, a) for b, a in amounts.items()) else None

    def _once_drained(self, bin: Bin, probe: Hold, amount: Amount) -> bool:
        if not bin.holds_up(bin.reserved + amount):
            return False
        now = self.capacity.now
        if not any(probe.obstructs(each, max(now, each.opens), now) for each in bin.plots):
            return True
        drained = Bin(bin.name, bin.index, bin.host, ())
        drained.cap, drained.guard, drained.plots, drained.plotted = (
            bin.cap,
            bin.guard,
            bin.plots,
            bin.plotted,
        )
        drained.holds = {hold: each for hold, each in bin.holds.items() if hold.pledge} | {probe: amount}
        drained.held = sum(drained.holds.values())
        return not drained.strained(now, probe)
