import click

from tenure.cli._server import Server, answer, server_options


@click.command("effects")
@server_options
def command(server: Server, as_json: bool) -> None:
    """List the fabric's unknown effects, and the GPUs that are quarantined.

    \b
    Example:
      tenure effects
    """
    from tenure.report.live_pool import print_doubts

    client = server.connect()
    doubts = list(client.effects())
    answer(client, as_json, {"effects": doubts}, lambda: print_doubts(doubts))
