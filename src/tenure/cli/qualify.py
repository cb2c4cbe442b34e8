import sys
from contextlib import ExitStack
from pathlib import Path

import click

from tenure.cli._server import Server, answer, key_option, request, server_options
from tenure.cli._shared import DURATION
from tenure.model.errors import InputError, Problem


@click.command("qualify")
@click.argument("gpu")
@click.argument("hosts", metavar="HOST HOST", nargs=2)
@click.option("--uuid", metavar="UUID", help="The card's, where nothing else tells which it is.")
@click.option("--valid-for", metavar="DURATION", help="How long the record lasts. Default: 180d.")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Save the record in a new file.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@key_option
@server_options
def command(
    server: Server,
    gpu: str,
    hosts: tuple[str, str],
    uuid: str | None,
    valid_for: str | None,
    out: Path | None,
    yes: bool,
    key: str | None,
    as_json: bool,
) -> None:
    """Test that a GPU can move between two hosts, so that the server may move such GPUs.

    It really moves GPU, from one HOST to the other and back. Cordon both first, and let them empty.
    The record goes to standard output, and into the terms in force. Exit status 1 if it fails.

    \b
    Examples:
      tenure qualify gpu0 batch-1 secure-1
      tenure qualify gpu0 batch-1 secure-1 --valid-for 90d --out fabric.yaml --yes
    """
    from tenure.client import wire
    from tenure.formats.output import staged
    from tenure.report.live_qualification import print_intent, print_outcome, print_progress

    if hosts[0] == hosts[1]:
        raise click.UsageError("Name two different hosts.")
    if valid_for is not None:
        options = {each.name: each for each in click.get_current_context().command.params}
        DURATION.convert(valid_for, options["valid_for"], None)
    if out and out.is_file():
        # It would be natural to name the pool's own file, of which the record is only a part.
        raise InputError(Problem("already exists", "Name a new file: the record is one fabric.", str(out)))
    asked = request(wire.QualificationRequest, gpu=gpu, hosts=list(hosts), uuid=uuid, valid_for=valid_for)
    client = server.connect()
    # The server takes an emulator's word only in an emulated pool, and only an emulator's there.
    emulated = client.whoami().provenance == "emulated"
    with ExitStack() as stack:
        # Staged now, so that a place that cannot be written is found before anything moves.
        draft = out and stack.enter_context(staged(out))
        print_intent(asked)
        if not yes:
            _confirm()
        for found in client.follow_qualification(client.qualify(asked, key=key)):
            if found.state == "running":
                print_progress(found)
        if found.state != "qualified":
            answer(client, as_json, found, lambda: print_outcome(found, None, emulated=emulated), stderr=True)
            raise click.exceptions.Exit(1)
        if draft:
            draft.write_bytes((found.record or "").encode())
    answer(client, as_json, found, lambda: print_outcome(found, out, emulated=emulated), stderr=True)


def _confirm() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError(Problem("there is no terminal to ask at, so nothing was moved", "Pass --yes."))
    if not click.confirm("Move it?", err=True):
        raise InputError(Problem("Nothing was moved."))
