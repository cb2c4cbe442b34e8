"""One leader at a time, whatever becomes of the last."""

import os
import random
import signal
import time

import pytest

from tenure.ledger import postgresql as postgresql_ledger
from tenure.ledger.rows import WHOLE, Batch, DeposedError, JobChange, LedgerUnavailableError, Snapshot
from tests.ledger.leader import leader
from tests.ledger.making import at_once, lead, on_postgresql, on_sqlite, sql, submission

DROP_SESSIONS = """SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()"""


@pytest.fixture
def silence(monkeypatch):
    """Sets how long a standby in this process waits for a heartbeat."""
    return lambda seconds: monkeypatch.setattr(postgresql_ledger, "SILENCE_SECONDS", seconds)


def test_a_standby_leads_as_soon_as_the_leader_lets_go(lease, location, opened):
    standby = opened(location)
    lease.commit(Batch(41))
    assert standby.try_to_lead("http://second") is None
    lease.release()
    lease.release()
    second = standby.try_to_lead("http://second")
    assert (second.epoch, second.horizon, standby.leadership()) == (2, 41, (2, "http://second", 41))


def test_a_released_lease_stores_nothing_and_its_process_can_lead_again(ledger, lease):
    assert ledger.try_to_lead("http://first") is None
    lease.release()
    with pytest.raises(DeposedError):
        lease.commit(submission(0))
    ledger.try_to_lead("http://first").commit(submission(0))
    assert (ledger.leadership().epoch, ledger.sizes()) == (2, {WHOLE: 1})


def test_standbys_that_race_give_one_leader(location, opened):
    standbys = [opened(location) for _ in range(4)]
    for epoch in range(1, 6):
        (won,) = filter(None, at_once(lambda standby: standby.try_to_lead(""), standbys))
        assert won.epoch == epoch
        won.release()


@pytest.mark.parametrize("change", ["epoch = epoch + 1", "nonce = 7"], ids=["later", "same after a restore"])
def test_every_write_is_fenced(ledger, lease, location, change):
    lease.commit(submission(0))
    sql(location, f"UPDATE leader SET {change}")
    batch = submission(1)
    batch.changes.append(JobChange("a/0", "done", b"", None))
    for write, what in [
        (lease.commit, batch),
        (lease.save_snapshot, Snapshot(1, b"")),
        (lease.forget_replies, 9),
    ]:
        with pytest.raises(DeposedError):
            write(what)
    assert (ledger.sizes(), ledger.leadership().horizon, list(ledger.snapshots())) == ({WHOLE: 1}, 0, [])
    assert (ledger.job("a/0").state, list(ledger.lines("a", 1))) == ("waiting", [b"line 0"])
    names, replies = lease.known(["a/0", "a/1"], ["key 0", "key 1"])
    assert (names, set(replies)) == ({"a/0"}, {"key 0"})


def test_a_killed_leader_is_replaced_unwaited_for_and_loses_nothing_acknowledged(ledger, location, silence):
    silence(3600)
    for _ in range(3):
        with leader(location) as process:
            first = process.stdout.readline()
            assert ledger.try_to_lead("") is None
            time.sleep(random.random() / 10)
            process.kill()
            acknowledged = int([first, *process.stdout][-1]) + 1
        lead(ledger).release()
        stored = len(list(ledger.events(WHOLE)))
        assert stored in (acknowledged, acknowledged + 1)
        assert stored == len(ledger.jobs(None, [], None, 9999)) == len(list(ledger.lines("a", 1)))


@on_sqlite
def test_a_paused_leader_keeps_its_sqlite_file(ledger, location, silence):
    silence(0)
    with leader(location, "between commits") as process:
        os.waitpid(process.pid, os.WUNTRACED)
        assert ledger.try_to_lead("") is None
        process.send_signal(signal.SIGCONT)
        assert [process.stdout.readline(), process.stdout.readline()] == ["0\n", "1\n"]


@on_postgresql
@pytest.mark.parametrize("when", ["between commits", "in a transaction", "in a statement"])
def test_a_paused_leader_is_replaced_and_stores_nothing_when_it_wakes(ledger, location, when, silence):
    silence(1)
    with leader(location, when) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        lease = lead(ledger)
        process.send_signal(signal.SIGCONT)
        assert process.stdout.read().split() == ["0", "deposed"]
    lease.commit(submission(1, b"epoch 2"))
    assert (list(ledger.events(WHOLE)), list(ledger.snapshots())) == ([b"epoch 1", b"epoch 2"], [])


@on_postgresql
def test_silence_is_six_seconds_without_a_beat_on_the_standbys_clock(lease, location, opened, monkeypatch):
    standby = opened(location)

    def leads_at(now):
        monkeypatch.setattr(postgresql_ledger, "monotonic", lambda: now)
        return bool(standby.try_to_lead(""))

    for now in (100, 200, 300):
        lease.commit(Batch(0))
        assert not leads_at(now)
    assert [leads_at(305.9), leads_at(306)] == [False, True]
    with pytest.raises(DeposedError):
        lease.commit(Batch(0))


@on_postgresql
def test_a_lease_outlives_its_connection_if_nobody_took_over(ledger, lease, location, opened):
    sql(location, DROP_SESSIONS)
    with pytest.raises(LedgerUnavailableError):
        lease.commit(submission(0))
    lease.commit(submission(0))
    assert opened(location).try_to_lead("") is None


@on_postgresql
def test_a_process_that_lost_its_connection_leads_again(ledger, lease, location, silence):
    silence(3600)
    sql(location, DROP_SESSIONS)
    lead(ledger).commit(submission(0))
    with pytest.raises(DeposedError):
        lease.commit(submission(1))
    assert (ledger.leadership().epoch, ledger.sizes()) == (2, {WHOLE: 1})


@on_postgresql
def test_a_commit_that_was_overtaken_by_a_later_one_is_not_stored(ledger, lease, location):
    sql(location, "UPDATE leader SET beat = 2")
    with pytest.raises(DeposedError):
        lease.commit(submission(0))
    assert ledger.sizes() == {}
