import pytest

from tests.service.rails.site import site_in


@pytest.fixture
def site(tmp_path):
    with site_in(tmp_path) as site:
        yield site
