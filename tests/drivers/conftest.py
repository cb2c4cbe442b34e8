import pynvml
import pytest

from tenure.drivers import health
from tests.drivers.nvml_library import Device, Library


@pytest.fixture
def nvml(monkeypatch):
    library = Library()
    library.cards = [Device("GPU-a"), Device("GPU-b")]
    monkeypatch.setattr(pynvml, "_LoadNvmlLibrary", lambda: None)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", library.call)
    monkeypatch.setattr(health, "EVERY", 10)
    yield library
    library.answers.set()
