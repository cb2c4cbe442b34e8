from contextlib import ExitStack, closing

import pytest

from tenure.drivers.kubernetes.api import Api
from tests.servers.control_plane import control_plane
from tests.servers.proxy import proxy_for


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The API server alone. Ann and Bob have no rights."""
    folder = tmp_path_factory.mktemp("server")
    with control_plane(folder, scheduler=False, controllers=None, users=("ann", "bob")) as plane:
        yield plane


@pytest.fixture
def proxy(server):
    with proxy_for(server) as proxy:
        yield proxy


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda *args: stack.enter_context(closing(Api.connect(*args)))


@pytest.fixture
def api(connect, proxy, tmp_path):
    """The administrator's, through the proxy."""
    return connect(proxy.kubeconfig(tmp_path / "proxied", "admin"))


@pytest.fixture
def maps(server):
    """The path of the ConfigMaps of a new namespace."""
    made = server.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "test-"}})
    return f"/api/v1/namespaces/{made['metadata']['name']}/configmaps"
