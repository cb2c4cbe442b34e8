import click

from tenure.cli._server import Server, answer, server_options


@click.command("uncordon")
@click.argument("host")
@server_options
def command(server: Server, host: str, as_json: bool) -> None:
    """Open a cordoned host to new work again.

    \b
    Example:
      tenure uncordon node-3
    """
    from tenure.report.live import say

    client = server.connect()
    found = client.uncordon(host)
    said = f"Host {found.name} {'is open to' if found.cordoned is None else 'takes no'} new work."
    answer(client, as_json, found, lambda: say(said))
