"""A jobs table: the keys of a job as columns."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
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
_ASIDE: Final = re.compile(r"|#.*|notes?|comments?|remarks?|description|unnamed: \d+", re.IGNORECASE)
"""Columns for people. Any other unknown one is refused, since it may be a misspelt key."""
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
            columns.append("" if _ASIDE.fullmatch(heading) else column_named(heading))
        except SpellingError as error:
            problems.append(Problem(error.cause, error.remedy, table.file, table.header_line))
    if (missing := [name for name in _REQUIRED if name not in (*columns, *overrides)]) and not problems:
        remedy = "`tenure import csv` reads a table that has other columns."
        problems.append(Problem(f"the header lacks {listed(missing)}", remedy, table.file, table.header_line))
    if len(set(columns) - {""}) < len(columns) - columns.count(""):
        problems.append(Problem("two columns mean the same key", "Keep one.", table.file, table.header_line))
    if problems:
        raise InputError(problems)
    if "at" in columns:
        reading.date_order = table.date_order([columns.index("at")])
    jobs = tuple(_Rows(columns, table.file, reading, overrides).read(table.rows()))
    reading.add(*table.problems)
    return jobs


class _Rows:
    """Most rows differ from an earlier one only in name, tenant, time and runtime. Those alone are read."""

    def __init__(
        self, columns: list[str], file: str | None, reading: Reading, overrides: Mapping[str, Node]
    ) -> None:
        self._columns, self._file, self._reading, self._overrides = columns, file, reading, overrides
        live = {name: index for index, name in enumerate(columns) if name and name not in overrides}
        self._name, self._at, self._runtime = (live.pop(name, None) for name in ("name", "at", "runtime"))
        self._tenant = live.pop("tenant", None)
        self._tenants = {name: name for name in reading.defined["tenant"]}
        """So that a million jobs share a thousand strings."""
        self._likeness: Callable[[list[str]], object] = itemgetter(*live.values()) if live else len
        self._names = reading.defined["job"]
        self._lasting = lru_cache(maxsize=1 << 17)(_lasting)

    def read(self, rows: Iterable[tuple[int, list[str]]]) -> Iterator[Submission]:
        earlier: dict[object, Submission] = {}
        for line, cells in rows:
            like = earlier.get(likeness := self._likeness(cells))
            if like and (submission := self._another(like, line, cells)):
                yield submission
                continue
            with suppress(UnreadableError):
                earlier[likeness] = JOB.read(self._node(line, cells), self._reading)
                yield earlier[likeness]

    def _another(self, like: Submission, line: int, cells: list[str]) -> Submission | None:
        """None where anything is amiss. The full reader then says what."""
        start, at, application = self._reading.start, like.at, like.application
        try:
            name = like.job.name if self._name is None else parse_name(cells[self._name])
            if self._at is not None:
                at = parse_instant(cells[self._at] or "0s", start, self._reading.date_order)
            if self._runtime is not None:
                application = self._lasting(application, cells[self._runtime])
        except SpellingError:
            return None
        tenant = like.job.tenant if self._tenant is None else self._tenants.get(cells[self._tenant])
        if tenant is None or name in self._names or at < start:
            return None
        self._names[name] = line
        return Submission(at, replace(like.job, name=name, tenant=tenant), application)

    def _node(self, line: int, cells: list[str]) -> Node:
        row = Node({}, "", self._file, line)
        filled = ((name, cell) for name, cell in zip(self._columns, cells, strict=True) if name and cell)
        given = {name: Node(cell, name, self._file, line) for name, cell in filled}
        for column, node in {**given, **self._overrides}.items():
            group, _, key = column.partition(".")
            parent = entries_of(row).setdefault(group, Node({}, group, self._file, line)) if key else row
            entries_of(parent)[key or group] = node
        return row


def _lasting(application: Application, runtime: str) -> Application:
    return replace(application, runtime=parse_duration(runtime))
