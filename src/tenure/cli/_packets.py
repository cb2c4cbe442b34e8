"""What the commands that verify a packet do alike."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tenure.cli._shared import print_json, progress_bar

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    from tenure.evidence.packet import Packet
    from tenure.evidence.verify import Verified
    from tenure.model.events import Event

PATH = click.Path(path_type=Path)

keys_option = click.option(
    "--key",
    "key_files",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="The signer's public key, as `tenure key` prints it. Repeat it to trust any of several.",
)


def read_keys(files: Iterable[Path]) -> "dict[str, Ed25519PublicKey]":
    from tenure.evidence.keys import read_public_key

    return {click.format_filename(file): read_public_key(file) for file in files}


def verify_with_bar(
    packet: "Packet",
    keys: "dict[str, Ed25519PublicKey]",
    label: str = "Verifying",
    on_event: "Callable[[Event], object] | None" = None,
    **options: Any,
) -> "Verified":
    """Any of the `keys` will do, so the result names the one that did."""
    from msgspec.structs import replace

    from tenure.evidence.verify import verify

    with progress_bar(label, packet.manifest.events) as advance:

        def seen(event: "Event") -> None:
            advance(1)
            if on_event:
                on_event(event)

        verified = verify(packet, keys=list(keys.values()), on_event=seen, **options)
    signer = packet.manifest.signer
    return replace(verified, key_file=next((file for file, key in keys.items() if key == signer), None))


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
