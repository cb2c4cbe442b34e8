"""A run's folder, which the supervisor writes and any leader reads. Runs outlive upgrades, so only add to it.

grant.json   the grant
record       lines of `KIND TIME ...`, and then zeros: room that a full disk cannot take away
                 started AT
                 step AT STEP
                 warned AT STOP_AT
                 exited AT RESULT KILLED_BY CODE        (`-` for none)
control      a pipe to the supervisor: `renew`, `warn STOP_AT AT_LEAST`, `lease [LASTS NOTICE]`,
             `stop [hardware]`
bell         a pipe that stirs when the record grows, and hangs up when the supervisor is gone
N.log        a worker's output
"""

import errno
import os
import time

GRANT, RECORD, CONTROL, BELL = "grant.json", "record", "control", "bell"

_BLOCK = 4096
_RESERVE = 1024
_LAST_LINE = 128


def now() -> int:
    return time.time_ns() // 1_000_000


def log_name(worker: int) -> str:
    return f"{worker}.log"


def create(path: str, content: bytes = b"", mode: int = 0o600, folder: int | None = None) -> int:
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
    if content and os.write(file, content) < len(content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
    return file


def discard(folder: str) -> None:
    """Removes a folder of plain files, as far as it can."""
    try:
        for name in os.listdir(folder):
            os.unlink(f"{folder}/{name}")
        os.rmdir(folder)
    except OSError:
        pass


def _pipe(path: str) -> int:
    os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


class Record:
    def __init__(self, folder: str, grant: bytes) -> None:
        os.close(create(f"{folder}/{GRANT}", grant))
        self._file = create(f"{folder}/{RECORD}", bytes(_BLOCK))
        self._end, self._size = 0, _BLOCK
        self.control, self._bell = _pipe(f"{folder}/{CONTROL}"), _pipe(f"{folder}/{BELL}")
        self.started = now()
        self.add("started", self.started)

    def add(self, kind: str, at: int, *words: object, spare: bool = False) -> None:
        """On a full disk, `spare` lines are dropped first, and there is always room for the exit."""
        line = " ".join("-" if word is None else str(word) for word in (kind, at, *words)).encode() + b"\n"
        if self._size - self._end < _RESERVE + len(line):
            try:
                self._size += os.pwrite(self._file, bytes(_BLOCK), self._size)
            except OSError:
                if spare or (kind != "exited" and self._size - self._end < _LAST_LINE + len(line)):
                    return
        try:
            self._end += os.pwrite(self._file, line, self._end)
        except OSError:
            return  # A copy-on-write disk keeps no room. The run is still watched over.
        # Leaders only listen, so that one who was deposed takes nothing from the next.
        try:
            os.read(self._bell, 64)
        except BlockingIOError:
            pass
        os.write(self._bell, b"!")

    def touch(self) -> None:
        """If the machine goes down, the record's age says when."""
        try:
            os.utime(self._file)
        except OSError:
            pass


def claim(folder: str, grant: bytes, expires: int) -> Record | None:
    """None if the grant has expired, or another has claimed it. The folder appears whole or not at all."""
    draft = f"{folder}.{os.urandom(6).hex()}.draft"
    os.mkdir(draft, 0o700)
    try:
        record = Record(draft, grant)
        if now() <= expires:
            os.rename(draft, folder)
            return record
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
            raise
    finally:
        discard(draft)
    return None
