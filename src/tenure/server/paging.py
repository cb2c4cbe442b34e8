"""Lists, a page at a time."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Final, TypeVar

from fastapi import Query

from tenure.client.wire import Page

T = TypeVar("T")

PAGE: Final = 100

After = Annotated[str | None, Query(max_length=1000, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


def page(items: Iterable[T], key: Callable[[T], str], after: str | None, limit: int) -> Page[T]:
    """In order of a unique key, so that an item which comes or goes between pages displaces no other."""
    rest = sorted(items, key=lambda item: _natural(key(item)))
    if after is not None:
        start = _natural(after)
        rest = [item for item in rest if _natural(key(item)) > start]
    return Page(items=rest[:limit], next=key(rest[limit - 1]) if len(rest) > limit else None)


def _natural(key: str) -> tuple[list[str | int], str]:
    """`h2` before `h10`."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split("([0-9]+)", key))], key
