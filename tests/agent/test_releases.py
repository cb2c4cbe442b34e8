import pynvml as nv
import pytest

from tenure.agent import nvml
from tenure.agent.releases import Releases
from tenure.model.errors import InputError
from tests.agent.host import Card

NO = nv.NVML_ERROR_NOT_SUPPORTED


class Crash(BaseException):
    pass


def crash():
    raise Crash


@pytest.fixture
def releases(machine, state):
    return Releases(machine, state)


def as_it_was(host, card):
    return card.on_bus and card.persistent and card.bus not in host.draining


def test_a_card_is_released_once_and_taken_back_as_it_was(host, releases):
    assert releases.obey(["GPU-a"]) == releases.obey(["GPU-a"]) == {}
    assert (releases.done(), host.changes) == (["GPU-a"], ["persistence 0", "drain 1", "remove"])
    assert not host.a.on_bus
    releases.obey([])
    assert (releases.done(), host.changes[3:]) == ([], ["discover", "drain 0", "persistence 1"])
    assert as_it_was(host, host.a)


def test_persistence_that_was_off_stays_off(host, releases):
    host.a.persistent = False
    releases.obey(["GPU-a"])
    releases.obey([])
    assert (host.a.on_bus, host.a.persistent) == (True, False)


def test_sysfs_does_what_nvml_cannot(host, releases):
    host.failing = dict.fromkeys(("ModifyDrainState", "RemoveGpu", "DiscoverGpus"), NO)
    assert releases.obey(["GPU-a"]) == {}
    releases.obey([])
    assert host.changes == ["persistence 0", "sysfs remove", "sysfs rescan", "persistence 1"]
    assert as_it_was(host, host.a)


def test_the_last_card_leaves_and_comes_back_though_nvml_does_not_start_without_it(host, machine, releases):
    assert releases.obey(["GPU-a", "GPU-b"]) == {}
    assert machine.look().gpus == []
    releases.obey([])
    assert all(as_it_was(host, card) for card in host.plugged)


@pytest.mark.parametrize("how", ["pids", "graphics", "sleep", "nv-hostengine", "a\nb\x1b[2J"])
def test_a_held_card_is_refused_untouched(host, releases, hold, how):
    listed = how in ("pids", "graphics")
    process = hold() if listed else hold(host.a, program=how)
    if listed:
        getattr(host.a, how).append(process.pid)
    why = releases.obey(["GPU-a"])["GPU-a"]
    assert why.startswith(f"it is held by process {process.pid} (")
    assert why.isprintable()
    assert not host.changes


@pytest.mark.parametrize("how", ["context", "file"])
def test_a_process_that_comes_just_before_the_drain_undoes_the_release(host, releases, hold, how):
    host.after["SetPersistenceMode"] = lambda: hold(host.a) if how == "file" else host.a.pids.append(4242)
    assert "held by" in releases.obey(["GPU-a"])["GPU-a"]
    assert host.changes == ["persistence 0", "drain 1", "drain 0", "persistence 1"]
    assert releases.may_rescan


def test_the_persistence_daemon_must_let_go(host, releases, hold, monkeypatch):
    monkeypatch.setattr(nvml, "LETTING_GO_S", 0.2)
    daemon = hold(host.a, program="nvidia-persistenced")
    assert "nvidia-persist" in releases.obey(["GPU-a"])["GPU-a"]
    assert as_it_was(host, host.a)
    host.after["SetPersistenceMode"] = lambda: (daemon.kill(), daemon.wait())
    assert releases.obey(["GPU-a"]) == {}


@pytest.mark.parametrize("call", ["ModifyDrainState", "RemoveGpu"])
@pytest.mark.parametrize("error", [nv.NVML_ERROR_IN_USE, nv.NVML_ERROR_NO_PERMISSION])
def test_a_step_that_is_refused_is_undone_and_not_forced(host, releases, call, error):
    host.failing[call] = error
    assert releases.obey(["GPU-a"]) == {"GPU-a": f"NVML says: {nv.NVMLError(error)}"}
    assert as_it_was(host, host.a)
    assert (releases.done(), "sysfs remove" in host.changes) == ([], False)


