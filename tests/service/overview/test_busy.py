"""Where utilisation comes from. NVML's library is a stand-in; Prometheus is real."""

import asyncio
import os

import pynvml
import pytest

from tenure.client import wire
from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import NvmlGpus
from tenure.formats.devices import model_of
from tenure.model.errors import InputError
from tenure.service.overview.dcgm import Dcgm
from tests.drivers.nvml_library import Device, Library
from tests.server.live import api_over, submit
from tests.servers.prometheus import prometheus
from tests.servers.prometheus import serving as answering
from tests.service.harness import serving
from tests.service.overview.looking import view

TERMS = """
pool: {hosts: [{name: h, gpus: 5, model: H100}]}
contract:
  classes: {spot: {start: best-effort, topology: any, preemption: {notice: 1s}, billing: {price: 1}}}
  tenants: {a: {}, b: {}}
"""
# The last is what DCGM writes for a value that it could not read, and the one before it is a slice's.
METRICS = """\
DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-0"} 5
DCGM_FI_DEV_GPU_UTIL{gpu="2",UUID="GPU-2"} 20
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="2",UUID="GPU-2"} 0.25
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="3",UUID="GPU-3",GPU_I_ID="1"} 0.9
DCGM_FI_DEV_GPU_UTIL{gpu="4",UUID="GPU-4"} 2147483632
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """NVML tells of the two cards of `a`, and not of the three of `b`."""
    folder, library = tmp_path_factory.mktemp("measured"), Library()
    library.cards = [Device(f"GPU-{n}", utilisation=each) for n, each in enumerate((80, 0, None, None, None))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pynvml, "_LoadNvmlLibrary", lambda: None)
        patch.setattr(pynvml, "_nvmlGetFunctionPointer", library.call)
        driver = LocalDriver(
            folder / "runs", NvmlGpus(model_of), run_as="root" if os.geteuid() == 0 else None
        )
        with serving(folder, TERMS, driver=driver) as service:
            with api_over(service) as api:
                for tenant, gpus in (("a", 2), ("b", 3)):
                    submit(api.client("operator"), tenant, "running", gpus=gpus, command=["sleep", "600"])
            yield service


def figures(usage):
    return {x["tenant"]: (x["held"], x["measured"], x["busy"], x["sources"]) for x in usage["tenants"]}


def test_a_card_that_nothing_measures_is_not_taken_for_idle(service):
    with api_over(service) as api:
        usage = view(api.client("operator"), "/v1/usage", lambda usage: usage["total"]["measured"])
    assert figures(usage) == {"a": (2, 2, 0.8, ["nvml"]), "b": (3, 0, None, [])}
    assert (usage["provenance"], "--prometheus" in usage["unmeasured"]) == ("measured", True)


def test_dcgm_fills_in_from_a_real_prometheus(service, tmp_path):
    with prometheus(tmp_path, METRICS, []) as url, api_over(service, prometheus=url) as api:
        usage = view(api.client("operator"), "/v1/usage", lambda usage: usage["total"]["measured"] == 3)
        own = view(api.client("tenant", "a"), "/v1/tenants/a/usage", lambda usage: not usage["unmeasured"])
    assert figures(usage) == {"a": (2, 2, 0.8, ["nvml"]), "b": (3, 1, 0.25, ["dcgm"])}
    assert (own["total"]["held"], own["total"]["busy"]) == (2, 0.8)


@pytest.mark.parametrize("reply", [(503, {}, "{}"), (200, {}, '{"data": 3}')])
def test_a_prometheus_that_fails_is_named_as_the_cause(service, reply, caplog):
    with answering(lambda _: reply) as address, api_over(service, prometheus=f"http://{address}") as api:
        usage = view(api.client("operator"), "/v1/usage", lambda _: "cannot be read" in caplog.text)
    assert ("Prometheus does not answer" in usage["unmeasured"], figures(usage)["b"][2]) == (True, None)


def test_an_agent_counts_while_it_reports(service):
    card = wire.GpuReport(uuid="GPU-3", busy=True, ready=False, utilisation=50)
    report = wire.HostReport(gpus=[card], emulated=False)

    def has_heard(usage):
        asyncio.run(service.read(lambda leader: leader.fabrics.agents.hear("h", report) and None))
        return usage["tenants"][1]["measured"]

    with api_over(service) as api:
        assert figures(view(api.client("operator"), "/v1/usage", has_heard))["b"] == (3, 1, 0.5, ["agent"])
    asyncio.run(service.read(lambda leader: leader.fabrics.agents._heard.clear()))


def test_an_address_that_is_no_url_is_refused():
    with pytest.raises(InputError, match="must be a URL"):
        Dcgm("prometheus:9090")


def test_a_server_that_stops_closes_its_connections_to_prometheus(service):
    with api_over(service, prometheus="http://127.0.0.1:1") as api:
        client = api.server.app.state.site.views._dcgm._server._client
        assert not client.is_closed
    assert client.is_closed
