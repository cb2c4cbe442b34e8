"""What a driver asks of the GPUs beneath it, and a stand-in for machines that have none."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from tenure.model.events import Provenance
from tenure.model.pool import Pool


class Sight(NamedTuple):
    """How a device stands."""

    pids: tuple[int, ...] = ()
    """The processes that hold it."""
    trouble: str | None = None
    lost: bool = False
    """The trouble is certain, and nothing can run there."""


class Gpus(Protocol):
    """A device is named as in CUDA_VISIBLE_DEVICES. `known` is what `assign` gave before."""

    provenance: Provenance

    def warnings(self) -> list[str]: ...

    def objections(self, pool: Pool, known: Mapping[str, str]) -> list[str]: ...

    def beyond_reach(self, pool: Pool) -> set[str]:
        """The pool's hosts that are not this machine."""

    def assign(self, pool: Pool, known: Mapping[str, str]) -> dict[str, str]:
        """The device behind each of the pool's GPUs that has one."""

    def look(self, devices: Collection[str]) -> dict[str, Sight]:
        """It may be slow. A device that it leaves out is well, and free."""

    def utilisation(self, devices: Collection[str]) -> dict[str, int]:
        """Percent, for those that say."""


def gpu_names(pool: Pool) -> list[str]:
    return [name for host in pool.hosts for names in host.devices().values() for name in names]


def pooled_uuids(pool: Pool) -> dict[str, str]:
    return {gpu.name: gpu.uuid for fabric in pool.fabrics for gpu in fabric.gpus if gpu.uuid}


class EmulatedGpus:
    """Every host of the pool is this machine. Its devices mean nothing to CUDA, so jobs get no real GPU."""

    provenance = Provenance.EMULATED

    def warnings(self) -> list[str]:
        return []

    def objections(self, pool: Pool, known: Mapping[str, str]) -> list[str]:
        return []

    def beyond_reach(self, pool: Pool) -> set[str]:
        return set()

    def assign(self, pool: Pool, known: Mapping[str, str]) -> dict[str, str]:
        return {name: f"emulated:{name}" for name in gpu_names(pool)}

    def look(self, devices: Collection[str]) -> dict[str, Sight]:
        return {}

    def utilisation(self, devices: Collection[str]) -> dict[str, int]:
        return {}
