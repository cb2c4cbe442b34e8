import click

from tenure.cli._server import Server, answer, request, server_options


@click.command("cordon")
@click.argument("host")
@click.option("--reason", metavar="TEXT", required=True, help="Why. It goes in the ledger.")
@server_options
def command(server: Server, host: str, reason: str, as_json: bool) -> None:
    """Close a host to new work. What runs there goes on.

    \b
    Example:
      tenure cordon node-3 --reason "ECC errors on GPU 5"
    """
    from tenure.client import wire
    from tenure.report import words
    from tenure.report.live import say

    client = server.connect()
    found = client.cordon(host, request(wire.Cordon, reason=reason))
    said = f"Host {found.name} takes no new work."
    if found.held:
        said += f" Still running there: {words.some(list(dict.fromkeys(found.held.values())))}."
    for risk in client.status().at_risk:
        said += f"\nAt risk: {risk.job or f'reservation {risk.reservation}'}: {risk.cause}."
    answer(client, as_json, found, lambda: say(said))
