"""The contested GPU under each of the emulator's switches."""

import pytest

from tenure.evidence import Packet
from tenure.evidence.verify import verify
from tests.servers.process import wait_for
from tests.service.fabrics.rack import LOGIN, rack, rack_of_processes

SHOWS = ["inventory=staged", "inventory=committed"]


def test_the_story_with_every_part_a_process_of_its_own(tmp_path):
    with rack_of_processes(tmp_path, agents=True) as site:
        site.contest()
        site.assert_it_ends_well()
        assert wait_for(lambda: "resumed at" in "".join(each.text for each in site.research.logs("nightly")))
        assert site.ada.status().broken == {"start": 0, "topology": 0, "preemption": 0}
        site.ada.export(tmp_path / "whole.zip")
    with Packet(tmp_path / "whole.zip") as packet:
        verify(packet, keys=())
        moves = [(each.kind, each.host, each.outcome) for each in packet.statement().effects]
    assert moves == [
        (kind, host, "applied")
        for kind, host in zip(["detach", "attach"] * 2, ["batch", "sealed", "sealed", "batch"], strict=True)
    ]
    assert LOGIN[1] not in (tmp_path / "server-0.log").read_text()


def test_an_inventory_that_is_qualified_as_committed_needs_no_probe(tmp_path):
    with rack(
        tmp_path, record="evidence: qualified, shows_staged: false", switches=["inventory=committed"]
    ) as site:
        site.contest()
        site.assert_it_ends_well()
        assert [each.call for each in site.emulator.log[:6]] == [
            "edit",
            "detach",
            "reprogram",
            "edit",
            "attach",
            "reprogram",
        ]
        assert site.writes("cancel") == []


@pytest.mark.parametrize(
    "switches",
    [
        "inventory=staged drop-reply=reprogram",
        "inventory=committed drop-reply=reprogram,2",
        "inventory=staged apply-late=1s",
        "inventory=committed apply-late=1s,2",
        "inventory=staged apply-late=1s,done cancel-race=cancel",
        "inventory=staged apply-late=1s cancel-race=commit",
        "bad-json=reprogram",
        "task=succeeds",
        "task=vanishes",
        "errors-under=200 refuse=edit",
        "errors-under=200 refuse=detach",
        "inventory=staged errors-under=200 refuse=reprogram",
        "refuse=attach",
        "key-revoked=detach",
        "key-revoked=reprogram,2",
        "blank-serial group-lists=free",
    ],
)
def test_it_settles_with_no_operator(tmp_path, switches):
    with rack(tmp_path, switches=switches.split()) as site:
        site.contest()
        site.assert_it_ends_well()
        assert site.emulator.state()["armed"] == []
        assert site.told("resolution_recorded") == []


@pytest.mark.parametrize(
    "switches",
    [
        "inventory=staged never-apply=reprogram",
        "inventory=committed never-apply=reprogram,2 edit-survives-restart",
        "never-apply=edit",
        "drop-reply=edit edit-survives-restart",
        "inventory=staged drop-reply=detach edit-survives-restart",
        "task=fails",
        "errors-under=500 refuse=attach",
        "apply-partly=listed",
        "apply-partly=plugged",
        "apply-partly=listed,2",
        "inventory=staged edit-left-open=reprogram",
    ],
)
def test_it_stays_unknown_until_it_is_resolved(tmp_path, switches):
    with rack(tmp_path, switches=switches.split()) as site:
        site.contest()
        site.unknown()
        assert wait_for(lambda: site.unknown().host_shows)
        assert site.hospital.job("triage").runs == []
        assert all(each.probe for each in site.writes("cancel")), "it cancelled after a lost reply"
        site.resolve()
        site.assert_it_ends_well()


def test_a_cancel_that_is_refused_leaves_the_effect_open(tmp_path):
    with rack(tmp_path, switches=["inventory=staged", "refuse=reprogram", "cancel-refused"]) as site:
        site.contest()
        assert (site.unknown().edit, len(site.writes("cancel"))) == ("unclear", 1)
        site.emulator.switch("cancel-refused=off")
        site.resolve()
        site.assert_it_ends_well()
