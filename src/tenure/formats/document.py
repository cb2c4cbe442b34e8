"""YAML as a tree of text that remembers its lines.

A scalar stays text until the key above it says what it is. So `no` is Norway where a label is wanted, `010`
is ten, and `2.10` never passes through a float.
"""

import re
from collections.abc import Iterator
from typing import Any, Final

import yaml
from msgspec import Struct
from yaml import YAMLError, events

from tenure.formats.spelling import quoted
from tenure.model.errors import InputError, Problem

MAX_DEPTH: Final = 32
MAX_ALIASED: Final = 1_000_000
"""The values that aliases may stand for, in all."""

_PARSER: Final = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS: Final = frozenset(("", "~", "null", "Null", "NULL"))


class Node(Struct):
    value: "str | list[Node] | dict[str, Node] | None"
    key: str = ""
    """The key that it stands under; for an item, its list's."""
    file: str | None = None
    line: int | None = None

    def problem(self, cause: str, remedy: str | None = None) -> Problem:
        return Problem(cause, remedy, self.file, self.line)

    def holding(self, value: "str | list[Node] | dict[str, Node] | None") -> "Node":
        return Node(value, self.key, self.file, self.line)


def parse_document(text: str, file: str | None, problems: list[Problem]) -> Node:
    """Adds to `problems` what leaves the rest readable, such as a repeated key, and raises for the others."""
    documents = parse_documents(text, file, problems)
    if len(documents) > 1:
        raise InputError(documents[1].problem("a second document begins here", "Remove the `---` above."))
    if not documents:
        raise InputError(Problem("is empty", file=file))
    return documents[0]


def parse_documents(text: str, file: str | None, problems: list[Problem]) -> list[Node]:
    """Every document that is not empty."""
    try:
        return [node for node in _Composer(text, file, problems).documents() if node.value is not None]
    except YAMLError as error:
        raise InputError(_syntax_problem(error, text, file)) from None


class _Composer:
    def __init__(self, text: str, file: str | None, problems: list[Problem]) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _PARSER)
        self._file = file
        self._problems = problems
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._values = 0
        self._aliased = 0

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                yield self._node(event, "", 0)

    def _node(self, event: Any, key: str, depth: int) -> Node:
        node = Node(None, key, self._file, event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent):
            return self._alias(str(event.anchor), node)
        if depth > MAX_DEPTH:
            raise InputError(node.problem(f"is nested deeper than the limit of {MAX_DEPTH} levels"))
        if event.tag and not event.tag.endswith(":str"):
            self._problems.append(
                node.problem(f"the tag {quoted(event.tag)} means nothing here", "Remove it.")
            )
        before = self._values
        self._values += 1
        if isinstance(event, events.ScalarEvent):
            node.value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, events.SequenceStartEvent):
            node.value = [self._node(item, key, depth + 1) for item in self._until_end()]
        else:
            node.value = self._entries(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - before
        return node

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _alias(self, anchor: str, place: Node) -> Node:
        if anchor not in self._anchors:
            raise InputError(place.problem(f"the alias {quoted(anchor)} has no finished anchor before it"))
        node, size = self._anchors[anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise InputError(
                place.problem(f"aliases stand for more than the limit of {MAX_ALIASED:,} values")
            )
        return place.holding(node.value)

    def _entries(self, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        entries: dict[str, Node] = {}
        for event in self._until_end():
            label = self._node(event, "", depth)
            key = event.value if isinstance(event, events.ScalarEvent) else label.value
            if not isinstance(key, str):
                raise InputError(label.problem("a key must be plain text", "Look for a doubled brace."))
            node = self._node(next(self._events), key, depth)
            node.line = label.line
            if key == "<<" and not getattr(event, "style", None):
                merged = self._merged(node) | merged
            elif key in entries:
                cause = f"{quoted(key)} is given twice, first on line {entries[key].line}"
                self._problems.append(label.problem(cause, "Keep one."))
            else:
                entries[key] = node
        return merged | entries if merged else entries

    def _merged(self, node: Node) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for source in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(source.value, dict):
                raise InputError(node.problem("`<<` merges mappings only"))
            entries |= {key: each for key, each in source.value.items() if key not in entries}
        return entries


def _syntax_problem(error: YAMLError, text: str, file: str | None) -> Problem:
    mark = getattr(error, "problem_mark", None)
    index = mark.line if mark else text.encode().count(b"\n", 0, getattr(error, "position", 0))
    line = "".join(text.split("\n")[index : index + 1])
    cause = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be read")
    remedy = None
    if "\t" in line:
        remedy = "Use spaces, not tabs."
    elif "\xa0" in (above := "\n".join(text.split("\n")[max(0, index - 1) : index + 1])):
        remedy = f"Retype the no-break space in {quoted(above.strip())}."
    elif line.startswith("```"):
        remedy = "Remove the Markdown fence."
    elif mistyped := re.search(r"^.*[:-]\xa0.*$", text, re.MULTILINE):
        remedy = f"Retype the no-break space in {quoted(mistyped[0].strip())}."
    elif host_range := re.search(r"(?<![\w.\"'-])[\w.-]{1,253}\[[\d,-]+\][\w.-]*", line[:1000]):
        remedy = f'Inside braces or brackets a range needs quotes: "{host_range[0]}".'
    elif (opened := getattr(error, "context_mark", None)) and opened.line != index:
        remedy = f"Check the indentation, brackets and quotes from line {opened.line + 1} on."
    return Problem(f"is not valid YAML: {cause}", remedy, file, index + 1)
