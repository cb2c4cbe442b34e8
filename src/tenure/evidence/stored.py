"""JSON as a packet stores it."""

import json
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def encode_document(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def decode_document(stored: bytes, kind: type[T]) -> T:
    """Raises `ValueError`, also for a repeated key: parsers differ on which of the two counts."""
    try:
        json.loads(stored, object_pairs_hook=_refuse_repeats)
        return msgspec.json.decode(stored, type=kind)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except msgspec.DecodeError as error:
        raise ValueError(error) from None


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise ValueError(f"the key {key!r} is repeated")
        seen.add(key)
