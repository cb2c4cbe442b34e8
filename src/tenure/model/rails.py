"""An AI model's limits, what it may propose, and what that is predicted to do."""

from decimal import Decimal
from typing import Final, Literal, TypeAlias, get_args

from msgspec import Struct

from tenure.model.contract import Reservation
from tenure.model.job import Job
from tenure.model.time import Instant

DeedKind: TypeAlias = Literal["submit", "reserve", "cancel", "move"]
Action: TypeAlias = Literal[
    "read_jobs",
    "read_logs",
    "read_reservations",
    "read_invoices",
    "read_terms",
    "read_pool",
    "quote",
    DeedKind,
]
"""All that rails can allow. A model only ever proposes a deed."""
ProposalState: TypeAlias = Literal["pending", "underway", "done", "rejected", "expired", "void", "stopped"]

DEEDS: Final[tuple[DeedKind, ...]] = get_args(DeedKind)
ACTIONS: Final[tuple[Action, ...]] = get_args(Action)
CALLS_A_MINUTE: Final = 60
MOST_CALLS_A_MINUTE: Final = 6000
MOST_COUNT: Final = 1_000_000
MOST_SPEND: Final = 10**12

MODEL_PREFIX: Final = "model:"
"""Every model's name begins so, and nobody else's."""


def model_name(name: str) -> str:
    return MODEL_PREFIX + name.removeprefix(MODEL_PREFIX)


def is_model_name(name: str) -> bool:
    return name.strip().casefold().startswith(MODEL_PREFIX)


class Rails(Struct, frozen=True, kw_only=True):
    actions: tuple[Action, ...]
    tenants: tuple[str, ...]
    classes: tuple[str, ...]
    data: tuple[str, ...]
    gpus: int
    spend: Decimal
    preemptions: int
    calls_a_minute: int
    approval: tuple[DeedKind, ...]


class Submit(Struct, frozen=True, tag="submit", tag_field="kind"):
    spec: Job
    launch: str
    """A salted digest of its command and environment, which are no part of the evidence."""


class Reserve(Struct, frozen=True, tag="reserve", tag_field="kind"):
    spec: Reservation


class Cancel(Struct, frozen=True, tag="cancel", tag_field="kind"):
    spec: Job


class Move(Struct, frozen=True, tag="move", tag_field="kind"):
    gpu: str
    host: str


Deed: TypeAlias = Submit | Reserve | Cancel | Move

_KINDS: Final[dict[type, DeedKind]] = {Submit: "submit", Reserve: "reserve", Cancel: "cancel", Move: "move"}


def kind_of(deed: Deed) -> DeedKind:
    return _KINDS[type(deed)]


def tenant_in(deed: Deed) -> str | None:
    return None if isinstance(deed, Move) else deed.spec.tenant


class Victim(Struct, frozen=True):
    name: str
    gpus: int


class Shift(Struct, frozen=True):
    gpu: str
    source: str | None
    host: str


class Prediction(Struct, frozen=True, kw_only=True, omit_defaults=True):
    preempts: tuple[Victim, ...] = ()
    most_preemptions: int = 0
    """More than are named, for a window that others may yet borrow before it opens."""
    moves: tuple[Shift, ...] = ()
    gpus: int = 0
    most_cost: Decimal = Decimal(0)
    """Of a reservation, or of one run to its limit."""
    start: Instant | None = None
