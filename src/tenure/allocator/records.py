"""The allocator's nouns."""

from collections.abc import Hashable
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, Final, NamedTuple, Protocol

from msgspec import Struct

from tenure.model.contract import ServiceClass
from tenure.model.device import share
from tenure.model.events import Cause, Ending
from tenure.model.job import Job
from tenure.model.refusal import Refusal
from tenure.model.time import FOREVER, Duration, Instant
from tenure.terms.amount import Amount
from tenure.terms.blocks import Blocks
from tenure.terms.eligibility import Needs
from tenure.terms.line import Entry
from tenure.terms.notice import CLOSING_NOTICE, earliest_stop

if TYPE_CHECKING:
    from tenure.allocator.bins import Bin

HostSet = int
"""Hosts as the bits of an integer, so that a union or a filter over a whole pool is one operation."""

EVENTUALLY: Final = FOREVER // 4
"""Later than any real deadline, and still before never."""

CARD: Final = 28
"""Caps and fair share count in 28ths of a card, which makes every MIG slice a whole number."""


@cache
def size_of(device: str | None) -> int:
    return int(share(device) * CARD)


class Want(Struct, eq=False):
    """All about a job that bears on placing it. Like jobs share one."""

    shape: Hashable
    """Equal for jobs that differ only in priority and limit."""
    terms: ServiceClass
    needs: Needs
    workers: tuple[int, ...]
    """Largest first."""
    gpus: int
    each: Amount
    """The CPUs and memory of one worker."""
    limit: Duration
    rank: tuple[int, int]
    """Class priority, then job priority."""
    hosts: dict[str, HostSet]
    """Eligible hosts, by kind of device."""
    size: int
    """In `CARD` units."""
    may_borrow: bool
    """Whether some reservation's idle blocks might be lent to it."""
    overflow: "Want | None" = None
    """The same job, running as its class's overflow."""


class Ticket(Struct, eq=False):
    """A job, from admission until it is over."""

    job: Job
    order: int
    want: Want
    outside: Want | None
    """How it may run outside a reservation, if it may."""
    entry: Entry | None
    """Its place in the line for its reservations, if any covers it."""
    deadline: Instant | None = None
    """Of a start promise made outside a reservation, until the job starts."""
    hold: "Hold | None" = None
    dropped: tuple[Instant, int] = (-FOREVER, 0)
    """When a claim of its was last dropped as hopeless, and how many were in that instant."""

    def may_claim(self, now: Instant) -> bool:
        """A claim that is made and dropped again and again, with no time passing, would never stop."""
        return self.dropped < (now, 3)


class Plot(Struct, frozen=True, gc=False):
    """A reservation's blocks on one host."""

    blocks: int = 0
    used: Amount = 0
    floating: int = 0
    """How many of the unused GPUs are to come from the fabric."""


class Pledge(Struct, eq=False):
    """Capacity that is owed for a window: to a reservation, or to maintenance."""

    name: str
    opens: Instant
    closes: Instant
    within: Duration
    """How long a borrower may take to leave. Any time for fabric moves is already taken off."""
    lends: bool = False
    slack: Duration = 0
    """How long after the opening a run that may not borrow can stay."""
    blocks: Blocks | None = None
    """None for maintenance, which takes its hosts whole and never moves."""
    hosts: dict[str, HostSet] = {}
    laid_out: bool = True
    """False where a reservation is only a number of GPUs."""
    floats: bool = False
    """It counts on pooled GPUs."""
    barred: HostSet = 0
    """Hosts where it may not, because their fabric's qualification ends before its window does."""
    device: str = ""
    domain: HostSet = 0
    plots: "dict[Bin, Plot]" = {}
    spare: "dict[Bin, Amount]" = {}
    idle: HostSet = 0
    """Hosts with an untaken block."""
    untaken: int = 0
    homeless: int = 0
    """Untaken blocks that lie nowhere: the pool is oversold, or something failed."""
    holds: "dict[Hold, None]" = {}
    pending: "dict[Hold, None]" = {}
    """Those of its holds that are not yet running."""
    gpus_held: int = 0
    departures: int = 0
    """How many holds have left it. While this stands still, what did not fit still does not."""

    def floats_on(self, bin: "Bin") -> bool:
        return self.floats and self.device in bin.reach and not self.barred >> bin.index & 1


class Share(Struct, frozen=True, gc=False):
    """What a hold has on one host."""

    gpus: int = 0
    pooled: int = 0
    workers: int = 0


