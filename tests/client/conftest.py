import pytest

from tests.client.served import served_in


@pytest.fixture
def served(tmp_path):
    with served_in(tmp_path) as served:
        yield served
