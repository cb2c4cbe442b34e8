"""The lines of reservations, each by the terms that it was sold under."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from tenure.accounting.billing import Period, weight
from tenure.accounting.promises import clause
from tenure.model.contract import Contract, Reservation, ServiceClass
from tenure.model.pool import Pool
from tenure.model.statement import InvoiceLine
from tenure.model.time import Instant, or_forever


class Sale(NamedTuple):
    reservation: Reservation
    terms: ServiceClass
    gpus: int | Fraction


class Reservations:
    def __init__(self) -> None:
        self.sales: dict[str, Sale] = {}

    def amend(self, pool: Pool, contract: Contract) -> None:
        for each in contract.reservations:
            if sale := self.sales.get(each.name):
                self.sales[each.name] = sale._replace(reservation=each)
            else:
                gpus = each.blocks * each.gpus * weight(each, pool)
                self.sales[each.name] = Sale(each, contract.classes[each.service_class], gpus)

    def rewritten_by(self, contract: Contract, at: Instant) -> str | None:
        """A reservation that new terms drop, backdate, or change in more than its time to come."""
        new = {each.name: each for each in contract.reservations}
        for name, own in new.items():
            old = self.sales[name].reservation if name in self.sales else replace(own, opens=at)
            same = replace(old, opens=own.opens, closes=own.closes) == own
            if not same or _past(old, at) != _past(own, at):
                return name
        return next((name for name in self.sales if name not in new), None)

    def lines(
        self, period: Period, events: tuple[int, ...], lent: Mapping[str, int]
    ) -> Iterator[tuple[str, InvoiceLine]]:
        """By tenant. `lent` is GPU time as the operator states it; more than was reserved earns no line."""
        credits = []
        for sale in self.sales.values():
            if charge := _charge(sale, period, events):
                yield sale.reservation.tenant, charge
                sharing, gpu_ms = sale.terms.sharing, lent.get(sale.reservation.name)
                if (
                    sharing.lend
                    and sharing.lend_credit
                    and gpu_ms is not None
                    and 0 <= gpu_ms <= round(charge.gpu_ms)
                ):
                    credits.append((sale.reservation.tenant, _credit(sale, charge, gpu_ms)))
        yield from credits


def _past(own: Reservation, at: Instant) -> Period:
    return min(at, own.opens), min(at, or_forever(own.closes))


def _charge(sale: Sale, period: Period, events: tuple[int, ...]) -> InvoiceLine | None:
    """All of the window that lies in the period, used or not; None if none does."""
    own, terms = sale.reservation, sale.terms
    start, end = max(own.opens, period[0]), min(or_forever(own.closes), period[1])
    if start >= end:
        return None
    return InvoiceLine(
        category="reservation",
        kind="reservation",
        job=None,
        service_class=terms.name,
        reservation=own.name,
        gpu_ms=sale.gpus * (end - start),
        rate=terms.billing.price,
        clause=clause(terms.name, "billing.price"),
        reason=f"{own.blocks} x {own.gpus} {own.slice or 'GPUs'}, used or not",
        start=start,
        end=end,
        events=events,
    )


def _credit(sale: Sale, charge: InvoiceLine, gpu_ms: int) -> InvoiceLine:
    """It spans all of the reservation's charge, since its true times would tell when others ran."""
    return replace(
        charge,
        category="credit",
        kind="lent",
        gpu_ms=gpu_ms,
        rate=sale.terms.sharing.lend_credit,
        clause=clause(sale.terms.name, "sharing.lend_credit"),
        reason="its share of the idle GPUs that others borrowed, as the operator states it",
        events=(),
    )
