"""What a tenant asks for."""

from typing import Literal

from msgspec import Struct

from tenure.model.time import Duration


class Job(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, rename={"service_class": "class"}):
    """All that an allocator may know of a job. How long it will run is not here."""

    name: str
    """Unique in the pool."""
    tenant: str
    service_class: str
    workers: tuple[int, ...]
    """The GPUs of each worker. All start together, each on one host, all on one GPU model."""
    kind: Literal["batch", "service"] = "batch"
    model: str | None = None
    slice: str | None = None
    """A MIG profile. Its workers then count slices of that profile, not whole GPUs."""
    data: str | None = None
    require: dict[str, str] | None = None
    select: tuple[str, ...] = ()
    """A pod's further conditions on its hosts' labels (see `terms.selectors`). All must hold."""
    tolerates: tuple[str, ...] = ()
    """The taints that a pod does not mind."""
    millicpus: int = 0
    """For each worker, like memory."""
    memory_bytes: int = 0
    priority: int = 0
    limit: Duration | None = None

    @property
    def gpus(self) -> int:
        return sum(self.workers)
