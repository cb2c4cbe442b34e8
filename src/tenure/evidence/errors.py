"""A packet that can be read and does not hold. One that cannot be read raises a plain `InputError`."""

from tenure.model.errors import InputError, Problem


class AlteredError(InputError):
    """Signed content that is not as it was signed. To `verify` that is a finding, to a reader bad input."""

    def __init__(self, subject: str, cause: str, file: str | None = None) -> None:
        self.subject = subject
        self.cause = cause
        super().__init__(Problem(f"{subject}: {cause}", "Ask its signer for a fresh copy.", file))
