"""Snapshots, and ledgers that are not this server's to lead."""

from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tenure.drivers.local import LocalDriver
from tenure.drivers.nvml import EmulatedGpus
from tenure.evidence.keys import signing_key
from tenure.ledger import Ledger
from tenure.model.errors import InputError
from tenure.model.events import Provenance
from tenure.service import snapshots
from tenure.service.service import Service
from tests.servers.process import wait_for
from tests.service.harness import OPERATOR, TERMS, Desk, loop, serving


@pytest.fixture
def used(tmp_path, monkeypatch):
    """A stopped server's folder, with a snapshot, a closed period, and a job that waits for its verdict."""
    monkeypatch.setattr("tenure.service.upkeep._SNAPSHOT_EVERY", 10)
    with serving(tmp_path) as service:
        desk = Desk(service)
        for name, service_class, state in (("one", "burst", "accepted"), ("two", "reviewed", "finished")):
            desk.run("b", name, service_class, loop(1))
            desk.until("b", name, state)
            desk.close_period(OPERATOR)
        assert wait_for(lambda: list(service.ledger.snapshots()))
    return tmp_path


def answers(folder):
    with serving(folder) as service:
        desk = Desk(service)
        return desk.job("b", "one"), desk.job("b", "two"), desk.invoice("b", 2), desk.invoice("b", None).lines


def test_a_snapshot_is_used_only_by_the_code_and_key_that_made_it_and_changes_no_answer(used, monkeypatch):
    key = signing_key(used / "state/signing-key.pem")
    with closing(Ledger.open(used / "state/ledger.db")) as ledger:
        assert snapshots.Snapshots(key).newest(ledger).size >= 10
        assert snapshots.Snapshots(Ed25519PrivateKey.generate()).newest(ledger).size == 0
        from_a_snapshot = answers(used)
        monkeypatch.setattr(snapshots, "_code", lambda: b"a later release")
        assert snapshots.Snapshots(key).newest(ledger).size == 0
    assert answers(used) == from_a_snapshot


def test_a_ledger_is_refused_with_another_key_other_runs_or_another_kind_of_pool(used):
    key, driver = (
        signing_key(used / "state/signing-key.pem"),
        LocalDriver(used / "state/runs", EmulatedGpus()),
    )
    with closing(Ledger.open(used / "state/ledger.db")) as ledger:
        with pytest.raises(InputError, match="another key"):
            Service(ledger, driver, Ed25519PrivateKey.generate())
        with pytest.raises(InputError, match="runs are elsewhere"):
            Service(ledger, LocalDriver(used / "elsewhere", EmulatedGpus()), key)
        driver.provenance = Provenance.MEASURED
        with pytest.raises(InputError, match="is emulated"):
            Service(ledger, driver, key)


def test_a_ledger_does_not_open_on_terms_that_cannot_be_kept(tmp_path):
    with (
        pytest.raises(InputError, match="is short of 1"),
        serving(tmp_path, TERMS.replace("class: reserved, gpus", "class: reserved, blocks: 3, gpus")),
    ):
        pass
