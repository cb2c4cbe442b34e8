"""The pool under a history: drafted where none is given, and each run placed on it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Final

from tenure.audit.history import History, PastJob, PastRun
from tenure.audit.remarks import Remarks
from tenure.formats import hostlist
from tenure.formats.keys.pool import DEFAULT_MODEL
from tenure.formats.mig import check_layout
from tenure.formats.slurm.allocation import RUN_INSTEAD
from tenure.formats.slurm.cluster import Cluster
from tenure.formats.spelling import SpellingError, listed
from tenure.model.device import device_of
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Host, Pool
from tenure.model.time import FOREVER

UNKNOWN_HOST: Final = "unknown"

_PROFILE: Final = re.compile(r"[-_.]?(?<![0-9])([1-47]g\.[0-9]{1,3}gb)")


@cache
def split_type(gpu_type: str | None) -> tuple[str | None, str | None]:
    """Slurm's name for a kind of GPU, such as `h100` or `a100_3g.20gb`, as a model and a MIG profile."""
    match = _PROFILE.search(gpu_type or "")
    model = (gpu_type or "")[: match.start()] if match else gpu_type
    return model.upper().replace("/", "-") if model else None, match[1] if match else None


def spread(gpus: int, room: Mapping[str, int]) -> dict[str, int]:
    """sacct gives only a run's total. It is spread as evenly as the hosts' sizes allow."""
    shares = dict.fromkeys(room, 0)
    largest_first = sorted(room, key=room.__getitem__, reverse=True)
    for placed, host in enumerate(reversed(largest_first)):
        hosts_left = len(room) - placed
        shares[host] = gpus if hosts_left == 1 else min(room[host], gpus // hosts_left)
        gpus -= shares[host]
    return {host: share for host, share in shares.items() if share}


def draft_pool(history: History, cluster: Cluster, remarks: Remarks) -> Pool:
    """The cluster's own account of each node, or failing that the most that the node was seen to give out."""
    seen = {node: types for node, types in _peaks(history).items() if not cluster.gpus.get(node)}
    nodes = {node: types for node, types in cluster.gpus.items() if types} | seen
    if not nodes:
        remarks.notes.append("No job ran, so no host is known (--pool, --cluster).")
        nodes = {UNKNOWN_HOST: {None: max(job.size.gpus for job in history.jobs)}}
    if seen:
        remarks.notes.append(
            f"The size of {listed(hostlist.ranges(sorted(seen)), 4)} is the most that each gave out. "
            "Hosts that ran no GPU job are missing, so utilisation may be too high (--pool, --cluster)."
        )
    return Pool(hosts=tuple(_host(node, nodes[node], cluster) for node in sorted(nodes, key=_natural)))


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]


def _peaks(history: History) -> dict[str, dict[str | None, int]]:
    changes: defaultdict[tuple[str, str | None], list[tuple[int, int]]] = defaultdict(list)
    types: dict[str, str | None] = {}
    for job in history.jobs:
        for run in job.runs:
            nodes, is_slice = run.nodes or (UNKNOWN_HOST,), split_type(run.gpu_type)[1]
            for node, gpus in spread(job.size.gpus, dict.fromkeys(nodes, FOREVER)).items():
                if not is_slice:
                    types[node] = types.get(node) or run.gpu_type
                end = max(run.end or FOREVER, run.start + 1)
                changes[node, run.gpu_type if is_slice else None] += (run.start, gpus), (end, -gpus)
    peaks: defaultdict[str, dict[str | None, int]] = defaultdict(dict)
    for (node, slice_type), steps in changes.items():
        held = peak = 0
        for _, change in sorted(steps):
            held += change
            peak = max(peak, held)
        peaks[node][slice_type or types[node]] = peak
    return peaks


