"""The server is killed at each of a move's six writes, or paused in the middle of one."""

import pytest

from tests.servers.process import wait_for
from tests.service.fabrics.rack import rack_of_processes

COMMITTED = {
    "record": "evidence: qualified, shows_staged: false",
    "switches": ["inventory=committed", "edit-survives-restart"],
}
"""With no probes, the first six writes are the move's own."""


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("write", range(1, 7))
def test_killed_at_a_write(tmp_path, write, when):
    with rack_of_processes(tmp_path, **COMMITTED) as site:
        hold = site.emulator.hold("write", when, write)
        site.contest()
        hold.wait()
        site.estate.kill()
        hold.drop()
        site.estate.start()
        assert len(site.told("effect_unknown")) == 1
        if (when, write % 3) != ("after", 0):
            assert wait_for(lambda: site.unknown().host_shows)
            assert site.hospital.job("triage").runs == []
            site.resolve()
        site.assert_it_ends_well()
        assert bool(site.told("resolution_recorded")) == ((when, write % 3) != ("after", 0))


def test_killed_between_an_intent_and_its_first_write(tmp_path):
    with rack_of_processes(tmp_path) as site:
        site.hold_the_gpu()
        releasing, go = site.stall_releases("batch")
        site.ask_for_it()
        assert releasing.wait(60)
        site.estate.kill()
        go.set()
        site.estate.start()
        site.assert_it_ends_well()
        assert (site.told("effect_settled")[0]["outcome"], site.told("resolution_recorded")) == (
            "not_applied",
            [],
        )


@pytest.mark.parametrize(("call", "settles"), [("detach", False), ("reprogram", True)])
def test_a_paused_leader_whose_call_lands_after_it_was_deposed_sends_no_other(
    tmp_path, postgresql, call, settles
):
    with rack_of_processes(tmp_path, database=postgresql.new_database(), replicas=2, **COMMITTED) as site:
        hold = site.emulator.hold(call)
        site.contest()
        hold.wait()
        with site.estate.paused(0):
            assert wait_for(lambda: site.estate.leads(1))
            assert wait_for(lambda: site.unknown().host_shows)
            hold.go()
            assert wait_for(lambda: site.writes(call)[0].reply)
        assert wait_for(
            lambda: (
                '"level": "' in (tmp_path / "server-0.log").read_text().rpartition('"leading"')[2]
                and not site.estate.leads(0)
            )
        )
        if not settles:
            site.resolve()
        site.assert_it_ends_well()
        deposed = site.writes(call)[0]
        assert [each for each in site.emulator.log if each.sender == deposed.sender][
            -1
        ].number == deposed.number
