"""Hosts, GPUs and prerequisites."""

from tenure.model.contract import Disposition
from tenure.model.events.stream import Record, Standing
from tenure.model.time import Instant


class HostChanged(Record, frozen=True, tag="host_changed"):
    host: str
    up: bool


class GpusChanged(Record, frozen=True, tag="gpus_changed"):
    gpus: tuple[str, ...]
    healthy: bool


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
