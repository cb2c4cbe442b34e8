import click

from tenure.cli._server import Server, answer, server_options, tenant_option


@click.command("accept")
@click.argument("job")
@click.option("--reject", is_flag=True, help="Reject it instead.")
@tenant_option
@server_options
def command(server: Server, job: str, reject: bool, tenant: str | None, as_json: bool) -> None:
    """Accept or reject a finished job's result, as its class's approver.

    \b
    Examples:
      tenure jobs --state finished
      tenure accept train
    """
    from tenure.report.live_jobs import print_state

    client, name = server.about(job, tenant)
    judged = client.accept(name, reject=reject)
    answer(client, as_json, judged, lambda: print_state(judged))
