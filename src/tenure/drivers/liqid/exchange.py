"""One request on a connection of its own, with a deadline for the whole of it."""

import asyncio
import ssl
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Thread
from typing import Final

import httpx

from tenure.formats.text import MIB

MAX_REPLY_BYTES: Final = 8 * MIB


@dataclass
class Exchange:
    """How far it got."""

    sent: bool = False
    """False only where it is certain that no byte of the request left."""
    status: int | None = None
    body: bytearray = field(default_factory=bytearray, repr=False)
    failure: str | None = field(default=None, repr=False)
    """Why the reply is not whole. It may quote the server."""


def exchange(request: httpx.Request, tls: ssl.SSLContext, deadline: float) -> Exchange:
    """`deadline` is by `time.monotonic`.

    httpx's own timeouts begin again with each byte, so only cancelling bounds a server that trickles. That
    needs an event loop, which gets a thread because the caller's may already have one.
    """
    over: Future[Exchange] = Future()

    async def run() -> None:
        made = Exchange()
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await _send(request, tls, made)
        except TimeoutError:
            made.failure = "the time allowed ran out"
        except Exception as error:  # Whatever it is, `sent` says what may have come of it.
            made.failure = str(error) or f"the connection broke ({type(error).__name__})"
        over.set_result(made)

    def host() -> None:
        try:
            with asyncio.Runner() as runner:
                runner.run(run())
        except OSError as error:  # No descriptor is left for a loop.
            if not over.done():
                over.set_result(Exchange(failure=str(error)))

    if time.monotonic() >= deadline:
        return Exchange(failure="the time allowed ran out")
    try:
        Thread(target=host, name="liqid", daemon=True).start()
    except RuntimeError as error:
        return Exchange(failure=str(error))
    return over.result()


async def _send(request: httpx.Request, tls: ssl.SSLContext, made: Exchange) -> None:
    async def trace(step: str, _: object) -> None:
        made.sent = made.sent or not step.startswith("connection.")

    request.extensions["trace"] = trace
    # A bare transport knows no redirect, proxy, cookie or challenge, and so never sends a second request.
    async with httpx.AsyncHTTPTransport(verify=tls, retries=0) as transport:
        response = await transport.handle_async_request(request)
        made.sent, made.status = True, response.status_code
        try:
            async for chunk in response.aiter_raw():
                made.body += chunk
                if len(made.body) > MAX_REPLY_BYTES:
                    made.failure = f"the reply is larger than {MAX_REPLY_BYTES // MIB} MiB"
                    return
        finally:
            await response.aclose()
