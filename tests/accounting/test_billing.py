from decimal import Decimal
from fractions import Fraction

import pytest
from msgspec.structs import replace

from tenure.model import events as e
from tenure.model.contract import Billing, Preemption, Sharing
from tenure.model.money import round_total
from tenure.model.pool import Host, Pool
from tenure.model.time import HOUR, MINUTE
from tests.accounting.streams import Stream, burst, contract, credits, invoice, reserved, window

PRICE = Decimal("1.20")
OPERATOR_SAVES = Preemption(notice=2 * MINUTE, checkpoint="operator")


def total(statement, tenant="b"):
    return str(invoice(statement, tenant).total)


def interrupted(*terms, how="warned", result="accepted", **job):
    """2 minutes of start-up, 55 useful, 1 checkpoint, 19 lost and 3 of restart: 12.80 before any credit."""
    stream = Stream(contract(*terms)).submit(0, "j", **job).start(0, "j", startup=2).checkpoint(30, 31, "j")
    if how == "fault":
        stream.end(50, "j", "fault")
    else:
        stream.warn(48 if how == "warned" else 49, "j", 50).kill(50, "j")
    return stream.start(60, "j", startup=3).finish(90, "j", result).statement()


def test_a_tenant_that_was_warned_pays_for_every_second():
    statement = interrupted()
    assert (total(statement), credits(statement)) == ("12.80", [])
    assert [line.kind for line in statement.jobs[0].lines] == [
        "startup",
        "useful",
        "checkpoint",
        "lost",
        "restart",
    ]


@pytest.mark.parametrize(("how", "clause"), [("fault", "billing"), ("short", "preemption.notice")])
def test_an_operator_at_fault_credits_lost_work_and_the_restart(how, clause):
    statement = interrupted(how=how)
    assert credits(statement) == [("lost", 19, clause), ("restart", 3, clause)]
    assert total(statement) == "9.28"


def test_no_second_is_credited_twice():
    terms = burst(preemption=OPERATOR_SAVES, billing=Billing(price=PRICE, restart="credited"))
    assert credits(interrupted(terms, how="fault")) == [
        ("checkpoint", 1, "preemption.checkpoint"),
        ("lost", 19, "preemption.checkpoint"),
        ("restart", 3, "billing.restart"),
    ]


@pytest.mark.parametrize(("result", "owed"), [("accepted", "8.80"), ("rejected", "0.00"), ("failed", "0.00")])
def test_on_the_accepted_basis_only_the_useful_time_of_accepted_jobs_is_paid(result, owed):
    terms = burst(preemption=OPERATOR_SAVES, billing=Billing(price=PRICE, basis="accepted"))
    assert total(interrupted(terms, how="fault", result=result)) == owed


def test_an_invalid_placement_is_credited_whole():
    statement = interrupted(how="fault", model="A100")
    assert (total(statement), {clause for *_, clause in credits(statement)}) == ("0.00", {"topology"})


def test_a_service_is_billed_as_held_and_stays_out_of_cost_per_result():
    stream = Stream(contract(burst(billing=Billing(price=PRICE, basis="accepted"))))
    stream.submit(0, "api", kind="service").start(0, "api", startup=5).end(120, "api", "finished")
    scorecard = stream.submit(0, "j").start(0, "j", {"h2": 8}).finish(60, "j").statement().scorecard
    assert (str(scorecard.billed), str(scorecard.cost_per_accepted)) == ("28.80", "9.60")


def test_a_reservation_is_charged_for_its_window_within_the_period_and_covers_its_runs():
    stream = Stream(contract(window(opens=-60, closes=600))).submit(0, "j", "a", "reserved")
    statement = stream.start(0, "j", under="a-1").finish(30, "j").statement(close=120)
    lines = invoice(statement, "a").lines
    assert [(line.category, line.amount) for line in lines] == [("reservation", 32), ("covered", 0)]
    assert statement.scorecard.held_gpu_ms == 4 * HOUR


