"""A database that is stopped, hung, locked or full is an error that passes."""

import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest

from tenure.ledger import Ledger
from tenure.ledger.rows import WHOLE, Batch, LedgerUnavailableError, Snapshot
from tests.ledger.making import at_once, lead, on_postgresql, on_sqlite, sql, submission, token
from tests.servers.postgresql import PASSWORD


def failure(call):
    with pytest.raises(LedgerUnavailableError) as raised:
        call()
    return str(raised.value)


@on_postgresql
@pytest.mark.parametrize("how", ["stopped", "hung"])
def test_every_call_fails_while_postgresql_is_away_and_works_after(ledger, lease, location, postgresql, how):
    lease.commit(submission(0))
    lease.known(["a/0"], [])
    calls = [
        lambda: lease.commit(Batch(0)),
        lambda: lease.known(["a/0"], []),
        lambda: lease.save_snapshot(Snapshot(1, b"")),
        lambda: ledger.try_to_lead(""),
        lambda: ledger.add_token(token("t")),
        lambda: list(ledger.events(WHOLE)),
        lambda: Ledger.open(location),
        ledger.sizes,
    ]
    with getattr(postgresql, how)():
        said = at_once(failure, calls)
    assert all(each.startswith(ledger.description) and PASSWORD not in each for each in said)
    lead(ledger).commit(submission(1))
    assert list(ledger.events(WHOLE)) == [b"event 0", b"event 1"]


@on_postgresql
def test_a_large_write_to_a_hung_postgresql_fails_too(lease, postgresql):
    with postgresql.hung():
        assert "no answer" in failure(lambda: lease.commit(submission(0, bytes(32 << 20))))


@on_postgresql
@pytest.mark.parametrize(("set_to", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_postgresql_commits_durably_whatever_its_default(location, opened, set_to, used):
    sql(location, f"ALTER DATABASE {location.rpartition('/')[2]} SET synchronous_commit = {set_to}")
    lease = opened(location).try_to_lead("")
    sql(location, "ALTER TABLE events ADD seen text DEFAULT current_setting('synchronous_commit')")
    lease.commit(submission(0))
    assert sql(location, "SELECT seen FROM events") == [(used,)]


@on_sqlite
def test_sqlite_commits_durably(location, lease):
    sql(
        location,
        "CREATE TABLE seen (level)",
        "CREATE TRIGGER see AFTER INSERT ON events "
        "BEGIN INSERT INTO seen SELECT * FROM pragma_synchronous; END",
    )
    lease.commit(submission(0))
    assert sql(location, "SELECT * FROM seen") == [(2,)]  # FULL


@contextmanager
def no_file_over(size):
    """As near to a full disk as needs no privilege."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@on_sqlite
def test_a_full_disk_refuses_writes_until_there_is_room(ledger, lease):
    lease.commit(submission(0))
    large = bytes(20 << 20)
    with no_file_over(16 << 20):
        failure(lambda: lease.commit(submission(1, large)))
        failure(lambda: lease.save_snapshot(Snapshot(1, large)))
        assert (ledger.sizes(), ledger.job("a/1"), list(ledger.snapshots())) == ({WHOLE: 1}, None, [])
    ledger.try_to_lead("").commit(submission(1, large))
    assert list(ledger.events(WHOLE)) == [b"event 0", large]


@on_sqlite
def test_a_file_that_another_program_has_locked_is_not_waited_for_for_ever(ledger, lease, location):
    with closing(sqlite3.connect(location, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "locked" in failure(lambda: lease.commit(submission(0)))
    lease.commit(submission(0))
    assert ledger.sizes() == {WHOLE: 1}


@on_sqlite
@pytest.mark.parametrize("replaced", [False, True])
def test_nothing_is_acknowledged_into_a_file_that_was_removed(ledger, lease, location, replaced):
    lease.commit(submission(0))
    location.unlink()
    if replaced:
        location.touch()
    assert "removed or replaced" in failure(lambda: lease.commit(submission(1)))
    failure(lambda: ledger.try_to_lead(""))
    assert location.exists() == replaced
