"""The options that `audit slurm` and `import slurm` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tenure.audit.slurm import Sources

FILE = click.Path(path_type=Path, dir_okay=False)

_OPTIONS = (
    click.argument("sacct", metavar="SACCT_FILE", type=FILE),
    click.option("--contract", type=FILE, help="What was promised. A draft may leave terms `unstated`."),
    click.option("--pool", type=FILE, help="The hosts. Default: drafted from --cluster and the history."),
    click.option(
        "--cluster",
        type=FILE,
        multiple=True,
        help="Output of `scontrol show node` or `show topology`, slurm.conf or topology.conf. Repeatable.",
    ),
    click.option(
        "--from", "since", metavar="TIME", help="The period's start. Default: the first submission."
    ),
    click.option("--until", metavar="TIME", help="The period's end. Default: the last time in the history."),
    click.option("--zone", default="UTC", help="The time zone of times that name none. Default: UTC."),
)


def history_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def sources(zone: str, since: str | None, until: str | None, **files: Any) -> "Sources":
    from tenure.audit.slurm import Sources
    from tenure.formats.slurm.allocation import parse_time
    from tenure.formats.times import parse_timestamp, parse_zone

    tz = _parsed("--zone", parse_zone, zone)

    def time(text: str) -> int | None:
        return parse_time(text, tz) if text.isdigit() and len(text) >= 9 else parse_timestamp(text, tz)

    return Sources(
        since=_parsed("--from", time, since), until=_parsed("--until", time, until), zone=tz, **files
    )


def _parsed(option: str, parse: Callable[[str], Any], text: str | None) -> Any:
    from tenure.formats.spelling import SpellingError

    try:
        return None if text is None else parse(text.strip())
    except SpellingError as error:
        raise click.BadParameter(f"{error.cause}. {error.remedy or ''}", param_hint=option) from None
