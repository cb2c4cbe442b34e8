"""What `check` and `quote` say."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from tenure.model.refusal import Refusal
from tenure.model.time import Duration, Instant


class Finding(Struct, frozen=True):
    code: str
    """`check` gives `oversold`, `handover` and `never_borrows`."""
    clause: str
    message: str


class Check(Struct, frozen=True, kw_only=True):
    """Where it has `passed` and no fault strikes, no promise is ever broken, whatever the tenants submit."""

    errors: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    absorbs: int | None
    """How many hosts can fail, whichever they are, with every reservation still laid out.

    None if the check failed, or if that was not asked for.
    """
    absorbs_more: bool = False
    """It may absorb more than that: the pool has too many kinds of host to try every set."""

    @property
    def passed(self) -> bool:
        return not self.errors


class Interruption(Struct, frozen=True, kw_only=True):
    notice: Duration
    min_run: Duration
    by: tuple[str, ...]
    """Who may cause it."""
    lost_work: Literal["billed", "credited"]
    restart: Literal["billed", "credited"]


class Quote(Struct, frozen=True, kw_only=True):
    """What a tenant would get. A promise binds the operator; an estimate does not."""

    offered: bool
    refusal: Refusal | None = None
    """Why not; for a job that is offered, what it would wait for."""
    service_class: str
    """The class that it would first run under."""
    reservation: str | None = None
    promised: Instant | None = None
    """The latest that a job would start, or that a reservation's window opens."""
    estimate: Instant | None = None
    """When a job would start if every run lasted to its limit. None where limits do not say."""
    within: Duration | None = None
    """The start promise, counted from when a job falls due."""
    closes: Instant | None = None
    levels: tuple[str, ...] = ()
    networks: tuple[str, ...] = ()
    interruption: Interruption | None = None
    """None if it cannot be preempted."""
    currency: str
    best: Decimal | None = None
    worst: Decimal | None = None
    """None where there is no bound; `cost_basis` says why."""
    cost_basis: str = ""
    earliest: tuple[Instant, Instant | None] | None = None
    """For a reservation that is not offered, the earliest window of the same length that would be."""
