"""What the commands that verify a packet do alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from tenure.cli._shared import print_json

PATH = click.Path(path_type=Path)

keys_option = click.option(
    "--key",
    "key_files",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="The signer's public key, as `tenure key` prints it. Repeat it to trust any of several.",
)


@contextmanager
def exit_unless_verified(as_json: bool) -> Iterator[None]:
    from tenure.evidence.verify import VerificationError
    from tenure.report.verification import failed_document, print_failed

    try:
        yield
    except VerificationError as error:
        if as_json:
            print_json(failed_document(error))
        else:
            print_failed(error)
        raise click.exceptions.Exit(1) from None
