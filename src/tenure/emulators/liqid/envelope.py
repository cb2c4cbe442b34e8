"""How the Director wraps every reply. Real codes, types and texts are not published, so these are ours."""

from collections.abc import Iterable
from typing import Final

from tenure.emulators.web import Response, json_response

BASE: Final = ("liqid", "api", "v2")


class RefusedError(Exception):
    """The Director says no, and has changed nothing."""

    def __init__(self, message: str, code: int = 400) -> None:
        super().__init__(message)
        self.code = code


def success(data: Iterable[object], status: int = 200) -> Response:
    return json_response({"response": {"data": list(data), "errors": None, "code": 0}}, status)


def failure(error: RefusedError, status: int | None = None) -> Response:
    errors = [{"code": error.code, "message": str(error), "type": "EmulatedError"}]
    return json_response(
        {"response": {"data": [], "errors": errors, "code": error.code}}, status or error.code
    )
