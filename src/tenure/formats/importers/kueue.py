"""Kueue's queues as a draft contract. What Kueue has no word for is left unstated."""

from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from math import gcd
from pathlib import Path
from typing import Final

from msgspec import Struct

from tenure.formats.hostlist import MAX_HOSTS
from tenure.formats.importers import kueue_pool
from tenure.formats.importers.imported import Assumption, Imported
from tenure.formats.importers.kueue_objects import Cluster, ClusterQueue, Flavor, Holder, read_cluster, texts
from tenure.formats.scenario import DEFAULT_START
from tenure.formats.spelling import SpellingError, listed
from tenure.model.contract import Billing, Contract, Preemption, Reservation, ServiceClass, Sharing, Tenant
from tenure.model.device import device_of, share
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Host, Pool
from tenure.model.scenario import Scenario

_NEVER: Final = Preemption(notice=None)
_BOUNDLESS: Final = 1_000_000
"""A quota this large is how people write "no limit"."""


class _Quota(Struct, frozen=True):
    flavor: str
    profile: str
    nominal: int
    borrowing: int | None
    lending: int | None


def import_kueue(paths: Iterable[Path], *, host_gpus: int = 8, resources: tuple[str, ...] = ()) -> Imported:
    """`resources` names those that count whole GPUs, besides any that ends in `/gpu`."""
    cluster = read_cluster(paths)
    if not cluster.queues:
        raise InputError(
            Problem("no ClusterQueue was found", "See `tenure import kueue --help` for what to dump.")
        )
    try:
        return _Importer(cluster, host_gpus, resources).run()
    except SpellingError as error:
        raise InputError(Problem(error.cause, error.remedy)) from None


