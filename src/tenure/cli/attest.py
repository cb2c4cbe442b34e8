import click

from tenure.cli._server import Server, answer, request, server_options


@click.command("attest")
@click.argument("name", metavar="PREREQUISITE")
@click.option("--evidence", metavar="TEXT", required=True, help="What shows it. It goes in the ledger.")
@click.option("--failed", is_flag=True, help="It does not hold.")
@server_options
def command(server: Server, name: str, evidence: str, failed: bool, as_json: bool) -> None:
    """Say that a prerequisite holds, or that it has failed.

    `tenure status` lists them, and when each attestation runs out.

    \b
    Examples:
      tenure attest cooling --evidence "Inspected today, ticket 4471"
      tenure attest cooling --failed --evidence "Pump 2 is out"
    """
    from tenure.client import wire
    from tenure.report.live_pool import print_prerequisites

    client = server.connect()
    attestation = request(wire.Attestation, standing="failed" if failed else "holds", evidence=evidence)
    found = client.attest(name, attestation)
    answer(client, as_json, found, lambda: print_prerequisites([found]))
