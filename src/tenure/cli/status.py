import click

from tenure.cli._server import Server, answer, server_options


@click.command("status")
@server_options
def command(server: Server, as_json: bool) -> None:
    """Show how the pool stands: promises at risk, prerequisites and hosts.

    \b
    Example:
      tenure status
    """
    from tenure.report.live_pool import print_status

    client = server.connect()
    status, hosts, prerequisites = client.status(), list(client.hosts()), list(client.prerequisites())
    document = {**dict(status), "hosts": hosts, "prerequisites": prerequisites}
    answer(client, as_json, document, lambda: print_status(status, hosts, prerequisites))
