"""A later period's invoice, as the service makes it: no jobs, and lines that correct a closed period."""

import csv
import io
import json
from decimal import Decimal

import pytest
from msgspec.structs import replace

from tenure.model.money import round_total
from tenure.model.statement import InvoiceLine, Kind
from tenure.model.time import HOUR
from tenure.report.invoice_views import invoice_as
from tests.accounting.streams import invoice
from tests.report.cases import reclaim

REASON = "=outage <b>on</b> [red]Monday"


def with_lines(form, more):
    statement = reclaim(owner_starts=70).statement()
    bill = invoice(statement, "a")
    lines = (*bill.lines, *more(bill.lines[0]))
    bill = replace(bill, lines=lines, total=round_total(sum(line.amount for line in lines), "USD"))
    return invoice_as(form, replace(statement, jobs=(), invoices=(bill,), closed=False), bill, "Example")


def corrections(reserved):
    used = replace(reserved, category="usage", job="old", reservation=None, corrects=1, rate=Decimal(3))
    flat = InvoiceLine("adjustment", "adjustment", None, "", None, 0, Decimal(0), "", REASON, 0, 0, ())
    return (
        replace(used, kind=Kind.UNREPORTED, gpu_ms=-2 * HOUR),
        replace(used, kind=Kind.USEFUL, gpu_ms=HOUR),
        replace(reserved, gpu_ms=-HOUR, corrects=1),
        replace(flat, flat=Decimal("-12.50"), corrects=1),
        replace(flat, flat=Decimal(1), corrects=1, reason="a fee"),
    )


def rows(form, more=corrections):
    return list(csv.DictReader(io.StringIO(with_lines(form, more))))


def test_text_keeps_corrections_apart_from_the_periods_own_lines():
    text = " ".join(with_lines("text", corrections).split())
    assert "The period is still open" in text
    assert "Reservation reserved 53.33 2.00 106.67" in text
    assert "Correction to period 1: Reservation reserved -1.00 2.00 -2.00" in text
    assert f"Correction to period 1: Adjustment: {REASON} -12.50" in text
    assert "Total 81.35" in text


def test_text_has_no_colour_even_where_colour_is_forced(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b" not in with_lines("text", corrections)


def test_json_names_the_period_that_a_line_corrects():
    lines = json.loads(with_lines("json", corrections))["lines"]
    assert [line["corrects"] for line in lines] == [None] * 4 + [1] * 5
    assert [line["exact"] for line in lines[4:]] == ["-6", "3", "-2", "-25/2", "1"]


def test_an_adjustment_has_no_hours_or_rate_in_a_table():
    found = rows("csv")
    assert [(row["gpu_hours"], row["rate"], row["amount"], row["corrects"]) for row in found[6:8]] == [
        ("-1.00", "2", "-2.00", "1"),
        ("", "", "-12.50", "1"),
    ]
    assert found[7]["reason"] == f"'{REASON}"
    assert sum(Decimal(row["amount"]) for row in found) == Decimal("81.35")


def test_focus_marks_corrections_and_still_adds_up():
    found = rows("focus")
    assert [
        (row["ChargeCategory"], row["PricingQuantity"], row["BilledCost"])
        for row in found
        if row["ChargeClass"] == "Correction"
    ] == [
        ("Usage", "-2.00", "-6.00"),
        ("Usage", "1.00", "3.00"),
        ("Usage", "-1.00", "-2.00"),
        ("Adjustment", "", "-12.50"),
        ("Adjustment", "", "1.00"),
    ]
    assert sum(Decimal(row["BilledCost"]) for row in found) == Decimal("81.35")
    assert abs(Decimal(found[-1]["BilledCost"])) < Decimal("0.005")


def test_focus_keeps_each_part_of_a_reservation_whose_price_changed():
    found = rows("focus", lambda line: [replace(line, start=line.end, gpu_ms=HOUR, rate=Decimal(5))])
    unused = [row["BilledCost"] for row in found if row["CapacityReservationStatus"] == "Unused"]
    assert unused == ["74.6666666667", "5.00"]


def test_the_page_shows_an_adjustments_reason_as_text(visit):
    page = visit(with_lines("html", corrections))
    row = page.locator("tr", has_text=f"Adjustment ({REASON})")
    assert row.locator("td").all_inner_texts() == ["", "", "", "-12.50"]


def test_an_unknown_format_is_refused():
    with pytest.raises(ValueError, match="pdf"):
        with_lines("pdf", corrections)
