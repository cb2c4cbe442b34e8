"""NVIDIA's programs that must start afresh when a card goes or comes."""

from signal import SIGTERM

import pynvml as nv
import pytest

from tenure.agent import NvmlMachine, nvml
from tenure.agent.releases import Releases
from tests.agent.host import Card

PLUGIN = "nvidia-device-plugin"


@pytest.fixture
def machine(host):
    return NvmlMachine(host.root, restart=[PLUGIN])


@pytest.fixture
def signalled(monkeypatch):
    """Who is sent a signal, which then does not arrive."""
    pids = []
    monkeypatch.setattr("tenure.agent.processes.send", lambda process, _: pids.append(process.pid) or True)
    monkeypatch.setattr(nvml, "ENDING_S", 0)
    return pids


def test_the_plugin_is_ended_only_once_the_card_is_drained_and_the_card_then_leaves(host, machine, hold):
    plugin, at_drain = hold(host.a, host.b, program=PLUGIN), []
    host.after["ModifyDrainState"] = lambda: at_drain.append(plugin.poll())
    assert Releases(machine, None).obey(["GPU-a"]) == {}
    assert (at_drain, plugin.wait(), host.a.on_bus) == ([None], -SIGTERM, False)


@pytest.mark.parametrize("other", ["train", "dcgm-exporter"])
@pytest.mark.parametrize("late", [False, True])
def test_it_is_left_alone_while_anything_else_holds_the_card(host, machine, hold, signalled, other, late):
    hold(host.a, program=PLUGIN)
    if late:
        host.after["ModifyDrainState"] = lambda: hold(host.a, program=other)
    else:
        hold(host.a, program=other)
    assert other in Releases(machine, None).obey(["GPU-a"])["GPU-a"]
    assert signalled == []


def test_one_that_does_not_end_keeps_the_card_in_place(host, machine, hold, signalled):
    hold(host.a, program=PLUGIN)
    assert "held by" in Releases(machine, None).obey(["GPU-a"])["GPU-a"]
    assert (host.a.on_bus, host.draining) == (True, set())


@pytest.mark.parametrize("first", [False, True])
def test_it_is_ended_once_for_a_card_that_comes(host, machine, hold, signalled, first):
    plugin, _ = hold(program=PLUGIN), hold(program="dcgm-exporter")
    if first:
        assert Releases(machine, None).obey(["GPU-a", "GPU-b"]) == {}
    machine.look()
    assert signalled == []
    host.plug(Card("GPU-c", minor=2, bus=1))
    assert machine.look() == machine.look()
    assert signalled == [plugin.pid]


def test_it_is_ended_again_when_the_card_stays_after_all(host, machine, hold):
    hold(host.a, program=PLUGIN)
    host.failing["RemoveGpu"] = nv.NVML_ERROR_IN_USE
    assert "GPU-a" in Releases(machine, None).obey(["GPU-a"])
    successor = hold(host.b, program=PLUGIN)
    machine.look()
    assert successor.wait(60) == -SIGTERM
