import os

import pynvml
import pytest
from msgspec.structs import replace

from tenure.drivers import health
from tenure.drivers.nvml import NvmlGpus
from tenure.engine.messages import Exited, GpusSeen
from tenure.formats.devices import model_of
from tenure.model.errors import InputError
from tenure.model.pool import Fabric, Host, Pool, PooledGpu
from tests.drivers.leader import POOL
from tests.drivers.nvml_library import Device, Library

LOST = pynvml.NVML_ERROR_GPU_IS_LOST
NO_PROCESS = 1 << 30


def pool_of(gpus=2, model="H100", **more):
    return Pool(hosts=(Host(name="h", gpus=gpus, model=model, **more),))


@pytest.fixture
def nvml(monkeypatch):
    library = Library()
    library.cards = [Device("GPU-a"), Device("GPU-b")]
    monkeypatch.setattr(pynvml, "_LoadNvmlLibrary", lambda: None)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", library.call)
    monkeypatch.setattr(health, "EVERY", 10)
    yield library
    library.answers.set()


@pytest.fixture
def leader(nvml, lead):
    return lead(NvmlGpus(model_of), pool_of())


def unhealthy(leader):
    healthy = {gpu: each.healthy for each in leader.news(GpusSeen) for gpu in each.gpus}
    return [gpu for gpu, well in healthy.items() if not well]


def look_again(leader, nvml):
    looked = len(nvml.handles)
    leader.until(lambda: len(nvml.handles) > looked + 12)


@pytest.mark.parametrize(("change", "cause"), [("loaded", "Driver Not Loaded"), ("cards", "no usable GPU")])
def test_a_machine_without_gpus_is_pointed_to_the_demo(nvml, change, cause):
    setattr(nvml, change, [])
    with pytest.raises(InputError, match=f"{cause}.*tenure serve --demo"):
        NvmlGpus(model_of)


def test_it_discovers_cards_and_slices_as_they_are_cut(nvml, lead):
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


@pytest.mark.parametrize(
    ("pool", "objections"),
    [
        (pool_of(1, "GPU"), []),
        (pool_of(2, "NVIDIA-H100-80GB-HBM3"), []),
        (pool_of(3), ["the pool has 3 H100, and this machine has 2 H100"]),
        (pool_of(2, "A100"), ["the pool has 2 A100, and this machine has 2 H100"]),
        (pool_of(mig=(("1g.10gb",),)), ["the pool has 1 H100/1g.10gb, and this machine has 2 H100"]),
        (
            Pool(hosts=POOL.hosts * 2),
            ["the pool has 2 hosts, and the local driver governs this machine alone"],
        ),
    ],
)
def test_it_objects_to_a_pool_that_is_not_this_machine(leader, pool, objections):
    assert leader.driver.objections(pool) == objections


def test_an_emulated_pool_may_have_anything(lead):
    driver = lead().driver
    assert (driver.provenance, driver.objections(Pool(hosts=POOL.hosts * 9))) == ("emulated", [])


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


def test_the_first_poll_tells_how_all_stand(nvml, lead):
    nvml.cards[1].pids = [NO_PROCESS]
    driver = lead(NvmlGpus(model_of), pool_of()).driver
    assert [each.observation for each in driver.poll()] == [
        GpusSeen(("h/1",), False),
        GpusSeen(("h/0",), True),
    ]


def test_a_gpu_that_an_outsider_holds_is_unhealthy_until_it_is_clear(leader, nvml):
    order = leader.ready(["prlimit", "--locks=9", "sh", "-c", "echo $$; sleep 600"])
    nvml.cards[0].pids = [int(leader.log(order)), NO_PROCESS]
    look_again(leader, nvml)
    leader.restart()
    look_again(leader, nvml)
    leader.driver.recover(order, 0)
    look_again(leader, nvml)
    assert leader.news(GpusSeen) == [GpusSeen(("h/0", "h/1"), True)]
    nvml.cards[0].pids, nvml.cards[1].pids = [os.getpid()], [int(leader.log(order))]
    leader.until(lambda: unhealthy(leader) == ["h/0", "h/1"])
    nvml.cards[0].pids = nvml.cards[1].pids = []
    leader.until(lambda: not unhealthy(leader))


def test_where_holders_are_not_told_it_says_so(nvml):
    nvml.cards[0].pids = None
    gpus = NvmlGpus(model_of)
    assert "does not say who holds 1" in gpus.warnings()[0]
    assert gpus.look(["GPU-a"]) == {}


def test_a_run_on_a_gpu_that_falls_off_is_killed(leader, nvml):
    order = leader.start("sleep 600")
    nvml.cards[0].error = LOST
    assert leader.end(order) == Exited("a/j", None, "hardware")
    assert unhealthy(leader) == ["h/0"]


def test_a_job_that_fails_before_the_loss_is_seen_is_not_blamed(nvml, lead, monkeypatch):
    monkeypatch.setattr(health, "EVERY", 600_000)
    leader = lead(NvmlGpus(model_of), pool_of())
    nvml.cards[0].error = LOST
    assert leader.run("exit 1")[0] == Exited("a/j", None, "hardware")
    assert leader.run("exit 1", first=1)[0] == Exited("a/j", "failed", code=1)


def test_names_keep_their_cards_when_one_vanishes_and_is_replaced(leader, nvml):
    del nvml.cards[0]
    leader.restart()
    assert leader.driver.objections(pool_of()) == []
    assert leader.run("echo $CUDA_VISIBLE_DEVICES", first=1)[1] == "GPU-b\n"
    assert unhealthy(leader) == ["h/0"]
    nvml.cards.append(Device("GPU-new"))
    leader.restart()
    assert leader.run("echo $CUDA_VISIBLE_DEVICES", workers=(2,))[1] == "GPU-new,GPU-b\n"


def test_when_nvml_hangs_free_gpus_close_and_runs_go_on(leader, nvml, monkeypatch):
    order = leader.start("await go")
    nvml.answers.clear()
    monkeypatch.setattr(health, "PATIENCE", 50)
    leader.until(lambda: unhealthy(leader) == ["h/1"])
    (leader.work(order) / "go").touch()
    assert leader.end(order).result == "accepted"
    leader.until(lambda: unhealthy(leader) == ["h/0", "h/1"])
    nvml.answers.set()
    leader.until(lambda: not unhealthy(leader))
