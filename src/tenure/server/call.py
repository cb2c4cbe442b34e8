"""A request, as a route sees it."""

import hashlib
import json
import re
from typing import Any, Final

from pydantic_core import from_json
from starlette.requests import Request

from tenure.server.gate import Visit
from tenure.server.identity import Identity
from tenure.server.problems import ProblemError
from tenure.server.site import Site
from tenure.service.calls import Caller
from tenure.service.service import Service

KEY_PATTERN: Final = "^[ -~]{1,255}$"

_KEY: Final = re.compile(KEY_PATTERN.encode())


class Call(Request):
    """FastAPI hands this to a route as it is, which costs less than any dependency."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.scope, request.receive)
        self.visit: Visit = request.scope["tenure"]
        self.site: Site = self.visit.site
        self.service: Service = self.site.service
        self.tenant: str | None = request.path_params.get("tenant")
        self._raw, self._document = b"", None

    @property
    def who(self) -> Identity:
        if self.visit.who is None:
            raise RuntimeError("a public route has no principal")
        return self.visit.who

    @property
    def caller(self) -> Caller:
        who, key = self.who, self.visit.headers.get(b"idempotency-key")
        if key is None or not self.visit.changes:
            return Caller(who.name, who.sees_all, token=who.token)
        if not _KEY.fullmatch(key):
            raise ProblemError(422, "invalid", "Idempotency-Key: must be 1 to 255 printable ASCII characters")
        return Caller(
            who.name,
            who.sees_all,
            key=_hash([*who.account, key.decode()]),
            fingerprint=_hash([self.method, self.scope["path"]], self._raw),
            token=who.token,
        )

    def note(self, **fields: object) -> None:
        """Adds to the request's line in the log."""
        self.visit.noted.update(fields)

    async def read(self, limit: int) -> None:
        headers = self.visit.headers
        if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
            raise ProblemError(415, "not_json", "send a JSON body, with `Content-Type: application/json`")
        self._raw = await self.receive_up_to(limit)
        try:
            # Unlike the standard parser, it refuses lone surrogates, and nesting without end.
            self._document = from_json(self._raw, allow_inf_nan=False, cache_strings="keys")
        except ValueError as error:
            raise ProblemError(400, "malformed", f"the body is not valid JSON: {error}") from None

    async def receive_up_to(self, limit: int) -> bytes:
        if int(self.visit.headers.get(b"content-length", 0)) > limit:
            raise _too_large(limit)
        body = bytearray()
        async for part in self.stream():
            body += part
            if len(body) > limit:
                raise _too_large(limit)
        return bytes(body)

    async def body(self) -> bytes:
        return self._raw

    async def json(self) -> Any:
        return self._document


def _too_large(limit: int) -> ProblemError:
    return ProblemError(413, "body_too_large", f"the body is over the limit of {limit:,} bytes")


def _hash(parts: list[str | None], body: bytes = b"") -> str:
    """These are stored in the ledger, so a change here would forget every key in use."""
    return hashlib.sha256(json.dumps(parts).encode() + body).hexdigest()
