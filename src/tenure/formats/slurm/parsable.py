"""`sacct --parsable2`, with any delimiter.

sacct quotes nothing, so a delimiter in a job's name shifts the columns after it. Such a row is read in every
way that its values allow, and is refused unless they all agree on what is used here.
"""

import csv
import re
from collections.abc import Callable, Iterator
from datetime import tzinfo
from functools import cache, lru_cache, partial
from typing import Any, Final

from tenure.formats.slurm import allocation as spelt
from tenure.formats.slurm.allocation import RUN_INSTEAD, Allocation
from tenure.formats.spelling import SpellingError, listed, quoted
from tenure.formats.table import MAX_TITLE_LINES
from tenure.formats.times import parse_duration
from tenure.formats.values import parse_whole
from tenure.model.errors import InputError, Problem
from tenure.model.time import MINUTE, SECOND, Duration, Instant

MAX_COLUMNS: Final = 200
MAX_STRAY_DELIMITERS: Final = 100

_FIELDS: Final = {
    "JobID": "job",
    "JobIDRaw": "raw",
    "Cluster": "cluster",
    "Account": "account",
    "QOS": "qos",
    "State": "state",
    "Submit": "submit",
    "Eligible": "eligible",
    "Start": "start",
    "End": "end",
    "Elapsed": "elapsed",
    "ElapsedRaw": "elapsed",
    "Suspended": "suspended",
    "Timelimit": "limit",
    "TimelimitRaw": "limit",
    "Restarts": "restarts",
    "NodeList": "nodes",
    "ReqTRES": "requested",
    "AllocTRES": "allocated",
}
_HEADINGS: Final = {heading.lower(): heading for heading in _FIELDS}
_REQUIRED: Final = ("Account", "State", "Start", "End", "AllocTRES")
_FREE_TEXT: Final = re.compile(
    r"jobname|\w*comment|submitline|workdir|constraints|container|extra|std\w+|wckey"
)
_SPACED: Final = re.compile(r"jobid|state|nodelist|flags|partition|licenses|\w*tres\w*")
_ZONED: Final = re.compile(r":[0-9.]+ ?(?:Z|UTC|GMT|[-+][0-9:]+)$", re.IGNORECASE)
_KNOWN: Final = "|".join(sorted([*_FIELDS, "JobName", "User", "Partition"], key=len, reverse=True))
_DELIMITERS: Final = (r'^"?\w+"?(\W+?)"?\w', rf"^(?>{_KNOWN})(.+?)(?:{_KNOWN})")

Parser = Callable[[str], Any]


def _limit(text: str, unit: Duration | None = None) -> Duration | None:
    return parse_duration(text, unit) if text[:1].isdigit() else None


def _optional(parse: Parser) -> Parser:
    return lru_cache(maxsize=4096)(lambda text: parse(text) if text else None)


def _parsers(parse_time: Parser) -> dict[str, Parser]:
    return {
        **dict.fromkeys(("JobID", "JobIDRaw"), spelt.parse_job_id),
        **dict.fromkeys(("Cluster", "Account", "QOS"), _optional(spelt.parse_slurm_name)),
        **dict.fromkeys(("Submit", "Eligible", "Start", "End"), _optional(parse_time)),
        **dict.fromkeys(
            ("Elapsed", "ElapsedRaw", "Suspended"), _optional(partial(parse_duration, unit=SECOND))
        ),
        **dict.fromkeys(("ReqTRES", "AllocTRES"), spelt.parse_resources),
        "State": spelt.parse_state,
        "Timelimit": _optional(_limit),
        "TimelimitRaw": _optional(partial(_limit, unit=MINUTE)),
        "Restarts": _optional(parse_whole),
        "NodeList": spelt.parse_nodes,
    }


