from typing import TYPE_CHECKING, Any

import click

from tenure.cli import _asking
from tenure.cli._following import print_logs
from tenure.cli._server import Server, answer, key_option, request, server_options, tenant_option

if TYPE_CHECKING:
    from tenure.client import Client, wire

_SIGNALS = click.Choice(("TERM", "INT", "HUP", "USR1", "USR2"), case_sensitive=False)


@click.command("submit", context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@_asking.job_options
@click.option("--name", help="Unique among all the tenant's jobs. By default one is made.")
@click.option("--service", is_flag=True, help="It runs until it is cancelled, not to an end of its own.")
@click.option(
    "--env", metavar="NAME=VALUE", multiple=True, callback=_asking.pairs, help="For the job. Repeatable."
)
@click.option("--directory", metavar="PATH", help="Where it runs: an absolute path on the server's machine.")
@click.option("--notice-signal", type=_SIGNALS, help="Sent to it when it is given notice.")
@click.option("--wait", is_flag=True, help="Stay until it ends. Exit status 1 unless it ends well.")
@click.option("--follow", "-f", is_flag=True, help="As --wait, printing its first worker's output meanwhile.")
@tenant_option
@key_option
@server_options
def command(
    server: Server,
    tenant: str | None,
    key: str | None,
    service: bool,
    wait: bool,
    follow: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Submit a job to the server.

    The command is run as it is given, by no shell. Exit status 1 if the job is refused.

    \b
    Examples:
      tenure submit --class burst --gpus 1 --follow -- nvidia-smi
      tenure submit --class reserved --workers 2 --gpus 8 --name train --limit 4h -- python train.py
    """
    from tenure.client import wire
    from tenure.report.live_jobs import print_state

    if follow and as_json:
        raise click.UsageError("--follow prints the job's output. With --json, use --wait.")
    submission = request(wire.Submission, **_asking.spelt(asked), kind="service" if service else None)
    client = server.connect(tenant)
    job = client.submit(submission, key=key)
    if (wait or follow) and job.state != "refused":
        job = _ended(client, job, follow=follow)
    answer(client, as_json, job, lambda: print_state(job, stderr=follow), stderr=follow)
    if job.state not in ("waiting", "running", "finished", "accepted"):
        raise click.exceptions.Exit(1)


def _ended(client: "Client", job: "wire.JobSummary", *, follow: bool) -> "wire.JobSummary":
    from tenure.client import ClientError
    from tenure.report.live_jobs import print_state

    print_state(job, stderr=True)
    try:
        if follow:
            print_logs(client.logs(job.name, run=1, follow=True))
        return client.wait(job.name)
    except (KeyboardInterrupt, ClientError):
        click.echo(f"\nJob {job.name} was submitted, and goes on unless you cancel it.", err=True)
        raise