def test_lines_are_exact_and_only_the_total_is_rounded():
    stream = Stream(contract(burst(billing=Billing(price=Decimal("0.25")))))
    for job in "xyz":
        stream.submit(0, job, workers=(1,)).start(0, job).finish(1, job)
    owed = invoice(stream.statement(), "b")
    assert ({line.amount for line in owed.lines}, str(owed.total)) == ({Fraction(1, 240)}, "0.01")


@pytest.mark.parametrize(
    ("amount", "currency", "rounded"),
    [
        ("0.125", "USD", "0.12"),
        ("0.135", "USD", "0.14"),
        ("-0.004", "EUR", "0.00"),
        ("2.5", "JPY", "2"),
        ("1.0005", "KWD", "1.000"),
        ("1" * 40 + ".005001", "USD", "1" * 40 + ".01"),
    ],
)
def test_a_total_is_rounded_half_to_even_to_the_minor_unit(amount, currency, rounded):
    assert f"{round_total(Fraction(amount), currency):f}" == rounded


def test_an_unstated_price_is_unknown_and_not_zero():
    statement = interrupted(burst(billing=Billing(price=None)))
    assert invoice(statement, "b").total is statement.scorecard.billed is None
    assert statement.scorecard.cost_per_accepted is statement.jobs[0].lines[0].amount is None
    assert total(statement, "a") == "0.00"


@pytest.mark.parametrize(
    ("ended", "notice", "could_be_owed"),
    [("fault", 2, "4.80"), ("preempted", 2, "4.80"), ("preempted", 0, "0.00")],
)
def test_unreported_time_is_charged_with_the_most_that_could_be_owed_back(ended, notice, could_be_owed):
    stream = Stream(
        contract(burst(preemption=Preemption(notice=notice * MINUTE))), provenance=e.Provenance.MEASURED
    )
    owed = invoice(stream.submit(0, "j").place(0, "j").end(30, "j", ended).statement(), "b")
    assert (str(owed.total), str(owed.could_be_owed), owed.unreported_gpu_ms) == (
        "4.80",
        could_be_owed,
        4 * HOUR,
    )


def test_a_slice_is_billed_as_its_share_of_a_card():
    pool = Pool(hosts=(Host(name="h1", gpus=1, model="H100", mig=(("3g.40gb", "3g.40gb"),)),))
    stream = Stream(contract(window(gpus=1, slice="3g.40gb", closes=60)), pool)
    stream.submit(0, "j", workers=(1,), slice="3g.40gb").start(0, "j", model="H100/3g.40gb").finish(60, "j")
    statement = stream.statement()
    assert statement.scorecard.held_gpu_ms == Fraction(3, 7) * HOUR
    assert (total(statement, "a"), total(statement, "b")) == ("0.86", "0.51")


def lending(max_lent=None):
    """Of 32 GPUs, a reserves 16 and c 8. For an hour b holds 16, so 8 are on loan."""
    terms = contract(reserved(sharing=Sharing(lend_credit=Decimal("0.60"))), window("a", 2), window("c"))
    terms.tenants["a"] = replace(terms.tenants["a"], max_lent=max_lent)
    return Stream(terms).submit(0, "j", workers=(8, 8)).start(0, "j", {"h3": 8, "h4": 8}).finish(60, "j")


def lent(stream):
    statement = stream.statement()
    return [[time for _, time, _ in credits(statement, tenant)] for tenant in "ac"]


def test_the_lending_credit_is_shared_pro_rata_among_idle_reservations():
    assert lent(lending()) == [[40], [20]]
    assert total(lending().statement(), "a") == "28.80"


def test_a_lender_earns_nothing_on_what_it_uses_or_will_not_lend():
    busy = lending().submit(30, "own", "c", "reserved").start(30, "own", under="c-1")
    assert lent(busy) == [[50], [10]]
    assert lent(lending(max_lent=0)) == [[], [60]]


def test_a_loan_begins_when_a_window_opens_though_no_event_marks_it():
    terms = contract(reserved(sharing=Sharing(lend_credit=PRICE)), window("a", 4, opens=45))
    assert lent(Stream(terms).submit(0, "j").start(0, "j").finish(60, "j")) == [[15], []]
