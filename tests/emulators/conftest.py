from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure.emulators.liqid import Emulator
from tests.emulators.careless import FABRIC, Careless


@pytest.fixture
def emulator(request):
    return Emulator(getattr(request, "param", FABRIC))


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@pytest.fixture
def client(emulator, background):
    """It ends before `background` does, which frees any call that a failed test left waiting."""
    with emulator.serving() as url:
        careless = Careless(url)
        yield careless
    careless.http.close()
