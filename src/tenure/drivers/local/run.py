"""A leader's side of a run's folder, which supervisor/record.py describes."""

import hashlib
import os
import secrets
import select
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

import msgspec

from tenure.drivers.local.supervisor.record import BELL, CONTROL, GRANT, RECORD
from tenure.drivers.protocol import Order
from tenure.model.events import GrantIssued
from tenure.model.time import Instant

ABSENT: Final = (FileNotFoundError, NotADirectoryError)
"""Any other error says nothing of a run, and is never taken for its end."""


class Entry(NamedTuple):
    kind: str
    at: Instant
    words: list[str | None]


def entries(folder: Path, offset: int) -> tuple[list[Entry], int]:
    """The record's whole lines from an offset, and the offset after them."""
    try:
        with (folder / RECORD).open("rb") as file:
            file.seek(offset)
            *lines, _ = file.read().partition(b"\0")[0].split(b"\n")
    except ABSENT:
        return [], offset
    found = []
    for line in lines:
        with suppress(ValueError):
            kind, at, *words = line.decode().split()
            found.append(Entry(kind, int(at), [None if word == "-" else word for word in words]))
    return found, offset + sum(map(len, lines)) + len(lines)


def grant_in(folder: Path) -> GrantIssued | None:
    try:
        return msgspec.json.decode((folder / GRANT).read_bytes(), type=GrantIssued)
    except (*ABSENT, ValueError):
        return None


class Run:
    def __init__(self, folder: Path, job: str, number: int, grant: GrantIssued | None) -> None:
        self.folder, self.job, self.number, self.grant = folder, job, number, grant
        self.order: Order | None = None
        self.bell: int | None = None
        self.offset = 0
        self.skip = 0
        """Reports that the ledger has already."""
        self.placed = False
        self.void = False
        self.closing = False
        """Its end is known or being made sure of, and has yet to be told."""
        self.dormant = False
        """No process of it has been seen in this term."""
        self.troubled = False
        """A failure to reach its files has been logged."""
        self.finished = False
        self.leased = False
        self.last: Instant = 0
        self.notices: set[str] = set()
        self.unsent: list[str] = []

    @property
    def gpus(self) -> list[str]:
        return [name for names in self.grant.gpus.values() for name in names] if self.grant else []

    def clashes_with(self, other: "Run") -> bool:
        return (
            self.job == other.job or self.number == other.number or not set(self.gpus).isdisjoint(other.gpus)
        )

    def bar(self) -> bool:
        """Claims the grant, so that no supervisor can. False if one has."""
        try:
            self.folder.symlink_to(self._bar_name())
        except FileExistsError:
            return self.folder.is_symlink()
        return True

    def _bar_name(self) -> str:
        name = f"void-{hashlib.sha256(self.job.encode()).hexdigest()[:16]}"
        return f"{name}-{self.grant.at}" if self.grant else name

    def is_anothers(self) -> bool:
        """Whether its number was used before: a ledger that is restored from a backup counts again."""
        if self.folder.is_symlink():
            return not self._bar_name().startswith(str(self.folder.readlink()))
        return grant_in(self.folder) not in (None, self.grant)

    def set_aside(self) -> None:
        self.folder.rename(self.folder.with_name(f"{self.number}.{secrets.token_hex(4)}.old"))

    def listen(self) -> int | None:
        with suppress(*ABSENT):
            bell = os.open(self.folder / BELL, os.O_RDONLY | os.O_NONBLOCK)
            try:
                # A pipe hangs up only on a reader that has known a writer.
                os.close(os.open(self.folder / BELL, os.O_WRONLY | os.O_NONBLOCK))
            except OSError:
                os.close(bell)
                raise
            self.bell = bell
        return self.bell

    def is_supervised(self) -> bool:
        if self.bell is None:
            return False
        poller = select.poll()
        poller.register(self.bell, select.POLLHUP)
        return not poller.poll(0)

    def last_alive(self) -> Instant:
        try:
            return max(self.last, (self.folder / RECORD).stat().st_mtime_ns // 1_000_000)
        except OSError:
            return self.last

    def send(self) -> None:
        """Raises OSError, and keeps what is unsent, if a live supervisor could not be told."""
        while self.unsent and self.is_supervised():
            self._write(self.unsent[0])
            del self.unsent[0]

    def renew(self) -> None:
        """From any thread. The next renewal makes up for one that fails."""
        with suppress(OSError):
            self._write("renew")

    def _write(self, command: str) -> None:
        control = os.open(self.folder / CONTROL, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(control, f"{command}\n".encode())
        finally:
            os.close(control)
