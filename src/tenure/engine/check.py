"""Whether a contract can be kept on a pool. It asks the allocator for the layout that it would really use."""

from collections.abc import Hashable, Iterator
from itertools import combinations_with_replacement, groupby
from typing import Final

from tenure.allocator.booking import Booking
from tenure.allocator.capacity import Capacity
from tenure.allocator.hardware import Hardware
from tenure.allocator.layout import Layout, blocks_of
from tenure.allocator.records import Pledge
from tenure.engine.authority import Authority
from tenure.engine.state import State
from tenure.model.answers import Check, Finding
from tenure.model.contract import Contract, ServiceClass
from tenure.model.pool import Pool
from tenure.model.time import Duration, Instant, format_duration, format_instant
from tenure.terms.notice import lead_time, may_borrow

_EFFORT: Final = 40_000
"""Hosts and blocks laid out, over all the failures that are tried."""


class Trial:
    """Lays a contract out, as often as asked, with any hosts taken away."""

    def __init__(self, pool: Pool, contract: Contract, now: Instant) -> None:
        self.state = State(pool, contract)
        self.site, self.now = self.state.site, now
        self.state.now = now

    def lay_out(self, without: frozenset[str] = frozenset()) -> Booking:
        capacity = Capacity(self.site, self.now)
        hardware = Hardware(capacity, Authority(self.state).wirings_as_built())
        hardware.closed = hardware.cut_off = set(without)
        for host in sorted(without):
            hardware.equip(capacity.named[host])
        booking = Booking(Layout(capacity), hardware, self.state.dues.blocks.values(), lends=True)
        booking.lay_out()
        return booking

    def short(self, booking: Booking) -> list[Pledge]:
        return [each for each in booking.pledges if each.homeless and each.closes > self.now]


def check(pool: Pool, contract: Contract, now: Instant, *, failures: bool = True) -> Check:
    trial = Trial(pool, contract, now)
    booking = trial.lay_out()
    reserved = [
        contract.classes[name] for name in dict.fromkeys(r.service_class for r in contract.reservations)
    ]
    errors = [_shortfall(each, booking) for each in trial.short(booking)]
    errors += _slow_handovers(reserved, pool.handover)
    warnings = tuple(_barred_borrowers(contract, reserved, booking, pool.handover))
    if errors or not failures:
        return Check(errors=tuple(errors), warnings=warnings, absorbs=None)
    absorbs, more = _failures_absorbed(trial, booking)
    return Check(errors=(), warnings=warnings, absorbs=absorbs, absorbs_more=more)


def _shortfall(pledge: Pledge, booking: Booking) -> Finding:
    own, needs = blocks_of(pledge).reservation, blocks_of(pledge).needs
    until = "with no end" if own.closes is None else f"until {format_instant(own.closes)}"
    where = f" in one {' and one '.join(needs.levels)}" if needs.levels else ""
    message = (
        f"Reservation {own.name}, from {format_instant(own.opens)} {until}, is short of {pledge.homeless} "
        f"of its {own.blocks} x {own.gpus}-GPU blocks{where} ({pledge.homeless * own.gpus} GPUs)."
    )
    others = [*booking.pledges, *(each for each, _ in booking.maintenance)]
    overlapping = (
        p for p in others if p is not pledge and p.opens < pledge.closes and pledge.opens < p.closes
    )
    rivals = list(dict.fromkeys(p.name for p in overlapping if p.plots or not p.blocks))
    if not pledge.hosts:
        message += " No host meets its needs."
    elif rivals:
        message += (
            f" It overlaps {', '.join(rivals[:5])}{f' and {len(rivals) - 5} more' if rivals[5:] else ''}."
        )
    if not pledge.floats and any(hosts & booking.capacity.on_fabric for hosts in pledge.hosts.values()):
        message += (
            " Pooled GPUs count only where a qualified move fits in its start promise, or where they are."
        )
    if booking.gave_up:
        message += " The search for a layout reached its limit, so one may exist."
    return Finding("oversold", f"tenants.{own.tenant}.reservations", message)


def _slow_handovers(reserved: list[ServiceClass], handover: Duration) -> Iterator[Finding]:
    for terms in reserved:
        if terms.within is not None and handover > terms.within:
            message = (
                f"The pool's handover ({format_duration(handover)}) is longer than the start promise of "
                f"{terms.name} ({format_duration(terms.within)}), so no job could follow another in time."
            )
            yield Finding("handover", f"classes.{terms.name}.start.within", message)


def _barred_borrowers(
    contract: Contract, reserved: list[ServiceClass], booking: Booking, handover: Duration
) -> Iterator[Finding]:
    for lender in (each for each in reserved if each.sharing.lend and each.within is not None):
        own = (p for p in booking.pledges if blocks_of(p).reservation.service_class == lender.name)
        within = lender.within or 0
        move = min(within - pledge.within for pledge in own)
        for borrower in contract.classes.values():
            if borrower.sharing.borrow and not may_borrow(borrower, lender, handover, move):
                lead = format_duration(lead_time(borrower, handover) + move)
                takes = (
                    "is never"
                    if borrower.notice is None
                    else f"takes {lead} with handover and any move or margin"
                )
                message = (
                    f"{borrower.name} can never borrow from {lender.name}, unless a limit ends it in time: "
                    f"classes.{borrower.name}.preemption {takes}, and classes.{lender.name}.start.within is "
                    f"{format_duration(within)}."
                )
                yield Finding("never_borrows", f"classes.{borrower.name}.preemption", message)


def _failures_absorbed(trial: Trial, booking: Booking) -> tuple[int, bool]:
    """Hosts that are alike are tried once, and where all are alike the number is found by halving."""
    kinds = _kinds_of_host(booking)
    hosts = len(booking.capacity.bins)
    tries = _EFFORT // (hosts + sum(blocks_of(each).reservation.blocks for each in booking.pledges) + 20)

    def holds(without: list[str]) -> bool:
        return not trial.short(trial.lay_out(frozenset(without)))

    if not booking.pledges:
        return hosts, False
    if len(kinds) == 1:
        # Most layouts are as tight as can be, so the hosts that this one leaves empty are the likely answer.
        low = sum(not any(each.blocks for each in bin.plots) for bin in booking.capacity.bins)
        low, high = (low, hosts) if low < hosts and holds(kinds[0][: low + 1]) else (low, low)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if holds(kinds[0][:middle]) else (low, middle - 1)
        return low, False
    for failed in range(1, hosts + 1):
        for choice in combinations_with_replacement(range(len(kinds)), failed):
            without = [host for kind, same in groupby(choice) for host in kinds[kind][: len(list(same))]]
            if (tries := tries - 1) < 0:
                return failed - 1, True
            if len(without) == failed and not holds(without):
                return failed - 1, False
    return hosts, False


def _kinds_of_host(booking: Booking) -> list[list[str]]:
    capacity = booking.capacity
    needs = {blocks_of(each).needs: each for each in booking.pledges}
    kinds: dict[Hashable, list[str]] = {}
    for bin in capacity.bins:
        uses = [
            (capacity.domain(need.levels, bin), *(hosts >> bin.index & 1 for hosts in each.hosts.values()))
            for need, each in needs.items()
        ]
        outages = [each for each in bin.plots if not each.blocks]
        kinds.setdefault((bin.cap, (bin.islands and bin.name) or "", *uses, *outages), []).append(bin.name)
    return list(kinds.values()) or [[]]
