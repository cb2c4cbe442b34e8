"""One client's connection. Uvicorn alone would wait for ever, and take headers of any size."""

import asyncio
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tenure.server.options import Limits
from tenure.server.problems import MEDIA_TYPE, ProblemError, headers_too_large, standby


class Connection(HttpToolsProtocol):
    def __init__(self, limits: Limits, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limits = limits
        self._held_bytes = 0
        """Taken in since the parser last gave anything up: headers, or the trailers of a chunked body."""
        self._arrival: asyncio.TimerHandle | None = None
        self._stall: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()
        if len(self.connections) > self._limits.connections:
            self._refuse(standby("the server has too many connections"))

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._arrival, self._stall)):
            timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._expect_request()
        self._held_bytes += len(data)
        super().data_received(data)
        if self._held_bytes > self._limits.header_bytes:
            self._refuse(headers_too_large(self._limits.header_bytes))

    def on_message_begin(self) -> None:
        self._expect_request()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._held_bytes = 0
        super().on_headers_complete()
        # Uvicorn would add a chunked body's trailers to the headers, after those that a proxy vouches for.
        self.headers = []

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held_bytes = 0
        if self._arrival:
            self._arrival.cancel()
            self._arrival = None
        super().on_message_complete()
        if self.cycle.response_complete:
            # It was refused before its body came, and the body's arrival stopped uvicorn's idle timer.
            self._unset_keepalive_if_required()
            self.timeout_keep_alive_task = self.loop.call_later(self._limits.patience_s, self.transport.close)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._stall = self.loop.call_later(self._limits.patience_s, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._stall:
            self._stall.cancel()

    def send_400_response(self, msg: str) -> None:
        self._refuse(ProblemError(400, "malformed", "the request is not valid HTTP/1.1"))

    def _expect_request(self) -> None:
        self._arrival = self._arrival or self.loop.call_later(self._limits.patience_s, self._too_slow)

    def _too_slow(self) -> None:
        cause = f"the request did not arrive within {self._limits.patience_s:g} s"
        self._refuse(ProblemError(408, "too_slow", cause))

    def _refuse(self, problem: ProblemError) -> None:
        if self.transport.is_closing():
            return
        cycle = self.cycle
        answered = cycle and cycle.response_started and (cycle.more_body or not cycle.response_complete)
        if not answered and not self.pipeline:
            body = problem.document()
            headers = {"content-type": MEDIA_TYPE, "content-length": len(body), "connection": "close"}
            lines = [f"HTTP/1.1 {problem.status} {HTTPStatus(problem.status).phrase}"]
            lines += [f"{name}: {value}" for name, value in {**headers, **problem.headers}.items()]
            self.transport.write("\r\n".join([*lines, "", ""]).encode() + body)
        if cycle:
            cycle.disconnected = True
        self.transport.close()
