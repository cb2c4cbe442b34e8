"""What the views of a running server's answers do alike."""

from datetime import datetime

from rich.console import RenderableType
from rich.table import Column, Table

from tenure.client import wire
from tenure.model.events import Provenance
from tenure.model.time import to_instant
from tenure.report import words
from tenure.report.console import console, table
from tenure.report.terminal import provenance


def when(at: datetime | None, missing: str = "") -> str:
    """To the second, in UTC."""
    return missing if at is None else words.moment(to_instant(at.replace(microsecond=0)))


def say(*lines: RenderableType, stderr: bool = False) -> None:
    for line in lines:
        console(stderr=stderr).print(line, soft_wrap=not isinstance(line, Table))


def say_provenance(kind: wire.Provenance | None, *, stderr: bool = False) -> None:
    """Only what is not real needs saying each time."""
    if kind and kind != "measured":
        said = provenance(Provenance(kind))
        said.stylize("dim")
        say(said, stderr=stderr)


def facts(*rows: tuple[str, RenderableType | None]) -> Table:
    """Those that have a value."""
    return table(Column(style="dim", no_wrap=True), "", rows=((name, each) for name, each in rows if each))
