"""`tenure token`: who may call the server."""

from typing import Any

import click

from tenure.cli._server import Server, answer, request, server_options


@click.group("token")
def command() -> None:
    """Create, list and revoke tokens."""


@command.command()
@click.argument("principal")
@click.option(
    "--role", type=click.Choice(("operator", "tenant", "acceptor", "auditor", "host")), required=True
)
@click.option("--tenant", metavar="NAME", help="Needed for a tenant or an acceptor.")
@click.option("--expires-in", metavar="DURATION", help="Default: 90d.")
@server_options
def create(server: Server, as_json: bool, **asked: Any) -> None:
    """Make a token for a person, a program or a host's agent.

    The secret alone goes to standard output, and is never shown again. A host's principal is its name.

    \b
    Examples:
      tenure token create ada --role tenant --tenant research
      (umask 077; tenure token create prometheus --role auditor --expires-in 365d > metrics.token)
    """
    from tenure.client import ClientError, wire
    from tenure.report.live import say, when
    from tenure.report.words import printable

    client = server.connect()
    try:
        made = client.create_token(request(wire.TokenRequest, **asked))
    except ClientError as error:
        if error.outcome_unknown:
            error.add_note("If `tenure token list` shows it, revoke it: its secret is lost.")
        raise

    def show() -> None:
        click.echo(printable(made.secret))
        role = f"{made.role} for {made.tenant}" if made.tenant else made.role
        said = f"Token {made.id} lets {made.principal} act as {role} until {when(made.expires)} UTC."
        say(f"{said} Its secret is not shown again.", stderr=True)

    answer(client, as_json, made, show, stderr=True)


@command.command("list")
@server_options
def list_(server: Server, as_json: bool) -> None:
    """List every token, without its secret.

    \b
    Example:
      tenure token list
    """
    from datetime import UTC, datetime

    from tenure.report.live_pool import print_tokens

    client = server.connect()
    tokens = list(client.tokens())
    answer(client, as_json, {"tokens": tokens}, lambda: print_tokens(tokens, datetime.now(UTC)))


@command.command()
@click.argument("token_id", metavar="ID")
@server_options
def revoke(server: Server, token_id: str, as_json: bool) -> None:
    """Revoke a token, by the id that `tenure token list` shows.

    \b
    Example:
      tenure token revoke 3f9a1c0b7d2e4a68
    """
    from tenure.report.live import say

    client = server.connect()
    token = client.revoke_token(token_id)
    answer(client, as_json, token, lambda: say(f"Token {token.id}, of {token.principal}, is revoked."))
