from pathlib import Path

import click

from tenure.cli._server import Server, answer, request, server_options


@click.command("apply")
@click.argument("path", metavar="[FILE]", type=click.Path(path_type=Path), required=False)
@click.option("--dry-run", is_flag=True, help="Show the difference and its check, and change nothing.")
@click.option(
    "--agreed",
    metavar="RESERVATION",
    multiple=True,
    help="Its tenant has agreed to end or change it. Repeatable.",
)
@click.option("--revision", type=click.IntRange(0), metavar="N", help="Refuse unless this one is in force.")
@click.option("--show", is_flag=True, help="Print the terms in force instead, as a file to edit and apply.")
@server_options
def command(
    server: Server,
    path: Path | None,
    dry_run: bool,
    agreed: tuple[str, ...],
    revision: int | None,
    show: bool,
    as_json: bool,
) -> None:
    """Change the pool or the contract of a running server.

    FILE is a pool, a contract, or a scenario with both, whose jobs are ignored. Exit status 1 if it is
    refused, as it is where it would break a promise already made.

    \b
    Examples:
      tenure apply --show > terms.yaml
      tenure apply terms.yaml --dry-run
      tenure apply contract.yaml --agreed research-1
    """
    from tenure.client import ClientError, wire
    from tenure.formats.terms import load_terms
    from tenure.formats.writing import contract_yaml, pool_yaml
    from tenure.model.time import to_instant
    from tenure.report.live import say
    from tenure.report.live_terms import print_plan, terms_file

    if show == (path is not None) or (show and (dry_run or agreed or revision is not None)):
        raise click.UsageError("Give either a FILE, or --show alone.")
    client = server.connect()
    terms = client.terms()
    if path is None:
        answer(client, as_json, terms, lambda: click.echo(terms_file(terms).encode(), nl=False), stderr=True)
        return
    pool, contract = load_terms(path, to_instant(terms.start))
    amendment = request(
        wire.Amendment,
        pool=pool and pool_yaml(pool),
        contract=contract and contract_yaml(contract),
        agreed=agreed,
        revision=revision,
        dry_run=dry_run,
    )
    try:
        plan = client.apply(amendment)
    except ClientError as error:
        if error.status != 409:
            raise
        say(f"Refused: {error}", stderr=True)
        raise click.exceptions.Exit(1) from None
    answer(client, as_json, plan, lambda: print_plan(plan, dry_run=dry_run))
    if plan.errors:
        raise click.exceptions.Exit(1)
