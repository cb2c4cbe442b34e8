import pytest

from tests.servers.postgresql import postgresql  # noqa: F401
from tests.service.harness import Desk, serving


@pytest.fixture
def desk(tmp_path):
    with serving(tmp_path) as service:
        yield Desk(service)