def _host(name: str, counts: Mapping[str | None, int], cluster: Cluster) -> Host:
    kinds = [(*split_type(gpu_type), count) for gpu_type, count in counts.items()]
    model = next((model for model, _, _ in kinds if model), DEFAULT_MODEL)
    slices = sorted((profile for _, profile, count in kinds if profile for _ in range(count)), reverse=True)
    cards = tuple(_cards(model, slices))
    whole = sum(count for _, profile, count in kinds if not profile)
    return Host(name=name, gpus=whole + len(cards), model=model, topology=cluster.topology(name), mig=cards)


def _cards(model: str, slices: list[str]) -> Iterator[tuple[str, ...]]:
    card: list[str] = []
    for profile in slices:
        try:
            check_layout(model, [*card, profile])
        except SpellingError:
            if card:
                yield tuple(card)
            card = []
        card.append(profile)
    if card:
        yield tuple(card)


class Placer:
    """Says where a run was, and on what, in the pool's own names."""

    def __init__(self, pool: Pool, history: History) -> None:
        self._hosts = {host.name: host for host in pool.hosts}
        self._room = {host.name: sum(map(len, host.devices().values())) for host in pool.hosts}
        for fabric in pool.fabrics:
            for host, slots in fabric.slots.items():
                self._room[host] += slots
        placed = {(run.gpu_type, run.nodes) for job in history.jobs for run in job.runs}
        self._check({node for _, nodes in placed for node in nodes or (UNKNOWN_HOST,)})
        # A site's name for a type need not be the pool's, so the hosts that it was seen on say which it is.
        self._models: defaultdict[str | None, set[str | None]] = defaultdict(set)
        for gpu_type, nodes in placed:
            self._models[gpu_type].update(self._hosts[node].model for node in nodes)
        self._by_name = {host.model.upper(): host.model for host in pool.hosts if host.model}

    def hosts(self, job: PastJob, run: PastRun) -> dict[str, int]:
        nodes = run.nodes or (UNKNOWN_HOST,)
        if len(nodes) == 1:
            return {nodes[0]: job.size.gpus}
        return spread(job.size.gpus, {node: self._room[node] for node in nodes})

    def workers(self, job: PastJob) -> tuple[int, ...]:
        if job.runs:
            return tuple(self.hosts(job, job.runs[0]).values())
        # Asked for with --gpus, a job's nodes are only the least that it will take.
        nodes = max(job.size.nodes, -(-job.size.gpus // max(1, *self._room.values())))
        each, more = divmod(job.size.gpus, nodes)
        return (each + 1,) * more + ((each,) * (nodes - more) if each else ())

    def device(self, run: PastRun, hosts: Mapping[str, int]) -> str | None:
        models, profile = {self._hosts[host].model for host in hosts}, split_type(run.gpu_type)[1]
        model = models.pop() if len(models) == 1 else None
        return device_of(model or DEFAULT_MODEL, profile) if profile else model

    def wanted_model(self, job: PastJob) -> str | None:
        if job.wanted_type is None:
            return None
        seen_on = self._models.get(job.wanted_type)
        if seen_on:
            return next(iter(seen_on)) if len(seen_on) == 1 else None
        return self._by_name.get(split_type(job.wanted_type)[0] or "")

    def overfull(self, history: History) -> list[str]:
        """Hosts on which a single run held more than the pool gives them."""
        sizes = {(job.size.gpus, run.nodes): (job, run) for job in history.jobs for run in job.runs}
        held = (share for placed in sizes.values() for share in self.hosts(*placed).items())
        return sorted({host for host, gpus in held if gpus > self._room[host]})

    def _check(self, nodes: set[str]) -> None:
        missing = sorted(nodes - self._hosts.keys(), key=_natural)
        if missing == [UNKNOWN_HOST]:
            raise InputError(Problem("the history has no NodeList to set against the pool", RUN_INSTEAD))
        if missing:
            cause = f"GPU jobs ran on hosts that the pool lacks: {listed(hostlist.ranges(missing))}"
            raise InputError(Problem(cause, "Add them to the pool, or leave out --pool to get a draft."))
