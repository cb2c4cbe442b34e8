"""A ledger as the first release stored it. Never make it again: add another beside it."""

from pathlib import Path

from tenure.evidence import Packet
from tenure.evidence.verify import verify
from tenure.ledger.backup import restore
from tests.service.harness import Desk, serving


def test_a_ledger_with_moves_amendments_periods_and_a_correction_opens_whole(tmp_path):
    (tmp_path / "state").mkdir()
    restore(tmp_path / "state/ledger.db", Path(__file__).with_name("first.backup"), new_key=True)
    with serving(tmp_path) as service:
        desk = Desk(service)
        totals = {name: [str(each.total) for each in desk.invoices(name)[:2]] for name in desk.tenants()}
        assert totals == {"research": ["0.08", "-2.46"], "hospital": ["0.00", "4.15"]}
        assert [line.corrects for line in desk.invoice("research", 2).lines if line.kind == "adjustment"] == [
            1
        ]
        assert [run.ended for run in desk.job("research", "nightly").runs] == ["preempted", "cancelled"]
        assert desk.job("hospital", "triage").runs[0].gpus == {"sealed": ["gpu-a"]}
        for tenant in (None, *totals):
            desk.export(tenant, tmp_path / "evidence.zip")
            with Packet(tmp_path / "evidence.zip") as packet:
                assert verify(packet, keys=()).statement.scorecard.jobs == (1 if tenant else 2)
