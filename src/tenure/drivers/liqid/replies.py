"""What an exchange with the Director proves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Final

import msgspec

from tenure.drivers.liqid.exchange import Exchange
from tenure.model.events import Reply

DENIED: Final = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)

_DETAIL_CHARACTERS: Final = 400


class _Error(msgspec.Struct):
    message: str


class _Response(msgspec.Struct):
    code: int
    errors: list[_Error] | None = None
    data: Any = None


class _Envelope(msgspec.Struct):
    response: _Response


@dataclass(frozen=True)
class Heard:
    reply: Reply
    detail: str
    status: int | None = None
    data: Any = field(default=None, repr=False)
    """That of a clean envelope."""


def judge(made: Exchange, hide: Callable[[str], str]) -> Heard:
    """A 202 is `lost`, until its task is seen to succeed. `hide` takes the secrets out of others' words."""
    status, failure = made.status, made.failure and hide(made.failure)
    if not made.sent:
        return Heard("refused", f"no connection was made, so nothing was sent: {failure}")
    if status is None:
        return Heard("lost", f"no reply came: {failure}")
    response = None if failure else _opened(made.body)
    complaint = response and _complaint(response)
    said = f"HTTP {status}: {hide(complaint)}" if complaint else f"HTTP {status}"
    if status in DENIED:
        return Heard("refused", f"the login or key was not accepted ({said})", status)
    if 300 <= status < 400:
        return Heard("lost", f"{said}, a redirect, which is never followed", status)
    if response is None:
        return Heard("lost", f"{said}, and {failure or 'the reply is not a Liqid envelope'}", status)
    if status == HTTPStatus.ACCEPTED:
        return Heard("lost", said, status, None if complaint else response.data)
    if complaint:
        clear = 200 <= status < 500 and status != HTTPStatus.REQUEST_TIMEOUT
        return Heard("refused" if clear else "lost", said, status)
    if 200 <= status < 300:
        return Heard("done", said, status, response.data)
    return Heard("lost", f"{said}, with no error in the envelope", status)


def _opened(body: bytearray) -> _Response | None:
    try:
        response = msgspec.json.decode(body, type=_Envelope).response
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    # A negative code is not known to mean either success or failure.
    return response if response.code >= 0 or response.errors else None


def _complaint(response: _Response) -> str | None:
    if not (response.code or response.errors):
        return None
    return (
        "; ".join(filter(None, (each.message for each in response.errors or ()))) or f"code {response.code}"
    )


def one_line(text: str) -> str:
    line = "".join(each if each.isprintable() else " " for each in text[:_DETAIL_CHARACTERS])
    return line if len(text) <= _DETAIL_CHARACTERS else f"{line}..."


def pick(data: Any, *path: int | str) -> str | None:
    """The text at a path in a reply, if there is any."""
    try:
        for step in path:
            data = None if isinstance(data, str) else data[step]
    except (LookupError, TypeError):
        return None
    return data if isinstance(data, str) else None
