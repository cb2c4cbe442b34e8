"""What one leader's term knows of a cluster, and its means of changing it."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from tenure.drivers.kubernetes import writes
from tenure.drivers.kubernetes.api import Api
from tenure.drivers.kubernetes.errands import Errands, complain
from tenure.drivers.kubernetes.events import Events
from tenure.drivers.kubernetes.hosts import Conventions
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.view import View
from tenure.drivers.kubernetes.workloads import Gated

_WRITERS: Final = 16


class Cluster:
    def __init__(self, api: Api, conventions: Conventions) -> None:
        self.api, self.conventions, self.view = api, conventions, View(api)
        self.gated, self.events = Gated(self.view), Events(api)
        self.pinned: defaultdict[tuple[str, str], dict[str, Pod]] = defaultdict(dict)
        """By job and grant, and then by UID."""
        self.spoken_for: set[str] = set()
        """The DRA cards that have been chosen for grants which stand."""
        self.down: set[str] = set()
        self.closed: set[str] = set()
        """Hosts that take no new pod. Those that a GPU is `leaving` will again in a moment."""
        self.leaving: set[str] = set()
        # A flood of starts must not hold up a notice.
        self._starts = ThreadPoolExecutor(_WRITERS, "kubernetes-start")
        self._others = ThreadPoolExecutor(_WRITERS, "kubernetes-write")
        self.view.pods.listeners.append(self._pod_changed)

    def close(self) -> None:
        self.view.close()
        self.events.close()
        for each in (self._starts, self._others):
            each.shutdown(wait=False, cancel_futures=True)

    def errands(self, *, starting: bool = False) -> Errands:
        return Errands(self._starts if starting else self._others)

    def once(self, write: Callable[[], object]) -> None:
        """For a caller that will look again, and ask again if it must."""
        asked = self._others.submit(write)
        asked.add_done_callback(lambda done: complain(None if done.cancelled() else done.exception()))

    def remove(self, pod: Pod, reason: str, grace_s: int = writes.AT_ONCE_S) -> None:
        """It waits, so it is for an errand."""
        if writes.remove(self.api, pod, reason, grace_s):
            message = "Deleted despite its disruption budget: the contract says when it must be gone."
            self.events.say(pod, "BudgetOverridden", message, warning=True)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and (grant := old.grant):
            del self.pinned[grant][old.uid]
            if not self.pinned[grant]:
                del self.pinned[grant]
        if new and (grant := new.grant):
            self.pinned[grant][new.uid] = new
