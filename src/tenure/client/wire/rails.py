"""AI models: their rails, and what they propose. All that a model wrote is text, never an instruction."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from tenure.client.wire.common import Answer, Request, Sentence, Word
from tenure.client.wire.jobs import Submission
from tenure.client.wire.quotes import ReservationRequest
from tenure.model.rails import (
    CALLS_A_MINUTE,
    DEEDS,
    MOST_CALLS_A_MINUTE,
    MOST_COUNT,
    MOST_SPEND,
    Action,
    DeedKind,
    ProposalState,
)

_Cap = Annotated[StrictInt, Field(ge=0, le=MOST_COUNT)]
_Names = Annotated[list[Word], Field(max_length=1000)]


class Rails(Request):
    """What is not listed is not allowed."""

    actions: list[Action] = Field(min_length=1, max_length=100)
    tenants: _Names = Field(default=[])
    classes: _Names = Field(default=[])
    data: _Names = Field(default=[], description="Work that names no data class needs none.")
    gpus: _Cap = Field(default=0, description="At once, in jobs and reservations that are not over.")
    spend: Decimal = Field(default=Decimal(0), ge=0, le=MOST_SPEND, decimal_places=4, description="In all.")
    preemptions: _Cap = Field(default=0, description="Notices that it may cause, in all.")
    calls_a_minute: Annotated[StrictInt, Field(ge=1, le=MOST_CALLS_A_MINUTE)] = CALLS_A_MINUTE
    approval: list[DeedKind] = Field(
        default=list(DEEDS),
        max_length=100,
        description="What waits for a person. A move always does, and so does cancelling another's job.",
    )


class Used(Answer):
    gpus: int
    spent: Decimal = Field(description="Before any credit.")
    committed: Decimal = Field(description="The most that its unfinished jobs' present runs can cost.")
    preemptions: int
    preemptions_committed: int = Field(description="Those that its work may yet cause.")
    refusals: int


class RefusedCall(Answer):
    at: datetime
    rail: str
    action: str
    detail: str
    count: int


class Model(Answer):
    name: str
    state: Literal["active", "expired", "revoked"]
    token: str = Field(description="Its token's id. Revoking that revokes the model.")
    set_by: str
    expires: datetime
    currency: str
    rails: Rails
    used: Used
    refused: list[RefusedCall] = Field(description="The last few that were recorded, newest first.")


class MoveRequest(Request):
    gpu: Word
    host: Word


class ProposalRequest(Request):
    """Exactly one of `submit`, `reserve`, `cancel` and `move`."""

    reason: Sentence = Field(description="For whoever approves.")
    submit: Submission | None = Field(default=None, description="It needs a `limit`.")
    reserve: ReservationRequest | None = Field(default=None, description="It needs an `until`.")
    cancel: Word | None = Field(default=None, description="A job's name.")
    move: MoveRequest | None = None

    @model_validator(mode="after")
    def _one_deed(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in DEEDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(DEEDS)}")
        return self

    @property
    def kind(self) -> DeedKind:
        return next(kind for kind in DEEDS if getattr(self, kind) is not None)


class Preempted(Answer):
    """All null for a job of a tenant that the viewer may not see."""

    job: str | None
    tenant: str | None
    gpus: int | None


class Moved(Answer):
    gpu: str | None = Field(description="Null where it is withheld, as `source` then is.")
    source: str | None = Field(description="Null for a GPU that is free on its fabric.")
    host: str


class Prediction(Answer):
    """From a trial on a copy of the pool, when it was proposed. Its figures are bounds from then on."""

    preempts: list[Preempted]
    most_preemptions: int
    moves: list[Moved]
    gpus: int
    most_cost: Decimal = Field(description="Of a reservation, or of one run to its limit.")
    currency: str
    start: datetime | None = Field(description="If every run lasts to its limit. Never a promise.")
    sentences: list[str] = Field(description="The same, in words.")


class Proposal(Answer):
    id: str
    model: str
    kind: DeedKind
    tenant: str | None = Field(description="Null for a move.")
    subject: str = Field(description="The name of the job, the reservation or the GPU.")
    summary: str
    reason: str = Field(description="The model's own words. Nothing has checked them.")
    submit: Submission | None = Field(
        description="With its command: for its model and approvers, for 7 days."
    )
    prediction: Prediction
    digest: str = Field(description="Of the proposal and its prediction. An approval must repeat it.")
    state: ProposalState
    cause: str | None = Field(description="Why it did not go on.")
    proposed: datetime
    expires: datetime = Field(description="Of the wait for a person; then, of the time to start.")
    approved_by: str | None = Field(description="Null also where the rails asked for nobody.")
    ended_by: str | None


class Approval(Request):
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    valid_for: Word | None = Field(
        default=None,
        description="The time that it has to start. At most 7d; by default, 1h past its predicted start.",
    )


class Rejection(Request):
    reason: Sentence = "no reason was given"
