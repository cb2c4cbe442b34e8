"""A zip archive: written the same way every time, and read under limits, zipped or not."""

import io
import os
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, Final

from tenure.formats.output import staged
from tenure.model.errors import InputError, Problem

MIB: Final = 1 << 20
MOST_MEMBERS: Final = 64
MOST_BYTES: Final = 64 * 1024 * MIB
MOST_LINE_BYTES: Final = 16 * MIB
MOST_EXPANSION: Final = 200
"""Light compression shrinks real events about ten times. Only a bomb comes near this."""

_CHUNK_BYTES: Final = MIB // 4
_ENCRYPTED: Final = 0x1
_LITTER: Final = re.compile(r".*[/\\]|(.*/)?\.DS_Store|__MACOSX/(.*/)?\._[^/]*")
"""What zipping a folder adds: an entry for the folder, and the Finder's notes."""
_NAME: Final = re.compile(r"(?<![^/\\])[^/\\]*+\Z")
_DAMAGE: Final = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)


class Member:
    """A member that is being written."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._hash = sha256()

    def write(self, content: bytes) -> None:
        self._hash.update(content)
        self._stream.write(content)

    def close(self) -> str:
        """Returns the SHA-256 of all that was written."""
        self._stream.close()
        return self._hash.hexdigest()


class _AbandonedError(Exception):
    """Tells `staged` that its draft is not wanted."""


class ArchiveWriter:
    """Writes beside its path, and takes that name only on `commit`."""

    def __init__(self, path: Path) -> None:
        with ExitStack() as stack:
            draft = stack.enter_context(staged(path))
            self._zip = stack.enter_context(
                zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
            )
            self._open = stack.pop_all()

    def begin(self, name: str) -> Member:
        # Opened by name, a member bears the format's earliest date and not the clock's.
        return Member(self._open.enter_context(self._zip.open(name, "w", force_zip64=True)))

    def add(self, name: str, content: bytes) -> str:
        member = self.begin(name)
        member.write(content)
        return member.close()

    def commit(self) -> None:
        self._open.close()

    def discard(self) -> None:
        """Does nothing after `commit`. On a full disk closing fails too, and the first error is the one."""
        with suppress(_AbandonedError, InputError, ValueError), self._open:
            raise _AbandonedError


class _CappedFile(io.FileIO):
    """`zipfile` reads an archive's whole directory at once, however long that claims to be."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MIB:
            raise zipfile.BadZipFile("its directory is too long")
        return super().read(size)


class Reader(ABC):
    """Members by name, however they are kept."""

    _path: Path
    sizes: dict[str, int]

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def chunks(self, name: str) -> Iterator[bytes]: ...

    def read(self, name: str, most_bytes: int) -> bytes:
        if self.sizes[name] > most_bytes:
            raise self.refusal(f"{name} is over the limit of {most_bytes // MIB} MiB")
        return b"".join(self.chunks(name))

    def lines(self, name: str) -> Iterator[bytes]:
        rest = b""
        for chunk in self.chunks(name):
            *whole, rest = (rest + chunk).split(b"\n")
            if len(whole[0] if whole else rest) > MOST_LINE_BYTES:
                raise self.refusal(f"a line of {name} is over the limit of {MOST_LINE_BYTES // MIB} MiB")
            yield from whole
        if rest:
            yield rest

    def refusal(self, cause: str) -> InputError:
        remedy = "Give an evidence.zip as `tenure rehearse`, `audit` or `export` wrote it."
        return InputError(Problem(cause, remedy, str(self._path)))


class FolderReader(Reader):
    """An archive that was unzipped, as some browsers do unasked. Other files in the folder are not of it."""

    def __init__(self, path: Path, names: Iterable[str]) -> None:
        self._path = path
        self.sizes = {name: (path / name).stat().st_size for name in names if (path / name).is_file()}
        if sum(self.sizes.values()) > MOST_BYTES:
            raise self.refusal(f"it is over the limit of {MOST_BYTES // MIB:,} MiB")

    def close(self) -> None:
        """Nothing is held open."""

    def chunks(self, name: str) -> Iterator[bytes]:
        with (self._path / name).open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk


class ArchiveReader(Reader):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = _CappedFile(path)
        try:
            with self._readable():
                self._zip = zipfile.ZipFile(self._file)
            self._check_limits()
        except BaseException:
            self._file.close()
            raise
        self._members = _out_of_their_folder(self._zip.infolist())
        self.sizes = {name: member.file_size for name, member in self._members.items()}

    def close(self) -> None:
        self._zip.close()
        self._file.close()

    def chunks(self, name: str) -> Iterator[bytes]:
        """`zipfile` yields no more than a member's declared size, which is under the limits."""
        with self._readable(), self._zip.open(self._members[name]) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk

    def _check_limits(self) -> None:
        members = self._zip.infolist()
        if len(members) > MOST_MEMBERS:
            raise self.refusal(f"it has {len(members)} members, and the limit is {MOST_MEMBERS}")
        if len({member.filename for member in members}) < len(members):
            raise self.refusal("two members have one name, so two readers could see different packets")
        for member in members:
            if member.flag_bits & _ENCRYPTED:
                raise self.refusal("it is encrypted")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise self.refusal("it is compressed with something other than deflate")
            if member.header_offset < 0:
                raise self.refusal("its beginning is missing")
        expanded = sum(member.file_size for member in members)
        limit = min(MOST_BYTES, 16 * MIB + MOST_EXPANSION * os.fstat(self._file.fileno()).st_size)
        if expanded > limit:
            raise self.refusal(
                f"it expands to {expanded // MIB:,} MiB, and its limit is {limit // MIB:,} MiB"
            )

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, OSError) as error:
            raise self.refusal(f"not a readable zip archive ({error or 'it is cut short'})") from None


def _out_of_their_folder(entries: Iterable[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """An archive that was unzipped and zipped again may have all its members in one folder."""
    members = [each for each in entries if not _LITTER.fullmatch(each.filename)]
    folders = {_NAME.sub("", each.filename) for each in members}
    shared = folders.pop() if len(folders) == 1 else ""
    return {each.filename.removeprefix(shared): each for each in members}
