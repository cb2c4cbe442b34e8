"""Quoting what a user wrote, and guessing what they meant."""

from collections.abc import Iterable
from itertools import islice


class SpellingError(ValueError):
    """One value cannot be read. Whoever catches this knows the file and the line."""

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy


def quoted(text: str) -> str:
    """Short, and safe to print at a terminal."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(names: Iterable[str], most: int = 16) -> str:
    shown = [name if name.isprintable() else quoted(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The nearest choice, or else what there is to choose from."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in islice(choices, 2000)}
    if close := get_close_matches(word[:100].casefold(), by_folded, n=1, cutoff=0.7):
        return f"Did you mean {quoted(by_folded[close[0]])}?"
    return f"Use one of: {listed(by_folded.values())}." if by_folded else "None is defined."
