"""The driver against the emulator, which was written apart from it."""

from contextlib import closing

import pytest

from tenure.drivers.fabric import UnreadableError
from tenure.drivers.liqid import Liqid
from tenure.emulators.liqid import Emulator
from tenure.model.events import FabricCall
from tenure.model.pool import Fabric, PooledGpu, Timing

FABRIC = Fabric(
    name="f",
    slots={"a": 2, "b": 2},
    gpus=(PooledGpu(name="gpu0", model="L40S", attached="a"), PooledGpu(name="gpu1", model="L40S")),
    timing=Timing(detach=0, attach=0, ready=0),
)


@pytest.fixture
def emulator():
    return Emulator(FABRIC, login=("ops", "secret"))


@pytest.fixture
def url(emulator):
    with emulator.serving() as url:
        yield url


@pytest.fixture
def driver(url):
    with closing(Liqid(url, user="ops", password="secret")) as driver:
        yield driver


def replies(driver, calls, machine="a"):
    return [driver.prepare(FabricCall(call), machine, "gpu0")().reply for call in calls.split()]


@pytest.mark.parametrize("shows", ["staged", "committed"])
@pytest.mark.parametrize("lists", ["all", "free"])
def test_a_gpu_moves_under_each_reading_of_the_inventory(emulator, driver, shows, lists):
    emulator.switch(f"inventory={shows}", f"group-lists={lists}")
    for call, machine, before, after in (("detach", "a", "a", None), ("attach", "b", None, "b")):
        assert replies(driver, f"open {call}", machine) == ["done", "done"]
        assert driver.inventory().attached["gpu0"] == (after if shows == "staged" else before)
        assert replies(driver, "commit", machine) == ["done"]
        assert driver.inventory().attached == {"gpu0": after, "gpu1": None} == emulator.state()["plugged"]
    assert [each.sender for each in emulator.log] == [driver.sender] * 6


def test_a_cancel_drops_what_was_staged(driver):
    assert replies(driver, "open detach cancel commit") == ["done", "done", "done", "refused"]
    assert driver.inventory().attached["gpu0"] == "a"


def test_the_inventory_tells_of_the_emulator_its_versions_and_its_serials(emulator, driver):
    before = driver.inventory()
    assert before.emulated
    assert before.serials.keys() == {"gpu0", "gpu1"}
    emulator.switch("director-version=9.9", "blank-serial")
    after = driver.inventory()
    assert (after.serials, "liqid-director 9.9" in after.versions["director"]) == ({}, True)
    assert after.versions != before.versions


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ("drop-reply", "lost"),
        ("apply-late", "lost"),
        ("never-apply", "lost"),
        ("bad-json", "lost"),
        ("task=succeeds", "done"),
        ("task=fails", "lost"),
        ("task=vanishes", "lost"),
        ("refuse errors-under=200", "refused"),
        ("refuse errors-under=4xx", "refused"),
        ("refuse errors-under=500", "lost"),
        ("key-revoked", "refused"),
    ],
)
def test_a_commit_arrives_once_whatever_becomes_of_it(emulator, driver, switches, expected):
    emulator.switch(*switches.split())
    assert replies(driver, "open detach commit") == ["done", "done", expected]
    driver.inventory()
    assert [each.call for each in emulator.log] == ["edit", "detach", "reprogram"]


def test_a_revoked_key_stops_a_prepared_write_and_the_next_read_logs_in_again(emulator, driver):
    send = driver.prepare(FabricCall.OPEN, "a", None)
    emulator.switch(f"revoke={driver.sender}")
    assert send().reply == "refused"
    assert (emulator.state()["labels"], emulator.state()["edit"]) == ([], None)
    assert replies(driver, "open") == ["done"]
    assert emulator.state()["labels"] == [driver.sender]
    driver.close()
    assert emulator.state()["labels"] == []


@pytest.mark.parametrize("login", [{}, {"user": "ops", "password": "wrong"}])
def test_a_missing_or_wrong_login_is_named(url, login):
    with pytest.raises(UnreadableError, match="login or key was not accepted"):
        Liqid(url, **login).inventory()
