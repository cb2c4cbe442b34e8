import pynvml
import pytest
from msgspec.structs import replace

from tenure.drivers.nvml import NvmlGpus
from tenure.formats.devices import model_of
from tenure.model.errors import InputError
from tenure.model.pool import Fabric, Host, Pool, PooledGpu
from tests.agent.host import Card
from tests.agent.host import Host as Rack
from tests.drivers.nvml_library import LOST, Device, pool_of


@pytest.mark.parametrize(("change", "cause"), [("loaded", "Driver Not Loaded"), ("cards", "no usable GPU")])
def test_a_machine_without_gpus_is_pointed_to_the_demo(nvml, change, cause):
    setattr(nvml, change, [])
    with pytest.raises(InputError, match=f"{cause}.*tenure serve --demo"):
        NvmlGpus(model_of)


def test_it_discovers_cards_and_slices_as_they_are_cut(nvml):
    small, large = (Device(f"MIG-{x}", f"NVIDIA H100 80GB HBM3 MIG {x}") for x in ("1g.10gb", "3g.40gb"))
    nvml.cards[0].slices = [large, None, small]
    nvml.cards += [Device("GPU-uncut", slices=[]), Device("GPU-off", error=LOST)]
    gpus = NvmlGpus(model_of)
    (host,) = gpus.discover().hosts
    assert (host.gpus, host.model, host.mig) == (2, "H100", (("3g.40gb", "1g.10gb"),))
    assert host.millicpus >= 1000
    assert host.memory_bytes > 1 << 20
    assert gpus.assign(Pool(hosts=(replace(host, name="h"),)), {}) == {
        "h/0": "GPU-b",
        "h/1.0": "MIG-3g.40gb",
        "h/1.1": "MIG-1g.10gb",
    }
    assert gpus.warnings() == [
        "GPU 2 is left out: MIG is on, and no slice is cut.",
        "GPU 3 is left out: GPU is lost.",
    ]


def test_of_mixed_models_the_commonest_is_governed_unless_the_pool_names_another(nvml):
    nvml.cards.insert(0, Device("GPU-t", "Tesla T4"))
    gpus = NvmlGpus(model_of)
    assert [(host.gpus, host.model) for host in gpus.discover().hosts] == [(2, "H100")]
    assert "(1 T4, 2 H100)" in gpus.warnings()[0]
    assert gpus.assign(pool_of(1, "T4"), {}) == {"h/0": "GPU-t"}


def test_other_hosts_may_be_on_its_fabric_and_a_pooled_card_is_never_a_fixed_one(nvml):
    gpus = NvmlGpus(model_of)
    own = replace(gpus.discover().hosts[0], gpus=1)
    fabric = Fabric(
        name="f", slots={own.name: 1, "far": 1}, gpus=(PooledGpu(name="p", model="H100", uuid="GPU-a"),)
    )
    pool = Pool(hosts=(own, Host(name="far", gpus=0)), fabrics=(fabric,))
    assert (gpus.objections(pool, {}), gpus.beyond_reach(pool)) == ([], {"far"})
    assert gpus.assign(pool, {}) == {f"{own.name}/0": "GPU-b"}
    assert "gpus: 0" in gpus.objections(replace(pool, hosts=(own, replace(own, name="far"))), {})[0]


def test_where_holders_are_not_told_it_says_so(nvml):
    nvml.cards[0].pids = None
    gpus = NvmlGpus(model_of)
    assert "does not say who holds 1" in gpus.warnings()[0]
    assert gpus.look(["GPU-a"]) == {}


def test_a_driver_too_old_to_list_processes_or_slices_is_governed_with_a_warning(nvml):
    nvml.lacks = {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetMigMode"}
    gpus = NvmlGpus(model_of)
    assert "does not say who holds 2" in gpus.warnings()[0]
    assert gpus.look(["GPU-a"]) == {}


def test_a_card_that_falls_off_while_the_server_starts_is_lost_and_stops_nothing(nvml):
    gpus = NvmlGpus(model_of)
    nvml.cards[0].error = LOST
    assert (gpus.warnings(), gpus.look(["GPU-a"])["GPU-a"].lost) == ([], True)


def test_a_name_that_is_not_text_and_a_utilisation_over_100_are_unknown(nvml):
    nvml.cards = [Device("GPU-a", "\udcf8\udc95", utilisation=0xFFFFFFFF)]
    gpus = NvmlGpus(model_of)
    assert (gpus.discover().hosts[0].model, gpus.utilisation(["GPU-a"])) == ("GPU", {})


def test_on_a_fabric_it_starts_with_no_card_and_holds_none_between_readings(tmp_path, nvml, monkeypatch):
    host = Rack(tmp_path)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", host.call)
    gpus = NvmlGpus(model_of, on_a_fabric=True)
    assert "Driver Not Loaded" in gpus.warnings()[0]
    assert (gpus.objections(pool_of(0), {}), gpus.look([]), gpus.utilisation([])) == ([], {}, {})
    host.plug(Card("GPU-a", pids=[7], utilisation=40))
    assert gpus.assign(pool_of(1), {}) == {"h/0": "GPU-a"}
    assert (gpus.look(["GPU-a"])["GPU-a"].pids, gpus.utilisation(["GPU-a"])) == ((7,), {"GPU-a": 40})
    assert (gpus.warnings(), host.sessions) == ([], [])
