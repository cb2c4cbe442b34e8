"""Hosts, prerequisites, and how the pool stands."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from tenure.client.wire.common import (
    Answer,
    Provenance,
    Request,
    Sentence,
    Standing,
)
from tenure.client.wire.observing import Observing


class Host(Answer):
    name: str
    gpus: int
    model: str | None
    up: bool
    cordoned: str | None = Field(description="Why it takes no new work.")
    held: dict[str, str] = Field(description="Each GPU that is granted, and to which job.")
    unhealthy: list[str]


class Cordon(Request):
    reason: Sentence


class Prerequisite(Answer):
    name: str
    kind: Literal["probe", "attestation"]
    standing: Standing
    attested_by: str | None
    until: datetime | None


class Attestation(Request):
    standing: Literal["holds", "failed"]
    evidence: Sentence


class Risk(Answer):
    tenant: str
    job: str | None
    reservation: str | None
    cause: str


class Status(Answer):
    provenance: Provenance
    epoch: int
    revision: int
    events: int
    period: int
    gpus: int
    gpus_held: dict[str, float] = Field(description="By tenant.")
    jobs: dict[str, int] = Field(description="Those that are waiting, running and finished.")
    broken: dict[str, int] = Field(description="Promises broken so far, by kind.")
    at_risk: list[Risk]
    unknown_effects: int
    prerequisites_lacking: list[str]
    lapsed: list[str] = Field(default=[], description="Each qualification that has lapsed, and why.")
    observing: Observing | None = Field(default=None, description="Set if the server decides nothing.")
