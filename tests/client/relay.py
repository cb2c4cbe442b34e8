"""A bad network between a client and the test's own server."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay(ThreadingTCPServer):
    """`meddle` is shown the head of each request, and may return `LOSE_REPLY`, or a reply to give instead."""

    daemon_threads = True

    def __init__(self, port, meddle):
        super().__init__(("127.0.0.1", 0), _Pipe)
        self.port, self.meddle, self.requests, self.open = port, meddle, [], []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def cut(self):
        for each in list(self.open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def keys(self):
        lines = (line for head in self.requests for line in head.splitlines())
        return [line.split()[1] for line in lines if line.startswith("Idempotency-Key")]


LOSE_REPLY = object()


class _Pipe(BaseRequestHandler):
    def handle(self):
        relay, client, fate = self.server, self.request, None
        relay.open.append(client)
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.port)) as server:
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)) or (source is server and fate is LOSE_REPLY):
                    return
                if source is client and data.startswith((b"GET ", b"POST ", b"PUT ", b"DELETE ")):
                    relay.requests.append(head := data.partition(b"\r\n\r\n")[0].decode())
                    if isinstance(fate := relay.meddle(head), bytes):
                        client.sendall(fate)
                if not isinstance(fate, bytes):
                    (server if source is client else client).sendall(data)


@contextmanager
def relayed(port, meddle=lambda head: None):
    with Relay(port, meddle) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            yield relay
        finally:
            relay.shutdown()
            relay.cut()


def first(count, fate, method="POST"):
    """The fate of the first few requests of a method."""
    fates = iter([fate] * count)
    return lambda head: next(fates, None) if head.startswith(method) else None


def reply(status, headers="", body=b""):
    head = f"HTTP/1.1 {status} X\r\n{headers}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


@contextmanager
def dead_url():
    """A port that this test holds, and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
