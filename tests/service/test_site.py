"""Cordons, prerequisites and unknown effects."""

import pytest

from tenure.client import wire
from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus
from tenure.model import events as e
from tenure.service.calls import Caller, RejectedError
from tests.servers.process import wait_for
from tests.service.harness import OPERATOR, TERMS, Desk, serving


def requiring(prerequisite):
    terms = TERMS.replace("  margin: 2s", f"  margin: 2s\n  prerequisites: [{{name: audit, {prerequisite}}}]")
    return terms.replace(
        "sharing: {borrow: true}", "sharing: {borrow: true}\n      lease: 2s\n      disposition: stop"
    )


def test_a_cordon_stops_no_run_and_says_which_reservation_it_endangers(desk):
    desk.run("b", "stays", "burst")
    desk.until("b", "stays", "running")
    for host in ("h1", "h2"):
        desk.cordon(OPERATOR, host, wire.Cordon(reason="repairs"))
    assert [risk.reservation for risk in desk.status().at_risk] == ["a-1"]
    assert desk.run("b", "waits", "burst", gpus=1).refusal is not None
    for host in ("h1", "h2"):
        assert desk.uncordon(OPERATOR, host).cordoned is None
    desk.until("b", "waits", "running")
    assert (desk.status().at_risk, len(desk.job("b", "stays").runs)) == ([], 1)


def test_nothing_starts_until_it_is_attested_and_an_attestation_outlives_a_restart(tmp_path):
    terms = requiring("valid_for: 1h")
    with serving(tmp_path, terms) as service:
        desk = Desk(service)
        assert desk.run("b", "job", "burst", ["true"]).refusal.reason == "prerequisite"
        desk.attest(OPERATOR, "audit", wire.Attestation(standing="holds", evidence="report 7"))
        desk.until("b", "job", "accepted")
    with serving(tmp_path, terms) as service:
        assert Desk(service).prerequisites()[0].standing == "holds"


def test_an_old_attestation_is_unverifiable(tmp_path):
    with serving(tmp_path, requiring("valid_for: 200ms")) as service:
        desk = Desk(service)
        assert (
            desk.attest(OPERATOR, "audit", wire.Attestation(standing="holds", evidence="x")).standing
            == "holds"
        )
        assert wait_for(lambda: desk.prerequisites()[0].standing == "unverifiable")


def test_when_a_probe_fails_running_work_follows_its_disposition(tmp_path):
    (flag := tmp_path / "sound").touch()
    with serving(tmp_path, requiring(f"probe: [test, -e, {flag}], every: 100ms")) as service:
        desk = Desk(service)
        desk.run("b", "stops", "burst")
        desk.run("a", "finishes", "reserved")
        desk.until("b", "stops", "running")
        desk.until("a", "finishes", "running")
        flag.unlink()
        assert desk.until("b", "stops", "waiting").runs[0].ended == "fault"
        assert (desk.status().prerequisites_lacking, desk.job("a", "finishes").state) == (
            ["audit"],
            "running",
        )
        flag.touch()
        desk.until("b", "stops", "running")


class AnyPool(LocalDriver):
    """No driver moves GPUs yet, so this one only lets a fabric into the pool."""

    def objections(self, pool):
        return []


def test_a_quarantine_is_resolved_by_two_operators_and_a_fence(tmp_path):
    fabric = "  fabrics: [{name: f1, slots: {h1: 1}, gpus: [{name: gpu0, model: H100}]}]\n  margin: 2s"
    driver = AnyPool(tmp_path / "runs", EmulatedGpus())
    with serving(tmp_path, TERMS.replace("  margin: 2s", fabric), driver=driver) as service:
        desk, ada, bo = Desk(service), Caller("ada"), Caller("bo")
        desk._read(lambda leader: leader.record(e.GpuQuarantined(leader.state.now, "gpu0", "it moved")))
        with pytest.raises(RejectedError, match="nobody has proposed"):
            desk.resolve(ada, wire.Resolution(gpu="gpu0"))
        desk.resolve(ada, wire.Resolution(gpu="gpu0", fence="key revoked; controller restarted"))
        assert [(each.cause, each.proposed_by) for each in desk.doubts()] == [("it moved", "ada")]
        with pytest.raises(RejectedError, match="second person"):
            desk.resolve(Caller("Ada"), wire.Resolution(gpu="gpu0"))
        desk.resolve(bo, wire.Resolution(gpu="gpu0"))
        recorded = next(x.event for x in desk.events(None, 0, 99) if x.event["type"] == "resolution_recorded")
        assert (recorded["by"], recorded["approver"]) == ("ada", "bo")
        assert [each.gpu for each in desk.doubts()] == ["gpu0"], "only the two views can end a quarantine"
