"""A fabric under a cluster: a GPU is ready once its node offers it, and leaves only a node that is shut."""

from functools import partial
from typing import TYPE_CHECKING, Final

from msgspec.structs import replace

from tenure.drivers.kubernetes import names, writes
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.errands import Errands
from tenure.drivers.kubernetes.hosts import uses_dra
from tenure.drivers.kubernetes.objects import Node
from tenure.drivers.kubernetes.requests import amounts, requests_of, uses_gpus
from tenure.engine import messages as m
from tenure.engine.stages import Stage
from tenure.service.fabrics.facts import fabric_named, uuids_of

if TYPE_CHECKING:
    from tenure.service.leader import Leader

LEAVING: Final = "a GPU is to leave it, and its kubelet could give that one to any pod"


class Moves:
    def __init__(self, leader: "Leader", cluster: Cluster) -> None:
        self._leader, self._cluster, self._view = leader, cluster, cluster.view
        self._errands: dict[str, Errands] = {}

    def turn(self) -> set[str]:
        """Taints each host with a device plugin that a GPU is to leave. Returns those that have changed."""
        state, leaving = self._leader.state, set[str]()
        for name, mover in self._leader.engine.runs.movers.items():
            known = state.fabrics[name]
            leaving.update(filter(None, [mover.clearing]))
            if known.effect and known.effect.intent.kind == "detach":
                leaving.add(known.effect.intent.host)
            if known.qualifying and known.qualification:
                leaving.update(known.qualification.hosts)
        nodes = filter(None, map(self._view.nodes.get, leaving))
        leaving = {each.metadata.name for each in nodes if not uses_dra(self._view, each)}
        for node in filter(None, map(self._view.nodes.get, state.site.fabric_of)):
            name, version = node.metadata.name, node.metadata.resource_version
            if _is_shut(node) != (name in leaving):
                write = partial(writes.set_moving, self._cluster.api, node, moving=name in leaving)
                self._errands.setdefault(name, self._cluster.errands()).ensure(version, write)
            else:
                self._errands.pop(name, None)
        changed, self._cluster.leaving = leaving ^ self._cluster.leaving, leaving
        return changed

    def as_offered(self, view: m.FabricView) -> m.FabricView:
        """The hosts' own word, less what their nodes do not bear out."""
        if view.attached is None:
            return view
        state = self._leader.state
        uuids = uuids_of(fabric_named(state, view.fabric), state.fabrics[view.fabric])
        hosts = {name: self.offered(name, seen, uuids) for name, seen in view.hosts.items()}
        nodes = filter(None, map(self._view.nodes.get, view.hosts))
        kubelets = {f"{each.metadata.name}/kubelet": each.status.node_info.kubelet_version for each in nodes}
        versions = view.versions | {part: version for part, version in kubelets.items() if version}
        return replace(view, hosts=hosts, versions=versions)

    def offered(self, host: str, seen: m.HostView, uuids: dict[str, str]) -> m.HostView:
        if not (node := self._view.nodes.get(host)):
            return replace(seen, ready=frozenset())
        return self._by_dra(host, seen, uuids) if uses_dra(self._view, node) else self._by_count(node, seen)

    def _by_dra(self, host: str, seen: m.HostView, uuids: dict[str, str]) -> m.HostView:
        offered = self._view.cards(host)
        claimed = self._view.claims_on(host).keys() | self._cluster.spoken_for
        return replace(
            seen,
            ready=frozenset(gpu for gpu in seen.ready if uuids.get(gpu) in offered),
            busy=seen.busy | {gpu for gpu in seen.present if uuids.get(gpu) in claimed},
        )

    def _by_count(self, node: Node, seen: m.HostView) -> m.HostView:
        """The kubelet picks the cards, so a grant's names are only counted, and every card must be fit."""
        name, state = node.metadata.name, self._leader.state
        pods = [each for each in self._view.on_host.get(name, {}).values() if uses_gpus(each)]
        on_its_way = any(host == name for host, _ in self._view.seated.values())
        running = self._leader.engine.allocator.running_on({name}, set())
        grants = (job.grant for each in running if (job := state.jobs[each]).stage is Stage.RUNNING)
        held = frozenset(gpu for grant in grants if grant for gpu in grant.gpus[name])
        cut = len(state.site.hosts[name].mig)
        offers_all = amounts(node.status.allocatable)[names.GPU] >= len(seen.ready | seen.busy) - cut
        explained = len(seen.busy) <= sum(sum(requests_of(each).gpus.values()) for each in pods)
        fit = offers_all and explained and seen.present <= seen.ready | seen.busy
        crowded = bool(seen.busy or pods or on_its_way) or not _is_shut(node)
        return m.HostView(seen.present, seen.present & held, seen.present if fit else frozenset(), crowded)


def _is_shut(node: Node) -> bool:
    return any(each.key == names.MOVING for each in node.spec.taints)
