"""An HTTP server that can misbehave: drop a connection, say nothing, and tell whether its caller has left."""

import errno
import selectors
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Final, NamedTuple
from urllib.parse import parse_qsl, unquote

import msgspec

from tenure.model.errors import InputError, Problem

_BODY_BYTES: Final = 1 << 20


class Request(NamedTuple):
    method: str
    path: tuple[str, ...]
    query: dict[str, str]
    headers: Message
    body: bytes
    origin: str

    def document(self) -> Any:
        """Raises `ValueError` unless the body is JSON, and says that it is."""
        if self.headers.get_content_type() != "application/json":
            raise ValueError("the body must be application/json")
        try:
            return msgspec.json.decode(self.body)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            raise ValueError("the body is not JSON") from None


def _unheeded(out: bool) -> None:
    pass


class Response(NamedTuple):
    status: int | None
    """None closes the connection without a word."""
    body: bytes = b""
    linger: bool = False
    """First wait for the caller to give up."""
    sent: Callable[[bool], None] = _unheeded
    """Told whether it gets out: before the caller can act on it, and again if sending then fails."""


def json_response(document: object, status: int = 200) -> Response:
    return Response(status, msgspec.json.encode(document))


def problem(status: int, cause: str) -> Response:
    return json_response({"cause": cause}, status)


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(
        self, host: str, port: int, answer: Callable[[Request], Response], tls: ssl.SSLContext | None
    ) -> None:
        self.address_family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        self.answer, self.tls, self.scheme = answer, tls, "https" if tls else "http"
        self.lines: set[socket.socket] = set()
        super().__init__(address, _Handler)  # type: ignore[arg-type]

    def origin(self, address: tuple[Any, ...]) -> str:
        host, port = address[:2]
        return f"{self.scheme}://{f'[{host}]' if ':' in host else host}:{port}"

    def get_request(self) -> tuple[socket.socket, Any]:
        line, address = self.socket.accept()
        if self.tls:
            # The handshake is left to the connection's own thread, so a mute caller stalls nobody else.
            line = self.tls.wrap_socket(line, server_side=True, do_handshake_on_connect=False)
        self.lines.add(line)
        return line, address

    def close_request(self, request: Any) -> None:
        self.lines.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def hang_up(self) -> None:
        for line in self.lines.copy():
            with suppress(OSError):
                socket.socket.shutdown(line, socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def version_string(self) -> str:
        return "tenure-emulator"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        response = self._answer()
        if response.status is None or (response.sent is not _unheeded and self._caller_left(0)):
            response.sent(False)
            if response.linger:
                self._caller_left(None)
            self.close_connection = True
            return
        response.sent(True)
        try:
            self.send_response(response.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("Content-Length", str(len(response.body)))
            self.end_headers()
            self.wfile.write(response.body)
        except OSError:
            response.sent(False)
            raise

    do_GET = do_POST = do_PUT = do_DELETE = _serve  # noqa: N815

    def _answer(self) -> Response:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not (length.isdecimal() and len(length) < 20):
            self.close_connection = True
            return problem(411, "a body needs a Content-Length")
        if int(length) > _BODY_BYTES:
            self.close_connection = True
            return problem(413, f"a body may have {_BODY_BYTES} bytes at most")
        body = self.rfile.read(int(length))
        if len(body) < int(length):
            return Response(None)
        path, _, query = self.path.partition("?")
        parts = tuple(map(unquote, path.strip("/").split("/")))
        host = self.headers.get("Host")
        origin = f"{self.server.scheme}://{host}" if host else self.server.origin(self.request.getsockname())
        request = Request(self.command, parts, dict(parse_qsl(query)), self.headers, body, origin)
        return self.server.answer(request)

    def _caller_left(self, patience_s: float | None) -> bool:
        """A caller that awaits a reply sends nothing more, so anything to read is its goodbye."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            return bool(selector.select(patience_s))


@contextmanager
def serving(
    answer: Callable[[Request], Response],
    stop: Callable[[], None],
    host: str,
    port: int,
    tls: ssl.SSLContext | None,
) -> Iterator[str]:
    """Yields its URL. At the end, `stop` must free every call that still waits within `answer`."""
    try:
        server = _Server(host, port, answer, tls)
    except (OSError, UnicodeError, OverflowError) as error:
        taken = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', None) or error}"
        raise InputError(Problem(cause, "Choose another with --listen." if taken else None)) from None
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), name="emulator", daemon=True)
    with server:
        thread.start()
        try:
            yield server.origin(server.socket.getsockname())
        finally:
            server.shutdown()
            server.hang_up()
            stop()
