"""Has supervisors forked from a small process that lasts, which is far cheaper than a new interpreter."""

import socket
import threading
from contextlib import suppress
from subprocess import TimeoutExpired

from tenure.drivers.local.spawn import encode, spawn
from tenure.drivers.local.supervisor.plan import Plan
from tenure.model.time import SECOND

PATIENCE = 5 * SECOND


class _ForkServer:
    def __init__(self) -> None:
        self.requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            try:
                self.process = spawn("supervise_many", theirs.fileno())
            except OSError:
                self.requests.close()
                raise

    def end(self) -> str:
        """Its last words. The supervisors that it forked go on."""
        self.requests.close()
        self.process.kill()
        with suppress(TimeoutExpired):
            return self.process.communicate(timeout=1)[0].decode(errors="replace")
        return ""


class Forks:
    """The fork server dies with the thread that first needed it, so call from threads that last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: _ForkServer | None = None
        self._closed = False

    def supervise(self, plan: Plan) -> str:
        """Returns once the claim is settled, with what failed, if anything did. May raise OSError."""
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb") as answer:
            with theirs:
                server = self._ask(theirs)
            # Only a supervisor that has answered gets the plan, so one that is given up on starts nothing.
            ours.settimeout(PATIENCE / SECOND)
            with suppress(TimeoutError):
                if ours.recv(1):
                    ours.settimeout(None)
                    ours.sendall(encode(plan))
                    ours.shutdown(socket.SHUT_WR)
                    return answer.read().decode(errors="replace")
        with self._lock:
            said = self._end() if self._server is server else ""
        return f"the fork server gave no answer\n{said}"

    def _ask(self, connection: socket.socket) -> _ForkServer:
        with self._lock:
            if self._closed:
                raise OSError("the term is over")
            if not self._server or self._server.process.poll() is not None:
                self._end()
                self._server = _ForkServer()
            socket.send_fds(self._server.requests, [b"!"], [connection.fileno()])
            return self._server

    def _end(self) -> str:
        server, self._server = self._server, None
        return server.end() if server else ""

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._end()
