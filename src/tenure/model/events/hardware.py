"""Hosts, GPUs and prerequisites."""

from msgspec import field

from tenure.model.contract import Disposition
from tenure.model.events.stream import Record, Standing
from tenure.model.time import Instant


class HostChanged(Record, frozen=True, tag="host_changed"):
    host: str
    up: bool


class GpusChanged(Record, frozen=True, tag="gpus_changed"):
    gpus: tuple[str, ...]
    healthy: bool


class HostLimited(Record, frozen=True, tag="host_limited"):
    """What a cluster withholds of a host, until the next such event. Runs that are there go on."""

    host: str
    closed: str | None = None
    """Why it takes no new work."""
    taken: dict[str, int] = field(default_factory=dict)
    """Devices that are unhealthy, or held by pods that Tenure does not govern, by kind."""
    millicpus: int = 0
    """Likewise, beyond what the pool leaves to others."""
    memory_bytes: int = 0

    @property
    def lifted(self) -> bool:
        return not (self.closed or self.taken or self.millicpus or self.memory_bytes)


class HostExcluded(Record, frozen=True, tag="host_excluded"):
    """The host takes no new work until an operator clears it."""

    host: str
    reason: str
    by: str | None = None
    """Who cordoned it; None if it missed its readiness deadline."""


class HostCleared(Record, frozen=True, tag="host_cleared"):
    host: str
    by: str


class PrerequisiteChanged(Record, frozen=True, tag="prerequisite_changed"):
    name: str
    """A site's own, or a built-in one: `ledger`, `inventory:FABRIC`, `edits:FABRIC`."""
    standing: Standing


class PrerequisiteAttested(Record, frozen=True, tag="prerequisite_attested"):
    name: str
    standing: Standing
    until: Instant
    by: str
    evidence: str


class VersionsSeen(Record, frozen=True, tag="versions_seen"):
    fabric: str
    versions: dict[str, str]


class LeaseLapsed(Record, frozen=True, tag="lease_lapsed"):
    job: str
    prerequisite: str
    disposition: Disposition
