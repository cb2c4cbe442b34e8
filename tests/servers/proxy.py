"""A loopback proxy in front of a real API server, which spoils calls on request."""

import json
import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOSE_REPLY = "lose the reply"


class Proxy(ThreadingHTTPServer):
    """`fault(method, target)` gives None to pass a call on, `LOSE_REPLY`, or a status and headers."""

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.plane, self.url = plane, f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda method, target: None
        self.calls, self.clients, self.frozen = [], [], set()

    def kubeconfig(self, path, user):
        path = self.plane.write_kubeconfig(path, user)
        path.write_text(path.read_text().replace(self.plane.url, self.url))
        return path

    def cut(self):
        for client in list(self.clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """The connections that are open now stay open, and carry nothing more."""
        self.frozen.update(list(self.clients))


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.clients.append(self.connection)
        with suppress(OSError, HTTPException):
            super().handle()

    def log_message(self, *_):
        """Quiet."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append((self.command, self.path))
        fault = self.server.fault(self.command, self.path)
        if isinstance(fault, tuple):
            return self._answer(*fault, [json.dumps({"message": "injected"}).encode()])
        tls = ssl.create_default_context(cafile=self.server.plane.folder / "server.crt")
        with closing(HTTPSConnection("127.0.0.1", self.server.plane.port, context=tls)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            if fault == LOSE_REPLY:
                raise ConnectionAbortedError
            # Small pieces, so that lines straddle them.
            return self._answer(reply.status, {}, iter(lambda: reply.read1(200), b""))

    do_GET = do_POST = do_PATCH = do_DELETE = relay  # noqa: N815

    def do_CONNECT(self):
        """A tunnel, which leads to the API server whatever was asked for."""
        self.server.calls.append((self.command, self.path))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.plane.port)) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=_pump, args=(upstream, self.connection), daemon=True).start()
            _pump(self.connection, upstream)

    def _answer(self, status, headers, chunks):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._send(f"HTTP/1.1 {status} \r\nTransfer-Encoding: chunked\r\n{lines}\r\n".encode())
        for chunk in chunks:
            self._send(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self._send(b"0\r\n\r\n")

    def _send(self, data):
        if self.connection not in self.server.frozen:
            self.wfile.write(data)


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)


@contextmanager
def proxy_for(plane):
    with Proxy(plane) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            proxy.cut()