class Heed(Enum):
    """Which pledges a placement respects. A job that is due and has nowhere else goes down this list."""

    ALL = auto()
    MAINTENANCE = auto()
    IMMINENT_MAINTENANCE = auto()


class Phase(Enum):
    CLAIMED = auto()
    """Waiting for others to leave."""
    MOVING = auto()
    GRANTED = auto()
    RUNNING = auto()
    COOLING = auto()
    """Seen gone; the handover is not over."""


class Summons(NamedTuple):
    """Why and for whom a hold is to go."""

    cause: Cause
    claimant: str | None
    claim: "Hold | None" = None


class Hold(Struct, eq=False):
    """GPUs that a job has, or is about to have. Times at which they come free include the handover."""

    ticket: Ticket
    want: Want
    pledge: Pledge | None
    phase: Phase
    firm: bool
    """A start promise rests on it, so nobody may take its place."""
    heed: Heed = Heed.ALL
    device: str = ""
    shares: "dict[Bin, Share]" = {}
    amounts: "dict[Bin, Amount]" = {}
    gpus: dict[str, tuple[str, ...]] = {}
    starts: Instant = 0
    """For a claim, when those in its way will have left."""
    ready_by: Instant = 0
    """The same, with the time for fabric moves."""
    saved: Instant = 0
    """Work since then would be lost."""
    reserved_until: Instant = -FOREVER
    borrows: bool = False
    warn_from: Instant = 0
    lead: Duration = FOREVER
    """From notice until its GPUs are free; `FOREVER` if it cannot be warned, or has been."""
    expires: Instant = FOREVER
    gone_at: Instant = FOREVER
    """Set once it is chosen to go."""
    summons: "Summons | None" = None
    """Served once it may be warned."""
    warned: bool = False
    revocable: bool = False
    """Its GPUs are still on their way and nothing was promised: its start may slip, and can be called off."""

    def run_as(self, terms: ServiceClass, starts: Instant, handover: Duration) -> None:
        self.borrows = terms.sharing.borrow
        notice = terms.notice
        if notice is None:
            self.lead = FOREVER
        else:
            self.lead = notice + handover
            self.warn_from = earliest_stop(terms, starts, starts) - notice

    def leaves_at(self) -> Instant:
        """When its GPUs are free for sure. Those of a reservation go back to it, so never while it lasts."""
        if self.pledge:
            return FOREVER
        return self.gone_at if self.revocable else min(self.gone_at, self.expires)

    def free_if_warned(self, now: Instant) -> Instant:
        return now if self.revocable else max(now, self.warn_from) + self.lead

    def obstructs(self, pledge: Pledge, at: Instant, now: Instant) -> bool:
        """Whether it could make the pledge's owner late, were the owner to ask at a given time."""
        if self.reserved_until > at:
            return True
        if self.gone_at <= at + pledge.within:
            return False
        lent = self.borrows and pledge.lends
        needed_by = at + (pledge.within if lent else pledge.slack)
        if self.expires <= needed_by:
            return False
        if lent and self.lead <= pledge.within:
            return self.warn_from + self.lead > needed_by
        # It is safe only while the last moment for its notice is still to come.
        return max(now + 1, self.ready_by + 1, self.warn_from) + self.lead > needed_by

    def heeds(self, pledge: Pledge, now: Instant) -> bool:
        if self.heed is Heed.ALL:
            return True
        return not pledge.blocks and (self.heed is Heed.MAINTENANCE or pledge.opens <= now + CLOSING_NOTICE)

    def outranks(self, other: "Hold") -> bool:
        return not other.pledge and (self.pledge is not None or self.want.rank[0] > other.want.rank[0])


class Orders(Protocol):
    """The allocator's decisions. Each is carried out before the next is made."""

    def admit(self, ticket: Ticket) -> None: ...

    def refuse(self, ticket: Ticket, refusal: Refusal) -> None: ...

    def grant(self, hold: Hold) -> None: ...

    def revoke(self, ticket: Ticket, reason: str) -> None: ...

    def warn(self, ticket: Ticket, stop_at: Instant, cause: Cause, claimant: str | None) -> None: ...

    def reclass(self, hold: Hold, ended: Ending) -> None: ...

    def expire(self, ticket: Ticket) -> None: ...

    def why(self, ticket: Ticket) -> Refusal:
        """What holds a job up, with anything that only the engine knows of."""
