"""Slurm-style host lists: `h[1-3,7],rack[1-2]-n[01-16]`."""

import re
from collections.abc import Iterable
from itertools import groupby, product
from math import prod
from typing import Final

from tenure.formats.spelling import SpellingError, quoted
from tenure.formats.values import MAX_NAME

MAX_HOSTS: Final = 100_000

_ITEM: Final = re.compile(r"(?:[^\[\],\s]|\[[^\[\]]*\])+")
_SPAN: Final = re.compile(r"\s*([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?\s*")
_LAST_NUMBER: Final = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)")


def expand(text: str, *, limit: int = MAX_HOSTS) -> list[str]:
    """The names in the order written. They are counted before any is made. Raises `SpellingError`."""
    if _ITEM.sub("", text).replace(",", "").strip():
        raise SpellingError(f"{quoted(text)} has an unmatched bracket", "Write, say, h[1-4,7].")
    names: list[str] = []
    for item in _ITEM.findall(text):
        pieces = re.split(r"\[(.*?)\]", item, flags=re.DOTALL)
        if len("0".join(pieces[::2])) > MAX_NAME:
            raise SpellingError(f"{quoted(item)} is longer than the limit of {MAX_NAME} characters")
        spans = [_spans(inside, text) for inside in pieces[1::2]]
        if len(names) + prod(sum(len(numbers) for numbers, _ in each) for each in spans) > limit:
            raise SpellingError(f"{quoted(text)} names more hosts than the limit of {limit:,}")
        choices = [[piece] for piece in pieces]
        choices[1::2] = [[f"{n:0{width}}" for numbers, width in each for n in numbers] for each in spans]
        names.extend(map("".join, product(*choices)))
    return names


def _spans(inside: str, text: str) -> list[tuple[range, int]]:
    spans = []
    for part in inside.split(","):
        if not (match := _SPAN.fullmatch(part)):
            raise SpellingError(f"{quoted(part)} in {quoted(text)} is not a range", "Write, say, h[1-4,7].")
        first, last = match[1], match[2] or match[1]
        if int(last) < int(first):
            raise SpellingError(f"the range in {quoted(text)} runs backwards", f"Write [{last}-{first}].")
        spans.append((range(int(first), int(last) + 1), len(first)))
    return spans


def compress(names: Iterable[str]) -> str:
    """A short list that expands to these names, in this order."""
    return ",".join(ranges(names))


def ranges(names: Iterable[str]) -> list[str]:
    """The items of `compress`: neighbours that differ only in their last number share one."""
    items: list[str] = []
    for (prefix, suffix), group in groupby(map(_split, names), key=lambda parts: (parts[0], parts[2])):
        numbers = [number for _, number, _ in group]
        if len(numbers) == 1 or "" in numbers:
            items.extend(f"{prefix}{number}{suffix}" for number in numbers)
        else:
            items.append(f"{prefix}[{_runs(numbers)}]{suffix}")
    return items


def _split(name: str) -> tuple[str, str, str]:
    match = _LAST_NUMBER.fullmatch(name)
    return (match[1], match[2], match[3]) if match else (name, "", "")


def _runs(numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for number in numbers:
        if runs and number == f"{int(runs[-1][1]) + 1:0{len(runs[-1][0])}}":
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in runs)
