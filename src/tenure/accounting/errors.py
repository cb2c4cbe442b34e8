"""A stream that cannot have happened."""

from tenure.model.errors import InputError, Problem


class MalformedStreamError(InputError):
    def __init__(self, event: int, cause: str) -> None:
        super().__init__(Problem(f"event {event}: {cause}"))
        self.event = event
        self.cause = cause

    def __reduce__(self) -> tuple[type["MalformedStreamError"], tuple[int, str]]:
        return type(self), (self.event, self.cause)
