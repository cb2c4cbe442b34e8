"""`tenure quote`: what a job or a reservation would get, before committing."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from tenure.cli._shared import DURATION, Parsed, json_option, print_json

if TYPE_CHECKING:
    from tenure.model.answers import Quote
    from tenure.model.scenario import Scenario

F = TypeVar("F", bound=Callable[..., Any])
COUNT = click.IntRange(1, 100_000)


@click.group("quote")
def command() -> None:
    """Quote a job or a new reservation: start, connectivity, interruption and cost.

    Exit status 1 if it is not offered.
    """


def _asks(function: F) -> F:
    for decorate in (
        json_option,
        click.option("--require", metavar="LABEL=VALUE", multiple=True, help="A host label. Repeatable."),
        click.option("--data", help="Its data class."),
        click.option(
            "--slice", "profile", metavar="PROFILE", help="A MIG profile; --gpus then counts slices."
        ),
        click.option("--model", help="The GPU model."),
        click.option("--gpus", type=COUNT, required=True, help="For each worker, or each block."),
        click.option("--class", "service_class", metavar="CLASS", required=True),
        click.option("--tenant", required=True),
        click.argument("path", metavar="SCENARIO", type=click.Path(path_type=Path)),
    ):
        function = decorate(function)
    return function


@command.command()
@_asks
@click.option("--workers", type=COUNT, default=1)
@click.option(
    "--cpus", type=Parsed("cpus", "values", "parse_millicpus"), default="0", help="For each worker."
)
@click.option("--memory", type=Parsed("size", "values", "parse_bytes"), help="For each worker, such as 64Gi.")
@click.option("--priority", type=int, default=0)
@click.option("--limit", type=DURATION, help="The longest that a run may last.")
@click.option("--runtime", type=DURATION, help="How long you expect it to take. It bears on the cost alone.")
@click.option(
    "--at", metavar="TIME", default="0s", help="When it is submitted; by default, the scenario's start."
)
def job(path: Path, as_json: bool, at: str, runtime: int | None, **asked: Any) -> None:
    """A job, submitted into the scenario as it stands at some time.

    \b
    Example:
      tenure quote job scenario.yaml --tenant lab --class burst --workers 2 --gpus 8 --limit 4h --at 90m
    """
    from tenure.api import load
    from tenure.model.job import Job
    from tenure.rehearsal.quote import quote_job

    for option, length in (("--limit", asked["limit"]), ("--runtime", runtime)):
        if length is not None and length <= 0:
            raise click.BadParameter("it must be longer than no time at all", param_hint=option)
    scenario = load(path)
    spec = Job(
        name=_unused("quoted", {each.job.name for each in scenario.jobs}),
        workers=(asked["gpus"],) * asked["workers"],
        millicpus=asked["cpus"],
        memory_bytes=asked["memory"] or 0,
        priority=asked["priority"],
        limit=asked["limit"],
        **_needs(scenario, asked),
    )
    _show(quote_job(scenario, spec, _instant(scenario, at, "--at"), runtime), as_json, for_job=True)


@command.command()
@_asks
@click.option("--blocks", type=COUNT, default=1)
@click.option("--from", "opens", metavar="TIME", default="0s", help="By default, the scenario's start.")
@click.option("--until", "closes", metavar="TIME", help="By default, for ever.")
def reservation(path: Path, as_json: bool, opens: str, closes: str | None, **asked: Any) -> None:
    """A new reservation, beside all that the contract has already.

    \b
    Example:
      tenure quote reservation scenario.yaml --tenant lab --class reserved --gpus 8 --from 2h --until 6h
    """
    from tenure.api import load
    from tenure.model.contract import Reservation
    from tenure.rehearsal.quote import quote_reservation

    scenario = load(path)
    wanted = Reservation(
        name=_unused("quoted", {each.name for each in scenario.contract.reservations}),
        blocks=asked["blocks"],
        gpus=asked["gpus"],
        opens=_instant(scenario, opens, "--from"),
        closes=None if closes is None else _instant(scenario, closes, "--until"),
        **_needs(scenario, asked),
    )
    if wanted.closes is not None and wanted.closes <= wanted.opens:
        raise click.BadParameter("it must come after --from", param_hint="--until")
    _show(quote_reservation(scenario, wanted), as_json, for_job=False)


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}-again", taken) if name in taken else name


def _instant(scenario: "Scenario", text: str, option: str) -> int:
    from tenure.formats.times import parse_instant

    at: int = Parsed.read(lambda: parse_instant(text, scenario.start), option)
    if at < scenario.start:
        raise click.BadParameter("it is before the scenario's start", param_hint=option)
    return at


def _needs(scenario: "Scenario", asked: dict[str, Any]) -> dict[str, Any]:
    from tenure.formats.mig import parse_profile

    contract = scenario.contract
    for option, name, known in (
        ("--tenant", asked["tenant"], list(contract.tenants)),
        ("--class", asked["service_class"], list(contract.classes)),
        ("--data", asked["data"], list(contract.data)),
    ):
        if name is not None and name not in known:
            raise click.BadParameter(
                f"the contract has no {name!r}; it has {', '.join(known[:12]) or 'none'}", param_hint=option
            )
    if not all("=" in each for each in asked["require"]):
        raise click.BadParameter("give LABEL=VALUE", param_hint="--require")
    named = {key: asked[key] for key in ("tenant", "service_class", "model", "data")}
    profile = asked["profile"] and Parsed.read(lambda: parse_profile(asked["profile"]), "--slice")
    return {**named, "slice": profile, "require": dict(each.split("=", 1) for each in asked["require"])}


def _show(quote: "Quote", as_json: bool, *, for_job: bool) -> None:
    if as_json:
        from tenure.report.answers_json import quote_document

        print_json(quote_document(quote))
    else:
        from tenure.report.answers import print_quote

        print_quote(quote, for_job=for_job)
    if not quote.offered:
        raise click.exceptions.Exit(1)
