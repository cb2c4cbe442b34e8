"""A worker's output: its beginning up to a limit, and its end."""

import os

from .record import create

_TAIL_BYTES = 64 * 1024


class Log:
    def __init__(self, path: str, limit: int) -> None:
        self._file, self._room = create(path), limit
        self._tail, self._over = b"", 0
        self.pipe, self.inlet = os.pipe()
        os.set_blocking(self.pipe, False)

    def pump(self) -> bool:
        """Takes what the pipe holds. False if that was nothing."""
        try:
            data = os.read(self.pipe, 1 << 20)
        except BlockingIOError:
            return False
        kept, rest = data[: self._room], data[self._room :]
        self._room -= len(kept)
        self._write(kept)
        if rest:
            if not self._over:
                self.say("this log is full. Its last lines follow when the run ends", "\n")
            self._over += len(rest)
            self._tail = (self._tail + rest)[-_TAIL_BYTES:]
        return bool(data)

    def finish(self) -> None:
        self.pump()
        if left_out := self._over - len(self._tail):
            self.say(f"{left_out:,} bytes are left out here")
        self._write(self._tail)

    def say(self, text: str, before: str = "") -> None:
        self._write(f"{before}tenure: {text}\n".encode(errors="replace"))

    def _write(self, data: bytes) -> None:
        try:
            os.write(self._file, data)
        except OSError:
            return  # A full disk costs the output, and not the run.
