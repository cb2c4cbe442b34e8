"""One control plane and one real node for all these tests. `make test-kubelet` runs them, confined."""

import os

import pytest
from msgspec.structs import replace

from tenure.emulators.liqid import SMALL_FABRIC, Emulator
from tests.servers.confined import VARIABLE
from tests.servers.control_plane import control_plane
from tests.servers.kubelet import real_node

NODE, UUID = "real", "GPU-7e57ca4d-0000-4000-8000-000000000001"


@pytest.fixture(scope="package")
def plane(tmp_path_factory):
    if not os.environ.get(VARIABLE):
        pytest.skip("it needs a real kubelet: run make test-kubelet")
    with control_plane(tmp_path_factory.mktemp("plane")) as plane, real_node(plane, NODE, [UUID]):
        yield plane


@pytest.fixture(scope="package")
def emulator(plane):
    """The URL at which an agent sees the node's one GPU, and the real processes that hold it."""
    gpu = replace(SMALL_FABRIC.gpus[0], uuid=UUID, attached=NODE)
    with Emulator(replace(SMALL_FABRIC, slots={NODE: 1}, gpus=(gpu,))).serving() as url:
        yield url
