"""The pool follows the nodes. No reservation can refuse what a node says, though a run can delay it."""

import time
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Final

from msgspec.structs import replace

from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.hosts import Conventions, host_of, labels_of
from tenure.drivers.kubernetes.objects import Node, ResourceSlice
from tenure.drivers.kubernetes.view import View
from tenure.model import events as e
from tenure.model.contract import Contract
from tenure.model.pool import Host, Pool
from tenure.service.sold import changed_under_jobs
from tenure.terms.eligibility import Site
from tenure.terms.selectors import keys_in

if TYPE_CHECKING:
    from tenure.service.leader import Leader

BY: Final = "kubernetes"

_GATHER_S: Final = 1.0
_LONGEST_DELAY_S: Final = 30.0
"""New terms void the grants that are on their way, so they wait for a quiet moment, up to this long."""


def keys_required(contract: Contract) -> set[str]:
    of_data = {key for each in contract.data.values() for key in each.require}
    return of_data | {key for each in contract.reservations for key in each.require}


def found_pool(view: View, conventions: Conventions, stated: Pool, keys: Collection[str]) -> Pool:
    """The stated pool, with the hosts that the cluster really has."""
    known, named = {host.name: host for host in stated.hosts}, _named_elsewhere(stated)
    names = dict.fromkeys((*known, *sorted(node.metadata.name for node in view.nodes)))
    on_fabrics = {host for fabric in stated.fabrics for host in fabric.slots}
    found = {name: _found(view, conventions, name, known.get(name), keys, on_fabrics) for name in names}
    hosts = (host or (known[name] if name in named else None) for name, host in found.items())
    return replace(stated, hosts=tuple(filter(None, hosts)))


def _named_elsewhere(pool: Pool) -> set[str]:
    named = {host for each in pool.maintenance for host in each.hosts}
    named |= {host for each in pool.prerequisites for host in each.hosts}
    return named | {host for each in pool.fabrics for host in each.slots}


def _found(
    view: View,
    conventions: Conventions,
    name: str,
    known: Host | None,
    keys: Collection[str],
    on_fabrics: Collection[str],
) -> Host | None:
    if not (node := view.nodes.get(name)):
        return None
    host = host_of(view, node, conventions, keys, known)
    if known and name in on_fabrics:
        # Its node cannot tell the GPUs that are fixed in it from those that are plugged in for now.
        return replace(host, gpus=known.gpus, model=known.model, mig=known.mig)
    return host if host.gpus else None


class Following:
    def __init__(self, leader: "Leader", cluster: Cluster) -> None:
        self._leader, self._cluster, self._view = leader, cluster, cluster.view
        self._keys: set[str] = set()
        """A node has dozens of labels, and some keep changing. The pool holds those that are asked for."""
        self.changed: set[str] = set()
        """Nodes to look at again."""
        self.draining: set[str] = set()
        """Hosts that have changed under a run. They take no other until the pool has caught up."""
        self.generation = 0
        """Goes up whenever what a selector matches may have changed."""
        self._revision = -1
        self._differs_since: float | None = None
        self._view.nodes.listeners.append(self._node_changed)
        self._view.slices.listeners.append(self._slice_changed)
        for job in leader.state.jobs.values():
            self._keys |= {*(job.spec.require or ()), *keys_in(job.spec.select)}

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if node := new or old:
            self.changed.add(node.metadata.name)
            self.generation += not (
                old and new and (old.metadata.labels, old.spec) == (new.metadata.labels, new.spec)
            )

    def _slice_changed(self, old: ResourceSlice | None, new: ResourceSlice | None) -> None:
        self.changed |= {each.spec.node_name for each in (old, new) if each}
        self.generation += 1

    def as_found(self, pool: Pool, contract: Contract) -> Pool:
        """What new terms come to. A host that has changed under a run stays as it is for now."""
        state = self._leader.state
        self._keys |= keys_required(contract) | {key for host in pool.hosts for key in host.labels}
        found = found_pool(self._view, self._cluster.conventions, pool, self._keys)
        kept = {host for _, host in changed_under_jobs(state, Site(found, state.site.contract))}
        hosts = {each.name: each for each in found.hosts} | {
            name: state.site.hosts[name] for name in sorted(kept)
        }
        self.changed |= kept ^ self.draining
        self.draining = kept
        return replace(found, hosts=tuple(hosts.values())) if hosts else pool

    def heed(self, keys: Iterable[str]) -> None:
        """A key that no node has is passed over, or a tenant could fill the memory with made-up ones."""
        new = set(keys) - self._keys
        found = (
            {key for node in self._view.nodes for key in new & labels_of(self._view, node).keys()}
            if new
            else new
        )
        if found:
            self._keys |= found
            self._amend()

    def welcome(self) -> None:
        """Takes new nodes in at once, for a scheduler that may already have used them."""
        site, conventions = self._leader.state.site, self._cluster.conventions
        new = self.changed - site.hosts.keys()
        if any(_found(self._view, conventions, name, None, self._keys, ()) for name in new):
            self._amend()

    def look(self, hosts: Iterable[str]) -> None:
        """Notes whether these hosts differ from the pool's. One that does takes no work in the meantime."""
        site, conventions = self._leader.state.site, self._cluster.conventions
        for name in hosts:
            known = site.hosts.get(name)
            if _found(self._view, conventions, name, known, self._keys, site.fabric_of) != known:
                self._differs_since = self._differs_since or time.monotonic()
                self.draining |= {name} if known else set()
            else:
                self.draining.discard(name)

    def turn(self) -> None:
        leader = self._leader
        waited = time.monotonic() - self._differs_since if self._differs_since else -1
        patience = _LONGEST_DELAY_S if leader.is_placing else _GATHER_S
        if self._revision != leader.state.revision or waited >= patience:
            self._amend()

    def _amend(self) -> None:
        leader, state = self._leader, self._leader.state
        if self.as_found(state.site.pool, state.site.contract) != state.site.pool:
            leader.settle_grants()  # That may have made runs of some.
            pool = self.as_found(state.site.pool, state.site.contract)
            leader.amend(e.TermsApplied(state.now, BY, pool))
        self._revision, self._differs_since = state.revision, None
