"""Bringing a ledger's tables up to this release. Alembic is slow to import, so only a real change does."""

from pathlib import Path
from threading import Lock
from typing import Final

from sqlalchemy import Connection, column, inspect, select, table

from tenure.ledger.database import Database
from tenure.model.errors import InputError, Problem

REVISIONS: Final = ("0001",)
"""Every file in `versions`, oldest first."""
VERSION: Final = table("ledger_version", column("version_num"))

_ALEMBIC: Final = Lock()  # It keeps the migration under way in a global.


def _revision(connection: Connection) -> str | None:
    """None where no ledger has been made."""
    if not inspect(connection).has_table(VERSION.name):
        return None
    found: str | None = connection.scalar(select(VERSION))
    return found


def _refuse_later(found: str | None, database: Database) -> None:
    if found is not None and found not in REVISIONS:
        cause = f"a later release of Tenure wrote this ledger (schema {found!r}; this has {REVISIONS[-1]!r})"
        raise InputError(
            Problem(cause, "Upgrade Tenure. A ledger cannot be taken back.", database.description)
        )


def require_current(database: Database) -> None:
    """For a reader, who must not migrate a ledger from under the release that is serving it."""
    with database.connection() as connection:
        found = _revision(connection)
    _refuse_later(found, database)
    if found is None:
        raise InputError(Problem("there is no ledger here", file=database.description))
    if found != REVISIONS[-1]:
        remedy = "Use that release, or start `tenure serve` once to migrate it."
        raise InputError(
            Problem("an earlier release of Tenure wrote this ledger", remedy, database.description)
        )


def migrate(database: Database) -> None:
    with database.connection() as connection:
        found = _revision(connection)
    _refuse_later(found, database)
    if found == REVISIONS[-1]:
        return

    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _ALEMBIC, database.transaction(alone=True, long=True) as connection:
        found = _revision(connection)  # Another replica may have come first.
        _refuse_later(found, database)
        if found is None and (others := inspect(connection).get_table_names()):
            cause = f"not a ledger: it holds other tables, such as {others[0]!r}"
            raise InputError(Problem(cause, "Give Tenure an empty database or schema.", database.description))
        config.attributes["connection"] = connection
        command.upgrade(config, REVISIONS[-1])
