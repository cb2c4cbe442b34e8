"""The threat and reliability cases, live. Lost replies and crashes have files of their own."""

import os
import subprocess

import pytest
from msgspec.structs import replace

from tenure import ClientError, wire
from tenure.formats.terms import parse_terms
from tenure.formats.writing import pool_yaml
from tenure.model.errors import InputError
from tests.servers.postgresql import postgresql_server
from tests.servers.process import wait_for
from tests.service.fabrics.rack import rack, rack_of_processes

ATTESTED = ("  margin: 2s", "  margin: 2s\n  prerequisites: [{name: audit, hosts: [sealed], valid_for: 1h}]")


def attest(site, standing):
    site.ada.attest("audit", wire.Attestation(standing=standing, evidence="test"))


def looks_pass(site):
    """Until the fabric has been read twice more."""
    link = site.service._loop.leader.fabrics.links["f1"]
    for _ in range(2):
        seen = link.inventory
        assert wait_for(lambda: link.inventory is not seen)  # noqa: B023


def urgent(site):
    asked = wire.Submission(name="triage", service_class="urgent", gpus=1, data="patient", command=["true"])
    return site.hospital.submit(asked)


@pytest.mark.parametrize("record", ["evidence: listed", "evidence: qualified, until: 2020-01-01T00:00:00Z"])
def test_configuration_only_listed_or_expired_and_the_cheaper_host_is_ineligible(tmp_path, record):
    with rack(tmp_path, record=record) as site:
        assert urgent(site).refusal.reason == "no_eligible_host"
        assert site.emulator.log == []


def test_a_qualification_lapses_when_the_director_is_upgraded(tmp_path):
    with rack(tmp_path) as site:
        site.hold_the_gpu()
        site.emulator.switch("director-version=9.9")
        assert wait_for(lambda: "9.9" in site.told("versions_seen")[-1]["versions"]["director"])
        assert (urgent(site).state, site.emulator.log) == ("refused", [])
        assert "director is now" in site.ada.status().lapsed[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("emulated: true", "emulated: false", "qualifies nothing else"), ("tested:", "until:", "no date")],
)
def test_a_record_from_elsewhere_or_with_no_date_is_refused(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause), rack(tmp_path, old, new):
        pass


def test_reply_says_done_and_the_host_sees_nothing(tmp_path):
    with rack(tmp_path, switches=["host-sees-nothing=sealed"]) as site:
        site.contest()
        assert wait_for(lambda: site.unknown().host_shows == "sealed sees no pooled GPU")
        assert site.hospital.job("triage").runs == []
        site.emulator.switch("host-sees-nothing=sealed,off")
        site.assert_it_ends_well()


def test_reply_says_done_and_the_host_sees_another_gpu(tmp_path):
    with rack(tmp_path, switches=["swap-card=gpu-a,on-attach"]) as site:
        site.contest()
        assert wait_for(lambda: site.unknown().host_shows == f"sealed sees {site.emulator.uuids['gpu-a']}")
        assert site.hospital.job("triage").runs == []
        pool = site.ada.terms().pool.replace(site.uuid, site.emulator.uuids["gpu-a"])
        assert site.ada.apply(wire.Amendment(pool=pool)).applied
        site.assert_it_ends_well()


def test_a_host_that_is_never_ready_is_excluded_until_it_is_cleared(tmp_path):
    with rack(tmp_path, switches=["host-never-ready=sealed"]) as site:
        site.contest()
        assert wait_for(lambda: site.told("host_excluded"))
        assert site.hospital.job("triage").runs == []
        assert [each.job for each in site.ada.status().at_risk] == ["hospital/triage"]
        site.emulator.switch("host-never-ready=sealed,off")
        site.ada.uncordon("sealed")
        site.assert_it_ends_well()


def test_a_process_outlives_its_job_and_the_gpu_stays_until_it_is_gone(tmp_path):
    with rack(tmp_path) as site:
        site.hold_the_gpu()
        with subprocess.Popen(
            ["cat"], stdin=subprocess.PIPE, env=os.environ | {"CUDA_VISIBLE_DEVICES": site.uuid}
        ):
            site.ask_for_it()
            assert wait_for(lambda: site.research.job("nightly").state == "waiting")
            looks_pass(site)
            assert site.told("effect_intended") == []
        site.assert_it_ends_well()


