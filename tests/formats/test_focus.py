import csv
import io
import re
from decimal import Decimal

import pytest

from tenure.formats.focus import focus_csv
from tenure.model.contract import Billing
from tenure.model.errors import InputError
from tests.accounting.streams import Stream, burst, contract, invoice, window
from tests.report.cases import reclaim

NEVER_NULL = (
    "BilledCost EffectiveCost ListCost ContractedCost BillingAccountId BillingCurrency BillingPeriodStart "
    "BillingPeriodEnd ChargePeriodStart ChargePeriodEnd ChargeCategory ChargeFrequency InvoiceIssuerName "
    "ProviderName PublisherName ServiceCategory ServiceSubcategory ServiceName"
)


def rows_of(stream, tenant):
    statement = stream.statement()
    return list(csv.DictReader(io.StringIO(focus_csv(statement, invoice(statement, tenant), "Example"))))


def total(rows, column="BilledCost"):
    return sum(Decimal(row[column]) for row in rows)


@pytest.mark.parametrize(("tenant", "billed"), [("a", "97.85"), ("b", "60.48")])
def test_rows_follow_the_specification_and_add_up_to_the_invoice(tenant, billed):
    rows = rows_of(reclaim(owner_starts=70), tenant)
    assert total(rows) == total(rows, "EffectiveCost") == Decimal(billed)
    for row in rows:
        assert all(row[column] for column in NEVER_NULL.split())
        assert row["ChargeCategory"] in {"Usage", "Credit", "Adjustment"}
        assert row["ChargeClass"] == ""
        assert bool(row["CapacityReservationId"]) == (row["CapacityReservationStatus"] in {"Used", "Unused"})
        assert (
            bool(row["PricingQuantity"])
            == bool(row["PricingUnit"])
            == (row["ChargeCategory"] != "Adjustment")
        )
        assert row["ChargeCategory"] != "Credit" or Decimal(row["BilledCost"]) < 0


def test_a_reservation_is_split_into_used_and_unused():
    rows = [row for row in rows_of(reclaim(owner_starts=70), "a") if row["CapacityReservationId"] == "a-1"]
    assert [
        (row["CapacityReservationStatus"], row["PricingQuantity"], row["BilledCost"]) for row in rows
    ] == [
        ("Used", "16.00", "32.00"),
        ("Unused", "37.3333333333", "74.6666666667"),
    ]


def test_time_held_beyond_a_reservation_is_taken_off_again():
    stream = Stream(contract(window(closes=60))).submit(0, "slow", "a", "reserved")
    rows = rows_of(stream.start(0, "slow", under="a-1").finish(90, "slow"), "a")
    assert [(row["ChargeCategory"], row["BilledCost"]) for row in rows] == [
        ("Usage", "24.00"),
        ("Adjustment", "-8.00"),
    ]


def test_periods_are_whole_seconds_that_take_in_the_charge():
    (row,) = rows_of(Stream().submit(0, "j").start(0.01, "j").finish(1.01, "j"), "b")
    assert (row["ChargePeriodStart"], row["ChargePeriodEnd"]) == (
        "1970-01-01T00:00:00Z",
        "1970-01-01T00:01:01Z",
    )
    assert re.fullmatch(r"[-\dT:]+Z", row["BillingPeriodEnd"])


def test_a_name_is_no_formula_in_any_column():
    rows = [row for row in rows_of(reclaim("=1+1"), "b") if "1+1" in row["x_Job"]]
    assert {(row["x_Job"], row["ChargeDescription"][:5]) for row in rows} == {("'=1+1", "'=1+1")}


def test_an_unstated_price_is_refused():
    stream = Stream(contract(burst(billing=Billing(price=None)))).submit(0, "j").start(0, "j").finish(60, "j")
    with pytest.raises(InputError, match="unstated price"):
        rows_of(stream, "b")
