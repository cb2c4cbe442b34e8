"""A history, in either form that `sacct` can print for programs."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from tenure.formats.reading import MAX_PROBLEMS
from tenure.formats.slurm import as_json
from tenure.formats.slurm.allocation import COMMAND, RUN_INSTEAD, Allocation, State, parse_tasks
from tenure.formats.slurm.parsable import Parsable
from tenure.formats.spelling import SpellingError, listed
from tenure.formats.table import MAX_ROWS
from tenure.formats.text import MIB, read_text
from tenure.model.errors import InputError, Problem

MAX_HISTORY_BYTES: Final = 1024 * MIB


class Sacct(Struct, frozen=True):
    file: str
    allocations: list[Allocation]
    """One for each run or wait; an array's pending tasks have one each."""
    headings: frozenset[str]
    zoneless: bool
    """Whether its times needed a time zone from us."""


def read_sacct(path: Path | str, zone: tzinfo = UTC) -> Sacct:
    text, file = read_text(path, limit_bytes=MAX_HISTORY_BYTES), str(path)
    problems: list[Problem] = []
    if re.match(r"\s*[{\[]", text):
        table, rows = None, as_json.allocations(text, file, problems)
    else:
        table = Parsable(text, file, zone)
        rows = table.allocations(problems)
    allocations = list(_checked(rows, file, problems))
    if problems:
        raise InputError(problems[:MAX_PROBLEMS])
    _check_whole(allocations, file)
    return Sacct(
        file, allocations, table.headings if table else as_json.HEADINGS, bool(table and table.zoneless)
    )


def _checked(rows: Iterable[Allocation], file: str, problems: list[Problem]) -> Iterator[Allocation]:
    count = 0
    for row in rows:
        try:
            _check(row)
            tasks = _tasks(row) if "[" in row.job else [row]
        except SpellingError as error:
            problems.append(Problem(f"job {row.job[:40]}: {error.cause}", error.remedy, file, row.line))
            continue
        count += len(tasks)
        if count > MAX_ROWS:
            raise InputError(
                Problem(f"has more jobs than the limit of {MAX_ROWS:,}", "Audit less at once.", file)
            )
        yield from tasks


def _check(row: Allocation) -> None:
    if row.start is not None and row.end is not None and row.end < row.start:
        raise SpellingError("it ends before it starts", f"If the clocks changed, run: {COMMAND}")
    if row.start is None and row.state in (State.RUNNING, State.COMPLETED):
        raise SpellingError(f"it is {row.state} and has no Start")
    if row.end is None and row.start is not None and row.state not in (State.PENDING, State.RUNNING):
        raise SpellingError(f"it is {row.state} and has no End")


def _tasks(row: Allocation) -> list[Allocation]:
    """Tasks beyond the array's throttle are held by their owner."""
    parent, _, tasks = row.job.rstrip("]").partition("_[")
    numbers, throttle = parse_tasks(tasks)
    return [
        replace(
            row,
            job=f"{parent}_{task}",
            raw=None,
            eligible=None if throttle and n >= throttle else row.eligible,
        )
        for n, task in enumerate(numbers)
    ]


def _check_whole(allocations: list[Allocation], file: str) -> None:
    if not allocations:
        raise InputError(Problem("holds no job", f"Widen the period. {RUN_INSTEAD}", file))
    if not any(each and each.gpus for row in allocations for each in (row.allocated, row.requested)):
        remedy = (
            "Slurm records GPUs only while slurm.conf has AccountingStorageTRES=gres/gpu, "
            f"and not for earlier jobs. With that set, run: {COMMAND}"
        )
        raise InputError(Problem("has no GPU counts", remedy, file))
    if len(clusters := sorted({row.cluster for row in allocations if row.cluster})) > 1:
        cause = f"mixes the clusters {listed(clusters)}"
        raise InputError(Problem(cause, "Audit one at a time: give sacct --clusters NAME.", file))
