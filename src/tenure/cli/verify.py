from pathlib import Path

import click

from tenure.cli._packets import PATH, exit_unless_verified, keys_option, read_keys, verify_with_bar
from tenure.cli._shared import json_option, print_json


@click.command()
@click.argument("path", metavar="PACKET", type=PATH)
@keys_option
@click.option(
    "--since", type=PATH, metavar="OLDER", help="An older packet or signed head, to be only added to."
)
@json_option
def command(path: Path, key_files: tuple[Path, ...], since: Path | None, as_json: bool) -> None:
    """Check a packet's signature, and work out its bills again.

    PACKET is an evidence.zip, or its folder. Needs no network. Exits 1 if the packet does not hold, and 2 if
    it cannot be read. A packet that truly records broken promises verifies.

    \b
    Examples:
      tenure verify out/evidence.zip
      tenure verify february.zip --key operator.pub --since january.zip
    """
    from tenure.evidence.since import read_older
    from tenure.evidence.verify import open_to_verify
    from tenure.report.verification import print_verified, verified_document

    keys = read_keys(key_files)
    older = read_older(since) if since else None
    with exit_unless_verified(as_json), open_to_verify(path) as packet:
        verified = verify_with_bar(packet, keys, since=older)
    if as_json:
        print_json(verified_document(verified))
    else:
        print_verified(verified)
