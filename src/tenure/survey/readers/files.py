"""Files, recognised by what they hold. Each one given ends up among the sources, read or not."""

import csv
import os
import re
import textwrap
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Final

from tenure.formats.kubernetes import read_entries
from tenure.formats.text import MIB, read_text
from tenure.model.errors import InputError, Problem
from tenure.survey.estate import MALFORMED, Estate
from tenure.survey.readers import dcgm, kubectl_text, slurm_records, slurm_tables, smi
from tenure.survey.readers.kubernetes import Contents
from tenure.survey.records import Outcome

MAX_BYTES: Final = 2048 * MIB
MAX_FILES: Final = 50_000

_LARGE: Final = 32 * MIB
_OBJECTS: Final = re.compile(
    r'\A\s*(\{|\[\s*[{\]])|^(- )?(apiVersion|kind|items):|^[ \t]*"apiVersion":', re.MULTILINE
)
_YAML_KEY: Final = re.compile(r"^[\w./\"-]+:(\s|$)", re.MULTILINE)
_COLOURS: Final = re.compile(r"\x1b?\[[04]m|\x1b\[[\d;]*m")
# What a copy from a terminal or a chat brings with it: the command, its warnings, and code fences.
_PROMPT: Final = r"(?:[^\s{\"]{0,200}|\[[^\]\n]*\]|\(\w+\) \S*)[$#%>]"
_COMMAND: Final = r"(?:sudo|kubectl|oc|nvidia-smi|scontrol|sinfo|squeue|sacct|sacctmgr|curl|cat)\b"
_CHATTER: Final = r"(?:Warning: |[IWE]\d{4} \d\d:|// |#(?=.*\n\s*[{\[]))"
_PASTED: Final = re.compile(rf"\A(?:[ \t]*(?:```\w*|{_CHATTER}.*|{_PROMPT} *{_COMMAND}.*)?\n)+")
_TEXT_READERS: Final[tuple[Callable[[Estate, str], str | None], ...]] = (
    smi.read_xml,
    smi.read_query,
    smi.read_table,
    smi.read_list,
    smi.read_topology,
    dcgm.read_scrape,
    kubectl_text.read_describe,
    kubectl_text.read_table,
    kubectl_text.read_labels,
    slurm_records.read_config,
    slurm_tables.read_log,
    slurm_records.read_records,
    slurm_tables.read_table,
    smi.read_csv,
)


def find_files(paths: Iterable[Path], without: Iterable[Path]) -> list[Path]:
    """Each file once, in a fixed order. Hidden files and those in `without` are not looked for."""
    found: dict[Path, Path] = {}
    left_out = {each.resolve() for each in without}
    for path in paths:
        if not path.exists():
            raise InputError(Problem("there is no such file or folder", file=str(path)))
        if not (files := list(islice(_walk(path, left_out), MAX_FILES + 1)) if path.is_dir() else [path]):
            raise InputError(Problem("holds no file to read", file=str(path)))
        for file in files:
            found.setdefault(file.resolve(), file)
            if len(found) > MAX_FILES:
                raise InputError(Problem(f"holds more than the limit of {MAX_FILES:,} files", file=str(path)))
    return list(found.values())


def _walk(top: Path, without: set[Path]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(Problem(f"cannot be read: {error.strerror}", file=error.filename))

    def wanted(folder: str, names: list[str]) -> list[str]:
        return sorted(
            each for each in names if each[0] != "." and Path(folder, each).resolve() not in without
        )

    for folder, folders, files in os.walk(top, onerror=refuse):
        folders[:] = wanted(folder, folders)
        yield from filter(Path.is_file, (Path(folder, each) for each in wanted(folder, files)))


def read_file(estate: Estate, path: Path) -> None:
    saved = datetime.fromtimestamp(path.stat().st_mtime, UTC).date()
    source = estate.begin(
        "file", estate.mask.plain("file", os.fsencode(path).decode(errors="replace")), saved
    )
    estate.paths[source.id] = str(path)
    try:
        if data := _large_dump(path):
            _read_objects(estate, data, certain=True)
        else:
            read_output(estate, read_text(path, limit_bytes=MAX_BYTES))
    except InputError as error:
        estate.mark(Outcome.UNRECOGNISED, "it cannot be read as text", error.problems[0].cause)


def _large_dump(path: Path) -> bytes | None:
    """A large dump stays as bytes. As text, one emoji in it would make it four times the size."""
    if not _LARGE < path.stat().st_size <= MAX_BYTES or not os.access(path, os.R_OK):
        return None
    with path.open("rb", buffering=0) as file:
        head = file.read(4096)
        if b"\0" in head or not _OBJECTS.match(head.decode("utf-8-sig", "replace")):
            return None
        file.seek(len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0)
        return file.readall()


def read_output(estate: Estate, text: str) -> None:
    """Reads what one command printed, as the current source."""
    text = _PASTED.sub("", _COLOURS.sub("", text).replace("\xa0", " ")).rstrip().removesuffix("```") + "\n"
    if text[0] in " \t":
        # Only if all of it is indented: a table's header may be so by itself.
        text = textwrap.dedent(text)
    if not text.strip():
        estate.mark(Outcome.UNRECOGNISED, "it is empty")
    elif _OBJECTS.search(text, 0, MIB):
        _read_objects(estate, text.encode(), certain=True)
    elif len(text) > MIB and not _opens_as_known(estate, text):
        _unknown(estate)
    elif not _read_text(estate, text):
        if estate.source.outcome is not Outcome.READ:
            return
        if len(text) < MIB and _YAML_KEY.search(text):
            _read_objects(estate, text.encode(), certain=False)
        else:
            _unknown(estate)


def _opens_as_known(estate: Estate, text: str) -> bool:
    """Spares a large log from being searched to its end by every reader."""
    trial = Estate(estate.today)
    trial.begin("file", "")
    opening = text[: MIB // 4].rpartition("\n")[0]
    return bool(opening.strip()) and _read_text(trial, opening)


def _read_text(estate: Estate, text: str) -> bool:
    """nvidia-smi's forms are often saved into one file, so each of their readers gets a turn."""
    held: list[str] = []
    before = len(estate.sightings)
    for read in _TEXT_READERS:
        if held and read not in (smi.read_list, smi.read_topology):
            continue
        try:
            held += filter(None, [read(estate, text)])
        except (*MALFORMED, csv.Error) as error:
            estate.mark(Outcome.PARTIAL, "it has a value that cannot be read", str(error)[:200])
            return True
    estate.source.holds = ", ".join(held)
    if len(estate.sightings) - before == len(held):
        estate.of_one_host.add(estate.source.id)
    return bool(held)


def _read_objects(estate: Estate, data: bytes, *, certain: bool) -> None:
    contents, fault = Contents(estate), None
    try:
        contents.read(read_entries(data, ""))
    except InputError as error:
        fault = error.problems[0]
    if contents.recognised:
        contents.describe()
    elif not (fault and certain):
        _unknown(estate)
        return
    if fault:
        cause, _, detail = fault.cause.partition(" (")
        where = f" at line {fault.line:,}" if fault.line else ""
        outcome = Outcome.PARTIAL if contents.recognised else Outcome.UNRECOGNISED
        estate.mark(outcome, f"reading stopped{where}: {cause}", detail.removesuffix(")"))


def _unknown(estate: Estate) -> None:
    estate.mark(Outcome.UNRECOGNISED, "it is not the output of kubectl, nvidia-smi, DCGM or Slurm")
