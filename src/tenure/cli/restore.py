from functools import partial
from pathlib import Path

import click

from tenure.cli._shared import json_option, progress_bar
from tenure.cli._state import database_option, ledger_location, needing_ledger, say_contents, state_option


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
@state_option
@database_option
@click.option("--new-key", is_flag=True, help="The signing key is lost: let the server make another.")
@json_option
def command(path: Path, state: Path, database: str | None, new_key: bool, as_json: bool) -> None:
    """Fill an empty ledger from a backup.

    A damaged backup is refused, and nothing of it is kept. Stop the old server and its jobs first: runs that
    were live at the backup end as faults, and run again.

    \b
    Examples:
      tenure restore monday.backup --state /var/lib/tenure
      tenure restore monday.backup --database postgresql://tenure@db.example.com/tenure
    """
    with needing_ledger():
        from tenure.ledger.backup import restore

        contents = restore(
            ledger_location(state, database), path, partial(progress_bar, "Restoring"), new_key=new_key
        )
    advice = f"Put the old signing-key.pem in {state} before you run `tenure serve`."
    if new_key:
        advice = "Give tenants the new public key. The heads that they kept will not verify under it."
    say_contents(f"Restored {path} into {contents.ledger}", path, contents, advice, as_json)
