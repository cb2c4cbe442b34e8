"""Events as they are committed, as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Final

from tenure.server.call import Call
from tenure.server.problems import expected, unavailable

_POLL_S: Final = 0.05
_BATCH: Final = 500


async def follow(call: Call, start: int) -> AsyncIterator[str]:
    """Ends with a comment that says why. A client that comes back is told by the status."""
    site, service = call.site, call.service
    yield "retry: 1000\n\n"
    spoke = time.monotonic()
    try:
        while True:
            # `size` raises once the service no longer leads.
            behind = service.size(call.tenant) > start
            events = await service.events(call.tenant, start, _BATCH) if behind else []
            # After the read, so that nothing committed since a revocation is sent.
            await call.visit.identify()
            if site.closing:
                raise unavailable("the server is stopping")
            if events:
                yield "".join(f"id: {each.number}\ndata: {each.model_dump_json()}\n\n" for each in events)
                start, spoke = events[-1].number + 1, time.monotonic()
            elif time.monotonic() - spoke >= site.options.keep_alive_s:
                yield ": keep-alive\n\n"
                spoke = time.monotonic()
            await asyncio.sleep(0 if len(events) == _BATCH else _POLL_S)
    except Exception as error:
        if not (problem := expected(error)):
            raise
        yield f": ended: {problem.code}\n\n"
