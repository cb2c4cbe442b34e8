"""Markdown in which users' words stay text: none of their characters acts as markup."""

import re
from collections.abc import Iterable
from typing import Final

from tenure.report.words import printable

_MARKUP: Final = re.compile(
    r"""
      [\\`*\[\]<>~$] | &(?=\#?\w+;)
    | (?<![^\W_])_ | _(?![^\W_])                            # Within a word, an underscore is plain.
    | ^[\#+=-] | (?<=^\d)[.)](?=\ ) | (?<=^\d\d)[.)](?=\ )  # Headings and lists.
    | (?<=www)\. | :(?=//) | @(?=\w) | \#(?=\d)             # What GitHub makes a link of.
    """,
    re.VERBOSE,
)


def escaped(words: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(words).replace("\n", " "))


def markdown_table(*rows: Iterable[str]) -> str:
    """The second row is the rule under the heading."""
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
