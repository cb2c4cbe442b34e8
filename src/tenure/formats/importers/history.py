"""Any table of past jobs, read through a mapping from keys to its columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, tzinfo
from functools import cache, partial
from pathlib import Path
from typing import Any, Final, Literal, TypeAlias

from msgspec import Struct, structs

from tenure.formats import times
from tenure.formats.document import Node
from tenure.formats.importers.imported import Assumption
from tenure.formats.keys.jobs import MAX_WORKERS
from tenure.formats.reading import Reading, UnreadableError
from tenure.formats.scenario import DEFAULT_START
from tenure.formats.spelling import SpellingError, listed, quoted, suggestion
from tenure.formats.table import Table, column_key, read_table
from tenure.formats.values import NUMBER, parse_name, parse_whole
from tenure.model.errors import InputError, Problem
from tenure.model.time import Duration, Instant

Result: TypeAlias = Literal["accepted", "rejected", "failed"]
Progress: TypeAlias = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]

USUAL_HEADINGS: Final = {
    "name": ("job_id", "jobid", "job", "id"),
    "tenant": ("vc", "team", "account", "project", "group", "user"),
    "at": ("submit_time", "submit", "submitted", "submitted_at", "submission_time", "timestamp"),
    "runtime": ("duration", "run_time", "elapsed"),
    "started": ("start_time", "start", "started_at"),
    "ended": ("end_time", "end", "ended_at", "finish_time"),
    "gpus": ("gpu_num", "num_gpus", "num_gpu", "gpu_count", "ngpus", "gpu"),
    "workers": (),
    "result": ("state", "status"),
    "priority": (),
    "limit": (),
}
"""Each key, with the headings that are taken for it, besides its own, when the mapping names none."""

_RESULTS: Final[dict[str, Result]] = {
    **dict.fromkeys(
        (
            "accepted",
            "completed",
            "complete",
            "succeeded",
            "success",
            "pass",
            "passed",
            "done",
            "finished",
            "ok",
        ),
        "accepted",
    ),
    **dict.fromkeys(("rejected", "cancelled", "canceled", "killed", "stopped"), "rejected"),
    **dict.fromkeys(
        ("failed", "fail", "error", "timeout", "node_fail", "out_of_memory", "boot_fail", "deadline"),
        "failed",
    ),
}
_NO_TIME: Final = frozenset(("-", "n/a", "na", "nan", "nat", "none", "null", "unknown", "unlimited"))
_SPREADSHEET_DATES: Final = range(36_526, 73_051)
"""The days from 2000 to 2099, as a spreadsheet counts them."""
_UNIT_IN_HEADING: Final = re.compile(r"(.+?)_?[_(\[]([a-z]+)[)\]]?")
_FIRST_UNIX_TIME: Final = times.parse_timestamp("2000-01-01")


class PastJob(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    tenant: str
    at: Instant
    runtime: Duration
    gpus: int
    """In all, or of each worker where `workers` is known."""
    workers: int | None = None
    result: Result = "accepted"
    priority: int = 0
    limit: Duration | None = None


class Dialect(Struct, frozen=True, kw_only=True):
    """What a table does not say about itself."""

    columns: Mapping[str, str] = {}
    """Key to heading. An empty heading stops a key from being guessed."""
    unit: Duration | None = None
    """Of bare numbers in columns of time whose headings give none."""
    zone: tzinfo = UTC
    date_order: times.DateOrder | None = None


class History(Struct, frozen=True):
    jobs: list[PastJob]
    assumptions: list[Assumption]


def no_progress(label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


def read_history(path: Path, dialect: Dialect, progress: Progress = no_progress) -> History:
    expected = [
        *dialect.columns.values(),
        *USUAL_HEADINGS,
        *(h for each in USUAL_HEADINGS.values() for h in each),
    ]
    return _Reader(read_table(path, [each for each in expected if each]), dialect).read(progress)


def _without_unit(column: str) -> tuple[str, Duration | None]:
    """`duration_s` and `duration (s)` are `duration`, in seconds."""
    match = _UNIT_IN_HEADING.fullmatch(column)
    return (match[1], times.UNITS[match[2]]) if match and match[2] in times.UNITS else (column, None)


def _find_columns(table: Table, mapping: Mapping[str, str]) -> dict[str, int]:
    found, problems = {}, []
    where = table.file, table.header_line
    for key, heading in mapping.items():
        if key not in USUAL_HEADINGS:
            problems.append(Problem(f"--map: there is no key {quoted(key)}", suggestion(key, USUAL_HEADINGS)))
        elif heading and column_key(heading) in table.columns:
            found[key] = table.columns.index(column_key(heading))
        elif heading:
            problems.append(
                Problem(f"there is no column {quoted(heading)}", suggestion(heading, table.headings), *where)
            )
    free = {
        _without_unit(column)[0]: index
        for index, column in enumerate(table.columns)
        if index not in found.values()
    }
    for key, usual in USUAL_HEADINGS.items():
        if key not in mapping and (indexes := [free[each] for each in (key, *usual) if each in free]):
            found[key] = indexes[0]
    if "runtime" in found:
        found = {key: index for key, index in found.items() if key not in ("started", "ended")}
    needed = ("at", "gpus") if {"started", "ended"} <= found.keys() else ("at", "gpus", "runtime")
    for key in needed:
        if key not in found and not mapping.get(key):
            remedy = f"Pass --map {key}=COLUMN. The columns are {listed(table.headings, 30)}."
            problems.append(Problem(f"no column was found for {key}", remedy, *where))
    if problems:
        raise InputError(problems)
    return found


class _Reader:
    def __init__(self, table: Table, dialect: Dialect) -> None:
        self._table, self._dialect = table, dialect
        self._columns = _find_columns(table, dialect.columns)
        self._reading = Reading()
        self._left_out: Counter[str] = Counter()
        self._has_offsets = False
        self._notes: dict[str, str] = {}
        self._results: dict[str, Result] = {}
        dates = [self._columns[key] for key in ("at", "started", "ended") if key in self._columns]
        self._order = dialect.date_order or table.date_order(dates)
        self._parsers = {key: self._parser(key) for key in self._columns}

    def read(self, progress: Progress) -> History:
        jobs = []
        with progress("Reading jobs", self._table.lines) as advance:
            for number, (line, cells) in enumerate(self._table.rows(), 1):
                advance(1)
                with suppress(UnreadableError):
                    jobs.append(self._job(number, line, cells))
        self._reading.add(*self._table.problems)
        self._reading.finish()
        if not jobs:
            raise InputError(Problem("holds no job that ran on a GPU", file=self._table.file))
        self._refuse_spreadsheet_dates(jobs)
        jobs = list(self._named_apart(jobs))
        return History(jobs, list(self._assumptions()))

    def _refuse_spreadsheet_dates(self, jobs: list[PastJob]) -> None:
        unit, heading = self._dialect.unit, self._table.headings[self._columns["at"]]
        if not unit or _without_unit(column_key(heading))[1] or not self._has_offsets:
            return
        if all((job.at - DEFAULT_START) // unit in _SPREADSHEET_DATES for job in jobs):
            cause = f"{quoted(heading)} could hold offsets, or a spreadsheet's day numbers"
            remedy = "Format it as dates, or end its heading with the unit, such as (s)."
            raise InputError(Problem(cause, remedy, self._table.file, self._table.header_line))

    def _parser(self, key: str) -> Callable[[str], Any]:
        unit = _without_unit(self._table.columns[self._columns[key]])[1] or self._dialect.unit
        parsers: dict[str, Callable[[str], Any]] = {
            "name": parse_name,
            "tenant": cache(parse_name),
            "gpus": cache(partial(parse_whole, most=MAX_WORKERS)),
            "workers": cache(partial(parse_whole, least=1, most=MAX_WORKERS)),
            "priority": cache(partial(parse_whole, least=-(1 << 32), most=1 << 32)),
            "result": cache(self._result),
            **dict.fromkeys(("runtime", "limit"), cache(partial(_duration, unit=unit))),
        }
        return parsers.get(key, partial(self._instant, unit=unit))

    def _job(self, number: int, line: int, cells: list[str]) -> PastJob:
        given = {key: cells[index] for key, index in self._columns.items() if cells[index]}
        for key in ("runtime", "started", "ended", "limit"):
            if key in given and given[key].lower() in _NO_TIME:
                del given[key]
        if "runtime" not in given and not {"started", "ended"} <= given.keys():
            raise self._leave_out("have no runtime")
        fields: dict[str, Any] = {}
        for key, cell in given.items():
            try:
                fields[key] = self._parsers[key](cell)
            except SpellingError as error:
                self._report(line, key, error.cause, error.remedy)
        if empty := [key for key in ("at", "gpus", "tenant") if key in self._columns and key not in given]:
            raise self._report(line, empty[0], "it is empty")
        if len(fields) < len(given):
            raise UnreadableError
        if "runtime" not in fields:
            fields["runtime"] = fields.pop("ended") - fields.pop("started")
        if fields["runtime"] < 0:
            raise self._report(line, "ended", "the job ends before it starts")
        if not fields["gpus"]:
            raise self._leave_out("ask for no GPU")
        if "result" in self._columns and "result" not in fields:
            self._results["an empty cell"] = "accepted"
        return PastJob(**{"name": f"job-{number}", "tenant": "all", **fields})

    def _report(self, line: int, key: str, cause: str, remedy: str | None = None) -> UnreadableError:
        heading = listed([self._table.headings[self._columns[key]]])
        return self._reading.report(Node(None, key, self._table.file, line), f"{heading}: {cause}", remedy)

    def _leave_out(self, reason: str) -> UnreadableError:
        self._left_out[reason] += 1
        return UnreadableError()

    def _instant(self, text: str, unit: Duration | None) -> Instant:
        if times.is_timestamp(text):
            self._notes["times"] = f"in {self._dialect.zone} where they name no offset (--zone)"
            return times.parse_timestamp(text, self._dialect.zone, self._order)
        count = _duration(text, unit)
        if count >= _FIRST_UNIX_TIME:
            self._notes["times"] = "Unix times, since they are that large"
            return count
        self._notes["times"] = "offsets from 2026-01-01, since they are too small to be Unix times"
        self._has_offsets = True
        return DEFAULT_START + count

    def _result(self, state: str) -> Result:
        word = state.split()[0].lower()
        if word not in _RESULTS:
            remedy = f"Pass --map result= to take every job as accepted. {suggestion(word, _RESULTS)}"
            raise SpellingError(f"{quoted(state)} is not a known way for a job to end", remedy)
        self._results[word] = _RESULTS[word]
        return _RESULTS[word]

    def _named_apart(self, jobs: list[PastJob]) -> Iterable[PastJob]:
        taken, seen = {job.name for job in jobs}, Counter[str]()
        for job in jobs:
            name = job.name
            seen[job.name] += 1
            while seen[job.name] > 1 and (name := f"{job.name[:240]}~{seen[job.name]}") in taken:
                seen[job.name] += 1
            if name != job.name:
                taken.add(name)
                self._notes["names"] = "a name that repeats is a new job, named NAME~2, NAME~3 and so on"
            yield job if name == job.name else structs.replace(job, name=name)

    def _assumptions(self) -> Iterator[Assumption]:
        headings = self._table.headings
        used = listed((f"{key} = {headings[index]}" for key, index in self._columns.items()))
        unused = [each for index, each in enumerate(headings) if each and index not in self._columns.values()]
        yield Assumption("columns", used + (f"; not used: {listed(unused)}" if unused else ""))
        if "name" not in self._columns:
            yield Assumption("names", "job-N, after the row")
        if "tenant" not in self._columns:
            yield Assumption("tenants", "one, named all")
        yield from (Assumption(about, assumed) for about, assumed in self._notes.items())
        results = ", ".join(f"{state} is {result}" for state, result in sorted(self._results.items()))
        yield Assumption("results", f"each job runs for its recorded time; {results or 'all are accepted'}")
        yield from (
            Assumption("left out", f"{count:,} rows that {why}") for why, count in self._left_out.items()
        )


def _duration(text: str, unit: Duration | None) -> Duration:
    try:
        return times.parse_duration(text, unit)
    except SpellingError as error:
        if unit is None and re.fullmatch(NUMBER, text):
            raise SpellingError(error.cause, "Pass --unit s, or m, h or ms.") from None
        raise
