"""Reading server-sent events."""

from collections.abc import Iterable, Iterator

from pydantic import ValidationError

from tenure.client import wire
from tenure.client.errors import ClientError


def events_in(chunks: Iterable[bytes]) -> Iterator[wire.Event]:
    return map(_event, _messages(chunks))


def _event(data: bytes) -> wire.Event:
    try:
        return wire.Event.model_validate_json(data)
    except ValidationError:
        raise ClientError("The stream holds something other than Tenure's events. Check the URL.") from None


def _messages(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each whole server-sent event. httpx's lines also end at separators that JSON may hold."""
    rest, data = b"", []
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line.removeprefix(b"data:"))
            elif data and not line.strip():
                yield b"\n".join(data)
                data = []
