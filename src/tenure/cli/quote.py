"""`tenure quote`: what a job or a reservation would get, before committing."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tenure.cli import _asking
from tenure.cli._server import Server, answer, request, server_options
from tenure.cli._shared import DURATION, Parsed, print_json

if TYPE_CHECKING:
    from tenure.client import Client, wire
    from tenure.model.answers import Quote
    from tenure.model.scenario import Scenario

_EARLY = "before the scenario's start"

_scenario = click.argument("path", metavar="[SCENARIO]", type=click.Path(path_type=Path), required=False)
_tenant = click.option("--tenant", metavar="NAME", help="Needed with a SCENARIO. Default: the token's own.")


@click.group("quote")
def command() -> None:
    """Quote a job or a new reservation: start, connectivity, interruption and cost.

    It asks a SCENARIO if one is named, and else the server. Exit status 1 if it is not offered.
    """


@command.command()
@_scenario
@_tenant
@_asking.job_options
@click.option(
    "--runtime",
    type=DURATION,
    callback=_asking.positive,
    help="How long you expect it to take. It bears on the cost alone.",
)
@click.option("--at", metavar="TIME", help="When it is submitted to the SCENARIO; by default, at its start.")
@server_options
def job(
    server: Server, path: Path | None, tenant: str | None, at: str | None, as_json: bool, **asked: Any
) -> None:
    """A job, on the server now or in a scenario at some time.

    \b
    Examples:
      tenure quote job --class burst --gpus 8 --limit 4h
      tenure quote job scenario.yaml --tenant lab --class burst --workers 2 --gpus 8 --limit 4h --at 90m
    """
    if (scenario := _scenario_of(server, path, tenant)) is None:
        from tenure.client import wire

        if at is not None:
            raise click.UsageError("--at needs a SCENARIO: a server quotes for now.")
        client = server.connect(tenant)
        quote = client.quote_job(request(wire.JobQuoteRequest, **_asking.spelt(asked)))
        _show_live(client, quote, as_json, for_job=True)
        return
    from tenure.model.job import Job
    from tenure.rehearsal.quote_job import quote_job

    spec = Job(
        name=_unused("quoted", {each.job.name for each in scenario.jobs}),
        workers=(asked["gpus"],) * asked["workers"],
        millicpus=asked["cpus"] or 0,
        memory_bytes=asked["memory"] or 0,
        priority=asked["priority"],
        limit=asked["limit"],
        **_needs(scenario, tenant, asked),
    )
    submitted = _asking.instant(at or "0s", scenario.start, "--at", _EARLY)
    _show(quote_job(scenario, spec, submitted, asked["runtime"]), as_json, for_job=True)


@command.command()
@_scenario
@_tenant
@_asking.needs()
@_asking.window_options
@server_options
def reservation(server: Server, path: Path | None, tenant: str | None, as_json: bool, **asked: Any) -> None:
    """A new reservation, beside all that the contract has already.

    Offsets count from now, or from the scenario's start.

    \b
    Examples:
      tenure quote reservation --class reserved --gpus 8 --from 2h --until 6h
      tenure quote reservation scenario.yaml --tenant lab --class reserved --gpus 8 --from 2h --until 6h
    """
    if (scenario := _scenario_of(server, path, tenant)) is None:
        client = server.connect(tenant)
        quote = client.quote_reservation(_asking.reservation_request(asked))
        _show_live(client, quote, as_json, for_job=False)
        return
    from tenure.model.contract import Reservation
    from tenure.rehearsal.quote_reservation import quote_reservation

    opens, closes = _asking.window(asked, scenario.start, _EARLY)
    wanted = Reservation(
        name=_unused("quoted", {each.name for each in scenario.contract.reservations}),
        blocks=asked["blocks"] or 1,
        gpus=asked["gpus"],
        opens=opens,
        closes=closes,
        **_needs(scenario, tenant, asked),
    )
    _show(quote_reservation(scenario, wanted), as_json, for_job=False)


def _scenario_of(server: Server, path: Path | None, tenant: str | None) -> "Scenario | None":
    """None where the server is meant."""
    if server.is_meant(path):
        return None
    if path is None:
        raise click.UsageError("Name a SCENARIO, or a server by --url, TENURE_URL or TENURE_TOKEN.")
    if tenant is None:
        raise click.UsageError("Missing option '--tenant'.")
    from tenure.api import load

    return load(path)


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}-again", taken) if name in taken else name


def _needs(scenario: "Scenario", tenant: str | None, asked: dict[str, Any]) -> dict[str, Any]:
    from tenure.formats.mig import parse_profile

    contract = scenario.contract
    for option, name, known in (
        ("--tenant", tenant, list(contract.tenants)),
        ("--class", asked["service_class"], list(contract.classes)),
        ("--data", asked["data"], list(contract.data)),
    ):
        if name is not None and name not in known:
            raise click.BadParameter(
                f"the contract has no {name!r}; it has {', '.join(known[:12]) or 'none'}", param_hint=option
            )
    named = {key: asked[key] for key in ("service_class", "model", "data", "require")}
    profile = asked["slice"] and Parsed.read(lambda: parse_profile(asked["slice"]), "--slice")
    return {**named, "tenant": tenant, "slice": profile}


def _show(quote: "Quote", as_json: bool, *, for_job: bool) -> None:
    if as_json:
        from tenure.report.answers_json import quote_document

        print_json(quote_document(quote))
    else:
        from tenure.report.answers import print_quote

        print_quote(quote, for_job=for_job)
    if not quote.offered:
        raise click.exceptions.Exit(1)


def _show_live(client: "Client", quote: "wire.Quote", as_json: bool, *, for_job: bool) -> None:
    from tenure.report.live_terms import print_live_quote

    answer(client, as_json, quote, lambda: print_live_quote(quote, for_job=for_job))
    if not quote.offered:
        raise click.exceptions.Exit(1)
