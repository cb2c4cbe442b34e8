"""The console's files. They hold no data, so they need no token."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final

from starlette.responses import Response

from tenure.server.problems import ProblemError

HOME: Final = "/console/"

_FOLDERS: Final = {
    f"{HOME}report/": Path(__file__).parents[1] / "report" / "static",
    HOME: Path(__file__).parent / "console",
}
# No part begins with a dot, so no name leads out of its folder.
_NAME: Final = re.compile(r"(?:[A-Za-z0-9_-]+/)*[A-Za-z0-9_-][A-Za-z0-9_.-]*")
# The system's own table differs from machine to machine, and a module of the wrong type does not run.
_TYPES: Final = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".woff2": "font/woff2",
}
_HEADERS: Final = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=()",
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}


def is_page(path: str) -> bool:
    return path in ("/", HOME[:-1]) or path.startswith(HOME)


def page(method: str, path: str, headers: Mapping[bytes, bytes]) -> Response:
    if method not in ("GET", "HEAD"):
        raise ProblemError(405, "wrong_method", "a page takes GET, HEAD", headers={"Allow": "GET, HEAD"})
    if not path.startswith(HOME):
        return Response(status_code=302, headers={"Location": HOME})
    content, media_type = _read(f"{HOME}index.html" if path == HOME else path)
    # By content: an image's files often keep one date from release to release.
    tag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    if tag.encode() in headers.get(b"if-none-match", b""):
        return Response(status_code=304, headers=_HEADERS | {"ETag": tag})
    return Response(content, headers=_HEADERS | {"ETag": tag}, media_type=media_type)


def _read(path: str) -> tuple[bytes, str]:
    prefix = next(each for each in _FOLDERS if path.startswith(each))
    if _NAME.fullmatch(name := path.removeprefix(prefix)):
        file = _FOLDERS[prefix] / name
        with suppress(OSError, KeyError):
            media_type = _TYPES[file.suffix]
            return file.read_bytes(), media_type
    raise ProblemError(404, "no_such_page", f"there is no such page; the console is at {HOME}")
