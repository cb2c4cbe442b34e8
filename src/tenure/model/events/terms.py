"""Terms and bills."""

from decimal import Decimal

from msgspec import Struct

from tenure.model.contract import Contract, Reservation
from tenure.model.events.stream import (
    Record,
)
from tenure.model.pool import Host, Pool


class TermsApplied(Record, frozen=True, tag="terms_applied"):
    """A run keeps the terms that it began under, and a reservation those that it was sold under."""

    by: str
    pool: Pool | None = None
    """Replaces the one in force. Likewise the contract, which never loses a tenant or a reservation."""
    contract: Contract | None = None
    hosts: tuple[Host, ...] = ()
    """Added to the pool. Likewise reservations."""
    reservations: tuple[Reservation, ...] = ()
    agreed: tuple[str, ...] = ()
    """Reservations that it ends or changes, with their tenants' agreement as the operator states it."""


class Bill(Struct, frozen=True, omit_defaults=True):
    total: Decimal | None
    could_be_owed: Decimal | None
    lent: dict[str, int] = {}
    """GPU-milliseconds, by reservation."""


class PeriodClosed(Record, frozen=True, tag="period_closed"):
    """These invoices never change. Whatever is learnt of the period later is a line on a later one."""

    period: int
    """From 1."""
    by: str
    bills: dict[str, Bill]


class InvoiceCorrected(Record, frozen=True, tag="invoice_corrected"):
    tenant: str
    period: int
    amount: Decimal
    """Negative for a credit."""
    reason: str
    by: str
