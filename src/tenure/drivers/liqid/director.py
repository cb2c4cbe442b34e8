"""A Director's address and our login there. Every secret stays in this module."""

import os
import re
import secrets
import socket
import time
from base64 import b64encode
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from threading import Lock
from typing import Any, Final

import httpx

from tenure.client.replicas import base_url, trust
from tenure.drivers.fabric import Answer, UnreadableError
from tenure.drivers.liqid.endpoints import Endpoint
from tenure.drivers.liqid.exchange import exchange
from tenure.drivers.liqid.replies import DENIED, Heard, judge, one_line, pick
from tenure.model.addresses import is_loopback
from tenure.model.errors import InputError, Problem

_API: Final = "/liqid/api/v2"
_HEADERS: Final = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "tenure"}
_POLL_S: Final = 0.25
_LOGOUT_S: Final = 5
_PART_OF_NO_WORD: Final = 8
"""A shorter secret is hidden only where it stands alone."""

Credential = Mapping[str, str]
"""The header that proves who is calling; empty where there is no login."""


class Director:
    def __init__(self, url: str, user: str | None, password: str | None, ca: Path | None) -> None:
        self._base = _api(url)
        _check(self._base, user, password, ca)
        self._tls = trust(self._base, ca)
        # A login deletes the key that has its label, so no two instances may share one.
        host = re.sub("[^A-Za-z0-9]+", "-", socket.gethostname().partition(".")[0])[:24]
        self.label = f"tenure-{host}-{os.getpid()}-{secrets.token_hex(4)}"
        self._basic: Credential = {}
        self._secrets: tuple[str, ...] = ()
        if password:
            token = b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
            self._basic, self._secrets = {"Authorization": f"Basic {token}"}, (token, password)
        self._keys: deque[str] = deque(maxlen=16)
        self._credential: Credential | None = None
        self._asked_for_key = self._closed = False
        self._lock = Lock()

    def read(self, path: str, deadline: float, **query: str | int) -> list[Any]:
        """Logs in if need be, and again, once, if the key is no longer accepted."""
        url = self._base.join(path).copy_merge_params(query) if query else self._base.join(path)
        credential = self.credential(deadline)
        heard = self._ask("GET", url, credential, deadline)
        if heard.status in DENIED and credential:
            heard = self._ask("GET", url, self.credential(deadline, stale=credential), deadline)
        if heard.reply != "done":
            raise UnreadableError(f"GET {path}: {heard.detail}")
        if not isinstance(heard.data, list):
            raise UnreadableError(f"GET {path}: the reply holds no list")
        return heard.data

    def credential(self, deadline: float, *, stale: Credential | None = None) -> Credential:
        if not self._lock.acquire(timeout=max(0, deadline - time.monotonic())):
            raise UnreadableError("logging in: the time allowed ran out")
        try:
            if self._closed:
                raise UnreadableError("the driver is closed")
            if self._credential is None or self._credential is stale:
                self._credential = None
                self._credential = self._log_in(deadline) if self._basic else {}
            return self._credential
        finally:
            self._lock.release()

    def write(self, endpoint: Endpoint, body: bytes, credential: Credential, deadline: float) -> Answer:
        """It never logs in, so revoking a key stops every write that was prepared with it."""
        if self._closed:
            return Answer("refused", "the driver is closed, so nothing was sent")
        heard = self._ask(endpoint.method, self._base.join(endpoint.path), credential, deadline, body)
        if heard.status == HTTPStatus.ACCEPTED and heard.data is not None:
            doubt = self._follow(pick(heard.data, 0, "links", 0, "href"), credential, deadline)
            heard = Heard("lost" if doubt else "done", f"HTTP 202, and {doubt or 'its task succeeded'}")
        return Answer(heard.reply, one_line(f"{endpoint.method} {endpoint.path}: {heard.detail}"))

    def close(self, timeout_s: float) -> None:
        with self._lock:
            if self._asked_for_key and not self._closed:
                self._digest("DELETE", time.monotonic() + min(timeout_s, _LOGOUT_S))
            self._closed = True

    def _hide(self, text: str) -> str:
        """Only for others' words: a gap in a word that the reader knows would spell out the secret."""
        for secret in sorted((*self._secrets, *self._keys), key=len, reverse=True):
            spelt = "|".join(map(re.escape, (secret, repr(secret)[1:-1])))
            pattern = spelt if len(secret) >= _PART_OF_NO_WORD else rf"(?<![^\W_])(?:{spelt})(?![^\W_])"
            text = re.sub(pattern, "[secret]", text)
        return text

    def _log_in(self, deadline: float) -> Credential:
        self._asked_for_key = True
        self._digest("DELETE", deadline)
        heard = self._digest("POST", deadline)
        if heard.reply != "done":
            # A broken reply may hold a key that we could not read, and so could not hide.
            garbled = heard.reply == "lost" and heard.status is None
            raise UnreadableError(f"logging in: {'no usable reply' if garbled else heard.detail}")
        key = pick(heard.data, 0, "digest_key")
        if not key or not re.fullmatch("[!-~]+", key):
            raise UnreadableError("logging in: the reply holds no usable key")
        self._keys.append(key)
        return {"X-API-Key": key}

    def _digest(self, method: str, deadline: float) -> Heard:
        return self._ask(method, self._base.join(f"digest/{self.label}"), self._basic, deadline)

    def _follow(self, href: str | None, credential: Credential, deadline: float) -> str | None:
        """Why the task is not known to have succeeded. One that failed may have done a part."""
        if (url := self._task(href)) is None:
            return "it names no task on the Director's own origin"
        while (heard := self._ask("GET", url, credential, deadline)).status and heard.data is not None:
            state = pick(heard.data, 0, "command_execution_state")
            if state == "SUCCESS" and heard.reply == "done":
                return None
            if state != "Pending":
                return f"its task's state is {self._hide(state) if state else 'not given'}"
            if time.monotonic() + _POLL_S >= deadline:
                return "its task was still pending when the time allowed ran out"
            time.sleep(_POLL_S)
        return f"its task could not be read: {heard.detail if heard.status else 'no reply came'}"

    def _task(self, href: str | None) -> httpx.URL | None:
        with suppress(httpx.InvalidURL, ValueError):
            url = self._base.join(href or "")
            if (
                href
                and not url.userinfo
                and (url.scheme, url.netloc) == (self._base.scheme, self._base.netloc)
            ):
                return url
        return None

    def _ask(
        self, method: str, url: httpx.URL, credential: Credential, deadline: float, body: bytes | None = None
    ) -> Heard:
        headers = {**_HEADERS, **credential, **({"Content-Type": "application/json"} if body else {})}
        request = httpx.Request(method, url, headers=headers, content=body)
        return judge(exchange(request, self._tls, deadline), self._hide)


def _api(address: str) -> httpx.URL:
    # The address is never quoted: a mistyped one may hold a password.
    if "@" in address:
        raise InputError(Problem("the Director's URL holds a user or a password", "Give them separately."))
    if (url := base_url(address)) is None:
        raise InputError(Problem("the Director's address is not a URL", "Write, say, https://HOST:8443."))
    return httpx.URL(f"{str(url).rstrip('/').removesuffix(_API)}{_API}/")


def _check(url: httpx.URL, user: str | None, password: str | None, ca: Path | None) -> None:
    if (user, password) != (None, None) and not (user and password):
        raise InputError(Problem("a login at the Director needs both a user and a password"))
    if user and ":" in user:
        raise InputError(
            Problem("the Director's user holds a colon, which Basic authentication cannot carry")
        )
    if url.scheme == "http" and user and not is_loopback(url.host):
        cause = f"the Director's password would travel in clear to {url.host}"
        raise InputError(Problem(cause, "Use https://, or a tunnel to 127.0.0.1."))
    if url.scheme == "http" and ca:
        raise InputError(Problem("an authority is given for a Director that has no TLS", "Use https://."))
