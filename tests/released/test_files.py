"""What users stored with a release opens whole. If one of these fails, the change needs a migration."""

import gzip
import json
import shutil

import msgspec
import pytest

import tenure as library
from tenure.accounting import Accountant
from tenure.evidence import Packet
from tenure.evidence.verify import verify
from tenure.ledger import Ledger
from tenure.ledger.backup import back_up, restore
from tests.released.fixtures import FORMAT_1, lost
from tests.server.live import api_over
from tests.service.harness import Desk, serving


def expected(name):
    return json.loads((FORMAT_1 / name).read_text())


def test_a_scenario_with_every_key_means_what_it_did():
    scenario = library.load(FORMAT_1 / "scenario.yaml")
    assert lost(expected("scenario.json"), json.loads(msgspec.json.encode(scenario))) == []


@pytest.mark.parametrize("name", ["packet.zip", "tenant-packet.zip"])
def test_a_packet_verifies_under_its_key_and_gives_its_bill(tenure, name):
    result = tenure("verify", FORMAT_1 / name, "--key", FORMAT_1 / "packet.pub", "--since", FORMAT_1 / name)
    assert result.exit_code == 0, result.output
    assert json.loads(tenure("invoice", "owner", FORMAT_1 / name, "--json").stdout)["total"] == "62.77"


def statement_of(path):
    with Packet(path) as packet:
        accountant = Accountant(packet.pool, packet.contract)
        verify(packet, keys=(), on_event=accountant.record)
    return json.loads(json.dumps(library.to_document(accountant.statement())))


def test_a_packet_with_moves_gives_the_statement_that_it_did():
    assert lost(expected("fabric-packet.json"), statement_of(FORMAT_1 / "fabric-packet.zip")) == []


def test_a_survey_is_still_final(tenure, tmp_path):
    survey = shutil.copytree(FORMAT_1 / "survey", tmp_path / "survey")
    assert tenure("survey", "report", survey).exit_code == 0
    assert "**Final.** Confirmed by A, B" in (survey / "report.md").read_text()


def test_a_database_gives_the_answers_that_it_did(tmp_path):
    (old := tmp_path / "old.db").write_bytes(gzip.decompress((FORMAT_1 / "ledger.db.gz").read_bytes()))
    Ledger.open(old).close()
    # Its key and its runs stayed on the machine that wrote it.
    back_up(old, tmp_path / "backup")
    restore(tmp_path / "state/ledger.db", tmp_path / "backup", new_key=True)
    with serving(tmp_path) as service, api_over(service) as api:
        then, operator = expected("ledger.json"), api.client("operator")
        now = {route: operator.get(route).json() for route in then}
        now["/v1/tokens"]["items"] = [x for x in now["/v1/tokens"]["items"] if x["principal"] != "operator"]
        assert lost(then, now) == []


def test_a_backup_with_moves_amendments_periods_and_a_correction_opens_whole(tmp_path):
    (tmp_path / "state").mkdir()
    restore(tmp_path / "state/ledger.db", FORMAT_1 / "fabric.backup", new_key=True)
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
