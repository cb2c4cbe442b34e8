import os
import shutil
from pathlib import Path

import msgspec
import pynvml as nv
import pytest

from tenure.agent import NvmlMachine
from tenure.agent.linux import Linux
from tenure.agent.machine import MachineError
from tenure.client import wire
from tests.agent.host import Card


def first(machine):
    return machine.look().gpus[0]


def test_idle_cards_are_ready_and_looking_changes_nothing(host, machine):
    view, idle = machine.look(), {"busy": False, "ready": True, "utilisation": 0, "model": host.a.name}
    assert view.gpus == [
        wire.GpuReport(uuid="GPU-a", serial="1320001", **idle),
        wire.GpuReport(uuid="GPU-b", serial=None, **idle),
    ]
    assert view.versions == {"driver": "570.86.15", "kernel": os.uname().release}
    assert not host.changes


@pytest.mark.parametrize(
    ("field", "value", "busy", "trouble"),
    [
        ("pids", [4242], True, None),
        ("graphics", [4242], True, None),
        ("pids", None, True, None),
        ("used", 1 << 30, False, None),
        ("remap", (1, 0), False, "waits to be remapped"),
        ("remap", (0, 1), False, "could not be remapped"),
        ("retiring", 1, False, "waits to be retired"),
        ("error", nv.NVML_ERROR_GPU_IS_LOST, True, "cannot reach it"),
    ],
)
def test_what_keeps_a_card_from_being_ready(host, machine, field, value, busy, trouble):
    setattr(host.a, field, value)
    ours, other = machine.look().gpus
    assert (ours.ready, ours.busy, other.ready) == (False, busy, True)
    assert trouble in ours.trouble if trouble else ours.trouble is None


def test_a_utilisation_or_model_that_nvml_does_not_give_is_unknown_and_no_trouble(host, machine):
    host.a.utilisation, host.b.utilisation = None, 73
    host.failing["GetName"] = nv.NVML_ERROR_UNKNOWN
    assert [(gpu.utilisation, gpu.model, gpu.trouble) for gpu in machine.look().gpus] == [
        (None, None, None),
        (73, None, None),
    ]


def test_in_a_container_the_library_comes_from_the_drivers_root_once_it_is_there(host, tmp_path):
    root = tmp_path / "driver"
    for folder in ("usr/lib/i386-linux-gnu", "usr/lib/x86_64-linux-gnu", "etc/alternatives"):
        (root / folder).mkdir(parents=True)
    (root / "usr/lib/i386-linux-gnu/libnvidia-ml.so.1").write_text("for another architecture")
    (root / "usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1").symlink_to("/etc/alternatives/ml")
    machine = NvmlMachine(host.root, driver_root=root)
    with pytest.raises(MachineError, match=r"no libnvidia-ml\.so\.1 can be loaded"):
        machine.look()
    any_library = shutil.copy(msgspec._core.__file__, root / "etc/alternatives/ml")
    assert first(machine).ready
    assert str(any_library) in Path("/proc/self/maps").read_text()


def test_a_card_that_is_lost_under_way_is_never_idle(host, machine):
    host.failing["GetComputeRunningProcesses_v3"] = nv.NVML_ERROR_GPU_IS_LOST
    assert (first(machine).lost, first(machine).busy) == (True, True)


def test_a_driver_too_old_to_list_processes_shows_no_card_idle_and_releases_none(host, machine):
    host.lacks = {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}
    assert (first(machine).busy, first(machine).trouble) == (True, "NVML says: Function Not Found")
    with pytest.raises(MachineError, match="Function Not Found"):
        machine.prepare("GPU-a")


def test_memory_that_nvml_does_not_show_is_not_taken_to_be_free(host, machine):
    host.failing["GetMemoryInfo_v2"] = nv.NVML_ERROR_NOT_SUPPORTED
    assert (first(machine).ready, first(machine).busy) == (False, False)


def test_an_open_device_file_makes_a_card_busy_unless_it_is_nvidias_daemon(host, machine, hold):
    hold(host.a, host.b, program="nvidia-persistenced")
    process = hold(host.a)
    assert [gpu.busy for gpu in machine.look().gpus] == [True, False]
    host.file(host.a).unlink()
    assert first(machine).busy
    process.kill()
    process.wait()
    assert first(machine).ready


def test_a_file_that_is_only_named_like_a_device_is_not_one(host, machine, spawn, tmp_path):
    (tmp_path / "nvidia0").touch()
    host.show(spawn(tmp_path / "nvidia0"))
    assert first(machine).ready


def test_a_process_that_cannot_be_inspected_may_hold_any_card(host, machine, hold, monkeypatch, caplog):
    def closed(*_):
        raise PermissionError

    hold()
    monkeypatch.setattr(Linux, "_minors", closed)
    assert all(gpu.busy for gpu in machine.look().gpus)
    assert "cannot be inspected" in caplog.records[0].cause
    with pytest.raises(MachineError, match="as root"):
        machine.prepare("GPU-a")


def test_a_card_is_seen_by_hot_plug_or_else_after_a_rescan(host, machine):
    host.plug(Card("GPU-c", minor=2, bus=1))
    host.plug(Card("GPU-d", minor=3, bus=2), noticed=False)
    assert machine.look().gpus[-1].uuid == "GPU-c"
    machine.rescan()
    assert machine.look().gpus[-1].uuid == "GPU-d"


def test_with_no_driver_it_is_blind_unless_the_bus_has_no_card(host, machine):
    host.loaded = False
    with pytest.raises(MachineError, match="Driver Not Loaded"):
        machine.look()
    for card in (host.a, host.b):
        (host.devices / card.address / "vendor").write_text("0x1a03\n")
    assert machine.look() == ([], {"kernel": os.uname().release})