def test_a_holder_that_ignores_its_notice_is_stopped_before_the_detach(tmp_path):
    with rack(tmp_path, "notice: 20s", "notice: 1s") as site:
        site.hold_the_gpu(["sleep", "600"])
        site.ask_for_it()
        site.assert_it_ends_well()
        assert site.told("stop_ordered")[0]["at"] <= site.writes("edit")[0].at


@pytest.mark.parametrize("host", ["batch", "sealed"])
def test_nothing_moves_from_or_to_a_host_that_cannot_look(tmp_path, host):
    with rack(tmp_path) as site:
        site.hold_the_gpu()
        site.emulator.switch(f"host-blind={host}")
        site.ask_for_it()
        assert wait_for(lambda: site.research.job("nightly").state == "waiting")
        looks_pass(site)
        assert site.emulator.log == []
        site.emulator.switch(f"host-blind={host},off")
        site.assert_it_ends_well()


def test_prerequisite_lost_mid_move(tmp_path):
    with rack(tmp_path, *ATTESTED) as site:
        attest(site, "holds")
        hold = site.emulator.hold("reprogram")
        site.contest()
        hold.wait()
        attest(site, "failed")
        hold.go()
        assert wait_for(lambda: site.told("effect_settled"))
        looks_pass(site)
        assert [each for each in site.writes("attach") if each.host == "sealed"] == []
        attest(site, "holds")
        site.assert_it_ends_well()


@pytest.mark.parametrize(
    "switches", ["inventory=staged foreign-edit=batch,gpu-a", "inventory=committed foreign-edit=batch"]
)
def test_someone_elses_edit_is_open(tmp_path, switches):
    with rack(tmp_path) as site:
        site.hold_the_gpu()
        site.emulator.switch(*switches.split())
        site.ask_for_it()
        assert wait_for(lambda: "edits:f1" in site.ada.status().prerequisites_lacking)
        looks_pass(site)
        assert site.emulator.state()["edit"]["foreign"]
        assert site.told("gpu_quarantined") == site.writes("cancel") == []
        site.emulator.switch("close-edit")
        site.assert_it_ends_well()


def test_a_resolution_leaves_alone_an_edit_that_may_be_someone_elses(tmp_path):
    with rack(tmp_path, switches=["errors-under=500", "edit-survives-restart"]) as site:
        site.hold_the_gpu()
        site.emulator.switch("foreign-edit=batch")
        site.ask_for_it()
        site.resolve()
        looks_pass(site)
        assert site.unknown().resolved
        assert site.emulator.state()["edit"]["foreign"]
        site.emulator.switch("close-edit")
        site.assert_it_ends_well()


def test_a_gpu_moved_outside_tenure_is_quarantined_until_two_operators_resolve_it(tmp_path):
    with rack(tmp_path) as site:
        assert wait_for(lambda: site.told("versions_seen"))
        site.emulator.switch("move=gpu-a,sealed")
        assert "recorded at batch" in site.unknown().cause
        assert urgent(site).state == "refused"
        with pytest.raises(ClientError, match="nobody has proposed"):
            site.ada.resolve(wire.Resolution(gpu="gpu-a"))
        site.ada.resolve(wire.Resolution(gpu="gpu-a", fence="nobody else is at the Director"))
        with pytest.raises(ClientError, match="second person"):
            site.ada.resolve(wire.Resolution(gpu="gpu-a"))
        with pytest.raises(ClientError, match="another fence"):
            site.bo.resolve(wire.Resolution(gpu="gpu-a", approves="what an earlier proposal said"))
        site.bo.resolve(wire.Resolution(gpu="gpu-a", approves="nobody else is at the Director"))
        assert wait_for(lambda: [each["host"] for each in site.told("gpu_located")] == ["sealed"])


def test_ledger_refuses_writes_mid_move(tmp_path):
    with postgresql_server() as server, rack_of_processes(tmp_path, database=server.new_database()) as site:
        hold = site.emulator.hold("detach", "after")
        site.contest()
        hold.wait()
        with server.stopped():
            assert wait_for(lambda: not site.estate.leads())
            hold.go()
            assert wait_for(lambda: site.emulator.log[-1].reply)
        assert wait_for(lambda: site.unknown().host_shows)
        assert [each.call for each in site.emulator.log if each.landed] == ["edit", "detach"]
        site.resolve()
        site.assert_it_ends_well()


