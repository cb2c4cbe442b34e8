"""Starting a server on loopback, waiting for it, and ending it."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextmanager
def running(command, folder, *, ready, seconds=120, **options):
    """Runs the command until the block ends. `ready` is asked until it is true; an error from it is a no."""
    log = folder / f"{Path(command[0]).name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)
    try:
        if not wait_for(lambda: process.poll() is not None or ready(), seconds) or process.poll() is not None:
            pytest.fail(
                f"{log.stem} did not start:\n{log.read_text(errors='replace')[-2000:]}", pytrace=False
            )
        yield process
    finally:
        # Its data is thrown away, so nothing is gained by waiting for a clean exit.
        process.kill()
        process.wait()


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if condition():
                return True
        except Exception:
            pass
        time.sleep(0.1)
    return False
