"""The cluster's driver, for a leader that gives it no order. Only orders make it write."""

from collections.abc import Callable

from tenure.drivers.kubernetes.driver import KubernetesDriver
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.protocol import Seen
from tenure.model.pool import Pool
from tenure.service.observer.kueue import Kueue


class ObservingDriver(KubernetesDriver):
    scheduler = "kubernetes"
    kueue: Kueue

    def objections(self, pool: Pool) -> list[str]:
        needing = {"fabrics": pool.fabrics, "prerequisites": pool.prerequisites}
        return [
            f"a server that only observes cannot act on its {name}. Leave them out"
            for name, stated in needing.items()
            if stated
        ]

    def open(self, wake: Callable[[], None]) -> None:
        super().open(wake)
        self.recorded: set[str] = set()
        """The UID of each pod that is part of a run."""
        self.kueue = Kueue(self.api, self.cluster.view)
        self.kueue.open()

    def close(self) -> None:
        if hasattr(self, "kueue"):
            self.kueue.table.feed.close()
        super().close()

    def governs(self, pod: Pod) -> bool:
        return pod.uid in self.recorded

    def behind_for(self) -> float:
        return max(self.cluster.view.behind_for(), self.kueue.table.feed.behind_for())

    def poll(self) -> list[Seen]:
        self.kueue.table.take_in()
        return super().poll()
