"""The lending credit: the one line that depends on what other tenants did."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from tenure.accounting.promises import clause
from tenure.accounting.reservations import Sale
from tenure.model.contract import Contract, Reservation, Sharing
from tenure.model.pool import Pool
from tenure.model.statement import InvoiceLine
from tenure.model.time import FOREVER, Instant, or_forever

Gpus = int | Fraction


@dataclass(slots=True)
class _Window:
    reservation: Reservation
    sharing: Sharing
    size: Gpus
    used: Gpus = 0
    lent: defaultdict[Gpus, Gpus] = field(default_factory=lambda: defaultdict(int))
    """Its shares of GPU time, as numerators by denominator: adding fractions at each instant is slow."""
    first: tuple[Instant, int] | None = None
    last: tuple[Instant, int] = (0, 0)
    """When it first and last had GPUs on loan, and the events nearest to those times."""


class Lending:
    """GPUs held outside reservations, beyond the unreserved ones, are on loan from the idle lenders."""

    def __init__(self) -> None:
        self._windows: dict[str, _Window] = {}
        self._outside: Gpus = 0
        self._lenders: list[_Window] = []
        self._unreserved: Gpus = 0

    def amend(self, pool: Pool, contract: Contract, sales: Iterable[Sale]) -> None:
        self._contract, self._pool_gpus = contract, pool.gpus
        self._next_turn: Instant = -FOREVER
        for own, terms, gpus in sales:
            self._windows.setdefault(own.name, _Window(own, terms.sharing, gpus)).reservation = own

    @staticmethod
    def is_paid(contract: Contract) -> bool:
        shared = (contract.classes[each.service_class].sharing for each in contract.reservations)
        return any(sharing.lend and sharing.lend_credit for sharing in shared)

    def hold(self, reservation: str | None, gpus: Gpus) -> None:
        if reservation:
            self._windows[reservation].used += gpus
        else:
            self._outside += gpus

    def pass_time(self, now: Instant, to: Instant, next_event: int) -> None:
        while now < to:
            if now >= self._next_turn:
                self._turn_windows(now)
            until = min(to, self._next_turn)
            if self._outside > self._unreserved:
                self._share(now, until, next_event)
            now = until

    def on_loan(self, now: Instant) -> dict[str, Fraction]:
        """How many GPUs of each reservation count as lent at present."""
        if now >= self._next_turn:
            self._turn_windows(now)
        offers = list(self._offers())
        idle = sum(offer for _, offer in offers)
        lent = min(max(0, self._outside - self._unreserved), idle)
        return {window.reservation.name: Fraction(lent * offer) / idle for window, offer in offers}

    def lines(self) -> Iterator[tuple[str, InvoiceLine]]:
        """By tenant. A share is rounded once, half to even, to a whole GPU-millisecond."""
        for window in self._windows.values():
            own = window.reservation
            if window.first and window.sharing.lend_credit:
                line = InvoiceLine(
                    category="credit",
                    kind="lent",
                    job=None,
                    service_class=own.service_class,
                    reservation=own.name,
                    gpu_ms=round(sum(Fraction(part, whole) for whole, part in window.lent.items())),
                    rate=window.sharing.lend_credit,
                    clause=clause(own.service_class, "sharing.lend_credit"),
                    reason="its share of the idle GPUs that others borrowed",
                    start=window.first[0],
                    end=window.last[0],
                    events=(window.first[1], window.last[1]),
                )
                yield own.tenant, line

    def _turn_windows(self, now: Instant) -> None:
        spans = [
            (each, each.reservation.opens, or_forever(each.reservation.closes))
            for each in self._windows.values()
        ]
        open_now = [window for window, opens, closes in spans if opens <= now < closes]
        self._lenders = [window for window in open_now if window.sharing.lend]
        self._unreserved = max(0, self._pool_gpus - sum(window.size for window in open_now))
        self._next_turn = min((at for _, *turns in spans for at in turns if at > now), default=FOREVER)

    def _share(self, start: Instant, end: Instant, next_event: int) -> None:
        offers = list(self._offers())
        idle = sum(offer for _, offer in offers)
        lent = min(self._outside - self._unreserved, idle) * (end - start)
        for window, offer in offers:
            window.lent[idle] += lent * offer
            window.first = window.first or (start, next_event - 1)
            window.last = (end, next_event)

    def _offers(self) -> Iterator[tuple[_Window, Gpus]]:
        """Each lender's idle GPUs, as far as its tenant's `max_lent` goes."""
        offered: defaultdict[str, Gpus] = defaultdict(int)
        for window in self._lenders:
            tenant = window.reservation.tenant
            offer = window.size - window.used
            if (cap := self._contract.tenants[tenant].max_lent) is not None:
                offer = min(offer, cap - offered[tenant])
            if offer > 0:
                offered[tenant] += offer
                yield window, offer