SECOND_GPU = ", {name: gpu-b, model: L40S, attached: batch, uuid: UUID-b}"


def test_cards_that_were_swapped_are_quarantined_before_either_is_detached(tmp_path):
    with rack(tmp_path, more=SECOND_GPU) as site:
        site.emulator.switch("swap-card=gpu-a,gpu-b")
        assert wait_for(lambda: len(list(site.ada.effects())) == 2)
        assert "the serial of" in site.unknown().cause
        assert (urgent(site).state, site.writes("detach")) == ("refused", [])


def test_an_edit_that_was_ours_before_the_fence_may_be_someone_elses_after_it(tmp_path):
    with rack(tmp_path, switches=["drop-reply=detach"]) as site:
        site.contest()
        site.unknown()
        site.emulator.switch("restart", "foreign-edit=batch", "edit-survives-restart")
        site.resolve()
        looks_pass(site)
        assert site.emulator.state()["edit"]["foreign"]
        site.emulator.switch("close-edit")
        site.assert_it_ends_well()


def test_someone_elses_staged_detach_does_not_settle_ours(tmp_path):
    with rack(tmp_path, switches=["inventory=staged"]) as site:
        hold = site.emulator.hold("edit")
        site.contest()
        hold.wait()
        site.machines["batch"].take_back = lambda *_, **__: None
        site.emulator.switch("foreign-edit=batch,gpu-a")
        hold.go()
        assert wait_for(lambda: "may be only staged" in site.unknown().inventory_shows)
        assert site.told("effect_settled") == []


def test_a_card_that_its_host_stops_seeing_is_out_of_use_and_stops_nothing_else(tmp_path):
    with rack(tmp_path) as site:
        machine, look = site.machines["batch"], site.machines["batch"].look
        machine.look = lambda: look()._replace(gpus=[])
        assert wait_for(lambda: [gpu for host in site.ada.hosts() for gpu in host.unhealthy] == ["gpu-a"])
        assert (urgent(site).state, site.told("effect_intended")) == ("refused", [])
        machine.look = look
        assert wait_for(lambda: [gpu for host in site.ada.hosts() for gpu in host.unhealthy] == [])


def test_a_quarantine_is_not_lifted_while_its_host_gives_no_report(tmp_path):
    with rack(tmp_path, switches=["host-blind=batch"]) as site:
        site.emulator.switch("move=gpu-a")
        site.resolve()
        looks_pass(site)
        assert site.told("gpu_located") == []
        site.emulator.switch("host-blind=batch,off")
        assert wait_for(lambda: site.told("gpu_located"))


def test_a_card_that_never_comes_back_can_leave_the_pool_once_it_is_resolved(tmp_path):
    with rack(tmp_path, more=SECOND_GPU, switches=["host-sees-nothing=sealed"]) as site:
        urgent(site)
        assert wait_for(lambda: site.told("grant_voided"))
        terms = parse_terms(site.ada.terms().pool, site.ada.terms().contract, 0)[0]
        gpu, fabric = site.unknown().gpu, terms.fabrics[0]
        smaller = replace(fabric, gpus=tuple(each for each in fabric.gpus if each.name != gpu))
        without = wire.Amendment(pool=pool_yaml(replace(terms, fabrics=(smaller,))))
        assert "Resolve it first" in site.ada.apply(without).errors[0].message
        site.resolve()
        assert site.ada.apply(without).applied
        site.emulator.switch("host-sees-nothing=sealed,off")
        assert wait_for(site.served)


@pytest.mark.parametrize("write", [1, 3, 6])
def test_a_quote_and_new_terms_in_the_middle_of_a_move_disturb_nothing(tmp_path, write):
    with rack(tmp_path) as site:
        hold = site.emulator.hold("write", "after", write)
        site.contest()
        hold.wait()
        assert site.hospital.why("triage").estimate is not None
        dearer = site.ada.terms().contract.replace("price: 1.50", "price: 1.60")
        assert site.ada.apply(wire.Amendment(contract=dearer)).applied
        hold.go()
        site.assert_it_ends_well()
        assert site.told("effect_unknown") == []
        assert site.ada.status().broken["start"] == 0
