"""What every method of the client does alike: paths, tenants, pages and streams."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from copy import copy
from pathlib import Path
from typing import Any, Final, Self, TypeVar
from urllib.parse import quote

import httpx

from tenure.client import settings, wire
from tenure.client.connection import Call, Connection
from tenure.client.stream import events_in
from tenure.model.errors import InputError, Problem

A = TypeVar("A", bound=wire.Answer)

SLOW: Final = 600.0
"""Seconds allowed for an answer that takes reading a whole history."""

_PAGE: Final = 200
_RESUME_SECONDS: Final = 0.2


def part(name: str | int) -> str:
    """One part of a path. Dots alone would be read as a way up it, escaped or not."""
    text = str(name)
    if text in ("", ".", ".."):
        raise InputError(Problem(f"{text!r} cannot be a name here"))
    return quote(text, safe="", errors="backslashreplace")


class Routes:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        token_file: Path | str | None = None,
        ca: Path | str | None = None,
        tenant: str | None = None,
        timeout: float = 15,
        patience: float = 45,
    ) -> None:
        """`timeout` is the seconds that one try may be silent, and `patience` those spent trying again."""
        self._credential = credential = settings.Credential(token, token_file)
        self._connection = Connection(
            settings.addresses(url), credential, settings.ca_file(ca), timeout=timeout, patience=patience
        )
        self._tenant = tenant
        self._principal: wire.Principal | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def for_tenant(self, tenant: str) -> Self:
        """The same token and connections, about another tenant."""
        other = copy(self)
        other._tenant = tenant
        return other

    def whoami(self) -> wire.Principal:
        self._principal = self._principal or self._get(wire.Principal, "/v1/whoami")
        return self._principal

    def token_digest(self) -> str:
        """Changes when the token does, and gives nothing of it away."""
        return hashlib.sha256((self._credential.token() or "").encode()).hexdigest()[:16]

    @property
    def tenant(self) -> str | None:
        """The one that was named, or else the token's own. An operator or an auditor has none."""
        return self.whoami().tenant if self._tenant is None else self._tenant

    def _own(self, *parts: str | int) -> str:
        if self.tenant is None:
            cause = f"a tenant is needed, and this {self.whoami().role}'s token belongs to none"
            raise InputError(Problem(cause, "Name one: --tenant NAME, or in Python `tenant=NAME`."))
        return self._seen(*parts)

    def _seen(self, *parts: str | int) -> str:
        """The tenant's part of something, or with no tenant the whole."""
        under = () if self.tenant is None else ("tenants", self.tenant)
        return "/v1/" + "/".join(map(part, (*under, *parts)))

    def _ask(self, kind: type[A], call: Call) -> A:
        return self._connection.call(call, lambda response: kind.model_validate_json(response.read()))

    def _get(self, kind: type[A], path: str, **query: Any) -> A:
        return self._ask(kind, Call("GET", path, query))

    def _change(self, kind: type[A], method: str, path: str, body: wire.Request | None, key: str | None) -> A:
        return self._ask(kind, Call(method, path, body=body, changes=True, key=key))

    def _text(self, path: str, **query: Any) -> str:
        call = Call("GET", path, query, timeout=SLOW)
        return self._connection.call(call, lambda response: response.read().decode(errors="replace"))

    def _all(
        self, kind: type[wire.Page[A]], path: str, after: str | int | None = None, **query: Any
    ) -> Iterator[A]:
        while True:
            page = self._get(kind, path, after=after, limit=_PAGE, **query)
            yield from page.items
            if (after := page.next) is None:
                return

    def _download(self, path: str, to: Path) -> None:
        def save(response: httpx.Response) -> None:
            with to.open("wb") as file:
                file.writelines(response.iter_bytes())

        self._connection.call(Call("GET", path, timeout=SLOW), save)

    def _stream(self, path: str, after: int | None) -> Iterator[wire.Event]:
        while True:
            opened = self._connection.call(Call("GET", path, {"after": after}), lambda response: response)
            with closing(opened), suppress(httpx.TransportError):
                for event in events_in(opened.iter_bytes()):
                    after = event.number
                    yield event
            time.sleep(_RESUME_SECONDS)
