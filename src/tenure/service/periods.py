"""When billing periods close, and what they close at."""

from datetime import timedelta
from typing import Final, Literal, TypeAlias

from tenure.model.events import Bill, PeriodClosed
from tenure.model.time import FOREVER, Instant, to_datetime, to_instant
from tenure.service.records import Records

Cadence: TypeAlias = Literal["month", "day", "manual"]
CALENDAR: Final = "calendar"


def period_start(records: Records) -> Instant:
    return records.closed[-1].at if records.closed else records.state.opened or 0


def next_close(records: Records, cadence: Cadence) -> Instant:
    """The first midnight, or first of a month, in UTC after the open period began."""
    if cadence == "manual":
        return FOREVER
    day = to_datetime(period_start(records)).replace(hour=0, minute=0, second=0, microsecond=0)
    if cadence == "day":
        return to_instant(day + timedelta(days=1))
    return to_instant((day.replace(day=1) + timedelta(days=31)).replace(day=1))


def lent_by(records: Records, tenant: str, lent: dict[str, int]) -> dict[str, int]:
    own = records.state.site.contract.tenants[tenant].reservations
    return {each.name: lent[each.name] for each in own if each.name in lent}


def closing(records: Records, by: str) -> PeriodClosed:
    now, bills = records.state.now, {}
    records.whole.advance(now)
    lent = records.whole.lent()
    for tenant, account in records.accounts.items():
        account.accountant.advance(now)
        own = lent_by(records, tenant, lent)
        invoice = account.accountant.open_invoices(own)[tenant]
        bills[tenant] = Bill(invoice.total, invoice.could_be_owed, own)
    return PeriodClosed(now, len(records.closed) + 1, by, bills)
