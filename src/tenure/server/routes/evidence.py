from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Final

from fastapi import Header, Query
from starlette.responses import PlainTextResponse, Response, StreamingResponse

from tenure.client import wire
from tenure.server.call import Call
from tenure.server.downloads import streamed
from tenure.server.paging import PAGE, Limit
from tenure.server.routing import EITHER, Routes, Rule
from tenure.server.stream import follow

routes = Routes("evidence")

_LAST: Final = 1 << 52

Seen = Annotated[int, Query(ge=-1, le=_LAST, description="The last number seen. They begin at 0.")]


@routes.on("GET", f"{EITHER}/events", Rule("read_evidence"))
async def list_events(call: Call, after: Seen = -1, limit: Limit = PAGE) -> wire.Page[wire.Event]:
    """Oldest first. A tenant's events are numbered on their own, as in its packet."""
    events = await call.service.events(call.tenant, after + 1, limit)
    more = events and events[-1].number + 1 < call.service.size(call.tenant)
    return wire.Page(items=events, next=str(events[-1].number) if more else None)


@routes.on(
    "GET", f"{EITHER}/events/stream", Rule("read_evidence", slot="stream", gives=("text/event-stream",))
)
async def stream_events(
    call: Call,
    after: Seen = -1,
    new: Annotated[bool, Query(description="Only events from now on. It overrides `after`.")] = False,
    last_event_id: Annotated[int | None, Header(ge=-1, le=_LAST)] = None,
) -> Response:
    """Server-sent events: `id` is the number and `data` an Event. Last-Event-ID overrides the query."""
    after = call.service.size(call.tenant) - 1 if new else after
    start = (after if last_event_id is None else last_event_id) + 1
    await call.service.events(call.tenant, start, 1)  # An unknown tenant is refused while there is time to.
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(follow(call, start), headers=headers, media_type="text/event-stream")


@routes.on("GET", f"{EITHER}/head", Rule("read_evidence", gives=("text/plain",)))
async def get_head(call: Call) -> Response:
    """The signed head of the events so far. Keep it for `tenure verify --since`."""
    return PlainTextResponse(await call.service.head(call.tenant))


@routes.on("GET", f"{EITHER}/packet", Rule("read_evidence", slot="heavy", gives=("application/zip",)))
async def get_packet(call: Call) -> Response:
    """A signed evidence packet, for `tenure verify`."""
    with TemporaryDirectory(prefix="tenure-packet-") as folder:
        path = Path(folder, "evidence.zip")
        await call.service.export(call.tenant, path)
        # It is deleted before it is sent, so nothing is left however the download ends.
        return streamed(path.open("rb"), f"{call.tenant or 'evidence'}.zip", "application/zip")


@routes.on("GET", "/v1/key", Rule(None, gives=("text/plain",)))
async def get_key(call: Call) -> Response:
    """The public key that signs heads and packets, as PEM."""
    return PlainTextResponse(call.service.public_key)
