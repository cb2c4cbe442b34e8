import pytest
from msgspec.structs import replace

from tenure.model.pool import Timing
from tenure.model.time import HOUR
from tests.emulators.careless import FABRIC, holding


def test_a_card_is_released_only_when_idle_and_comes_back_at_a_rescan(emulator, client):
    uuid = emulator.uuids["g0"]
    with holding(f"GPU-other,{uuid}") as pid, holding(f"{uuid}0"):
        assert client.seen("a")[0]["pids"] == [pid]
        refusal = client.host(f"a/gpus/{uuid}/release", "POST")
    assert (refusal.status_code, refusal.json()) == (409, {"cause": f"it is held by process {pid}"})
    assert [client.host(f"a/gpus/{uuid}/release", "POST").status_code for _ in range(2)] == [200, 200]
    assert (client.seen("a"), client.listed()["gpu0"]) == ([], "mach-a")
    client.host("a/rescan", "POST")
    assert [(each["uuid"], each["pids"]) for each in client.seen("a")] == [(uuid, [])]


def test_a_rescan_does_not_bring_back_a_card_that_has_left(emulator, client):
    release = f"a/gpus/{emulator.uuids['g0']}/release"
    client.host(release, "POST")
    client.change("detach", "a", "g0")
    client.host("a/rescan", "POST")
    assert client.seen("a") == []
    assert client.host(release, "POST").status_code == client.host("c").status_code == 404


@pytest.mark.parametrize("emulator", [replace(FABRIC, timing=Timing(attach=0, ready=HOUR))], indirect=True)
def test_a_card_is_seen_before_it_is_ready(client):
    client.change("attach", "a", "g1")
    assert [each["ready"] for each in client.seen("a")] == [True, False]


@pytest.mark.parametrize(
    ("switch", "seen"),
    [
        ("host-never-ready", [(True, False), (False, False)]),
        ("host-sees-nothing", [(True, False)]),
        ("host-unhealthy", [(True, True), (True, True)]),
    ],
)
def test_a_faulty_host_disagrees_with_the_director_until_it_is_mended(emulator, client, switch, seen):
    def view():
        return [(each["ready"], bool(each["trouble"])) for each in client.seen("a")]

    emulator.switch(f"{switch}=a")
    assert client.change("attach", "a", "g1") == "done"
    assert (view(), client.listed()["gpu1"]) == (seen, "mach-a")
    emulator.switch(f"{switch}=a,off")
    assert view() == [(True, False)] * 2


def test_a_blind_host_gives_an_error_and_never_an_empty_list(emulator, client):
    emulator.switch("host-blind=a")
    assert [client.host(host).status_code for host in "ab"] == [503, 200]


def test_serials_can_be_blank(emulator, client):
    emulator.switch("blank-serial")
    assert (client.get("device/info/gpu")[0]["serial_num"], client.seen("a")[0]["serial"]) == ("", None)


@pytest.mark.parametrize(("value", "at_once"), [("g1", True), ("g1,g0", True), ("g1,on-attach", False)])
def test_a_swapped_card_answers_to_the_old_name(emulator, client, value, at_once):
    before, status = emulator.uuids["g1"], client.get("status/gpu")
    emulator.switch(f"swap-card={value}")
    assert (emulator.uuids["g1"] != before, emulator.uuids["g0"] == before) == (at_once, "g0" in value)
    client.change("attach", "b", "g1")
    assert client.seen("b")[0]["uuid"] == emulator.uuids["g1"] != before
    assert client.get("status/gpu") == status


def test_versions_change(emulator, client):
    emulator.switch("director-version=3.5", "driver-version=580.1,b", "kernel-version=7.0")
    assert {each["component"]: each["version"] for each in client.get("version")} == emulator.versions
    assert emulator.versions["liqid-director"] == "3.5"
    views = [client.host(host).json() for host in "ab"]
    assert [(each["driver"] == "580.1", each["kernel"]) for each in views] == [(False, "7.0"), (True, "7.0")]
