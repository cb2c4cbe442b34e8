from functools import partial
from pathlib import Path

import click

from tenure.cli._shared import json_option, progress_bar
from tenure.cli._state import database_option, ledger_location, needing_ledger, say_contents, state_option


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@state_option
@database_option
@json_option
def command(path: Path, state: Path, database: str | None, as_json: bool) -> None:
    """Copy the service's ledger to one file, even while it runs.

    The file restores into SQLite or PostgreSQL. It holds jobs' commands and environments, so only you can
    read it. It does not hold signing-key.pem, from the state folder: keep a copy of that yourself.

    \b
    Examples:
      tenure backup monday.backup
      tenure backup monday.backup --database postgresql://tenure@db.example.com/tenure
    """
    with needing_ledger():
        from tenure.ledger.backup import back_up

        contents = back_up(ledger_location(state, database), path, partial(progress_bar, "Backing up"))
    done = f"Wrote {path} from {contents.ledger}"
    # Where the backup itself went down a pipe, nothing may follow it.
    say_contents(done, path, contents, "The signing key is not in it.", as_json, err=not path.is_file())
