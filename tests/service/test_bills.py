"""Periods, corrections, and the evidence of a live ledger."""

from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from msgspec.structs import replace

from tenure.accounting import Accountant, MalformedStreamError
from tenure.client import wire
from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus
from tenure.evidence import Packet, PacketWriter
from tenure.evidence.head import parse_head
from tenure.evidence.keys import signing_key
from tenure.evidence.verify import VerificationError, verify
from tenure.formats.terms import load_terms
from tenure.ledger import Ledger
from tenure.model import events as e
from tenure.model.statement import InvoiceLine, Kind
from tenure.model.time import DAY, wall_clock
from tenure.service.bills import summed_lines
from tenure.service.calls import RejectedError
from tenure.service.service import Service
from tenure.service.stored import decode_event
from tests.servers.process import wait_for
from tests.service.harness import OPERATOR, TERMS, Desk, loop, serving


def test_a_closed_invoice_stays_and_what_is_learnt_later_corrects_it_on_the_next(tmp_path):
    with serving(tmp_path, TERMS.replace("restart: credited", "basis: accepted")) as service:
        desk, go = Desk(service), tmp_path / "go"
        desk.run("b", "long", "burst", ["sh", "-c", f"until [ -e {go} ]; do sleep 0.02; done"])
        desk.until("b", "long", "running")
        desk.close_period(OPERATOR)
        first = desk.invoice("b", 1)
        assert (first.total, first.period.closed) == (0, True)  # It has no accepted result yet.
        go.touch()
        job = desk.until("b", "long", "accepted")
        assert desk.invoice("b", 1) == first
        second = desk.invoice("b", None)
        assert sum(line.amount for line in second.lines if line.corrects == 1) == first.charges > 0
        assert second.total == round(sum(line.amount for line in job.lines), 2)


def test_summed_lines_come_to_the_same_and_name_a_job_only_for_work_done_again():
    def line(job, kind, start, **more):
        fields = (
            "usage",
            kind,
            job,
            "burst",
            None,
            1000,
            Decimal(2),
            "clause",
            "why",
            start,
            start + 1,
            (7,),
        )
        return replace(InvoiceLine(*fields), **more)

    goodwill = line(None, "adjustment", 0, category="adjustment", flat=Decimal(-1))
    lines = [line(job, kind, at) for at, job in enumerate("aab") for kind in (Kind.USEFUL, Kind.LOST)]
    lines += [line("c", Kind.USEFUL, 9, rate=None), goodwill, goodwill]
    assert [(each.job, each.gpu_ms, each.start, each.end) for each in summed_lines(lines)] == [
        (None, 3000, 0, 3),
        ("a", 2000, 0, 2),
        ("b", 1000, 2, 3),
        (None, 1000, 9, 10),
        *[(None, 1000, 0, 1)] * 2,
    ]


def test_an_operators_correction_is_a_line_on_the_open_invoice_and_in_the_packet(desk, tmp_path):
    goodwill = wire.Correction(amount="-12.50", reason="goodwill")
    with pytest.raises(RejectedError, match="no closed invoice"):
        desk.correct(OPERATOR, "b", 1, goodwill)
    desk.close_period(OPERATOR)
    assert desk.correct(OPERATOR, "b", 1, goodwill).total == Decimal("-12.50")
    assert [each.total for each in desk.invoices("b")] == [0, Decimal("-12.50")]
    with pytest.raises(RejectedError, match="can be paid"):
        desk.correct(OPERATOR, "b", 1, wire.Correction(amount="0.001", reason="dust"))
    desk.export("b", tmp_path / "b.zip")
    with Packet(tmp_path / "b.zip") as packet:
        assert verify(packet, keys=()).statement.invoices[0].total == Decimal("-12.50")


def test_periods_that_ended_while_nobody_led_close_at_their_own_midnights(tmp_path):
    start = wall_clock() // DAY * DAY - 2 * DAY + 6 * 3_600_000
    (tmp_path / "terms.yaml").write_text(TERMS)
    with closing(Ledger.open(tmp_path / "ledger.db")) as ledger:
        driver, terms = (
            LocalDriver(tmp_path / "runs", EmulatedGpus()),
            load_terms(tmp_path / "terms.yaml", start),
        )
        service = Service(ledger, driver, signing_key(), terms=terms, start=start, cadence="day")
        service.start()
        try:
            assert wait_for(lambda: service.leads)
            first, second, *_ = Desk(service).invoices("a")
        finally:
            service.stop()
    assert (first.total, second.total) == (18 * 8 * 3600, 24 * 8 * 3600)
    assert second.period.end == datetime.fromtimestamp((start // DAY + 2) * 86_400, UTC)


@pytest.mark.parametrize("tenant", [None, "b"])
def test_a_head_that_was_kept_shows_that_a_later_packet_only_adds_to_it(tmp_path, tenant):
    with serving(tmp_path) as service:
        desk = Desk(service)
        desk.run("b", "one", "burst", loop(1))
        desk.until("b", "one", "accepted")
        head = parse_head(desk.head(tenant))
    with serving(tmp_path) as service:
        desk = Desk(service)
        desk.run("b", "two", "reviewed", loop(1), workers=2)
        desk.until("b", "two", "finished")
        desk.export(tenant, tmp_path / "later.zip")
    with Packet(tmp_path / "later.zip") as packet:
        verified = verify(
            packet, keys=[signing_key(tmp_path / "state/signing-key.pem").public_key()], since=head
        )
    assert verified.head.size > head.head.size > 5


def resigned(source, target, change):
    accountant = Accountant()
    with Packet(source) as packet, PacketWriter(target, packet.pool, packet.contract) as writer:
        for event in map(change, packet.events()):
            writer.record(event)
            accountant.record(event)
        writer.finish(accountant.statement())
    return Packet(target)


def test_a_period_that_was_closed_at_a_wrong_total_does_not_verify(desk, tmp_path):
    def overbill(event):
        if isinstance(event, e.PeriodClosed):
            return replace(event, bills=event.bills | {"b": replace(event.bills["b"], total=Decimal(5))})
        return event

    desk.close_period(OPERATOR)
    desk.export(None, tmp_path / "true.zip")
    with resigned(tmp_path / "true.zip", tmp_path / "false.zip", overbill) as packet:
        with pytest.raises(VerificationError) as raised:
            verify(packet, keys=())
        assert "period 1 bills 'b' 5" in raised.value.failures[0].cause


def test_a_reservation_cannot_be_backdated(desk):
    events = list(map(decode_event, desk.service.ledger.events("")))
    accountant = Accountant()
    for event in events:
        accountant.record(event)
    own = replace(accountant.contract.reservations[0], name="earlier")
    with pytest.raises(MalformedStreamError, match="rewrites the past"):
        accountant.record(e.TermsApplied(events[-1].at + 1, "operator", reservations=(own,)))
