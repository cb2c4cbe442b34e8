"""What applications say of themselves: one JSON object a line. docs/audit.md defines the format."""

from collections.abc import Iterable
from datetime import UTC, tzinfo
from decimal import Decimal
from enum import StrEnum
from operator import attrgetter
from pathlib import Path
from typing import Any, Final

import msgspec
from msgspec import Struct

from tenure.formats.reading import MAX_PROBLEMS
from tenure.formats.spelling import SpellingError, quoted, suggestion
from tenure.formats.text import MIB, read_text
from tenure.formats.times import is_timestamp, parse_timestamp
from tenure.model.errors import InputError, Problem
from tenure.model.time import SECOND, Duration, Instant

VERSION: Final = 1
MAX_PROGRESS_BYTES: Final = 512 * MIB

_EXAMPLE: Final = 'Write one object a line, such as {"t": 1767225600.5, "job": "12", "event": "start"}.'
_EPOCH_SECONDS: Final = range(10**8, 7 * 10**9)


class Said(StrEnum):
    START = "start"
    RESTORE = "restore"
    PROGRESS = "progress"
    NOTICE = "notice"
    CHECKPOINTING = "checkpointing"
    CHECKPOINT = "checkpoint"
    FINISH = "finish"
    EXIT = "exit"


_SPELLINGS: Final = {said.value: said for said in Said} | {"unit": Said.PROGRESS, "signal": Said.NOTICE}

Count = int | Decimal


class Report(Struct, frozen=True, gc=False):
    at: Instant
    said: Said
    done: Count | None = None
    total: Count | None = None
    took: Duration = 0
    """Of a checkpoint."""
    stop_at: Instant | None = None
    """Of a notice."""


class Reports(Struct, frozen=True):
    by_job: dict[str, list[Report]] = {}
    """Each in order of time."""
    warnings: list[str] = []


def read_progress(paths: Iterable[Path | str], zone: tzinfo = UTC) -> Reports:
    reports, decoder = Reports(), msgspec.json.Decoder(float_hook=Decimal)
    problems: list[Problem] = []
    for path in paths:
        lines = read_text(path, limit_bytes=MAX_PROGRESS_BYTES).split("\n")
        if not any(map(str.strip, lines)):
            reports.warnings.append(f"{path} holds no progress report.")
        for number, line in enumerate(lines, 1):
            if not (line := line.strip().lstrip("\ufeff")):
                continue
            try:
                job, report = _report(decoder.decode(line), zone)
                reports.by_job.setdefault(job, []).append(report)
            except SpellingError as error:
                problems.append(Problem(error.cause, error.remedy, str(path), number))
            except (msgspec.DecodeError, RecursionError, ArithmeticError):
                if 1 < number == len(lines) and line.startswith("{") and not line.endswith("}"):
                    reports.warnings.append(f"The last line of {path} is half-written, and is not used.")
                else:
                    problems.append(Problem("this line is not a JSON object", _EXAMPLE, str(path), number))
            if len(problems) >= MAX_PROBLEMS:
                raise InputError(problems)
    if problems:
        raise InputError(problems)
    for own in reports.by_job.values():
        own.sort(key=attrgetter("at"))
    return reports


def _report(line: Any, zone: tzinfo) -> tuple[str, Report]:
    if not isinstance(line, dict):
        raise SpellingError("this line is not a JSON object", _EXAMPLE)
    if line.get("v", VERSION) != VERSION:
        raise SpellingError(f"this line is of version {quoted(str(line['v']))}, and Tenure reads {VERSION}")
    if missing := [key for key in ("t", "job", "event") if line.get(key) is None]:
        raise SpellingError(f"this line has no {' or '.join(map(repr, missing))}", _EXAMPLE)
    said = _SPELLINGS.get(str(line["event"]).strip().lower())
    if said is None:
        word = str(line["event"])
        raise SpellingError(f"{quoted(word)} is not an event", suggestion(word, map(str, Said)))
    job = line["job"]
    return job.strip() if isinstance(job, str) else str(int(_count(line, "job") or 0)), Report(
        _time(line, "t", zone),
        said,
        _count(line, "done"),
        _count(line, "total"),
        round((_count(line, "took") or 0) * SECOND),
        None if line.get("stop_at") is None else _time(line, "stop_at", zone),
    )


def _count(line: dict[str, Any], key: str) -> Count | None:
    value = line.get(key)
    if value is None:
        return None
    try:
        number = Decimal(value) if isinstance(value, str) else value
        if isinstance(number, int | Decimal) and not isinstance(number, bool) and 0 <= number < 10**18:
            return number if isinstance(number, int) else round(number, 9)
    except ArithmeticError:
        pass
    raise SpellingError(f"{key}: {quoted(str(value))} is not a number of 0 or more")


def _time(line: dict[str, Any], key: str, zone: tzinfo) -> Instant:
    if isinstance(line[key], str) and is_timestamp(line[key]):
        return parse_timestamp(line[key].strip(), zone)
    seconds = _count(line, key) or 0
    if int(seconds) not in _EPOCH_SECONDS:
        raise SpellingError(f"{key}: {seconds} is not a time", "Give seconds since 1970, or ISO 8601.")
    return round(seconds * SECOND)
