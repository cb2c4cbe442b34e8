"""Listening, serving, and stopping at a signal."""

import errno
import resource
import socket
import ssl
from dataclasses import replace
from functools import partial
from threading import Event
from types import FrameType
from typing import Any, Final

import uvicorn

from tenure.model.errors import InputError, Problem
from tenure.server.app import create_app
from tenure.server.connection import Connection
from tenure.server.logs import log_to_stderr
from tenure.server.options import Limits, Options
from tenure.server.tls import check_exposure, tls_context
from tenure.service.service import Service

# Longer than clients and load balancers keep an idle connection, so they never reuse one that we are closing.
_IDLE_S: Final = 75
_GRACE_S: Final = 5


def listen(host: str, port: int, options: Options | None = None) -> socket.socket:
    """Port 0 takes any free one. Given `options`, it refuses at once an address that `serve` would."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if options:
            check_exposure(str(address[0]), options)
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            remedy = "Stop what listens there, or choose another with --listen."
            raise InputError(Problem(f"port {port} on {host} is taken", remedy)) from None
        cause = getattr(error, "strerror", None) or error
        raise InputError(Problem(f"cannot listen on {host}, port {port}: {cause}")) from None


def serve(service: Service, options: Options, listener: socket.socket, stopping: Event | None = None) -> None:
    """Returns after SIGTERM or SIGINT, and sets `stopping` first. The caller starts and stops the service."""
    check_exposure(listener.getsockname()[0], options)
    log_to_stderr()
    Server(service, options, stopping).run([listener])


def configured(
    app: Any, limits: Limits, tls: ssl.SSLContext | None, idle_s: int, grace_s: int
) -> uvicorn.Config:
    protocol: Any = partial(Connection, limits)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=idle_s,
        timeout_graceful_shutdown=grace_s,
    )
    config.load()
    config.ssl = tls
    return config


class Server(uvicorn.Server):
    """Off the main thread it hears no signals: set `should_exit`."""

    def __init__(self, service: Service, options: Options, stopping: Event | None = None) -> None:
        self.app, self._stopping = create_app(service, options), stopping or Event()
        tls = tls_context(options.tls_cert, options.tls_key) if options.tls_cert else None
        super().__init__(configured(self.app, _within_file_limit(options.limits), tls, _IDLE_S, _GRACE_S))

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Uvicorn's own raises the signal again at the end, before the caller could stop the service.
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        self.app.state.site.closing = True
        await super().shutdown(sockets)
        self.app.state.site.views.close()


def _within_file_limit(limits: Limits) -> Limits:
    """Clients must not take the descriptors that the ledger and the jobs need."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return replace(limits, connections=min(limits.connections, files // 2)) if files > 0 else limits
