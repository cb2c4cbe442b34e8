"""YAML laid out as a person would: what fits on a line stays on it."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Final

_WIDTH: Final = 110

# Text is left bare only where no YAML reader, of version 1.1 or 1.2, would take it for anything else.
_BARE: Final = re.compile(r"[A-Za-z][\w./+-]*|\d+(?:[dhmsKMGTPB]|ms|g\.)[\w.+]*|[\d-]{10}T[\d:.]+Z", re.ASCII)
_KEYWORDS: Final = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))


def to_yaml(document: Mapping[str, Any], comment: str = "") -> str:
    """Takes mappings, lists, text, whole numbers, decimals and flags."""
    head = [f"# {_printable(line)}".rstrip() for line in comment.splitlines()]
    return "".join(f"{line}\n" for line in (*head, *_block(document, "")))


def _block(value: Mapping[str, Any] | list[Any], indent: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            head = f"{indent}{inline(key)}:"
            if line := _on_one_line(head, each):
                yield line
            else:
                yield head
                yield from _block(each, f"{indent}  ")
        return
    for item in value:
        if line := _on_one_line(f"{indent}-", item):
            yield line
        else:
            first, *rest = _block(item, f"{indent}  ")
            yield from (f"{indent}- {first.lstrip()}", *rest)


def _on_one_line(head: str, value: Any) -> str | None:
    if not isinstance(value, Mapping | list) or not value:
        return f"{head} {inline(value)}"
    parts = value.values() if isinstance(value, Mapping) else value
    if not head.endswith("-") and any(isinstance(part, Mapping) for part in parts):
        return None
    line = f"{head} {inline(value)}"
    return line if len(line) <= _WIDTH else None


def inline(value: Any) -> str:
    match value:
        case str() if _BARE.fullmatch(value) and value.lower() not in _KEYWORDS:
            return value
        case str():
            return _printable(json.dumps(value, ensure_ascii=False))
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case Decimal():
            return f"{value:f}"
        case Mapping():
            return "{" + ", ".join(f"{inline(key)}: {inline(each)}" for key, each in value.items()) + "}"
        case _:
            return "[" + ", ".join(map(inline, value)) + "]"


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
