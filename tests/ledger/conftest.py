from contextlib import ExitStack, closing

import pytest

from tenure.ledger import Ledger
from tests.servers.postgresql import postgresql  # noqa: F401


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where no ledger is yet."""
    if request.param == "sqlite":
        return tmp_path / "state" / "ledger.db"
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def opened():
    """Opens ledgers, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda location: stack.enter_context(closing(Ledger.open(location)))


@pytest.fixture
def ledger(location, opened):
    return opened(location)


@pytest.fixture
def lease(ledger):
    return ledger.try_to_lead("http://first")
