"""From a grant to bound pods. A pin cannot be undone, so none is made until the whole gang fits."""

import time
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import islice
from typing import Any, Final, NamedTuple

from tenure.drivers.kubernetes import matching, names, writes
from tenure.drivers.kubernetes.api import ApiError
from tenure.drivers.kubernetes.claims import UngovernableError, claims_for
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.translation import plain_job
from tenure.drivers.protocol import Order, Workload

UNSCHEDULABLE_FOR_S = 30.0
"""How long the scheduler may turn a pinned pod away, as it does while another pod is leaving."""

_MOST_TRIES: Final = 100_000


class Remedy(Enum):
    """What is to become of a job whose grant cannot be used."""

    PLAN_AGAIN = auto()
    SUBMIT_AGAIN = auto()
    """Its pods are no longer as they were submitted."""
    BACK_OFF = auto()
    """The cluster turned it away, and may well do so again."""


class CalledOffError(Exception):
    def __init__(self, reason: str, remedy: Remedy = Remedy.PLAN_AGAIN, host: str | None = None) -> None:
        super().__init__(reason)
        self.reason, self.remedy, self.host = reason, remedy, host


class Patience:
    """With a scheduler that turns a pinned pod away."""

    _since: float | None = None

    def runs_out_with(self, pod: Pod) -> str | None:
        """The scheduler's reason, once it has."""
        refusal = pod.status.condition("PodScheduled", "False")
        if not refusal or refusal.reason != "Unschedulable":
            return None
        self._since = self._since or time.monotonic()
        return (
            refusal.message or refusal.reason
            if time.monotonic() > self._since + UNSCHEDULABLE_FOR_S
            else None
        )


class _Seat(NamedTuple):
    pod: Pod
    host: str
    claims: list[dict[str, Any]]


def grant_key(order: Order) -> tuple[str, str]:
    return order.job.name, str(order.grant.grant)


def workload_in(order: Order) -> Workload:
    if not order.launch.workload:
        raise LookupError(f"{order.job.name} is no workload of a cluster's")
    return order.launch.workload


def pinned_for(cluster: Cluster, order: Order) -> list[Pod]:
    pods = cluster.pinned.get(grant_key(order), {}).values()
    return [each for each in pods if each.metadata.namespace == workload_in(order).namespace]


