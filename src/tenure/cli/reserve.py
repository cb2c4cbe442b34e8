import sys
from typing import TYPE_CHECKING, Any

import click

from tenure.cli import _asking
from tenure.cli._server import Server, answer, key_option, server_options, tenant_option

if TYPE_CHECKING:
    from tenure.client import Client, wire


@click.command("reserve")
@_asking.needs(required=False)
@_asking.window_options
@click.option("--name", help="By default one is made.")
@click.option("--yes", "-y", is_flag=True, help="At a terminal, reserve without asking.")
@tenant_option
@key_option
@server_options
def command(
    server: Server, tenant: str | None, key: str | None, yes: bool, as_json: bool, **asked: Any
) -> None:
    """List reservations, or make one.

    A reservation is billed whether or not it is used. Offsets count from now, and a timestamp with no zone is
    in UTC. Exit status 1 if it is not offered.

    \b
    Examples:
      tenure reserve
      tenure reserve --class reserved --gpus 8 --blocks 2 --from 2h --until 6h
      tenure reserve --class reserved --gpus 8 --from 2027-03-01T09:00Z --until 2027-03-08T09:00Z
    """
    from tenure.report.live_terms import print_reservations

    client = server.connect(tenant)
    if not any(asked.values()):
        held = list(client.reservations())
        answer(
            client,
            as_json,
            {"reservations": held},
            lambda: print_reservations(held, of_all=not client.tenant),
        )
    elif asked["service_class"] and asked["gpus"]:
        ask_first = not yes and not as_json and sys.stdin.isatty()
        _reserve(client, _asking.reservation_request(asked), key, ask_first=ask_first, as_json=as_json)
    else:
        raise click.UsageError("To make a reservation, give both --class and --gpus.")


def _reserve(
    client: "Client", wanted: "wire.ReservationRequest", key: str | None, *, ask_first: bool, as_json: bool
) -> None:
    from tenure.client import ClientError
    from tenure.report.live import say
    from tenure.report.live_terms import print_live_quote, print_reserved

    # A repeat would be quoted beside what its first try made, so under a key only reserving can tell.
    quote, made = None if key else client.quote_reservation(wanted), None
    if quote and not as_json:
        print_live_quote(quote, for_job=False)
    if not quote or quote.offered:
        if quote and ask_first:
            click.confirm("Reserve it?", abort=True)
        try:
            made = client.reserve(wanted, key=key)
        except ClientError as error:
            if error.code != "not_offered":
                raise
            say(f"Not reserved: {error}", stderr=True)
    answer(
        client,
        as_json,
        {"quote": quote, "reservation": made},
        lambda: print_reserved(made) if made else None,
    )
    if not made:
        raise click.exceptions.Exit(1)
