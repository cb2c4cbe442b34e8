"""An invoice in FOCUS 1.2, the FinOps Foundation's format for billing data.

A reservation is a capacity reservation, not a commitment discount: its charge is split into a `Used` row for
each line that ran under it and one `Unused` row for the rest. So every row's billed and effective costs are
equal, and the rows add up to the invoice's total. A line that corrects a closed period is of the class
`Correction`, and takes no part in that split.
"""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Final

from msgspec.structs import replace

from tenure.formats.invoice_csv import ROUNDING, Row, figure, rounding, to_csv
from tenure.model.errors import InputError, Problem
from tenure.model.statement import Invoice, InvoiceLine, Statement
from tenure.model.time import HOUR, SECOND, Instant, format_instant

_COSTS: Final = ("BilledCost", "EffectiveCost", "ListCost", "ContractedCost")
_ISSUERS: Final = ("InvoiceIssuerName", "ProviderName", "PublisherName")
_UNIT: Final = "GPU-Hours"
_CATEGORIES: Final = {"credit": "Credit", "adjustment": "Adjustment"}

COLUMNS: Final = (
    *_COSTS,
    *("BillingAccountId", "BillingAccountName", "BillingCurrency", "BillingPeriodStart", "BillingPeriodEnd"),
    *("ChargePeriodStart", "ChargePeriodEnd", "ChargeCategory", "ChargeClass", "ChargeDescription"),
    *("ChargeFrequency", "PricingQuantity", "PricingUnit", "CapacityReservationId"),
    *("CapacityReservationStatus", "InvoiceId", *_ISSUERS, "ServiceCategory", "ServiceSubcategory"),
    *("ServiceName", "x_Job", "x_Class", "x_Kind", "x_Rate", "x_Clause", "x_Events", "x_Provenance"),
    "x_Corrects",
)


def focus_csv(statement: Statement, invoice: Invoice, issuer: str) -> str:
    """`issuer` is the pool's operator, whom FOCUS requires and no packet names."""
    if invoice.total is None:
        cause = f"the invoice of {invoice.tenant} has an unstated price, and FOCUS requires every cost"
        raise InputError(Problem(cause, "State the price in the contract, or use --format csv."))
    rows = list(_rows(invoice))
    start, end = _period(statement.start, statement.end)
    if difference := rounding(invoice, (row["BilledCost"] for row in rows)):
        rows.append(_charge("Adjustment", difference, f"Rounding: {ROUNDING}", start, end))
    shared = {
        **dict.fromkeys(_ISSUERS, issuer),
        "BillingAccountId": invoice.tenant,
        "BillingAccountName": invoice.tenant,
        "BillingCurrency": invoice.currency,
        "BillingPeriodStart": start,
        "BillingPeriodEnd": end,
        "InvoiceId": f"{invoice.tenant}/{start}/{end}",
        "ServiceCategory": "Compute",
        "ServiceSubcategory": "Other (Compute)",
        "ServiceName": "GPU allocation",
        "x_Provenance": statement.provenance,
    }
    return to_csv(COLUMNS, ({**shared, **row} for row in rows))


def _rows(invoice: Invoice) -> Iterator[Row]:
    # A reservation whose terms changed in the period has a line for each part of it.
    unused: dict[str | None, list[InvoiceLine]] = {}
    others = []
    for line in invoice.lines:
        if line.category == "reservation" and line.corrects is None:
            unused.setdefault(line.reservation, []).append(line)
        else:
            others.append(line)
    for line in others:
        if line.category == "covered" and line.corrects is None and (parts := unused.get(line.reservation)):
            index = next((index for index, part in enumerate(parts) if line.start < part.end), -1)
            parts[index] = replace(parts[index], gpu_ms=parts[index].gpu_ms - line.gpu_ms)
            yield _row("Usage", replace(line, rate=parts[index].rate), status="Used")
        else:
            yield _row(_CATEGORIES.get(line.category, "Usage"), line)
    for rest in chain.from_iterable(unused.values()):
        if rest.gpu_ms > 0:
            yield _row("Usage", replace(rest, reason="reserved and not used"), status="Unused")
        elif rest.gpu_ms:
            # Another scheduler, or a slow exit, can hold more under a reservation than it has.
            yield _row("Adjustment", replace(rest, reason="held beyond the reservation, and not charged"))


def _row(category: str, line: InvoiceLine, status: str | None = None) -> Row:
    subject = ", ".join(filter(None, (line.job or line.reservation, line.kind)))
    description = f"{subject}: {line.reason}"
    priced: Row = {
        "PricingQuantity": figure(Fraction(line.gpu_ms, HOUR)),
        "PricingUnit": _UNIT,
        "x_Rate": line.rate,
    }
    return {
        **_charge(category, figure(line.amount or 0), description, *_period(line.start, line.end)),
        **(priced if line.flat is None else {}),
        **({} if line.corrects is None else {"ChargeClass": "Correction", "x_Corrects": str(line.corrects)}),
        "CapacityReservationId": line.reservation if status else None,
        "CapacityReservationStatus": status,
        "x_Job": line.job,
        "x_Class": line.service_class,
        "x_Kind": line.kind,
        "x_Clause": line.clause,
        "x_Events": " ".join(map(str, line.events)),
    }


def _charge(category: str, cost: Decimal, description: str, start: str, end: str) -> Row:
    return {
        **dict.fromkeys(_COSTS, cost),
        "ChargeCategory": category,
        "ChargeDescription": description,
        "ChargeFrequency": "Usage-Based" if category == "Usage" else "One-Time",
        "ChargePeriodStart": start,
        "ChargePeriodEnd": end,
    }


def _period(start: Instant, end: Instant) -> tuple[str, str]:
    """FOCUS has no fractions of a second, so a period is widened to whole ones."""
    return format_instant(start - start % SECOND), format_instant(end + -end % SECOND)
