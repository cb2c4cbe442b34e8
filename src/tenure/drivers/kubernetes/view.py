"""The cluster as it was last seen. Feeds bring changes from their threads, and one thread takes them in."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, Final, Generic, TypeVar

from msgspec.structs import replace

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes import objects as o
from tenure.drivers.kubernetes.api import Api
from tenure.drivers.kubernetes.feed import Change, Deleted, Feed, Listed
from tenure.drivers.protocol import UnreachableError

T = TypeVar("T", bound=o.Object)

DRA: Final = "/apis/resource.k8s.io/v1"

_LISTED_WITHIN_S: Final = 120


class Table(Generic[T]):
    """All objects of one kind. Listeners are told what each was and is; None before and after its life."""

    def __init__(self, api: Api, path: str, kind: type[T], **options: Any) -> None:
        self._changes: deque[Change[T]] = deque()
        self.path, self.feed = path, Feed(api, path, kind, self._changes.append, **options)
        self._items: dict[tuple[str, str], T] = {}
        self.listeners: list[Callable[[T | None, T | None], None]] = []

    def __iter__(self) -> Iterator[T]:
        return iter(self._items.values())

    def get(self, name: str, namespace: str = "") -> T | None:
        return self._items.get((namespace, name))

    def wait_for_its_list(self) -> None:
        """Raises `UnreachableError`."""
        deadline = time.monotonic() + _LISTED_WITHIN_S
        while not self.feed.listed.wait(0.05):
            trouble = self.feed.trouble
            # A server that has just started turns lists away until its caches are filled.
            if (trouble and trouble.status != 429) or time.monotonic() > deadline:
                kind = self.path.rpartition("/")[2]
                raise UnreachableError(f"the cluster's {kind} cannot be listed: {trouble or 'no answer'}")

    def take_in(self) -> None:
        for _ in range(len(self._changes)):
            change = self._changes.popleft()
            if isinstance(change, Listed):
                listed = {each.metadata.uid for each in change.items}
                for each in [each for each in self if each.metadata.uid not in listed]:
                    self._remove(each)
                for each in change.items:
                    self._put(each)
            else:
                self._put(change.item)  # What was deleted comes with its last state.
                if isinstance(change, Deleted):
                    self._remove(change.item)

    def _put(self, item: T) -> None:
        metadata = item.metadata
        if metadata.annotations:
            kept = {key: value for key, value in metadata.annotations.items() if _is_read(key)}
            item = replace(item, metadata=replace(metadata, annotations=kept))
        old = self._items.get(key := (metadata.namespace, metadata.name))
        if old and old.metadata.uid != metadata.uid:
            self._remove(old)
            old = None
        if not old or old.metadata.resource_version != metadata.resource_version:
            self._items[key] = item
            for tell in self.listeners:
                tell(old, item)

    def _remove(self, item: T) -> None:
        old = self._items.pop((item.metadata.namespace, item.metadata.name))
        for tell in self.listeners:
            tell(old, None)


def _is_read(annotation: str) -> bool:
    return annotation.startswith(("tenure/", "batch.kubernetes.io/", "deployment.kubernetes.io/", "kueue."))


class View:
    def __init__(self, api: Api) -> None:
        self.namespaces = Table(api, "/api/v1/namespaces", o.Object, metadata_only=True)
        self.nodes = Table(api, "/api/v1/nodes", o.Node)
        self.slices = Table(api, f"{DRA}/resourceslices", o.ResourceSlice, optional=True)
        self.claims = Table(api, f"{DRA}/resourceclaims", o.ResourceClaim, optional=True)
        self.templates = Table(api, f"{DRA}/resourceclaimtemplates", o.ClaimTemplate, optional=True)
        self.policies = Table(api, "/apis/networking.k8s.io/v1/networkpolicies", o.NetworkPolicy)
        self.replica_sets = Table(api, "/apis/apps/v1/replicasets", o.Object, metadata_only=True)
        self.jobs = Table(api, "/apis/batch/v1/jobs", o.BatchJob)
        self.pods = Table(api, "/api/v1/pods", o.Pod)
        self._tables: list[Table[Any]] = [each for each in vars(self).values() if isinstance(each, Table)]
        self.on_host: defaultdict[str, dict[str, o.Pod]] = defaultdict(dict)
        """Pods that hold a share of a node, or are pinned to it, by UID."""
        self.repellent: defaultdict[str, dict[str, o.Pod]] = defaultdict(dict)
        """Pods with a required anti-affinity, by namespace and UID."""
        self.seated: dict[str, tuple[str, o.Pod]] = {}
        """Pods whose pin is on its way, with their hosts, by UID."""
        self._slices_of: defaultdict[str, dict[str, o.ResourceSlice]] = defaultdict(dict)
        self.claimed: dict[tuple[str, str], o.ResourceClaim] = {}
        """By the pool and the name of each GPU that is allocated."""
        self.pods.listeners.append(self._pod_changed)
        self.slices.listeners.append(self._slice_changed)
        self.claims.listeners.append(self._claim_changed)

    def open(self) -> None:
        """Returns once everything has been listed. `take_in` then tells the listeners of it all."""
        for each in self._tables:
            each.feed.start()
        try:
            for each in self._tables:
                each.wait_for_its_list()
        except UnreachableError:
            self.close()
            raise

    def close(self) -> None:
        for each in self._tables:
            each.feed.close()

    def behind_for(self) -> float:
        """How many seconds the stalest part may be out of date."""
        return max(each.feed.behind_for() for each in self._tables)

    def take_in(self) -> None:
        for each in self._tables:
            each.take_in()

    def tenant_of(self, namespace: str) -> str | None:
        found = self.namespaces.get(namespace)
        return found.metadata.labels.get(names.TENANT) if found else None

    def job_of(self, pod: o.Pod) -> o.BatchJob | None:
        owner = pod.metadata.controller
        job = self.jobs.get(owner.name, pod.metadata.namespace) if owner else None
        return job if job and owner and job.metadata.uid == owner.uid else None

    def cards(self, host: str) -> dict[str, tuple[str, o.Device]]:
        """The whole GPUs that DRA offers on a node, by UUID, each with its pool."""
        slices = self._slices_of.get(host, {}).values()
        newest: dict[str, int] = {}
        for each in slices:
            newest[each.spec.pool.name] = max(each.spec.pool.generation, newest.get(each.spec.pool.name, 0))
        return {
            device.attribute("uuid"): (each.spec.pool.name, device)
            for each in slices
            if each.spec.pool.generation == newest[each.spec.pool.name]
            for device in each.spec.devices
            if device.attribute("uuid") and device.attribute("type") in ("gpu", "")
        }

    def claims_on(self, host: str) -> dict[str, o.ResourceClaim]:
        """By the UUID of each card there that is allocated."""
        found = (
            (uuid, self.claimed.get((pool, card.name))) for uuid, (pool, card) in self.cards(host).items()
        )
        return {uuid: claim for uuid, claim in found if claim}

    def _pod_changed(self, old: o.Pod | None, new: o.Pod | None) -> None:
        if old and old.host:
            self.on_host[old.host].pop(old.uid, None)
            if not self.on_host[old.host]:
                del self.on_host[old.host]
        if old and old.spec.affinity.pod_anti_affinity.required:
            self.repellent[old.metadata.namespace].pop(old.uid, None)
        if new and new.spec.affinity.pod_anti_affinity.required and not new.ended:
            self.repellent[new.metadata.namespace][new.uid] = new
        if new and new.host and not new.ended:
            self.on_host[new.host][new.uid] = new

    def _slice_changed(self, old: o.ResourceSlice | None, new: o.ResourceSlice | None) -> None:
        if old:
            self._slices_of[old.spec.node_name].pop(old.metadata.uid, None)
        if new and new.spec.driver == names.DRA_DRIVER:
            self._slices_of[new.spec.node_name][new.metadata.uid] = new

    def _claim_changed(self, old: o.ResourceClaim | None, new: o.ResourceClaim | None) -> None:
        for key in _allocated(old):
            if old and key in self.claimed and self.claimed[key].metadata.uid == old.metadata.uid:
                del self.claimed[key]
        if new:
            self.claimed |= dict.fromkeys(_allocated(new), new)


def _allocated(claim: o.ResourceClaim | None) -> list[tuple[str, str]]:
    results = claim.status.allocation.devices.results if claim else ()
    return [
        (each.pool, each.device)
        for each in results
        if each.driver == names.DRA_DRIVER and not each.admin_access
    ]
