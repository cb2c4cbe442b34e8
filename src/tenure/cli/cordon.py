import click

from tenure.cli._server import Server, answer, request, server_options


@click.command("cordon")
@click.argument("host")
@click.option("--reason", metavar="TEXT", help="Why. It goes in the ledger.")
@click.option("--undo", is_flag=True, help="Open it again.")
@server_options
def command(server: Server, host: str, reason: str | None, undo: bool, as_json: bool) -> None:
    """Close a host to new work. What runs there goes on.

    \b
    Examples:
      tenure cordon node-3 --reason "ECC errors on GPU 5"
      tenure cordon node-3 --undo
    """
    from tenure.client import wire
    from tenure.report import words
    from tenure.report.live import say

    if undo == (reason is not None):
        raise click.UsageError("Give either --reason or --undo.")
    client = server.connect()
    found = client.uncordon(host) if undo else client.cordon(host, request(wire.Cordon, reason=reason))
    said = f"Host {found.name} {'is open to' if found.cordoned is None else 'takes no'} new work."
    if found.held and not undo:
        said += f" Still running there: {words.some(list(dict.fromkeys(found.held.values())))}."
    for risk in () if undo else client.status().at_risk:
        said += f"\nAt risk: {risk.job or f'reservation {risk.reservation}'}: {risk.cause}."
    answer(client, as_json, found, lambda: say(said))
