"""What the ledger stores. It knows nothing of what the bytes mean."""

from dataclasses import dataclass, field
from typing import Final, NamedTuple

from tenure.model.time import Instant

WHOLE: Final = ""
"""The stream of all events. Each tenant has one more, under its own name, with what it may see of them."""

RUNS: Final = "runs"
"""The setting that names where the ledger's runs are found."""
KEY: Final = "key"
"""The setting that names the key which signs its heads."""


class EventRow(NamedTuple):
    stream: str
    number: int
    """Its position in its stream, from 0 and without gaps."""
    job: str | None
    body: bytes


class JobRow(NamedTuple):
    """Made once, when the job is submitted."""

    name: str
    tenant: str
    submitted: Instant
    launch: bytes
    """Its command and environment, which are no part of the evidence."""
    state: str
    summary: bytes
    record: bytes | None
    """Its whole story, once it is over."""


class JobChange(NamedTuple):
    name: str
    state: str
    summary: bytes
    record: bytes | None


class LineRow(NamedTuple):
    tenant: str
    period: int
    body: bytes


class ReplyRow(NamedTuple):
    """The answer that was given under an idempotency key."""

    key: str
    fingerprint: str
    at: Instant
    body: bytes


@dataclass(slots=True)
class Batch:
    """One transaction: all of it is stored, or none."""

    horizon: Instant
    """No later batch holds an event that is dated before this."""
    events: list[EventRow] = field(default_factory=list)
    jobs: list[JobRow] = field(default_factory=list)
    changes: list[JobChange] = field(default_factory=list)
    lines: list[LineRow] = field(default_factory=list)
    replies: list[ReplyRow] = field(default_factory=list)


class Snapshot(NamedTuple):
    number: int
    """How many events of the whole stream it has taken in."""
    body: bytes


class TokenRow(NamedTuple):
    id: str
    digest: bytes
    principal: str
    role: str
    tenant: str | None
    created: Instant
    created_by: str
    expires: Instant
    revoked: Instant | None


class Leadership(NamedTuple):
    epoch: int
    """0 before the first leader."""
    address: str | None
    horizon: Instant


class LedgerUnavailableError(Exception):
    """The database is out of reach or refuses. Whether a write that raised this was stored is unknown."""


class DeposedError(Exception):
    """Another leader has a later epoch. Nothing was stored."""
