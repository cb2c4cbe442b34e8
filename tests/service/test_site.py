"""Cordons and prerequisites."""

import pytest

from tenure.client import wire
from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus
from tenure.service.calls import RejectedError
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


def test_a_host_that_the_driver_cannot_reach_stays_closed(tmp_path):
    class OnlyH1(EmulatedGpus):
        def beyond_reach(self, pool):
            return {"h2"}

    with serving(tmp_path, driver=LocalDriver(tmp_path / "runs", OnlyH1())) as service:
        desk = Desk(service)
        assert [each.cordoned for each in desk.hosts()] == [None, "the driver can run no job there"]
        with pytest.raises(RejectedError, match="no job there"):
            desk.uncordon(OPERATOR, "h2")
