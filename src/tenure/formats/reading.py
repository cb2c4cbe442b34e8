"""What is known while files are read: the mistakes so far, and which names were defined and used."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Final, TypeVar

from tenure.formats.document import Node
from tenure.formats.spelling import SpellingError, quoted, suggestion
from tenure.formats.times import DateOrder
from tenure.model.errors import InputError, Problem
from tenure.model.time import Instant

T = TypeVar("T")

MAX_PROBLEMS: Final = 1000
MAX_ALIKE: Final = 10
"""A mistake in a whole column is shown this often, and then counted."""


class UnreadableError(Exception):
    """A value has mistakes, and they are already on the list. Its siblings can still be read."""


class Reading:
    def __init__(self, start: Instant = 0, *, draft: bool = False) -> None:
        self.start = start
        self.end: Instant | None = None
        self.draft = draft
        self.recurrences = 0
        self.host_mentions = 0
        self.date_order: DateOrder | None = None
        self.problems: list[Problem] = []
        self.defined: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
        """By kind, such as `host`, the line on which each name was defined."""
        self._used: defaultdict[tuple[str, str], list[Node]] = defaultdict(list)
        """The first two uses of each name that was not defined by then."""

    def report(self, node: Node, cause: str, remedy: str | None = None) -> UnreadableError:
        """Notes a mistake. Raise the result to give up on the value."""
        self.add(node.problem(cause, remedy))
        return UnreadableError()

    def add(self, *problems: Problem) -> None:
        self.problems.extend(problems)
        if len(self.problems) >= MAX_PROBLEMS:
            last = Problem(f"Stopped reading after {MAX_PROBLEMS:,} mistakes.")
            raise InputError([*self._in_order(), last])

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """One file that cannot be read does not hide the mistakes in the others."""
        try:
            yield
        except InputError as error:
            if len(self.problems) >= MAX_PROBLEMS:
                raise
            self.add(*error.problems)

    def parse(self, parser: Callable[[str], T], text: str, node: Node) -> T:
        try:
            return parser(text)
        except SpellingError as error:
            raise self.report(node, f"{label(node)}: {error.cause}", error.remedy) from None

    def define(self, kind: str, name: str, node: Node) -> None:
        names = self.defined[kind]
        if name in names:
            cause = f"there is already a {kind} named {quoted(name)}, on line {names[name]}"
            raise self.report(node, cause, "Rename one.")
        names[name] = node.line

    def use(self, kind: str, name: str, node: Node) -> None:
        if name not in self.defined[kind] and len(uses := self._used[kind, name]) < 2:
            uses.append(node)

    def finish(self, complete: Collection[str] = ()) -> None:
        """Raises if there was any mistake. Names are looked up for the kinds whose files were all read."""
        for (kind, name), (first, *later) in self._used.items():
            if kind in complete and name not in self.defined[kind]:
                again = (
                    f" (used again on line {later[0].line})" if later and later[0].line != first.line else ""
                )
                cause = f"there is no {kind} named {quoted(name)}{again}"
                self.report(
                    first, cause, suggestion(name, self.defined[kind]) if len(self.problems) < 50 else None
                )
        if self.problems:
            raise InputError(self._in_order())

    def _in_order(self) -> list[Problem]:
        files = list(dict.fromkeys(problem.file for problem in self.problems))
        ordered = sorted(
            dict.fromkeys(self.problems), key=lambda each: (files.index(each.file), each.line or 0)
        )
        kinds = [(each.file, re.sub(r"'.*?'|[0-9]+", "", each.cause)) for each in ordered]
        totals, seen, shown = Counter(kinds), Counter[object](), []
        for problem, kind in zip(ordered, kinds, strict=True):
            seen[kind] += 1
            if seen[kind] <= MAX_ALIKE or totals[kind] <= 2 * MAX_ALIKE:
                shown.append(problem)
            elif seen[kind] == MAX_ALIKE + 1:
                cause = f"{totals[kind] - MAX_ALIKE:,} more mistakes like the last, from this line on"
                shown.append(Problem(cause, None, problem.file, problem.line))
        return shown


def label(node: Node) -> str:
    """What a message calls a value."""
    return (node.key if node.key.isprintable() else quoted(node.key)) or "the file"