class _Importer:
    def __init__(self, cluster: Cluster, host_gpus: int, resources: tuple[str, ...]) -> None:
        self._cluster, self._host_gpus, self._resources = cluster, host_gpus, resources
        self._assumed: dict[str, str] = {}
        self._warned: dict[str, list[str]] = {}
        self._classes: dict[str, ServiceClass] = {}
        self._roots = {name: self._root(queue.member_of) for name, queue in cluster.queues.items()}
        self._quotas = {name: list(self._gpu_quotas(name, queue)) for name, queue in cluster.queues.items()}
        # A Cohort's own quota adds to its members'. It is no cap on them.
        common = [each for name, cohort in cluster.cohorts.items() for each in self._gpu_quotas(name, cohort)]
        self._promised: Counter[tuple[str, str]] = Counter()
        for quota in (*(each for quotas in self._quotas.values() for each in quotas), *common):
            self._promised[quota.flavor, quota.profile] += quota.nominal
        self._common = self._gpus((each.flavor, each.profile, each.nominal) for each in common)
        self._hosts = kueue_pool.real_hosts(cluster, resources) if cluster.nodes else []

    def run(self) -> Imported:
        if not self._promised:
            raise SpellingError(
                "no queue has a quota of GPUs", "If they go by another name, pass --resource NAME."
            )
        pool = self._pool()
        weights = self._weights()
        tenants = {
            name: self._tenant(name, queue, weights[name]) for name, queue in self._cluster.queues.items()
        }
        promised = self._gpus((*key, count) for key, count in self._promised.items())
        warnings = list(self._oversold(promised, pool.gpus)) if self._cluster.nodes else []
        self._note_what_is_lost()
        warnings += [f"{text}: {listed(dict.fromkeys(names))}" for text, names in self._warned.items()]
        return Imported(
            source="Kueue's objects.",
            scenario=Scenario(
                start=DEFAULT_START, pool=pool, contract=Contract(classes=self._classes, tenants=tenants)
            ),
            assumptions=tuple(Assumption(*each) for each in self._assumed.items()),
            warnings=tuple(warnings),
            figures={
                "promised_gpus": promised,
                "present_gpus": pool.gpus if self._cluster.nodes else None,
                "priorities": self._cluster.priorities,
            },
        )

    def _warn(self, text: str, name: str) -> None:
        self._warned.setdefault(text, []).append(name)

    def _root(self, cohort: str) -> str:
        """Empty for a queue that shares with nobody. A cohort needs no object of its own."""
        seen = [cohort]
        while (spec := self._cluster.cohorts.get(cohort)) and (cohort := spec.parent_name or spec.parent):
            if cohort in seen:
                raise SpellingError(
                    f"cohorts {listed(seen)} form a cycle", "Kueue admits nothing in them either."
                )
            seen.append(cohort)
        return seen[-1]

    def _gpu_quotas(self, name: str, holder: Holder) -> Iterator[_Quota]:
        for flavor, quota in holder.quotas():
            profile = kueue_pool.profile_of(quota.name, self._resources)
            if profile is None:
                self._warn("quotas of these resources are left out", quota.name)
                continue
            if flavor not in self._cluster.flavors:
                self._warn(
                    "these flavors were not given, so they select any host; Kueue would not admit", flavor
                )
            if quota.nominal_quota % 1:
                self._warn("a fraction of a GPU was rounded down in", name)
            if boundless := quota.nominal_quota >= _BOUNDLESS:
                self._warn("a quota of a million or more is taken to reserve nothing in", name)
            borrowing, lending = (
                None if each is None or each >= _BOUNDLESS else int(each)
                for each in (quota.borrowing_limit, quota.lending_limit)
            )
            yield _Quota(flavor, profile, 0 if boundless else int(quota.nominal_quota), borrowing, lending)

    def _flavor(self, name: str) -> Flavor:
        return self._cluster.flavors.get(name, Flavor())

    @staticmethod
    def _gpus(counts: Iterable[tuple[str, str, int]]) -> int:
        """In whole cards, from counts by flavor and profile."""
        return int(
            sum((share(device_of(flavor, profile)) * count for flavor, profile, count in counts), Fraction())
        )

    def _pool(self) -> Pool:
        if not self._cluster.nodes:
            self._assumed["pool"] = (
                f"no Nodes were given, so stand-in hosts of {self._host_gpus} GPUs hold exactly the quotas"
            )
            if sum(self._promised.values()) > MAX_HOSTS * self._host_gpus:
                raise SpellingError(
                    f"the quotas need more than the limit of {MAX_HOSTS:,} hosts", "Give the Nodes too."
                )
            for (name, profile), count in self._promised.items():
                self._hosts += kueue_pool.stand_ins(name, self._flavor(name), profile, count, self._host_gpus)
                for level in kueue_pool.levels_of(self._flavor(name), self._cluster):
                    self._warn("without Nodes, no host has these topology levels", level)
        elif any(host.mig for host in self._hosts):
            self._assumed["MIG"] = "Nodes do not say which slices share a card; they are packed largest first"
        if not self._hosts:
            raise SpellingError(
                "no host with GPUs was found", "Give the output of `kubectl get nodes -o json` too."
            )
        return Pool(hosts=tuple(self._hosts))

    def _hosts_of(self, flavor: str, profile: str) -> list[tuple[Host, int]]:
        """Each with its count of such devices."""
        chosen = (host for host in self._hosts if kueue_pool.selects(self._flavor(flavor), host.labels))
        return [(host, count) for host in chosen if (count := kueue_pool.devices(host)[profile])]

    def _oversold(self, promised: int, present: int) -> Iterator[str]:
        if promised > present:
            why = (
                f", {self._common} by Cohorts, whose quota adds to their members' and is no cap"
                if self._common
                else ""
            )
            yield f"{promised} GPUs are promised against {present} present{why}"
        for (flavor, profile), count in self._promised.items():
            found = sum(each for _, each in self._hosts_of(flavor, profile))
            if count > found and (count, found) != (promised, present):
                yield f"flavor {listed([flavor])}: {count} {profile or 'GPUs'} promised, {found} present"

    def _weights(self) -> dict[str, int]:
        """Whole numbers in the same proportions."""
        given = {name: queue.fair_sharing.weight for name, queue in self._cluster.queues.items()}
        if len(set(given.values())) > 1:
            self._assumed["weights"] = "fair sharing is on; only Kueue's own configuration can say"
        for name in (name for name, weight in given.items() if not weight):
            self._warn("a weight of 0 (always last) became the least weight in", name)
        thousandths = {
            name: max(1, int(min(weight, Decimal(_BOUNDLESS)) * 1000)) for name, weight in given.items()
        }
        unit = gcd(*thousandths.values())
        return {name: weight // unit for name, weight in thousandths.items()}

    def _tenant(self, name: str, queue: ClusterQueue, weight: int) -> Tenant:
        quotas, root = self._quotas[name], self._roots[name]
        if not quotas:
            self._warn("these queues have no GPU quota, so they may use no class", name)
            return Tenant(name=name, classes=())
        lends = bool(root) and any(each.lending != 0 for each in quotas)
        borrows = bool(root) and any(each.borrowing != 0 for each in quotas)
        peers = (
            self._cluster.queues[peer]
            for peer, other in self._roots.items()
            if other == root and peer != name
        )
        # Once a queue is over its quota, any of its jobs may be the victim, not only the one that borrowed.
        reclaimed = borrows and any(peer.preemption.reclaim_within_cohort != "Never" for peer in peers)
        safe = queue.preemption.within_cluster_queue == "Never" and not reclaimed
        if (
            lends
            and any(each.nominal for each in quotas)
            and queue.preemption.reclaim_within_cohort == "Never"
        ):
            self._warn(
                "these queues lend quota that Kueue lets them never take back, where Tenure would", name
            )
        borrowed = self._class("borrowed", safe, Sharing(borrow=True)) if borrows else None
        stem = "quota" + ("" if lends else "-unlent") + ("" if borrows else "-capped")
        own = self._class(stem, safe, Sharing(lend=lends, overflow=borrowed))
        limited = borrows and all(each.borrowing is not None for each in quotas)
        lendable = [
            (each.flavor, each.profile, each.nominal if each.lending is None else each.lending)
            for each in quotas
        ]
        reservations = tuple(self._reservations(name, own, quotas))
        return Tenant(
            name=name,
            classes=((own,) if reservations else ()) + ((borrowed,) if borrowed else ()),
            max_borrowed=self._gpus((each.flavor, each.profile, each.borrowing or 0) for each in quotas)
            if limited
            else None,
            max_lent=self._gpus(lendable)
            if lends and any(each.lending is not None for each in quotas)
            else None,
            weight=weight,
            reservations=reservations,
        )

    def _class(self, stem: str, safe: bool, sharing: Sharing) -> str:
        name = stem if safe else f"{stem}-preemptible"
        self._classes[name] = ServiceClass(
            name=name,
            start=None,
            topology=None,
            preemption=_NEVER if safe else None,
            billing=Billing(price=None),
            sharing=sharing,
        )
        return name

    def _reservations(self, tenant: str, service_class: str, quotas: list[_Quota]) -> Iterator[Reservation]:
        self._assumed["reservations"] = (
            "a nominal quota is only a count; it became whole hosts and a block for the rest"
        )
        number = 0
        for quota in quotas:
            hosts = self._hosts_of(quota.flavor, quota.profile)
            sizes = Counter(count for _, count in hosts) or Counter([self._host_gpus])
            size = max(sizes, key=lambda each: (sizes[each] * each, each))
            models = {host.model for host, _ in hosts}
            for blocks, gpus in ((quota.nominal // size, size), (1, quota.nominal % size)):
                if blocks and gpus:
                    number += 1
                    yield Reservation(
                        name=f"{tenant}-{number}",
                        tenant=tenant,
                        service_class=service_class,
                        blocks=blocks,
                        gpus=gpus,
                        opens=DEFAULT_START,
                        model=next(iter(models)) if len(models) == 1 else None,
                        slice=quota.profile or None,
                        require=texts(self._flavor(quota.flavor).node_labels),
                    )

    def _note_what_is_lost(self) -> None:
        cluster = self._cluster
        if self._common:
            self._assumed["cohorts"] = f"their own {self._common} GPUs of quota are reserved by nobody"
        if cluster.priorities:
            values = ", ".join(f"{name} = {value}" for name, value in cluster.priorities.items())
            self._assumed["priorities"] = f"each orders jobs, so give it as a job's priority: {values}"
        if len(roots := sorted(set(self._roots.values()) - {""})) > 1:
            self._warned["these cohorts do not lend to each other in Kueue, and would here"] = roots
        for name, cohort in cluster.cohorts.items():
            limits = any(
                each.borrowing_limit is not None or each.lending_limit is not None
                for _, each in cohort.quotas()
            )
            if limits or cohort.fair_sharing.weight != 1:
                self._warn("limits and weights of a whole cohort are left out", name)
        for name, flavor in cluster.flavors.items():
            if flavor.node_taints:
                self._warn("taints are left out of flavors", name)
            if flavor.topology_name and flavor.topology_name not in cluster.topologies:
                self._warn("these topologies were not given", flavor.topology_name)
        for name, queue in cluster.queues.items():
            lost = {
                "StrictFIFO is left out, so later jobs may pass, in": queue.queueing_strategy == "StrictFIFO",
                "these queues are on hold in Kueue, and open here": queue.stop_policy != "None",
                "these queues select no namespace in Kueue, and are open here": queue.namespace_selector
                is None,
                "admission checks are left out of": queue.admission_checks or queue.admission_checks_strategy,
                "preemption by job priority is left out of": queue.preemption.within_cluster_queue != "Never",
                "limits on each flavor became one for the tenant in": len(self._quotas[name]) > 1
                and bool(self._roots[name]),
            }
            for text in (text for text, applies in lost.items() if applies):
                self._warn(text, name)
