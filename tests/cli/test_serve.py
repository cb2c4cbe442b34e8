import json
import subprocess
import sys
from contextlib import contextmanager

import pynvml
import pytest
from click.testing import CliRunner

from tenure import Client
from tenure.cli import _serving, main
from tests.drivers.nvml_library import Device, Library
from tests.servers.process import wait_for
from tests.service.harness import Desk

ANY_PORT = ("--listen", "127.0.0.1:0")


@contextmanager
def started(*options, log=subprocess.DEVNULL):
    command = [sys.executable, "-m", "tenure", "serve", *ANY_PORT, "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()
        assert process.wait(60) == 0


def test_the_demo_says_that_it_is_emulated_and_its_tenants_contest_a_pooled_gpu(tmp_path):
    log = tmp_path / "log"
    with (
        log.open("w") as file,
        started("--demo", log=file) as said,
        Client(said["url"], said["token"]) as client,
    ):
        assert said["provenance"] == client.status().provenance == "emulated"
        assert wait_for(lambda: any(job.tenant == "hospital" and job.started for job in client.jobs()), 120)
        moves = [
            each.event["kind"]
            for each in client.events()
            if each.event["type"] == "effect_intended" and each.event["gpu"] == "gpu-a"
        ]
        assert moves[:2] == ["detach", "attach"]
        logged = log.stat().st_size
    assert b"get orders" not in log.read_bytes()[logged:]


def test_the_admin_token_is_printed_once_and_the_terms_are_read_once(tenure, tmp_path):
    options = ("examples/shared-pool.yaml", "--emulate", "--state", tmp_path)
    with started(*options) as first:
        assert any("margin" in each for each in first["warnings"])
        assert any("closed already" in each and "vision-1" in each for each in first["warnings"])
    with started(*options) as second, Client(second["url"], first["token"]) as client:
        assert (second["token"], client.status().epoch) == (None, 2)
        assert any("tenure apply" in each for each in second["warnings"])
    with started(*options, "--new-admin-token") as third, Client(third["url"], third["token"]) as client:
        assert client.whoami().role == "operator"
        key = CliRunner(env={"TENURE_URL": third["url"], "TENURE_TOKEN": third["token"]}).invoke(
            main, ["key"]
        )
        assert key.stdout == client.public_key()
    assert "Add --emulate" in tenure("serve", "--state", tmp_path, *ANY_PORT).stderr


def test_with_no_arguments_it_governs_the_gpus_that_nvml_shows(tenure, tmp_path, monkeypatch):
    library, pools = Library(), []
    library.cards = [Device("GPU-a"), Device("GPU-b")]
    monkeypatch.setattr(pynvml, "_LoadNvmlLibrary", lambda: None)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", library.call)
    monkeypatch.setattr(_serving, "log_to_stderr", lambda: None)
    monkeypatch.setattr(_serving, "serve", lambda service, *_: pools.append(Desk(service).status()))
    result = tenure("serve", "--state", tmp_path, *ANY_PORT)
    assert "TENURE_TOKEN=tenure_" in result.stdout
    assert "emulated" not in result.stdout
    assert (pools[0].provenance, pools[0].gpus, pools[0].gpus_held) == ("measured", 2, {"default": 0})


def test_without_a_gpu_it_points_to_the_demo_and_leaves_nothing(tenure, tmp_path, monkeypatch):
    def missing():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "_LoadNvmlLibrary", missing)
    result = tenure("serve", "--state", tmp_path / "state", *ANY_PORT)
    assert (result.exit_code, "--demo" in result.stderr, (tmp_path / "state").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--emulate",), "needs a pool"),
        (("--emulate", "examples/contested-gpu.yaml"), "--fabric rack-1=URL"),
        (("--demo", "examples/shared-pool.yaml"), "its own terms"),
        (("--demo", "--listen", "8642"), "HOST:PORT"),
        (("--emulate", "--fabric", "rack-1"), "NAME=URL"),
    ],
)
def test_a_mistake_is_named_before_anything_is_served(tenure, tmp_path, options, cause):
    result = tenure("serve", "--state", tmp_path, *ANY_PORT, *options)
    assert (result.exit_code, cause in result.stderr) == (2, True)
