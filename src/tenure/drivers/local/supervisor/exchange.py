"""The two files that a job shares with its supervisor. Nothing here trusts what the job does to them."""

from __future__ import annotations

import fcntl
import os

from .record import create, discard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plan import User

PROGRESS, NOTICE = "progress", "notice"

_DRAFT = ".notice"
_NOTICE_BYTES = 64
_LINE_BYTES = 4096
_READ_BYTES = 64 * 1024
_BACKLOG_BYTES = 4 << 20


class Exchange:
    def __init__(self, path: str, user: User | None) -> None:
        self._path = path
        discard(path)
        os.mkdir(path, 0o755)
        self._folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        # Opened once, so that a link or a pipe put in its place is never followed.
        self._progress = create(PROGRESS, folder=self._folder)
        if user:
            os.fchown(self._progress, user["uid"], user["gid"])
        self._offset, self._rest = 0, b""
        # Made now, so that a full disk cannot keep a notice back.
        self._notice = create(_DRAFT, b" " * _NOTICE_BYTES, 0o644, self._folder)
        self._drafted = True

    def listen(self) -> bool:
        """Asks for one SIGIO at the next write. Unlike inotify, this has no limit for each user."""
        try:
            fcntl.fcntl(self._folder, fcntl.F_NOTIFY, fcntl.DN_MODIFY)
        except OSError:
            return False
        return True

    def unread(self) -> int:
        size = os.fstat(self._progress).st_size
        if not 0 <= size - self._offset <= _BACKLOG_BYTES:
            self._offset, self._rest = max(0, size - _BACKLOG_BYTES), b""
        return size - self._offset

    def read(self, *, everything: bool = False, last: bool = False) -> list[str]:
        """The events of the next lines. In the `last` reading, a line needs no line break."""
        unread = self.unread()
        data = os.pread(self._progress, unread if everything else min(unread, _READ_BYTES), self._offset)
        self._offset += len(data)
        *lines, rest = (self._rest + data + (b"\n" if last else b"")).split(b"\n")
        self._rest = rest[: _LINE_BYTES + 1]
        return [event for line in lines if b'"event"' in line and (event := event_of(line))]

    def post(self, stop_at: int) -> None:
        text = b'{"stop_at": %d.%03d}\n' % divmod(stop_at, 1000)
        if not self._drafted:
            try:
                self._notice = create(_DRAFT, text, 0o644, self._folder)
            except OSError:
                pass  # The notice that stands is written over instead.
        self._drafted = False
        try:
            os.pwrite(self._notice, text, 0)
            os.ftruncate(self._notice, len(text))
            os.rename(_DRAFT, NOTICE, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        except OSError:
            pass  # A job that wrecks its own folder is stopped all the same.

    def close(self) -> None:
        discard(self._path)


def event_of(line: bytes) -> str | None:
    import json  # Checks and probes report nothing, and it would double their time to start.

    if len(line) > _LINE_BYTES:
        return None
    try:
        report = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(report, dict) or report.get("v", 1) != 1:
        return None
    return str(report.get("event")).strip().lower()
