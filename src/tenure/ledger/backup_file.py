"""A backup's bytes, which owe nothing to either database or to the tables' present shape.

A first line gives the version. Frames follow: four bytes of length, a part as MessagePack under zlib, and the
SHA-256 of that line and every length and part so far. The first part is `Start` and the last is `End`.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, Annotated, Any, Final, TypeAlias

import msgspec
from msgspec import Meta, Struct

from tenure.model.errors import InputError, Problem

_VERSION: Final = 1
_LENGTH_BYTES: Final = 4
_LINE_BYTES: Final = 32
_FRAME_BYTES: Final = 1 << 24
_MOST_BYTES: Final = 1 << 30

Int: TypeAlias = Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)]


class Start(Struct, tag="start"):
    epoch: Int
    horizon: Int
    origin: bytes = b""
    """Tells one ledger from another."""


class Events(Struct, tag="events"):
    rows: list[tuple[str, Int, str | None, bytes]]
    """Stream, number, job, body."""


class Jobs(Struct, tag="jobs"):
    rows: list[tuple[str, str, Int, bytes, str, bytes, bytes | None]]
    """Name, tenant, submitted, launch, state, summary, record."""


class Lines(Struct, tag="invoice_lines"):
    rows: list[tuple[str, Int, bytes]]
    """Tenant, period, body; in the order stored."""


class Replies(Struct, tag="replies"):
    rows: list[tuple[bytes, str, Int, bytes]]
    """The key's SHA-256, fingerprint, at, body."""


class Settings(Struct, tag="settings"):
    rows: list[tuple[str, str]]


class Tokens(Struct, tag="tokens"):
    rows: list[tuple[str, bytes, str, str, str | None, Int, str, Int, Int | None]]
    """Id, digest, principal, role, tenant, created, created by, expires, revoked."""


class End(Struct, tag="end"):
    pass


Chunk: TypeAlias = Events | Jobs | Lines | Replies | Settings | Tokens

_DECODER: Final = msgspec.msgpack.Decoder(Start | Chunk | End)


def origin_of(path: Path) -> bytes | None:
    """None unless it is a backup that this release can read."""
    with path.open("rb") as file, suppress(InputError):
        return Reader(file, str(path)).start.origin
    return None


def _version(line: bytes) -> int | None:
    found = re.fullmatch(rb"tenure-backup ([1-9]\d*)\n", line)
    return int(found[1]) if found else None


class Writer:
    def __init__(self, file: IO[bytes], start: Start) -> None:
        line = b"tenure-backup %d\n" % _VERSION
        file.write(line)
        self._file, self._digest = file, sha256(line)
        self.add(start)

    def add(self, part: Start | Chunk | End) -> None:
        plain = msgspec.msgpack.encode(part)
        if len(plain) > _FRAME_BYTES and isinstance(part, Chunk) and len(rows := list[Any](part.rows)) > 1:
            self.add(type(part)(rows[: len(rows) // 2]))
            self.add(type(part)(rows[len(rows) // 2 :]))
            return
        packed = zlib.compress(plain, 1)
        sized = len(packed).to_bytes(_LENGTH_BYTES) + packed
        self._digest.update(sized)
        self._file.write(sized + self._digest.digest())

    def end(self) -> None:
        self.add(End())


class Reader:
    """Each part is checked before it is given. The file is known to be whole only when `chunks` ends."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        line = file.readline(_LINE_BYTES)
        if (version := _version(line)) is None:
            raise InputError(Problem("not a backup", "Name a file that `tenure backup` wrote.", name))
        if version > _VERSION:
            raise InputError(Problem("a later release of Tenure wrote this backup", "Upgrade Tenure.", name))
        self._digest, self.position = sha256(line), len(line)
        if not isinstance(start := self._part(), Start):
            raise self._damaged("it has no start")
        self.start = start

    def chunks(self) -> Iterator[Chunk]:
        while not isinstance(part := self._part(), End):
            if isinstance(part, Start):
                raise self._damaged("it starts twice")
            yield part
        if self._file.read(1):
            raise self._damaged("something follows its end")

    def _part(self) -> Start | Chunk | End:
        at, length = self.position, self._read(_LENGTH_BYTES)
        altered = f"it was altered after byte {at:,}"
        if int.from_bytes(length) > _MOST_BYTES:
            raise self._damaged(altered)
        packed = self._read(int.from_bytes(length))
        self._digest.update(length + packed)
        if self._read(self._digest.digest_size) != self._digest.digest():
            raise self._damaged(altered)
        try:
            part: Start | Chunk | End = _DECODER.decode(zlib.decompressobj().decompress(packed, _MOST_BYTES))
        except (zlib.error, ValueError, msgspec.DecodeError):
            raise self._damaged(altered) from None
        return part

    def _read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.position += len(data)
        if len(data) < size:
            raise self._damaged("it is cut short")
        return data

    def _damaged(self, how: str) -> InputError:
        return InputError(Problem(f"this backup is damaged: {how}", "Nothing was restored.", self._name))
