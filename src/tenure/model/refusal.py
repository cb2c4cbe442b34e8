"""Why a job was refused, or why it waits."""

from enum import StrEnum

from msgspec import Struct


class Reason(StrEnum):
    # Refused for good.
    CLASS_NOT_ALLOWED = "class_not_allowed"
    NOT_COVERED = "not_covered"
    NO_ELIGIBLE_HOST = "no_eligible_host"
    NEVER_FITS = "never_fits"
    PROMISE_IMPOSSIBLE = "promise_impossible"
    # Waiting.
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


class Refusal(Struct, frozen=True, gc=False):
    """A stable code, the clause behind it, and both sides of the comparison."""

    reason: Reason
    clause: str
    needed: str
    found: str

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
