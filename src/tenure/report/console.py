"""The terminal. Users' text stays text: no markup, emoji code or escape sequence in it is obeyed."""

import io
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, TextIO

from rich.box import Box
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from tenure.report.marks import MARKS, Tone
from tenure.report.words import printable

_STYLES: Final = {Tone.GOOD: "green", Tone.BAD: "bold red", Tone.UNKNOWN: "yellow", Tone.NONE: "dim"}
_ASCII_MARKS: Final = {Tone.GOOD: "+", Tone.BAD: "x", Tone.UNKNOWN: "?", Tone.NONE: "-"}
_RULED: Final = Box("    \n    \n ── \n    \n ── \n ── \n    \n    \n")
_PIPE_WIDTH: Final = 120
_TEXT_WIDTH: Final = 100
_LITERAL: Final[dict[str, Any]] = {"markup": False, "emoji": False, "highlight": False}


class _PlainConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


def console(*, stderr: bool = False) -> Console:
    """Give it plain strings, or the results of `styled` and `verdict`."""
    stream = sys.stderr if stderr else sys.stdout
    if not _is_unicode(stream) and hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    width = None if stream.isatty() else _PIPE_WIDTH
    return _PlainConsole(stderr=stderr, width=width, **_LITERAL)


def as_text(show: Callable[[Console], object]) -> str:
    """What `show` would print, without colour, whatever terminal this process has."""
    text = io.StringIO()
    show(_PlainConsole(file=text, color_system=None, force_terminal=False, width=_TEXT_WIDTH, **_LITERAL))
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def _is_unicode(stream: TextIO) -> bool:
    return (stream.encoding or "utf").lower().startswith("utf")


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def verdict(tone: Tone, words: str) -> Text:
    marks = MARKS if _is_unicode(sys.stdout) else _ASCII_MARKS
    return styled(f"{marks[tone]} {words}", _STYLES[tone])


def heading(title: str, aside: str = "") -> Text:
    """Starts with an empty line."""
    return Text.assemble("\n", styled(title, "bold"), styled(f"  {aside}" if aside else "", "dim"))


def figures(header: str = "") -> Column:
    """A column of numbers. It folds rather than lose a digit."""
    return Column(header, justify="right", overflow="fold")


def table(*columns: str | Column, rows: Iterable[Sequence[RenderableType]] = ()) -> Table:
    """Ruled like a statement. Where no column has a header, none is drawn."""
    made = [Column(each, overflow="fold") if isinstance(each, str) else each for each in columns]
    has_header = any(column.header for column in made)
    ruled = Table(
        *made, box=_RULED, show_header=has_header, header_style="dim", show_edge=False, pad_edge=False
    )
    for row in rows:
        ruled.add_row(*row)
    return ruled
