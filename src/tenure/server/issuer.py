"""An OpenID Connect issuer's signing keys: found, cached and fetched again."""

import asyncio
import json
import logging
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any, Final
from urllib.parse import urlsplit

import httpx

from tenure.formats.spelling import quoted
from tenure.model.addresses import is_loopback
from tenure.model.errors import InputError, Problem
from tenure.server.problems import unauthenticated

REFRESH_S: Final = 300
TRUSTED_S: Final = 3600
"""How long keys outlast an issuer that has stopped answering."""
BETWEEN_FETCHES_S: Final = 10
"""Anyone can send a token that names an unknown key, so that must not be a way to flood the issuer."""

_TIMEOUT_S: Final = 5
_MOST_BYTES: Final = 1 << 20

log = logging.getLogger(__name__)


class Issuer:
    def __init__(self, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        if not _is_safe(url, plain_on_loopback=True):
            remedy = "Give it as in a token's `iss` claim. Plain http is for loopback only."
            raise InputError(Problem(f"the OIDC issuer {quoted(url)} is not an https URL", remedy))
        self._url, self._clock = url, clock
        self._local = is_loopback(urlsplit(url).hostname or "")
        self._tls = ssl.create_default_context()
        self._keys: list[dict[str, Any]] = []
        self._fetched = self._tried = -inf
        self._fetch: asyncio.Task[None] | None = None

    async def keys(self, key_id: str | None) -> list[dict[str, Any]]:
        """Those with this id, or all for a token that names none. It waits only if it has none to give."""
        found, now = self._named(key_id), self._clock()
        if (not found or now - self._fetched > REFRESH_S) and now - self._tried >= BETWEEN_FETCHES_S:
            self._tried, self._fetch = now, asyncio.create_task(self._refresh())
        if not found and self._fetch:
            await asyncio.shield(self._fetch)
            found = self._named(key_id)
        if found:
            return found
        if self._fetched < self._tried:
            raise unauthenticated("the OIDC issuer's keys cannot be fetched; the server's log says why")
        raise unauthenticated("the token was signed with a key that the OIDC issuer does not list")

    def _named(self, key_id: str | None) -> list[dict[str, Any]]:
        if self._clock() - self._fetched > TRUSTED_S:
            return []
        return [key for key in self._keys if key_id in (None, key.get("kid"))]

    async def _refresh(self) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                self._keys = await self._download()
            self._fetched = self._clock()
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, RecursionError) as error:
            cause = str(error) or type(error).__name__
            log.warning("cannot fetch the OIDC keys", extra={"issuer": self._url, "cause": cause})

    async def _download(self) -> list[dict[str, Any]]:
        async with httpx.AsyncClient(verify=self._tls, trust_env=not self._local) as client:
            about = await _get(client, f"{self._url.rstrip('/')}/.well-known/openid-configuration")
            if about.get("issuer") != self._url:
                raise ValueError(f"the issuer calls itself {quoted(str(about.get('issuer')))}")
            if not _is_safe(url := str(about.get("jwks_uri")), plain_on_loopback=self._local):
                raise ValueError(f"its jwks_uri, {quoted(url)}, is not an https URL")
            if not isinstance(keys := (await _get(client, url)).get("keys"), list):
                raise ValueError(f"{url} lists no keys")
        return [key for key in keys if isinstance(key, dict) and key.get("use", "sig") == "sig"]


async def _get(client: httpx.AsyncClient, url: str) -> dict[str, Any]:
    body = bytearray()
    async with client.stream("GET", url) as reply:
        if reply.status_code != 200:
            raise ValueError(f"{url} answered {reply.status_code}")
        async for part in reply.aiter_bytes():
            body += part
            if len(body) > _MOST_BYTES:
                raise ValueError(f"{url} is larger than {_MOST_BYTES:,} bytes")
    if not isinstance(document := json.loads(body), dict):
        raise ValueError(f"{url} is not a JSON object")
    return document


def _is_safe(url: str, *, plain_on_loopback: bool) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0:
            plain = parts.scheme == "http" and plain_on_loopback and is_loopback(parts.hostname)
            return plain or parts.scheme == "https"
    return False