class Placing:
    def __init__(self, cluster: Cluster, order: Order, pooled: Mapping[str, str | None]) -> None:
        """`pooled` has the UUID of each GPU on a fabric."""
        self.order, self._cluster, self._pooled = order, cluster, pooled
        self.errands = cluster.errands(starting=True)
        self.seats: list[_Seat] = []
        self.uuids: dict[str, tuple[str, ...]] = {}
        self._patience = Patience()

    def bound(self) -> list[Pod] | None:
        """All its pods, once each is bound. Until then it does what it can. Raises `CalledOffError`."""
        view, seen = self._cluster.view, list[Pod]()
        self.seats = self.seats or self._choose()
        for worker, seat in enumerate(self.seats):
            pod = view.pods.get(seat.pod.metadata.name, seat.pod.metadata.namespace)
            if (
                not pod
                or pod.uid != seat.pod.uid
                or (not pod.spec.node_name and (pod.terminating or pod.ended))
            ):
                raise CalledOffError(f"pod {seat.pod.metadata.name} went before it was bound")
            if pod.gated:
                self._pin(worker, seat._replace(pod=pod))
            elif pod.grant != grant_key(self.order) or pod.host != seat.host:
                raise CalledOffError(f"pod {pod.metadata.name} was let through by another hand")
            elif not pod.spec.node_name:
                self._mind_the_scheduler(pod)
            seen.append(pod)
        return seen if seen and all(each.spec.node_name for each in seen) else None

    def _pin(self, worker: int, seat: _Seat) -> None:
        pod, api, (job, grant) = seat.pod, self._cluster.api, grant_key(self.order)
        if writes.is_fenced(pod, job, self.order.grant.grant):
            raise CalledOffError("a later leader has fenced it")
        annotations = {names.JOB: job, names.GRANT: grant, names.WORKER: str(worker)}

        def pin() -> None:
            for claim in seat.claims:
                writes.make_claim(api, pod.metadata.namespace, claim)
            writes.pin(api, pod, seat.host, annotations, self._cluster.conventions.tolerate)

        key = pod.uid, pod.metadata.resource_version
        error = self.errands.failure(key)
        if isinstance(error, ApiError) and error.status in (400, 403, 422):
            raise CalledOffError(f"pod {pod.metadata.name} cannot be pinned: {error}", Remedy.BACK_OFF)
        self.errands.ensure(key, pin)

    def _mind_the_scheduler(self, pod: Pod) -> None:
        if refusal := self._patience.runs_out_with(pod):
            reason = f"the scheduler would not bind {pod.metadata.name}: {refusal}"
            raise CalledOffError(reason, Remedy.BACK_OFF, pod.host)

    def close(self) -> None:
        """It has become a run, or never will."""
        self.errands.call_off()
        for seat in self.seats:
            self._cluster.view.seated.pop(seat.pod.uid, None)

    def _choose(self) -> list[_Seat]:
        """Nothing, while it must wait a moment."""
        cluster, job, view = self._cluster, self.order.job, self._cluster.view
        pods, hosts = (
            cluster.gated.of(workload_in(self.order))[: len(job.workers)],
            self.order.grant.gpus.keys(),
        )
        if len(pods) < len(job.workers):
            raise CalledOffError("some of its pods have gone", Remedy.SUBMIT_AGAIN)
        if hosts & cluster.leaving:
            return []
        if closed := hosts & cluster.closed:
            raise CalledOffError(f"{min(closed)} has been closed")
        try:
            now = plain_job(view, job.name, view.tenant_of(pods[0].metadata.namespace) or "", pods)
        except UngovernableError as error:
            raise CalledOffError(str(error), Remedy.SUBMIT_AGAIN) from None
        same = ("tenant", "service_class", "workers", "slice", "data", "millicpus", "memory_bytes", "limit")
        if any(getattr(now, each) != getattr(job, each) for each in same):
            raise CalledOffError("its pods are not as they were", Remedy.SUBMIT_AGAIN)
        granted = {host: len(gpus) for host, gpus in self.order.grant.gpus.items()}
        places = seat_workers(job.workers, granted, self.order.grant.workers)
        near_others = matching.among_other_pods(view, pods)
        for pod, host in zip(pods, places, strict=True):
            node = view.nodes.get(host)
            if not node or not matching.fits(view, cluster.conventions, pod, node, *near_others):
                raise CalledOffError(f"{host} no longer suits {pod.metadata.name}", Remedy.SUBMIT_AGAIN)
            if self.order.isolated and (cause := matching.why_not_isolated(view, pod)):
                raise CalledOffError(cause, Remedy.SUBMIT_AGAIN)
        cards = {host: self._cards_on(host) for host in granted if view.cards(host)}
        if any(len(each) < granted[host] for host, each in cards.items()):
            return []  # The last holder's claim is still allocated.
        left: dict[str, Iterator[str]] = {host: iter(cards.get(host, ())) for host in granted}
        try:
            seats = [
                _Seat(pod, host, claims_for(view, pod, left[host]))
                for pod, host in zip(pods, places, strict=True)
            ]
        except StopIteration:
            raise CalledOffError("its host no longer offers GPUs by DRA", Remedy.SUBMIT_AGAIN) from None
        self.uuids = cards
        cluster.spoken_for.update(*cards.values())
        view.seated |= {each.pod.uid: (each.host, each.pod) for each in seats}
        return seats

    def _cards_on(self, host: str) -> tuple[str, ...]:
        """A pooled GPU is the very card. A host's fixed ones are alike, so any that are free will do."""
        view, granted = self._cluster.view, self.order.grant.gpus[host]
        free = sorted(view.cards(host).keys() - view.claims_on(host).keys() - self._cluster.spoken_for)
        named = [uuid for gpu in granted if (uuid := self._pooled.get(gpu)) and uuid in free]
        fixed = (uuid for uuid in free if uuid not in self._pooled.values())
        return (*named, *islice(fixed, sum(gpu not in self._pooled for gpu in granted)))


def seat_workers(
    workers: Sequence[int], gpus: Mapping[str, int], counts: Mapping[str, int] | None
) -> list[str]:
    """Each worker's host. A grant says only how many GPUs, and perhaps workers, each host has."""
    if len(set(workers)) == 1:
        return [host for host, count in gpus.items() for _ in range(count // workers[0])]
    room = {host: (count, counts[host] if counts else len(workers)) for host, count in gpus.items()}
    order = sorted(range(len(workers)), key=lambda worker: -workers[worker])
    chosen: list[str] = []
    choices = [_hosts_for(workers[order[0]], room)]
    for _ in range(_MOST_TRIES):
        size = workers[order[len(chosen)]]
        if host := next(choices[-1], None):
            room[host] = room[host][0] - size, room[host][1] - 1
            chosen.append(host)
            if len(chosen) == len(workers):
                return [host for _, host in sorted(zip(order, chosen, strict=True))]
            choices.append(_hosts_for(workers[order[len(chosen)]], room))
        elif chosen:
            choices.pop()
            host = chosen.pop()
            room[host] = room[host][0] + workers[order[len(chosen)]], room[host][1] + 1
    raise CalledOffError("its workers could not be fitted to the hosts granted", Remedy.BACK_OFF)


def _hosts_for(size: int, room: Mapping[str, tuple[int, int]]) -> Iterator[str]:
    """One of each kind, those that it fills first."""
    alike = {left: host for host, left in reversed(list(room.items())) if left[0] >= size and left[1]}
    return iter([alike[left] for left in sorted(alike)])
