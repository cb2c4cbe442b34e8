import click

from tenure.cli._server import Server, answer, server_options


@click.command("effects")
@server_options
def command(server: Server, as_json: bool) -> None:
    """Show what is unknown on a fabric, what that stops, and how to settle it.

    \b
    Example:
      tenure effects
    """
    from tenure.report.live_effects import of_fabrics, print_effects

    client = server.connect()
    doubts, lacking = list(client.effects()), of_fabrics(client.status().prerequisites_lacking)
    document = {"effects": doubts, "prerequisites_lacking": lacking}
    answer(client, as_json, document, lambda: print_effects(doubts, lacking))
