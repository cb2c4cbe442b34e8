"""Terms that change while the service runs."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tenure.client import wire
from tenure.service.calls import Caller, RejectedError
from tests.servers.process import wait_for
from tests.service.harness import OPERATOR, TERMS, Desk, serving


def apply(desk, *edits, **keys):
    text = TERMS
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    parts = {key: yaml.safe_dump(part, sort_keys=False) for key, part in yaml.safe_load(text).items()}
    return desk.apply(OPERATOR, wire.Amendment(**parts, **keys))


def codes(plan):
    return plan.applied, [each.code for each in plan.errors]


def reserve(desk, tenant="b", **keys):
    asked = wire.ReservationRequest.model_validate({"class": "reserved", "gpus": 8, **keys})
    return desk.reserve(Caller("bo"), tenant, asked)


def test_the_terms_that_are_shown_can_be_applied_again_and_change_nothing(desk):
    reserve(desk, name="mine")
    shown = desk.terms(None)
    assert desk.apply(OPERATOR, wire.Amendment(pool=shown.pool, contract=shown.contract)).changes == []
    assert apply(desk).changes == []


def test_a_dry_run_shows_the_difference_and_applies_nothing(desk):
    plan = apply(desk, "price: 1800", "price: 900", dry_run=True)
    assert (plan.changes[0].path, plan.changes[0].after) == (
        "classes.burst.billing",
        "{price: 900, restart: credited}",
    )
    assert (plan.applied, desk.terms(None).revision) == (False, 1)


def test_a_run_keeps_the_price_and_notice_that_it_began_with(desk):
    desk.run("b", "old", "burst", workers=2)
    desk.until("b", "old", "running")
    assert apply(desk, "price: 1800", "price: 900", "notice: 20s", "notice: 1s").applied
    desk.run("a", "owner", "reserved")
    notice = next(each.event for each in desk.events("b", 0, 100) if each.event["type"] == "notice_given")
    assert notice["stop_at"] - notice["at"] == 20_000
    desk.cancel(OPERATOR, "b", "old")
    desk.run("b", "new", "burst", ["sleep", "0.1"])
    assert {line.rate for line in desk.until("b", "old", "cancelled").lines} == {1800}
    assert {line.rate for line in desk.until("b", "new", "accepted").lines} == {900}


@pytest.mark.parametrize(
    ("edits", "code"),
    [
        (("price: 3600", "price: 7200"), "promised"),
        (("within: 1m", "within: 1h"), "promised"),
        (("class: reserved, gpus: 8", "class: reserved, gpus: 4"), "promised"),
        (("class: reserved, gpus: 8", "class: reserved, gpus: 8, until: 1h"), "promised"),
        (("gpus: 8, model", "gpus: 4, model"), "oversold"),
        (("b: {}", "b: {reservations: [{class: reserved, blocks: 2, gpus: 8}]}"), "oversold"),
        (("  classes:", "  currency: EUR\n  classes:"), "fixed"),
        (("b: {}", "b/c: {}"), "name"),
    ],
)
def test_what_would_break_a_promise_is_refused(desk, edits, code):
    assert codes(apply(desk, *edits)) == (False, [code])


def test_a_reservation_that_a_file_leaves_out_stays_unless_its_tenant_agrees(desk):
    without = ("a: {reservations: [{class: reserved, gpus: 8}]}", "a: {}")
    assert apply(desk, *without).changes == []
    assert apply(desk, *without, agreed=["a-1"]).applied
    assert desk.reservations("a")[0].closes is not None
    assert [each.event["agreed"] for each in desk.events("a", 0, 100) if "agreed" in each.event] == [["a-1"]]


def test_a_host_cannot_go_while_a_job_runs_on_it_nor_a_class_while_one_names_it(desk):
    desk.run("b", "wide", "reviewed", workers=2)
    desk.until("b", "wide", "running")
    assert codes(apply(desk, "h[1-2]", "h1")) == (False, ["in_use"])
    assert codes(apply(desk, "    reviewed:", "    renamed:")) == (False, ["in_use"])


def test_a_job_that_waits_is_not_stranded(desk):
    desk.cordon(OPERATOR, "h2", wire.Cordon(reason="repairs"))
    desk.run("b", "wide", "burst", workers=2)
    assert codes(apply(desk, "h[1-2]", "h1")) == (False, ["stranded"])


def test_a_new_host_takes_waiting_work_and_a_new_tenant_can_submit(desk):
    desk.run("b", "wide", "burst", workers=2)
    assert apply(desk, "h[1-2]", "h[1-3]", "b: {}", "b: {}\n    c: {}").applied
    desk.run("c", "first", "burst", ["true"])
    desk.until("c", "first", "accepted")
    assert len(desk.until("b", "wide", "running").runs) == 1


def test_a_tenant_that_is_left_out_keeps_its_bills_and_may_submit_nothing(desk):
    assert apply(desk, "    b: {}\n", "").applied
    assert desk.invoice("b", None).total == 0
    with pytest.raises(RejectedError, match="no class"):
        desk.run("b", "late", "burst")


def test_a_stale_revision_is_refused(desk):
    reserve(desk)
    with pytest.raises(RejectedError, match="revision 2"):
        apply(desk, "price: 1800", "price: 900", revision=1)


def test_a_reservation_is_not_sold_over_a_run_that_could_not_leave_in_time(desk):
    assert apply(desk, "notice: 20s", "notice: 1h").applied
    desk.run("b", "slow", "burst")
    desk.until("b", "slow", "running")
    asked = wire.ReservationRequest.model_validate({"class": "reserved", "gpus": 8})
    quote = desk.quote_reservation(Caller("bo"), "b", asked)
    assert not quote.offered
    assert quote.earliest.opens > datetime.now(UTC) + timedelta(minutes=58)
    with pytest.raises(RejectedError, match="earliest window"):
        reserve(desk)
    assert reserve(desk, **{"from": quote.earliest.opens}).opens == quote.earliest.opens


def test_a_class_that_promises_no_start_cannot_be_reserved_at_its_lower_price(desk):
    with pytest.raises(RejectedError, match="promises no start"):
        reserve(desk, **{"class": "burst"})


def test_one_tenants_booking_is_no_event_of_anothers(desk):
    before = desk.events("a", 0, 100)
    reserve(desk)
    assert desk.events("a", 0, 100) == before


def test_a_window_that_is_moved_opens_at_its_new_time(desk):
    assert apply(desk, "b: {}", "b: {reservations: [{class: reserved, gpus: 8, from: 9h}]}").applied
    soon = (datetime.now(UTC) + timedelta(seconds=1)).strftime("%FT%T.%f")[:-3]
    moved = f"b: {{reservations: [{{class: reserved, gpus: 8, from: '{soon}Z'}}]}}"
    assert apply(desk, "b: {}", moved, agreed=["b-1"]).applied
    desk.run("b", "early", "reserved")
    assert wait_for(lambda: [run.reservation for run in desk.job("b", "early").runs][-1:] == ["b-1"])


@pytest.mark.parametrize("tenant", ["    a: {classes: [burst]}\n", ""])
def test_a_tenant_keeps_the_class_of_a_reservation_that_it_pays_for(desk, tenant):
    plan = apply(desk, "    a: {reservations: [{class: reserved, gpus: 8}]}\n", tenant)
    assert codes(plan) == (False, ["promised"])


def test_a_booking_takes_no_more_room_from_a_reservation_that_is_already_short(tmp_path):
    terms = (
        TERMS.replace("h[1-2]", "h[1-4]").replace("    b: {}\n", "").replace("    a:", "    b: {}\n    a:")
    )
    with serving(
        tmp_path, terms.replace("class: reserved, gpus", "class: reserved, blocks: 3, gpus")
    ) as service:
        desk = Desk(service)
        for host in ("h1", "h2"):
            desk.cordon(OPERATOR, host, wire.Cordon(reason="repairs"))
        with pytest.raises(RejectedError, match="not offered"):
            reserve(desk)


def test_a_new_prerequisite_comes_with_a_warning_and_a_data_class_is_not_shown_to_all(desk):
    plan = apply(
        desk,
        "  margin: 2s",
        "  margin: 2s\n  prerequisites: [{name: audit}]",
        "  tenants:",
        "  data: {acme: {}}\n  tenants:",
    )
    assert [each.code for each in plan.warnings] == ["closes"]
    assert "acme" not in desk.terms("b").contract
