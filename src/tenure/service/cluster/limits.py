"""What the cluster withholds of each host: cordons, ill health, other pods, and processes that may linger."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

from tenure.client import wire
from tenure.drivers.kubernetes import hosts
from tenure.drivers.kubernetes.driver import KubernetesDriver
from tenure.drivers.kubernetes.objects import Node, Pod
from tenure.drivers.kubernetes.requests import CPU, MEMORY, amounts, requests_of, uses_gpus
from tenure.engine import messages as m
from tenure.model.events import HostLimited
from tenure.model.pool import Host

if TYPE_CHECKING:
    from tenure.service.leader import Leader

DOWN_AFTER_S = 60.0
"""A node that is not ready takes no work at once. Its runs are given up only after this."""
LINGERS_FOR_S = 30.0
"""With no agent to say, how long a force-deleted pod's processes are taken to live on."""

IN_DOUBT: Final = "a pod went before its processes were seen to end"


class Limits:
    def __init__(self, leader: "Leader", driver: KubernetesDriver) -> None:
        self._leader, self._driver, self._cluster = leader, driver, driver.cluster
        self._view, self._agents = driver.cluster.view, leader.fabrics.agents
        self._unready: dict[str, float] = {}
        self._doubts: dict[str, tuple[float, int]] = {}
        """Since when, and the orders that a report must follow to count."""
        for host, limit in leader.state.limits.items():
            if limit.closed == IN_DOUBT:
                self.doubt(host)
        self._cluster.down = set(leader.state.down)

    def doubt(self, host: str) -> None:
        if host in self._leader.state.site.hosts:
            self._doubts[host] = time.monotonic(), self._agents.ask(host)

    def trust(self, host: str) -> None:
        self._doubts.pop(host, None)

    @property
    def watched(self) -> set[str]:
        """Those whose standing can change with nothing new in the cluster."""
        return self._doubts.keys() | (self._unready.keys() - self._cluster.down)

    def forget(self, name: str) -> None:
        self._unready.pop(name, None)
        self._doubts.pop(name, None)
        self._cluster.down.discard(name)

    def of(self, host: Host, closed: str | None) -> Iterator[m.Observation]:
        """`closed` is a reason that the node itself does not show."""
        name, node = host.name, self._view.nodes.get(host.name)
        yield m.HostSeen(name, self._is_up(name, node))
        if name in self._doubts and self._is_clear(name):
            self.trust(name)
        # The doubt comes first, since the ledger must carry it to the next leader.
        if name in self._doubts or not node:
            yield m.LimitSeen(HostLimited(0, name, IN_DOUBT if name in self._doubts else "its node is gone"))
            return
        others = [
            each for each in self._view.on_host.get(name, {}).values() if not self._driver.governs(each)
        ]
        asked, room = [requests_of(each) for each in others], amounts(node.status.allocatable)
        held = Counter[str]()
        for each in asked:
            held.update(hosts.by_device(host.model or "", each.gpus))
        held[host.model or ""] += len(self.cards_claimed_by(others, name))
        fixed = {device: len(names) for device, names in host.devices().items()}
        offered = hosts.offered(self._view, node, host.model or "")
        taken = {kind: min(n, held[kind] + max(0, n - offered.get(kind, 0))) for kind, n in fixed.items()}
        closed = hosts.why_closed(node, self._cluster.conventions) or closed
        if not closed and name in self._leader.state.site.fabric_of and held.total() > sum(fixed.values()):
            closed = "pods that Tenure does not govern hold pooled GPUs there"
        yield m.LimitSeen(
            HostLimited(
                0,
                name,
                closed,
                {kind: count for kind, count in taken.items() if count},
                _beyond(sum(each.millicpus for each in asked), room[CPU], host.millicpus),
                _beyond(sum(each.memory_bytes for each in asked), room[MEMORY], host.memory_bytes),
            )
        )

    def cards_claimed_by(self, pods: list[Pod], host: str) -> list[str]:
        own = {
            (pod.metadata.namespace, each.resource_claim_name)
            for pod in pods
            for each in pod.spec.resource_claims + pod.status.resource_claim_statuses
        }
        found = self._view.claims_on(host).items() if own else ()
        return [uuid for uuid, claim in found if (claim.metadata.namespace, claim.metadata.name) in own]

    def _is_up(self, name: str, node: Node | None) -> bool:
        down, now = self._cluster.down, time.monotonic()
        if node and node.status.condition("Ready"):
            self._unready.pop(name, None)
            down.discard(name)
        elif not node or now >= self._unready.setdefault(name, now) + DOWN_AFTER_S:
            down.add(name)
        return name not in down

    def _is_clear(self, host: str) -> bool:
        since, orders = self._doubts[host]
        if not (self._cluster.conventions.agents or self._agents.has_heard(host)):
            return time.monotonic() >= since + LINGERS_FOR_S
        report = self._agents.answer(host, orders)
        return bool(report and report.gpus is not None and not self.unaccounted(host, report.gpus))

    def unaccounted(self, host: str, cards: list[wire.GpuReport]) -> list[wire.GpuReport]:
        """Those that are busy, and that no pod which still stands is known to have."""
        pods = [each for each in self._view.on_host.get(host, {}).values() if uses_gpus(each)]
        names = {f"{each.metadata.namespace}/{each.metadata.name}" for each in pods if each.spec.node_name}
        claimed = self.cards_claimed_by(pods, host)
        return [each for each in cards if each.busy and each.pod not in names and each.uuid not in claimed]


def _beyond(used: int, has: int, stated: int | None) -> int:
    return 0 if stated is None else max(0, used - max(0, has - stated))
