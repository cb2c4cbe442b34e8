"""Where the server is and who calls it: as given, or else from the environment."""

import json
import os
import re
from pathlib import Path
from typing import Final

from tenure.model.errors import InputError, Problem

DEFAULT_URL: Final = "http://127.0.0.1:8642"
VARIABLES: Final = ("TENURE_URL", "TENURE_TOKEN", "TENURE_TOKEN_FILE")
"""Any one of them says that a server is meant."""

_MOST_TOKEN_BYTES: Final = 16 * 1024


def addresses(url: str | None) -> list[str]:
    """Several, between commas, are replicas."""
    return [each.strip() for each in (url or os.environ.get("TENURE_URL") or DEFAULT_URL).split(",")]


def ca_file(ca: Path | str | None) -> Path | str | None:
    return ca or os.environ.get("TENURE_CA") or None


class Credential:
    """A token. One in a file is read for each request, as whatever renews it may have replaced the file."""

    def __init__(self, token: str | None, file: Path | str | None) -> None:
        if token is None and file is None:
            token, file = os.environ.get("TENURE_TOKEN") or None, os.environ.get("TENURE_TOKEN_FILE") or None
        if token is not None and file is not None:
            remedy = "Give one: TENURE_TOKEN or TENURE_TOKEN_FILE."
            raise InputError(Problem("both a token and a token file are given", remedy))
        self._token = None if token is None else _checked(token, None)
        # A pipe, such as a shell's <(...), can be read only once.
        if file is not None and not Path(file).is_file():
            self._token, file = _read(file), None
        self._file = file

    def token(self) -> str | None:
        return self._token if self._file is None else _read(self._file)


def _read(path: Path | str) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_TOKEN_BYTES + 1)
    except OSError as error:
        raise InputError(Problem(f"the token cannot be read: {error.strerror}", file=str(path))) from None
    if len(content) > _MOST_TOKEN_BYTES:
        raise InputError(Problem("is too large to hold only a token", "Give the token alone.", str(path)))
    # PowerShell's `>` writes UTF-16.
    return _checked(content.decode(json.detect_encoding(content), errors="replace"), str(path))


def _checked(token: str, file: str | None) -> str:
    """The message never repeats it."""
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        cause = "the token is empty, or holds spaces or other characters that no token has"
        raise InputError(Problem(cause, "Give the token alone.", file))
    return token
