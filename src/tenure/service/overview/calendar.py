"""Reservations in time, and what becomes of their GPUs."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from fractions import Fraction
from typing import Final, NamedTuple

from tenure.accounting.document import LINE_DIGITS
from tenure.accounting.reservations import Sale
from tenure.allocator.records import CARD
from tenure.client.wire.overview import Calendar, Maintenance, ReservationUse
from tenure.model.money import cost, to_decimal
from tenure.model.pool import Pool
from tenure.model.time import DAY, HOUR, Instant, or_forever, to_datetime, to_instant
from tenure.service.leader import Leader
from tenure.service.overview.holdings import Holding, Stamp, holdings, stamp
from tenure.service.requests import invalid
from tenure.service.terms import reservation_of

_MOST: Final = 5000


class Books(NamedTuple):
    stamp: Stamp
    now: Instant
    currency: str
    sales: list[Sale]
    holdings: list[Holding]
    lent_ms: dict[str, int]
    """In the open period."""
    on_loan: Mapping[str, int | Fraction] | None
    """This and the pool would tell a tenant what the others do."""
    pool: Pool | None

    def is_open(self, sale: Sale) -> bool:
        return sale.reservation.opens <= self.now < or_forever(sale.reservation.closes)

    def earned(self, sale: Sale) -> Fraction:
        return cost(self.lent_ms.get(sale.reservation.name, 0), sale.terms.sharing.lend_credit)

    def bookings(self, sales: list[Sale]) -> list[ReservationUse]:
        used = Counter[str | None]()
        for holding in self.holdings:
            if holding.run:
                used[holding.run.reservation] += holding.size
        return [self._booking(sale, used[sale.reservation.name]) for sale in sales]

    def _booking(self, sale: Sale, used: int) -> ReservationUse:
        name, is_open, sharing = sale.reservation.name, self.is_open(sale), sale.terms.sharing
        paid = sharing.lend and sharing.lend_credit
        return ReservationUse(
            **dict(reservation_of(sale.reservation)),
            size=float(sale.gpus),
            in_use=used / CARD if is_open else None,
            idle=max(0, float(sale.gpus - Fraction(used, CARD))) if is_open else None,
            lent=float(self.on_loan.get(name, 0)) if is_open and self.on_loan is not None else None,
            lent_gpu_hours=self.lent_ms.get(name, 0) / HOUR if paid else None,
            earned=to_decimal(self.earned(sale), LINE_DIGITS) if paid else None,
        )


def look(leader: Leader, tenant: str | None) -> Books:
    state, whole = leader.state, leader.records.whole
    whole.advance(state.now)
    return Books(
        stamp(leader),
        state.now,
        state.site.contract.currency,
        [sale for sale in whole.sales.values() if tenant in (None, sale.reservation.tenant)],
        holdings(leader, tenant),
        whole.lent(),
        None if tenant else whole.on_loan(),
        None if tenant else state.site.pool,
    )


def draw(books: Books, since: datetime | None, until: datetime | None) -> Calendar:
    start = books.now - DAY if since is None else to_instant(since)
    end = max(start, books.now) + 30 * DAY if until is None else to_instant(until)
    if end <= start:
        raise invalid("until", "it must be after `from`, which by default is a day ago")

    def shows(opens: Instant, closes: Instant | None) -> bool:
        return max(opens, start) < min(or_forever(closes), end)

    sales = [sale for sale in books.sales if shows(sale.reservation.opens, sale.reservation.closes)]
    sales.sort(key=lambda sale: (sale.reservation.opens, sale.reservation.name))
    maintenance = (
        [
            Maintenance(
                hosts=list(each.hosts),
                opens=to_datetime(each.opens),
                closes=None if each.closes is None else to_datetime(each.closes),
            )
            for each in books.pool.maintenance
            if shows(each.opens, each.closes)
        ]
        if books.pool
        else None
    )
    return Calendar(
        **books.stamp,
        currency=books.currency,
        gpus=books.pool.gpus if books.pool else None,
        reservations=books.bookings(sales[:_MOST]),
        left_out=len(sales[_MOST:]),
        maintenance=maintenance,
    )
