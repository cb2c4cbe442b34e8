from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import pytest

from tests.kubernetes import harness
from tests.servers.control_plane import control_plane
from tests.servers.nodes import Kubelets

_NUMBERS = count(1)


@pytest.fixture(scope="package")
def shared_plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        yield plane, harness.install(plane)


@pytest.fixture
def cluster(shared_plane, tmp_path):
    """No nodes, a namespace for each tenant and one for nobody. `govern` starts Tenure."""
    plane, installed = shared_plane
    number = next(_NUMBERS)
    a, b = (plane.namespace(f"{each}{number}", {"tenure/tenant": each}) for each in "ab")
    other = plane.namespace(f"other{number}")
    with ExitStack() as stack:
        stack.callback(_clear, plane, (a, b, other))
        kubelets = stack.enter_context(Kubelets(plane))

        def govern(*arguments, **options):
            return stack.enter_context(harness.governing(installed, tmp_path, *arguments, **options))

        yield SimpleNamespace(plane=plane, kubelets=kubelets, a=a, b=b, other=other, govern=govern)


def _clear(plane, namespaces):
    for each in namespaces:
        for path in (
            "apis/batch/v1/{}/jobs",
            "apis/apps/v1/{}/deployments",
            "apis/apps/v1/{}/replicasets",
            "api/v1/{}/pods",
        ):
            options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
            plane.admin.request("DELETE", "/" + path.format(f"namespaces/{each}"), json=options)
        plane.admin.delete(f"/api/v1/namespaces/{each}")
    for path in ("/api/v1/nodes", "/apis/resource.k8s.io/v1/resourceslices"):
        plane.admin.delete(path)
