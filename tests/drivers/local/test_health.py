import os

import pytest

from tenure.drivers import health
from tenure.drivers.nvml import NvmlGpus
from tenure.engine.messages import Exited, GpusSeen
from tenure.formats.devices import model_of
from tenure.model.pool import Pool
from tests.drivers.local.leader import POOL
from tests.drivers.nvml_library import LOST, Device, pool_of

NO_PROCESS = 1 << 30


@pytest.fixture
def leader(nvml, lead):
    return lead(NvmlGpus(model_of), pool_of())


def unhealthy(leader):
    healthy = {gpu: each.healthy for each in leader.news(GpusSeen) for gpu in each.gpus}
    return [gpu for gpu, well in healthy.items() if not well]


def look_again(leader, nvml):
    looked = len(nvml.handles)
    leader.until(lambda: len(nvml.handles) > looked + 12)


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
