"""Browsers' sessions. The cookie holds the bearer token, sealed, and that token is checked at each request.

So a session never outlives its token, and every server of one ledger can open it.
"""

import asyncio
import hmac
import secrets
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Mapping
from typing import Final, NamedTuple

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from starlette.requests import cookie_parser

from tenure.ledger import Ledger
from tenure.model.time import HOUR, SECOND, Instant, wall_clock
from tenure.server.answers import Answers
from tenure.server.problems import ProblemError, unauthenticated
from tenure.server.tokens import CACHED_FOR

PATH: Final = "/v1/session"
LONGEST: Final = 12 * HOUR

_KEY: Final = "session-key"
_ENDED: Final = "session-ended/"
_NONCE_BYTES: Final = 12
_MOST_BYTES: Final = 4000
"""Browsers drop a larger cookie, and say nothing."""


class Session(NamedTuple):
    id: str
    csrf: str
    expires: Instant
    bearer: str


class Sessions:
    def __init__(self, ledger: Ledger, *, secure: bool, clock: Callable[[], Instant] = wall_clock) -> None:
        self._ledger, self._clock = ledger, clock
        self.cookie_name = "__Host-tenure" if secure else "tenure"
        self._attributes = "Path=/; HttpOnly; SameSite=Strict" + ("; Secure" if secure else "")
        self._seal: AESGCM | None = None
        self._settings = Answers[str | None]("sessions", threads=2, kept_s=CACHED_FOR / SECOND)

    async def begin(self, bearer: str, token_expires: Instant) -> tuple[Session, str]:
        """With its Set-Cookie header."""
        now = self._clock()
        expires = min(token_expires, now + LONGEST)
        session = Session(secrets.token_hex(16), secrets.token_urlsafe(24), expires, bearer)
        nonce = secrets.token_bytes(_NONCE_BYTES)
        sealed = (await self._sealer()).encrypt(nonce, zlib.compress(msgspec.json.encode(session)), None)
        if len(value := urlsafe_b64encode(nonce + sealed).decode().rstrip("=")) > _MOST_BYTES:
            cause = "the token is too large for a cookie: have its issuer put fewer claims in it"
            raise ProblemError(422, "token_too_large", cause)
        return session, self._set_cookie(value, max(0, expires - now) // SECOND)

    async def end(self, session: Session | None) -> str:
        """Gives the Set-Cookie header. A copy of the cookie is of no use afterwards."""
        if session:
            ended = _ended(session.expires, session.id)
            self._settings.put(ended, await asyncio.to_thread(self._ledger.settle, ended, "yes"))
            # Long after they expired, since another server's clock may be behind.
            await asyncio.to_thread(self._ledger.forget_settings, _ENDED, _ended(self._clock() - LONGEST))
        return self._set_cookie("", 0)

    async def presented(self, headers: Mapping[bytes, bytes]) -> Session | None:
        """None if there is no cookie. The caller checks the token within."""
        if not (value := cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(self.cookie_name)):
            return None
        seal = await self._sealer()
        try:
            raw = urlsafe_b64decode(value + "==")
            packed = seal.decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], None)
        except (ValueError, InvalidTag):
            raise unauthenticated("this server did not begin the session: sign in again") from None
        return msgspec.json.decode(zlib.decompress(packed), type=Session)

    async def check(self, session: Session) -> None:
        if session.expires <= self._clock():
            raise unauthenticated("the session has expired: sign in again")
        ended = _ended(session.expires, session.id)
        if await self._settings.get(ended, lambda: self._ledger.setting(ended)):
            raise unauthenticated("the session was signed out")

    async def _sealer(self) -> AESGCM:
        if not self._seal:
            # The key alone is worth nothing: a forged cookie would still need a token to put in it.
            key = await self._settings.get(_KEY, lambda: self._ledger.settle(_KEY, secrets.token_hex(32)))
            self._seal = AESGCM(bytes.fromhex(str(key)))
        return self._seal

    def _set_cookie(self, value: str, seconds: int) -> str:
        return f"{self.cookie_name}={value}; Max-Age={seconds}; {self._attributes}"


def _ended(expires: Instant, session: str = "") -> str:
    """The setting that marks a sign-out. They sort by expiry."""
    return f"{_ENDED}{expires:015d}/{session}"


def check_sender(session: Session, headers: Mapping[bytes, bytes]) -> None:
    """A browser adds the cookie to what a neighbouring site's page sends, too."""
    if site := headers.get(b"sec-fetch-site"):
        # The browser's own comparison of origins, which holds when a proxy rewrites Host.
        ours = site == b"same-origin"
    else:
        origin = headers.get(b"origin")
        ours = origin is None or origin.partition(b"://")[2] == headers.get(b"host")
    if not ours:
        raise ProblemError(403, "csrf", "a session can change things only from this server's own pages")
    if not hmac.compare_digest(headers.get(b"x-csrf-token", b""), session.csrf.encode()):
        raise ProblemError(403, "csrf", f"send the `csrf` of GET {PATH} as the header X-CSRF-Token")
