"""How a call to the server fails."""

from collections.abc import Sequence


class ClientError(Exception):
    """The server said no, or gave no usable answer."""

    def __init__(
        self, cause: str, *, status: int | None = None, code: str | None = None, errors: Sequence[str] = ()
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.status = status
        """The HTTP status; None if no answer came."""
        self.code = code
        """The server's stable code, such as `not_offered`."""
        self.errors = tuple(errors)
        self.outcome_unknown = False
        """The change may or may not have been made."""
        self.key: str | None = None
        """The change's idempotency key. Repeating the call with it makes the change at most once."""

    def __str__(self) -> str:
        doubt = ["It is unknown whether the change was made."] if self.outcome_unknown else []
        return "\n".join([self.cause, *(f"  {each}" for each in self.errors if each != self.cause), *doubt])
