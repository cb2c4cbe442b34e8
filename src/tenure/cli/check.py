"""`tenure check`: can this contract be kept on this pool?"""

from pathlib import Path

import click

from tenure.cli._shared import json_option, print_json


@click.command("check")
@click.argument("scenario", type=click.Path(path_type=Path))
@json_option
def command(scenario: Path, as_json: bool) -> None:
    """Check that a contract can be kept on its pool, whatever the tenants submit.

    Exit status 1 if the reservations and maintenance cannot all be laid out, or if the handover is longer
    than a start promise. It also says which classes can never borrow, and how many hosts may fail.

    \b
    Examples:
      tenure check scenario.yaml
      tenure check scenario.yaml --json
    """
    from tenure.api import check, load

    found = check(load(scenario))
    if as_json:
        from msgspec import to_builtins

        print_json({"passed": found.passed, **to_builtins(found)})
    else:
        from tenure.report.answers import print_check

        print_check(found)
    if not found.passed:
        raise click.exceptions.Exit(1)
