"""Bills and terms."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from pydantic import Field, StrictBool, StrictInt

from tenure.client.wire.common import (
    Answer,
    Provenance,
    Request,
    Sentence,
    Word,
)
from tenure.client.wire.jobs import (
    Line,
)


class Period(Answer):
    number: int = Field(description="From 1.")
    start: datetime
    end: datetime
    closed: bool


class InvoiceSummary(Answer):
    tenant: str
    provenance: Provenance
    period: Period
    currency: str
    total: Decimal | None


class Invoice(InvoiceSummary):
    charges: Decimal | None
    credits: Decimal | None
    unreported_gpu_seconds: float
    could_be_owed: Decimal | None
    lines: list[Line]


class Correction(Request):
    amount: Annotated[str, Field(pattern=r"^-?[0-9]{1,12}(\.[0-9]{1,4})?$")] = Field(
        description="Negative for a credit."
    )
    reason: Sentence


class Terms(Answer):
    """A tenant is given its own part of the contract, and no pool."""

    revision: int | None
    start: datetime = Field(description="When the ledger opened. Offsets in a file count from it.")
    pool: str | None = Field(description="YAML.")
    contract: str = Field(description="YAML.")


class Amendment(Request):
    pool: Annotated[str, Field(max_length=8_000_000)] | None = Field(
        default=None, description="YAML; null keeps it."
    )
    contract: Annotated[str, Field(max_length=8_000_000)] | None = None
    agreed: list[Word] = Field(
        default=[], max_length=1000, description="Reservations whose tenants agreed to end or change them."
    )
    revision: Annotated[StrictInt, Field(ge=0)] | None = Field(
        default=None, description="Refuses unless this is still the revision in force."
    )
    dry_run: StrictBool = False


class Change(Answer):
    path: str
    before: str | None
    after: str | None


class Finding(Answer):
    code: str
    clause: str
    message: str


class Plan(Answer):
    """Nothing is applied if there is any error."""

    applied: bool
    revision: int = Field(description="The one now in force.")
    changes: list[Change]
    errors: list[Finding]
    warnings: list[Finding]
