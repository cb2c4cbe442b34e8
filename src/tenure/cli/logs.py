import click

from tenure.cli._following import print_logs
from tenure.cli._server import Server, answer, server_options, tenant_option


@click.command("logs")
@click.argument("job")
@click.option("--follow", "-f", is_flag=True, help="Go on, through any later runs, until the job ends.")
@click.option("--run", type=click.IntRange(1), metavar="N", help="From 1. Default: the last.")
@click.option("--worker", type=click.IntRange(0), metavar="N", default=0, help="From 0. Default: 0.")
@click.option("--raw", is_flag=True, help="Let escape sequences through. They can steer your terminal.")
@tenant_option
@server_options
def command(
    server: Server,
    job: str,
    follow: bool,
    run: int | None,
    worker: int,
    raw: bool,
    tenant: str | None,
    as_json: bool,
) -> None:
    """Print what a job wrote.

    \b
    Examples:
      tenure logs train --follow
      tenure logs train --run 1 --worker 3
    """
    client, name = server.about(job, tenant)
    parts = client.logs(name, run=run, worker=worker, follow=follow)
    if not as_json:
        if not print_logs(parts, raw=raw):
            why = "has written nothing" if client.job(name).runs else "has not started"
            click.echo(f"Job {name} {why}.", err=True)
        return
    texts: dict[int, list[str]] = {}
    for part in parts:
        texts.setdefault(part.run, []).append(part.text)
    runs = [{"run": number, "text": "".join(text)} for number, text in texts.items()]
    answer(client, as_json, {"job": name, "worker": worker, "runs": runs}, lambda: None)
