"""Finds a run's processes without its supervisor, and without trusting a process id that may be reused.

Each carries the run's mark as its limit on file locks. Linux has not enforced that limit since 2.4, hands it
down through fork, exec and setsid, and shows it to everyone.
"""

import hashlib
import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

_GRANTS: Final = 1 << 32
_PROC: Final = Path("/proc")


class Marks:
    def __init__(self, identity: str, folder: Path) -> None:
        # A copy of the folder has the same identity, and must leave the original's runs alone.
        digest = hashlib.sha256(f"{identity} {folder.stat().st_ino}".encode()).digest()
        self._first = (int.from_bytes(digest[:4]) >> 2 | 1 << 30) * _GRANTS

    def of(self, grant: int) -> int:
        """Checks and probes go as grant 0."""
        return self._first + grant % _GRANTS

    def grant_of(self, pid: int) -> int | None:
        """None if the process is not ours. Raises OSError if it cannot be seen."""
        limit = (_PROC / f"{pid}/limits").read_bytes().partition(b"Max file locks")[2].split()[1:2]
        if not limit:
            raise ProcessLookupError(pid)
        grant = int(limit[0]) - self._first if limit[0].isdigit() else -1
        return grant if 0 <= grant < _GRANTS else None

    def is_stranger(self, pid: int) -> bool:
        """Whether it is seen not to be ours. One that shed its mark still descends from a supervisor."""
        try:
            while pid and self.grant_of(pid) is None:
                pid = int(_status(pid)[1])
        except (OSError, IndexError):
            return False
        return not pid

    def living(self) -> Iterator[tuple[int, int]]:
        """Each of our processes, and its grant."""
        for pid in (int(each.name) for each in _PROC.iterdir() if each.name.isdigit()):
            with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                if (grant := self.grant_of(pid)) is not None and not _is_zombie(pid):
                    yield pid, grant

    def kill(self, grant: int) -> None:
        """Returns once none of its processes is left."""
        pause, clear = 0.005, 0
        # Twice, since a process may fork and exit behind one look.
        while clear < 2:
            try:
                found = [pid for pid, its in self.living() if its == grant]
                clear = 0 if found else clear + 1
                for pid in found:
                    with suppress(FileNotFoundError, ProcessLookupError):
                        self._kill(pid, grant)
            except OSError:
                clear = 0
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _kill(self, pid: int, grant: int) -> None:
        # The handle stays with this process, whoever is given its id next.
        handle = os.open(_PROC / str(pid), os.O_RDONLY | os.O_DIRECTORY)
        try:
            if self.grant_of(pid) == grant:
                signal.pidfd_send_signal(handle, signal.SIGKILL)
        finally:
            os.close(handle)


def _status(pid: int) -> list[bytes]:
    return (_PROC / f"{pid}/stat").read_bytes().rpartition(b")")[2].split()


def _is_zombie(pid: int) -> bool:
    fields = _status(pid)
    return not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1)
