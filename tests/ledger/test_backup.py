"""`tenure backup` and `tenure restore`."""

import json
import subprocess
import sys
from contextlib import nullcontext
from io import BytesIO
from itertools import count
from pathlib import Path

import pytest

from tenure.ledger import backup_file
from tenure.ledger.backup import TABLES, back_up, restore
from tenure.ledger.rows import WHOLE, Batch, EventRow, JobChange, LineRow, ReplyRow, Snapshot
from tenure.ledger.schema import METADATA
from tenure.model.errors import InputError
from tests.ledger.making import job, on_postgresql, on_sqlite, sql, submission, token
from tests.released.fixtures import FORMAT_1
from tests.servers.postgresql import PASSWORD

GOLDEN = FORMAT_1 / "rows.backup"  # It holds what `fill` writes.
HORIZON = 1_767_225_600_000


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg"))
    monkeypatch.delenv("TENURE_STATE", raising=False)
    monkeypatch.delenv("TENURE_DATABASE", raising=False)


def where(location):
    return ["--state", location.parent] if isinstance(location, Path) else ["--database", location]


def fill(ledger):
    lease = ledger.try_to_lead("http://old")
    lease.commit(submission(0))
    lease.commit(submission(1, bytes(range(256))))
    changes = [JobChange("a/0", "done", b"summary", b"story")]
    lease.commit(
        Batch(HORIZON, [EventRow("é", 0, None, b"")], [], changes, [LineRow("a", 1, b"a last line")])
    )
    lease.save_snapshot(Snapshot(2, b"state"))
    ledger.add_token(token("t")._replace(tenant="a", revoked=5))
    ledger.settle("origin", "here")
    ledger.settle("runs", "that machine's")


def assert_filled(ledger):
    assert (ledger.leadership(), ledger.sizes()) == ((1, None, HORIZON), {WHOLE: 2, "é": 1})
    assert list(ledger.events(WHOLE)) == [b"event 0", bytes(range(256))]
    assert ledger.job_events(WHOLE, "a/0") == submission(0).events
    assert ledger.job("a/0") == job("a/0")._replace(state="done", record=b"story")
    assert ledger.job("a/1") == job("a/1", submitted=1)
    assert ledger.tokens() == [token("t")._replace(tenant="a", revoked=5)]
    assert (ledger.setting("origin"), ledger.setting("runs"), list(ledger.snapshots())) == ("here", None, [])
    lease = ledger.try_to_lead("http://new")
    assert (lease.epoch, lease.horizon) == (2, HORIZON)
    assert lease.known([], ["key 1"])[1] == {"key 1": ReplyRow("key 1", "print", 1, b"reply")}
    lease.commit(submission(2))
    assert list(ledger.lines("a", 1)) == [b"line 0", b"line 1", b"a last line", b"line 2"]


@pytest.mark.parametrize("onto", ["sqlite", "postgresql"])
def test_a_ledger_in_use_is_restored_into_either_database(
    ledger, location, onto, opened, tenure, tmp_path, request
):
    fill(ledger)
    file, new = tmp_path / "monday", tmp_path / "new" / "ledger.db"
    if onto == "postgresql":
        new = request.getfixturevalue("postgresql").new_database()
    wrote, read = tenure("backup", file, *where(location)), tenure("restore", file, *where(new), "--json")
    assert "2 events, 2 jobs, until 2026-01-01T00:00:00Z" in wrote.output
    assert PASSWORD not in wrote.output + read.output
    restored = opened(new)
    told = {"events": 2, "jobs": 2, "until": "2026-01-01T00:00:00Z"}
    assert json.loads(read.stdout) == {"backup": str(file), "ledger": restored.description, **told}
    assert_filled(restored)


def test_the_first_releases_backup_is_still_read(location, opened):
    restore(location, GOLDEN)
    assert_filled(opened(location))


def test_a_backup_holds_every_table_but_the_disposable_one():
    assert set(METADATA.tables) - {table.name for table in TABLES.values()} == {"leader", "snapshots"}


def test_a_backup_is_of_one_moment_while_commits_go_on(lease, location, opened, tmp_path):
    numbers = count()
    lease.commit(submission(next(numbers)))
    back_up(
        location, tmp_path / "b", lambda _: nullcontext(lambda _: lease.commit(submission(next(numbers))))
    )
    restore(tmp_path / "ledger.db", tmp_path / "b")
    restored = opened(tmp_path / "ledger.db")
    assert next(numbers) > 3
    assert [*restored.events(WHOLE), *restored.lines("a", 1)] == [b"event 0", b"line 0"]
    assert len(restored.jobs(None, [], None, 9)) == 1


def test_many_rows_and_large_ones(lease, location, opened, tmp_path):
    bodies = [bytes(9 << 20), bytes(9 << 20), *(b"%d" % number for number in range(2500))]
    lease.commit(Batch(1, [EventRow(WHOLE, number, None, body) for number, body in enumerate(bodies)]))
    assert back_up(location, tmp_path / "b").events == restore(tmp_path / "db", tmp_path / "b").events == 2502
    assert list(opened(tmp_path / "db").events(WHOLE)) == bodies


