"""The webhook's own https server. It keeps no state, so every replica runs one, leader or not."""

from pathlib import Path
from threading import Thread
from typing import Final, Self

import uvicorn
from msgspec.structs import replace
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from tenure.model.errors import InputError
from tenure.server.options import Limits
from tenure.server.run import configured, listen
from tenure.server.tls import tls_context
from tenure.server.webhook.pods import Settings
from tenure.server.webhook.review import NotAReviewError, answer

# An API server takes objects of 3 MiB, and the review of an update holds two.
_LIMITS: Final = Limits(body_bytes=7 << 20, connections=512)
# Longer than an API server keeps an idle connection, so that it never reuses one that we are closing.
_IDLE_S: Final = 120
_GRACE_S: Final = 2


class Webhook:
    """Serves in a thread until the block ends. Port 0 takes any free one."""

    def __init__(self, address: tuple[str, int], cert: Path, key: Path, settings: Settings) -> None:
        self._settings = settings
        self._server = uvicorn.Server(
            configured(self._app, _LIMITS, tls_context(cert, key), _IDLE_S, _GRACE_S)
        )
        try:
            self._listener = listen(*address)
        except InputError as error:
            remedy = "Choose another address with --webhook."
            raise InputError(replace(each, remedy=remedy) for each in error.problems) from None
        self.port: int = self._listener.getsockname()[1]
        self._thread = Thread(target=self._server.run, args=([self._listener],), name="webhook", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()

    async def _app(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        if request.method != "POST":
            return PlainTextResponse("post an AdmissionReview\n", 405, {"allow": "POST"})
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LIMITS.body_bytes:
                return PlainTextResponse("too large for an AdmissionReview\n", 413, {"connection": "close"})
        try:
            return Response(answer(bytes(body), self._settings), media_type="application/json")
        except NotAReviewError as error:
            return PlainTextResponse(f"not an AdmissionReview: {error}\n", 400)
