import pytest

from tests.drivers.local.leader import Leader


@pytest.fixture
def lead(tmp_path):
    """Makes leaders over one folder, and ends whatever they started."""
    made = []

    def make(*args, **kwargs):
        made.append(Leader(tmp_path / "state" / "runs", *args, **kwargs))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def leader(lead):
    return lead()
