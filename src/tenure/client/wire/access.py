"""Principals and tokens."""

from datetime import datetime

from pydantic import Field

from tenure.client.wire.common import (
    Answer,
    Provenance,
    Request,
    Role,
    Word,
)
from tenure.client.wire.rails import Rails


class Principal(Answer):
    name: str
    role: Role
    tenant: str | None
    provenance: Provenance | None = Field(default=None, description="Of the pool that the server governs.")


class TokenRequest(Request):
    principal: Word
    role: Role
    tenant: Word | None = Field(default=None, description="Needed for a tenant or an acceptor.")
    valid_for: Word = "90d"
    rails: Rails | None = Field(default=None, description="Needed for a model, whose name gains `model:`.")


class Token(Answer):
    id: str
    principal: str
    role: Role
    tenant: str | None
    created: datetime
    created_by: str
    expires: datetime
    revoked: datetime | None


class NewToken(Token):
    secret: str = Field(description="Shown once.")
