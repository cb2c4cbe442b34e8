"""Migrations, the tables that they leave, and places that are no ledger."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from tenure.ledger import Ledger, migrations
from tenure.ledger.location import open_database
from tenure.ledger.rows import WHOLE, LedgerUnavailableError
from tenure.ledger.schema import METADATA
from tenure.model.errors import InputError
from tests.ledger.making import on_postgresql, on_sqlite, sql, submission
from tests.servers.postgresql import PASSWORD

OPEN = (
    "import sys; from tenure.ledger import Ledger; Ledger.open(sys.argv[1]); print('alembic' in sys.modules)"
)
FOLDER = Path(migrations.__file__).parent


def refusal(location):
    with pytest.raises(InputError) as raised:
        Ledger.open(location)
    return str(raised.value)


def test_migrations_make_the_tables_that_are_defined(ledger, location):
    with closing(open_database(location)) as database, database.connection() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrations.VERSION.name})
        assert compare_metadata(context, METADATA) == []
    for table in METADATA.tables.values():  # Rows are read and written by position.
        with closing(open_database(location)) as database, database.connection() as connection:
            assert connection.exec_driver_sql(f"SELECT * FROM {table.name}").keys() == table.columns.keys()


def test_the_list_of_revisions_is_complete():
    found = [each.revision for each in ScriptDirectory(FOLDER).walk_revisions()]
    assert tuple(reversed(found)) == migrations.REVISIONS


@pytest.mark.parametrize("table", ["events", "invoice_lines"])
def test_the_record_is_append_only_even_to_an_administrator(ledger, lease, location, table):
    lease.commit(submission(0))
    copy = f"INTO {table} SELECT * FROM {table} WHERE true"
    key = "stream, number" if table == "events" else "id"
    attempts = [
        [f"UPDATE {table} SET body = body"],
        [f"DELETE FROM {table}"],
        [f"INSERT {copy} ON CONFLICT ({key}) DO UPDATE SET body = excluded.body"],
    ]
    if isinstance(location, Path):
        attempts += [[f"REPLACE {copy}"], [f"INSERT OR REPLACE {copy}"]]
    else:
        attempts += [
            [f"TRUNCATE {table}"],
            [f"MERGE INTO {table} USING leader ON true WHEN MATCHED THEN DELETE"],
            ["SET session_replication_role = replica", f"DELETE FROM {table}"],
        ]
    for statements in attempts:
        with pytest.raises((sqlite3.Error, psycopg.Error), match=f"{table} is append-only"):
            sql(location, *statements)
    assert [*ledger.events(WHOLE), *ledger.lines("a", 1)] == [b"event 0", b"line 0"]


def test_replicas_may_start_at_once_and_a_restart_needs_no_alembic(location):
    command = [sys.executable, "-c", OPEN, str(location)]
    replicas = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [replica.wait() for replica in replicas] == [0] * 4
    assert sql(location, "SELECT epoch FROM leader") == [(0,)]
    assert subprocess.check_output(command, text=True) == "False\n"


def test_a_migration_that_fails_leaves_the_ledger_as_it_was(ledger, location, tmp_path, monkeypatch):
    later = shutil.copytree(FOLDER, tmp_path / "100% later")
    (later / "versions" / "9999.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', {migrations.REVISIONS[-1]!r}\n"
        "def upgrade():\n op.execute('DROP TABLE tokens')\n op.execute('nonsense')\n"
    )
    with monkeypatch.context() as release:
        release.setattr(migrations, "__file__", str(later / "__init__.py"))
        release.setattr(migrations, "REVISIONS", (*migrations.REVISIONS, "9999"))
        with pytest.raises(LedgerUnavailableError, match="nonsense"):
            Ledger.open(location)
    assert (ledger.tokens(), ledger.try_to_lead("").epoch) == ([], 1)


def test_a_ledger_from_a_later_release_is_neither_opened_nor_led(ledger, location):
    sql(location, "UPDATE ledger_version SET version_num = '9999'")
    assert "a later release" in refusal(location)
    with pytest.raises(LedgerUnavailableError, match="a later release"):
        ledger.try_to_lead("")


def test_someone_elses_database_is_left_alone(location):
    if isinstance(location, Path):
        location.parent.mkdir()
    sql(location, "CREATE TABLE orders (id integer)")
    assert "holds other tables, such as 'orders'" in refusal(location)


def test_places_where_no_sqlite_ledger_can_be(tmp_path):
    (tmp_path / "notes").write_text("not a database " * 99)
    assert "no SQLite file" in refusal(tmp_path / "notes")
    assert "no plain file" in refusal(tmp_path)
    assert "no ledger can be kept here" in refusal(tmp_path / "notes" / "ledger.db")


def test_a_path_is_never_read_as_a_url(tmp_path, opened):
    path = tmp_path / "a?mode=memory#%41 é" / "ledger.db"
    opened(path).settle("kept", "yes")
    assert sql(path, "SELECT value FROM settings") == [("yes",)]


@on_sqlite
def test_a_copied_file_is_made_private_again(ledger, location, opened):
    ledger.close()
    location.chmod(0o644)
    opened(location).settle("kept", "yes")
    assert {path.stat().st_mode & 0o777 for path in location.parent.iterdir()} == {0o600}


@on_postgresql
def test_either_scheme_will_do_and_the_password_is_never_shown(location, opened):
    shown = location.replace(f":{PASSWORD}", "")
    for url in (location.replace("postgresql:", "postgres:"), f"{shown}?password={PASSWORD}"):
        assert opened(url).description == shown
    with pytest.raises(LedgerUnavailableError, match="password authentication failed") as raised:
        Ledger.open(location.replace(PASSWORD, "mistaken"))
    assert "mistaken" not in str(raised.value)


@on_postgresql
@pytest.mark.parametrize(
    "password", ["x@hunter2", "hunter2/x", "12/hunter2", "hunter2%zz", "hunter2\ud800"], ids=ascii
)
def test_a_url_that_cannot_be_read_is_not_repeated(location, password):
    said = refusal(location.replace(PASSWORD, password))
    assert "percent-encode" in said
    assert "hunter2" not in said


def test_another_kind_of_database_is_refused():
    assert refusal("mysql://me:hunter2@/tenure").startswith("a ledger cannot be kept at a mysql:// URL.")


def test_an_encoding_that_cannot_hold_every_name_is_refused(postgresql):
    assert "LATIN1" in refusal(postgresql.new_database("ENCODING 'LATIN1'"))


@on_postgresql
def test_a_missing_driver_says_how_to_install_it(location, monkeypatch):
    monkeypatch.delitem(sys.modules, "tenure.ledger.postgresql", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "[postgresql]" in refusal(location)
