from contextlib import ExitStack

import pytest

from tests.server.live import TERMS, api_over
from tests.service.harness import serving


@pytest.fixture
def service(tmp_path):
    with serving(tmp_path, TERMS, address="https://first.example") as service:
        yield service


@pytest.fixture
def start(service):
    """Starts a server with the given options."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(api_over(service, **options))


@pytest.fixture
def api(start):
    return start()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One server for a file's tests that leave it as they found it."""
    with serving(tmp_path_factory.mktemp("shared"), TERMS) as service, api_over(service) as api:
        yield api
