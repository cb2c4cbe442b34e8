"""Nodes and switches, from `scontrol show node` or `topology`, `slurm.conf` or `topology.conf`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Final

from msgspec import Struct

from tenure.formats import hostlist
from tenure.formats.spelling import SpellingError
from tenure.formats.text import MIB, read_text
from tenure.formats.values import parse_segment
from tenure.model.errors import InputError, Problem

_RECORD: Final = re.compile(r"\s*(nodename|switchname|blockname)=", re.IGNORECASE)
_SETTING: Final = re.compile(r'(?:^|\s)(\w+)=("[^"]*"|\S*)')
_GPUS: Final = re.compile(r"(?:^|,)gpu(?::([^:,]+))??(?::([0-9]{1,4}))?(?=,|$)", re.IGNORECASE)
_LEVELS: Final = ("leaf", "spine", "core")


class Cluster(Struct, frozen=True):
    gpus: dict[str, dict[str | None, int]] = {}
    """By node, then by type. Empty for a node that is known to have none."""
    parents: dict[str, str] = {}
    """The switch above each switch."""
    leaves: dict[str, str] = {}
    blocks: dict[str, str] = {}

    def topology(self, node: str) -> dict[str, str]:
        """Widest first. Where a switch has several above it, the first that was listed counts."""
        if node in self.blocks:
            return {"block": self.blocks[node]}
        path = [self.leaves[node]] if node in self.leaves else []
        while path and len(path) < len(_LEVELS) and path[-1] in self.parents:
            path.append(self.parents[path[-1]])
        return dict(reversed(list(zip(_LEVELS, path, strict=False))))


def read_cluster(paths: Iterable[Path | str]) -> Cluster:
    cluster, problems = Cluster(), []
    for path in paths:
        records = list(_records(read_text(path, limit_bytes=128 * MIB)))
        if not records:
            remedy = "Give the output of scontrol show node or scontrol show topology."
            problems.append(Problem("has no NodeName=, SwitchName= or BlockName= line", remedy, str(path)))
        default = ""
        for line, settings in records:
            if settings.get("nodename", "").upper() == "DEFAULT":
                default = settings.get("gres", default)
                continue
            try:
                _add(cluster, {"gres": default, **settings})
            except SpellingError as error:
                problems.append(Problem(error.cause, error.remedy, str(path), line))
                break
    if problems:
        raise InputError(problems)
    return cluster


def _records(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """A record goes on over indented lines, and after a backslash."""
    record: tuple[int, dict[str, str]] | None = None
    goes_on = False
    for number, line in enumerate(text.split("\n"), 1):
        line = line.partition("#")[0].rstrip()
        if _RECORD.match(line) or not (goes_on or line[:1].isspace()):
            if record:
                yield record
            record = (number, {}) if _RECORD.match(line) else None
        goes_on = line.endswith("\\")
        if record:
            for key, value in _SETTING.findall(line.removesuffix("\\")):
                record[1].setdefault(key.lower(), value.strip('"'))
    if record:
        yield record


def _add(cluster: Cluster, settings: dict[str, str]) -> None:
    if "nodename" in settings:
        if "file" in settings or "name" in settings:
            raise SpellingError("this is gres.conf", "Give slurm.conf, or the output of scontrol show node.")
        gpus: dict[str | None, int] = {}
        for kind, count in _GPUS.findall(re.sub(r"\([^)]*\)", "", settings["gres"])):
            gpus[kind.lower() or None] = gpus.get(kind.lower() or None, 0) + int(count or 1)
        cluster.gpus.update(dict.fromkeys(_names(settings["nodename"]), gpus))
    elif "blockname" in settings:
        cluster.blocks.update(
            dict.fromkeys(_names(settings.get("nodes", "")), parse_segment(settings["blockname"]))
        )
    else:
        above, below = (
            (cluster.parents, "switches") if settings.get("switches") else (cluster.leaves, "nodes")
        )
        for name in _names(settings.get(below, "")):
            above.setdefault(name, parse_segment(settings["switchname"]))
    if (
        max(len(cluster.gpus), len(cluster.leaves), len(cluster.parents), len(cluster.blocks))
        > hostlist.MAX_HOSTS
    ):
        raise SpellingError(f"there are more nodes than the limit of {hostlist.MAX_HOSTS:,}")


def _names(text: str) -> list[str]:
    return [parse_segment(name) for name in hostlist.expand(text)]
