import csv
import io
from decimal import Decimal

import pytest

from tenure.formats.invoice_csv import invoice_csv, to_csv
from tenure.model.contract import Billing
from tests.accounting.streams import Stream, burst, contract, invoice
from tests.report.cases import reclaim


def rows_of(stream, tenant):
    statement = stream.statement()
    return list(csv.DictReader(io.StringIO(invoice_csv(statement, invoice(statement, tenant)))))


def test_the_amounts_add_up_to_the_total_exactly():
    rows = rows_of(reclaim(owner_starts=70), "a")
    assert [(row["category"], row["amount"]) for row in rows] == [
        ("reservation", "106.6666666667"),
        ("credit", "-0.8133333333"),
        ("covered", "0.00"),
        ("credit", "-8.00"),
        ("rounding", "-0.0033333334"),
    ]
    assert sum(Decimal(row["amount"]) for row in rows) == Decimal("97.85")
    assert {row["provenance"] for row in rows} == {"simulated"}


def test_an_unstated_price_is_not_an_empty_cell_that_sums_as_zero():
    stream = Stream(contract(burst(billing=Billing(price=None)))).submit(0, "j").start(0, "j").finish(60, "j")
    assert [(row["gpu_hours"], row["amount"]) for row in rows_of(stream, "b")] == [("8.00", "unstated")]


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1", 'a;"=1', "a;=1"]
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_however_the_file_is_split(name, delimiter):
    text = io.StringIO(to_csv(["a", "b"], [{"a": name, "b": "x"}]), newline="")
    cells = [cell.strip() for row in csv.reader(text, delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\uff1d"))]


@pytest.mark.parametrize("name", ['a,"b"', "two\nlines", "a-1", "学習"])
def test_ordinary_text_is_left_alone(name):
    assert list(csv.reader(io.StringIO(to_csv(["a"], [{"a": name}]), newline=""))) == [["a"], [name]]
