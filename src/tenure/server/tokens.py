"""Tenure's own bearer tokens. The ledger holds only a hash of each."""

import asyncio
import hashlib
import hmac
import re
import secrets
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Final, NoReturn, TypeVar

from tenure.client import wire
from tenure.formats.spelling import SpellingError
from tenure.formats.times import parse_duration
from tenure.formats.values import parse_name
from tenure.ledger import Ledger
from tenure.ledger.rows import TokenRow
from tenure.model.rails import MODEL_PREFIX, is_model_name, model_name
from tenure.model.time import (
    DAY,
    SECOND,
    Duration,
    Instant,
    format_duration,
    format_instant,
    to_datetime,
    wall_clock,
)
from tenure.server.identity import TENANT_ROLES, Identity
from tenure.server.problems import unauthenticated
from tenure.service.calls import RejectedError

T = TypeVar("T")

PREFIX: Final = "tenure_"
SECRET: Final = re.compile(rf"{PREFIX}([0-9a-f]{{16}})_[0-9a-f]{{64}}")
LONGEST: Final = 365 * DAY
CACHED_FOR: Final = 2 * SECOND
"""How long a revocation by another process can go unnoticed."""


class Tokens:
    """The plain methods wait for the database. The coroutines belong to one event loop."""

    def __init__(
        self,
        ledger: Ledger,
        clock: Callable[[], Instant] = wall_clock,
        *,
        dead_model: Callable[[str, str, str], Awaitable[None]] | None = None,
    ) -> None:
        """`dead_model` is told the name, the rail and the cause when a model uses a token that has ended."""
        self._ledger, self._clock, self._dead_model = ledger, clock, dead_model
        # Only ids that exist, so strangers cannot make it grow.
        self._seen: dict[str, tuple[TokenRow, Instant]] = {}
        self._reading: dict[str, asyncio.Task[TokenRow | None]] = {}
        self._revoked: set[str] = set()
        # Its own threads, or a few packets under way would hold up everyone's requests.
        self._readers = ThreadPoolExecutor(2, "tokens")

    def first(self) -> str | None:
        """The secret of an operator's token, if the ledger never had a token."""
        row, secret = self._made(Identity("admin", "operator", None), LONGEST, "tenure serve", None)
        return secret if self._ledger.add_first_token(row) else None

    def issue(self, request: wire.TokenRequest, by: str, key: str | None = None) -> wire.NewToken:
        """The caller sees to it that the tenant exists. `key` is an idempotency key."""
        return self.add(*self.draft(request, by, key))

    def draft(self, request: wire.TokenRequest, by: str, key: str | None) -> tuple[TokenRow, str]:
        """A token and its secret, which are worth nothing until they are added."""
        if (request.role in TENANT_ROLES) != (request.tenant is not None):
            needs = "needs one" if request.tenant is None else "belongs to no tenant, so give none"
            raise RejectedError("invalid", "invalid", f"tenant: the role {request.role} {needs}")
        if (request.role == "model") != (request.rails is not None):
            needs = "needs them" if request.rails is None else "has none"
            raise RejectedError("invalid", "invalid", f"rails: the role {request.role} {needs}")
        name = _read("principal", parse_name, request.principal)
        if request.role != "model" and is_model_name(name):
            raise RejectedError(
                "invalid", "invalid", f"principal: only a model's name begins `{MODEL_PREFIX}`"
            )
        holder = Identity(model_name(name) if request.rails else name, request.role, request.tenant)
        row, secret = self._made(holder, _lifetime(request.valid_for), by, key)
        if key and self._ledger.token(row.id):
            cause = f"this key has created token {row.id}, whose secret was not kept: revoke it and ask anew"
            raise RejectedError("conflict", "already_created", cause)
        return row, secret

    def add(self, row: TokenRow, secret: str) -> wire.NewToken:
        self._ledger.add_token(row)
        self._seen[row.id] = row, row.created
        return wire.NewToken(**dict(_shown(row)), secret=secret)

    def revoke(self, token_id: str) -> wire.Token:
        self._ledger.revoke_token(token_id, self._clock())
        if not (row := self._ledger.token(token_id)):
            raise RejectedError("missing", "no_such_token", "there is no token with this id")
        # Apart from the cache, where a read that began earlier could put the token back.
        self._revoked.add(token_id)
        return _shown(row)

    def all(self) -> list[wire.Token]:
        return [_shown(row) for row in self._ledger.tokens()]

    def is_familiar(self, secret: str) -> bool:
        """Whether this process has seen it to be genuine. Costs no read."""
        seen = (match := SECRET.fullmatch(secret)) and self._seen.get(match[1])
        return bool(seen and hmac.compare_digest(seen[0].digest, _digest(secret)))

    async def identify(self, secret: str) -> Identity:
        row = await self._row(match[1]) if (match := SECRET.fullmatch(secret)) else None
        if not row or not hmac.compare_digest(row.digest, _digest(secret)):
            raise unauthenticated("this server did not issue the token")
        if row.revoked is not None or row.id in self._revoked:
            await self._refuse(row, "revoked", f"token {row.id} was revoked")
        if row.expires <= self._clock():
            await self._refuse(row, "expiry", f"token {row.id} expired at {format_instant(row.expires)}")
        return Identity(row.principal, row.role, row.tenant, token=row.id if row.role == "model" else "")

    async def _refuse(self, row: TokenRow, rail: str, cause: str) -> NoReturn:
        if row.role == "model" and self._dead_model:
            await self._dead_model(row.principal, rail, cause)
        raise unauthenticated(cause)

    async def _row(self, token_id: str) -> TokenRow | None:
        if (seen := self._seen.get(token_id)) and 0 <= self._clock() - seen[1] < CACHED_FOR:
            return seen[0]
        if token_id not in self._reading:
            self._reading[token_id] = asyncio.create_task(self._read_row(token_id))
        return await asyncio.shield(self._reading[token_id])

    async def _read_row(self, token_id: str) -> TokenRow | None:
        began = self._clock()
        try:
            if row := await asyncio.wrap_future(self._readers.submit(self._ledger.token, token_id)):
                self._seen[token_id] = row, began
            return row
        finally:
            del self._reading[token_id]

    def _made(self, holder: Identity, lifetime: Duration, by: str, key: str | None) -> tuple[TokenRow, str]:
        token_id = _digest(key)[:8].hex() if key else secrets.token_hex(8)
        secret, now = f"{PREFIX}{token_id}_{secrets.token_hex(32)}", self._clock()
        return TokenRow(token_id, _digest(secret), *holder.account, now, by, now + lifetime, None), secret


def _digest(secret: str) -> bytes:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).digest()


def _read(field: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except SpellingError as error:
        cause = ". ".join(filter(None, (error.cause, error.remedy)))
        raise RejectedError("invalid", "invalid", f"{field}: {cause}") from None


def _lifetime(text: str) -> Duration:
    if not SECOND <= (lifetime := _read("valid_for", parse_duration, text)) <= LONGEST:
        raise RejectedError("invalid", "invalid", f"valid_for: must be from 1s to {format_duration(LONGEST)}")
    return lifetime


def _shown(row: TokenRow) -> wire.Token:
    times = {"created": row.created, "expires": row.expires, "revoked": row.revoked}
    return wire.Token.model_validate(
        row._asdict() | {name: None if at is None else to_datetime(at) for name, at in times.items()}
    )