class Parsable:
    def __init__(self, text: str, file: str, zone: tzinfo) -> None:
        self.zoneless = False
        """Whether a time that was read named no zone."""
        self._zone = zone
        self._file = file
        self._lines = text.split("\n")
        self._header, self._delimiter, self._columns = self._find_header()
        parsers = _parsers(self._time)
        self._read = {
            index: (_HEADINGS[column], parsers[_HEADINGS[column]])
            for index, column in enumerate(self._columns)
            if column in _HEADINGS
        }
        self.headings = frozenset(heading for heading, _ in self._read.values())
        self._id = self._columns.index("jobid" if "jobid" in self._columns else "jobidraw")
        self._check_columns()

    def allocations(self, problems: list[Problem]) -> Iterator[Allocation]:
        """Steps are left out: they repeat their job's GPUs."""
        for line, cells in self._rows():
            try:
                if len(cells) != len(self._columns):
                    cells = self._realigned(cells)
                if "." not in cells[self._id].partition("[")[0]:
                    yield self._allocation(cells, line)
                else:
                    spelt.parse_job_id(cells[self._id].strip())
            except SpellingError as error:
                problems.append(Problem(error.cause, error.remedy, self._file, line))

    def _find_header(self) -> tuple[int, str, list[str]]:
        for index, line in enumerate(self._lines[:MAX_TITLE_LINES]):
            line = line[:10_000]
            if not re.search("jobid", line, re.IGNORECASE):
                continue
            if re.fullmatch(r"[- ]*- -[- ]*", "".join(self._lines[index + 1 : index + 2])[:10_000]):
                cause = "is sacct's fixed-width output, which cuts values short"
                raise InputError(Problem(cause, RUN_INSTEAD, self._file, index + 1))
            for pattern in _DELIMITERS:
                if match := re.search(pattern, line.strip(), re.IGNORECASE):
                    gap = match[1] + re.split(r'[\w"]', line.strip()[match.end(1) :])[0]
                    delimiter = gap.strip(" ") or gap
                    columns = [re.sub(r'[\s"_]', "", cell).lower() for cell in line.split(delimiter)]
                    if {"jobid", "jobidraw"} & set(columns) and 1 < len(columns) <= MAX_COLUMNS:
                        return index, delimiter, columns
        empty = not any(line.strip() for line in self._lines)
        cause = "is empty" if empty else "has no header row with JobID, as sacct --parsable2 prints"
        raise InputError(Problem(cause, RUN_INSTEAD, self._file))

    def _check_columns(self) -> None:
        if missing := [heading for heading in _REQUIRED if heading not in self.headings]:
            cause = (
                f"lacks the columns {listed(missing)}" if missing[1:] else f"lacks the column {missing[0]}"
            )
            if "AllocTRES" in missing:
                cause += ", so it has no GPU counts"
            raise InputError(Problem(cause, RUN_INSTEAD, self._file, self._header + 1))

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """A job's name, comment or command line may hold line breaks, which sacct prints as they are."""
        header, blank = self._lines[self._header].strip(), ' \t"' + self._delimiter
        width, free = len(self._columns), [bool(_FREE_TEXT.fullmatch(name)) for name in self._columns]
        lines = enumerate(self._lines[self._header + 1 :], self._header + 2)
        for number, line in lines:
            if not line.strip(blank) or line.strip() == header:
                continue
            cells = self._split(line)
            if len(cells) < width and line.startswith(("sacct: ", "# ")):
                continue
            if len(cells) < width and free[-1] and self._is_only_text(cells, number):
                continue
            while len(cells) < width and free[len(cells) - 1] and (more := next(lines, None)):
                cells += more[1].split(self._delimiter)[1:]
            yield number, cells

    def _is_only_text(self, cells: list[str], line: int) -> bool:
        """Whether a short line is the rest of the last row's last value, and not a row that was cut short."""
        has_id = len(cells) > self._id and self._allows(self._id, cells[self._id])
        return (
            self._header + 2 < line < len(self._lines)
            and not has_id
            and len(cells) <= len(self._columns) // 2
        )

    def _split(self, line: str) -> list[str]:
        if '"' in line and len(self._delimiter) == 1 and len(line) < 100_000:
            # A spreadsheet puts quotes around cells. In sacct's own output they are only text.
            cells = next(
                csv.reader([line], delimiter=self._delimiter, skipinitialspace=self._delimiter != " ")
            )
            if len(cells) >= len(self._columns):
                return cells
        return line.split(self._delimiter)

    def _allocation(self, cells: list[str], line: int) -> Allocation:
        values: dict[str, Any] = {"line": line}
        for index, (heading, parse) in self._read.items():
            try:
                values[_FIELDS[heading]] = parse(cells[index].strip())
            except SpellingError as error:
                remedy = RUN_INSTEAD if heading in ("Submit", "Eligible", "Start", "End") else error.remedy
                raise SpellingError(f"{heading}: {error.cause}", remedy) from None
        values.setdefault("job", values.get("raw"))
        return Allocation(**values)

    def _time(self, text: str) -> Instant | None:
        time = spelt.parse_time(text, self._zone)
        if not self.zoneless and time and not text.isdigit() and not _ZONED.search(text):
            self.zoneless = True
        return time

    def _realigned(self, cells: list[str]) -> list[str]:
        width, stray = len(self._columns), len(cells) - len(self._columns)
        counts = f"this row has {len(cells)} cells, and the header has {width}"
        if stray < 0:
            raise SpellingError(counts, "The file may be cut short: run sacct again.")
        readings: frozenset[tuple[str, ...]] = frozenset()
        if stray <= MAX_STRAY_DELIMITERS:
            # Slurm's own lists hold commas in every row, so they are the likelier cause.
            readings = self._readings(cells, self._in_slurms_values) or self._readings(cells, self._anywhere)
        if len(readings) != 1:
            cause = f"{counts}: nothing shows which value holds {quoted(self._delimiter)}"
            raise SpellingError(cause, RUN_INSTEAD)
        return list(next(iter(readings)))

    def _readings(self, cells: list[str], stretches: Callable[[int], bool]) -> frozenset[tuple[str, ...]]:
        """Up to two ways to fit the cells to the columns, with the columns that are not used left empty."""
        width = len(self._columns)

        @cache
        def from_here(column: int, stray: int) -> frozenset[tuple[str, ...]]:
            if column == width:
                return frozenset() if stray else frozenset({()})
            first = len(cells) - stray - (width - column)
            found: set[tuple[str, ...]] = set()
            for taken in range(stray + 1 if stretches(column) else 1):
                text = self._delimiter.join(cells[first : first + taken + 1]) if column in self._read else ""
                if self._allows(column, text):
                    found |= {(text, *rest) for rest in from_here(column + 1, stray - taken)}
                if len(found) > 1:
                    break
            return frozenset(found)

        return from_here(0, len(cells) - width)

    def _in_slurms_values(self, column: int) -> bool:
        return self._delimiter in (",", " ") and bool(_SPACED.fullmatch(self._columns[column]))

    def _anywhere(self, column: int) -> bool:
        return self._in_slurms_values(column) or bool(_FREE_TEXT.fullmatch(self._columns[column]))

    def _allows(self, column: int, text: str) -> bool:
        try:
            if column in self._read:
                self._read[column][1](text.strip())
        except SpellingError:
            return False
        return True
