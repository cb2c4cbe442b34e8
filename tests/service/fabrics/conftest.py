import pytest


@pytest.fixture(autouse=True)
def _short_deadlines(monkeypatch):
    """In this process, an effect is unknown after 6 s and not 30, and the fabric is looked at each second."""
    monkeypatch.setattr("tenure.engine.mover.LOOK_EVERY", 6000)
    monkeypatch.setattr("tenure.service.fabrics.link.LOOK_EVERY_S", 1)
