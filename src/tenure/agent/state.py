"""What outlives the agent's process: a folder of small JSON files. Later releases must read them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from tenure.model.errors import InputError, Problem

T = TypeVar("T")


class Stored(Generic[T]):
    """One file's value. With no folder it is only held in memory."""

    def __init__(self, folder: Path | None, name: str, blank: T, *, durable: bool = True) -> None:
        """One that is not `durable` means nothing after a reboot, so a power cut may as well spoil it."""
        self._path, self._durable = folder and folder / f"{name}.json", durable
        self.value = blank
        try:
            if self._path and self._path.exists():
                self.value = msgspec.json.decode(self._path.read_bytes(), type=type(blank))
        except ValueError as error:
            if durable:
                remedy = "Make sure that no GPU is being moved from this host, and delete it."
                raise InputError(Problem(f"is damaged: {error}", remedy, str(self._path))) from None

    def save(self, value: T) -> None:
        """The file changes whole or not at all. After an OSError, `value` is as it was."""
        if self._path and value != self.value:
            draft = self._path.with_suffix(".draft")
            with draft.open("wb") as file:
                file.write(msgspec.json.encode(value))
                file.flush()
                self._sync(file.fileno())
            draft.replace(self._path)
            with _opened(self._path.parent) as folder:
                self._sync(folder)
        self.value = value

    def _sync(self, handle: int) -> None:
        if self._durable:
            os.fsync(handle)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield handle
    finally:
        os.close(handle)


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other agents out of it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _opened(folder) as handle:
        found = os.fstat(handle)
        # Whoever can write a lease there can have the agent end any process on a GPU.
        if found.st_uid != os.geteuid() or found.st_mode & 0o022:
            remedy = "Make it this user's own, with mode 700."
            raise InputError(Problem("others may write to this folder", remedy, str(folder)))
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            problem = Problem("another agent is using this folder", "Give each its own --state.", str(folder))
            raise InputError(problem) from None
        yield
