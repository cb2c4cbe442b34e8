"""`tenure token`: who may call the server."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tenure.cli._server import Server, answer, request, server_options

if TYPE_CHECKING:
    from tenure.client import wire

_FILE = click.Path(path_type=Path)


def _rails(path: Path) -> "wire.Rails":
    from msgspec.structs import asdict

    from tenure.client import wire
    from tenure.formats.rails import load_rails

    return request(wire.Rails, **asdict(load_rails(path)))


@click.group("token")
def command() -> None:
    """Create, list and revoke tokens, and set a model's rails.

    \b
    Examples:
      tenure token create ada --role tenant --tenant research
      tenure token list
    """


@command.command()
@click.argument("principal")
@click.option(
    "--role",
    type=click.Choice(("operator", "tenant", "acceptor", "auditor", "host", "model")),
    required=True,
    help="What it may do.",
)
@click.option("--tenant", metavar="NAME", help="Needed for a tenant or an acceptor.")
@click.option("--valid-for", metavar="DURATION", help="Default: 90d.")
@click.option("--rails", type=_FILE, metavar="FILE", help="Needed for a model: what it may do, as YAML.")
@server_options
def create(server: Server, rails: Path | None, as_json: bool, **asked: Any) -> None:
    """Create a token for a person, a program, a host or a model.

    The secret alone goes to standard output, and is never shown again. A host's principal is its name.
    A model has one token: creating another replaces that and its rails, and what it has used stays counted.

    \b
    Examples:
      tenure token create ada --role tenant --tenant research
      tenure token create planner --role model --rails rails.yaml --valid-for 30d
      (umask 077; tenure token create prometheus --role auditor --valid-for 365d > metrics.token)
    """
    from tenure.client import ClientError, wire
    from tenure.report.live import say, when
    from tenure.report.words import printable

    if (asked["role"] == "model") != (rails is not None):
        raise click.UsageError("--role model and --rails FILE go together.")
    wanted = request(wire.TokenRequest, **asked, rails=_rails(rails) if rails else None)
    client = server.connect()
    try:
        made = client.create_token(wanted)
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

    A model is revoked with its token: its proposals are void, its waiting jobs are cancelled, and its running
    ones follow their classes' dispositions.

    \b
    Example:
      tenure token revoke 3f9a1c0b7d2e4a68
    """
    from tenure.report.live import say

    client = server.connect()
    token = client.revoke_token(token_id)
    answer(client, as_json, token, lambda: say(f"Token {token.id}, of {token.principal}, is revoked."))


@command.command("rails")
@click.argument("model", required=False)
@click.option("--set", "path", type=_FILE, metavar="FILE", help="Replace the model's rails with these.")
@server_options
def rails_(server: Server, model: str | None, path: Path | None, as_json: bool) -> None:
    """List models, show one's rails and refusals, or change its rails.

    \b
    Examples:
      tenure token rails
      tenure token rails planner
      tenure token rails planner --set rails.yaml
    """
    from tenure.formats.spelling import quoted, suggestion
    from tenure.model.rails import model_name
    from tenure.report.live_rails import print_model, print_models

    if path and model is None:
        raise click.UsageError("Name the model whose rails are to be set.")
    wanted, client = _rails(path) if path else None, server.connect()
    if model is None:
        models = list(client.models())
        answer(client, as_json, {"models": models}, lambda: print_models(models))
        return
    name = model_name(model)
    known = {name: client.set_rails(name, wanted)} if wanted else {x.name: x for x in client.models()}
    if name not in known:
        raise click.BadParameter(f"there is no {quoted(name)}. {suggestion(name, known)}", param_hint="MODEL")
    answer(client, as_json, known[name], lambda: print_model(known[name]))
