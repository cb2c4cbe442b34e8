"""AI models: their rails, and what they proposed. None of these passes to a tenant's stream."""

from typing import Literal, TypeAlias

from tenure.model.events.stream import Record
from tenure.model.rails import Deed, Prediction, Rails
from tenure.model.time import Instant


class RailsSet(Record, frozen=True, tag="rails_set"):
    """Makes a model, or replaces its rails or its token. What it has used stays counted."""

    model: str
    by: str
    token: str
    """The id of the only token that speaks for it."""
    expires: Instant
    rails: Rails


class ModelRevoked(Record, frozen=True, tag="model_revoked"):
    model: str
    by: str | None
    """None if it expired."""


class CallsCounted(Record, frozen=True, tag="calls_counted"):
    """Recorded ahead of the calls, so that a new leader allows no more than the rest."""

    model: str
    since: Instant
    """When its present minute began."""
    calls: int


class ModelRefused(Record, frozen=True, tag="model_refused"):
    """The first of its kind in a minute, or else the last, with the count of those not yet recorded."""

    model: str
    rail: str
    action: str
    detail: str
    count: int = 1


class Proposed(Record, frozen=True, tag="proposed"):
    proposal: str
    model: str
    deed: Deed
    reason: str
    """The model's own words."""
    prediction: Prediction
    expires: Instant
    salt: str
    """Keeps the digest from telling a viewer what was withheld from it."""


class ProposalApproved(Record, frozen=True, tag="proposal_approved"):
    proposal: str
    by: str
    digest: str
    """SHA-256 of the `proposed` event, as it is stored."""
    expires: Instant


class ProposalCarriedOut(Record, frozen=True, tag="proposal_carried_out"):
    """The events of its deed follow."""

    proposal: str


class ProposalEnded(Record, frozen=True, tag="proposal_ended"):
    """Without this, a proposal to submit is done when its job is over."""

    proposal: str
    outcome: Literal["done", "rejected", "expired", "void", "stopped"]
    cause: str | None = None
    by: str | None = None


RailEvent: TypeAlias = (
    RailsSet
    | ModelRevoked
    | CallsCounted
    | ModelRefused
    | Proposed
    | ProposalApproved
    | ProposalCarriedOut
    | ProposalEnded
)
