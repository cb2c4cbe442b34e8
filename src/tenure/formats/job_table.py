"""A jobs table: the keys of a job as columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from operator import itemgetter
from typing import Final

from msgspec.structs import replace

from tenure.formats.document import Node
from tenure.formats.keys.jobs import CHECKPOINT, JOB
from tenure.formats.reading import Reading, UnreadableError
from tenure.formats.shapes import entries_of
from tenure.formats.spelling import SpellingError, listed, quoted, suggestion
from tenure.formats.table import Table, column_key
from tenure.formats.times import parse_duration, parse_instant
from tenure.formats.values import parse_name
from tenure.model.errors import InputError, Problem
from tenure.model.scenario import Application, Submission

COLUMNS: Final = (
    *(name for name in JOB.keys if name not in ("checkpoint", "require")),
    *(f"checkpoint.{name}" for name in CHECKPOINT.keys),
)
"""Besides these, `require.LABEL` for any label."""

_BY_HEADING: Final = {spelling: name for name in COLUMNS for spelling in (name, name.replace(".", "_"))}
_REQUIRED: Final = tuple(name for name, key in JOB.keys.items() if key.required)


def column_named(heading: str) -> str:
    """The column that a heading means. Raises `SpellingError`."""
    group, _, label = heading.partition(".")
    if label and column_key(group) == "require":
        return f"require.{label}"
    if name := _BY_HEADING.get(column_key(heading)):
        return name
    remedy = suggestion(heading, (*COLUMNS, "require.LABEL"))
    raise SpellingError(f"a job has no key {quoted(heading)}", remedy)


def read_job_table(table: Table, reading: Reading, overrides: Mapping[str, Node]) -> tuple[Submission, ...]:
    columns, problems = [], []
    for heading in table.headings:
        try:
            columns.append(heading and column_named(heading))
        except SpellingError as error:
            problems.append(Problem(error.cause, error.remedy, table.file, table.header_line))
    if (missing := [name for name in _REQUIRED if name not in (*columns, *overrides)]) and not problems:
        remedy = "`tenure import csv` reads a table that has other columns."
        problems.append(Problem(f"the header lacks {listed(missing)}", remedy, table.file, table.header_line))
    if len(set(columns) - {""}) < len(columns) - columns.count(""):
        problems.append(Problem("two columns mean the same key", "Keep one.", table.file, table.header_line))
    if problems:
        raise InputError(problems)
    jobs = _Rows(columns, table.file, reading, overrides).read(table.rows())
    reading.add(*table.problems)
    return jobs


class _Rows:
    """Most rows differ from an earlier one only in name, time and runtime, so only those are read again."""

    def __init__(
        self, columns: list[str], file: str | None, reading: Reading, overrides: Mapping[str, Node]
    ) -> None:
        self._columns, self._file, self._reading, self._overrides = columns, file, reading, overrides

    def read(self, rows: Iterable[tuple[int, list[str]]]) -> tuple[Submission, ...]:
        start, names = self._reading.start, self._reading.defined["job"]
        own = [
            name
            for name in ("name", "at", "runtime")
            if name in self._columns and name not in self._overrides
        ]
        name_of, at_of, runtime_of = (self._cell(name, own) for name in ("name", "at", "runtime"))
        likeness_of = itemgetter(0 if "name" not in own else self._columns.index("name"))
        if rest := [index for index, name in enumerate(self._columns) if name and name not in own]:
            likeness_of = itemgetter(*rest)
        earlier: dict[object, Submission] = {}
        jobs = []
        lasting = cache(_lasting)
        for line, cells in rows:
            if like := earlier.get(likeness := likeness_of(cells)):
                try:
                    name = parse_name(name_of(cells))
                    at = parse_instant(at_of(cells), start) if "at" in own else like.at
                    application = (
                        lasting(like.application, runtime_of(cells)) if "runtime" in own else like.application
                    )
                except SpellingError:
                    pass
                else:
                    if name not in names and at >= start:
                        names[name] = line
                        jobs.append(Submission(at, replace(like.job, name=name), application))
                        continue
            # The first of its kind, or a mistake: the full reader says which.
            with suppress(UnreadableError):
                earlier[likeness] = submission = JOB.read(self._node(line, cells), self._reading)
                jobs.append(submission)
        return tuple(jobs)

    def _cell(self, column: str, own: list[str]) -> Callable[[Sequence[str]], str]:
        return itemgetter(self._columns.index(column)) if column in own else lambda _: ""

    def _node(self, line: int, cells: list[str]) -> Node:
        row = Node({}, "", self._file, line)
        given = {
            name: Node(cell, name, self._file, line)
            for name, cell in zip(self._columns, cells, strict=True)
            if name and cell
        }
        for column, node in (given | dict(self._overrides)).items():
            group, _, key = column.partition(".")
            parent = entries_of(row).setdefault(group, Node({}, group, self._file, line)) if key else row
            entries_of(parent)[key or group] = node
        return row


def _lasting(application: Application, runtime: str) -> Application:
    return replace(application, runtime=parse_duration(runtime))
