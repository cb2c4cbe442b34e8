"""Loading a scenario, a pool or a contract. Every mistake is reported at once, in one `InputError`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from tenure.formats.document import Node, parse_document
from tenure.formats.job_table import COLUMNS, column_named, read_job_table
from tenure.formats.keys import contract, pool
from tenure.formats.keys.common import INSTANT, TIMESTAMP
from tenure.formats.keys.faults import ACTION, FAULT
from tenure.formats.keys.jobs import JOB
from tenure.formats.reading import Reading, UnreadableError
from tenure.formats.shapes import Either, Fields, Key, ListOf, Record, Scalar, Shape, Then, entries_of
from tenure.formats.spelling import SpellingError, quoted
from tenure.formats.table import read_table
from tenure.formats.text import read_text
from tenure.formats.times import parse_timestamp
from tenure.model.contract import Contract
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Pool
from tenure.model.scenario import Scenario
from tenure.model.time import Instant, format_instant

DEFAULT_START: Final = parse_timestamp("2026-01-01T00:00:00Z")

_KINDS: Final = {"pool": pool.KINDS, "contract": contract.KINDS, "jobs": ("job",)}
"""The parts that may be in files of their own, and the kinds of name that each defines."""
MARKS: Final = {"pool": "hosts", "contract": "classes"}
"""The parts that every scenario has, and the key by which a file of each is known."""
_OF_PARTS: Final = "{pool: pool.yaml, contract: contract.yaml}"


def _starts(start: Instant, node: Node, reading: Reading) -> Instant:
    reading.start = start
    return start


def _ends(end: Instant, node: Node, reading: Reading) -> Instant:
    if end <= reading.start:
        raise reading.report(node, f"end is not after the start, {format_instant(reading.start)}")
    reading.end = end
    return end


def _scenario(fields: Fields) -> Fields:
    return fields


_PATH: Final = Scalar("the path of a file", str, {"type": "string"})
JOBS: Final = ListOf(JOB)
SCENARIO: Final = Record(
    "a scenario",
    _scenario,
    {
        "start": Key(
            Then(TIMESTAMP, _starts), f"What offsets count from. Default: {format_instant(DEFAULT_START)}."
        ),
        "end": Key(
            Then(INSTANT, _ends), "Where the billed period ends. Default: with the last job or window."
        ),
        "pool": Key(Either(_PATH, pool.POOL), "The hardware, or the path of its file.", required=True),
        "contract": Key(
            Either(_PATH, contract.CONTRACT), "The terms, or the path of their file.", required=True
        ),
        "jobs": Key(Either(_PATH, JOBS), "The jobs, or the path of a CSV or YAML file."),
        "faults": Key(ListOf(FAULT), "What goes wrong."),
        "actions": Key(ListOf(ACTION), "What people do about it."),
    },
)


def load_scenario(
    path: Path | str, *, draft: bool = False, overrides: Mapping[str, str] | None = None
) -> Scenario:
    """Reads a scenario file, or a folder: its `scenario.yaml`, or else its `pool.yaml` and `contract.yaml`.

    With `draft`, `unstated` is let through as None. `overrides` maps dotted keys to YAML text, such as
    `contract.classes.burst.preemption.notice` to `5m`. A key under a list is set in every item
    (`jobs.checkpoint.every`) or in one, by position (`pool.hosts.0.gpus`).
    """
    path = Path(path)
    if path.is_dir():
        if not (path / "scenario.yaml").exists() and all((path / f"{key}.yaml").exists() for key in MARKS):
            return parse_scenario(_OF_PARTS, path, file=str(path), draft=draft, overrides=overrides)
        path /= "scenario.yaml"
    return parse_scenario(read_text(path), path.parent, file=str(path), draft=draft, overrides=overrides)


def parse_scenario(
    text: str,
    folder: Path | str = ".",
    *,
    file: str | None = None,
    draft: bool = False,
    overrides: Mapping[str, str] | None = None,
) -> Scenario:
    """As `load_scenario`. The paths in the text are relative to `folder`; `file` is for messages."""
    reading = Reading(DEFAULT_START, draft=draft)
    root = _with_files(parse_document(text, file, reading.problems), Path(folder), reading)
    _refuse_a_part(root)
    root, cells = _with_overrides(root, overrides or {}, reading)
    parts = entries_of(root)
    if parts:
        # Offsets count from `start`, and most names are defined before they are used.
        root.value = {key: parts[key] for key in SCENARIO.keys if key in parts} | parts
    fields = read_or_none(SCENARIO, root, reading) or {}
    read = {key for key in _KINDS if key in parts and isinstance(parts[key].value, dict | list)}
    if "jobs" not in parts:
        read.add("jobs")
    elif _is_table(parts["jobs"]):
        with reading.going_on():
            table = read_table(Path(folder, str(parts["jobs"].value)), COLUMNS)
            fields["jobs"] = read_job_table(table, reading, cells)
            read.add("jobs")
    reading.finish([kind for key in read for kind in _KINDS[key]])
    return Scenario(**{"start": reading.start, **fields})


def load_pool(path: Path | str, start: Instant = DEFAULT_START) -> Pool:
    """Reads a pool's file, or the pool of a scenario's. Offsets count from `start`."""
    loaded: Pool = _load_part("pool", pool.POOL, Path(path), Reading(start))
    return loaded


def load_contract(
    path: Path | str, start: Instant = DEFAULT_START, draft: bool = False, *, end: Instant | None = None
) -> Contract:
    """Likewise a contract. A recurring window with no `until` recurs until `end`."""
    reading = Reading(start, draft=draft)
    reading.end = end
    loaded: Contract = _load_part("contract", contract.CONTRACT, Path(path), reading)
    return loaded


def _load_part(key: str, shape: Shape, path: Path, reading: Reading) -> Any:
    node = parse_document(read_text(path), str(path), reading.problems)
    if key in (parts := entries_of(node)):
        for time in ("start", "end"):
            if time in parts:
                read_or_none(SCENARIO.keys[time].shape, parts[time], reading)
        node = included(parts[key], path.parent, reading)
    part = read_or_none(shape, node, reading)
    reading.finish(_KINDS[key])
    return part


def _refuse_a_part(root: Node) -> None:
    keys = entries_of(root).keys()
    for part, mark in MARKS.items():
        if mark in keys and not keys & SCENARIO.keys.keys():
            remedy = f"Give a folder with pool.yaml and contract.yaml, or a scenario such as `{_OF_PARTS}`."
            raise InputError(Problem(f"is a {part}, and a whole scenario is needed", remedy, root.file))


def read_or_none(shape: Shape, node: Node, reading: Reading) -> Any:
    with suppress(UnreadableError):
        return shape.read(node, reading)
    return None


def _is_table(node: Node) -> bool:
    return (
        node.key == "jobs"
        and isinstance(node.value, str)
        and not node.value.lower().endswith((".yaml", ".yml", ".json"))
    )


def _with_files(root: Node, folder: Path, reading: Reading) -> Node:
    parts = entries_of(root)
    for key in _KINDS:
        if key in parts and not _is_table(parts[key]):
            with reading.going_on():
                parts[key] = included(parts[key], folder, reading)
    return root


def included(node: Node, folder: Path, reading: Reading) -> Node:
    """The part itself, where the node is its path. Its file may repeat the key on top."""
    if not isinstance(node.value, str):
        return node
    path = folder / node.value
    if not path.exists():
        remedy = "A path is relative to the scenario's folder."
        raise InputError(node.problem(f"{node.key}: there is no file {quoted(node.value)}", remedy))
    part = parse_document(read_text(path), str(path), reading.problems)
    if list(entries_of(part)) == [node.key]:
        part = entries_of(part)[node.key]
    if isinstance(part.value, str):
        raise InputError(part.problem(f"holds no {node.key}, only {quoted(part.value)}"))
    return Node(part.value, node.key, part.file, part.line)


def _with_overrides(
    root: Node, overrides: Mapping[str, str], reading: Reading
) -> tuple[Node, dict[str, Node]]:
    """The changed tree, and the cells that replace those of every row of a jobs table."""
    if overrides and reading.problems:
        reading.finish()
    cells = {}
    jobs = entries_of(root).get("jobs")
    for path, text in overrides.items():
        source = f"{path}={text}"
        value = Node(parse_document(text, source, reading.problems).value, path, source)
        try:
            if path.startswith("jobs.") and jobs and _is_table(jobs):
                cells[column_named(path.removeprefix("jobs."))] = value
            else:
                root = SCENARIO.override(root, path, value)
        except SpellingError as error:
            reading.add(Problem(error.cause, error.remedy, source))
    return root, cells
