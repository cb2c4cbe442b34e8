"""A job's output at the terminal, for `logs` and `submit --follow`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from tenure.client import wire


def print_logs(parts: Iterable["wire.Log"], *, raw: bool = False) -> bool:
    """Whether there was any. Remarks go to standard error, so that standard output is the job's alone."""
    from tenure.report.words import printable

    run = None
    for part in parts:
        if part.run != run and part.runs > 1:
            click.secho(f"--- run {part.run} of {part.runs} ---", dim=True, err=True)
        run = part.run
        # Tables need tabs and progress bars need returns, and neither can reach beyond its own line.
        click.echo((part.text if raw else printable(part.text, keep="\t\r")).encode(), nl=False)
    return run is not None
