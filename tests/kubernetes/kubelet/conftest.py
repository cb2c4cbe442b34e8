"""One control plane and one real node for all these tests. `make test-kubelet` runs them, confined."""

import os

import pytest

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
