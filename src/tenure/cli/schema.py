"""`tenure schema`: completion and checking in an editor."""

import json

import click

from tenure.cli._shared import json_option, print_json


@click.command("schema")
@click.argument(
    "part", type=click.Choice(["scenario", "pool", "contract", "jobs", "costs"]), default="scenario"
)
@json_option
def command(part: str, as_json: bool) -> None:
    """Print the JSON Schema of a scenario, a part of one, or a costs file, for editors.

    \b
    Examples:
      tenure schema > scenario.schema.json
      tenure schema contract > contract.schema.json

    \b
    Then begin the YAML file with this line:
      # yaml-language-server: $schema=scenario.schema.json
    """
    from tenure.formats.schema import json_schema

    if as_json:
        print_json(json_schema(part))
    else:
        click.echo(json.dumps(json_schema(part), indent=2))
