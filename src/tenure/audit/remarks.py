"""What a reader of an audit must know beside its figures."""

from collections.abc import Iterable

from msgspec import Struct

from tenure.formats.spelling import listed


class Remarks(Struct, frozen=True):
    warnings: list[str] = []
    """The figures may be wrong, and the user can do something about it."""
    notes: list[str] = []
    """What was assumed or left out."""


def jobs_named(names: Iterable[str]) -> str:
    """`job 4`, `jobs 4, 6` or `12 jobs (4, 6, 13, 14, 15, ...)`."""
    unique = list(dict.fromkeys(names))
    if len(unique) > 5:
        return f"{len(unique):,} jobs ({listed(unique, 5)})"
    return f"{'jobs' if len(unique) > 1 else 'job'} {listed(unique)}"
