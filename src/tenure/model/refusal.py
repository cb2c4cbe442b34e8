"""Why a job was refused, or why it waits."""

from enum import StrEnum
from typing import Final

from msgspec import Struct


class Reason(StrEnum):
    # Refused for good.
    CLASS_NOT_ALLOWED = "class_not_allowed"
    NOT_COVERED = "not_covered"
    NO_ELIGIBLE_HOST = "no_eligible_host"
    NEVER_FITS = "never_fits"
    PROMISE_IMPOSSIBLE = "promise_impossible"
    OTHER_SCHEDULER = "other_scheduler"
    # Waiting.
    HELD = "held"
    TENANT_CAP = "tenant_cap"
    WINDOW_NOT_OPEN = "window_not_open"
    RESERVATION_FULL = "reservation_full"
    BEHIND_IN_LINE = "behind_in_line"
    CAPACITY = "capacity"
    TOPOLOGY = "topology"
    UNSAFE_LOAN = "unsafe_loan"
    SET_ASIDE = "set_aside"
    RECLAIMING = "reclaiming"
    NOT_SEEN_GONE = "not_seen_gone"
    MOVING = "moving"
    PREREQUISITE = "prerequisite"
    UNKNOWN_EFFECT = "unknown_effect"


REASONS: Final[dict[str, str]] = {
    Reason.CLASS_NOT_ALLOWED: "its tenant may not use this class",
    Reason.NOT_COVERED: "no reservation covers it",
    Reason.NO_ELIGIBLE_HOST: "no host is eligible",
    Reason.NEVER_FITS: "it could never fit",
    Reason.PROMISE_IMPOSSIBLE: "its start promise could not be kept",
    Reason.OTHER_SCHEDULER: "the drilled scheduler would not take it",
    Reason.HELD: "its pods have yet to be made again",
    Reason.TENANT_CAP: "its tenant is at a cap",
    Reason.WINDOW_NOT_OPEN: "its reservation's window is not open",
    Reason.RESERVATION_FULL: "its reservation is full",
    Reason.BEHIND_IN_LINE: "another job is ahead in line",
    Reason.CAPACITY: "too few GPUs are free",
    Reason.TOPOLOGY: "the free GPUs are not in the shape it needs",
    Reason.UNSAFE_LOAN: "the idle GPUs are reserved, and could not be given back in time",
    Reason.SET_ASIDE: "the free GPUs are set aside for a job ahead of it",
    Reason.RECLAIMING: "GPUs are being taken back for it",
    Reason.NOT_SEEN_GONE: "the last holder of its GPUs has not been seen gone",
    Reason.MOVING: "GPUs are being moved",
    Reason.PREREQUISITE: "a prerequisite does not hold",
    Reason.UNKNOWN_EFFECT: "an effect on the fabric is unknown",
}


WITHHELD: Final = "(withheld)"
"""Stands in one tenant's packet for what would tell of the others."""


def in_words(reason: str, clause: str, needed: str, found: str) -> str:
    """A reason of a later release is given by its code."""
    sides = "" if found == WITHHELD else f" Needed: {needed}. Found: {found} ({clause})."
    return f"{REASONS.get(reason, reason)}.{sides}"


class Refusal(Struct, frozen=True, gc=False):
    """A stable code, the clause behind it, and both sides of the comparison."""

    reason: Reason
    clause: str
    needed: str
    found: str

    @property
    def withheld(self) -> bool:
        return self.found == WITHHELD

    @property
    def text(self) -> str:
        return in_words(self.reason, self.clause, self.needed, self.found)

    def __str__(self) -> str:
        return f"{self.reason}: needs {self.needed}; found {self.found} ({self.clause})"


class Layer(StrEnum):
    """The admission rules, in the order in which they are tried."""

    HARDWARE = "hardware"
    NETWORK = "network"
    SCOPE = "scope"


class Exclusion(Struct, frozen=True):
    """Hosts that a job may not use, with the first layer that failed."""

    layer: Layer
    reason: str
    hosts: tuple[str, ...]
