"""An invoice's lines in words, one by one and summed by kind."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from tenure.model.statement import Invoice, InvoiceLine
from tenure.report.scorecard import KINDS
from tenure.report.words import amount, gpu_hours, money, rate, some

_NAMES: Final[dict[str, str]] = {
    "reservation": "Reservation",
    **{str(kind): name for kind, name in KINDS.items()},
    "late": "Late start",
    "lent": "Lending",
    "adjustment": "Adjustment",
}
_CATEGORIES: Final = ("reservation", "covered", "usage", "credit", "adjustment")


class Item(Struct, frozen=True, gc=False):
    """One line, or several at one rate."""

    what: str
    service_class: str
    gpu_hours: str
    rate: str
    amount: str


def item(line: InvoiceLine, currency: str) -> Item:
    what = _what(line)
    if line.category == "covered":
        what = f"{what}, under {line.reservation}"
    elif line.job is None and line.reservation:
        what = f"{what} ({line.reservation})"
    return _item(what, [line], currency)


def summary(invoice: Invoice) -> list[Item]:
    groups: dict[tuple[object, ...], list[InvoiceLine]] = defaultdict(list)
    for index, line in enumerate(invoice.lines):
        kind = None if line.category == "covered" else line.kind
        # Each adjustment stands alone, with its reason.
        alone = None if line.flat is None else index
        groups[line.corrects, line.category, kind, line.service_class, line.rate, alone].append(line)
    return [
        _item(_summed(lines[0]), lines, invoice.currency)
        for lines in sorted(groups.values(), key=lambda lines: _place(lines[0]))
    ]


def totals(invoice: Invoice) -> list[str]:
    """Charges, credits and the total. Where a price is unstated, so is what would be credited."""
    sums = (invoice.charges, invoice.credits, invoice.total)
    return [amount(None if invoice.total is None else each, invoice.currency) for each in sums]


def unreported(invoice: Invoice) -> str | None:
    if not invoice.unreported_gpu_ms:
        return None
    said = (
        f"{gpu_hours(invoice.unreported_gpu_ms)} GPU-hours are unreported: nothing shows what they went on."
    )
    if invoice.could_be_owed is None:
        return said
    return f"{said} They are charged, and up to {money(invoice.could_be_owed)} could be owed back."


def cited(line: InvoiceLine) -> str:
    return some([str(event) for event in line.events], 12)


def grounds(line: InvoiceLine) -> str:
    """Its clause and its events, where it has them."""
    return "; ".join(filter(None, (line.clause, f"events {cited(line)}" if line.events else "")))


def _what(line: InvoiceLine) -> str:
    name = _NAMES[line.kind]
    return f"Credit for {name.lower()}" if line.category == "credit" else name


def _summed(line: InvoiceLine) -> str:
    if line.flat is not None:
        return f"{_what(line)} ({line.reason})"
    return "Runs that reservations paid for" if line.category == "covered" else _what(line)


def _place(line: InvoiceLine) -> tuple[int, int, str, int]:
    category, kind = _CATEGORIES.index(line.category), list(_NAMES).index(line.kind)
    return line.corrects or 0, category, line.service_class, kind


def _item(what: str, lines: Sequence[InvoiceLine], currency: str) -> Item:
    first = lines[0]
    if first.corrects is not None:
        what = f"Correction to period {first.corrects}: {what}"
    if first.flat is not None:
        return Item(what, "", "", "", amount(first.amount, currency))
    whole = first if len(lines) == 1 else replace(first, gpu_ms=sum(line.gpu_ms for line in lines))
    hours, price = gpu_hours(whole.gpu_ms, on_a_bill=True), rate(first.rate, currency)
    return Item(what, first.service_class, hours, price, amount(whole.amount, currency))
