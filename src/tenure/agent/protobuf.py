"""Enough of protobuf's wire format to read text and nested messages."""

from typing import Final

_VARINT: Final = 0
_SIZED: Final = 2
_FIXED_BYTES: Final = {1: 8, 5: 4}


def fields(message: bytes, number: int) -> list[bytes]:
    """Each value of one field. Raises ValueError for what is not a message."""
    found, at = [], 0
    while at < len(message):
        key, at = _varint(message, at)
        kind = key & 7
        if kind == _VARINT:
            _, at = _varint(message, at)
        elif kind in _FIXED_BYTES:
            at += _FIXED_BYTES[kind]
        elif kind == _SIZED:
            size, start = _varint(message, at)
            at = start + size
            if key >> 3 == number:
                found.append(message[start:at])
        else:
            raise ValueError(f"it has a field of the unknown kind {kind}")
    if at > len(message):
        raise ValueError("it is cut short")
    return found


def text(message: bytes, number: int) -> str:
    """Empty if the field is absent."""
    return (fields(message, number) or [b""])[-1].decode()


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("it is cut short")