def test_any_cut_or_changed_byte_is_noticed():
    whole = GOLDEN.read_bytes()
    cut = [whole[:size] for size in range(len(whole))]
    changed = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in (*cut, *changed, whole + b"\n"):
        with pytest.raises(InputError, match=r"damaged|not a backup"):
            list(backup_file.Reader(BytesIO(damaged), "b").chunks())


def test_a_damaged_backup_leaves_nothing_half_restored(location, opened, tenure, tmp_path):
    (tmp_path / "b").write_bytes(GOLDEN.read_bytes()[:-1])
    result = tenure("restore", tmp_path / "b", *where(location))
    assert (result.exit_code, "cut short" in result.output) == (2, True)
    ledger = opened(location)
    assert (ledger.sizes(), ledger.tokens(), ledger.leadership().epoch) == ({}, [], 0)
    assert tenure("restore", GOLDEN, *where(location)).exit_code == 0


@pytest.mark.parametrize("use", [lambda it: it.try_to_lead(""), lambda it: it.add_token(token("mine"))])
def test_only_an_empty_ledger_is_restored_into(ledger, location, tenure, use):
    use(ledger)
    result = tenure("restore", GOLDEN, *where(location))
    assert (result.exit_code, "not empty" in result.output) == (2, True)
    assert (ledger.sizes(), ledger.leadership().horizon) == ({}, 0)


@on_postgresql
def test_nobody_leads_during_a_restore(ledger, location):
    leases = []
    restore(location, GOLDEN, lambda _: nullcontext(lambda _: leases.append(ledger.try_to_lead(""))))
    assert set(leases) == {None}
    assert_filled(ledger)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "not a backup"), (b"tenure-backup 2\n", "a later release"), (None, "No such file")],
)
def test_what_is_no_backup_makes_no_ledger(tenure, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "b").write_bytes(content)
    result = tenure("restore", tmp_path / "b")
    assert (result.exit_code, cause in result.output, (tmp_path / "xdg").exists()) == (2, True, False)


def test_a_backup_of_no_ledger_is_an_error_and_makes_none(location, tenure, tmp_path):
    result = tenure("backup", tmp_path / "b", *where(location))
    assert (result.exit_code, "no ledger here" in result.output, list(tmp_path.iterdir())) == (2, True, [])


@on_sqlite
def test_a_backup_is_private_and_replaces_only_one_of_its_own_ledger(
    lease, location, opened, tenure, tmp_path
):
    file, other = tmp_path / "b", tmp_path / "other" / "ledger.db"
    lease.commit(submission(0))
    back_up(location, file)
    file.chmod(0o644)
    lease.commit(submission(1))
    assert json.loads(tenure("backup", file, *where(location), "--json").stdout)["events"] == 2
    assert file.stat().st_mode & 0o777 == 0o600
    kept = file.read_bytes()
    opened(other).try_to_lead("").commit(submission(0, b"another opening"))
    assert "a backup of another ledger" in tenure("backup", file, *where(other)).output
    assert "is not a backup" in tenure("backup", location, *where(location)).output
    assert (file.read_bytes(), sql(location, "SELECT epoch FROM leader")) == (kept, [(1,)])


@on_postgresql
def test_a_backup_that_fails_leaves_the_last_one(ledger, location, postgresql, tenure, tmp_path):
    assert back_up(location, tmp_path / "b").until is None
    last = (tmp_path / "b").read_bytes()
    sql(location, "DROP TABLE invoice_lines")
    result = tenure("backup", tmp_path / "b", *where(location))
    assert (result.exit_code, "unavailable" in result.output) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [last]


@on_sqlite
def test_a_backup_can_go_through_a_pipe(ledger, location, opened, tmp_path):
    fill(ledger)
    tenure = Path(sys.executable).with_name("tenure")
    piped = subprocess.check_output([tenure, "backup", "/dev/stdout", *where(location)])
    subprocess.run([tenure, "restore", "/dev/stdin", "--state", tmp_path], input=piped, check=True)
    assert_filled(opened(tmp_path / "ledger.db"))


def test_the_ledger_is_found_by_default_or_from_the_environment(tenure, tmp_path, monkeypatch):
    assert str(tmp_path / "xdg" / "tenure" / "ledger.db") in tenure("restore", GOLDEN).output
    monkeypatch.setenv("TENURE_STATE", str(tmp_path / "named"))
    assert str(tmp_path / "named" / "ledger.db") in tenure("restore", GOLDEN).output
    monkeypatch.setenv("TENURE_DATABASE", "password=hunter2")
    said = tenure("restore", GOLDEN).output
    assert ("not a PostgreSQL URL" in said, "hunter2" in said) == (True, False)


def test_missing_packages_are_named(tenure, monkeypatch):
    monkeypatch.delitem(sys.modules, "tenure.ledger.backup")
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    assert "[serve]" in tenure("restore", GOLDEN).output
