"""Every error, as an RFC 9457 document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from math import ceil
from typing import Any, Final

from fastapi.exceptions import RequestValidationError
from starlette.responses import Response

from tenure.client import wire
from tenure.formats.spelling import quoted
from tenure.ledger.rows import LedgerUnavailableError
from tenure.service.calls import RejectedError, UnavailableError

MEDIA_TYPE: Final = "application/problem+json"

_STATUS: Final = {"invalid": 422, "missing": 404, "conflict": 409, "forbidden": 403}
_MOST_ERRORS: Final = 20


class ProblemError(Exception):
    def __init__(self, status: int, code: str, *causes: str, headers: Mapping[str, str] = {}) -> None:
        super().__init__(*causes)
        self.status, self.code, self.causes, self.headers = status, code, causes, headers

    def document(self) -> bytes:
        causes = [each.encode(errors="replace").decode() for each in self.causes[:_MOST_ERRORS]]
        title = HTTPStatus(self.status).phrase
        more = f" (and {len(self.causes) - 1:,} more)" if len(causes) > 1 else ""
        problem = wire.Problem(
            type=f"urn:tenure:problem:{self.code}",
            title=title,
            status=self.status,
            detail=causes[0] + more if causes else title,
            errors=causes if more else [],
        )
        return problem.model_dump_json().encode()

    def response(self) -> Response:
        return Response(self.document(), self.status, self.headers, MEDIA_TYPE)


def unauthenticated(cause: str) -> ProblemError:
    return ProblemError(401, "unauthenticated", cause, headers={"WWW-Authenticate": 'Bearer realm="tenure"'})


def too_many(code: str, cause: str, wait_s: float = 1) -> ProblemError:
    return ProblemError(429, code, cause, headers={"Retry-After": str(ceil(wait_s))})


def unavailable(cause: str) -> ProblemError:
    """A change that was under way may have been stored."""
    return ProblemError(503, "unavailable", cause, headers={"Retry-After": "1"})


def standby(cause: str) -> ProblemError:
    """The request was not taken up, so it is safe to send elsewhere."""
    return ProblemError(503, "standby", cause, headers={"Retry-After": "1"})


def naming_the_leader(error: UnavailableError) -> str:
    return error.cause + (f"; the leader is {error.leader}" if error.leader else "")


def headers_too_large(limit: int) -> ProblemError:
    return ProblemError(
        431, "headers_too_large", f"the URL and headers are over the limit of {limit:,} bytes"
    )


def expected(error: Exception) -> ProblemError | None:
    """None for a fault of our own."""
    match error:
        case ProblemError():
            return error
        case RejectedError():
            return ProblemError(_STATUS[error.kind], error.code, *error.causes)
        case UnavailableError():
            return unavailable(naming_the_leader(error))
        case LedgerUnavailableError():
            return unavailable("the ledger is out of reach")
        case RequestValidationError():
            return ProblemError(422, "invalid", *(f"{_field(e['loc'])}: {e['msg']}" for e in error.errors()))
    return None


def _field(location: Sequence[Any]) -> str:
    """Never a value, nor a key that was refused: either may be a secret in the wrong place."""
    if location[-1] == "[key]":
        return f"a key of {_field(location[:-2])}"
    # Pydantic also lists the branch of a union that it tried.
    parts = [str(part) for part in location[1:] or location if "constrained-" not in str(part)]
    return ".".join(part if part.isprintable() and len(part) <= 60 else quoted(part) for part in parts)
