"""What a pod is told when it reports its progress."""

from pydantic import Field

from tenure.client.wire.common import Answer


class Progressed(Answer):
    stop_at: float | None = Field(
        description="When the run will be killed, in seconds since 1970. Null until it has been given notice."
    )
    again_in_s: int = Field(description="When to call next, unless there is more to say than a count.")
