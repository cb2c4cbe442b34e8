import pytest

from tests.drivers.liqid.canned import canned_director


@pytest.fixture
def canned():
    with canned_director() as director:
        yield director
