"""A Director that says what a test tells it to, however wrong: what the emulator cannot be made to do."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

API = "/liqid/api/v2/"
GROUP = "predevice?dev_type=gpu&grp_id=1"
KEY = "key-4f9c1e77"


def envelope(*data, code=0, errors=None):
    return json.dumps({"response": {"data": data, "errors": errors, "code": code}}).encode()


def error(message="no"):
    return envelope(code=1, errors=[{"code": 1, "message": message, "type": "Error"}])


def machine(name, number, group=1):
    return {"mach_name": name, "mach_id": number, "grp_id": group, "fabr_gid": "n/a"}


def member(name, number="n/a", **others):
    return {"name": name, "dev_type": "gpu", "grp_id": 1, "mach_id": number, **others}


def named(*names):
    return [{"name": name} for name in names]


def lists():
    """gpu0 is in machine a, and gpu1 is free."""
    return {
        "group": [{"grp_id": 1, "group_name": "ours"}],
        "machine": [machine("a", 1), machine("b", 2)],
        "status/gpu?filter=false": named("gpu0", "gpu1"),
        "status/gpu?filter=true": [],
        GROUP: [member("gpu0", "1"), member("gpu1")],
        f"{GROUP}&mach_id=1": [member("gpu0", "1")],
        f"{GROUP}&mach_id=2": [],
        "device/info/gpu": [{"name": "gpu0", "serial_num": "S0"}, {"name": "gpu1", "serial_num": "n/a"}],
        "version": [{"component": "ui", "version": "3.4"}, {"component": "core", "version": "3.4.1"}],
        "digest": [{"digest_id": 1, "digest_key": KEY}],
    }


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    connection: object


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        canned, path = self.server, self.path.removeprefix(API)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        canned.seen.append(Seen(self.command, path, dict(self.headers), body, self))
        said = canned.says.get("digest" if path.startswith("digest/") else path, [])
        with suppress(OSError):
            if callable(said):
                said = said(self)
            if said is None:
                self.close_connection = True
            else:
                self.answer(*((200, envelope(*said)) if isinstance(said, list) else said))

    do_GET = do_POST = do_DELETE = serve  # noqa: N815

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Canned(ThreadingHTTPServer):
    """`says` has, by path, a list of data, or (status, body, headers), or a function of the handler.

    None drops the connection.
    """

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.says, self.seen, self.over = lists(), [], threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"

    def handle_error(self, *_):
        """Clients here hang up on purpose."""

    def at(self, path):
        return [each for each in self.seen if each.path.startswith(path)]


@contextmanager
def canned_director(tls=None):
    with Canned(tls) as canned:
        thread = threading.Thread(target=canned.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield canned
        finally:
            canned.over.set()
            canned.shutdown()
            thread.join()


def in_turn(*replies):
    """The last is said for ever."""
    rest = list(replies)
    return lambda _: rest.pop(0) if rest[1:] else rest[0]


def trickle(start):
    def say(handler):
        handler.wfile.write(start)
        while not handler.server.over.wait(0.05):
            handler.wfile.write(b"a")

    return say
