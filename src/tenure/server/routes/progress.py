from typing import Final

from tenure.client.wire.progress import Progressed
from tenure.model.time import SECOND
from tenure.server.call import Call
from tenure.server.cluster_tokens import POD, PROGRESS
from tenure.server.problems import ProblemError
from tenure.server.routing import Routes, Rule

routes = Routes("jobs")

_MOST_BYTES: Final = 256 << 10


@routes.on("POST", PROGRESS, Rule(None, reads=True, errors=(403, 404, 413)))
async def report_progress(call: Call) -> Progressed:
    """For a pod, with the token that it was given. The body is lines in the progress format, or none."""
    if call.who.role != POD:
        raise ProblemError(403, "forbidden", "only a pod's own progress token reports for it")
    lines = await call.receive_up_to(_MOST_BYTES)
    # A line without its end would be taken for one that is still being written.
    stop_at = await call.service.progress(call.who.name, lines and lines.removesuffix(b"\n") + b"\n")
    return Progressed(
        stop_at=None if stop_at is None else stop_at / SECOND, again_in_s=call.site.pace.after(call.who.name)
    )
