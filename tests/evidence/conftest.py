import pytest

from tests.evidence.history import write


@pytest.fixture
def packet(tmp_path):
    return write(tmp_path / "evidence.zip")
