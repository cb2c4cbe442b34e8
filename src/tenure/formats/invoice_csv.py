"""An invoice as a table for a spreadsheet. Its amounts add up to its total, and its text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Final, TypeAlias

from tenure.model.money import to_decimal
from tenure.model.statement import Invoice, InvoiceLine, Statement
from tenure.model.time import HOUR, format_instant

Row: TypeAlias = Mapping[str, str | Decimal | None]

DIGITS: Final = 10
ROUNDING: Final = "the total is rounded once, half to even"

COLUMNS: Final = (
    *("tenant", "category", "kind", "job", "class", "reservation", "start", "end"),
    *("gpu_hours", "rate", "amount", "currency", "clause", "reason", "events", "provenance", "corrects"),
)

# A spreadsheet that is set to split on semicolons or tabs begins a new cell after each of those too.
_FORMULA: Final = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def invoice_csv(statement: Statement, invoice: Invoice) -> str:
    """A row for each line, and one for the rounding of the total if there is any."""
    rows = [_row(line) for line in invoice.lines]
    if difference := rounding(invoice, (row["amount"] for row in rows)):
        rows.append({"category": "rounding", "amount": difference, "reason": ROUNDING})
    shared = {"tenant": invoice.tenant, "currency": invoice.currency, "provenance": statement.provenance}
    return to_csv(COLUMNS, ({**shared, **row} for row in rows))


def to_csv(columns: Sequence[str], rows: Iterable[Row]) -> str:
    """None is an empty cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def figure(exact: Fraction | int) -> Decimal:
    """To `DIGITS` decimals, less trailing zeros past the second."""
    whole, _, part = f"{to_decimal(exact, DIGITS):f}".partition(".")
    return Decimal(f"{whole}.{part.rstrip('0'):0<2}")


def rounding(invoice: Invoice, amounts: Iterable[object]) -> Decimal | None:
    """What the amounts, as written, lack of the invoice's total."""
    if invoice.total is None:
        return None
    written = sum(Fraction(amount) for amount in amounts if isinstance(amount, Decimal))
    return figure(Fraction(invoice.total) - written)


def _row(line: InvoiceLine) -> Row:
    amount = line.amount
    priced: Row = {
        "gpu_hours": figure(Fraction(line.gpu_ms, HOUR)),
        "rate": "unstated" if line.rate is None else line.rate,
    }
    return {
        "category": line.category,
        "kind": line.kind,
        "job": line.job,
        "class": line.service_class,
        "reservation": line.reservation,
        "start": format_instant(line.start),
        "end": format_instant(line.end),
        **(priced if line.flat is None else {}),
        "amount": "unstated" if amount is None else figure(amount),
        "clause": line.clause,
        "reason": line.reason,
        "events": " ".join(map(str, line.events)),
        "corrects": None if line.corrects is None else str(line.corrects),
    }


def _cell(value: str | Decimal | None) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return _FORMULA.sub("'", value or "")
