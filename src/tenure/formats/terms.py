"""A pool and a contract as a running service takes them: either or both, and with no jobs."""

from pathlib import Path

from tenure.formats.document import Node, parse_document
from tenure.formats.keys import contract, pool
from tenure.formats.reading import Reading
from tenure.formats.scenario import MARKS, SCENARIO, included, read_or_none
from tenure.formats.shapes import entries_of
from tenure.formats.spelling import quoted, suggestion
from tenure.formats.text import read_text
from tenure.model.contract import Contract
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Pool
from tenure.model.time import Instant


def load_terms(path: Path | str, start: Instant) -> tuple[Pool | None, Contract | None]:
    """From a scenario, a pool's or a contract's file, or a folder of them. Any jobs and faults are ignored.

    Offsets count from the file's `start`, or else from the one given.
    """
    path, reading = Path(path), Reading(start)
    if path.is_dir() and not (path / "scenario.yaml").exists():
        files = {key: path / f"{key}.yaml" for key in MARKS}
        parts = {key: Node(file.name, key, str(path)) for key, file in files.items() if file.exists()}
        folder = path
    else:
        path = path / "scenario.yaml" if path.is_dir() else path
        root, folder = parse_document(read_text(path), str(path), reading.problems), path.parent
        parts = {key: root for key, mark in MARKS.items() if mark in entries_of(root)} or entries_of(root)
    if not parts.keys() & MARKS.keys():
        reading.finish()
        raise InputError(Problem("holds neither a pool nor a contract", "See `tenure init`.", str(path)))
    for key in parts.keys() - SCENARIO.keys.keys():
        reading.report(parts[key], f"a scenario has no key {quoted(key)}", suggestion(key, SCENARIO.keys))
    for time in ("start", "end"):
        if time in parts:
            read_or_none(SCENARIO.keys[time].shape, parts[time], reading)
    return _read({key: included(parts[key], folder, reading) for key in MARKS if key in parts}, reading)


def parse_terms(pool_text: str, contract_text: str, start: Instant) -> tuple[Pool, Contract]:
    """Text from elsewhere, which may name no file."""
    reading = Reading(start)
    texts = {"pool": pool_text, "contract": contract_text}
    hosts, terms = _read({key: parse_document(texts[key], key, reading.problems) for key in texts}, reading)
    if not hosts or not terms:
        raise InputError(Problem("a pool and a contract are both needed"))
    return hosts, terms


def _read(parts: dict[str, Node], reading: Reading) -> tuple[Pool | None, Contract | None]:
    shapes = {"pool": (pool.POOL, pool.KINDS), "contract": (contract.CONTRACT, contract.KINDS)}
    read = {key: read_or_none(shapes[key][0], node, reading) for key, node in parts.items()}
    reading.finish([kind for key in parts for kind in shapes[key][1]])
    return read.get("pool"), read.get("contract")
