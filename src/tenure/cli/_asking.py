"""The options that say what a job or a reservation needs, for `quote`, `submit` and `reserve`."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from tenure.cli._server import request
from tenure.cli._shared import DURATION, Parsed

if TYPE_CHECKING:
    from tenure.client import wire

Command: TypeAlias = Callable[..., None]

COUNT = click.IntRange(1, 100_000)


def _all(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(function: Command) -> Command:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def pairs(ctx: click.Context, param: click.Parameter, given: Iterable[str]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise click.BadParameter(f"give {param.metavar}")
    return dict(each.split("=", 1) for each in given)


def positive(ctx: click.Context, param: click.Parameter, length: int | None) -> int | None:
    if length is not None and length <= 0:
        raise click.BadParameter("it must be longer than no time at all")
    return length


def needs(*, required: bool = True) -> Callable[[Command], Command]:
    return _all(
        click.option("--class", "service_class", metavar="CLASS", required=required, help="Of the contract."),
        click.option("--gpus", type=COUNT, metavar="N", required=required, help="For each worker, or block."),
        click.option("--model", help="The GPU model."),
        click.option("--slice", metavar="PROFILE", help="A MIG profile; --gpus then counts slices."),
        click.option("--data", help="Its data class."),
        click.option(
            "--require",
            metavar="LABEL=VALUE",
            multiple=True,
            callback=pairs,
            help="A host label. Repeatable.",
        ),
    )


job_options = _all(
    needs(),
    click.option("--workers", type=COUNT, metavar="N", default=1, help="They start together. Default: 1."),
    click.option("--cpus", type=Parsed("cpus", "values", "parse_millicpus"), help="For each worker."),
    click.option(
        "--memory", type=Parsed("size", "values", "parse_bytes"), help="For each worker, such as 64Gi."
    ),
    click.option("--priority", type=int, default=0, help="Among the tenant's own jobs; higher goes first."),
    click.option("--limit", type=DURATION, callback=positive, help="The longest that a run may last."),
)

window_options = _all(
    click.option("--blocks", type=COUNT, metavar="N", help="How many blocks of --gpus. Default: 1."),
    click.option("--from", "opens", metavar="TIME", help="A timestamp or an offset. Default: at once."),
    click.option("--until", "closes", metavar="TIME", help="Likewise. Default: for ever."),
)


def instant(text: str, start: int, option: str, start_is: str) -> int:
    from tenure.formats.times import parse_instant

    at: int = Parsed.read(lambda: parse_instant(text, start), option)
    if at < start:
        raise click.BadParameter(f"it is {start_is}", param_hint=option)
    return at


def window(asked: dict[str, Any], start: int, start_is: str) -> tuple[int, int | None]:
    """Offsets count from `start`. `start_is` words a time before it."""
    opens = instant(asked["opens"] or "0s", start, "--from", start_is)
    closes = None if asked["closes"] is None else instant(asked["closes"], start, "--until", start_is)
    if closes is not None and closes <= opens:
        raise click.BadParameter("it must come after --from", param_hint="--until")
    return opens, closes


def spelt(asked: dict[str, Any]) -> dict[str, Any]:
    """A job's options as the API takes them."""
    from tenure.formats.values import format_bytes, format_cpus
    from tenure.model.time import format_duration

    spell: dict[str, Callable[[int], object]] = {"cpus": format_cpus, "memory": format_bytes}
    spell |= dict.fromkeys(("limit", "runtime"), format_duration)
    return asked | {
        name: str(each(asked[name])) for name, each in spell.items() if asked.get(name) is not None
    }


def reservation_request(asked: dict[str, Any]) -> "wire.ReservationRequest":
    """Offsets count from now, by this machine's clock. "At once" is left to the server's."""
    import time

    from tenure.client import wire
    from tenure.model.time import SECOND, to_datetime

    now = int(time.time()) * SECOND
    opens, closes = window(asked, now, "in the past")
    times = {
        "opens": None if opens == now else to_datetime(opens),
        "closes": None if closes is None else to_datetime(closes),
    }
    return request(wire.ReservationRequest, **asked | times)
