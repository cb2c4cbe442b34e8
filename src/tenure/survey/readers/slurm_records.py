"""Slurm's `Key=value` text: what `scontrol show` prints, and slurm.conf, gres.conf and topology.conf."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Final

from tenure.formats.hostlist import expand
from tenure.report.words import count
from tenure.survey.estate import Estate, Listing
from tenure.survey.masks import code
from tenure.survey.readers import slurm_policy
from tenure.survey.readers.slurm_nodes import (
    SWITCHES,
    gpus_in_gres,
    gpus_in_tres,
    note_held,
    parse_gres,
    sight_nodes,
)
from tenure.survey.records import Outcome

Record = dict[str, str]

HOLDING: Final = frozenset(("RUNNING", "R", "SUSPENDED", "S", "COMPLETING", "CG", "CONFIGURING", "CF"))
PARTITIONS: Final = Listing(
    id="abstractions.workloads.slurm",
    text="Batch and interactive jobs are submitted to a Slurm partition.",
    columns=("Partition", "GPUs", "Longest run"),
)

_RESERVATIONS: Final = Listing(
    id="abstractions.catalogue.slurm-reservations",
    text="Slurm sets nodes aside in these reservations. Times are the cluster's own.",
    columns=("Reservation", "Nodes", "From", "Until"),
    feature="Advance reservations of nodes (Slurm)",
    partial=True,
)
_PAIR: Final = re.compile(r'(?<!\S)([A-Za-z][\w/:]*)=("[^"]*"|\S*)')
_SHOWN: Final = re.compile(r"\b(CPUAlloc|JobState|AllocNodes=\S+ Default=\S+ QoS|NodeCnt)=")
_OPENERS: Final = ("nodename", "partitionname", "switchname", "blockname", "reservationname", "jobid", "name")
_CONTROLLER: Final = frozenset(("clustername", "slurmctldhost", "controlmachine"))
_SETTINGS: Final = _CONTROLLER | {
    "selecttype",
    "grestypes",
    "preempttype",
    "prioritytype",
    "autodetect",
    "dbdhost",
}
# What `scontrol show` prints near the end of every record.
_LAST_KEYS: Final = {"nodename": "alloctres", "jobid": "workdir", "partitionname": "totalnodes"}


def read_config(estate: Estate, text: str) -> str | None:
    if not (head := re.search(r"^Configuration data as of (\d{4}-\d\d-\d\d)?", text, re.MULTILINE)):
        return None
    if head[1]:
        estate.source.date = date.fromisoformat(head[1])
    settings = {key.lower(): value.strip() for key, value in re.findall(r"^(\w+) *=(.*)", text, re.MULTILINE)}
    if not (whole := "waittime" in settings):
        estate.mark(Outcome.PARTIAL, "the settings are cut off")
    slurm_policy.read_settings(estate, settings, whole=whole)
    return "scontrol show config"


def _records(text: str, shown: bool) -> Iterator[Record]:
    """One begins at each line that is not indented. A file, unlike what is `shown`, may have comments."""
    record: Record = {}
    for line in (text if shown else re.sub("#.*", "", text).replace("\\\n", " ")).splitlines():
        pairs = [(key.lower(), value.strip('"')) for key, value in _PAIR.findall(line)]
        if record and pairs and (not line[0].isspace() or (pairs[0][0] in _OPENERS and not shown)):
            yield record
            record = {}
        for key, value in pairs:
            record.setdefault(key, value)
    if record:
        yield record


def read_records(estate: Estate, text: str) -> str | None:
    if not re.search(
        rf"^[ \t]*({'|'.join((*_OPENERS[:-1], *_SETTINGS))})=|^Name=gpu", text, re.MULTILINE | re.IGNORECASE
    ):
        return None
    kinds: defaultdict[str, list[Record]] = defaultdict(list)
    settings: Record = {}
    shown = bool(_SHOWN.search(text))
    for record in _records(text, shown):
        first = next(iter(record))
        if first in ("nodename", "name") and "name" in record:
            kinds["gres"].append(record)
        elif first in _OPENERS:
            kinds[first].append(record)
        else:
            settings |= record
    if "dbdhost" in settings:
        estate.add("usage.held.slurmdbd", "Slurm has an accounting database.", partial=True)
        return "slurmdbd.conf"
    for kind, key in _LAST_KEYS.items():
        if shown and kinds.get(kind) and key not in kinds[kind][-1]:
            estate.mark(Outcome.PARTIAL, "its last record is cut off")
    if re.search(r"^\s*include\s", text, re.MULTILINE | re.IGNORECASE):
        estate.mark(Outcome.PARTIAL, "it includes other files, which count only if they are given too")
    configures = not shown and bool(settings.keys() & _SETTINGS - {"autodetect"})
    if configures:
        whole = bool(settings.keys() & _CONTROLLER) and estate.source.outcome is Outcome.READ
        slurm_policy.read_settings(estate, settings, whole=whole)
    _nodes(estate, kinds["nodename"])
    _gres(estate, kinds["gres"])
    _jobs(estate, kinds["jobid"])
    _switches(estate, kinds["switchname"] + kinds["blockname"])
    for record in kinds["partitionname"]:
        _partition(estate, record)
    for record in kinds["reservationname"]:
        name = estate.mask("reservation", record["reservationname"])
        estate.row(_RESERVATIONS, [name, *(record.get(key) for key in ("nodecnt", "starttime", "endtime"))])
    if configures or kinds["gres"] or "autodetect" in settings:
        return "slurm.conf" if configures else "gres.conf"
    nouns = {kind: "job" if kind == "jobid" else kind.removesuffix("name") for kind in _OPENERS[:-1]}
    held = [count(len(kinds[kind]), f"Slurm {noun} record") for kind, noun in nouns.items() if kinds[kind]]
    return ", ".join(held) or None


def _nodes(estate: Estate, records: list[Record]) -> None:
    defaults: Record = {}
    for record in records:
        if record["nodename"].upper() == "DEFAULT":
            defaults |= record
            continue
        fields = defaults | record
        sight_nodes(estate, fields["nodename"], parse_gres(fields.get("gres", "")), fields)
        if "gresused" in fields:
            note_held(estate, gpus_in_gres(fields["gresused"]), by_node=True)
        elif "alloctres" in fields and gpus_in_tres(fields.get("cfgtres", "")):
            note_held(estate, gpus_in_tres(fields["alloctres"]) or 0, by_node=True)


def _gres(estate: Estate, records: list[Record]) -> None:
    """A host's devices may take several lines. One that names no host is for the file's own."""
    hosts: defaultdict[str | None, Counter[tuple[str, str]]] = defaultdict(Counter)
    for record in records:
        if record["name"] in ("gpu", "mps", "shard"):
            files = len(expand(record["file"])) if "file" in record else 1
            for host in expand(record["nodename"]) if "nodename" in record else [None]:
                hosts[host][record["name"], record.get("type", "")] += int(record.get("count", files))
    for host, gres in hosts.items():
        sight_nodes(estate, host, gres, {})


def _jobs(estate: Estate, records: list[Record]) -> None:
    for job in records:
        gpus = gpus_in_tres(job.get("alloctres") or job.get("tres", ""))
        if gpus is None:  # Where accounting does not track GPUs, only the request shows them.
            nodes = int(job.get("numnodes", "1").partition("-")[0])
            gpus = gpus_in_gres(job.get("tresperjob", "")) or nodes * gpus_in_gres(job.get("trespernode", ""))
        note_held(estate, gpus if job.get("jobstate") in HOLDING else 0, by_node=False)


def _switches(estate: Estate, records: list[Record]) -> None:
    leaves = [each for each in records if "nodes" in each and "switches" not in each]
    for leaf in leaves:
        estate.deferred[SWITCHES] |= dict.fromkeys(expand(leaf["nodes"]), next(iter(leaf.values())))
    if leaves:
        text = (
            f"Slurm's topology groups the nodes under {count(len(leaves), 'leaf switch', 'leaf switches')}."
        )
        estate.add("architecture.network.slurm", text, partial=True)


def _partition(estate: Estate, record: Record) -> None:
    if record["partitionname"].upper() == "DEFAULT":
        return
    gpus = gpus_in_tres(record.get("tres", ""))
    name = estate.mask("partition", record["partitionname"])
    estate.row(PARTITIONS, [name, gpus, longest_run(record.get("maxtime"))])
    if gpus:
        estate.partitions.append((estate.source.id, frozenset(expand(record.get("nodes", ""))), gpus))
    if "gpu" in record.get("tresbillingweights", "").lower():
        text = f"Slurm weighs GPUs in its {code('billing')} count, which it uses for limits and fair share."
        estate.add("usage.chargeback.slurm", text, partial=True)


def longest_run(text: str | None) -> str | None:
    """One spelling for the six that Slurm takes, so that its file and its commands agree."""
    if text is None or text.upper() in ("UNLIMITED", "INFINITE"):
        return text and "no limit"
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        return None
    days, dash, clock = text.rpartition("-")
    parts = [int(each) for each in clock.split(":")]
    hours, minutes = ([*parts, 0] if dash or len(parts) == 3 else [0, *parts])[:2]
    hours, minutes = divmod((int(days or 0) * 24 + hours) * 60 + minutes, 60)
    return f"{hours}h {minutes}m" if minutes else f"{hours}h"
