"""Slurm's nodes and their generic resources, whichever command or file lists them."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Final

from tenure.formats import devices
from tenure.formats.hostlist import expand
from tenure.formats.text import MIB
from tenure.survey.estate import Basis, Estate, Sighting

SWITCHES: Final = "Slurm switches"

_GRES: Final = re.compile(
    r"(?:gres[:/])?(gpu|mps|shard)(?::(?!\d+[kK]?$)([^:=]*))?(?::no_consume)?(?:[:=](\d+))?"
)


def parse_gres(text: str) -> Counter[tuple[str, str]]:
    """Counts by name and type, from `gpu:h100:8(S:0-1),shard:64` or `gres/gpu:2`."""
    counts: Counter[tuple[str, str]] = Counter()
    for item in re.sub(r"\([^)]*\)?", "", text).split(","):
        if found := _GRES.fullmatch(item.strip()):
            counts[found[1], found[2] or ""] += int(found[3] or 1)
    return counts


def gpus_in_gres(text: str) -> int:
    return sum(count for (name, _), count in parse_gres(text).items() if name == "gpu")


def gpus_in_tres(text: str) -> int | None:
    """`gres/gpu:h100=8,gres/gpu=8` is eight GPUs. None where GPUs are not named."""
    if total := re.search(r"gres/gpu=(\d+)", text):
        return int(total[1])
    typed = re.findall(r"gres/gpu:[^=,]+=(\d+)", text)
    return sum(map(int, typed)) if typed else None


def sight_nodes(
    estate: Estate, names: str | None, gres: Mapping[tuple[str, str], int], fields: Mapping[str, str]
) -> None:
    """`fields` are a node's settings under lower-case keys. Nodes with no GPU are left out."""
    estate.saw("Slurm's nodes")
    if names and "=" in names:
        raise ValueError("a node's settings stand inside its name's quotes")
    gpus = {kind: devices.bounded(count) for (name, kind), count in gres.items() if name == "gpu" and count}
    if not gpus:
        return
    model = devices.one_model(list(gpus))
    slices: Counter[str] = Counter()
    for kind, count in gpus.items():
        if profile := devices.profile_in(kind):
            slices[profile] += count
    cut = devices.least_cards(model, slices) if slices else 0
    sharing = {name for (name, _), count in gres.items() if count} - {"gpu"}
    cpus, memory = fields.get("cputot") or fields.get("cpus", ""), fields.get("realmemory", "")
    for host in expand(names) if names else [None]:
        estate.sight(
            Sighting(
                basis=Basis.OFFERED,
                host=host,
                model=model,
                cards=sum(gpus.values()) - slices.total() + cut,
                at_least=bool(slices),
                slices=dict(slices),
                sharing="Slurm shards" if "shard" in sharing else "MPS" if sharing else "none",
                offers={"gres/gpu": sum(gpus.values())},
                scheduler="Slurm",
                traits={"platform": "Slurm"},
                millicpus=int(cpus) * 1000 if cpus.isdecimal() else None,
                # One megabyte is what Slurm shows where nobody has set it.
                memory_bytes=int(memory) * MIB if memory.isdecimal() and memory != "1" else None,
            )
        )


def note_held(estate: Estate, gpus: int, *, by_node: bool) -> None:
    counted_by_node, so_far = estate.slurm_held.get(estate.source.id, (by_node, 0))
    if by_node == counted_by_node:
        estate.slurm_held[estate.source.id] = by_node, so_far + gpus
    elif by_node:
        estate.slurm_held[estate.source.id] = by_node, gpus
