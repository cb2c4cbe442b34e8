"""Where the service keeps things: the options that `serve`, `backup` and `restore` share."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tenure.model.errors import InputError, Problem
from tenure.model.extras import needing

if TYPE_CHECKING:
    from tenure.ledger.backup import Contents


def default_state() -> Path:
    named = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (named if named.is_absolute() else Path.home() / ".local" / "state") / "tenure"


state_option = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    envvar="TENURE_STATE",
    show_envvar=True,
    default=default_state,
    help="The service's folder. Default: $XDG_STATE_HOME/tenure, or ~/.local/state/tenure.",
)
database_option = click.option(
    "--database",
    metavar="URL",
    envvar="TENURE_DATABASE",
    show_envvar=True,
    help="The ledger's postgresql:// URL. Default: SQLite, in the state folder.",
)


def ledger_location(state: Path, database: str | None) -> str | Path:
    """What `Ledger.open` takes."""
    if database is None:
        return state / "ledger.db"
    if not database.startswith(("postgresql://", "postgres://")):
        # It is not repeated, since it may hold a password.
        remedy = "Write postgresql://USER@HOST/NAME, or leave it out to use SQLite in the state folder."
        raise InputError(Problem("--database is not a PostgreSQL URL", remedy))
    return database


@contextmanager
def needing_ledger() -> Iterator[None]:
    """Says plainly that the service's packages are not installed, or that the database is out of reach."""
    with needing("serve"):
        from tenure.ledger.rows import LedgerUnavailableError

        try:
            yield
        except LedgerUnavailableError as error:
            raise InputError(Problem(f"the ledger is unavailable: {error}")) from None


def say_contents(
    done: str, backup: Path, contents: "Contents", advice: str, as_json: bool, *, err: bool = False
) -> None:
    from tenure.model.time import format_instant
    from tenure.report import words

    until = None if contents.until is None else format_instant(contents.until)
    if as_json:
        said = json.dumps({"backup": str(backup), **asdict(contents), "until": until})
    else:
        held = [words.count(contents.events, "event"), words.count(contents.jobs, "job")]
        said = words.printable(f"{done}: {', '.join(held)}{f', until {until}' if until else ''}.\n{advice}")
    click.echo(said, err=err)
