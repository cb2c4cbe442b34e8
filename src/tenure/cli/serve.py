"""`tenure serve`: the engine, live."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from tenure.cli._cluster_options import cluster_from, cluster_options
from tenure.cli._server_options import options_from, server_options
from tenure.cli._shared import host_and_port, json_option
from tenure.cli._state import database_option, needing_ledger, state_option
from tenure.client.settings import DEFAULT_URL


def _pairs(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = {name: value for name, _, value in (each.partition("=") for each in texts) if name and value}
    if len(pairs) < len(texts):
        raise click.BadParameter(f"give {param.metavar}, once for each fabric")
    return pairs


@click.command("serve")
@click.argument("terms", metavar="[TERMS]", type=click.Path(path_type=Path), required=False)
@click.option("--demo", is_flag=True, help="An emulated pool, with made-up tenants at work on it.")
@click.option("--emulate", is_flag=True, help="The GPUs are not real. Jobs still run.")
@state_option
@database_option
@click.option(
    "--listen",
    metavar="HOST:PORT",
    default=DEFAULT_URL.removeprefix("http://"),
    show_default=True,
    callback=host_and_port,
    help="Port 0 takes any free one.",
)
@click.option("--run-as", metavar="USER", help="Who jobs run as, where the server is root. Default: nobody.")
@click.option(
    "--period",
    type=click.Choice(("month", "day", "manual")),
    default="month",
    show_default=True,
    help="When billing periods close, in UTC.",
)
@click.option("--fabric", multiple=True, metavar="NAME=URL", callback=_pairs, help="A fabric's Director.")
@click.option(
    "--fabric-login",
    multiple=True,
    metavar="NAME=FILE",
    callback=_pairs,
    help="A file with its USER:PASSWORD.",
)
@click.option(
    "--fabric-ca", type=click.Path(path_type=Path), metavar="FILE", help="Who signed its certificate."
)
@cluster_options
@click.option("--new-admin-token", is_flag=True, help="Print another, for when none is left.")
@server_options
@json_option
@click.pass_context
def command(ctx: click.Context, /, terms: Path | None, demo: bool, emulate: bool, **values: Any) -> None:
    """Govern this machine's GPUs or a Kubernetes cluster's, and serve the API.

    TERMS is a scenario, a contract, or a folder with a pool and a contract. It is read only for a new ledger;
    after that, use `tenure apply`. Stopping the server stops no job.

    \b
    Examples:
      tenure serve --demo
      tenure serve contract.yaml --state /var/lib/tenure
      tenure serve contract.yaml --kubernetes --observe --kubeconfig ~/.kube/config
      tenure serve --database postgresql://tenure@db/tenure --listen 0.0.0.0:8642 --tls-cert tls.pem
    """
    if demo and terms:
        raise click.UsageError("--demo brings its own terms. For yours on an emulated pool, use --emulate.")
    if demo and (values["fabric"] or values["kubernetes"]):
        raise click.UsageError("--demo brings its own pool and fabric.")
    if strays := values["fabric_login"].keys() - values["fabric"].keys():
        raise click.UsageError(f"--fabric-login names {min(strays)}, and --fabric does not.")
    kept = ctx.get_parameter_source("state") is not ParameterSource.DEFAULT or values["database"] or not demo
    with needing_ledger():
        from tenure.cli._serving import Setup, run

        options = options_from(values)
        setup = Setup(
            terms=terms,
            demo=demo,
            emulated=demo or emulate,
            state=values["state"] if kept else None,
            database=values["database"],
            address=values["listen"],
            run_as=values["run_as"],
            cadence=values["period"],
            fabrics=values["fabric"],
            logins={name: Path(file) for name, file in values["fabric_login"].items()},
            fabric_ca=values["fabric_ca"],
            cluster=cluster_from(ctx, values),
            new_token=values["new_admin_token"],
            as_json=values["as_json"],
        )
        run(setup, options)
