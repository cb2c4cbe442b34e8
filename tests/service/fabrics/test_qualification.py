import pytest

from tenure import ClientError, wire
from tenure.formats.terms import parse_terms
from tests.servers.process import wait_for
from tests.service.fabrics.rack import rack

UNKNOWN_CARD = (", uuid: UUID", "")


def qualify(site, **asked):
    for host in ("batch", "sealed"):
        site.ada.cordon(host, wire.Cordon(reason="qualifying"))
    assert wait_for(lambda: len(site.told("versions_seen")[-1]["versions"]) == 5)
    site.ada.qualify(wire.QualificationRequest(gpu="gpu-a", hosts=["batch", "sealed"], **asked))


def outcome(site):
    assert wait_for(lambda: next(site.ada.qualifications()).state != "running")
    return next(site.ada.qualifications())


def fabric_of(site):
    terms = site.ada.terms()
    return parse_terms(terms.pool, terms.contract, 0)[0].fabrics[0]


@pytest.mark.parametrize(("shows", "serial"), [("staged", "blank-serial"), ("committed", "blank-serial=off")])
def test_a_round_trip_enrols_the_card_and_makes_the_record_that_lets_it_move(tmp_path, shows, serial):
    with rack(
        tmp_path, *UNKNOWN_CARD, record="evidence: listed", switches=[f"inventory={shows}", serial]
    ) as site:
        assert site.told("gpus_changed")[0]["gpus"] == ["gpu-a"], "a card that no host can name is not used"
        qualify(site)
        assert (outcome(site).state, outcome(site).effects) == ("qualified", 4)
        fabric = fabric_of(site)
        (record,) = fabric.configurations
        assert (fabric.gpus[0].uuid, record.qualified, record.emulated) == (site.uuid, True, True)
        assert record.shows_staged == (shows == "staged")
        assert sorted(record.versions) == [
            "batch/driver",
            "batch/kernel",
            "director",
            "sealed/driver",
            "sealed/kernel",
        ]
        assert min(fabric.timing.detach, fabric.timing.attach, fabric.timing.ready) >= 1000
        for host in ("batch", "sealed"):
            site.ada.uncordon(host)
        site.contest()
        site.assert_it_ends_well()


def test_a_card_that_is_free_is_known_by_its_first_attach(tmp_path):
    with rack(
        tmp_path, ", attached: batch, uuid: UUID", "", record="evidence: listed", switches=["move=gpu-a"]
    ) as site:
        qualify(site)
        assert (outcome(site).effects, fabric_of(site).gpus[0].uuid) == (5, site.uuid)
        site.assert_nothing_was_unsafe()


def test_it_needs_both_hosts_cordoned_and_idle_and_the_card_that_the_host_sees(tmp_path):
    with rack(tmp_path) as site:
        with pytest.raises(ClientError, match="Cordon it"):
            site.ada.qualify(wire.QualificationRequest(gpu="gpu-a", hosts=["batch", "sealed"]))
        site.hold_the_gpu()
        with pytest.raises(ClientError, match="not idle"):
            qualify(site)
    (tmp_path / "second").mkdir()
    with rack(tmp_path / "second", *UNKNOWN_CARD) as site:
        with pytest.raises(ClientError, match="does not see GPU-typo"):
            qualify(site, uuid="GPU-typo")
        assert site.emulator.log == []


@pytest.mark.parametrize(
    ("switch", "cause"), [("refuse=attach", "not applied"), ("never-apply=reprogram", "unknown")]
)
def test_a_move_that_fails_makes_no_record(tmp_path, switch, cause):
    with rack(tmp_path, record="evidence: listed", switches=[switch]) as site:
        qualify(site)
        assert cause in outcome(site).failure
        assert not fabric_of(site).configurations[0].qualified
        site.assert_nothing_was_unsafe()


def test_its_hosts_stay_cordoned_and_a_version_that_changes_on_the_way_fails_it(tmp_path):
    with rack(tmp_path, record="evidence: listed") as site:
        hold = site.emulator.hold("reprogram")
        qualify(site)
        hold.wait()
        with pytest.raises(ClientError, match="being qualified"):
            site.ada.uncordon("batch")
        site.emulator.switch("director-version=9.9")
        hold.go()
        assert "director changed" in outcome(site).failure
