"""`tenure ungate`: hand a cluster's GPU pods back to its own scheduler."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tenure.cli._shared import DURATION, json_option, print_json
from tenure.model.errors import InputError, Problem

if TYPE_CHECKING:
    from tenure.drivers.kubernetes.uninstall import Ungated


@click.command("ungate")
@click.option(
    "--kubeconfig",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Default: this pod's service account.",
)
@click.option("--context", metavar="NAME", help="Default: the kubeconfig's current one.")
@click.option(
    "--server-namespace", metavar="NAME", help="First wait a minute at most for servers there to stop."
)
@click.option(
    "--timeout", type=DURATION, default="4m", show_default=True, help="How long to retry what fails."
)
@click.option("--dry-run", is_flag=True, help="Say what would be done.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def command(
    kubeconfig: Path | None,
    context: str | None,
    server_namespace: str | None,
    timeout: int,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Stop governing a cluster: take Tenure's gate off every pod.

    `helm uninstall` runs this. By hand, stop the server first. It deletes Tenure's webhook and the bindings
    of its policy, makes the DRA claims that Tenure had yet to make, ungates each pod, and takes the taint
    tenure/moving off each node. Waiting pods then start under no contract. It exits 1 if any is left.

    \b
    Examples:
      tenure ungate --kubeconfig ~/.kube/config --dry-run
      tenure ungate --kubeconfig ~/.kube/config --context staging --yes
    """
    from tenure.drivers.kubernetes import uninstall
    from tenure.drivers.kubernetes.api import Api, ApiError
    from tenure.model.time import SECOND

    with closing(Api.connect(kubeconfig, context)) as api:
        if not (yes or dry_run):
            click.confirm(f"Stop governing the cluster at {api.address}?", abort=True, err=True)
        try:
            done = uninstall.ungate(
                api, dry_run=dry_run, server_namespace=server_namespace, seconds=timeout / SECOND
            )
        except ApiError as error:
            raise InputError(
                Problem(str(error), "Put that right and run this again: it is safe to repeat.")
            ) from None
    if as_json:
        print_json(done)
    else:
        _say(done)
    if done.left:
        raise click.exceptions.Exit(1)


def _say(done: "Ungated") -> None:
    from tenure.report import words

    steps = (
        ("Deleted", "Would delete", "admission rule", done.deleted),
        ("Made", "Would make", "claim", done.claims),
        ("Ungated", "Would ungate", "pod", done.pods),
        ("Untainted", "Would untaint", "node", done.nodes),
    )
    lines = [
        f"{would if done.dry_run else did} {words.count(len(found), noun)}: {words.some(found)}."
        for did, would, noun, found in steps
        if found
    ]
    lines += [f"Warning: {each}" for each in done.warnings]
    lines += [f"Left: {what}: {why}" for what, why in sorted(done.left.items())]
    if not (done.left or (done.dry_run and lines)):
        lines.append("No pod waits for Tenure.")
    click.echo("\n".join(map(words.printable, lines)))