def test_orders_that_name_no_card_of_this_host_do_nothing(host, releases):
    odd = ["GPU-z", "../../rescan", host.a.address, "0"]
    assert releases.obey(odd) == dict.fromkeys(odd, "this host does not see it")
    assert not host.changes


def test_taking_one_back_leaves_another_released(host, releases):
    host.plug(Card("GPU-c", minor=2, bus=1))
    releases.obey(["GPU-a", "GPU-b"])
    releases.obey(["GPU-b"])
    assert (as_it_was(host, host.a), host.b.on_bus) == (True, False)


def test_no_rescan_is_made_while_a_card_must_stay_released(host, releases):
    host.failing["DiscoverGpus"] = NO
    releases.obey(["GPU-a", "GPU-b"])
    releases.obey(["GPU-b"])
    assert (host.a.on_bus, host.b.on_bus, releases.done()) == (False, False, ["GPU-b"])
    releases.obey([])
    assert all(as_it_was(host, card) for card in host.plugged)


def test_a_card_that_has_left_is_forgotten_and_the_next_in_its_place_is_not_drained(host, machine, releases):
    releases.obey(["GPU-a"])
    host.plugged.remove(host.a)
    host.plug(Card("GPU-c", persistent=False))
    releases.obey([])
    assert [(gpu.uuid, gpu.ready) for gpu in machine.look().gpus] == [("GPU-b", True), ("GPU-c", True)]
    assert releases.may_rescan


def test_a_card_that_someones_rescan_brings_back_is_released_again(host, machine, releases):
    releases.obey(["GPU-a"])
    machine.rescan()
    assert releases.obey(["GPU-a"]) == {}
    assert not host.a.on_bus
    releases.obey([])
    assert as_it_was(host, host.a)


@pytest.mark.parametrize("step", ["SetPersistenceMode", "ModifyDrainState", "RemoveGpu"])
@pytest.mark.parametrize("still_wanted", [True, False])
def test_a_release_cut_short_is_finished_or_undone_by_the_next_agent(
    host, machine, state, step, still_wanted
):
    host.after[step] = crash
    with pytest.raises(Crash):
        Releases(machine, state).obey(["GPU-a"])
    releases = Releases(machine, state)
    assert releases.done() == []
    if still_wanted:
        assert (releases.obey(["GPU-a"]), releases.done(), host.a.on_bus) == ({}, ["GPU-a"], False)
    releases.obey([])
    assert as_it_was(host, host.a)


def test_a_release_cut_short_never_removes_the_card_that_took_its_place(host, machine, state):
    host.after["RemoveGpu"] = crash
    with pytest.raises(Crash):
        Releases(machine, state).obey(["GPU-a"])
    host.plugged.remove(host.a)
    other = host.plug(Card("GPU-c"))
    Releases(machine, state).obey(["GPU-a"])
    assert other.on_bus


def test_nothing_is_touched_that_cannot_be_written_down(host, releases, state):
    (state / "released.draft").mkdir()
    assert "released.draft" in releases.obey(["GPU-a"])["GPU-a"]
    assert not host.changes


def test_the_first_stored_format_is_read_and_a_damaged_file_is_named(host, machine, state):
    card = '{"uuid":"GPU-z","address":"0000:01:00.0","minor":2,"persistent":true}'
    (state / "released.json").write_text(f'{{"gpus":{{"GPU-z":{{"card":{card},"done":true}}}}}}')
    assert Releases(machine, state).done() == ["GPU-z"]
    (state / "released.json").write_text('{"gpus":')
    with pytest.raises(InputError, match=r"released\.json.*damaged"):
        Releases(machine, state)
