"""Quotes and reservations."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, StrictInt

from tenure.client.wire.common import (
    Answer,
    Count,
    Name,
    Provenance,
    Refusal,
    Word,
)
from tenure.client.wire.jobs import (
    JobRequest,
    Needs,
)


class JobQuoteRequest(JobRequest):
    runtime: Word | None = Field(default=None, description="What you expect. It bears on the cost alone.")


class ReservationRequest(Needs):
    name: Name | None = None
    gpus: Count
    blocks: Annotated[StrictInt, Field(ge=1, le=100_000)] = 1
    opens: Annotated[AwareDatetime | None, Field(alias="from", description="By default, now.")] = None
    closes: Annotated[AwareDatetime | None, Field(alias="until", description="By default, never.")] = None


class QuotedStart(Answer):
    kind: Literal["promise", "estimate"] | None
    promised: datetime | None
    estimate: datetime | None
    within_s: float | None


class QuotedTopology(Answer):
    within: list[str]
    networks: list[str]


class QuotedInterruption(Answer):
    notice_s: float
    min_run_s: float
    by: list[str]
    lost_work: Literal["billed", "credited"]
    restart: Literal["billed", "credited"]


class QuotedCost(Answer):
    currency: str
    best: Decimal | None
    worst: Decimal | None
    basis: str


class Window(Answer):
    opens: Annotated[datetime, Field(alias="from")]
    closes: Annotated[datetime | None, Field(alias="until")]


class Quote(Answer):
    """As `tenure quote --json` prints it. It holds nothing back for you: others may ask first."""

    provenance: Provenance
    offered: bool
    reason: Refusal | None
    service_class: str = Field(alias="class")
    reservation: str | None
    start: QuotedStart
    closes: datetime | None
    topology: QuotedTopology
    interruption: QuotedInterruption | None
    cost: QuotedCost
    earliest: Window | None


class Reservation(Window):
    name: str
    tenant: str
    service_class: str = Field(alias="class")
    blocks: int
    gpus: int
    model: str | None
    slice: str | None
    data: str | None
    require: dict[str, str]
