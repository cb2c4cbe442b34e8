"""Starts the supervisor's program, with nothing of the server's: no environment, descriptor or session."""

import marshal
import subprocess
import sys
from pathlib import Path
from typing import Any, Final, Literal

_BOOT: Final = "import sys; sys.path.append(sys.argv[1]); from supervisor import main; main.{}()"


def encode(instructions: Any) -> bytes:
    """Both ends are the same Python, and `marshal` costs no import."""
    return marshal.dumps(instructions)


def spawn(
    entry: Literal["supervise", "supervise_many", "try_walls"], stdin: int = subprocess.PIPE
) -> "subprocess.Popen[bytes]":
    """It waits for its instructions on standard input."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT.format(entry), str(Path(__file__).parent)],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        env={},
        start_new_session=True,
    )
