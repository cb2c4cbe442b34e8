import click

from tenure.cli._server import Server, answer, server_options, tenant_option


@click.command("cancel")
@click.argument("job")
@click.option("--wait", is_flag=True, help="Stay until it is gone.")
@tenant_option
@server_options
def command(server: Server, job: str, wait: bool, tenant: str | None, as_json: bool) -> None:
    """Cancel a job that waits or runs.

    \b
    Example:
      tenure cancel train --wait
    """
    from tenure.report.live import say
    from tenure.report.live_jobs import print_state

    client, name = server.about(job, tenant)
    left = client.cancel(name)
    if wait:
        left = client.wait(name)
    stopping = left.state == "running"
    answer(
        client, as_json, left, lambda: say(f"Job {name} is being stopped.") if stopping else print_state(left)
    )
